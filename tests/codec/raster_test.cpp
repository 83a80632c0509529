#include "codec/raster/libpng.h"
#include "stoker/random.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

Bytes samples_of(const Raster& raster, const Rect& region) {
  Bytes samples;
  for (int y = region.top; y < region.bottom; ++y)
    samples.insert(samples.end(), raster.at(region.left, y), raster.at(region.right, y));
  return samples;
}

TEST(Png, EachRegionEqualsLibpngs) {
  constexpr std::array<std::pair<int, int>, 9> kTypesAndBits{
      {{0, 8}, {0, 16}, {2, 8}, {2, 16}, {3, 8}, {4, 8}, {4, 16}, {6, 8}, {6, 16}}};
  on_every_target([&] {
    Raster ours;
    for (std::uint64_t seed = 0; seed < 54; ++seed) {
      Random random{seed};
      const auto [type, bits] = kTypesAndBits[seed % 9];
      const int width = seed < 18 ? random.between(1, 4) : random.between(5, 90);
      const int height = random.between(1, 40);
      const Bytes file = make_png(width, height, type, bits, 6, seed);
      Raster theirs;
      read_with_libpng(file, {0, 0, width, height}, theirs);
      const int left = random.between(0, width - 1);
      const int top = random.between(0, height - 1);
      const Rect part{left, top, random.between(left + 1, width), random.between(top + 1, height)};
      for (const Rect& region : {part, theirs.whole()}) {
        read_raster(file, region, ours);
        EXPECT_EQ(ours.area.right, region.right);  // so libpng did not take over
        EXPECT_TRUE(samples_of(ours, region) == samples_of(theirs, region)) << seed;
        EXPECT_EQ(ours.palette, theirs.palette);
      }
    }
  });
}

// libdeflate does not promise what it has written when it runs out of room.
TEST(Png, InflatingStopsEarlyWithTheRightRows) {
  for (const int level : {0, 1, 9}) {
    const Bytes file = make_png(400, 250, 2, 8, level, 1);
    Raster whole;
    read_with_libpng(file, {0, 0, 400, 250}, whole);
    for (int bottom = 1; bottom < 250; bottom += 9) {
      Raster part;
      const Rect region{0, bottom - 1, 400, bottom};
      read_raster(file, region, part);
      EXPECT_EQ(part.area.bottom, bottom);
      EXPECT_TRUE(samples_of(part, region) == samples_of(whole, region)) << level << ' ' << bottom;
    }
  }
}

TEST(Png, AFlippedBitAnywhereIsRefusedOrHarmless) {
  const Bytes sound = make_png(9, 7, 3, 8, 6, 2);
  const Array wanted = decode_image(sound);
  std::size_t refused = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    Bytes file = sound;
    file[at] ^= 1 << at % 8;
    try {
      EXPECT_EQ(largest_difference(decode_image(file), wanted), 0) << at;
    } catch (const DataError&) {
      ++refused;
    }
  }
  EXPECT_GE(refused, sound.size() - 12);  // all but those in IEND
}

}  // namespace
}  // namespace stoker::test
