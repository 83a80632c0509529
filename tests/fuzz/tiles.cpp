// The forms that format 2 adds: tiles of samples, tiles of a mask, and a record in pieces.

#include <cstdlib>

#include "base/bytes.h"
#include "codec/decoder.h"
#include "codec/tiles/tile_encoder.h"
#include "record/layers.h"
#include "record/mask.h"
#include "record/mask_tiles.h"
#include "stoker/image.h"
#include "store/lmdb_tree.h"
#include "store/native_layout.h"
#include "store/pieces.h"
#include "support/files.h"
#include "support/images.h"
#include "targets.h"

namespace stoker::fuzz {
namespace {

constexpr std::int64_t kMostFuzzedPixels = 1 << 18;

Rect chosen_region(ByteSpan choices, int width, int height) {
  const int left = choices[0] % width;
  const int top = choices[1] % height;
  return {left, top, width - choices[2] % (width - left), height - choices[3] % (height - top)};
}

/// The input is 4 bytes that choose a region, and the tiles. A part must equal the whole.
void run_tiles(ByteSpan input) {
  ByteReader in(input);
  const ByteSpan choices = in.take(4);
  if (!text_of(in.rest()).starts_with(kTilesMagic)) return;
  Decoder part;
  const ImageShape shape = part.open_all_bands(in.rest());
  if (std::int64_t{shape.width} * shape.height > kMostFuzzedPixels) return;
  const Rect region = chosen_region(choices, shape.width, shape.height);
  const Planes& some = part.decode(part.sampling(1), region);
  Decoder whole;
  whole.open_all_bands(in.rest());
  const Planes& all = whole.decode(whole.sampling(1), {0, 0, shape.width, shape.height});
  for (int band = 0; band < part.bands().count; ++band) {
    for (int y = region.top; y < region.bottom; ++y) {
      if (!std::equal(some.bytes_at(band, region.left, y), some.bytes_at(band, region.right, y),
                      all.bytes_at(band, region.left, y)))
        std::abort();
    }
  }
  decode_image(in.rest(), {.samples = choices[0] % 2 == 0 ? DType::UInt8 : DType::Float32});
}

std::vector<Bytes> tiles_seeds() {
  std::vector<Bytes> seeds;
  for (const auto& [dtype, channels] :
       {std::pair{DType::UInt8, 3}, {DType::UInt16, 4}, {DType::Float32, 1}}) {
    // A flat image compresses to a seed of a size that a fuzzer can change.
    for (const Array& samples :
         {test::draw_samples(9, 5, channels, dtype, 1), Array(dtype, {130, 140, channels})}) {
      const Bytes file = encode_samples(samples);
      Decoder decoder;
      decoder.open_all_bands(file);
      append_bytes(seeds.emplace_back(Bytes{1, 2, 1, 1}), TileEncoder().encode(decoder, SIZE_MAX));
    }
  }
  const Bytes photo = encode_png(test::draw_scene(130, 90, 3, 1, 1));  // this one has bitmaps
  Decoder decoder;
  decoder.open_all_bands(photo);
  append_bytes(seeds.emplace_back(Bytes{1, 2, 1, 1}), TileEncoder().encode(decoder, SIZE_MAX));
  return seeds;
}

void run_mask_tiles(ByteSpan input) {
  ByteReader in(input);
  const ByteSpan choices = in.take(4);
  const MaskTiles tiles(in.rest());
  const Mask blank = tiles.blank();
  if (std::int64_t{blank.width} * blank.height > kMostFuzzedPixels) return;
  const Rect region = chosen_region(choices, blank.width, blank.height);
  const Array some = tiles.read(region).pixels();
  const Array all = tiles.read_all().pixels();
  for (std::size_t y = region.top; std::cmp_less(y, region.bottom); ++y) {
    const std::size_t first = y * blank.width + region.left;
    if (!std::ranges::equal(some.values<std::int32_t>().subspan(first, region.width()),
                            all.values<std::int32_t>().subspan(first, region.width())))
      std::abort();
  }
}

std::vector<Bytes> mask_tiles_seeds() {
  std::vector<Bytes> seeds;
  for (const bool binary : {false, true}) {
    const Mask mask =
        encode_runs(260, 258, binary, [](int x, int y) { return x > 250 && y > 200; });
    append_bytes(seeds.emplace_back(Bytes{1, 2, 1, 1}), MaskTiles::encode(mask));
  }
  return seeds;
}

/// A body without checksums, since those would stop every changed input.
class UncheckedBody final : public RecordBody {
 public:
  explicit UncheckedBody(ByteSpan bytes) : bytes_(bytes) {}
  std::size_t size() const override { return bytes_.size(); }
  ByteSpan read(ByteRange range) override {
    if (range.end > size()) std::abort();
    return bytes_.subspan(range.begin, range.size());
  }
  void announce(ByteRange /*range*/) override {}

 private:
  ByteSpan bytes_;
};

fs::path fixture_in_pieces() { return fs::path(STOKER_FIXTURES) / "v2/layers.lmdb"; }

/// The input is a record's head. Its body is that of a sound record.
void run_head(ByteSpan input) {
  static const Schema schema = Dataset::open(fixture_in_pieces()).schema();
  static const Bytes sound = [] {
    const LmdbTree tree(fixture_in_pieces());
    const Extent place = tree.find(native::NumberKey(0), {}).value_or(Extent{});
    PieceReader pieces;
    pieces.open(tree.file(), place.offset, place.size,
                tree.get(native::NumberKey(0), {}).value_or(Bytes()), {});
    const ByteSpan body = pieces.read({0, pieces.size()});
    return Bytes(body.begin(), body.end());
  }();
  UncheckedBody body(sound);
  RecordView view;
  view.parse(input, schema, &body);
  view.to_record(true);
  for (const RecordView::Entry& entry : view.entries) {
    if (!is_picture(*entry.field)) continue;
    Decoder decoder;
    const ImageShape shape = decoder.open_all_bands(entry.payload, entry.seek_index);
    if (std::int64_t{shape.width} * shape.height > kMostFuzzedPixels) return;
    const Rect corner{shape.width / 2, shape.height / 2, shape.width, shape.height};
    decoder.announce(decoder.sampling(1), corner);
    decoder.decode(decoder.sampling(1), corner);
  }
}

std::vector<Bytes> head_seeds() {
  Bytes head = LmdbTree(fixture_in_pieces()).get(native::NumberKey(0), {}).value_or(Bytes());
  head.resize(head_bytes(head));
  return {head};
}

}  // namespace

std::vector<Target> tiles_targets() {
  return {{"tiles", run_tiles, tiles_seeds},
          {"mask-tiles", run_mask_tiles, mask_tiles_seeds},
          {"head", run_head, head_seeds}};
}

}  // namespace stoker::fuzz
