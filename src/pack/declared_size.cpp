// Annotations often refer to another size than the upright image has: the image was resized after
// it was labelled, or the labelling tool ignored its EXIF orientation. The size that the source
// declares, or that of its mask file, shows which. If it has the image's shape, the annotations are
// scaled; if it has that shape turned, and EXIF turns the image, they are turned too. The declared
// size is not believed if the boxes fit only the real one. In the remaining cases, boxes that fit
// the image are kept, and anything else is refused. A record that is kept gets a warning.

#include "pack/declared_size.h"

#include <cmath>

#include "base/errors.h"
#include "codec/image_format.h"
#include "codec/mask_file.h"
#include "image/annotations.h"
#include "record/schema_rules.h"
#include "stoker/size.h"

namespace stoker {
namespace {

std::string text_of(Size size) { return cat(size.width, 'x', size.height); }

bool boxes_fit(const Record& record, Size size) {
  if (box_count(record) == 0) return true;
  const auto edges = record.get<Array>(fields::kBoxes).values<float>();
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (edges[i] > 1.02 * (i % 2 == 0 ? size.width : size.height) + 1) return false;
  }
  return true;
}

/// Whether one size is the other resized, but for rounding.
bool same_shape(Size a, Size b) {
  const double difference =
      static_cast<double>(a.width) * b.height - static_cast<double>(b.width) * a.height;
  return std::abs(difference) <= std::max({a.width, a.height, b.width, b.height});
}

/// The size that the annotations refer to, where the declared one is not the upright image's.
Size choose_frame(const Record& record, Size declared, bool turned,
                  std::vector<std::string>& warnings) {
  const Size upright{record.width, record.height};
  const std::string facts = cat("its size is given as ", text_of(declared),
                                " but the upright image is ", text_of(upright));
  const bool believed = boxes_fit(record, declared) || !boxes_fit(record, upright);
  if (believed && turned) {
    warnings.push_back(facts + "; its annotations ignore the EXIF turn, and were turned to match");
    return declared;
  }
  if (believed && same_shape(declared, upright)) {
    warnings.push_back(facts + "; its annotations were scaled to match");
    return declared;
  }
  if (record.has(fields::kSegmentation) || !boxes_fit(record, upright)) {
    throw DataError(facts +
                    ", and its annotations do not fit; supply the image that was annotated");
  }
  warnings.push_back(facts + "; its annotations were kept as they are, so check them");
  return upright;
}

Array numbers_in(ByteSpan file, const SourceItem& item, std::vector<std::string>& warnings) {
  MaskPicture mask = decode_mask(file, item.masks_have_color.value_or(false));
  if (identify(file) == ImageFormat::Jpeg) {
    warnings.emplace_back(
        "its mask is a JPEG, so the edges have values that are no classes; save the masks as PNG");
  }
  if (mask.is_only_in_alpha) {
    warnings.emplace_back(
        "its mask has one value throughout, and a shape only in its alpha, which is not read; save "
        "the alpha as a grey image");
  }
  if (mask.has_color && item.masks_have_color == false) {
    warnings.emplace_back(
        "its mask is in colour, unlike the others, and is stored as 0xRRGGBB; save it as they are");
  }
  return std::move(mask.numbers);
}

/// The segmentation as int32 [height, width], if the source gives it as a picture.
std::optional<Array> read_mask(SourceItem& item, std::vector<std::string>& warnings) {
  if (!item.mask.empty()) {
    return at_place([&] { return item.mask.string(); },
                    [&] { return numbers_in(read_file(item.mask), item, warnings); });
  }
  if (const Bytes* file = find_field<Bytes>(item.record, fields::kSegmentation))
    return at_place([] { return "its mask"; }, [&] { return numbers_in(*file, item, warnings); });
  if (Array* numbers = find_field<Array>(item.record, fields::kSegmentation))
    return std::move(*numbers);
  return std::nullopt;
}

}  // namespace

void finish_annotations(SourceItem& item, int orientation, std::vector<std::string>& warnings) {
  Record& record = item.record;
  const Size upright{record.width, record.height};
  Size declared{item.declared_width, item.declared_height};
  if (const auto mask = read_mask(item, warnings)) {
    const Array& pixels = *mask;
    declared = {static_cast<int>(pixels.shape()[1]), static_cast<int>(pixels.shape()[0])};
    record.fields[fields::kSegmentation] =
        std::vector{mask_of(declared.width, declared.height, pixels.values<std::int32_t>(), false)};
  }
  const bool differs =
      upright.width > 0 && declared.width > 0 && declared.height > 0 && declared != upright;
  const bool turned = differs && orientation >= 5 && !same_shape(declared, upright) &&
                      same_shape(declared, {upright.height, upright.width});
  if (differs) check_image_size(declared.width, declared.height);
  const Size frame = differs ? choose_frame(record, declared, turned, warnings) : upright;
  if (item.finish) item.finish(record, frame.width, frame.height);
  if (frame == upright) return;

  GeometryPlan plan(frame.width, frame.height);
  if (turned) {
    transpose_annotations(record);
    plan = GeometryPlan(frame.height, frame.width);
    plan.x.flipped = orientation == 6 || orientation == 7;
    plan.y.flipped = orientation == 7 || orientation == 8;
  }
  plan.x.resize(upright.width);
  plan.y.resize(upright.height);
  follow_plan(plan, record);
}

}  // namespace stoker
