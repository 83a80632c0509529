#include "stoker/torch.h"

#include <torch/serialize.h>

#include <thread>

#include "augment/output_format.h"
#include "torch/fixture.h"
#include "torch/normalizer.h"
#include "torch/tensors.h"

namespace stoker::test {
namespace {

TEST_F(Torch, OurLoaderAndTheStockOneShareALoopBodyAndTheirPixels) {
  pipeline = presets::imagenet_eval(33);
  const auto run = [](auto& loader) {
    std::vector<torch::Tensor> all;
    for (auto& batch : *loader) {
      EXPECT_EQ(batch.data.sizes(), (torch::IntArrayRef{10, 3, 33, 33}));
      EXPECT_TRUE(batch.target.equal(torch::arange(10)));
      all.push_back(batch.data);
    }
    return torch::cat(all);
  };
  auto ours = make_loader(dataset, pipeline, {.batch_size = 10, .device = torch::kCPU});
  auto stock = torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      TorchDataset(dataset, pipeline).map(torch::data::transforms::Stack<>()),
      torch::data::DataLoaderOptions(10).workers(3));
  EXPECT_TRUE(run(stock).equal(run(ours)));
}

TEST_F(Torch, ThePipelineAndTheSelectionChangeBetweenEpochs) {
  TorchLoader loader(dataset, pipeline, {.batch_size = 4});
  loader.set_pipeline(presets::imagenet_eval(16));
  loader.set_indices({7, 5});
  EXPECT_EQ(loader.begin()->data.sizes(), (torch::IntArrayRef{2, 3, 16, 16}));
  loader.set_batches({{1, 12, 23}, {4}});
  EXPECT_TRUE(loader.begin()->target.equal(torch::arange(1, 4)));
  loader.reset_selection();
  EXPECT_EQ(loader.size(), 10);
}

TEST_F(Torch, EveryDtypeAndLayoutAgreesWithLibTorchsArithmetic) {
  const torch::Tensor pixels = images({.batch_size = 40, .dtype = DType::UInt8})[0];
  const torch::Tensor mean = torch::tensor({0.485F, 0.456F, 0.406F}).view({3, 1, 1});
  const torch::Tensor deviation = torch::tensor({0.229F, 0.224F, 0.225F}).view({3, 1, 1});
  const torch::Tensor floats = images({.batch_size = 40})[0];
  EXPECT_TRUE(floats.allclose((pixels / 255.0 - mean) / deviation, 0, 1e-6));
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    const torch::Tensor got =
        images({.batch_size = 40, .dtype = dtype, .memory_format = MemoryFormat::ChannelsLast})[0];
    EXPECT_TRUE(got.is_contiguous(torch::MemoryFormat::ChannelsLast));
    EXPECT_TRUE(got.equal(floats.to(to_torch(dtype))));
    EXPECT_TRUE(got.equal(Normalizer(scale_and_bias_of(pipeline), dtype)(pixels)));
  }
}

TEST_F(Torch, PinnedStackStacksInEitherLayout) {
  pipeline = presets::imagenet_eval(33);
  for (const MemoryFormat memory_format :
       {MemoryFormat::ChannelsFirst, MemoryFormat::ChannelsLast}) {
    const auto batch = TorchDataset(dataset, pipeline, {.memory_format = memory_format})
                           .map(PinnedStack())
                           .get_batch({0, 1, 2});
    const torch::Tensor wanted = images({.batch_size = 3, .memory_format = memory_format})[0];
    EXPECT_TRUE(batch.data.equal(wanted));
    EXPECT_EQ(batch.data.strides(), wanted.strides());
    EXPECT_TRUE(batch.target.equal(torch::arange(3)));
  }
  EXPECT_THAT(([&] { TorchDataset(dataset, {}).map(PinnedStack()).get_batch({0, 1}); }),
              fails_with<UsageError>("resize"));
}

TEST_F(Torch, BatchesAreViewsOfLibTorchsOwnBlocks) {
  Loader loader(dataset, pipeline, {.batch_size = 4}, tensor_allocator(torch::kCPU));
  const Batch batch = *loader.begin();
  const torch::Tensor view = to_torch(batch.images);
  EXPECT_EQ(view.data_ptr(), batch.images.data.get());
  EXPECT_TRUE(view.is_alias_of(to_torch(batch.images)));
}

TEST_F(Torch, TheStockLoaderCollatesAsOursDoes) {
  const Dataset shapes = make_shapes(folder / "b.lmdb", 8);
  const Pipeline steps =
      Pipeline({steps::RandomShortSide{{40}}, steps::PadToStride{16}, steps::FormatMasks{}});
  auto ours = make_loader(shapes, steps, {.batch_size = 4});
  auto stock = torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      TorchBatchDataset(shapes, steps), torch::data::DataLoaderOptions(4).workers(2));
  for (int epoch = 0; epoch < 2; ++epoch) {
    ours->set_epoch(epoch);
    for (auto& batch : *stock) {
      const TorchBatch wanted = ours->next().value_or(TorchBatch{});
      EXPECT_TRUE(batch.data.equal(wanted.data));
      for (const char* name : {"boxes", "box_counts", "keypoints", "masks"})
        EXPECT_TRUE(batch.fields.at(name).equal(wanted.fields.at(name))) << name;
    }
    EXPECT_FALSE(ours->next());
  }
}

TEST_F(Torch, ACheckpointGoesThroughTorchSave) {
  auto loader = make_loader(dataset, pipeline, {.batch_size = 4, .shuffle = true});
  loader->next();
  torch::save(loader->checkpoint(), (folder / "loader.pt").string());
  Checkpoint loaded;
  torch::load(loaded, (folder / "loader.pt").string());
  auto again = make_loader(dataset, pipeline, {.batch_size = 4, .shuffle = true});
  again->restore(loaded);
  EXPECT_TRUE(again->begin()->data.equal(loader->next().value_or(TorchBatch{}).data));
}

TEST_F(Torch, APeekLeavesTheLoopAlone) {
  const auto loader = make_loader(dataset, pipeline, {.batch_size = 8});
  std::size_t first = 0;
  for (auto& batch : *loader) {
    ASSERT_EQ(batch.indices[0], first);
    first += 8;
    EXPECT_EQ(loader->begin()->indices[0], 0);
  }
  EXPECT_EQ(first, 40);
}

TEST(StepTimer, NamesThePhaseThatWasMadeSlow) {
  using Phase = StepTimer::Phase;
  for (const auto& [slow, words] : {std::pair{Phase::DataWait, "Data is the limit"},
                                    {Phase::Transfer, "Transfer takes"},
                                    {Phase::Backward, "The model is"}}) {
    StepTimer timer;
    for (int step = 1; step <= 2; ++step) {
      for (const Phase phase : {Phase::DataWait, Phase::Transfer, Phase::Backward}) {
        if (phase == slow) std::this_thread::sleep_for(std::chrono::milliseconds(100 * step));
        timer.lap(phase);
      }
    }
    const StepTimer::Figures figures = timer.figures(slow);
    EXPECT_EQ(figures.count, 2);
    EXPECT_TRUE(figures.min >= 100 && figures.max >= 200 && figures.mean >= 150);
    EXPECT_THAT(timer.report(), testing::HasSubstr(words));
  }
}

TEST_F(Torch, AMissingGpuIsNamed) {
  EXPECT_THAT([&] { make_loader(dataset, pipeline, {.device = torch::Device(torch::kCUDA, 100)}); },
              fails_with<UsageError>("no CUDA device"));
}

}  // namespace
}  // namespace stoker::test
