// These run on a real GPU, and on the stand-in in tests/gpu/stand_in. So they compute on the host,
// and give the GPU only copies and sleeps.

#include <ATen/cuda/Sleep.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>
#include <torch/cuda.h>

#include <future>
#include <thread>

#include "base/clock.h"
#include "gpu/stand_in/controls.h"
#include "support/batches.h"
#include "torch/fixture.h"
#include "torch/tensors.h"

/// One of the stand-in's controls, or null on a real GPU.
#define STAND_IN(name) \
  reinterpret_cast<decltype(&stand_in_##name)>(dlsym(RTLD_DEFAULT, "stand_in_" #name))

namespace stoker::test {
namespace {

namespace device_memory = c10::cuda::CUDACachingAllocator;

class Gpu : public Torch {
 protected:
  void SetUp() override {
    if (!torch::cuda::is_available()) GTEST_SKIP() << "there is no CUDA device";
    if (const auto load_operators = STAND_IN(load_operators)) load_operators();
  }

  static c10::Stream new_stream() { return c10::cuda::getStreamFromPool(); }
  /// Keeps the current stream busy for about this long, at 2 GHz.
  static void keep_busy(int milliseconds) {
    at::cuda::sleep(std::int64_t{2'000'000} * milliseconds);
  }
  /// Does the same to each stream that a loader may upload on.
  static void delay_uploads(int milliseconds) {
    for (int i = 0; i < 32; ++i) {
      const c10::StreamGuard guard(c10::cuda::getStreamFromPool(/*isHighPriority=*/true));
      keep_busy(milliseconds);
    }
  }
  static TorchBatch take(TorchLoader& loader) { return loader.next().value_or(TorchBatch{}); }
  static torch::Tensor joined_on_host(std::vector<torch::Tensor> parts) {
    torch::cuda::synchronize();
    for (torch::Tensor& part : parts) part = part.cpu();
    return torch::cat(parts);
  }
  /// The next batch is then uploaded during the step before it.
  static void let_workers_get_ahead() {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }

  void expect_the_cpus_batches(LoaderOptions options) const {
    for (const DType dtype : {DType::UInt8, DType::Float32, DType::Float16, DType::BFloat16}) {
      for (const MemoryFormat format : {MemoryFormat::ChannelsFirst, MemoryFormat::ChannelsLast}) {
        options.dtype = dtype;
        options.memory_format = format;
        options.device = torch::kCPU;
        const auto wanted = images(options);
        options.device = torch::kCUDA;
        const auto got = images(options);
        EXPECT_TRUE(torch::cat(got).equal(torch::cat(wanted))) << name_of(dtype);
        EXPECT_EQ(got[0].strides(), wanted[0].strides());
      }
    }
  }

  /// The most device memory that `loop` needs, with the blocks that wait to be reused.
  template <class Loop>
  double peak_in_batches(const Loop& loop) const {
    const auto loader = make_loader(
        dataset, pipeline, {.batch_size = 8, .dtype = DType::BFloat16, .device = torch::kCUDA});
    const auto batch_bytes = static_cast<double>(take(*loader).data.nbytes());
    torch::cuda::synchronize();
    device_memory::emptyCache();
    device_memory::resetPeakStats(0);
    for (int epoch = 0; epoch < 6; ++epoch) loop(*loader);
    torch::cuda::synchronize();
    return static_cast<double>(device_memory::getDeviceStats(0).active_bytes[0].peak) / batch_bytes;
  }
};

TEST_F(Gpu, BatchesEqualTheCpusInEveryDtypeAndLayout) {
  expect_the_cpus_batches({.batch_size = 7,
                           .shuffle = true,
                           .on_warning = [](const std::string& text) { ADD_FAILURE() << text; }});
}

TEST_F(Gpu, PaddingIsZeroAfterNormalisingAsOnTheCpu) {
  pipeline = pipeline.with(steps::PadToStride{128}).with(steps::FormatPadding{});
  expect_the_cpus_batches({.batch_size = 7});
}

TEST_F(Gpu, ClipsOfCamerasOfUnlikeSizesEqualTheCpus) {
  const Pipeline clips({steps::Clip{3}, steps::RandomScale{}, steps::Normalize{}});
  const auto first_batch = [&](torch::Device device) {
    const auto loader = make_loader(fs::path(STOKER_FIXTURES) / "v3/sequences.lmdb", clips,
                                    {.batch_size = 3, .seed = 0, .device = device});
    return take(*loader);
  };
  const TorchBatch wanted = first_batch(torch::kCPU);
  const TorchBatch got = first_batch(torch::kCUDA);
  for (const char* camera : {"top", "wrist"}) {
    EXPECT_EQ(got[camera].dim(), 5);
    EXPECT_TRUE(wanted[camera].eq(0).any().item<bool>());
    EXPECT_TRUE(joined_on_host({got[camera]}).equal(wanted[camera])) << camera;
  }
}

TEST_F(Gpu, AKernelThatDoesNotRunIsReplacedWithOneWarning) {
  const auto refuse_kernel = STAND_IN(refuse_kernel);
  if (refuse_kernel == nullptr) GTEST_SKIP() << "only the stand-in can refuse the kernel";
  refuse_kernel(cudaErrorNoKernelImageForDevice);
  std::vector<std::string> warnings;
  expect_the_cpus_batches(
      {.batch_size = 7, .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_EQ(warnings.size(), 6);  // one from each loader of floats
  EXPECT_THAT(warnings, testing::Each(testing::HasSubstr("CMAKE_CUDA_ARCHITECTURES")));
  EXPECT_LE(peak_in_batches([](TorchLoader& loader) {
              for ([[maybe_unused]] auto& batch : loader) keep_busy(10);
            }),
            6);

  const auto strict = make_loader(
      dataset, pipeline,
      {.device = torch::kCUDA, .on_warning = [](const std::string& text) { throw Error(text); }});
  EXPECT_THROW(strict->next(), Error);
  EXPECT_THAT(take(*strict).indices, testing::ElementsAre(0));

  refuse_kernel(cudaErrorInsufficientDriver);
  images({.batch_size = 40, .device = torch::kCUDA, .on_warning = [&](const std::string& text) {
            warnings = {text};
          }});
  EXPECT_THAT(warnings, testing::ElementsAre(testing::HasSubstr("nvcc that is no newer")));
  refuse_kernel(cudaSuccess);
}

TEST_F(Gpu, TheTargetIsTheUploadedFieldItself) {
  const Dataset shapes = make_shapes(folder / "b.lmdb", 4);
  TorchLoader on_gpu(shapes, {}, {.batch_size = 4, .device = torch::kCUDA});
  TorchLoader on_cpu(shapes, {}, {.batch_size = 4});
  const TorchBatch batch = take(on_gpu);
  ASSERT_TRUE(batch.target.defined() && batch.target.is_cuda());
  EXPECT_TRUE(batch.target.is_same(batch.fields.at("segmentation")));
  EXPECT_TRUE(batch.target.cpu().equal(take(on_cpu).fields.at("segmentation")));
}

TEST_F(Gpu, ALoadersDeviceMemoryServesTheNextLoader) {
  const auto reserved_after_a_loader = [&] {
    images({.batch_size = 8, .device = torch::kCUDA});
    torch::cuda::synchronize();
    return device_memory::getDeviceStats(0).reserved_bytes[0].current;
  };
  device_memory::emptyCache();
  const std::int64_t first = reserved_after_a_loader();
  for (int loader = 0; loader < 3; ++loader) EXPECT_EQ(reserved_after_a_loader(), first);
}

TEST_F(Gpu, TheNormalizationFollowsANewPipeline) {
  const auto refuse_kernel = STAND_IN(refuse_kernel);
  const std::vector<Pipeline> changes{
      presets::imagenet_eval(20).with(steps::Normalize{{0.1F}, {0.7F}}),
      Pipeline({steps::Resize{9, 7}}), pipeline};
  for (const bool by_operators : {true, false}) {
    if (refuse_kernel != nullptr)
      refuse_kernel(by_operators ? cudaErrorNoKernelImageForDevice : cudaSuccess);
    int warnings = 0;
    TorchLoader on_gpu(dataset, pipeline,
                       {.batch_size = 4,
                        .seed = 0,
                        .device = torch::kCUDA,
                        .on_warning = [&](const std::string& /*text*/) { ++warnings; }});
    TorchLoader on_cpu(dataset, pipeline, {.batch_size = 4, .seed = 0});
    for (std::size_t step = 0; step < 8; ++step) {
      let_workers_get_ahead();
      const torch::Tensor got = take(on_gpu).data.cpu();
      const torch::Tensor wanted = take(on_cpu).data;
      EXPECT_TRUE(got.dtype() == wanted.dtype() && got.equal(wanted)) << step;
      if (step % 2 == 0) continue;
      for (TorchLoader* loader : {&on_gpu, &on_cpu}) loader->set_pipeline(changes[step / 2 % 3]);
    }
    EXPECT_LE(warnings, 1);
  }
}

TEST_F(Gpu, HostBatchesArePinned) {
  Loader loader(dataset, pipeline, {.batch_size = 4}, host_allocator(resolve(torch::kCUDA)));
  EXPECT_TRUE(to_torch(loader.begin()->images).is_pinned());
  EXPECT_TRUE(
      TorchDataset(dataset, pipeline).map(PinnedStack()).get_batch({0, 1}).data.is_pinned());
  EXPECT_TRUE(
      TorchBatchDataset(dataset, pipeline, {}, torch::kCUDA).get_batch({0, 1}).data.is_pinned());
}

TEST_F(Gpu, NoUploadComesFromPageableMemory) {
  const auto pageable_uploads = STAND_IN(pageable_uploads);
  if (pageable_uploads == nullptr) GTEST_SKIP() << "only the stand-in counts them";
  const std::int64_t before = pageable_uploads();
  images({.batch_size = 4, .device = torch::kCUDA});
  EXPECT_EQ(pageable_uploads(), before);
  torch::zeros(1).to(torch::kCUDA);
  EXPECT_EQ(pageable_uploads(), before + 1);
}

TEST_F(Gpu, TheConsumerWaitsForASlowUpload) {
  LoaderOptions options{.batch_size = 4, .shuffle = true, .seed = 5, .dtype = DType::UInt8};
  const std::vector<torch::Tensor> wanted = images(options);
  options.device = torch::kCUDA;
  const auto loader = make_loader(dataset, pipeline, options);
  for (std::size_t i = 0; i < 4; ++i) {
    delay_uploads(50);
    EXPECT_TRUE(take(*loader).data.cpu().equal(wanted[i])) << i;
  }
}

TEST_F(Gpu, ABusyConsumerOnChangingStreamsGetsTheRightPixels) {
  const torch::Tensor wanted = torch::cat(images({.batch_size = 2}));
  const std::array streams{new_stream(), new_stream()};
  const auto loader =
      make_loader(dataset, pipeline, {.batch_size = 2, .seed = 0, .device = torch::kCUDA});
  std::vector<torch::Tensor> copies;
  for (std::size_t i = 0; i < loader->size(); ++i) {
    const c10::StreamGuard guard(streams[i % 2]);
    const TorchBatch batch = take(*loader);
    keep_busy(20);  // the batch is dropped long before the GPU reads it
    copies.push_back(batch.data.clone());
  }
  EXPECT_TRUE(joined_on_host(copies).equal(wanted));
}

TEST_F(Gpu, UploadsOverlapWithTheConsumersWork) {
  const std::vector<torch::Tensor> wanted = images({.batch_size = 8});
  const auto loader =
      make_loader(dataset, pipeline, {.batch_size = 8, .seed = 0, .device = torch::kCUDA});
  for (auto& batch : *loader) batch.data.cpu();  // fills the allocators' caches, which can block
  loader->set_epoch(0);
  const c10::Stream busy = new_stream();
  {
    const c10::StreamGuard guard(busy);
    keep_busy(3000);
    loader->next();
  }
  const c10::StreamGuard guard(new_stream());
  EXPECT_TRUE(take(*loader).data.cpu().equal(wanted[1]));
  EXPECT_FALSE(busy.query());
  torch::cuda::synchronize();
}

TEST_F(Gpu, DeviceMemoryStaysWithinSixBatches) {
  const auto never_synchronises = [](TorchLoader& loader) {
    for ([[maybe_unused]] auto& batch : loader) keep_busy(20);
  };
  const auto only_peeks = [](TorchLoader& loader) {
    for (int step = 0; step < 5; ++step) {
      const TorchBatch batch = *loader.begin();
      keep_busy(20);
    }
  };
  const auto changes_streams = [](TorchLoader& loader) {
    loader.set_epoch(loader.epoch() + 1);
    for (std::size_t step = 0; step < loader.size(); ++step) {
      const c10::StreamGuard guard(new_stream());
      const TorchBatch batch = take(loader);
      keep_busy(60);
    }
  };
  EXPECT_LE(peak_in_batches(never_synchronises), 6);
  EXPECT_LE(peak_in_batches(only_peeks), 6);
  EXPECT_LE(peak_in_batches(changes_streams), 6);
}

TEST_F(Gpu, WaitingForTheGpuIsNoDataWait) {
  const auto loader = make_loader(dataset, pipeline, {.batch_size = 4, .device = torch::kCUDA});
  for ([[maybe_unused]] auto& batch : *loader) keep_busy(1);
  const LoaderStats before = loader->stats();
  for ([[maybe_unused]] auto& batch : *loader) keep_busy(100);
  const LoaderStats after = loader->stats();
  EXPECT_GT(after.step_seconds - before.step_seconds, 0.5);
  EXPECT_LT(after.wait_seconds - before.wait_seconds, after.step_seconds - before.step_seconds);
  torch::cuda::synchronize();
}

TEST_F(Gpu, TheBatchUploadedAheadIsNotCountedAndGoesToNoOtherLoop) {
  const std::vector<torch::Tensor> wanted = images({.batch_size = 8, .dtype = DType::UInt8});
  const auto loader =
      make_loader(dataset, pipeline,
                  {.batch_size = 8, .seed = 0, .dtype = DType::UInt8, .device = torch::kCUDA});
  let_workers_get_ahead();
  std::size_t taken = 0;
  for (auto& batch : *loader) {
    EXPECT_TRUE(batch.data.cpu().equal(wanted.at(taken)));
    EXPECT_EQ(loader->stats().batches, 2 * taken + 1);
    if (++taken == 1) {
      EXPECT_EQ(loader->checkpoint().position(), 8);
    }
    EXPECT_TRUE(loader->begin()->target.cpu().equal(torch::arange(8)));
  }
  EXPECT_EQ(taken, 5);
}

TEST_F(Gpu, AnErrorWaitsForItsTurn) {
  damage(folder / "a.lmdb", "image-1.jpg", 300);
  const auto loader =
      make_loader(Dataset::open(folder / "a.lmdb"), pipeline, {.device = torch::kCUDA});
  let_workers_get_ahead();
  EXPECT_EQ(take(*loader).target.cpu().item<std::int64_t>(), 0);
  EXPECT_THROW(loader->next(), DataError);
  EXPECT_EQ(take(*loader).target.cpu().item<std::int64_t>(), 2);
}

TEST_F(Gpu, ThreadsThatShareALoaderGetEachBatchOnce) {
  const std::vector<torch::Tensor> wanted = images({.batch_size = 1});
  // LibTorch makes its pool of events at its first use, behind a guard that TSan cannot see.
  images({.batch_size = 1, .device = torch::kCUDA});
  const auto loader =
      make_loader(dataset, pipeline, {.batch_size = 1, .seed = 0, .device = torch::kCUDA});
  const auto count_right_batches = [&] {
    const c10::StreamGuard guard(new_stream());
    int right = 0;
    while (const std::optional<TorchBatch> batch = loader->next())
      right += batch->data.cpu().equal(wanted.at(batch->indices[0])) ? 1 : 0;
    return right;
  };
  std::future<int> other = std::async(std::launch::async, count_right_batches);
  const int own = count_right_batches();
  EXPECT_EQ(own + other.get(), 40);
}

TEST_F(Gpu, BatchesOfViewsResumeFromACheckpoint) {
  const Pipeline views(
      {steps::Views{{{steps::RandomResizedCrop{16, 16}}, {steps::RandomResizedCrop{8, 8}}}},
       steps::Normalize{}});
  auto on_gpu = make_loader(dataset, views, {.batch_size = 4, .device = torch::kCUDA});
  auto on_cpu = make_loader(dataset, views, {.batch_size = 4});
  for (int step = 0; step < 5; ++step) {
    on_cpu->restore(on_gpu->checkpoint());
    const TorchBatch got = take(*on_gpu);
    const TorchBatch wanted = take(*on_cpu);
    EXPECT_TRUE(got.views.at(0).is_same(got.data));
    for (const std::size_t view : {0, 1})
      EXPECT_TRUE(got.views.at(view).cpu().equal(wanted.views.at(view)));
  }
}

TEST_F(Gpu, ABatchUploadedDuringInferenceCanBeTrainedOn) {
  const auto loader = make_loader(dataset, pipeline, {.batch_size = 4, .device = torch::kCUDA});
  let_workers_get_ahead();
  {
    const c10::InferenceMode inference;
    loader->next();
  }
  const TorchBatch batch = take(*loader);
  EXPECT_FALSE(batch.data.is_inference());
  EXPECT_FALSE(batch.target.is_inference());
}

TEST_F(Gpu, WorkersLeaveAGraphCaptureAlone) {
  std::atomic<bool> capturing = false;
  const auto wait_for_capture = steps::Custom{[&](Sample& /*sample*/) {
    while (!capturing) std::this_thread::yield();
  }};
  // The allocator has an event to query when a block was freed after a copy.
  host_tensor(resolve(torch::kCUDA), {1}, torch::kUInt8).to(torch::kCUDA, /*non_blocking=*/true);
  const auto loader =
      make_loader(dataset, Pipeline({wait_for_capture}), {.workers = 1, .device = torch::kCUDA});

  const c10::cuda::CUDAStream stream = c10::cuda::getStreamFromPool();
  EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  capturing = true;
  EXPECT_TRUE(eventually([&] { return loader->stats().copy_seconds > 0; }));
  std::async(std::launch::async, [&] {
    TorchDataset(dataset, pipeline).map(PinnedStack()).get_batch({0, 1});
  }).get();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  cudaGraphDestroy(graph);
  EXPECT_EQ(take(*loader).size(), 1);
}

TEST_F(Gpu, TheStepTimerCountsTheGpusTime) {
  keep_busy(1);
  StepTimer timer(torch::kCUDA);
  keep_busy(1000);
  timer.lap(StepTimer::Phase::Forward);
  timer.lap(StepTimer::Phase::DataWait);
  EXPECT_GT(timer.figures(StepTimer::Phase::Forward).share, 0.9);
}

TEST_F(Gpu, NoOtherDeviceGetsAContext) {
  if (torch::cuda::device_count() < 2) GTEST_SKIP() << "it needs two CUDA devices";
  const auto use_only_the_second = [&] {
    const torch::Device second(torch::kCUDA, 1);
    const auto loader = make_loader(dataset, pipeline, {.batch_size = 8, .device = second});
    StepTimer timer(second);
    for (auto& batch : *loader) {
      timer.lap(StepTimer::Phase::DataWait);
      EXPECT_EQ(batch.data.get_device(), 1);
    }
    timer.report();
    TorchDataset(dataset, pipeline).map(PinnedStack(second)).get_batch({0, 1});
  };
  const auto exit_with_first_devices_state = [&] {
    use_only_the_second();
    fs::remove_all(folder.path());
    std::_Exit(HasFailure() || at::detail::getCUDAHooks().hasPrimaryContext(0) ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, which has used no GPU
  EXPECT_EXIT(exit_with_first_devices_state(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace stoker::test
