#pragma once

// The bytes of one record, as docs/format.md specifies them.

#include <cstdint>
#include <string_view>
#include <vector>

#include "record/class_selection.h"

namespace stoker {

/// liblmdb cannot write a value much above 2 GiB.
constexpr std::size_t kMaxRecordBytes = (std::size_t{2} << 30) - (1 << 20);
constexpr std::size_t kChecksumBytes = 8;
/// A record's key follows its checksum, its image's size and the key's own length.
constexpr std::size_t kKeyOffset = kChecksumBytes + 12;

/// A record that has passed check_record(), with room for its checksum in front.
Bytes encode_record(const Record& record, const Schema& schema, ByteSpan seek_index);

/// Fills in the checksum at the front of `value`.
void seal(Bytes& value, std::uint64_t seed);
/// Throws DataError unless `value` was sealed with this seed.
void check_seal(ByteSpan value, std::uint64_t seed);

/// The key alone, for a record whose rest cannot be trusted. Throws DataError.
std::string_view record_key(ByteSpan value);

/// A parsed record that points into its bytes. Reusing one avoids allocation.
struct RecordView {
  struct Entry {
    const Field* field;
    ByteSpan payload;
  };

  std::size_t bytes = 0;
  std::string_view key;
  int width = 0;
  int height = 0;
  std::int64_t label = -1;
  ByteSpan image;
  ByteSpan seek_index;
  /// Every field that is present, the image and the label included.
  std::vector<Entry> entries;
  /// What to_record() gives for each stored label. Empty: the same.
  std::span<const std::int64_t> new_labels;
  /// Whether `label` was given in place of the stored one, which to_record() then passes over.
  bool label_is_given = false;

  /// Both throw DataError, whatever the bytes hold. `schema` must outlive the view.
  void parse(ByteSpan value, const Schema& schema);
  Record to_record(bool with_image, bool with_masks = true) const;
};

}  // namespace stoker
