// The fast way through a plain PNG: one that has 8 or 16 bits and is not interlaced. libdeflate
// inflates it as far as the region's last row, and the filters are undone in place, only for the
// pixels that the region depends on. The chunks' checksums are verified. Any other PNG, and any
// doubt about this one, goes to libpng, which also names what is wrong.

#include <libdeflate.h>

#include <algorithm>
#include <memory>

#include "codec/image_format.h"
#include "codec/raster/libpng.h"
#include "codec/raster/png_filters.h"

namespace stoker {
namespace {

/// Deflate can shrink data by no more than this.
constexpr std::size_t kMostCompression = 1032;
/// libdeflate gives up before a stored block or a match that does not fit, and has by then written
/// all that comes before it. This is more than either's length.
constexpr std::size_t kLongestPiece = 66'000;

struct PngChunk {
  std::string_view name;
  ByteSpan data;

  bool is_sound() const {
    return libdeflate_crc32(0, name.data(), 4 + data.size()) ==
           load_big32(data.data() + data.size());
  }
};

/// Takes the next chunk off the front. Its name is empty if no whole one is left.
PngChunk take_chunk(ByteSpan& rest) {
  if (rest.size() < 12 || load_big32(rest.data()) > rest.size() - 12) return {};
  const PngChunk chunk{text_of(rest.subspan(4, 4)), rest.subspan(8, load_big32(rest.data()))};
  rest = rest.subspan(12 + chunk.data.size());
  return chunk;
}

/// Leaves `rest` at the first chunk of pixels.
bool read_plain_header(ByteSpan& rest, Raster& raster) {
  const PngChunk header = take_chunk(rest);
  if (header.name != "IHDR" || header.data.size() != 13 || !header.is_sound()) return false;
  raster.set_size(load_big32(&header.data[0]), load_big32(&header.data[4]));
  constexpr std::array kChannelsByType{1, 0, 3, 1, 2, 0, 4};
  const int bits = header.data[8];
  const std::size_t type = header.data[9];
  const bool has_palette = type == 3;
  const bool usual_methods = header.data[10] == 0 && header.data[11] == 0 && header.data[12] == 0;
  if (type >= kChannelsByType.size() || kChannelsByType[type] == 0 || !usual_methods) return false;
  if (bits != 8 && (bits != 16 || has_palette)) return false;
  raster.channels = kChannelsByType[type];
  raster.colors = raster.channels >= 3 ? 3 : 1;
  raster.max_value = (1 << bits) - 1;

  for (;;) {
    const ByteSpan from_here = rest;
    const PngChunk chunk = take_chunk(rest);
    if (chunk.name.empty()) return false;
    if (chunk.name == "IDAT") {
      rest = from_here;
      return !has_palette || !raster.palette.empty();
    }
    if (chunk.name == "PLTE" && has_palette) {
      if (chunk.data.size() > 256 * sizeof(Rgb) || !chunk.is_sound()) return false;
      raster.palette.assign(256, {});
      std::memcpy(raster.palette.data(), chunk.data.data(), chunk.data.size());
    }
    if (chunk.name == "tRNS" && has_palette && raster.all_bands) return false;
  }
}

/// Joins the chunks of pixels, and gives their deflate stream. It is empty if anything is amiss.
ByteSpan deflate_stream(ByteSpan rest, Scratch<std::uint8_t>& memory) {
  std::uint8_t* const start = memory.get(rest.size());
  std::uint8_t* end = start;
  for (PngChunk chunk = take_chunk(rest); chunk.name == "IDAT"; chunk = take_chunk(rest)) {
    if (!chunk.is_sound()) return {};
    end = std::copy(chunk.data.begin(), chunk.data.end(), end);
  }
  // Two bytes of zlib's come first: deflate as the method, no dictionary, and a check of both.
  if (end - start < 2 || (start[0] & 15) != 8 || (start[1] & 32) != 0 ||
      load_big16(start) % 31 != 0)
    return {};
  return {start + 2, end};
}

/// Writes at least the stream's first `wanted` bytes. `out` has room for kLongestPiece more.
bool inflate_start(ByteSpan stream, std::uint8_t* out, std::size_t wanted) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t written = 0;
  const libdeflate_result result = libdeflate_deflate_decompress(
      inflater.get(), stream.data(), stream.size(), out, wanted + kLongestPiece, &written);
  return result == LIBDEFLATE_INSUFFICIENT_SPACE ||
         (result == LIBDEFLATE_SUCCESS && written >= wanted);
}

void swap_sample_bytes(const Raster& raster) {
  const std::ptrdiff_t bytes = std::ptrdiff_t{raster.area.width()} * raster.pixel_bytes();
  for (int y = raster.area.top; y < raster.area.bottom; ++y) {
    std::uint8_t* row = raster.at(0, y);
    for (std::ptrdiff_t at = 0; at < bytes; at += 2) std::swap(row[at], row[at + 1]);
  }
}

bool read_plain_pixels(ByteSpan chunks, const Rect& region, Raster& raster) {
  const ByteSpan stream = deflate_stream(chunks, raster.spare);
  const std::size_t row_bytes = std::size_t{1} * raster.width * raster.pixel_bytes();
  const std::size_t pitch = 1 + row_bytes;  // a row begins with its filter's number
  if (stream.empty()) return false;
  if (stream.size() * kMostCompression < pitch * raster.height)
    throw_damaged("PNG", "it is truncated");

  // The memory holds a row of zeros, and then the finished rows, each a little before the filtered
  // one that it is made from.
  const std::size_t wanted = pitch * region.bottom;
  std::uint8_t* const zeros = raster.memory.get(row_bytes + kPngRowSlack + wanted + kLongestPiece);
  std::uint8_t* const rows = zeros + row_bytes;
  std::uint8_t* const filtered = rows + kPngRowSlack;
  std::fill(zeros, rows, 0);
  if (!inflate_start(stream, filtered, wanted)) return false;

  int first = region.top;
  while (first > 0 && filtered[first * pitch] > 1) --first;  // filters 0 and 1 need no row above
  for (int y = first; y < region.bottom; ++y) {
    const std::uint8_t* in = filtered + y * pitch;
    if (in[0] > 4) return false;
    unfilter_png_row(in[0], in + 1, zeros + y * row_bytes, rows + y * row_bytes,
                     std::size_t{1} * region.right * raster.pixel_bytes(), raster.pixel_bytes());
  }
  raster.area = {0, first, region.right, region.bottom};
  raster.data = rows + first * row_bytes;
  raster.stride = static_cast<std::ptrdiff_t>(row_bytes);
  if (raster.sample_bytes() == 2) swap_sample_bytes(raster);
  return true;
}

}  // namespace

void read_png(ByteSpan file, const Rect& region, Raster& raster) {
  raster.orientation = chunk_orientation(file);
  ByteSpan rest = file.subspan(8);
  const bool done = read_plain_header(rest, raster) &&
                    (region.empty() || read_plain_pixels(rest, region, raster));
  if (!done) read_with_libpng(file, region, raster);
}

}  // namespace stoker
