#include "base/payload.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"

namespace stoker {
namespace {

/// Reading a gap this short costs less than another read.
constexpr std::size_t kLongestGap = 4 << 10;
/// What is read together should stay in the processor's cache until it is decoded.
constexpr std::size_t kMostTogether = 256 << 10;

/// Joins the first range with those that follow it closely, and takes them off the list.
ByteRange take_neighbours(std::span<const ByteRange>& ranges) {
  ByteRange joined = ranges.front();
  ranges = ranges.subspan(1);
  while (!ranges.empty()) {
    const ByteRange next = ranges.front();
    const bool follows = next.begin >= joined.begin && next.begin <= joined.end + kLongestGap;
    if (!follows || next.end > joined.begin + kMostTogether) break;
    joined.end = std::max(joined.end, next.end);
    ranges = ranges.subspan(1);
  }
  return joined;
}

[[noreturn]] void fail_payload_range() {
  throw BadData("a table of it points past its data; pack the dataset again");
}

}  // namespace

ByteRange Payload::in_body(ByteRange range) const {
  if (body_ == nullptr || range.begin < front_.size() || range.begin > range.end ||
      range.end > size())
    fail_payload_range();
  const std::size_t begin = rest_.begin + (range.begin - front_.size());
  return {begin, begin + range.size()};
}

ByteRange Payload::extended(ByteRange range, std::size_t bytes) const {
  const std::size_t limit = range.begin < front_.size() ? front_.size() : size();
  return {range.begin, std::max(range.end, std::min(range.end + bytes, limit))};
}

ByteSpan Payload::read(ByteRange range) const {
  if (range.begin <= range.end && range.end <= front_.size())
    return front_.subspan(range.begin, range.size());
  const ByteRange stored = in_body(range);
  return body_->read(stored);
}

void Payload::read_each(std::span<const ByteRange> ranges, const Visit& visit,
                        std::size_t overread) const {
  if (std::ranges::any_of(ranges, [](ByteRange range) { return range.begin > range.end; }))
    fail_payload_range();
  std::size_t number = 0;
  for (std::span<const ByteRange> left = ranges; !left.empty();) {
    const ByteRange joined = take_neighbours(left);
    if (number == 0 && !left.empty())
      announce(ranges, overread);  // so that they arrive side by side
    const ByteSpan bytes = read(extended(joined, overread));
    for (; number < ranges.size() - left.size(); ++number) {
      ByteSpan from = bytes.subspan(ranges[number].begin - joined.begin);
      Bytes padded;
      if (from.size() < ranges[number].size() + overread) {
        padded.resize(ranges[number].size() + overread);
        std::copy_n(from.data(), from.size(), padded.data());
        from = padded;
      }
      visit(number, from.first(ranges[number].size()));
    }
  }
}

void Payload::announce(std::span<const ByteRange> ranges, std::size_t overread) const {
  if (is_in_memory()) return;
  while (!ranges.empty()) {
    const ByteRange stored = in_body(extended(take_neighbours(ranges), overread));
    body_->announce(stored);
  }
}

Bytes Payload::copy() const {
  Bytes all;
  all.reserve(size());
  append_bytes(all, front_);
  std::vector<ByteRange> ranges;
  for (std::size_t begin = front_.size(); begin < size(); begin += kMostTogether)
    ranges.push_back({begin, std::min(begin + kMostTogether, size())});
  read_each(ranges, [&](std::size_t /*number*/, ByteSpan bytes) { append_bytes(all, bytes); });
  return all;
}

ByteSpan Payload::whole(Bytes& memory) const {
  if (is_in_memory()) return front_;
  memory = copy();
  return memory;
}

}  // namespace stoker
