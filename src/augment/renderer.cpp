#include "augment/renderer.h"

#include <algorithm>

#include "augment/copy_pixels.h"
#include "augment/resample.h"

namespace stoker {
namespace {

/// A reduced IDCT averages boxes of pixels, which aliases. That stays out of sight only if the
/// resample still has this much shrinking to do.
constexpr double kMinStepAfterReduction = 3;

int reduction_for(const Plan& plan) {
  const double step = std::min(plan.x.step, plan.y.step);
  int reduction = 1;
  while (reduction < 8 && step >= 2 * reduction * kMinStepAfterReduction) reduction *= 2;
  return reduction;
}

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

Canvas canvas_for(const Plan& plan, Color color, bool interleaved) {
  return {nullptr,     plan.x.size,        plan.y.size, color == Color::Gray ? 1 : 3,
          interleaved, color == Color::Bgr};
}

Plan Renderer::open(ByteSpan file, ByteSpan seek_index, bool apply_exif) {
  shape_ = decoder_.open(file, seek_index);
  if (!apply_exif) shape_.orientation = 1;
  return {shape_.upright_width(), shape_.upright_height()};
}

void Renderer::render(const Plan& plan, const Canvas& canvas) {
  if (!shape_.transposed()) {
    render_stored(plan.on_stored(shape_), canvas);
    return;
  }
  const Canvas stored{untransposed_.get(canvas.bytes()), canvas.height, canvas.width,
                      canvas.channels, false, canvas.bgr};
  render_stored(plan.on_stored(shape_), stored);
  transpose(stored, canvas);
}

Array Renderer::render(const Plan& plan, Color color) {
  Canvas canvas = canvas_for(plan, color, true);
  Array pixels(DType::UInt8, {canvas.height, canvas.width, canvas.channels});
  canvas.data = pixels.values<std::uint8_t>().data();
  render(plan, canvas);
  return pixels;
}

const Planes& Renderer::decode(const Sampling& sampling, const Rect& region, const Canvas& canvas) {
  Planes& planes = decoder_.decode(sampling, region);
  if (canvas.channels == 1) planes.make_gray();
  return planes;
}

void Renderer::render_stored(const Plan& plan, const Canvas& canvas) {
  const Sampling sampling = decoder_.sampling(reduction_for(plan));
  if (plan.x.copies() && plan.y.copies()) {
    copy_pixels(decode(sampling, region_to_copy(plan, sampling), canvas), plan, canvas, strips_);
    return;
  }

  across_[0].build(plan.x, sampling.reduction);
  down_[0].build(plan.y, sampling.reduction);
  Filters filters{{across_.data(), across_.data()}, {down_.data(), down_.data()}};
  Rect region{across_[0].begin(), down_[0].begin(), across_[0].end(), down_[0].end()};
  if (sampling.chroma_x == 2) {
    across_[1].build_for_chroma(across_[0], sampling.chroma_width(), sampling.smooth_chroma());
    filters.x[1] = &across_[1];
    region.left = 2 * across_[1].begin();
    region.right = std::min(2 * across_[1].end(), sampling.width);
  }
  if (sampling.chroma_y == 2) {
    down_[1].build_for_chroma(down_[0], sampling.chroma_height(), sampling.smooth_chroma());
    filters.y[1] = &down_[1];
    region.top = 2 * down_[1].begin();
    region.bottom = std::min(2 * down_[1].end(), sampling.height);
  }
  resample(decode(sampling, region, canvas), filters, canvas, strips_);
}

Array decode_image(ByteSpan file, const DecodeOptions& options) {
  Renderer renderer;
  return renderer.render(renderer.open(file, {}, options.apply_exif), options.color);
}

}  // namespace stoker
