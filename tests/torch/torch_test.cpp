// One file, since each that includes LibTorch is slow to compile and to lint.

#include "stoker/torch.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/cuda.h>
#include <torch/serialize.h>

#include <thread>

#include "augment/output_format.h"
#include "support/files.h"
#include "torch/tensors.h"

namespace stoker::test {
namespace {

class Torch : public testing::Test {
 protected:
  /// An epoch's images, on the CPU.
  std::vector<torch::Tensor> images(const LoaderOptions& options) const {
    std::vector<torch::Tensor> batches;
    const auto loader = make_loader(dataset, pipeline, options);
    for (auto& batch : *loader) batches.push_back(batch.data.cpu());
    return batches;
  }

  TempFolder folder;
  Dataset dataset = make_dataset(folder / "a.lmdb", 40);
  Pipeline pipeline = presets::imagenet_train(33);
};

TEST_F(Torch, OurLoaderAndTheStockOneShareALoopBodyAndTheirPixels) {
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
  const torch::Tensor first = run(stock);
  const torch::Tensor second = run(stock);
  EXPECT_FALSE(first.equal(second));
  EXPECT_TRUE(first.equal(run(ours)));
  EXPECT_TRUE(second.equal(run(ours)));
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
    EXPECT_TRUE(got.equal(
        normalize(pixels, scale_and_bias_of(pipeline), dtype)));  // a GPU's way without nvcc
  }
}

TEST_F(Torch, PinnedStackStacksInEitherLayout) {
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
  Loader loader(dataset, pipeline, {.batch_size = 4}, host_allocator(torch::kCPU));
  const Batch batch = *loader.begin();
  const torch::Tensor view = to_torch(batch.images);
  EXPECT_EQ(view.data_ptr(), batch.images.data.get());
  EXPECT_TRUE(view.is_alias_of(to_torch(batch.images)));
}

TEST_F(Torch, TheStockLoaderCollatesAsOursDoes) {
  const Dataset shapes = make_shapes(folder / "b.lmdb", 8);
  const Pipeline steps =
      Pipeline({steps::RandomShortSide{{40, 60}}, steps::PadToStride{16}, steps::FormatMasks{}});
  auto ours = make_loader(shapes, steps, {.batch_size = 4});
  auto stock = torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      TorchBatchDataset(shapes, steps), torch::data::DataLoaderOptions(4).workers(2));
  for (int epoch = 0; epoch < 2; ++epoch) {
    ours->start_epoch();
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

TEST_F(Torch, ANormalizeForFractionsOnBytesIsWarnedOf) {
  const auto warning_for = [&](const FetchOptions& options, double mean, double deviation) {
    testing::internal::CaptureStderr();
    TorchDataset(dataset, {}, options).map(torch::data::transforms::Normalize<>(mean, deviation));
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(warning_for({}, 0.1307, 0.3081), testing::HasSubstr("DType::Float32"));
  EXPECT_EQ(warning_for({.dtype = DType::Float32}, 0.1307, 0.3081), "");
  EXPECT_EQ(warning_for({}, 33.3, 78.6) + warning_for({}, 0, 255), "");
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

class Gpu : public Torch {
 protected:
  void SetUp() override {
    if (!torch::cuda::is_available()) GTEST_SKIP() << "there is no CUDA device";
  }

  static c10::Stream new_stream() {
    return c10::impl::VirtualGuardImpl(torch::kCUDA)
        .getStreamFromGlobalPool(torch::Device(torch::kCUDA, 0));
  }
  /// Queues work that keeps the current stream busy for a good while.
  static void keep_busy(int products) {
    const torch::Tensor matrix = torch::ones({4096, 4096}, torch::kCUDA);
    for (int i = 0; i < products; ++i) matrix.mm(matrix);
  }
};

TEST_F(Gpu, BatchesEqualTheCpusInEveryDtypeAndLayout) {
  for (const DType dtype : {DType::UInt8, DType::Float32, DType::Float16, DType::BFloat16}) {
    for (const MemoryFormat memory_format :
         {MemoryFormat::ChannelsFirst, MemoryFormat::ChannelsLast}) {
      LoaderOptions options{
          .batch_size = 7, .shuffle = true, .dtype = dtype, .memory_format = memory_format};
      const auto wanted = images(options);
      options.device = torch::kCUDA;
      const auto got = images(options);
      EXPECT_TRUE(torch::cat(got).equal(torch::cat(wanted)));
      EXPECT_EQ(got[0].strides(), wanted[0].strides());
    }
  }
}

TEST_F(Gpu, HostBatchesArePinned) {
  Loader loader(dataset, pipeline, {.batch_size = 4}, host_allocator(resolve(torch::kCUDA)));
  EXPECT_TRUE(to_torch(loader.begin()->images).is_pinned());
  EXPECT_TRUE(
      TorchDataset(dataset, pipeline).map(PinnedStack()).get_batch({0, 1}).data.is_pinned());
}

TEST_F(Gpu, ABusyConsumerOnChangingStreamsGetsTheRightPixels) {
  const torch::Tensor wanted = torch::cat(images({.batch_size = 2}));
  const std::array streams{new_stream(), new_stream()};
  const auto loader = make_loader(dataset, pipeline, {.batch_size = 2, .device = torch::kCUDA});
  std::vector<torch::Tensor> copies;
  for (std::size_t i = 0; i < loader->size(); ++i) {
    const c10::StreamGuard guard(streams[i % 2]);
    const TorchBatch batch = loader->next().value_or(TorchBatch{});
    keep_busy(4);  // the batch is dropped long before the GPU reads it
    copies.push_back(batch.data.clone());
  }
  torch::cuda::synchronize();
  EXPECT_TRUE(torch::cat(copies).cpu().equal(wanted));
}

TEST_F(Gpu, UploadsOverlapWithTheConsumersWork) {
  const torch::Tensor wanted = images({.batch_size = 8})[0];
  const auto loader = make_loader(dataset, pipeline, {.batch_size = 8, .device = torch::kCUDA});
  for (auto& batch : *loader) batch.data.cpu();  // fills the allocators' caches, which can block
  const c10::Stream busy = new_stream();
  {
    const c10::StreamGuard guard(busy);
    keep_busy(400);
    loader->set_epoch(0);
    loader->next();
  }
  const c10::StreamGuard guard(new_stream());
  loader->set_epoch(0);
  EXPECT_TRUE(loader->begin()->data.cpu().equal(wanted));
  EXPECT_FALSE(busy.query());
  torch::cuda::synchronize();
}

TEST_F(Gpu, BatchesOfViewsResumeFromACheckpoint) {
  const Pipeline views(
      {steps::Views{{{steps::RandomResizedCrop{16, 16}}, {steps::RandomResizedCrop{8, 8}}}},
       steps::Normalize{}});
  auto on_gpu = make_loader(dataset, views, {.batch_size = 4, .device = torch::kCUDA});
  auto on_cpu = make_loader(dataset, views, {.batch_size = 4});
  for (int step = 0; step < 5; ++step) {
    on_cpu->restore(on_gpu->checkpoint());
    EXPECT_TRUE(on_gpu->next()
                    .value_or(TorchBatch{})
                    .views.at(1)
                    .cpu()
                    .equal(on_cpu->next().value_or(TorchBatch{}).views.at(1)));
  }
}

TEST_F(Gpu, TheStepTimerCountsTheGpusTime) {
  keep_busy(1);
  StepTimer timer(torch::kCUDA);
  keep_busy(200);
  timer.lap(StepTimer::Phase::Forward);
  timer.lap(StepTimer::Phase::DataWait);
  torch::cuda::synchronize();
  EXPECT_GT(timer.figures(StepTimer::Phase::Forward).share, 0.9);
}

TEST_F(Gpu, NoOtherDeviceGetsAContext) {
  const auto& hooks = at::detail::getCUDAHooks();
  if (torch::cuda::device_count() < 2) GTEST_SKIP() << "it needs two CUDA devices";
  if (hooks.hasPrimaryContext(0))
    GTEST_SKIP() << "it needs a process of its own, as ctest gives it";
  {
    const auto loader =
        make_loader(dataset, pipeline, {.batch_size = 8, .device = torch::Device(torch::kCUDA, 1)});
    for (auto& batch : *loader) EXPECT_EQ(batch.data.get_device(), 1);
  }
  EXPECT_FALSE(hooks.hasPrimaryContext(0));
}

}  // namespace
}  // namespace stoker::test
