#pragma once

#include <cstdint>

namespace stoker {

/// Parts of the names of random streams, which keep those of different uses apart. Checkpoints
/// depend on them.
namespace stream {
constexpr std::uint64_t kOrder = 0x6F72646572;
constexpr std::uint64_t kSegment = kOrder + 1;
constexpr std::uint64_t kWeighted = kOrder + 2;
constexpr std::uint64_t kSplit = kOrder + 3;
constexpr std::uint64_t kReplacement = kOrder + 4;
constexpr std::uint64_t kMix = kOrder + 5;
constexpr std::uint64_t kPack = kOrder + 6;
constexpr std::uint64_t kPartner = kOrder + 7;
constexpr std::uint64_t kBatch = kOrder + 8;
constexpr std::uint64_t kCuts = kOrder + 9;
constexpr std::uint64_t kClip = kOrder + 10;
constexpr std::uint64_t kCamera = kOrder + 11;
}  // namespace stream

}  // namespace stoker
