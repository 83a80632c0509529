// That a JPEG comes back from its coefficient tiles. jpeg_test.cpp has their pixels.

#include <iostream>

#include "codec/decoder.h"
#include "codec/image_format.h"
#include "dataset/records.h"
#include "stoker/random.h"
#include "storage/file.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

/// Returns the form in which a Writer stores the file, which must come back from it.
ImageFormat stored_form(const Bytes& file, const WriterOptions& options = {}) {
  const TempFolder folder;
  Writer writer(folder / "a.lmdb", {{Field::image()}}, options);
  writer.add({"a", {{"image", file}}});
  writer.commit();
  const Dataset dataset = Dataset::open(folder / "a.lmdb");
  EXPECT_TRUE(dataset.get(0).image() == file);
  EXPECT_EQ(dataset.verify(), 0);
  const ImageFormat form = identify(stored_record(dataset, 0, true).image());
  EXPECT_EQ(dataset.info().format_version, form == ImageFormat::Coefficients ? 3 : 1);
  EXPECT_EQ(dataset.info().indexed, options.index ? 1 : 0);
  return form;
}

/// Two grey blocks with the standard's tables, and a restart between them. Each is given as the
/// digits of its bits, up to a whole byte.
Bytes jpeg_of_bits(std::string_view first, std::string_view second) {
  Bytes file = make_jpeg(draw_scene(16, 8, 1, 1), {.restart_interval = 1});
  file.resize(file.size() - parse_jpeg_header(file).scan.size());
  for (const auto& [bits, marker] : {std::pair{first, 0xD0}, {second, 0xD9}}) {
    std::string digits(bits);
    std::erase(digits, ' ');
    for (std::size_t at = 0; at < digits.size(); at += 8) {
      file.push_back(std::stoi(digits.substr(at, 8), nullptr, 2));
      if (file.back() == 0xFF) file.push_back(0);
    }
    file.push_back(0xFF);
    file.push_back(marker);
  }
  return file;
}

TEST(Coefficients, EveryTargetMakesTheSameTilesAndGivesBackTheFile) {
  std::vector<Bytes> first_made(300);
  on_every_target([&] {
    CoefficientDecoder decoder;
    for (std::uint64_t seed = 0; seed < first_made.size(); ++seed) {
      const Bytes file = random_jpeg(seed);
      const Bytes tiles = coefficient_tiles_of(file);
      ASSERT_EQ(tiles.empty(), has_wide_quantizers(file)) << seed;
      if (tiles.empty()) continue;
      if (first_made[seed].empty()) first_made[seed] = tiles;
      ASSERT_TRUE(tiles == first_made[seed]) << seed;
      ASSERT_TRUE(decoder.restore(tiles) == file) << seed;
    }
  });
}

TEST(Coefficients, EveryRealFileWithASeekIndexComesBack) {
  const fs::path root = real_data("");
  if (root.empty()) GTEST_SKIP() << "STOKER_TEST_DATA is not set";
  CoefficientDecoder decoder;
  int indexed = 0;
  int tiled = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file() || entry.path().filename() == "monkey12.jpg") continue;
    const Bytes file = read_file(entry.path());
    if (identify(file) != ImageFormat::Jpeg || seek_index_of(file).empty()) continue;
    ++indexed;
    const Bytes tiles = coefficient_tiles_of(file);
    if (tiles.empty()) continue;
    ++tiled;
    ASSERT_TRUE(decoder.restore(tiles) == file) << entry.path();
  }
  std::cout << tiled << " of " << indexed << " files came back from tiles\n";
  EXPECT_GT(tiled, 0.99 * indexed);
}

TEST(Coefficients, AScanThatWouldBeCodedOtherwiseKeepsItsFile) {
  const std::string empty = "00 1010 11";  // a DC difference of 0, the block's end, and padding
  const std::string zeros = "11111111001 ";
  std::string up_to_16;
  for (int i = 0; i < 15; ++i) up_to_16 += "00 1 ";
  const std::vector<std::tuple<std::string, std::string, ImageFormat>> cases{
      {empty, empty, ImageFormat::Coefficients},
      {"00" + zeros + "00 1 1010 1111", empty, ImageFormat::Coefficients},
      {empty, "00 1010 00", ImageFormat::Coefficients},
      {empty, empty + "01010101", ImageFormat::Coefficients},
      {"00 1010 10", empty, ImageFormat::Jpeg},
      {empty + "00000000", empty, ImageFormat::Jpeg},
      {empty + "11111111", empty, ImageFormat::Jpeg},
      {"00" + zeros + "1010 1111111", empty, ImageFormat::Jpeg},
      {empty, "00" + zeros + "00 1" + zeros + "1010 1", ImageFormat::Jpeg},
      {empty, "00" + up_to_16 + zeros + zeros + zeros, ImageFormat::Jpeg}};
  for (const auto& [first, second, form] : cases) {
    EXPECT_EQ(stored_form(jpeg_of_bits(first, second), {.fast = true}), form)
        << first << ", " << second;
  }
}

TEST(Coefficients, SoDoTablesWithTwoCodesOfOneMeaning) {
  const Bytes sound = jpeg_of_bits("00 1010 11", "00 01 1 1010 1111111");
  const auto second_symbol =
      parse_jpeg_header(sound).components[0].ac_codes.data() + 17 - sound.data();
  Bytes file = sound;
  file[second_symbol] = 0x01;  // as the first is
  EXPECT_EQ(stored_form(file, {.fast = true}), ImageFormat::Jpeg);
  file[second_symbol] = 0x10;  // another end of a block
  EXPECT_EQ(stored_form(file, {.fast = true}), ImageFormat::Jpeg);
}

TEST(Coefficients, AChangedFileThatBecomesTilesComesBackToo) {
  CoefficientDecoder decoder;
  int tiled = 0;
  int kept = 0;
  for (std::uint64_t seed = 0; seed < 6000; ++seed) {
    Random random{seed, 5};
    Bytes file =
        make_jpeg(draw_scene(24, 16, 3, seed % 20), {.quality = random.between(30, 98),
                                                     .restart_interval = random.between(0, 2),
                                                     .optimize = seed % 2 == 0});
    const auto tables = parse_jpeg_header(file).components[0].dc_codes.data() - file.data();
    file[random.between(static_cast<int>(tables), static_cast<int>(file.size()) - 1)] ^=
        1 << seed % 8;
    Bytes tiles;
    try {
      if (seek_index_of(file).empty()) continue;
      tiles = coefficient_tiles_of(file);
    } catch (const DataError&) {
      continue;
    }
    ++(tiles.empty() ? kept : tiled);
    ASSERT_TRUE(tiles.empty() || decoder.restore(tiles) == file) << seed;
  }
  EXPECT_GT(tiled, 500);
  EXPECT_GT(kept, 100);
}

TEST(Coefficients, TheOptionsAndTheSizeChooseTheForm) {
  Bytes photo = make_jpeg(draw_scene(300, 200, 3, 1), {.orientation = 6});
  append_bytes(photo, bytes_of("a video follows"));
  EXPECT_EQ(stored_form(photo), ImageFormat::Coefficients);
  EXPECT_EQ(stored_form(photo, {.index = false}), ImageFormat::Jpeg);
  const Bytes tiny = make_jpeg(draw_scene(8, 8, 3, 1), {.optimize = true});
  ASSERT_GT(coefficient_tiles_of(tiny).size(), 1.25 * static_cast<double>(tiny.size()));
  EXPECT_EQ(stored_form(tiny), ImageFormat::Jpeg);
  EXPECT_EQ(stored_form(tiny, {.fast = true}), ImageFormat::Coefficients);
}

TEST(Coefficients, WhatStokerEncodesOrRewritesBecomesTiles) {
  const Array pixels = draw_scene(16, 16, 3, 1);
  for (const auto& [file, options] : {std::pair{encode_png(pixels), WriterOptions{.quality = 80}},
                                      {make_jpeg(pixels), {.max_side = 8}},
                                      {make_jpeg(pixels, {.progressive = true}), {.fast = true}}}) {
    const TempFolder folder;
    Writer writer(folder / "a.lmdb", {{Field::image()}}, options);
    writer.add({"a", {{"image", file}}});
    writer.commit();
    const Dataset dataset = Dataset::open(folder / "a.lmdb");
    const Bytes stored = stored_record(dataset, 0, true).image();
    EXPECT_EQ(identify(stored), ImageFormat::Coefficients);
    EXPECT_EQ(decode_image(stored), libjpeg_pixels(dataset.get(0).image()));
  }
}

TEST(Coefficients, DamageIsContainedAndNeverGivesAnotherFile) {
  on_every_target([] {
    const Bytes file = make_jpeg(draw_scene(41, 23, 3, 1), {.blocks_x = 2, .restart_interval = 2});
    const Bytes sound = coefficient_tiles_of(file);
    std::size_t refused = 0;
    Decoder decoder;
    const auto try_tiles = [&](const Bytes& tiles) {
      try {
        const ImageShape shape = decoder.open(tiles);
        decoder.decode(decoder.sampling(1), {shape.width / 2, 0, shape.width, shape.height});
        EXPECT_TRUE(CoefficientDecoder().restore(tiles) == file);
        EXPECT_EQ(decode_image(tiles), libjpeg_pixels(file));
      } catch (const DataError&) {
        ++refused;
      }
    };
    for (std::size_t at = kCoefficientsMagic.size(); at < sound.size(); ++at) {
      Bytes tiles = sound;
      tiles[at] ^= 1 << at % 8;
      try_tiles(tiles);
      try_tiles(Bytes(sound.data(), sound.data() + at));
    }
    EXPECT_GT(refused, 1.9 * static_cast<double>(sound.size()));
  });
}

TEST(Coefficients, AnEighthOfTheSizeNeedsOnlyTheDcValues) {
  const Bytes file = make_jpeg(draw_scene(600, 90, 3, 1));
  Bytes tiles = coefficient_tiles_of(file);
  const CoefficientLayout layout = CoefficientLayout::parse(tiles);
  for (int c = 0; c < 3; ++c) {
    std::fill(&tiles[layout.range_of(c, TilePart::Ac, 0, 0).begin],
              &tiles[layout.range_of(c, TilePart::Ac, 1, 1).end], 0xFF);
  }
  Decoder ours;
  Decoder theirs;
  ours.open(tiles);
  theirs.open(file);
  const Rect all{0, 0, 75, 12};
  EXPECT_TRUE(samples_in(ours.decode(ours.sampling(8), all), all) ==
              samples_in(theirs.decode(theirs.sampling(8), all), all));
  EXPECT_THROW(ours.decode(ours.sampling(4), all), DataError);
}

}  // namespace
}  // namespace stoker::test
