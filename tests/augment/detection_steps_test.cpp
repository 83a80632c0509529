// The steps of the detection and segmentation recipes. geometry_test.cpp follows their annotations.

#include <set>

#include "stoker/fetcher.h"
#include "support/batches.h"

namespace stoker::test {
namespace {

using namespace steps;
using testing::Each;
using testing::ElementsAre;

/// The records that gave boxes to a sample of make_shapes().
std::set<std::int64_t> sources_of(const Record& record) {
  std::set<std::int64_t> sources;
  for (const std::int64_t number : record.get<Array>("number").values<std::int64_t>())
    sources.insert(number / 10);
  return sources;
}

std::set<std::int64_t> classes_in(const Batch& batch) {
  const auto values = batch.fields.at("segmentation").values<std::int64_t>();
  return {values.begin(), values.end()};
}

class DetectionSteps : public testing::Test {
 protected:
  /// The record with three boxes.
  Batch third_through(std::vector<Step> list, LoaderOptions options = {}) const {
    options.order.indices = {2};
    options.seed = 0;
    options.keep_records = true;
    return *Loader(shapes, Pipeline(std::move(list)), options).begin();
  }

  TempFolder folder;
  Dataset shapes = make_shapes(folder / "a.lmdb", 7);
};

TEST_F(DetectionSteps, EndAtTheirEpoch) {
  const Pipeline pipeline =
      presets::yolo_train(64).with_changes<Mosaic>([](Mosaic& mosaic) { mosaic.until_epoch = 2; });
  Loader loader(shapes, pipeline.with(Maybe{{Resize{32, 32}}, 1, 1}),
                {.batch_size = 7, .seed = 0, .keep_records = true});
  for (const int epoch : {0, 1, 2, 3}) {
    const Batch batch = *loader.begin();
    std::size_t most = 0;
    for (const Record& record : batch.records) most = std::max(most, sources_of(record).size());
    EXPECT_EQ(most > 1, epoch < 2);
    EXPECT_EQ(batch.images.shape[3], epoch < 1 ? 32 : 64);
  }
  EXPECT_THAT([] { return presets::yolo_eval().with_changes<Mosaic>([](Mosaic& /*mosaic*/) {}); },
              fails_with<UsageError>("no mosaic"));
}

TEST_F(DetectionSteps, CanBeLeftOutOfAPreset) {
  const Pipeline whole = presets::yolo_train(64);
  const Pipeline pipeline = whole.without<Mosaic>();
  EXPECT_EQ(pipeline.steps().size(), whole.steps().size() - 1);
  EXPECT_THAT([&] { return pipeline.without<Mosaic>(); },
              fails_with<UsageError>("no mosaic to leave out"));
}

TEST_F(DetectionSteps, ASizeIsDrawnOnceForABatchOnAllRanks) {
  const Pipeline pipeline({ResizePerBatch{{32, 48, 64}}});
  std::vector<std::vector<int>> sizes(2);
  for (const int rank : {0, 1}) {
    const LoaderOptions options{
        .batch_size = 2, .shuffle = true, .ranks = {rank, 2}, .iterations = Iterations{0, 20}};
    for (const Batch& batch : Loader(shapes, pipeline, options)) {
      sizes[rank].push_back(
          static_cast<int>(std::max(batch.images.shape[2], batch.images.shape[3])));
      for (const Placement& one : batch.placements)
        EXPECT_EQ(std::max(one.width, one.height), sizes[rank].back());
    }
  }
  EXPECT_EQ(sizes[0], sizes[1]);
  EXPECT_THAT(std::set(sizes[0].begin(), sizes[0].end()), ElementsAre(32, 48, 64));
}

TEST_F(DetectionSteps, BoxesAreDroppedByTheirVisibleShareAndTheirShape) {
  const Record stored = shapes.get(2);
  const auto box = stored.get<Array>("boxes").values<float>();
  const auto quarter = static_cast<int>(box[0] + (box[2] - box[0]) / 4);
  const auto kept = [&](const DropBoxes& drop) {
    const Batch batch = third_through({Crop{0, 0, quarter, stored.height}, Resize{20, 400}, drop});
    return batch.records[0].get<Array>("number").size();
  };
  EXPECT_EQ(kept({.min_visible = 0.2}), 1);
  EXPECT_EQ(kept({.min_visible = 0.3}), 0);
  EXPECT_EQ(kept({.max_aspect = 100}), 1);
  EXPECT_EQ(kept({.max_aspect = 5}), 0);
}

TEST_F(DetectionSteps, MixUpBlendsThePixelsAndKeepsTheBoxesOfBoth) {
  Writer writer(folder / "b.lmdb", {{Field::image(), Field::boxes()}});
  for (const int grey : {0, 200}) {
    const auto left = static_cast<float>(grey) / 100;
    writer.add({"",
                {{"image", encode_png(Array::of(Bytes(64, grey), {8, 8, 1}))},
                 {"boxes", Array::of(std::vector<float>{left, 0, 5, 5}, {1, 4})}}});
  }
  writer.commit();
  std::set<std::pair<int, int>> seen;
  for (const Batch& batch :
       Loader(Dataset::open(folder / "b.lmdb"), Pipeline({MixUp{.alpha = 1e6}}),
              {.seed = 0, .iterations = Iterations{0, 30}})) {
    const auto boxes = batch.fields.at("boxes").values<float>();
    ASSERT_EQ(boxes.size(), 8);
    seen.emplace(boxes[0] + boxes[4], batch.images.values<std::uint8_t>()[0]);
  }
  EXPECT_THAT(seen, ElementsAre(std::pair(0, 0), std::pair(2, 100), std::pair(4, 200)));
  EXPECT_THAT([&] { third_through({MixUp{}}); }, fails_with<UsageError>("copy_paste"));
}

TEST_F(DetectionSteps, CopyPasteTakesWhatItCoversOutOfTheOtherMasks) {
  const Pipeline pipeline({Resize{64, 48}, CopyPaste{.share = 1, .max_cover = 1}, FormatMasks{}});
  std::size_t pasted = 0;
  for (const Batch& batch : Loader(shapes, pipeline, {.seed = 0, .keep_records = true})) {
    const auto masks = batch.fields.at("masks").values<std::uint8_t>();
    std::vector<int> owners(64 * 48);
    for (std::size_t at = 0; at < masks.size(); ++at) owners[at % owners.size()] += masks[at];
    EXPECT_THAT(owners, Each(testing::Le(1)));
    pasted += masks.size() / owners.size() - (batch.indices[0] + 1) % 4;
  }
  EXPECT_GT(pasted, 3);
}

TEST_F(DetectionSteps, ABalancedCropTriesAgainWhileOneClassFillsIt) {
  const auto unbalanced_of = [&](int trials) {
    int count = 0;
    for (const Batch& batch :
         Loader(shapes, Pipeline({BalancedCrop{12, 12, 0.75, trials}}),
                {.seed = 0, .order = {.indices = {2}}, .iterations = Iterations{0, 40}})) {
      const auto values = batch.fields.at("segmentation").values<std::int64_t>();
      for (const int value : {0, 1, 2, 3})
        count += std::ranges::count(values, value) >= 108 ? 1 : 0;
    }
    return count;
  };
  EXPECT_GT(unbalanced_of(0), 15);
  EXPECT_EQ(unbalanced_of(100), 0);
}

TEST_F(DetectionSteps, ASegmentationGetsOtherValuesAndAnyValueToIgnore) {
  const Step ignore = FormatMasks{.instances = false, .segmentation_fill = -100};
  const auto mapped = [&](const MapSegmentation& map) {
    return classes_in(third_through({map, ignore}));
  };
  EXPECT_THAT(mapped({SegmentationScheme::ReduceZeroLabel}), ElementsAre(-100, 0, 1, 2));
  EXPECT_THAT(mapped({SegmentationScheme::Binary, {3}}), ElementsAre(-100, 0, 1));
  EXPECT_THAT(mapped({SegmentationScheme::Cityscapes}), ElementsAre(-100));
  EXPECT_THAT(mapped({.replace = {{1, 9}, {2, 9}}}), ElementsAre(0, 3, 9));
  EXPECT_THAT(classes_in(third_through({Pad{2}, ignore})), ElementsAre(-100, 0, 1, 2, 3));
  EXPECT_THAT([] { Pipeline({MapSegmentation{.ignore = {1}, .replace = {{1, 2}}}}); },
              fails_with<UsageError>("twice"));
}

TEST_F(DetectionSteps, PaddingIsZeroAfterNormalisingAndHasAMask) {
  for (const MemoryFormat format : {MemoryFormat::ChannelsFirst, MemoryFormat::ChannelsLast}) {
    const Batch batch = third_through(
        {Resize{20, 9}, PadToStride{}, FormatPadding{.pixel_mask = true}, Normalize{{-0.5}, {1}}},
        {.memory_format = format});
    const auto values = batch.images.values<float>();
    const auto* mask = static_cast<const bool*>(batch.fields.at("pixel_mask").data.get());
    const Shape& strides = batch.images.strides;
    for (int at = 0; at < 3 * 32 * 32; ++at) {
      const int x = at % 32;
      const int y = at / 32 % 32;
      const bool inside = x < 20 && y < 9;
      ASSERT_EQ(values[at / 1024 * strides[1] + y * strides[2] + x * strides[3]] != 0, inside);
      ASSERT_EQ(mask[32 * y + x], inside);
    }
  }
}

TEST_F(DetectionSteps, BatchesThatWorkersFinishTogetherAreTheSameForAnyNumber) {
  const Pipeline pipeline({RandomShortSide{{30, 40, 50}}, FormatMasks{}, PadToStride{8}});
  const auto masks_and_images = [&](int workers) {
    std::vector<Bytes> all;
    for (const Batch& batch :
         Loader(shapes, pipeline,
                {.batch_size = 7, .seed = 0, .workers = workers, .iterations = Iterations{0, 6}})) {
      const auto masks = batch.fields.at("masks").values<std::uint8_t>();
      all.emplace_back(masks.begin(), masks.end());
      all.push_back(contents(batch).second);
    }
    return all;
  };
  EXPECT_TRUE(masks_and_images(0) == masks_and_images(5));
}

TEST_F(DetectionSteps, ADamagedPartnerIsNamedOrPassedOver) {
  damage(folder / "a.lmdb", "shapes-1", 300);
  const Dataset damaged = Dataset::open(folder / "a.lmdb");
  const Pipeline pipeline({Mosaic{64, 64}});
  const std::vector<std::size_t> healthy{0, 2, 3, 4, 5, 6};
  EXPECT_THAT([&] { Fetcher(damaged, pipeline, {.seed = 0}).fetch(healthy, 0); },
              fails_with<DataError>("record 1"));
  Loader loader(damaged, pipeline,
                {.shuffle = true,
                 .seed = 0,
                 .iterations = Iterations{0, 30},
                 .on_error = OnError::Skip,
                 .keep_records = true,
                 .on_warning = [](const std::string& /*warning*/) {}});
  for (const Batch& batch : loader) EXPECT_FALSE(sources_of(batch.records[0]).contains(1));
  EXPECT_THAT(loader.stats().skipped, ElementsAre(1));
}

}  // namespace
}  // namespace stoker::test
