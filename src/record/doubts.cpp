#include "record/doubts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include "base/errors.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// One box, beside the size of its image. That is 0 in a record without one.
struct BoxInImage {
  float left;
  float top;
  float right;
  float bottom;
  float image_width;
  float image_height;

  bool is_reversed() const { return right < left || bottom < top; }
  bool is_empty() const { return !is_reversed() && !(left < right && top < bottom); }
  bool is_outside() const {
    return image_width > 0 && ((left < right && (left >= image_width || right <= 0)) ||
                               (top < bottom && (top >= image_height || bottom <= 0)));
  }
  /// A table's columns x, y, width and height may be a point and the size of its image.
  bool is_a_shifted_image() const {
    const auto is_near = [](float one, float other) { return std::abs(one - other) < 0.01F; };
    return image_width > 0 && (left > 1 || top > 1) && is_near(right - left, image_width) &&
           is_near(bottom - top, image_height);
  }
  /// Formats differ by a pixel in where they start to count, so one pixel is allowed.
  bool overhangs() const {
    return image_width > 0 && !is_outside() &&
           (left < -1 || top < -1 || right > image_width + 1 || bottom > image_height + 1);
  }
};

std::span<const float> edges_of_boxes(const Record& record) {
  if (box_count(record) == 0) return {};
  return record.get<Array>(fields::kBoxes).values<float>();
}

std::optional<std::size_t> first_box_that(bool (BoxInImage::*holds)() const, const Record& record) {
  const auto edges = edges_of_boxes(record);
  for (std::size_t i = 0; i < edges.size(); i += 4) {
    const BoxInImage box{edges[i],
                         edges[i + 1],
                         edges[i + 2],
                         edges[i + 3],
                         static_cast<float>(record.width),
                         static_cast<float>(record.height)};
    if ((box.*holds)()) return i / 4;
  }
  return std::nullopt;
}

bool boxes_look_like_fractions(const Record& record) {
  const auto edges = edges_of_boxes(record);
  const auto is_a_fraction = [](float edge) { return edge > 0 && edge < 1; };
  return record.width > 0 && std::ranges::any_of(edges, is_a_fraction) &&
         std::ranges::max(edges) <= 1.01F;
}

std::optional<std::size_t> first_repeated_box(const Record& record) {
  const auto edges = edges_of_boxes(record);
  const Array* labels =
      record.has(fields::kBoxLabels) ? &record.get<Array>(fields::kBoxLabels) : nullptr;
  std::set<std::pair<std::int64_t, std::array<std::uint32_t, 4>>> seen;
  for (std::size_t box = 0; box < edges.size() / 4; ++box) {
    std::array<std::uint32_t, 4> bits{};
    std::memcpy(bits.data(), &edges[4 * box], sizeof bits);
    if (!seen.emplace(labels == nullptr ? 0 : labels->integer(box), bits).second) return box;
  }
  return std::nullopt;
}

/// Beside boxes, the classes are those of the objects, and a mask has the background as well.
std::size_t count_mask_values(const Schema& schema) {
  return schema.classes.size() + (schema.find(fields::kBoxes) != nullptr ? 1 : 0);
}

bool has_unknown_mask_values(const Record& record, const Schema& schema) {
  if (schema.classes.empty() || !record.has(fields::kSegmentation)) return false;
  for (const Mask& mask : record.get<std::vector<Mask>>(fields::kSegmentation)) {
    for (const std::uint32_t value : mask.values) {
      if (value >= schema.classes.size() && !is_known_mask_value(value, schema)) return true;
    }
  }
  return false;
}

}  // namespace

bool is_known_mask_value(std::uint32_t value, const Schema& schema) {
  constexpr std::uint32_t kIgnored = 255;
  if (value == kIgnored || value < count_mask_values(schema)) return true;
  return schema.classes.empty() || schema.find(fields::kLabel) != nullptr;
}

bool classes_name_mask_values(const Schema& schema) {
  return schema.find(fields::kLabel) == nullptr && schema.find(fields::kBoxes) == nullptr;
}

std::vector<Doubt> strong_doubts_about(const Record& record, const Schema& schema) {
  std::vector<Doubt> doubts;
  if (const auto box = first_box_that(&BoxInImage::is_reversed, record)) {
    doubts.push_back({"reversed_boxes",
                      "a box ends before it starts, so pipelines drop it as empty; swap its "
                      "corners, or check the boxes' format",
                      box});
  }
  if (const auto box = first_box_that(&BoxInImage::is_outside, record)) {
    doubts.push_back(
        {"boxes_outside",
         "a box lies wholly outside the image; supply the image at the size that was annotated",
         box});
  }
  if (const auto box = first_box_that(&BoxInImage::is_a_shifted_image, record)) {
    doubts.push_back({"image_sized_boxes",
                      "a box has the whole image's size but does not start at its corner; if x "
                      "and y are a point, give those two columns other names",
                      box});
  }
  if (boxes_look_like_fractions(record)) {
    doubts.push_back({"fractional_boxes",
                      "all its boxes lie within one pixel, as fractions of the image would; "
                      "multiply them by its width and height",
                      0});
  }
  if (has_unknown_mask_values(record, schema)) {
    doubts.push_back(
        {"unknown_mask_values",
         cat("its mask has values that are neither below ", count_mask_values(schema),
             ", as the classes are, nor 255; check the masks and the list of classes")});
  }
  return doubts;
}

std::vector<Doubt> weak_doubts_about(const Record& record) {
  std::vector<Doubt> doubts;
  if (const auto box = first_box_that(&BoxInImage::is_empty, record)) {
    doubts.push_back(
        {"empty_boxes", "a box has no area, so pipelines drop it; correct it, or remove it", box});
  }
  if (const auto box = first_box_that(&BoxInImage::overhangs, record)) {
    doubts.push_back({"overhanging_boxes",
                      "a box reaches more than a pixel beyond the image; unless that is meant, "
                      "check the boxes' format and the image's size",
                      box});
  }
  if (const auto box = first_repeated_box(record)) {
    doubts.push_back(
        {"repeated_boxes", "a box stands twice, with the same class; remove one of them", box});
  }
  return doubts;
}

}  // namespace stoker
