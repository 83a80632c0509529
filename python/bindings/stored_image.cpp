// An image's file, from which a lazy Pillow image draws.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "codec/image_format.h"
#include "convert.h"
#include "image/planned_image.h"

namespace stoker::python {
namespace {

/// What is done, as "crop", "resize" or "flip", and its numbers: the edges, the size and the
/// FilterShape, or whether it is vertical.
using Move = std::pair<std::string, std::vector<int>>;

constexpr PictureFormat kAsPillow{.exact = true};

ByteSpan span_of(const nb::bytes& file) {
  return {static_cast<const std::uint8_t*>(file.data()), file.size()};
}

/// The upright width and height, and whether a part of it is decoded for less than the whole.
std::tuple<int, int, bool> describe_image(const nb::bytes& file) {
  const ImageShape shape = read_shape(span_of(file));
  const ImageFormat format = identify(span_of(file));
  return {shape.upright_width(), shape.upright_height(),
          format == ImageFormat::Tiles || format == ImageFormat::Coefficients};
}

Array draw_moves(ByteSpan file, const std::vector<Move>& moves) {
  constexpr std::size_t kMostKeptBytes = 16 << 20;
  thread_local std::unique_ptr<PlannedImage> spare;
  std::unique_ptr<PlannedImage> image = spare ? std::move(spare) : std::make_unique<PlannedImage>();
  image->open(file, {}, kAsPillow);
  std::size_t most_bytes = kAsPillow.canvas(image->width(), image->height()).bytes();
  for (const auto& [name, at] : moves) {
    if (name == "crop") image->crop({at.at(0), at.at(1), at.at(2), at.at(3)});
    if (name == "flip") image->flip(at.at(0) != 0);
    if (name != "resize") continue;
    // Pillow's rounding is not the same from both ends.
    if (image->plan().x.flipped || image->plan().y.flipped) image->pixels();
    check_image_size(at.at(0), at.at(1));
    image->resize(at[0], at[1], static_cast<FilterShape>(at.at(2)), true);
    most_bytes = std::max(most_bytes, kAsPillow.canvas(at[0], at[1]).bytes());
  }
  check_image_size(image->width(), image->height());
  Canvas canvas = kAsPillow.canvas(image->width(), image->height(), true);
  Array pixels(DType::UInt8, {canvas.height, canvas.width, canvas.channels});
  canvas.data = pixels.values<std::uint8_t>().data();
  image->draw(canvas);
  if (most_bytes <= kMostKeptBytes) spare = std::move(image);
  return pixels;
}

}  // namespace

void bind_stored_image(nb::module_& module) {
  module.def("describe_image", describe_image);
  module.def("draw_image", [](const nb::bytes& file, const std::vector<Move>& moves) {
    return to_numpy(without_gil([&, bytes = span_of(file)] { return draw_moves(bytes, moves); }));
  });
}

}  // namespace stoker::python
