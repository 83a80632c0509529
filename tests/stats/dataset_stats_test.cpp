#include "stoker/stats.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

TEST(DatasetStats, CountsWhatTheRecordsHoldForAnyNumberOfWorkers) {
  const TempFolder folder;
  const Dataset shapes = make_shapes(folder / "a.lmdb", 90);
  std::vector<std::uint64_t> boxes(3);
  std::vector<std::size_t> empty;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Array labels = shapes.get(i).get<Array>(fields::kBoxLabels);
    for (const std::int64_t label : labels.values<std::int64_t>()) ++boxes[label];
    if (labels.size() == 0) empty.push_back(i);
  }
  for (const int workers : {0, 1, 5}) {
    const DatasetStats found = stats(shapes, {.workers = workers});
    EXPECT_EQ(found.boxes, boxes[0] + boxes[1] + boxes[2]);
    for (std::size_t label = 0; label < 3; ++label)
      EXPECT_EQ(found.class_counts.at(label).count, boxes[label]);
    EXPECT_EQ(found.notes.at(0).kind, "without_objects");
    EXPECT_EQ(found.notes.at(0).indices, empty);
  }
}

TEST(DatasetStats, NumbersTheRecordsOfASubsetAsTheSubsetDoes) {
  const TempFolder folder;
  const Dataset all = make_dataset(folder / "a.lmdb", 20);
  const DatasetStats found = stats(all.subset({7, 3, 9, 3}), {.against = all.subset({1, 9})});
  ASSERT_EQ(found.problems.size(), 2U);
  EXPECT_THAT(found.problems[0].indices, testing::ElementsAre(3));
  EXPECT_THAT(found.problems[0].originals, testing::ElementsAre(1));
  EXPECT_EQ(found.problems[1].kind, "leaks");
  EXPECT_THAT(found.problems[1].indices, testing::ElementsAre(2));
  EXPECT_THAT(found.problems[1].originals, testing::ElementsAre(1));
  EXPECT_EQ(found.problems[1].examples.at(0).key, "image-9.jpg");
}

TEST(DatasetStats, AnExceptionFromTheProgressCallbackEndsTheWork) {
  const TempFolder folder;
  const Dataset all = make_dataset(folder / "a.lmdb", 200);
  std::size_t last = 0;
  StatsOptions options{.workers = 2};
  options.on_progress = [&](std::size_t done, std::size_t total) {
    last = done;
    if (done == total / 4) throw Interrupted("enough");
  };
  EXPECT_THROW(stats(all, options), Interrupted);
  EXPECT_EQ(last, 50U);
}

}  // namespace
}  // namespace stoker::test
