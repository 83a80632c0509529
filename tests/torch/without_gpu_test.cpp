// The GPU path's logic and arithmetic, run on the CPU. These need no LibTorch.

#include <deque>

#include "augment/output_format.h"
#include "augment/to_float.h"
#include "support/files.h"
#include "support/images.h"
#include "torch/hand_over.h"
#include "torch/normalize_kernel.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;

TEST(NormalizeKernel, GivesTheCpuPathsBits) {
  constexpr std::size_t kImages = 3;
  const Affine affine = affine_of(presets::imagenet_eval());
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
        to_float(canvas, affine, dtype, &wanted[n * canvas.bytes() * size_of(dtype)]);
      }
      const NormalizeJob job{pixels.bytes().data(),
                             got.data(),
                             pixels.size(),
                             canvas.interleaved ? 1 : canvas.pixels(),
                             channels,
                             type,
                             affine};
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
  void on_side_stream(const Work& work) const {
    const std::string before = std::exchange(*stream, "side");
    work();
    *stream = before;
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
struct ModelLoader {
  std::deque<std::uint64_t> numbers;
  bool decoded = true;

  bool ready() const { return decoded && !numbers.empty(); }
  static Checkpoint checkpoint() { return {}; }
  std::optional<Batch> next() {
    if (numbers.empty()) return std::nullopt;
    const std::uint64_t number = numbers.front();
    numbers.pop_front();
    if (number == 0) throw DataError("damaged");
    Batch batch;
    batch.epoch = number;
    return batch;
  }
};

class HandingOver : public testing::Test {
 protected:
  std::vector<std::string> log;
  std::string stream = "A";
  HandOver<ModelGpu> hand_over{{&log, &stream}};
};

TEST_F(HandingOver, UploadsAheadAndBindsToTheStreamThatTakesTheBatch) {
  ModelLoader loader{{1, 2}};
  EXPECT_EQ(hand_over.next(loader), 1);
  stream = "B";
  EXPECT_EQ(hand_over.next(loader), 2);
  EXPECT_EQ(hand_over.next(loader), std::nullopt);
  EXPECT_THAT(log,
              ElementsAre("side: upload 1", "A: wait for side after 'side: upload 1'", "A: use 1",
                          "side: upload 2", "B: wait for side after 'side: upload 2'", "B: use 2"));
}

TEST_F(HandingOver, NeverWaitsForALaterBatch) {
  ModelLoader loader{{1, 2}, false};
  EXPECT_EQ(hand_over.next(loader), 1);
  EXPECT_THAT(loader.numbers, ElementsAre(2));
}

TEST_F(HandingOver, KeepsAnErrorForItsTurn) {
  ModelLoader loader{{1, 0, 3}};
  EXPECT_EQ(hand_over.next(loader), 1);
  EXPECT_THROW(hand_over.next(loader), DataError);
  EXPECT_EQ(hand_over.next(loader), 3);
}

TEST_F(HandingOver, ACheckpointLeavesOutTheBatchTakenAhead) {
  const TempFolder folder;
  Loader loader(make_dataset(folder / "a.lmdb", 8), {}, {.batch_size = 2, .workers = 1});
  struct Waiting {
    Loader& loader;
    bool ready() const { return loader.ready(std::chrono::minutes(1)); }
    std::optional<Batch> next() const { return loader.next(); }
    Checkpoint checkpoint() const { return loader.checkpoint(); }
  } source{loader};
  hand_over.next(source);
  EXPECT_EQ(loader.checkpoint().position(), 4);
  EXPECT_EQ(hand_over.checkpoint(source).position(), 2);
}

TEST_F(HandingOver, ForgetsWhatAnAbandonedEpochLeft) {
  ModelLoader loader{{1, 2, 3, 0, 5}};
  for (const std::uint64_t wanted : {1, 3, 5}) {
    EXPECT_EQ(hand_over.next(loader), wanted);
    hand_over.discard();
  }
}

}  // namespace
}  // namespace stoker::test
