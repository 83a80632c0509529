// Input: 4 bytes that choose a region, and a PNG, BMP, PNM or TIFF. A part must equal the whole.

#include "codec/raster/raster.h"

#include <libdeflate.h>

#include <algorithm>
#include <cstdlib>

#include "codec/image_format.h"
#include "codec/mask_file.h"
#include "support/images.h"
#include "targets.h"

namespace stoker::fuzz {
namespace {

/// Else hardly any changed PNG would get past them.
void mend_checksums(Bytes& png) {
  for (std::size_t at = 8; at + 12 <= png.size();) {
    const std::size_t length = load_big32(&png[at]);
    if (length > png.size() - at - 12) return;
    store(&png[at + 8 + length], __builtin_bswap32(libdeflate_crc32(0, &png[at + 4], length + 4)));
    at += 12 + length;
  }
}

void run_raster(ByteSpan input) {
  ByteReader in(input);
  const ByteSpan choices = in.take(4);
  Bytes file(in.rest().begin(), in.rest().end());
  const ImageFormat format = identify(file);
  constexpr std::array kFuzzed{ImageFormat::Png, ImageFormat::Bmp, ImageFormat::Pnm,
                               ImageFormat::Tiff};
  if (std::ranges::count(kFuzzed, format) == 0) return;
  if (format == ImageFormat::Png) mend_checksums(file);
  Raster part;
  part.all_bands = choices[0] % 2 == 1;
  read_raster(file, {}, part);
  const std::int64_t pixels = std::int64_t{part.width} * part.height;
  if (pixels > 1 << 16 || pixels * part.channels > 1 << 20) return;
  const int left = choices[0] % part.width;
  const int top = choices[1] % part.height;
  const Rect region{left, top, part.width - choices[2] % (part.width - left),
                    part.height - choices[3] % (part.height - top)};
  read_raster(file, region, part);
  Planes planes;
  const Bands bands = bands_of(part);
  const int count = std::min(bands.count, kMaxChannels);
  planes.reset(sampling_of_bands(part.width, part.height, count, bands.sample_bytes), region);
  copy_bands_to_planes(part, region, planes);
  planes.reset(sampling_of_bands(part.width, part.height, bands.colors, 1), region);
  if (!part.has_floats()) copy_to_planes(part, region, planes);

  Raster whole;
  whole.all_bands = part.all_bands;
  read_raster(file, part.whole(), whole);
  for (int y = region.top; y < region.bottom; ++y) {
    if (!std::equal(part.at(left, y), part.at(region.right, y), whole.at(left, y))) std::abort();
  }
  decode_mask(file);
}

Bytes bmp_seed(std::uint32_t bits, std::uint32_t compression) {
  Bytes file{'B', 'M'};
  for (const std::uint32_t field : {0U, 0U, 70U, 40U, 5U, 3U, 1 | bits << 16, compression, 0U, 0U,
                                    0U, 4U, 0U, 0xF800U, 0x7E0U, 0x1FU, 0U})
    append(file, field);
  for (int i = 0; i < 4; ++i)
    append_bytes(file, Bytes{2, 1, 0, 4, 1, 2, 3, 0, 0, 0, 0, 2, 1, 0, 1, 3});
  return file;
}

Bytes tiff_seed(int bits, int bands, int photometric, int planar, bool tiled) {
  std::vector<std::pair<int, int>> tags{{256, 9}, {257, 7},     {258, bits},  {262, photometric},
                                        {274, 6}, {277, bands}, {284, planar}};
  if (tiled) tags.insert(tags.end(), {{322, 16}, {323, 16}, {324, 200}, {325, 600}});
  if (!tiled) tags.insert(tags.end(), {{273, 200}, {278, 7}, {279, 600}});
  if (bits == 32) tags.emplace_back(339, 3);
  if (bands % 2 == 0) tags.emplace_back(338, 1);
  std::ranges::sort(tags);
  Bytes file{'I', 'I', 42, 0, 8, 0, 0, 0};
  append(file, static_cast<std::uint16_t>(tags.size()));
  for (const auto& [tag, value] : tags) {
    for (const int field : {tag | 3 << 16, 1, value}) append(file, field);
  }
  file.resize(200);
  append_bytes(file, test::draw_scene(20, 10, 3, 1).bytes());
  return file;
}

std::vector<Bytes> raster_seeds() {
  std::vector<Bytes> seeds =
      as_seeds({"P1 3 2 010\n1 0 1", "P2 2 1 # a\n999 0 999", "P3 1 1 7 1 2 3", "P4 9 1 ab",
                "P5 2 2 300 abcdefgh", "P6 1 2 255 abcdef"});
  for (const int type : {0, 2, 3, 4, 6}) {
    for (const int level : {0, 6})
      seeds.push_back(test::make_png(7, 6, type, type == 3 || level == 0 ? 8 : 16, level, type));
  }
  for (const std::uint32_t bits : {1, 4, 8, 16, 24, 32}) seeds.push_back(bmp_seed(bits, 0));
  seeds.insert(seeds.end(), {bmp_seed(8, 1), bmp_seed(4, 2), bmp_seed(16, 3),
                             tiff_seed(8, 4, 2, 1, false), tiff_seed(16, 1, 0, 1, true),
                             tiff_seed(4, 2, 1, 1, true), tiff_seed(8, 1, 1, 2, false),
                             tiff_seed(8, 4, 5, 1, false), tiff_seed(32, 2, 1, 1, false)});
  for (Bytes& seed : seeds) seed.insert(seed.begin(), {1, 2, 1, 1});
  return seeds;
}

}  // namespace

Target raster_target() { return {"raster", run_raster, raster_seeds}; }

}  // namespace stoker::fuzz
