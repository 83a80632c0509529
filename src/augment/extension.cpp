#include "augment/extension.h"

#include <algorithm>

#include "record/mask.h"

namespace stoker {
namespace {

int place_within(int at, int length, steps::PaddingMode mode) {
  if (mode == steps::PaddingMode::Edge || length == 1) return std::clamp(at, 0, length - 1);
  const bool repeats_edge = mode == steps::PaddingMode::Symmetric;
  const int period = repeats_edge ? 2 * length : 2 * length - 2;
  const int phase = (at % period + period) % period;
  if (phase < length) return phase;
  return repeats_edge ? period - 1 - phase : period - phase;
}

}  // namespace

Extension::Extension(int width, int height, const Rect& area, steps::PaddingMode mode) {
  for (int x = area.left; x < area.right; ++x) columns_.push_back(place_within(x, width, mode));
  for (int y = area.top; y < area.bottom; ++y) rows_.push_back(place_within(y, height, mode));
}

void Extension::draw(const Canvas& image, const Canvas& canvas) const {
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) {
    T* to = canvas.samples_at<T>(0, 0, 0);
    for (int c = 0; c < canvas.channels; ++c) {
      for (const int y : rows_) {
        const T* row = image.samples_at<T>(c, 0, y);
        for (const int x : columns_) *to++ = row[x];
      }
    }
  });
}

Mask Extension::of(const Mask& mask) const {
  const Array picture = mask.pixels();
  const auto values = picture.values<std::int32_t>();
  return encode_runs(static_cast<int>(columns_.size()), static_cast<int>(rows_.size()),
                     mask.values.empty(), [&](int x, int y) {
                       return values[static_cast<std::size_t>(rows_[y]) * mask.width + columns_[x]];
                     });
}

}  // namespace stoker
