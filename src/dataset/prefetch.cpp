// How a dataset asks its storage for records ahead of time.

#include <algorithm>

#include "dataset/dataset_impl.h"

namespace stoker {
namespace {

/// Reading a gap of this size costs less than a seek or a request.
constexpr std::uint64_t kLongestGapToRead = 64 << 10;

}  // namespace

template <class Ask>
void Dataset::Impl::ask_ahead(std::size_t index, ReadContext context, const Ask& ask) const {
  const auto [part, number] = locate(index);
  context.record = number;
  try {
    with_error_prefix(
        [&] { return describe_record(index, {}); },
        [&, &reader = *part->reader, number = number] { ask(reader, number, context); });
  } catch (const BadData&) {
    return;
  }
}

void Dataset::Impl::prefetch_leaf(std::size_t index, const ReadContext& context) const {
  ask_ahead(index, context, [&](const Reader& reader, std::size_t number, const ReadContext& own) {
    reader.prefetch_leaf(number, own);
  });
}

std::size_t Dataset::Impl::prefetch_record(std::size_t index, Portion portion,
                                           const ReadContext& context) const {
  RangeAhead wanted;
  ask_ahead(index, context, [&](const Reader& reader, std::size_t number, const ReadContext& own) {
    wanted = reader.range_ahead(number, portion, own);
    if (wanted.length > 0) reader.file().prefetch(wanted.offset, wanted.length, own);
  });
  return wanted.weight;
}

std::size_t Dataset::Impl::prefetch_neighbours(std::span<const std::size_t> indices,
                                               const ReadContext& context) const {
  struct Stretch {
    std::size_t part;
    std::uint64_t begin;
    std::uint64_t end;
    /// That of one of its records.
    std::size_t index;
    auto operator<=>(const Stretch&) const = default;
  };
  std::vector<Stretch> stretches;
  std::size_t weight = 0;
  for (const std::size_t index : indices) {
    const auto part = static_cast<std::size_t>(locate(index).first - parts_.data());
    ask_ahead(index, context,
              [&](const Reader& reader, std::size_t number, const ReadContext& own) {
                const RangeAhead wanted = reader.range_ahead(number, Portion::Head, own);
                weight += wanted.weight;
                if (wanted.length > 0)
                  stretches.push_back({part, wanted.offset, wanted.offset + wanted.length, index});
              });
  }
  std::sort(stretches.begin(), stretches.end());
  for (auto next = stretches.begin(); next != stretches.end();) {
    Stretch joined = *next++;
    while (next != stretches.end() && next->part == joined.part &&
           next->begin <= joined.end + kLongestGapToRead) {
      joined.end = std::max(joined.end, next->end);
      ++next;
    }
    ask_ahead(joined.index, context,
              [&](const Reader& reader, std::size_t /*number*/, const ReadContext& own) {
                reader.file().prefetch(joined.begin, joined.end - joined.begin, own);
              });
  }
  return weight;
}

void Dataset::Impl::prefetch(std::span<const std::size_t> indices, Portion portion,
                             const ReadContext& context) const {
  for (const std::size_t index : indices) prefetch_leaf(index, context);
  for (const std::size_t index : indices) prefetch_record(index, portion, context);
}

Distance Dataset::Impl::distance() const {
  Distance farthest = Distance::Near;
  for (const Part& part : parts_) {
    if (part.reader->is_open()) farthest = std::max(farthest, part.reader->file().distance());
    if (farthest == Distance::Remote) break;
  }
  return farthest;
}

std::pair<std::uint64_t, std::uint64_t> Dataset::Impl::remote_size() const {
  std::uint64_t bytes = 0;
  std::uint64_t cache_limit = 0;
  for (const Part& part : parts_) {
    if (!part.reader->is_open()) {
      bytes += is_url(part.path) ? part.reader->info().file_bytes : 0;
      continue;
    }
    const RandomAccessFile& file = part.reader->file();
    if (file.distance() == Distance::Remote) bytes += file.size();
    cache_limit = std::max(cache_limit, file.cache_limit());
  }
  return {bytes, cache_limit};
}

bool Dataset::Impl::has_pieces() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.reader->has_pieces(); });
}

std::optional<std::size_t> Dataset::Impl::prefetch_unless_in_pieces(
    std::size_t index, const ReadContext& context) const {
  std::optional<std::size_t> bytes = 0;
  ask_ahead(index, context, [&](const Reader& reader, std::size_t number, const ReadContext& own) {
    bytes = reader.prefetch_unless_in_pieces(number, own);
  });
  return bytes;
}

}  // namespace stoker
