#include "batch/output.h"

#include <cmath>

#include "augment/output_format.h"
#include "image/kernels/clear.h"
#include "image/kernels/to_float.h"

namespace stoker {
namespace {

/// Clears all but the area of a row of the tensor, whose values have `bytes` each.
void clear_around(Canvas row, Rect area, int bytes, bool interleaved) {
  if (interleaved) bytes *= std::exchange(row.channels, 1);
  area.right *= bytes;
  fill_around({row.data, row.width * bytes, row.height, row.channels}, area, {});
}

}  // namespace

Output::Output(const PictureSettings& settings, const Pipeline& pipeline, DType dtype,
               bool interleaved)
    : format_(settings.format),
      scale_(settings.scale),
      dtype_(settings.takes_color ? dtype : format_.samples.dtype()),
      interleaved_(interleaved) {
  if (!settings.takes_color) return;
  const auto& normalize = pipeline.normalization();
  normalizes_ = normalize && is_floating(dtype);
  scaling_ = scale_and_bias_of(pipeline);
  for (int c = 0; c < format_.samples.channels; ++c) {
    const double deviation = normalize ? normalize->std[c] : 1;
    scales_.push_back(static_cast<float>(1 / (format_.samples.white() * deviation)));
    biases_.push_back(static_cast<float>(normalize ? -normalize->mean[c] / deviation : 0));
  }
}

Canvas Output::canvas(Size of_image) const {
  const Size size = scale_.of_size(of_image);
  check_image_size(size.width, size.height);
  return format_.canvas(size.width, size.height, interleaved_);
}

bool Output::converts() const {
  const SampleFormat& samples = format_.samples;
  const bool interleaves = interleaved_ && !samples.is_plain() && samples.channels > 1;
  return dtype_ != samples.dtype() || normalizes_ || interleaves;
}

template <class From, class To, class Change>
void Output::convert_bands(const Canvas& canvas, To* row, const Change& change) const {
  const std::size_t pixels = canvas.pixels();
  for (int c = 0; c < canvas.channels; ++c) {
    const From* in = canvas.samples_at<From>(c, 0, 0);
    if (interleaved_) {
      for (std::size_t i = 0; i < pixels; ++i) row[i * canvas.channels + c] = change(in[i], c);
    } else {
      for (std::size_t i = 0; i < pixels; ++i) row[c * pixels + i] = change(in[i], c);
    }
  }
}

void Output::convert(const Canvas& canvas, void* row) const {
  if (!converts()) return;
  if (canvas.is_plain()) return to_float(canvas, scaling_, dtype_, row);
  with_sample_type(canvas.sample_bytes, [&]<class From>(From /*type*/) {
    const auto as = [&]<class As>(As /*type*/) {
      convert_bands<From>(canvas, static_cast<typename As::Type*>(row), [&](From value, int c) {
        return As::from(static_cast<float>(value) * scales_[c] + biases_[c]);
      });
    };
    if (dtype_ == format_.samples.dtype() && !normalizes_) {
      convert_bands<From>(canvas, static_cast<From*>(row),
                          [](From value, int /*c*/) { return value; });
    } else if (dtype_ == DType::Float16) {
      as(AsFloat16{});
    } else if (dtype_ == DType::BFloat16) {
      as(AsBFloat16{});
    } else {
      as(AsFloat32{});
    }
  });
}

RgbColor Output::color_of_zero(const Canvas& canvas) const {
  RgbColor color{};
  for (int c = 0; c < canvas.channels; ++c) {
    const long value = std::lround(-scaling_.bias[c] / scaling_.scale[c]);
    color[canvas.channel_of(c)] = static_cast<int>(std::clamp(value, 0L, 255L));
  }
  return color;
}

void Output::convert_into_corner(const Canvas& picture, const Canvas& padded, void* row) const {
  Canvas line = picture.resized(picture.width, 1);
  line.data = picture.data;
  line.channels = 1;
  const std::size_t own_bytes = line.bytes() * size_of(dtype_);
  const std::size_t line_bytes = own_bytes / picture.width * padded.width;
  auto* to = static_cast<std::uint8_t*>(row);
  for (int plane = 0; plane < picture.channels; ++plane) {
    ScaleAndBias scaling = scaling_;
    scaling.scale[0] = scaling_.scale[plane];
    scaling.bias[0] = scaling_.bias[plane];
    for (int y = 0; y < picture.height; ++y, to += line_bytes, line.data += line.bytes()) {
      to_float(line, scaling, dtype_, to);
      std::fill(to + own_bytes, to + line_bytes, 0);
    }
    const std::size_t below = line_bytes * (padded.height - picture.height);
    clear_past_caches(to, to + below);
    to += below;
  }
}

void Output::pad(const Canvas& picture, const Canvas& padded, bool to_zero, void* row) const {
  to_zero = to_zero && !format_.fill;  // a layer's own fill comes first
  if (to_zero && is_floating(dtype_) && padded.is_plain() && !interleaved_)
    return convert_into_corner(picture, padded, row);
  RgbColor color{};
  if (padded.is_plain() && to_zero) color = color_of_zero(padded);
  if (padded.is_plain() && format_.fill) color.fill(static_cast<int>(*format_.fill));
  copy_rect(picture, picture.whole(), padded, 0, 0);
  fill_around(padded, picture.whole(), color);
  convert(padded, row);
  if (!to_zero || !is_floating(dtype_)) return;
  Canvas converted = padded;
  converted.data = static_cast<std::uint8_t*>(row);
  clear_around(converted, picture.whole(), static_cast<int>(size_of(dtype_)), interleaved_);
}

}  // namespace stoker
