#include "image/renderer.h"

#include <algorithm>

#include "base/time_sheet.h"
#include "image/kernels/copy_pixels.h"
#include "image/kernels/resample.h"

namespace stoker {
namespace {

/// `from` is planar.
void transpose(const Canvas& from, const Canvas& to) {
  constexpr int kTile = 32;
  const std::ptrdiff_t from_step = from.width;
  const std::ptrdiff_t to_step = to.interleaved ? to.channels : 1;
  for (int left = 0; left < to.width; left += kTile) {
    const int count = std::min(kTile, to.width - left);
    for (int y = 0; y < to.height; ++y) {
      for (int c = 0; c < to.channels; ++c) {
        const std::uint8_t* in = from.at(c, y, left);
        std::uint8_t* out = to.at(c, left, y);
        for (int i = 0; i < count; ++i) out[i * to_step] = in[i * from_step];
      }
    }
  }
}

}  // namespace

Canvas canvas_for(const GeometryPlan& plan, Color color, bool interleaved) {
  return {nullptr,     plan.x.size,        plan.y.size, color == Color::Gray ? 1 : 3,
          interleaved, color == Color::Bgr};
}

GeometryPlan Renderer::open(ByteSpan file, ByteSpan seek_index, bool apply_exif) {
  const Timed timed(decode_time_);
  const Charged charged(Charged::kDecoding);
  decoded_ = false;
  shape_ = decoder_.open(file, seek_index);
  if (!apply_exif) shape_.orientation = 1;
  return {shape_.upright_width(), shape_.upright_height()};
}

GeometryPlan Renderer::open(const Canvas& pixels) {
  decoded_ = true;
  shape_ = {pixels.width, pixels.height};
  pixels_.view(
      {pixels.channels == 1 ? ColorModel::Gray : ColorModel::Rgb, 1, pixels.width, pixels.height},
      pixels.data);
  return {pixels.width, pixels.height};
}

Sampling Renderer::sampling(int reduction) const {
  return decoded_ ? pixels_.sampling() : decoder_.sampling(reduction);
}

void Renderer::render(const GeometryPlan& plan, const Canvas& canvas) {
  const Charged charged(Charged::kResampling);
  if (plan.resizes() && (plan.exact || plan.filter == FilterShape::Nearest)) {
    render_exactly(plan, canvas);
  } else {
    render_upright(plan, canvas);
  }
}

void Renderer::render_exactly(const GeometryPlan& plan, const Canvas& canvas) {
  const Rect area = exact_.prepare(plan);
  GeometryPlan crop(plan.source_width, plan.source_height);
  crop.x.crop(area.left, area.width());
  crop.y.crop(area.top, area.height());
  const Canvas part = Canvas{nullptr, area.width(), area.height(), canvas.channels}.in(converted_);
  render_upright(crop, part);
  exact_.resample(part, canvas);
}

void Renderer::render_upright(const GeometryPlan& plan, const Canvas& canvas) {
  if (!shape_.transposed()) {
    render_stored(plan.on_stored(shape_), canvas);
    return;
  }
  const Canvas stored{untransposed_.get(canvas.bytes()),
                      canvas.height,
                      canvas.width,
                      canvas.channels,
                      false,
                      canvas.bgr};
  render_stored(plan.on_stored(shape_), stored);
  transpose(stored, canvas);
}

Array Renderer::render(const GeometryPlan& plan, Color color) {
  Canvas canvas = canvas_for(plan, color, true);
  Array pixels(DType::UInt8, {canvas.height, canvas.width, canvas.channels});
  canvas.data = pixels.values<std::uint8_t>().data();
  render(plan, canvas);
  return pixels;
}

const Planes& Renderer::decode(const Sampling& sampling, const Rect& region, const Canvas& canvas) {
  if (decoded_) return pixels_;
  const Timed timed(decode_time_);
  const Charged charged(Charged::kDecoding);
  Planes& planes = decoder_.decode(sampling, region);
  if (canvas.channels == 1) planes.make_gray();
  return planes;
}

void Renderer::render_stored(const GeometryPlan& plan, const Canvas& canvas) {
  if (!plan.resizes()) {
    const Sampling whole = sampling(1);
    copy_pixels(decode(whole, region_to_copy(plan, whole), canvas), plan, canvas, strips_);
  } else {
    filters_.build(plan, sampling(Filters::reduction_for(plan)));
    resample(decode(filters_.sampling(), filters_.region(), canvas), filters_, canvas, strips_);
  }
}

Array decode_image(ByteSpan file, const DecodeOptions& options) {
  Renderer renderer;
  return renderer.render(renderer.open(file, {}, options.apply_exif), options.color);
}

}  // namespace stoker
