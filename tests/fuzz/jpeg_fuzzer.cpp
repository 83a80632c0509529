// Input: 4 bytes that choose a region and a reduction, a 2-byte length, that much seek index, and a
// JPEG. With no index, the JPEG is walked as packing would, and decoded with the index that it
// gets.

#include <cstdlib>

#include "base/bytes.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/jpeg_walk.h"

namespace stoker {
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

void fuzz(ByteSpan input) {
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

}  // namespace
}  // namespace stoker

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    stoker::fuzz({data, size});
  } catch (const stoker::DataError&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
