#include "base/bytes.h"
#include "codec/image_format.h"
#include "codec/jpeg/walk.h"
#include "image/renderer.h"
#include "stoker/random.h"
#include "storage/file.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

Rect random_rect(Random& random, int width, int height) {
  const int left = random.between(0, width - 1);
  const int top = random.between(0, height - 1);
  return {left, top, random.between(left + 1, width), random.between(top + 1, height)};
}

Array crop(const Array& pixels, const Rect& rect) {
  Bytes bytes;
  for (int y = rect.top; y < rect.bottom; ++y) {
    append_bytes(bytes,
                 pixels.bytes().subspan((y * pixels.shape()[1] + rect.left) * 3, rect.width() * 3));
  }
  return {DType::UInt8, {rect.height(), rect.width(), 3}, bytes};
}

Array render_crop(Renderer& renderer, ByteSpan file, ByteSpan index, const Rect& rect) {
  GeometryPlan plan = renderer.open(file, index, false);
  plan.x.crop(rect.left, rect.width());
  plan.y.crop(rect.top, rect.height());
  return renderer.render(plan, Color::Rgb);
}

TEST(Jpeg, AnyCropEqualsLibjpegInEveryStoredForm) {
  on_every_target([] {
    Renderer renderer;
    for (std::uint64_t seed = 0; seed < 400; ++seed) {
      Random random{seed};
      const Bytes file = random_jpeg(seed);
      const Bytes index = seek_index_of(file);
      ASSERT_FALSE(index.empty()) << seed;
      const Bytes tiles = has_wide_quantizers(file) ? file : coefficient_tiles_of(file);
      const Array wanted = libjpeg_pixels(file);
      const Rect whole{0, 0, static_cast<int>(wanted.shape()[1]),
                       static_cast<int>(wanted.shape()[0])};
      for (int i = 0; i < 4; ++i) {
        const Rect rect = i == 0 ? whole : random_rect(random, whole.right, whole.bottom);
        const Array part = crop(wanted, rect);
        ASSERT_EQ(largest_difference(render_crop(renderer, file, index, rect), part), 0) << seed;
        ASSERT_EQ(largest_difference(render_crop(renderer, tiles, {}, rect), part), 0) << seed;
        ASSERT_EQ(largest_difference(render_crop(renderer, file, {}, rect), part), 0) << seed;
      }
    }
  });
}

TEST(Jpeg, ReducedSizesEqualLibjpeg) {
  on_every_target([] {
    Decoder ours;
    Decoder tiled;
    Decoder theirs;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
      Random random{seed, 2};
      const Bytes file = random_jpeg(seed);
      const Bytes index = seek_index_of(file);
      ours.open(file, index);
      const Bytes tiles = has_wide_quantizers(file) ? file : coefficient_tiles_of(file);
      tiled.open(tiles);
      theirs.open(file);
      for (const int reduction : {2, 4, 8}) {
        const Sampling sampling = ours.sampling(reduction);
        const Rect rect = random_rect(random, sampling.width, sampling.height);
        const Bytes wanted =
            samples_in(theirs.decode(sampling, {0, 0, sampling.width, sampling.height}), rect);
        for (Decoder* decoder : {&ours, &tiled}) {
          ASSERT_TRUE(samples_in(decoder->decode(sampling, rect), rect) == wanted)
              << seed << " at 1/" << reduction;
        }
      }
    }
  });
}

TEST(Jpeg, KindsLeftToLibjpegCropExactly) {
  Renderer renderer;
  Random random{3};
  for (const JpegStyle& style : {JpegStyle{.blocks_x = 4},
                                 {.blocks_x = 3, .blocks_y = 2},
                                 {.blocks_y = 4},
                                 {.blocks_x = 2, .blocks_y = 2, .progressive = true}}) {
    const Bytes file = make_jpeg(draw_scene(131, 77, 3, 1), style);
    EXPECT_TRUE(seek_index_of(file).empty());
    const Array wanted = libjpeg_pixels(file);
    for (int i = 0; i < 50; ++i) {
      const Rect rect = random_rect(random, 131, 77);
      ASSERT_EQ(largest_difference(render_crop(renderer, file, {}, rect), crop(wanted, rect)), 0);
    }
  }
}

TEST(Jpeg, EveryRealFileThatCanBeIndexedEqualsLibjpeg) {
  const fs::path root = real_data("");
  if (root.empty()) GTEST_SKIP() << "STOKER_TEST_DATA is not set";
  Renderer renderer;
  int compared = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file() || entry.path().filename() == "monkey12.jpg") continue;
    const Bytes file = read_file(entry.path());
    const Bytes index = identify(file) == ImageFormat::Jpeg ? seek_index_of(file) : Bytes();
    if (index.empty()) continue;
    const Array wanted = libjpeg_pixels(file);
    ASSERT_TRUE(renderer.render(renderer.open(file, index, false), Color::Rgb) == wanted)
        << entry.path();
    const Bytes tiles = coefficient_tiles_of(file);
    ASSERT_TRUE(tiles.empty() || decode_image(tiles, {.apply_exif = false}) == wanted)
        << entry.path();
    ++compared;
  }
  std::cout << compared << " files compared\n";
  EXPECT_GT(compared, 2000);
}

TEST(Jpeg, EveryTruncationIsRefused) {
  const TempFolder folder;
  Writer writer(folder / "a.lmdb", {{Field::image()}});
  for (const JpegStyle& style : {JpegStyle{}, {.restart_interval = 2}, {.progressive = true}}) {
    const Bytes file = make_jpeg(draw_scene(24, 24, 3, 1), style);
    for (auto end = file.begin(); end != file.end(); ++end) {
      ASSERT_THROW(writer.add({"a", {{"image", Bytes(file.begin(), end)}}}), DataError)
          << end - file.begin();
    }
  }
}

TEST(Jpeg, ThePackerRefusesAnInvalidCodeThatLibjpegPasses) {
  for (const std::size_t offset : {0, 101}) {  // the first is a DC value's
    Bytes file = make_jpeg(draw_scene(200, 200, 3, 1));
    const std::size_t at = file.size() - parse_jpeg_header(file).scan.size() + offset;
    for (std::size_t i = 0; i < 12; ++i) file[at + i] = i % 2 == 0 ? 0xFF : 0;
    EXPECT_THAT([&] { seek_index_of(file); }, fails_with<DataError>("corrupt"));
  }
}

TEST(Jpeg, ADamagedStreamOrIndexIsContainedAndLeavesNoTrace) {
  Renderer renderer;
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    Random random{seed, 4};
    const Bytes file = random_jpeg(seed);
    const Bytes index = seek_index_of(file);
    std::array damaged{file, index};
    Bytes& target = damaged[seed % 2];
    const int first =
        seed % 2 == 0 ? static_cast<int>(file.size() - parse_jpeg_header(file).scan.size()) : 1;
    for (int i = 0; i < 3; ++i)
      target[random.between(first, static_cast<int>(target.size()) - 1)] = random.bits();
    try {
      renderer.render(renderer.open(damaged[0], damaged[1], false), Color::Rgb);
    } catch (const DataError&) {
      ++refused;
    }
    ASSERT_EQ(largest_difference(renderer.render(renderer.open(file, index, false), Color::Rgb),
                                 libjpeg_pixels(file)),
              0)
        << seed;
  }
  EXPECT_GT(refused, 100);
}

TEST(Jpeg, AnIndexOfALaterVersionIsPassedOver) {
  const Bytes file = make_jpeg(draw_scene(30, 30, 3, 1));
  Renderer renderer;
  EXPECT_EQ(largest_difference(render_crop(renderer, file, Bytes{2, 9, 9}, {0, 0, 30, 30}),
                               libjpeg_pixels(file)),
            0);
}

}  // namespace
}  // namespace stoker::test
