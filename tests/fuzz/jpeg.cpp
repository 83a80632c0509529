// Input: 4 bytes that choose a region and a reduction, a 2-byte length, that much seek index, and a
// JPEG. With no index, the JPEG is walked as packing would, and decoded in each form that it gets.
// The second target has the 4 bytes, and then coefficient tiles.

#include <cstdlib>

#include "base/bytes.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "support/images.h"
#include "targets.h"

namespace stoker::fuzz {
namespace {

constexpr std::int64_t kMaxFuzzedPixels = 1 << 18;

Bytes decode(ByteSpan choices, ByteSpan file, ByteSpan index) {
  Decoder decoder;  // a fresh one, so that its buffers are no larger than this input needs
  decoder.open(file, index);
  const Sampling sampling = decoder.sampling(1 << choices[0] % 4);
  const int left = choices[1] % sampling.width;
  const int top = choices[2] % sampling.height;
  const Rect region{left, top, sampling.width - choices[3] % (sampling.width - left),
                    sampling.height};
  return test::samples_in(decoder.decode(sampling, region), region);
}

void run_jpeg(ByteSpan input) {
  ByteReader in(input);
  const ByteSpan choices = in.take(4);
  const ByteSpan given = in.take(in.read<std::uint16_t>());
  const Bytes index(given.begin(), given.end());  // a block of its own, so that overreads show
  const ByteSpan file = in.rest();
  if (identify(file) != ImageFormat::Jpeg) return;
  const JpegHeader header = parse_jpeg_header(file);
  if (!header.baseline || std::int64_t{header.width} * header.height > kMaxFuzzedPixels) return;
  if (!index.empty()) {
    decode(choices, file, index);
    return;
  }

  const Bytes own_index = test::seek_index_of(file);
  if (own_index.empty()) return;
  try {
    const Bytes samples = decode(choices, file, own_index);
    const Bytes tiles = test::coefficient_tiles_of(file);
    if (tiles.empty()) return;
    if (decode(choices, tiles, {}) != samples ||
        !std::ranges::equal(CoefficientDecoder().restore(tiles), file))
      std::abort();
  } catch (const DataError&) {
    std::abort();  // what packing accepts must load, and come back
  }
}

void run_coefficients(ByteSpan input) {
  ByteReader in(input);
  const ByteSpan choices = in.take(4);
  if (identify(in.rest()) != ImageFormat::Coefficients) return;
  const CoefficientLayout layout = CoefficientLayout::parse(in.rest());
  if (std::int64_t{layout.width} * layout.height > kMaxFuzzedPixels) return;
  decode(choices, in.rest(), {});
  CoefficientDecoder().restore(in.rest());
}

Bytes seed_file(int i) {
  return test::make_jpeg(
      test::draw_scene(i == 39 ? 530 : 20 + 3 * i, 45 - i / 2, i % 5 == 0 ? 1 : 3, i),
      {.quality = 100 - 2 * i,
       .blocks_x = 1 + i / 2 % 2,
       .blocks_y = 1 + i / 4 % 2,
       .restart_interval = i % 3 * 2,
       .optimize = i % 7 < 5});
}

std::vector<Bytes> coefficient_seeds() {
  std::vector<Bytes> seeds;
  for (int i = 0; i < 40; ++i) {
    append_bytes(seeds.emplace_back(4, static_cast<std::uint8_t>(i / 2)),
                 test::coefficient_tiles_of(seed_file(i)));
  }
  return seeds;
}

std::vector<Bytes> jpeg_seeds() {
  std::vector<Bytes> seeds;
  for (int i = 0; i < 40; ++i) {
    const Bytes file = seed_file(i);
    const Bytes index = i % 2 == 0 ? test::seek_index_of(file) : Bytes();
    Bytes& input = seeds.emplace_back(4, static_cast<std::uint8_t>(i / 2));
    append(input, static_cast<std::uint16_t>(index.size()));
    append_bytes(input, index);
    append_bytes(input, file);
  }
  return seeds;
}

}  // namespace

std::vector<Target> jpeg_targets() {
  return {{"jpeg", run_jpeg, jpeg_seeds}, {"coefficients", run_coefficients, coefficient_seeds}};
}

}  // namespace stoker::fuzz
