#include "support/images.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

// clang-format off: it needs <cstdio> first
#include <jpeglib.h>
#include <libdeflate.h>
// clang-format on

#include "base/bytes.h"
#include "codec/coefficients/coefficient_encoder.h"
#include "codec/jpeg/walk.h"
#include "stoker/random.h"

namespace stoker::test {

Array draw_scene(int width, int height, int channels, std::uint64_t seed, int noise) {
  Random random{seed};
  const double phase = random.uniform(0, 6);
  const int tile = random.between(5, 23);
  Array pixels(DType::UInt8, {height, width, channels});
  auto out = pixels.values<std::uint8_t>().begin();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (int c = 0; c < channels; ++c) {
        const double wave = 35 * std::sin(phase + 0.05 * (c + 1) * x + 0.04 * (3 - c) * y);
        const int edge = (x / tile + y / (tile + c)) % 2 * 40;
        *out++ =
            std::clamp(108 + static_cast<int>(wave) + edge + random.between(-noise, noise), 0, 255);
      }
    }
  }
  return pixels;
}

Array draw_samples(int width, int height, int channels, DType dtype, std::uint64_t seed) {
  Array samples(dtype, {height, width, channels});
  Random random{seed};
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::size_t pixel = i / channels;
    const std::size_t level =
        pixel % width * (1 + i % channels) + pixel / width * 90 + random.bits() % 4;
    if (dtype == DType::UInt8) samples.values<std::uint8_t>()[i] = level & 0xFF;
    if (dtype == DType::UInt16) samples.values<std::uint16_t>()[i] = level * 9 & 0xFFFF;
    if (dtype == DType::Float32) samples.values<float>()[i] = static_cast<float>(level) / 8 - 300;
  }
  return samples;
}

Bytes make_jpeg(const Array& pixels, const JpegStyle& style) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  errors.output_message = [](j_common_ptr /*info*/) {};
  jpeg_create_compress(&info);
  unsigned char* memory = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &memory, &size);
  info.image_height = pixels.shape()[0];
  info.image_width = pixels.shape()[1];
  info.input_components = static_cast<int>(pixels.shape()[2]);
  info.in_color_space = info.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, style.quality, style.extended ? FALSE : TRUE);
  info.comp_info[0].h_samp_factor = style.blocks_x;
  info.comp_info[0].v_samp_factor = style.blocks_y;
  info.restart_interval = style.restart_interval;
  info.optimize_coding = style.optimize ? TRUE : FALSE;
  if (style.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  if (style.orientation != 0) {
    std::string exif("Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0", 32);
    exif[25] = static_cast<char>(style.orientation);
    jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()),
                      exif.size());
  }
  for (std::size_t at = 0; at < pixels.size(); at += pixels.size() / info.image_height) {
    auto* row = const_cast<JSAMPROW>(&pixels.bytes()[at]);
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  Bytes file(memory, memory + size);
  std::free(memory);
  return file;
}

Array libjpeg_pixels(ByteSpan file) {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, file.data(), file.size());
  jpeg_read_header(&info, TRUE);
  info.out_color_space = JCS_RGB;
  jpeg_start_decompress(&info);
  Array pixels(DType::UInt8, {info.output_height, info.output_width, 3});
  for (std::size_t at = 0; at < pixels.size(); at += pixels.size() / info.output_height) {
    JSAMPROW row = &pixels.values<std::uint8_t>()[at];
    jpeg_read_scanlines(&info, &row, 1);
  }
  jpeg_destroy_decompress(&info);
  return pixels;
}

Bytes make_png(int width, int height, int color_type, int bits, int level, std::uint64_t seed) {
  constexpr std::array kChannels{1, 0, 3, 1, 2, 0, 4};
  const std::size_t pitch = 1 + (width * kChannels.at(color_type) * bits + 7) / 8;
  Random random{seed};
  Bytes rows(pitch * height);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const int spread = i / 5000 % 2 == 0 ? 255 : 1;  // so that deflate finds matches too
    rows[i] = static_cast<std::uint8_t>(random.between(0, i % pitch == 0 ? 4 : spread));
  }
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(level);
  Bytes stream(libdeflate_zlib_compress_bound(compressor, rows.size()));
  stream.resize(
      libdeflate_zlib_compress(compressor, rows.data(), rows.size(), stream.data(), stream.size()));
  libdeflate_free_compressor(compressor);

  Bytes file{0x89, 'P', 'N', 'G', '\r', '\n', 0x1A, '\n'};
  const auto add_chunk = [&](std::string_view name, ByteSpan data) {
    append(file, __builtin_bswap32(data.size()));
    const std::size_t start = file.size();
    append_bytes(file, bytes_of(name));
    append_bytes(file, data);
    append(file, __builtin_bswap32(libdeflate_crc32(0, &file[start], file.size() - start)));
  };
  Bytes header;
  for (const int side : {width, height}) append(header, __builtin_bswap32(side));
  for (const int value : {bits, color_type, 0, 0, 0})
    header.push_back(static_cast<std::uint8_t>(value));
  add_chunk("IHDR", header);
  if (color_type == 3) add_chunk("PLTE", draw_scene(1 << bits, 1, 3, seed, 200).bytes());
  const std::size_t half = stream.size() / 2;
  add_chunk("IDAT", ByteSpan(stream).first(half));
  add_chunk("IDAT", ByteSpan(stream).subspan(half));
  add_chunk("IEND", {});
  return file;
}

Bytes seek_index_of(ByteSpan file) {
  const JpegHeader header = parse_jpeg_header(file);
  JpegWalker walker;
  return header.baseline && walker.walk(header) ? walker.seek_index(header) : Bytes();
}

Bytes random_jpeg(std::uint64_t seed) {
  Random random{seed, 9};
  const auto side = [&] { return random.between(1, random.uniform() < 0.3 ? 10 : 230); };
  const auto sometimes = [&] { return random.uniform() < 0.4; };
  const int width = random.uniform() < 0.08 ? random.between(500, 1100) : side();
  const int height = side();
  const int channels = random.uniform() < 0.2 ? 1 : 3;
  const int noise = sometimes() ? random.between(0, 255) : 8;
  return make_jpeg(draw_scene(width, height, channels, random.bits(), noise),
                   {.quality = sometimes() ? random.between(95, 100) : random.between(3, 100),
                    .blocks_x = random.between(1, 2),
                    .blocks_y = random.between(1, 2),
                    .restart_interval = sometimes() ? random.between(1, 30) : 0,
                    .optimize = sometimes(),
                    .extended = sometimes()});
}

Bytes coefficient_tiles_of(ByteSpan file) {
  const JpegHeader header = parse_jpeg_header(file);
  if (!header.baseline) return {};
  CoefficientEncoder encoder;
  const auto walked = JpegWalker().walk(header, [&](const BlockRows& rows) { encoder.add(rows); });
  return walked ? encoder.finish(file, header, *walked, SIZE_MAX).value_or(Bytes()) : Bytes();
}

bool has_wide_quantizers(ByteSpan file) {
  return std::ranges::any_of(parse_jpeg_header(file).components,
                             [](const auto& one) { return one.quantizer.size() > 64; });
}

Bytes samples_in(const Planes& planes, const Rect& rect) {
  const Sampling& sampling = planes.sampling();
  Bytes samples;
  for (int p = 0; p < sampling.planes(); ++p) {
    for (int y = rect.top; y < rect.bottom; ++y) {
      for (int x = rect.left; x < rect.right; ++x) {
        samples.push_back(
            *planes[p].at(p == 0 ? x : x / sampling.chroma_x, p == 0 ? y : y / sampling.chroma_y));
      }
    }
  }
  return samples;
}

int largest_difference(const Array& a, const Array& b) {
  if (a.shape() != b.shape()) return 256;
  if (a == b) return 0;
  int largest = 0;
  for (std::size_t i = 0, size = a.size(); i < size; ++i) {
    largest = std::max(largest, std::abs(a.bytes()[i] - b.bytes()[i]));
  }
  return largest;
}

void on_every_target(const std::function<void()>& body) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace stoker::test
