#pragma once

#include <cstdint>

namespace stoker {

/// No image or mask may have more pixels than this.
constexpr std::int64_t kMaxPixels = std::int64_t{1} << 30;
/// Nor may an image's samples take more bytes than this.
constexpr std::int64_t kMaxSampleBytes = std::int64_t{8} << 30;
/// An image or a layer is delivered in at most this many channels.
constexpr int kMaxChannels = 16;

}  // namespace stoker
