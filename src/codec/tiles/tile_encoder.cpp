#include "codec/tiles/tile_encoder.h"

#include <zstd.h>

#include "base/bytes.h"
#include "base/errors.h"
#include "codec/bitmaps/numbers.h"
#include "codec/decoder.h"
#include "codec/tiles/residuals.h"

namespace stoker {
namespace {

constexpr int kTileSide = 128;
/// zstd's Huffman codes decode several times slower than bitmaps, and its matches halve its speed
/// again. So each must shrink a tile to this share of its size.
constexpr double kWorthTheTime = 0.85;

/// zstd's header has a better name for this only where it is linked statically. The value 1 keeps
/// Huffman coding on, which zstd would turn off once it is told to look for few matches.
constexpr ZSTD_cParameter kLiteralCompressionMode = ZSTD_c_experimentalParam5;

std::size_t checked_zstd(std::size_t result) {
  if (ZSTD_isError(result) != 0) throw Error(cat("zstd failed: ", ZSTD_getErrorName(result)));
  return result;
}

void append_plain_tile(const Planes& planes, const Rect& area, Bytes& out) {
  const std::size_t row_bytes = std::size_t{1} * area.width() * planes.sampling().sample_bytes;
  for (int band = 0; band < planes.sampling().planes(); ++band) {
    for (int y = area.top; y < area.bottom; ++y)
      append_bytes(out, {planes.bytes_at(band, area.left, y), row_bytes});
  }
}

std::size_t bytes_of_samples(const Bands& bands, const Rect& area) {
  return std::size_t{1} * area.width() * area.height() * bands.count * bands.sample_bytes;
}

}  // namespace

void TileEncoder::FreeContext::operator()(ZSTD_CCtx_s* context) const { ZSTD_freeCCtx(context); }

bool TileEncoder::can_hold(const Bands& bands) {
  return bands.count <= kMaxChannels && std::has_single_bit(bands.max_value + 1U);
}

ByteSpan TileEncoder::compress(ByteSpan residuals, int groups, bool with_matches, Bytes& memory) {
  if (!context_) context_.reset(ZSTD_createCCtx());
  ZSTD_CCtx* context = context_.get();
  if (context == nullptr) throw std::bad_alloc();
  checked_zstd(ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters));
  const auto set = [&](ZSTD_cParameter parameter, int value) {
    checked_zstd(ZSTD_CCtx_setParameter(context, parameter, value));
  };
  set(ZSTD_c_compressionLevel, 1);
  set(ZSTD_c_minMatch, 7);
  set(kLiteralCompressionMode, 1);
  if (!with_matches) set(ZSTD_c_targetLength, ZSTD_BLOCKSIZE_MAX);  // the step between its tries
  checked_zstd(ZSTD_CCtx_setPledgedSrcSize(context, residuals.size()));

  memory.resize(2 * ZSTD_compressBound(residuals.size()));
  ZSTD_outBuffer out{memory.data(), memory.size(), 0};
  const std::size_t group_bytes = residuals.size() / groups;
  for (int group = 0; group < groups; ++group) {
    // A flush ends the block, so that the next group gets a Huffman table of its own.
    ZSTD_inBuffer in{&residuals[group * group_bytes], group_bytes, 0};
    const ZSTD_EndDirective ending = group + 1 < groups ? ZSTD_e_flush : ZSTD_e_end;
    if (checked_zstd(ZSTD_compressStream2(context, &out, &in, ending)) != 0)
      throw Error("zstd needs more room than it said");
  }
  return ByteSpan(memory).first(out.pos);
}

void TileEncoder::append_tile(TilesHeader& header, const Planes& planes, const Rect& area,
                              Bytes& out) {
  if (bytes_of_samples(header.bands, {0, 0, header.grid.width, header.grid.height}) <=
      kLargestPlainImage)
    return append_plain_tile(planes, area, out);
  residuals_.resize(bytes_of_samples(header.bands, area));
  take_residuals(header, planes, area, residuals_.data());
  const int groups = header.bands.sample_bytes;
  const auto is_worth = [](ByteSpan slower, ByteSpan faster) {
    return static_cast<double>(slower.size()) < kWorthTheTime * static_cast<double>(faster.size());
  };
  ByteSpan best = make_bitmaps();
  const ByteSpan matched = compress(residuals_, groups, true, with_matches_);
  const bool needs_zstd = is_worth(matched, best);
  if (needs_zstd) {
    const ByteSpan unmatched = compress(residuals_, groups, false, literals_only_);
    best = is_worth(matched, unmatched) ? matched : unmatched;
  }
  if (best.size() >= residuals_.size()) return append_plain_tile(planes, area, out);
  header.has_bitmaps = header.has_bitmaps || !needs_zstd;
  append_bytes(out, best);
}

ByteSpan TileEncoder::make_bitmaps() {
  bitmaps_.clear();
  std::int16_t values[kResidualsOfAList + kBitmapOverread];
  for (std::size_t at = 0; at < residuals_.size(); at += kResidualsOfAList) {
    const std::size_t count = std::min(kResidualsOfAList, residuals_.size() - at);
    std::copy_n(reinterpret_cast<const std::int8_t*>(&residuals_[at]), count, values);
    append_values({values, count}, bitmaps_);
  }
  return bitmaps_;
}

Bytes TileEncoder::encode(Decoder& decoder, std::size_t most_bytes) {
  const ImageShape& shape = decoder.shape();
  TilesHeader header{{shape.width, shape.height, kTileSide}, decoder.bands(), shape.orientation};
  Bytes out = header.encode();
  std::size_t entry = TilesHeader::kBytes;
  decoder.for_each_strip([&](const Planes& planes, const Rect& strip) {
    const Rect tiles = header.grid.tiles_under(strip);
    for (int row = tiles.top; row < tiles.bottom; ++row) {
      for (int column = 0; column < tiles.right; ++column, entry += 4) {
        append_tile(header, planes, header.grid.area_of(column, row), out);
        if (out.size() > most_bytes)
          throw BadData("as tiles it is past the limit of 2 GiB for a record; split it");
        store(&out[entry], static_cast<std::uint32_t>(out.size() - header.front_bytes()));
      }
    }
  });
  std::copy_n(header.encode().begin(), TilesHeader::kBytes, out.begin());
  return out;
}

}  // namespace stoker
