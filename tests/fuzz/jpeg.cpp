// Input: 4 bytes that choose a region and a reduction, a 2-byte length, that much seek index, and a
// JPEG. With no index, the JPEG is walked as packing would, and decoded with the index that it
// gets.

#include <cstdlib>

#include "base/bytes.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/jpeg/walk.h"
#include "support/images.h"
#include "targets.h"

namespace stoker::fuzz {
namespace {

constexpr std::int64_t kMaxFuzzedPixels = 1 << 18;

void decode(ByteSpan choices, ByteSpan file, ByteSpan index) {
  Decoder decoder;  // a fresh one, so that its buffers are no larger than this input needs
  decoder.open(file, index);
  const Sampling sampling = decoder.sampling(1 << choices[0] % 4);
  const int left = choices[1] % sampling.width;
  const int top = choices[2] % sampling.height;
  decoder.decode(sampling, {left, top, sampling.width - choices[3] % (sampling.width - left),
                            sampling.height});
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
  if (!index.empty()) return decode(choices, file, index);

  const auto walked = JpegWalker().walk(header);
  if (!walked) return;
  try {
    decode(choices, file, walked->seek_index);
  } catch (const DataError&) {
    std::abort();  // what packing accepts must load
  }
}

std::vector<Bytes> jpeg_seeds() {
  std::vector<Bytes> seeds;
  for (int i = 0; i < 40; ++i) {
    const Bytes file =
        test::make_jpeg(test::draw_scene(20 + 3 * i, 45 - i / 2, i % 5 == 0 ? 1 : 3, i),
                        {.quality = 100 - 2 * i,
                         .blocks_x = 1 + i / 2 % 2,
                         .blocks_y = 1 + i / 4 % 2,
                         .restart_interval = i % 3 * 2,
                         .optimize = i % 7 < 5});
    const Bytes index = i % 2 == 0 ? test::seek_index_of(file) : Bytes();
    Bytes& input = seeds.emplace_back(4, static_cast<std::uint8_t>(i / 2));
    append(input, static_cast<std::uint16_t>(index.size()));
    append_bytes(input, index);
    append_bytes(input, file);
  }
  return seeds;
}

}  // namespace

Target jpeg_target() { return {"jpeg", run_jpeg, jpeg_seeds}; }

}  // namespace stoker::fuzz
