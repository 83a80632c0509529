#include "store/native_writer.h"

#include <algorithm>

#include "codec/image_format.h"
#include "codec/tiles/header.h"
#include "record/layers.h"
#include "record/schema_rules.h"
#include "store/pieces.h"

namespace stoker {
namespace {

/// The oldest version that can hold this record's pictures.
std::uint32_t version_for(const RecordView& view, bool in_pieces) {
  for (const RecordView::Entry& entry : view.entries) {
    const ByteSpan front = entry.payload.front();
    const ImageFormat format = is_picture(*entry.field) ? identify(front) : ImageFormat::Unknown;
    if (format == ImageFormat::Coefficients ||
        (format == ImageFormat::Tiles && TilesHeader::parse(front).has_bitmaps))
      return native::kLatestVersion;
  }
  return in_pieces || identify(view.image.front()) == ImageFormat::Tiles
             ? native::kVersionOfLayersAndPieces
             : native::kFirstVersion;
}

}  // namespace

NativeWriter::NativeWriter(LmdbAppender& file, Schema schema)
    : schema_(std::move(schema)),
      lmdb_(file),
      columns_(schema_, fs::absolute(file.temporary_path()).parent_path()) {
  check_schema(schema_);
  completion_.fingerprint = hash(bytes_of(schema_.to_json()));
  if (has_layers(schema_)) completion_.version = native::kVersionOfLayersAndPieces;
  if (has_cameras(schema_) || !schema_.sequence.empty())
    completion_.version = native::kLatestVersion;
}

void NativeWriter::add(Bytes value) {
  const std::uint64_t index = completion_.records;
  view_.parse(value, schema_);
  seal_record(value, index);
  if (is_in_pieces(value)) completion_.has_pieces = 1;
  completion_.version = std::max(completion_.version, version_for(view_, is_in_pieces(value)));
  lmdb_.put(native::NumberKey(index), value);

  catalogue_.push_back({view_.label, static_cast<std::uint32_t>(view_.width),
                        static_cast<std::uint32_t>(view_.height),
                        static_cast<std::uint32_t>(value.size()),
                        load<std::uint32_t>(value.data())});
  columns_.add(view_, value);
  sequences_.add(view_, schema_);
  keys_.push_back({hash(bytes_of(view_.key)), index});
  completion_.fingerprint = hash(ByteSpan(value).first(kChecksumBytes), completion_.fingerprint);
  completion_.indexed += view_.has_indexed_image() ? 1 : 0;
  ++completion_.records;
}

void NativeWriter::mark_as_shard(const Ranks& shard, std::uint64_t set) {
  completion_.shard = shard.rank;
  completion_.shards = shard.world_size;
  completion_.shard_set = shard.world_size > 1 ? set : 0;
}

void NativeWriter::put_table(std::string_view key, Bytes& value) {
  seal(value, native::table_seed(key, key == native::kCompletionKey ? 0 : completion_.fingerprint));
  lmdb_.put(key, value);
  value.resize(kChecksumBytes);
}

std::uint64_t NativeWriter::finish() {
  const std::uint64_t count = completion_.records;
  const std::uint64_t chunks = divide_up(count, native::kChunk);
  Bytes value(kChecksumBytes);

  for (std::uint64_t chunk = 0, i = 0; chunk < chunks; ++chunk) {
    for (; i < count; ++i) {
      if (i / native::kChunk != chunk) break;
      append(value, catalogue_[i]);
    }
    put_table(native::table_key(native::kCataloguePrefix, chunk), value);
  }
  columns_.finish([&](std::string_view key, ByteSpan chunk) {
    append_bytes(value, chunk);
    put_table(key, value);
  });
  std::sort(keys_.begin(), keys_.end());
  for (std::uint64_t bucket = 0, i = 0; bucket < chunks; ++bucket) {
    for (; i < count; ++i) {
      if (native::bucket_of(keys_[i].hash, count) != bucket) break;
      append(value, keys_[i]);
    }
    put_table(native::table_key(native::kKeysPrefix, bucket), value);
  }
  if (notes_ != ValueNotes() || schema_.find(fields::kSegmentation) != nullptr) {
    append(value, notes_);
    put_table(native::kNotesKey, value);
  }
  append_bytes(value, bytes_of(schema_.to_json()));
  put_table(native::kSchemaKey, value);
  if (!schema_.sequence.empty()) {
    sequences_.append_to(value);
    put_table(native::kSequencesKey, value);
  }

  append(value, completion_);
  put_table(native::kCompletionKey, value);
  return lmdb_.publish();
}

}  // namespace stoker
