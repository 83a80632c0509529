// Changing a loader's pipeline, records and batches while it lives.

#include <atomic>
#include <map>

#include "support/batches.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using IndexLists = std::vector<std::vector<std::size_t>>;

class Controlling : public testing::TestWithParam<int> {
 protected:
  using Plan = std::function<void(Loader&, std::uint64_t epoch)>;

  Loader make(LoaderOptions options, int size = 8) const {
    options.seed = options.seed.value_or(0);
    options.workers = GetParam();
    options.dtype = DType::UInt8;
    return {dataset, presets::imagenet_train(size), options};
  }
  std::vector<Contents> epoch(std::uint64_t number, const LoaderOptions& options, int size) const {
    Loader loader = make(options, size);
    loader.set_epoch(number);
    return epoch_of(loader);
  }
  static IndexLists indices_of(Loader& loader) {
    IndexLists lists;
    for (const Batch& batch : loader) lists.push_back(batch.indices);
    return lists;
  }

  /// Three epochs by the loop that a user writes.
  static std::vector<Contents> train(Loader& loader, const Plan& plan,
                                     std::vector<std::string>& checkpoints) {
    std::vector<Contents> all;
    for (std::uint64_t epoch = loader.epoch(); epoch < 3; ++epoch) {
      plan(loader, epoch);
      const std::size_t before = all.size();
      const bool is_whole = loader.checkpoint().position() == 0;
      for (const Batch& batch : loader) {
        all.push_back(contents(batch));
        checkpoints.push_back(loader.checkpoint().to_json());
      }
      EXPECT_TRUE(!is_whole || all.size() - before == loader.size());
    }
    return all;
  }
  /// Rank 0's checkpoint of each step takes each of two ranks on from there.
  void expect_resumes(LoaderOptions options, const Plan& plan) const {
    std::vector<std::string> saved;
    for (const int rank : {0, 1}) {
      options.ranks = {rank, 2};
      options.seed = 9;
      Loader unbroken = make(options);
      std::vector<std::string> own;
      const std::vector<Contents> all = train(unbroken, plan, own);
      if (rank == 0) saved = own;
      ASSERT_EQ(own, saved);
      ASSERT_GE(all.size(), 3);
      options.seed = 1;  // the checkpoint's holds
      for (std::size_t step = 0; step < saved.size(); ++step) {
        Loader resumed = make(options);
        resumed.restore(Checkpoint::from_json(saved[step]));
        ASSERT_TRUE(train(resumed, plan, own) == std::vector(all.begin() + step + 1, all.end()))
            << saved[step];
      }
    }
  }

  TempFolder folder;
  Dataset dataset = make_dataset(folder / "a.lmdb", 19);
  const LoaderOptions shuffled{.batch_size = 4, .shuffle = true};
  const IndexLists given{{3, 1, 3}, {18}, {0, 5}, {7, 8, 9, 10}, {2, 4}};
};

INSTANTIATE_TEST_SUITE_P(Workers, Controlling, testing::Values(0, 2));

TEST_P(Controlling, APipelineHoldsFromTheNextBatch) {
  Loader loader = make(shuffled);
  std::vector<Contents> got;
  for (const Batch& batch : loader) {
    got.push_back(contents(batch));
    if (got.size() != 2) continue;
    const Checkpoint before = loader.checkpoint();
    loader.set_pipeline(presets::imagenet_train(12));
    EXPECT_EQ(loader.checkpoint(), before);
  }
  std::vector<Contents> wanted = epoch(0, shuffled, 12);
  std::ranges::copy_n(epoch(0, shuffled, 8).begin(), 2, wanted.begin());
  EXPECT_TRUE(got == wanted);
  EXPECT_TRUE(epoch_of(loader) == epoch(1, shuffled, 12));
  loader.set_pipeline(presets::imagenet_train(16));
  EXPECT_TRUE(epoch_of(loader) == epoch(2, shuffled, 16));
}

TEST_P(Controlling, APipelineReachesInnerAndOuterLoopsAndIterations) {
  LoaderOptions options = shuffled;
  options.iterations = Iterations{4, 9};
  Loader loader = make(options);
  auto outer = ++loader.begin();
  auto inner = loader.begin();
  loader.set_pipeline(presets::imagenet_train(12));
  EXPECT_TRUE(contents(*++inner) == epoch(1, shuffled, 12)[2]);
  EXPECT_TRUE(contents(*++outer) == epoch(1, shuffled, 12)[1]);
}

TEST_P(Controlling, TheDtypeFollowsThePipelineAndABadOneChangesNothing) {
  Loader loader(dataset, Pipeline({steps::Resize{4, 4}}), {.workers = GetParam()});
  EXPECT_EQ(loader.next().value_or(Batch{}).images.dtype, DType::UInt8);
  loader.set_pipeline(presets::imagenet_eval(8));
  EXPECT_THAT([&] { loader.set_pipeline(Pipeline({steps::BoxCrop{}})); },
              fails_with<UsageError>("a.lmdb"));
  const Batch batch = loader.next().value_or(Batch{});
  EXPECT_EQ(batch.images.dtype, DType::Float32);
  EXPECT_THAT(batch.images.shape, ElementsAre(1, 3, 8, 8));
  EXPECT_THAT(batch.indices, ElementsAre(1));
}

TEST_P(Controlling, AnotherThreadMayChangeThePipeline) {
  Loader loader = make(shuffled);
  std::atomic<bool> done = false;
  std::thread changer([&] {
    for (int i = 0; i < 200 && !done; ++i) {
      loader.set_pipeline(presets::imagenet_train(i % 2 == 0 ? 12 : 8));
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
  });
  IndexLists got;
  for (int epoch = 0; epoch < 10; ++epoch)
    std::ranges::copy(indices_of(loader), std::back_inserter(got));
  done = true;
  changer.join();
  Loader undisturbed = make(shuffled);
  IndexLists wanted;
  for (int epoch = 0; epoch < 10; ++epoch)
    std::ranges::copy(indices_of(undisturbed), std::back_inserter(wanted));
  EXPECT_EQ(got, wanted);
}

TEST_P(Controlling, IndicesHoldFromTheNextLoopAndActAsTheOption) {
  const std::vector<std::size_t> indices{5, 1, 1, 18, 7, 9, 3, 2, 11};
  for (const OrderOptions& order : {OrderOptions{},
                                    {.indices = {4, 6, 8, 10, 12}},
                                    {.samples = 14, .repeats = 2},
                                    {.aspect_buckets = 2},
                                    {.bucket_sizes = {{6, 8}, {8, 6}}}}) {
    const LoaderOptions all{.batch_size = 4, .shuffle = true, .order = order};
    LoaderOptions some = all;
    some.order.indices = indices;
    Loader loader = make(all);
    std::vector<Contents> running;
    for (const Batch& batch : loader) {
      running.push_back(contents(batch));
      loader.set_indices(indices);
    }
    EXPECT_TRUE(running == epoch(0, all, 8));
    EXPECT_EQ(loader.size(), make(some).size());
    EXPECT_TRUE(epoch_of(loader) == epoch(1, some, 8));
    EXPECT_TRUE(epoch_of(loader) == epoch(2, some, 8));
    loader.set_epoch(7);
    loader.reset_selection();
    EXPECT_TRUE(epoch_of(loader) == epoch(7, all, 8));
  }
}

TEST_P(Controlling, ASelectionReachesTheFirstLoopAndOneByHand) {
  Loader loader = make({.batch_size = 2});
  loader.set_indices({4, 2, 6});
  EXPECT_THAT(loader.next().value_or(Batch{}).indices, ElementsAre(4, 2));
  loader.set_batches(given);
  EXPECT_THAT(loader.next().value_or(Batch{}).indices, ElementsAre(6));
  EXPECT_FALSE(loader.next());
  EXPECT_EQ(loader.next().value_or(Batch{}).indices, given[0]);
  EXPECT_EQ(loader.epoch(), 1);
}

TEST_P(Controlling, RanksTakeWholeBatchesInTurn) {
  const auto of_rank = [&](int rank, int world, std::optional<Tail> tail) {
    Loader loader = make({.batch_size = 4, .shuffle = true, .ranks = {rank, world}, .tail = tail});
    loader.set_batches(given);
    const IndexLists lists = indices_of(loader);
    EXPECT_EQ(loader.size(), lists.size());
    return lists;
  };
  EXPECT_EQ(of_rank(0, 1, {}), given);
  EXPECT_EQ(of_rank(1, 3, {}), (IndexLists{given[1], given[4]}));
  EXPECT_EQ(of_rank(2, 3, {}), (IndexLists{given[2], given[0]}));
  EXPECT_EQ(of_rank(2, 3, Tail::Exact), (IndexLists{given[2], {}}));
  EXPECT_EQ(of_rank(1, 3, Tail::Drop), IndexLists{given[1]});
  EXPECT_EQ(of_rank(11, 12, Tail::Pad), IndexLists{given[1]});
  EXPECT_EQ(of_rank(0, 12, Tail::Drop), IndexLists{});
}

TEST_P(Controlling, GivenBatchesResumeOnOtherRanksWithTheSamePixels) {
  Loader alone = make({});
  alone.set_batches(given);
  const std::vector<Contents> all = epoch_of(alone);
  Loader before = make({.ranks = {1, 2}});
  before.set_batches(given);
  EXPECT_TRUE(contents(before.next().value_or(Batch{})) == all[1]);
  for (int rank = 0; rank < 3; ++rank) {
    Loader after = make({.ranks = {rank, 3}});
    after.set_batches(given);
    after.restore(before.checkpoint());
    EXPECT_TRUE(epoch_of(after) == std::vector{all[2 + rank]});
  }
}

TEST_P(Controlling, ASelectionForAnEpochWithNoBatchLeftDoesNotSlipIntoTheNext) {
  Loader before = make({});
  before.set_batches(given);
  for (int step = 0; step < 4; ++step) before.next();
  Loader after = make({.ranks = {0, 2}, .tail = Tail::Drop});
  after.restore(before.checkpoint());
  after.set_batches(given);
  EXPECT_EQ(after.epoch(), 0);
  EXPECT_EQ(indices_of(after), IndexLists{});
  EXPECT_EQ(after.begin()->epoch, 1);
}

TEST_P(Controlling, AllResumeAtEveryStep) {
  const Plan resize_and_select = [](Loader& loader, std::uint64_t epoch) {
    loader.set_pipeline(presets::imagenet_train(8 + 2 * static_cast<int>(epoch)));
    if (epoch == 1) loader.set_indices({5, 1, 1, 18, 7, 9, 3, 2, 11, 0, 14});
    if (epoch == 2) loader.set_indices({4, 6, 7, 8, 12, 13, 15});
  };
  const Plan give_batches = [&](Loader& loader, std::uint64_t epoch) {
    IndexLists batches = given;
    batches.insert(batches.begin(), epoch, {epoch, 17});
    loader.set_batches(batches);
  };
  for (const Tail tail : {Tail::Exact, Tail::Drop, Tail::Pad}) {
    LoaderOptions options{.batch_size = 2, .shuffle = true, .tail = tail};
    options.on_warning = [](const std::string& text) { EXPECT_THAT(text, HasSubstr("buckets")); };
    expect_resumes(options, resize_and_select);
    expect_resumes(options, give_batches);
    options.order.bucket_sizes = {{6, 8}, {8, 8}, {8, 6}};
    expect_resumes(options, resize_and_select);
  }
}

TEST_P(Controlling, AMidEpochCheckpointWaitsForItsSelection) {
  const std::vector<std::size_t> indices{5, 1, 18, 7, 9, 3, 2, 11, 0};
  Loader first = make(shuffled);
  first.set_indices(indices);
  first.next();
  const Checkpoint checkpoint = first.checkpoint();
  const Contents second = contents(first.next().value_or(Batch{}));

  Loader loader = make(shuffled);
  loader.restore(checkpoint);
  const auto refusal = fails_with<UsageError>("a.lmdb", "set_indices()", "set_epoch(1)");
  EXPECT_THAT([&] { loader.begin(); }, refusal);
  loader.set_indices({5, 1});
  loader.set_epoch(0);
  EXPECT_THAT([&] { loader.next(); }, refusal);
  loader.set_batches({indices});
  loader.set_pipeline(presets::imagenet_train(8));
  EXPECT_THAT([&] { loader.next(); }, refusal);
  EXPECT_EQ(loader.checkpoint(), checkpoint);
  loader.set_indices(indices);
  EXPECT_TRUE(contents(*loader.begin()) == second);

  loader.restore(checkpoint);
  loader.reset_selection();
  EXPECT_THAT([&] { loader.begin(); }, refusal);
  loader.set_epoch(1);
  EXPECT_TRUE(epoch_of(loader) == epoch(1, shuffled, 8));
}

TEST_P(Controlling, ACheckpointWithoutASelectionHasNoneAndNeedsNone) {
  Loader loader = make(shuffled);
  loader.next();
  loader.set_pipeline(presets::imagenet_train(12));
  loader.set_indices({1, 2, 3, 4, 5, 6});
  const Checkpoint checkpoint = loader.checkpoint();  // of the loop that is running
  EXPECT_THAT(checkpoint.to_json(), testing::Not(HasSubstr("selection")));
  loader.restore(checkpoint);
  EXPECT_THROW(loader.begin(), UsageError);
  loader.reset_selection();
  EXPECT_EQ(epoch_of(loader).size(), 4);
}

TEST_P(Controlling, BucketsResumeOnlyWithTheSameSortingAndStep) {
  const auto with = [&](std::size_t batch_size, std::vector<Size> sizes) {
    return make({.batch_size = batch_size, .order = {.bucket_sizes = std::move(sizes)}});
  };
  Loader loader = with(4, {{6, 8}, {8, 6}});
  loader.next();
  const Checkpoint checkpoint = loader.checkpoint();
  EXPECT_NO_THROW(with(4, {{12, 16}, {16, 12}}).restore(checkpoint));
  EXPECT_THAT(([&] { return with(4, {{8, 8}, {8, 6}}).restore(checkpoint); }),
              fails_with<UsageError>("another order"));
  EXPECT_THAT(([&] { return with(3, {{6, 8}, {8, 6}}).restore(checkpoint); }),
              fails_with<UsageError>("buckets of 4"));
}

TEST_P(Controlling, WhatCannotComposeIsRefusedByName) {
  const std::map<std::string, LoaderOptions> for_both{
      {"weights", {.order = {.weights = std::vector(19, 1.0)}}},
      {"blocks", {.order = {.blocks = BlockOrder{}}}},
      {"iterations", {.iterations = Iterations{}}}};
  std::map<std::string, LoaderOptions> for_batches{
      {"samples", {.order = {.samples = 4}}},
      {"repeats", {.order = {.repeats = 2}}},
      {"aspect_buckets", {.order = {.aspect_buckets = 2}}},
      {"bucket_sizes", {.order = {.bucket_sizes = {{8, 8}}}}},
      {"even tail", {.tail = Tail::Even}}};
  for (const auto& entry : for_both) {
    EXPECT_THAT([&] { make(entry.second).set_indices({1}); },
                fails_with<UsageError>("set_indices", entry.first));
    for_batches.insert(entry);
  }
  for (const auto& entry : for_batches) {
    EXPECT_THAT([&] { make(entry.second).set_batches(given); },
                fails_with<UsageError>("set_batches", entry.first));
  }
  Loader loader = make(shuffled);
  EXPECT_THAT([&] { loader.set_indices({}); }, fails_with<UsageError>("no record"));
  EXPECT_THAT([&] { loader.set_indices({19}); }, fails_with<UsageError>("record 19"));
  EXPECT_THAT([&] { loader.set_batches({}); }, fails_with<UsageError>("no batch"));
  EXPECT_THAT([&] { loader.set_batches({{1}, {}}); }, fails_with<UsageError>("batch 1", "empty"));
  EXPECT_THAT([&] { loader.set_batches({{1, 19}}); }, fails_with<UsageError>("record 19"));
  EXPECT_TRUE(epoch_of(loader) == epoch(0, shuffled, 8));
}

}  // namespace
}  // namespace stoker::test
