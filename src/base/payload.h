#pragma once

// A large record is not read at once. Each of its images then has a front, which is in memory and
// says where things lie, and a rest, which is read range by range as a decoder asks for it. A
// Payload hides the difference between that and bytes that are all in memory.

#include <cstddef>
#include <functional>
#include <span>

#include "stoker/array.h"

namespace stoker {

struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::size_t size() const { return end - begin; }
};

/// Holds the rests of one record's payloads, one after another.
class RecordBody {
 public:
  virtual ~RecordBody() = default;
  virtual std::size_t size() const = 0;
  /// Returns checked bytes, which last until the next call. Throws DataError.
  virtual ByteSpan read(ByteRange range) = 0;
  /// Says that the range will be read soon, and does not wait for it.
  virtual void announce(ByteRange range) = 0;
};

/// A view of one field's bytes.
class Payload {
 public:
  using Visit = std::function<void(std::size_t number, ByteSpan bytes)>;

  Payload() = default;
  Payload(ByteSpan all) : front_(all) {}
  Payload(const Bytes& all) : front_(all) {}
  /// `rest` is a range of `body`. Without a body, only the front can be read.
  Payload(ByteSpan front, RecordBody* body, ByteRange rest)
      : front_(front), body_(body), rest_(rest) {}

  ByteSpan front() const { return front_; }
  std::size_t size() const { return front_.size() + rest_.size(); }
  bool empty() const { return size() == 0; }
  bool is_in_memory() const { return rest_.size() == 0; }

  // All of these throw DataError for a range that is neither in the front nor in the rest.

  /// The bytes last until the next read of any payload of the same record.
  ByteSpan read(ByteRange range) const;
  /// Gives `visit` each range's bytes in turn. Ranges that lie close are read together. It may
  /// touch `overread` bytes after them.
  void read_each(std::span<const ByteRange> ranges, const Visit& visit,
                 std::size_t overread = 0) const;
  /// Says that these ranges will be read soon.
  void announce(std::span<const ByteRange> ranges, std::size_t overread = 0) const;

  Bytes copy() const;
  /// All the bytes, which are copied into `memory` unless they are in memory already.
  ByteSpan whole(Bytes& memory) const;

 private:
  ByteRange in_body(ByteRange range) const;
  /// The range with as many of the bytes after it as can be read with it.
  ByteRange extended(ByteRange range, std::size_t bytes) const;

  ByteSpan front_;
  RecordBody* body_ = nullptr;
  ByteRange rest_;
};

}  // namespace stoker
