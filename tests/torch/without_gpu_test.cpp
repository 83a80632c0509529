// The GPU path's logic and arithmetic, run on the CPU. These need no LibTorch.

#include <deque>

#include "augment/output_format.h"
#include "image/kernels/to_float.h"
#include "stoker/detail/loop.h"
#include "support/batches.h"
#include "support/images.h"
#include "torch/hand_over.h"
#include "torch/normalize_kernel.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;

TEST(NormalizeKernel, GivesTheCpuPathsBits) {
  constexpr std::size_t kImages = 3;
  const ScaleAndBias scaling = scale_and_bias_of(presets::imagenet_eval());
  for (const auto& [type, dtype] : {std::pair{FloatType::Float32, DType::Float32},
                                    {FloatType::Float16, DType::Float16},
                                    {FloatType::BFloat16, DType::BFloat16}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const int width = variant % 2 == 0 ? 1 : 13;
      const int channels = variant / 2 % 2 == 0 ? 1 : 3;
      Array pixels = draw_scene(width, 7 * kImages, channels, 1, 255);
      Canvas canvas{pixels.values<std::uint8_t>().data(), width, 7, channels, variant >= 4};
      Bytes wanted(pixels.size() * size_of(dtype) + 64, 0xAB);  // the rest must stay untouched
      Bytes got = wanted;
      for (std::size_t n = 0; n < kImages; ++n, canvas.data += canvas.bytes()) {
        to_float(canvas, scaling, dtype, &wanted[n * canvas.bytes() * size_of(dtype)]);
      }
      const NormalizeJob job{pixels.bytes().data(),
                             got.data(),
                             pixels.size(),
                             canvas.interleaved ? 1 : canvas.pixels(),
                             channels,
                             type,
                             scaling};
      for (std::size_t thread = 0; thread < 256; ++thread) normalize_thread(job, thread);
      EXPECT_TRUE(got == wanted) << variant;
    }
  }
}

/// Writes down what is queued on which stream.
struct ModelGpu {
  using Output = std::uint64_t;
  using Event = std::string;
  std::vector<std::string>* log;
  std::string* stream;

  template <class Work>
  auto on_side_stream(const Work& work) const {
    const std::string before = std::exchange(*stream, "side");
    auto result = work();
    *stream = before;
    return result;
  }
  Output upload(const Batch& batch) const {
    log->push_back(*stream + ": upload " + std::to_string(batch.epoch));
    return batch.epoch;
  }
  Event record() const { return *stream + " after '" + log->back() + "'"; }
  void wait_for(const Event& event) const { log->push_back(*stream + ": wait for " + event); }
  void mark_in_use(Output batch) const {
    log->push_back(*stream + ": use " + std::to_string(batch));
  }
};

/// Gives batches numbered by their `epoch`; 0 stands for one that failed.
struct ModelLoop {
  ModelLoop(std::initializer_list<std::uint64_t> numbers) {
    for (const std::uint64_t number : numbers)
      batches.push_back(std::make_shared<Batch>(Batch{{number}}));
  }

  std::shared_ptr<const Batch> due() {
    if (batches.empty()) return nullptr;
    if (batches.front()->epoch != 0) return batches.front();
    batches.pop_front();
    throw DataError("damaged");
  }
  std::shared_ptr<const Batch> following() const {
    return decoded && batches.size() > 1 && batches[1]->epoch != 0 ? batches[1] : nullptr;
  }
  bool accept(const Batch& /*batch*/) {
    batches.pop_front();
    return true;
  }

  std::deque<std::shared_ptr<const Batch>> batches;
  bool decoded = true;
};

class HandingOver : public testing::Test {
 protected:
  std::vector<std::string> log;
  std::string stream = "A";
  HandOver<ModelGpu> hand_over{{&log, &stream}};
};

TEST_F(HandingOver, UploadsAheadAndBindsToTheStreamThatTakesTheBatch) {
  ModelLoop loop{1, 2};
  EXPECT_EQ(hand_over.next(loop), 1);
  stream = "B";
  EXPECT_EQ(hand_over.next(loop), 2);
  EXPECT_EQ(hand_over.next(loop), std::nullopt);
  EXPECT_THAT(log,
              ElementsAre("side: upload 1", "A: wait for side after 'side: upload 1'", "A: use 1",
                          "side: upload 2", "B: wait for side after 'side: upload 2'", "B: use 2"));
}

TEST_F(HandingOver, NeverWaitsForALaterBatch) {
  ModelLoop loop{1, 2};
  loop.decoded = false;
  EXPECT_EQ(hand_over.next(loop), 1);
  EXPECT_THAT(log, testing::Not(testing::Contains("side: upload 2")));
}

TEST_F(HandingOver, KeepsAnErrorForItsTurn) {
  ModelLoop loop{1, 0, 3};
  EXPECT_EQ(hand_over.next(loop), 1);
  EXPECT_THROW(hand_over.next(loop), DataError);
  EXPECT_EQ(hand_over.next(loop), 3);
}

TEST_F(HandingOver, TheLoaderDoesNotCountTheBatchUploadedAhead) {
  const TempFolder folder;
  Loader loader(make_dataset(folder / "a.lmdb", 8), {}, {.batch_size = 2, .workers = 1});
  detail::Loop loop(loader);
  loop.due();
  ASSERT_TRUE(eventually([&] { return loop.following() != nullptr; }));
  hand_over.next(loop);
  EXPECT_EQ(std::ranges::count(log, "side: upload 0"), 2);
  EXPECT_EQ(loader.checkpoint().position(), 2);
  EXPECT_EQ(loader.stats().batches, 1);
}

TEST_F(HandingOver, GivesNoLoopTheUploadOfAnother) {
  ModelLoop outer{1, 2};
  ModelLoop inner{3, 4};
  EXPECT_EQ(hand_over.next(outer), 1);
  EXPECT_EQ(hand_over.next(inner), 3);
  EXPECT_EQ(hand_over.next(outer), 2);
}

}  // namespace
}  // namespace stoker::test
