#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "base/clock.h"
#include "base/errors.h"

namespace stoker {

namespace fs = std::filesystem;

/// Who reads ahead, from the nearest storage to the farthest.
enum class Distance : std::uint8_t {
  /// The kernel does.
  Near,
  /// Stoker's own threads do, and any read that was not asked for in time is slow.
  SlowMount,
  /// The same, and what is read may be a copy from the cache.
  Remote,
};

struct Holding;
struct SecondFetch;

/// What a read is told of the work that it is for. All of it is optional.
struct ReadContext {
  /// The warning of a stall names this record.
  std::optional<std::size_t> record{};
  /// Collects the ranges that are fetched, and so keeps them in memory.
  Holding* holding = nullptr;
  /// If it is set, any copy of the bytes is dropped, and they are fetched anew.
  SecondFetch* second_fetch = nullptr;
  /// The time spent waiting for fetches is added to this.
  Duration* waited = nullptr;
  /// Whether the neighbouring records are for other nodes, so that fetching them would be a waste.
  bool is_sparse = false;
};

/// A file that never changes, read at random places. Thread-safe. A read that fails throws
/// ReadError, and one past the end BadData. The caller adds the file's name to both.
class RandomAccessFile {
 public:
  struct Stamp {
    /// Changes when the file is written, touched or replaced, unless its time is set back.
    std::uint64_t content;
    /// Changes then too, but also with its permissions and its links.
    std::uint64_t status;
    bool operator==(const Stamp&) const = default;
  };

  virtual ~RandomAccessFile() = default;

  /// The size when it was opened.
  virtual std::uint64_t size() const = 0;
  /// Fills all of `out` or throws.
  virtual void read(std::uint64_t offset, std::span<std::uint8_t> out,
                    const ReadContext& context) const = 0;
  /// Says that a range will be read soon, and returns without waiting for it.
  virtual void prefetch(std::uint64_t offset, std::uint64_t length,
                        const ReadContext& context) const = 0;
  /// Whether all of a range is known to be in memory already.
  virtual bool is_cached(std::uint64_t /*offset*/, std::uint64_t /*length*/) const { return false; }
  /// Shows whether the file has changed after all.
  virtual Stamp stamp() const = 0;
  /// Drops what is cached of it, for a back end that has a cache.
  virtual void evict() const {}
  /// A mount's distance can change while it is in use.
  virtual Distance distance() const { return Distance::Near; }
  /// The most of it that the local disk's cache can hold.
  virtual std::uint64_t cache_limit() const { return 0; }
};

}  // namespace stoker
