#include "pack/annotation_checks.h"

#include <algorithm>

#include "base/errors.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

void note_doubtful_boxes(const Record& record, std::vector<std::string>& warnings) {
  const auto edges = record.get<Array>(fields::kBoxes).values<float>();
  bool is_reversed = false;
  bool is_outside = false;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (i % 4 >= 2) continue;
    const auto side = static_cast<float>(i % 2 == 0 ? record.width : record.height);
    is_reversed = is_reversed || edges[i + 2] < edges[i];
    is_outside = is_outside || (edges[i] < edges[i + 2] && (edges[i] >= side || edges[i + 2] <= 0));
  }
  const auto is_a_fraction = [](float edge) { return edge > 0 && edge < 1; };
  if (is_reversed) {
    warnings.emplace_back(
        "a box ends before it starts, so pipelines drop it as empty; swap its corners, or check "
        "the boxes' format");
  }
  if (record.width == 0) return;
  if (is_outside) {
    warnings.emplace_back(
        "a box lies wholly outside the image; supply the image at the size that was annotated");
  }
  if (std::ranges::max(edges) <= 1.01F && std::ranges::any_of(edges, is_a_fraction)) {
    warnings.emplace_back(
        "all its boxes lie within one pixel, as fractions of the image would; multiply them by its "
        "width and height");
  }
}

}  // namespace

void note_doubtful_annotations(const Record& record, const Schema& schema,
                               std::vector<std::string>& warnings) {
  constexpr std::uint32_t kIgnored = 255;
  if (box_count(record) > 0) note_doubtful_boxes(record, warnings);
  if (schema.classes.empty() || !record.has(fields::kSegmentation)) return;
  // Beside boxes, the classes are those of the objects, and a mask has the background as well.
  const std::size_t values = schema.classes.size() + (record.has(fields::kBoxes) ? 1 : 0);
  const auto is_no_class = [&](std::uint32_t value) {
    return value >= values && value != kIgnored;
  };
  for (const Mask& mask : record.get<std::vector<Mask>>(fields::kSegmentation)) {
    if (std::ranges::any_of(mask.values, is_no_class)) {
      warnings.push_back(
          cat("its mask has values that are neither below ", values,
              ", as the classes are, nor 255; check the masks and the list of classes"));
    }
  }
}

}  // namespace stoker
