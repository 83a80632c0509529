#pragma once

// The bytes of one record, as docs/format.md specifies them.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/payload.h"
#include "record/class_selection.h"

namespace stoker {

/// liblmdb cannot write a value much above 2 GiB.
constexpr std::size_t kMaxRecordBytes = (std::size_t{2} << 30) - (1 << 20);
constexpr std::size_t kChecksumBytes = 8;
inline constexpr const char* kWrongChecksum =
    "it is damaged (its checksum is wrong); copy or pack the dataset again";
/// A record's key follows its checksum, its image's size and the key's own length.
constexpr std::size_t kKeyOffset = kChecksumBytes + 12;

/// Stands for the image's seek index where an entry has its field's number.
constexpr std::uint16_t kSeekIndexEntry = 0xFFFF;

/// The seek index of each image or layer that has one, by its field's name.
using SeekIndexes = std::map<std::string, Bytes, std::less<>>;

/// A record that has passed check_record(), with room for its checksum in front.
Bytes encode_record(const Record& record, const Schema& schema, const SeekIndexes& indexes = {});
/// Throws DataError for a record past kMaxRecordBytes.
void check_record_size(std::size_t bytes);

/// Fills in the checksum at the front of `value`.
void seal(std::span<std::uint8_t> value, std::uint64_t seed);
bool is_sealed(ByteSpan value, std::uint64_t seed);
/// Throws DataError unless `value` was sealed with this seed.
void check_seal(ByteSpan value, std::uint64_t seed);

/// The key alone, for a record whose rest cannot be trusted. Throws DataError.
std::string_view record_key(ByteSpan value);

/// A parsed record that points into its bytes. Reusing one avoids allocation.
struct RecordView {
  struct Entry {
    const Field* field;
    Payload payload;
    /// Only a picture can have one.
    Payload seek_index{};

    /// Whether it is a JPEG of which a crop is decoded alone: as coefficient tiles, or by an index.
    bool is_indexed() const;
    /// As it is stored. Throws DataError.
    Value value() const;
  };

  std::size_t bytes = 0;
  std::string_view key;
  int width = 0;
  int height = 0;
  std::int64_t label = -1;
  Payload image;
  Payload seek_index;
  /// Every field that is present, the image and the label included.
  std::vector<Entry> entries;
  /// What to_record() gives for each stored label. Empty: the same.
  std::span<const std::int64_t> new_labels;
  /// Whether `label` was given in place of the stored one, which to_record() then passes over.
  bool label_is_given = false;

  bool has_indexed_image() const;
  /// The field's entry, or null.
  const Entry* find(std::string_view name) const;

  /// `value` is a record, or the head of one in pieces. Such a record's payloads read from `body`.
  /// `schema` must outlive the view. Throws DataError, whatever the bytes hold.
  void parse(ByteSpan value, const Schema& schema, RecordBody* body = nullptr);
  /// These two are its parts. The first forgets all fields, and leaves `in` behind the key.
  void parse_head(ByteReader& in);
  void add(const Field& field, const Payload& payload);
  /// `with_image` stands for the layers too, and they come as they are stored. Throws DataError.
  Record to_record(bool with_image, bool with_masks = true) const;
  /// The same with the fields that are `wanted`.
  Record to_record_of(const std::function<bool(const Field&)>& wanted) const;
};

}  // namespace stoker
