#include "sources/formats/panoptic.h"

#include <unordered_map>

#include "base/errors.h"
#include "codec/decoder.h"
#include "record/mask.h"

namespace stoker {
namespace {

/// A pixel's id is its red, plus 256 times its green, plus 65,536 times its blue.
Mask ids_in(ByteSpan file) {
  Decoder decoder;
  const ImageShape shape = decoder.open_all_bands(file);
  if (decoder.frame() != nullptr || decoder.bands().sample_bytes != 1)
    throw BadData("it is no PNG of 8 bits; save it so");
  const int colors = decoder.bands().colors;
  std::vector<std::int32_t> ids(std::size_t{1} * shape.width * shape.height);
  decoder.for_each_strip([&](const Planes& planes, const Rect& strip) {
    for (int band = 0; band < colors; ++band) {
      for (int y = strip.top; y < strip.bottom; ++y) {
        const std::uint8_t* samples = planes[band].at(0, y);
        for (int x = 0; x < shape.width; ++x)
          ids[std::size_t{1} * y * shape.width + x] |= samples[x] << 8 * band;
      }
    }
  });
  return mask_of(shape.width, shape.height, ids, false);
}

}  // namespace

void add_panoptic_masks(ByteSpan file, std::span<const std::int64_t> ids, Record& record) {
  constexpr std::uint32_t kVoid = 255;
  const Mask all = ids_in(file);
  const auto labels = record.get<Array>(fields::kBoxLabels).values<std::int64_t>();
  std::unordered_map<std::int64_t, std::size_t> boxes;
  for (std::size_t box = 0; box < ids.size(); ++box) boxes[ids[box]] = box;
  RunWriter classes(all.width, all.height, false);
  std::vector<RunWriter> writers(ids.size(), {all.width, all.height, true});
  std::vector<std::uint32_t> ends(ids.size());
  std::uint32_t place = 0;
  for (std::size_t run = 0; run < all.runs.size(); place += all.runs[run++]) {
    const auto found = boxes.find(all.values[run]);
    if (found == boxes.end()) {
      if (all.values[run] != 0)
        throw BadData(
            cat("it has the id ", all.values[run], ", which segments_info lacks; add it"));
      classes.add(kVoid, all.runs[run]);
      continue;
    }
    const std::size_t box = found->second;
    if (labels[box] >= kVoid)
      throw BadData("its label is 255 or more, and 255 stands for no class; pack fewer classes");
    classes.add(static_cast<std::uint32_t>(labels[box]), all.runs[run]);
    writers[box].add(0, place - ends[box]);
    writers[box].add(1, all.runs[run]);
    ends[box] = place + all.runs[run];
  }
  std::vector<Mask> masks;
  for (std::size_t box = 0; box < ids.size(); ++box) {
    writers[box].add(0, place - ends[box]);
    masks.push_back(writers[box].take());
  }
  record.fields[fields::kMasks] = std::move(masks);
  record.fields[fields::kSegmentation] = std::vector{classes.take()};
}

}  // namespace stoker
