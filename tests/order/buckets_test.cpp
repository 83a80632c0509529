#include "base/buckets.h"

#include <cmath>
#include <map>
#include <set>

#include "dataset/dataset_impl.h"
#include "order/order.h"
#include "support/batches.h"

namespace stoker::test {
namespace {

TEST(NearestBucket, GoesByTheLogarithmOfTheRatio) {
  const std::vector<Size> sizes{{64, 64}, {128, 32}, {32, 128}, {96, 64}};
  const auto distance = [&](std::size_t bucket, int width, int height) {
    return std::abs(std::log(1.0 * width / height * sizes[bucket].height / sizes[bucket].width));
  };
  for (int width = 1; width < 200; width += 7) {
    for (int height = 1; height < 200; height += 5) {
      const double least = distance(nearest_bucket(sizes, width, height), width, height);
      for (std::size_t other = 0; other < sizes.size(); ++other)
        ASSERT_LE(least, distance(other, width, height) + 1e-12);
    }
  }
  EXPECT_EQ(nearest_bucket(sizes, 50, 100), 0);  // as near to 1:1 as to 1:4
  EXPECT_EQ(nearest_bucket(sizes, 0, 0), 0);
}

/// The buckets hold 13, 18 and 12 of the records, and the last holds none.
class SizeBuckets : public testing::Test {
 protected:
  using Step = std::vector<std::size_t>;

  LoaderOptions options(std::optional<Tail> tail, Ranks ranks = {}) const {
    return {.batch_size = static_cast<std::size_t>(8 / ranks.world_size),
            .shuffle = true,
            .order = {.bucket_sizes = sizes},
            .ranks = ranks,
            .tail = tail};
  }
  /// Each step's records over all ranks, by position.
  std::vector<Step> steps_of(std::optional<Tail> tail, int world, std::uint64_t epoch = 0) const {
    std::vector<Step> steps(Order(dataset, options(tail, {0, world})).batches());
    for (int rank = 0; rank < world; ++rank) {
      const Order order(dataset, options(tail, {rank, world}));
      EXPECT_EQ(order.batches(), steps.size());
      for (std::size_t number = 0; number < steps.size(); ++number) {
        std::size_t at = rank;
        for (const std::size_t index : order.batch(epoch, number)) {
          steps[number].resize(std::max(steps[number].size(), at + 1));
          steps[number][at] = index;
          at += world;
        }
      }
    }
    return steps;
  }
  std::size_t bucket_of(std::size_t index) const {
    const RecordInfo record = impl_of(dataset).record_info(index);
    return nearest_bucket(sizes, record.width, record.height);
  }
  static std::vector<std::size_t> sizes_of(const std::vector<Step>& steps) {
    std::vector<std::size_t> counts;
    counts.reserve(steps.size());
    for (const Step& step : steps) counts.push_back(step.size());
    return counts;
  }

  TempFolder folder;
  Dataset dataset = make_dataset(folder / "a.lmdb", 43);
  std::vector<Size> sizes{{24, 32}, {32, 32}, {48, 32}, {128, 32}};
};

TEST_F(SizeBuckets, EveryStepHoldsOneBucketOnAnyNumberOfRanks) {
  for (const Tail tail : {Tail::Exact, Tail::Drop, Tail::Pad}) {
    const std::vector<Step> alone = steps_of(tail, 1);
    for (const Step& step : alone) {
      for (const std::size_t index : step) EXPECT_EQ(bucket_of(index), bucket_of(step[0]));
    }
    for (const int world : {2, 8}) EXPECT_EQ(steps_of(tail, world), alone);
    EXPECT_NE(steps_of(tail, 1, 1), alone);
  }
}

TEST_F(SizeBuckets, LeftoversComeLastAndAreShortDroppedOrFilled) {
  const std::vector<Step> exact = steps_of(Tail::Exact, 1);
  ASSERT_THAT(sizes_of(exact), testing::ElementsAre(8, 8, 8, 8, 5, 2, 4));
  std::set<std::size_t> seen;
  for (const Step& step : exact) seen.insert(step.begin(), step.end());
  EXPECT_EQ(seen.size(), 43);

  EXPECT_EQ(steps_of(Tail::Drop, 1), std::vector(exact.begin(), exact.begin() + 4));
  const std::vector<Step> padded = steps_of(Tail::Pad, 1);
  ASSERT_THAT(sizes_of(padded), testing::ElementsAre(8, 8, 8, 8, 8, 8, 8));
  for (std::size_t number = 0; number < padded.size(); ++number) {
    EXPECT_TRUE(std::equal(exact[number].begin(), exact[number].end(), padded[number].begin()));
    EXPECT_EQ(std::set(padded[number].begin(), padded[number].end()).size(), 8);
  }
}

TEST_F(SizeBuckets, ByDefaultLeftoversAreRepeatedOnlyUntilEachRankHasAsMany) {
  EXPECT_THAT(sizes_of(steps_of({}, 2)), testing::ElementsAre(8, 8, 8, 8, 6, 2, 4));
}

TEST_F(SizeBuckets, ADamagedRecordIsReplacedFromItsOwnBucket) {
  const Order::Impl order(dataset.size(), &dataset, options(Tail::Exact));
  std::set<std::size_t> chosen;
  for (std::uint64_t bits = 0; bits < 300; ++bits) chosen.insert(order.replacement(0, 1, bits));
  EXPECT_EQ(chosen.size(), 13);
  for (const std::size_t index : chosen) EXPECT_EQ(bucket_of(index), bucket_of(1));
}

TEST_F(SizeBuckets, WarnOfRecordsThatAreDroppedInEveryEpoch) {
  LoaderOptions large = options(Tail::Drop);
  large.batch_size = 13;
  std::string warnings;
  large.on_warning = [&](const std::string& warning) { warnings += warning; };
  EXPECT_EQ(Order(dataset, large).batches(), 2);
  EXPECT_THAT(warnings, testing::HasSubstr("12 records are in buckets too small"));
}

TEST_F(SizeBuckets, RefuseWhatCannotCompose) {
  const std::map<std::string, OrderOptions> refused{
      {"blocks", {.blocks = BlockOrder{}, .bucket_sizes = sizes}},
      {"weights", {.weights = std::vector(43, 1.0), .bucket_sizes = sizes}},
      {"samples", {.samples = 9, .bucket_sizes = sizes}},
      {"repeats", {.repeats = 2, .bucket_sizes = sizes}},
      {"aspect_buckets", {.aspect_buckets = 2, .bucket_sizes = sizes}},
      {"8x0", {.bucket_sizes = {{8, 0}}}},
      {"twice", {.bucket_sizes = {{8, 4}, {4, 4}, {8, 4}}}},
      {"256", {.bucket_sizes = std::vector<Size>(257, {1, 1})}}};
  for (const auto& entry : refused) {
    EXPECT_THAT([&] { Order(dataset, {.order = entry.second}); },
                fails_with<UsageError>("bucket_sizes", entry.first));
  }
  EXPECT_THAT([&] { Order(dataset, options(Tail::Even)); }, fails_with<UsageError>("even tail"));
  EXPECT_THAT([&] { Order(43, options(Tail::Pad)); }, fails_with<UsageError>("dataset of images"));
  EXPECT_THAT([&] { Order(dataset, options(Tail::Pad)).batch(0, 0, 3); },
              fails_with<UsageError>("multiple of batch_size"));
}

}  // namespace
}  // namespace stoker::test
