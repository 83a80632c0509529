// Large records, of which a crop reads only a part.

#include "store/pieces.h"

#include <iostream>
#include <set>

#include "dataset/dataset_impl.h"
#include "record/mask.h"
#include "stoker/fetcher.h"
#include "storage/file.h"
#include "store/lmdb_tree.h"
#include "store/native_layout.h"
#include "support/batches.h"
#include "support/images.h"
#include "support/memory_file.h"

namespace stoker::test {
namespace {

/// Notes which pages would come from a disk, and counts those that were read without notice.
class WatchedFile final : public RandomAccessFile {
 public:
  explicit WatchedFile(const fs::path& path) : file_(path) {}

  std::uint64_t size() const override { return file_.size(); }
  void read(std::uint64_t offset, std::span<std::uint8_t> out,
            const ReadContext& context) const override {
    for (std::uint64_t page = offset / 4096; page * 4096 < offset + out.size(); ++page) {
      if (fetched.insert(page).second) ++surprises;
    }
    file_.read(offset, out, context);
  }
  void prefetch(std::uint64_t offset, std::uint64_t length,
                const ReadContext& /*context*/) const override {
    for (std::uint64_t page = offset / 4096; page * 4096 < offset + length; ++page)
      fetched.insert(page);
  }
  Stamp stamp() const override { return {}; }

  mutable std::set<std::uint64_t> fetched;
  mutable int surprises = 0;

 private:
  File file_;
};

/// Blocks of 7 pixels, so that its runs take more bytes than a small record has.
Mask busy_mask(int width, int height) {
  return encode_runs(width, height, false, [](int x, int y) { return (x / 7 + y / 7 * 3) % 11; });
}

class Pieces : public testing::Test {
 protected:
  /// The same record `count` times.
  fs::path write(const char* name, const Schema& schema, const Record& record, int count,
                 bool fast) {
    Writer writer(folder / name, schema, {.index = fast, .fast = fast});
    for (int i = 0; i < count; ++i) writer.add(record);
    writer.commit();
    return folder / name;
  }

  /// Compares both ways of storing, and returns the share of the fast file that an epoch fetches.
  double share_fetched(const Schema& schema, const Record& record, const Pipeline& pipeline) {
    auto owned = std::make_unique<WatchedFile>(write("fast.lmdb", schema, record, 4, true));
    const WatchedFile& file = *owned;
    const LoaderOptions options{.seed = 0, .workers = 0, .epochs = 1, .keep_records = true};
    Loader fast(Dataset::Impl::open(std::move(owned), "fast.lmdb", {}), pipeline, options);
    Loader plain(Dataset::open(write("plain.lmdb", schema, record, 4, false)), pipeline, options);
    file.fetched.clear();  // a loader may look at a few records first
    for (const Batch& batch : fast) {
      const Batch wanted = plain.next().value_or(Batch{});
      EXPECT_TRUE(contents(batch) == contents(wanted));
      EXPECT_TRUE(batch.records == wanted.records);
      if (batch.indices[0] == 0) file.surprises = 0;
    }
    surprises = file.surprises;
    return 4096.0 * static_cast<double>(file.fetched.size()) / static_cast<double>(file.size());
  }

  TempFolder folder;
  /// The pages that were read without having been asked for, after the first batch.
  int surprises = 0;
};

TEST_F(Pieces, ACropReadsAheadItsOwnTilesAndNoOthers) {
  const Record record{"a",
                      {{"image", encode_png(draw_scene(896, 768, 3, 1))},
                       {"depth", draw_samples(448, 384, 1, DType::UInt16, 2)},
                       {"segmentation", std::vector{busy_mask(896, 768)}}}};
  const Schema schema{{Field::image(), Field::layer("depth"), Field::segmentation()}};
  const Pipeline pipeline({steps::RandomCrop{96, 96}, steps::HorizontalFlip{},
                           steps::Resize{64, 64}, steps::ColorJitter{.brightness = {0.5, 1.5}}});
  EXPECT_LT(share_fetched(schema, record, pipeline), 0.25);
  EXPECT_EQ(surprises, 0);
}

TEST_F(Pieces, SoDoesACropOfALargeJpeg) {
  const Bytes jpeg =
      make_jpeg(draw_scene(2600, 1100, 3, 1, 60),
                {.quality = 97, .blocks_x = 2, .blocks_y = 2, .restart_interval = 7});
  ASSERT_GT(jpeg.size(), 1 << 20);
  EXPECT_LT(share_fetched({{Field::image()}}, {"a", {{"image", jpeg}}},
                          Pipeline({steps::RandomCrop{100, 100}})),
            0.2);
  EXPECT_EQ(Dataset::open(folder / "fast.lmdb").get(0).image(), jpeg);
  EXPECT_EQ(Dataset::open(folder / "fast.lmdb").verify(), 0);
  EXPECT_EQ(Dataset::open(folder / "fast.lmdb").info().format_version, 3);
  EXPECT_EQ(Dataset::open(folder / "plain.lmdb").info().format_version, 1);
}

TEST_F(Pieces, ASegmentationInTilesGivesTheSameBatchesThroughEveryStepThatLooksAtIt) {
  using namespace steps;
  const Record record{"a",
                      {{"image", make_jpeg(draw_scene(600, 520, 3, 1))},
                       {"segmentation", std::vector{busy_mask(600, 520)}}}};
  const Schema schema{{Field::image(), Field::segmentation()}};
  const Dataset fast = Dataset::open(write("fast.lmdb", schema, record, 2, true));
  const Dataset plain = Dataset::open(write("plain.lmdb", schema, record, 2, false));
  ASSERT_EQ(fast.info().format_version, 3);
  EXPECT_TRUE(fast.get(1) == plain.get(1));
  EXPECT_TRUE(fast.column("segmentation") == plain.column("segmentation"));
  const std::vector<std::vector<Step>> lists{
      {},
      {RandomScale{}, BalancedCrop{.width = 48, .height = 48, .max_share = 0.11}},
      {RandomAffine{.degrees = {-40, 40}}, RandomCrop{60, 60}},
      {RandomCrop{.width = 80, .height = 80, .padding = 500}},
      {MapSegmentation{.scheme = SegmentationScheme::ReduceZeroLabel}, RandomResizedCrop{50, 50}},
      {Mosaic{128, 128}},
      {Views{{{RandomCrop{40, 40}}}}},
      {Custom{.apply = [](Sample& sample) { sample.crop = {{300, 260, 30, 30}}; },
              .pixels = false}}};
  for (const std::vector<Step>& list : lists) {
    const std::vector<std::size_t> indices{0, 1};
    const auto records_of = [&](const Dataset& dataset) {
      return Fetcher(dataset, Pipeline(list), {.seed = 0, .keep_records = true})
          .fetch(indices, 0)
          .records;
    };
    EXPECT_TRUE(records_of(fast) == records_of(plain)) << &list - lists.data();
  }
}

TEST_F(Pieces, DamageAnywhereGivesRightPixelsOrAnErrorAndVerifyFindsIt) {
  const Array pixels = draw_scene(420, 400, 3, 1);
  const fs::path path = write("a.lmdb", {{Field::image()}}, {"a", {{"image", pixels}}}, 1, true);
  const Bytes sound = read_file(path);
  const Extent record = LmdbTree(path).find(native::NumberKey(0), {}).value_or(Extent{});
  ASSERT_TRUE(is_in_pieces(ByteSpan(sound).subspan(record.offset)));
  const Pipeline corner({steps::Crop{0, 0, 64, 64}});
  const std::size_t first = 0;
  const Contents wanted = contents(Fetcher(Dataset::open(path), corner).fetch({&first, 1}));

  int errors = 0;
  int harmless = 0;
  const auto try_damage = [&](const auto& damage) {
    Bytes bytes = sound;
    damage(&bytes[record.offset]);
    const Dataset dataset = Dataset::Impl::open(std::make_unique<MemoryFile>(bytes), "a.lmdb", {});
    EXPECT_EQ(dataset.verify([](const std::string& /*fault*/) {}), 1);
    try {
      EXPECT_TRUE(contents(Fetcher(dataset, corner).fetch({&first, 1})) == wanted);
      ++harmless;
    } catch (const DataError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("a.lmdb: record 0"));
      ++errors;
    }
  };
  // Every byte of the head, and one in each piece.
  const std::size_t head = head_bytes(ByteSpan(sound).subspan(record.offset));
  for (std::size_t at = 0; at < record.size; at += at < head ? 1 : 4099)
    try_damage([&](std::uint8_t* value) { value[at] ^= 1 << at % 8; });
  try_damage([&](std::uint8_t* value) { value[record.size - 1] ^= 1; });
  try_damage([&](std::uint8_t* value) { value[11] ^= 0x80; });  // the mark of a record in pieces
  // Two sound pieces in each other's places.
  try_damage([&](std::uint8_t* value) {
    std::swap_ranges(value + head, value + head + 4104, value + head + 4104);
  });
  EXPECT_GT(errors, head);
  EXPECT_GT(harmless, 40);
  std::cout << "faults: " << errors + harmless << " tried, " << errors
            << " gave errors on reading, " << harmless << " lay outside the crop\n";
}

TEST_F(Pieces, APieceOfAnotherRecordIsRefused) {
  Array pixels = draw_scene(420, 400, 3, 1);
  const fs::path path = write("a.lmdb", {{Field::image()}}, {"a", {{"image", pixels}}}, 1, true);
  pixels.values<std::uint8_t>().back() ^= 1;
  const Bytes other =
      read_file(write("b.lmdb", {{Field::image()}}, {"a", {{"image", pixels}}}, 1, true));
  Bytes mixed = read_file(path);
  const Extent record = LmdbTree(path).find(native::NumberKey(0), {}).value_or(Extent{});
  const std::size_t body = record.offset + head_bytes(ByteSpan(mixed).subspan(record.offset));
  std::copy_n(&other[body], 4104, &mixed[body]);
  EXPECT_THAT([&] { Dataset::open(folder.write("mixed.lmdb", mixed)).get(0); },
              fails_with<DataError>("mixed.lmdb", "checksum"));
}

}  // namespace
}  // namespace stoker::test
