#include "image/renderer.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/time_sheet.h"
#include "image/kernels/copy_pixels.h"
#include "image/kernels/gamut.h"
#include "image/kernels/resample.h"

namespace stoker {
namespace {

/// A larger part of an image is decoded and shrunk a strip at a time.
constexpr double kMostBytesAtOnce = 96 << 20;

/// `from` is planar.
template <class T>
void transpose(const Canvas& from, const Canvas& to) {
  constexpr int kTile = 32;
  const std::ptrdiff_t from_step = from.width;
  const std::ptrdiff_t to_step = to.interleaved ? to.channels : 1;
  for (int left = 0; left < to.width; left += kTile) {
    const int count = std::min(kTile, to.width - left);
    for (int y = 0; y < to.height; ++y) {
      for (int c = 0; c < to.channels; ++c) {
        const T* in = from.samples_at<T>(c, y, left);
        T* out = to.samples_at<T>(c, left, y);
        for (int i = 0; i < count; ++i) out[i * to_step] = in[i * from_step];
      }
    }
  }
}

/// The first and the end of the source pixels that an axis's filter can reach.
std::pair<int, int> reach_of(const Axis& axis, FilterShape shape) {
  const double radius = axis.copies() ? 0 : radius_of(shape) * stretch_of(shape, axis.step) + 1;
  const auto within = [&](double place) {
    return static_cast<int>(std::clamp<double>(place, axis.low, axis.high));
  };
  return {within(axis.origin - radius), within(axis.origin + axis.size * axis.step + radius)};
}

/// The plan that cuts this area out of an image of this size.
GeometryPlan crop_of(int width, int height, const Rect& area) {
  GeometryPlan plan(width, height);
  plan.x.crop(area.left, area.width());
  plan.y.crop(area.top, area.height());
  return plan;
}

}  // namespace

Canvas canvas_for(const GeometryPlan& plan, Color color, bool interleaved) {
  return {nullptr,     plan.x.size,        plan.y.size, color == Color::Gray ? 1 : 3,
          interleaved, color == Color::Bgr};
}

GeometryPlan Renderer::open(const Payload& file, const Payload& seek_index, bool apply_exif,
                            const SampleFormat& wanted) {
  const Timed timed(decode_time_);
  const Charged charged(Charged::kDecoding);
  decoded_ = false;
  shape_ = decoder_.open(file, seek_index, wanted);
  if (!apply_exif) shape_.orientation = 1;
  return {shape_.upright_width(), shape_.upright_height()};
}

GeometryPlan Renderer::open(const Canvas& pixels) {
  decoded_ = true;
  shape_ = {pixels.width, pixels.height};
  pixels_.view(sampling_of_bands(pixels.width, pixels.height, pixels.channels, pixels.sample_bytes),
               pixels.whole(), pixels.data);
  return {pixels.width, pixels.height};
}

Sampling Renderer::sampling(int reduction) const {
  return decoded_ ? pixels_.sampling() : decoder_.sampling(reduction);
}

void Renderer::announce(const GeometryPlan& plan) {
  if (decoded_) return;
  const GeometryPlan stored = plan.on_stored(shape_);
  const Sampling whole = sampling(1);
  const auto [left, right] = reach_of(stored.x, plan.filter);
  const auto [top, bottom] = reach_of(stored.y, plan.filter);
  const int margin = whole.subsampled() ? 2 : 0;
  const Rect region = pixels_around(corners_of({left, top, right, bottom}), margin,
                                    {0, 0, whole.width, whole.height});
  if (!region.empty()) decoder_.announce(whole, region);
}

/// A JPEG needs no strips, since it is reduced as it is decoded.
int Renderer::count_strips(const GeometryPlan& plan) const {
  if (decoded_ || decoder_.frame() != nullptr || !plan.resizes()) return 1;
  const Bands& bands = decoder_.bands();
  const double bytes =
      plan.x.size * plan.x.step * plan.y.size * plan.y.step * bands.count * bands.sample_bytes;
  return static_cast<int>(std::clamp<double>(std::ceil(bytes / kMostBytesAtOnce), 1, plan.y.size));
}

void Renderer::render(const GeometryPlan& plan, const Canvas& canvas) {
  const Charged charged(Charged::kResampling);
  const int rows = divide_up(canvas.height, count_strips(plan));
  if (rows == canvas.height) return render_strip(plan, canvas);
  for (int top = 0; top < canvas.height; top += rows) {
    const Canvas strip =
        canvas.resized(canvas.width, std::min(rows, canvas.height - top)).in(strip_);
    GeometryPlan part = plan;
    part.y.crop(top, strip.height);
    render_strip(part, strip);
    copy_rect(strip, strip.whole(), canvas, 0, top);
  }
}

void Renderer::render_strip(const GeometryPlan& plan, const Canvas& canvas) {
  if (canvas.is_plain() && plan.resizes() && (plan.exact || plan.filter == FilterShape::Nearest)) {
    render_exactly(plan, canvas);
  } else if (canvas.is_plain() && plan.resizes() && needs_turn_first(plan)) {
    turn_and_resample(plan, canvas);
  } else {
    render_upright(plan, canvas);
  }
}

/// Bicubic and Lanczos overshoot, which is cut off after each of their two passes. So a transposed
/// image, whose passes swap, would differ at sharp edges from an upright copy such as its layer. A
/// JPEG that is decoded at a reduced size is too large to turn first.
bool Renderer::needs_turn_first(const GeometryPlan& plan) const {
  return shape_.transposed() && !is_triangle(plan.filter) &&
         sampling(Filters::reduction_for(plan)).reduction == 1;
}

void Renderer::turn_and_resample(const GeometryPlan& plan, const Canvas& canvas) {
  filters_.build(plan,
                 sampling_of_bands(plan.source_width, plan.source_height, canvas.channels, 1));
  const Rect& area = filters_.region();
  const Canvas part = Canvas{nullptr, area.width(), area.height(), canvas.channels}.in(converted_);
  render_upright(crop_of(plan.source_width, plan.source_height, area), part);
  pixels_.view(filters_.sampling(), area, part.data);
  resample(pixels_, filters_, canvas, strips_);
}

void Renderer::render_exactly(const GeometryPlan& plan, const Canvas& canvas) {
  const Rect area = exact_.prepare(plan);
  const Canvas part = Canvas{nullptr, area.width(), area.height(), canvas.channels}.in(converted_);
  render_upright(crop_of(plan.source_width, plan.source_height, area), part);
  exact_.resample(part, canvas);
}

void Renderer::render_upright(const GeometryPlan& plan, const Canvas& canvas) {
  if (!shape_.transposed()) {
    render_stored(plan.on_stored(shape_), canvas);
    return;
  }
  Canvas stored = canvas.resized(canvas.height, canvas.width).in(untransposed_);
  stored.interleaved = false;
  render_stored(plan.on_stored(shape_), stored);
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) { transpose<T>(stored, canvas); });
}

Array Renderer::render(const GeometryPlan& plan, Color color) {
  return render(plan, PictureFormat::of({color}));
}

Array Renderer::render(const GeometryPlan& plan, const PictureFormat& format) {
  Canvas canvas = format.canvas(plan.x.size, plan.y.size, true);
  if (!canvas.interleaved) {
    Scratch<std::uint8_t> memory;
    canvas = canvas.in(memory);
    render(plan, canvas);
    return array_of(canvas);
  }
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
  if (canvas.channels == 1 && canvas.is_plain()) planes.make_gray();
  return planes;
}

const Planes& Renderer::decode_bands(const Rect& region, const Canvas& canvas) {
  if (decoded_ || decoder_.frame() == nullptr) return decode(sampling(1), region, canvas);
  const int count = decoder_.bands().count;
  const Canvas picture = Canvas{nullptr, region.width(), region.height(), count}.in(converted_);
  render_stored(crop_of(shape_.width, shape_.height, region), picture);
  Planes stored;
  stored.view(sampling_of_bands(shape_.width, shape_.height, count, 1), region, picture.data);
  pixels_.reset(
      sampling_of_bands(shape_.width, shape_.height, canvas.channels, canvas.sample_bytes), region);
  convert_bands(stored, decoder_.bands(), region, decoder_.wanted(), pixels_);
  return pixels_;
}

void Renderer::render_stored(const GeometryPlan& plan, const Canvas& canvas) {
  if (!canvas.is_plain()) {
    bands_.resample(decode_bands(bands_.prepare(plan), canvas), canvas);
  } else if (!plan.resizes()) {
    const Sampling whole = sampling(1);
    copy_pixels(decode(whole, region_to_copy(plan, whole), canvas), plan, canvas, strips_);
  } else {
    resample_stored(plan, canvas);
  }
}

void Renderer::resample_stored(const GeometryPlan& plan, const Canvas& canvas) {
  filters_.build(plan, sampling(Filters::reduction_for(plan)));
  const Planes& planes = decode(filters_.sampling(), filters_.region(), canvas);
  const bool has_chroma = planes.sampling().model == ColorModel::YCbCr;
  const bool is_reduced = planes.sampling().reduction > 1;
  if (has_chroma && !is_reduced && clips_visibly(planes, filters_.region()))
    return convert_and_resample(planes, plan, canvas);
  resample(planes, filters_, canvas, strips_);
  if (!has_chroma || !is_reduced || !clips_at_full_size(planes, canvas)) return;
  filters_.build(plan, sampling(1));
  convert_and_resample(decode(filters_.sampling(), filters_.region(), canvas), plan, canvas);
}

bool Renderer::clips_at_full_size(const Planes& reduced, const Canvas& canvas) {
  constexpr int kRowsAround = 16;
  const Rect& region = filters_.region();
  const int scale = reduced.sampling().reduction;
  if (3.0 * scale * scale * region.width() * region.height() > kMostBytesAtOnce) return false;
  const std::optional<int> row = row_that_may_clip(reduced, region);
  if (!row) return false;
  const Rect strip = Rect{region.left * scale, *row * scale - kRowsAround, region.right * scale,
                          *row * scale + kRowsAround}
                         .within({0, 0, shape_.width, shape_.height});
  return clips_visibly(decode(sampling(1), strip, canvas), strip);
}

void Renderer::convert_and_resample(const Planes& planes, const GeometryPlan& plan,
                                    const Canvas& canvas) {
  filters_.build(plan, sampling_of_bands(shape_.width, shape_.height, 3, 1));
  const Rect& area = filters_.region();
  const Canvas rgb = Canvas{nullptr, area.width(), area.height(), 3}.in(converted_);
  copy_pixels(planes, crop_of(shape_.width, shape_.height, area), rgb, strips_);
  pixels_.view(filters_.sampling(), area, rgb.data);
  resample(pixels_, filters_, canvas, strips_);
}

Array decode_image(ByteSpan file, const DecodeOptions& options) {
  const PictureFormat format = PictureFormat::of(options);
  Renderer renderer;
  return renderer.render(renderer.open(file, {}, options.apply_exif, format.samples), format);
}

Array decode_samples(ByteSpan file) {
  Renderer renderer;
  renderer.decoder().open_all_bands(file);
  const PictureFormat format{renderer.decoder().bands().format()};
  if (format.samples.channels > kMaxChannels) {
    throw BadData(cat("it has ", format.samples.channels,
                      " bands, past the limit of 16; ask for fewer channels"));
  }
  return renderer.render(renderer.open(file, {}, true, format.samples), format);
}

}  // namespace stoker
