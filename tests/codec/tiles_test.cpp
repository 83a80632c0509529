#include <cmath>

#include "base/bytes.h"
#include "codec/decoder.h"
#include "codec/tiles/residuals.h"
#include "codec/tiles/tile_encoder.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

Bytes tiles_of(const Bytes& file) {
  Decoder decoder;
  decoder.open_all_bands(file);
  return TileEncoder().encode(decoder, SIZE_MAX);
}

/// Whether the planes hold the array's samples all over the region, bit for bit.
bool holds_samples(const Planes& planes, const Rect& region, const Array& samples) {
  const std::size_t size = size_of(samples.dtype());
  const Shape& shape = samples.shape();
  for (int c = 0; c < planes.sampling().planes(); ++c) {
    for (int y = region.top; y < region.bottom; ++y) {
      for (int x = region.left; x < region.right; ++x) {
        const std::uint8_t* wanted = &samples.bytes()[((y * shape[1] + x) * shape[2] + c) * size];
        if (std::memcmp(planes.bytes_at(c, x, y), wanted, size) != 0) return false;
      }
    }
  }
  return true;
}

TEST(Tiles, AnyRegionOfAnySamplesComesBackExactly) {
  for (const DType dtype : {DType::UInt8, DType::UInt16, DType::Float32}) {
    for (const int channels : {1, 2, 3, 4, 16}) {
      SCOPED_TRACE(cat(name_of(dtype), " in ", channels));
      const Array samples = draw_samples(channels == 16 ? 131 : 275, 141, channels, dtype, 1);
      const Bytes file = encode_samples(samples);
      const Bytes tiles = tiles_of(file);
      EXPECT_LT(tiles.size(), samples.bytes().size());
      on_every_target([&] {
        EXPECT_EQ(tiles_of(file), tiles);
        Decoder decoder;
        const ImageShape shape = decoder.open_all_bands(tiles);
        Random random{2};
        Rect region{0, 0, shape.width, shape.height};
        for (int i = 0; i < 4; ++i) {
          ASSERT_TRUE(holds_samples(decoder.decode(decoder.sampling(1), region), region, samples));
          region = {random.between(0, shape.width - 1), random.between(0, shape.height - 1)};
          region.right = random.between(region.left + 1, shape.width);
          region.bottom = random.between(region.top + 1, shape.height);
        }
      });
    }
  }
}

TEST(Tiles, FloatsKeepEveryBit) {
  Array samples = draw_samples(200, 150, 1, DType::Float32, 3);
  const std::array odd{NAN, -0.0F, INFINITY, -INFINITY, 1e-44F, -3.4e38F};
  const auto values = samples.values<float>();
  for (std::size_t i = 0; i < values.size(); i += 37) values[i] = odd[i % odd.size()];
  EXPECT_EQ(decode_samples(tiles_of(encode_samples(samples))), samples);
}

TEST(Tiles, ResidualsAreThoseOfTheSpecification) {
  Array samples = draw_samples(21, 5, 4, DType::UInt16, 4);
  const Bytes file = encode_samples(samples);
  Decoder decoder;
  decoder.open_all_bands(file);
  const Rect whole{0, 0, 21, 5};
  Bytes residuals(samples.bytes().size());
  take_residuals({{21, 5, 128}, decoder.bands()}, decoder.decode(decoder.sampling(1), whole), whole,
                 residuals.data());

  const auto at = [&](int x, int y, int c) {
    return x < 0 || y < 0 ? 0 : samples.values<std::uint16_t>()[(y * 21 + x) * 4 + c];
  };
  const auto residual = [&](int x, int y, int c) {
    return at(x, y, c) - at(x - 1, y, c) - at(x, y - 1, c) + at(x - 1, y - 1, c);
  };
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto x = static_cast<int>(i % 21);
    const auto y = static_cast<int>(i / 21 % 5);
    const auto c = static_cast<int>(i / 21 / 5);
    const auto wrapped =
        static_cast<std::int16_t>(residual(x, y, c) - (c == 0 || c == 2 ? residual(x, y, 1) : 0));
    ASSERT_EQ(residuals[i] + 256 * residuals[samples.size() + i],
              wrapped >= 0 ? 2 * wrapped : -2 * wrapped - 1);
  }
}

TEST(Tiles, ASmallImageAndNoiseAreStoredPlainly) {
  EXPECT_EQ(tiles_of(encode_png(draw_scene(32, 32, 3, 1))).size(), 24 + 4 + 32 * 32 * 3);
  Array noise(DType::UInt8, {128, 256, 3});
  Random random{5};
  for (std::uint8_t& value : noise.values<std::uint8_t>()) value = random.bits() & 255;
  const Bytes tiles = tiles_of(encode_png(noise));
  EXPECT_EQ(tiles.size(), 24 + 8 + noise.size());
  EXPECT_EQ(decode_image(tiles), noise);
}

TEST(Tiles, AnImpossibleHeaderOrTableIsAnError) {
  const Bytes sound = tiles_of(encode_png(draw_scene(200, 150, 3, 1)));
  const auto changed = [&](std::size_t at, std::uint8_t value) {
    Bytes file = sound;
    file[at] = value;
    return [file] { decode_image(file); };
  };
  EXPECT_THAT(changed(16, 100), fails_with<DataError>("header"));  // the side
  EXPECT_THAT(changed(20, 17), fails_with<DataError>("header"));   // the bands
  EXPECT_THAT(changed(21, 3), fails_with<DataError>("header"));    // a sample's bytes
  EXPECT_THAT(changed(11, 1), fails_with<DataError>("limit"));     // the width
  EXPECT_THAT(changed(27, 1), fails_with<DataError>("points past"));
  EXPECT_THAT(changed(24, sound[24] - 1), fails_with<DataError>("shorter"));
}

}  // namespace
}  // namespace stoker::test
