#include "record/mask.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>

#include "base/errors.h"
#include "base/limits.h"

namespace stoker {

Mask mask_of(int width, int height, std::span<const std::int32_t> pixels, bool binary) {
  return encode_runs(width, height, binary,
                     [&](int x, std::size_t y) { return pixels[y * width + x]; });
}

Mask as_two_classes(Mask mask, const std::string& dataset) {
  for (std::size_t run = 0; run < mask.runs.size(); ++run) {
    const std::uint32_t value = value_of_run(mask, run);
    if (value == 0 || value == 255 || mask.runs[run] == 0) continue;
    throw UsageError(cat(dataset, ": most of its masks hold only 0 and 255, but one holds ", value,
                         ", so 255 may be the object or the value to ignore; add the step "
                         "map_segmentation with the scheme binary for the first, or none for the "
                         "second"));
  }
  std::ranges::replace(mask.values, 255U, 1U);
  return mask;
}

Mask as_binary(const Mask& mask) {
  RunWriter out(mask.width, mask.height, true);
  for (std::size_t run = 0; run < mask.runs.size(); ++run)
    out.add(value_of_run(mask, run) != 0 ? 1 : 0, mask.runs[run]);
  return out.take();
}

Mask Mask::from_pixels(const Array& pixels, bool binary) {
  const Shape& shape = pixels.shape();
  if (shape.size() != 2 || is_floating(pixels.dtype()) || pixels.size() == 0 ||
      pixels.size() > kMaxPixels) {
    throw UsageError("a mask must be an array of integers, [height, width]");
  }
  const auto width = static_cast<int>(shape[1]);
  const auto height = static_cast<int>(shape[0]);
  const auto encode = [&](const auto* values) {
    return encode_runs(width, height, binary, [&](int x, std::size_t y) {
      return static_cast<std::uint32_t>(binary ? values[y * width + x] != 0
                                               : values[y * width + x]);
    });
  };
  if (pixels.dtype() == DType::Int32) return encode(pixels.values<std::int32_t>().data());
  if (pixels.dtype() == DType::UInt8 || pixels.dtype() == DType::Bool)
    return encode(pixels.bytes().data());
  const auto value_at = [&](int x, int y) {
    const std::int64_t value = pixels.integer(y * shape[1] + x);
    if (!binary && (value < INT32_MIN || value > UINT32_MAX)) {
      throw UsageError("a mask's values must fit in 32 bits, and " + std::to_string(value) +
                       " does not; number its classes from 0");
    }
    return static_cast<std::uint32_t>(binary ? value != 0 : value);
  };
  return encode_runs(width, height, binary, value_at);
}

Array Mask::pixels() const {
  Array out(DType::Int32, {height, width});
  if (std::accumulate(runs.begin(), runs.end(), std::size_t{0}) != out.size() ||
      (!values.empty() && values.size() != runs.size())) {
    throw UsageError("the mask's runs do not add up to its size");
  }
  const auto cells = out.values<std::int32_t>();
  RunReader in(*this);
  for (std::size_t x = 0; in.left() > 0; ++x) {
    for (std::int64_t y = 0, end = 0; y < height; in.advance(end - y), y = end) {
      end = std::min<std::int64_t>(y + in.left(), height);
      const auto value = static_cast<std::int32_t>(in.value());
      for (std::int64_t row = y; value != 0 && row < end; ++row) cells[row * width + x] = value;
    }
  }
  return out;
}

}  // namespace stoker
