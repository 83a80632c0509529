#include "store/pieces.h"

#include <cstring>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/time_sheet.h"
#include "codec/coefficients/layout.h"
#include "codec/image_format.h"
#include "codec/jpeg/seek_index.h"
#include "codec/tiles/header.h"
#include "record/layers.h"
#include "record/mask_tiles.h"
#include "storage/fetched_file.h"

namespace stoker {
namespace {

constexpr std::size_t kPieceBytes = 4096;
constexpr std::size_t kStoredPieceBytes = kPieceBytes + kChecksumBytes;
/// The rows of a crop lie all over a JPEG, so only a larger one gains by pieces.
constexpr std::size_t kSmallestJpegInPieces = 1 << 20;
/// The first read of a record must reach the head's size, which follows the key.
constexpr std::size_t kLongestKeyInPieces = 8 << 10;

/// An entry of the record, and how much of its payload stays in the head.
struct CutEntry {
  std::uint16_t number;
  ByteSpan payload;
  std::size_t front;

  ByteSpan rest() const { return payload.subspan(front); }
};

std::size_t front_of_picture(const RecordView::Entry& entry) {
  const ByteSpan file = entry.payload.front();
  if (identify(file) == ImageFormat::Tiles) return TilesHeader::parse(file).front_bytes();
  if (identify(file) == ImageFormat::Coefficients)
    return CoefficientLayout::parse(file).front_bytes();
  if (entry.seek_index.empty()) return file.size();  // its library needs all of it
  return file.size() - parse_jpeg_header(file).scan.size();
}

bool would_pieces_pay(const RecordView& view) {
  std::size_t tiles = 0;
  std::size_t jpegs = 0;
  std::size_t cameras = 0;
  for (const RecordView::Entry& entry : view.entries) {
    const ByteSpan payload = entry.payload.front();
    if (entry.field->type == FieldType::Image) ++cameras;
    if (entry.is_indexed()) jpegs += payload.size();
    if (entry.field->name == fields::kSegmentation ||
        (is_picture(*entry.field) && identify(payload) == ImageFormat::Tiles))
      tiles += payload.size();
  }
  if (cameras > 1) tiles += jpegs;  // a loader may want only some of them
  return view.key.size() <= kLongestKeyInPieces &&
         (tiles >= kSmallestInPieces || jpegs >= kSmallestJpegInPieces);
}

/// `mask_tiles` receives the segmentation in its new form.
std::vector<CutEntry> cut_entries(const RecordView& view, const Schema& schema, Bytes& mask_tiles) {
  std::vector<CutEntry> entries;
  const auto add = [&](std::uint16_t number, ByteSpan payload, std::size_t front) {
    entries.push_back({number, payload, payload.size() <= kPieceBytes ? payload.size() : front});
  };
  for (const RecordView::Entry& entry : view.entries) {
    const auto number = static_cast<std::uint16_t>(entry.field - schema.fields.data());
    const ByteSpan payload = entry.payload.front();
    if (entry.field->name == fields::kSegmentation && payload.size() > kPieceBytes) {
      const Record record =
          view.to_record_of([&](const Field& field) { return &field == entry.field; });
      mask_tiles = MaskTiles::encode(record.get<std::vector<Mask>>(fields::kSegmentation).front());
      entries.push_back({number, mask_tiles, MaskTiles(mask_tiles).front_bytes()});
      continue;
    }
    add(number, payload, is_picture(*entry.field) ? front_of_picture(entry) : payload.size());
    if (entry.seek_index.empty()) continue;
    add(entry.field->name == fields::kImage ? kSeekIndexEntry : number, entry.seek_index.front(),
        SeekIndex::kHeaderBytes);
  }
  return entries;
}

void append_pieces(std::span<const CutEntry> entries, std::uint64_t body_hash, Bytes& out) {
  std::size_t piece_start = out.size();
  std::uint64_t seed = body_hash;
  const auto end_piece = [&] {
    append(out, hash(ByteSpan(out).subspan(piece_start), seed++));
    piece_start = out.size();
  };
  for (const CutEntry& entry : entries) {
    for (ByteSpan left = entry.rest(); !left.empty();) {
      const std::size_t count = std::min(left.size(), piece_start + kPieceBytes - out.size());
      append_bytes(out, left.first(count));
      left = left.subspan(count);
      if (out.size() == piece_start + kPieceBytes) end_piece();
    }
  }
  if (out.size() > piece_start) end_piece();
}

/// The bytes that the checksum in front covers.
std::size_t sealed_bytes(ByteSpan value) {
  if (!is_in_pieces(value)) return value.size();
  return std::min(head_bytes(value), value.size());
}

}  // namespace

bool is_in_pieces(ByteSpan value) {
  return value.size() >= kKeyOffset &&
         (load<std::uint32_t>(&value[kChecksumBytes]) & kInPieces) != 0;
}

std::size_t head_bytes(ByteSpan value) {
  const std::size_t facts = kKeyOffset + load<std::uint32_t>(&value[kKeyOffset - 4]);
  if (facts + kBodyFactsBytes > value.size()) throw BadData(kWrongChecksum);
  const std::size_t bytes = load<std::uint32_t>(&value[facts]);
  if (bytes < facts + kBodyFactsBytes) throw BadData(kWrongChecksum);
  return bytes;
}

void seal_record(Bytes& value, std::uint64_t index) {
  seal(std::span(value).first(sealed_bytes(value)), index);
}

void check_record_seal(ByteSpan value, std::uint64_t index) {
  check_seal(value.first(sealed_bytes(value)), index);
}

Bytes cut_into_pieces(Bytes value, const Schema& schema) {
  if (value.size() < kSmallestInPieces) return value;
  RecordView view;
  view.parse(value, schema);
  if (!would_pieces_pay(view)) return value;
  Bytes mask_tiles;
  const std::vector<CutEntry> entries = cut_entries(view, schema, mask_tiles);

  const std::size_t facts = kKeyOffset + view.key.size();
  Bytes out(value.begin(), value.begin() + static_cast<std::ptrdiff_t>(facts));
  store(&out[kChecksumBytes], static_cast<std::uint32_t>(view.width) | kInPieces);
  out.resize(facts + kBodyFactsBytes);
  std::uint64_t body_hash = 0;
  std::size_t body_bytes = 0;
  for (const CutEntry& entry : entries) {
    append(out, entry.number);
    append(out, static_cast<std::uint32_t>(entry.rest().size()));
    append(out, static_cast<std::uint32_t>(entry.front));
    append_bytes(out, entry.payload.first(entry.front));
    body_hash = hash(entry.rest(), body_hash);
    body_bytes += entry.rest().size();
  }
  store(&out[facts], static_cast<std::uint32_t>(out.size()));
  store(&out[facts + 4], body_hash);
  const std::size_t size =
      out.size() + body_bytes + divide_up(body_bytes, kPieceBytes) * kChecksumBytes;
  check_record_size(size);
  out.reserve(size);
  append_pieces(entries, body_hash, out);
  return out;
}

void PieceReader::open(const RandomAccessFile& file, std::uint64_t offset, std::size_t size,
                       ByteSpan head, const ReadContext& context) {
  const std::size_t head_size = head_bytes(head);
  if (head_size > size) throw BadData(kWrongChecksum);
  file_ = &file;
  context_ = context;
  context_.second_fetch = nullptr;  // it ends with the read of the head
  offset_ = offset + head_size;
  stored_size_ = size - head_size;
  const std::size_t checksums = divide_up(stored_size_, kStoredPieceBytes) * kChecksumBytes;
  size_ = stored_size_ - std::min(checksums, stored_size_);
  body_hash_ = load<std::uint64_t>(&head[kKeyOffset + record_key(head).size() + 4]);
}

ByteRange PieceReader::stored_range(ByteRange range) const {
  return {range.begin / kPieceBytes * kStoredPieceBytes,
          std::min(divide_up(range.end, kPieceBytes) * kStoredPieceBytes, stored_size_)};
}

ByteSpan PieceReader::read(ByteRange range) {
  if (range.size() == 0) return {};
  const Timed timed(work.time);
  const Charged charged(Charged::kReading);
  return with_second_fetch(file_->distance(), context_, [&](const ReadContext& attempt) {
    return read_checked(range, attempt);
  });
}

ByteSpan PieceReader::read_checked(ByteRange range, const ReadContext& context) {
  const ByteRange stored = stored_range(range);
  std::uint8_t* const start = memory_.get(stored.size());
  file_->read(offset_ + stored.begin, {start, stored.size()}, context);
  work.bytes_read += stored.size();

  // Each piece is checked, and then moved up over the checksums before it.
  std::uint64_t seed = body_hash_ + range.begin / kPieceBytes;
  std::uint8_t* joined = start;
  for (std::size_t at = 0; at < stored.size(); at += kStoredPieceBytes) {
    const std::size_t count = std::min(kStoredPieceBytes, stored.size() - at) - kChecksumBytes;
    if (hash({start + at, count}, seed++) != load<std::uint64_t>(start + at + count))
      throw BadData(kWrongChecksum);
    std::memmove(joined, start + at, count);
    joined += count;
  }
  return {start + range.begin % kPieceBytes, range.size()};
}

void PieceReader::announce(ByteRange range) {
  const ByteRange stored = stored_range(range);
  file_->prefetch(offset_ + stored.begin, stored.size(), context_);
  work.bytes_announced += stored.size();
}

}  // namespace stoker
