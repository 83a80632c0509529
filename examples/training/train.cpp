// The training loop of all three examples.

#include <c10/core/DeviceGuard.h>
#include <torch/cuda.h>
#include <torch/utils.h>

#include <fstream>
#include <iostream>

#include "figures.h"
#include "learner.h"

#ifdef EXAMPLE_WITH_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace example {
namespace {

using stoker::fixed;

/// Since the last call: the GPU's tensors, or the whole process on the CPU.
std::string take_peak_memory(torch::Device device) {
  if (device.is_cuda()) {
#ifdef EXAMPLE_WITH_CUDA
    const auto peak =
        c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).allocated_bytes[0].peak;
    c10::cuda::CUDACachingAllocator::resetPeakStats(device.index());
    return stoker::byte_size(peak);
#else
    return "unknown in a build without the CUDA toolkit";
#endif
  }
  const std::uint64_t peak = stoker::cli::process_memory("VmHWM:");
  std::ofstream("/proc/self/clear_refs") << "5";
  return stoker::byte_size(peak);
}

class Run {
 public:
  Run(const Options& options, torch::Device device)
      : options_(options),
        device_(device),
        group_(device),
        train_(stoker::Dataset::open(options.train)),
        timer_(device) {
    if (train_.size() == 0)
      throw stoker::DataError(options.train + ": it has no records; pack some");
    const auto make = options.kind == Kind::Classifier ? make_classifier_task
                      : options.kind == Kind::Detector ? make_detector_task
                                                       : make_token_task;
    task_ = make(options, train_);
    learner_ = std::make_unique<Learner>(*task_, options, group_, device);
    if (options.val.empty()) return;
    const stoker::Dataset val = stoker::Dataset::open(options.val);
    if (val.schema().classes != train_.schema().classes) {
      throw stoker::DataError(
          options.val + ": its classes differ from the training set's; pack it with --classes " +
          options.train);
    }
    val_.emplace(val,
                 stoker::TorchLoader(val, task_->pipeline(false), loading(options.batch_size)));
  }

  void train(int batch_size) {
    stoker::LoaderOptions wanted = loading(batch_size);
    wanted.shuffle = true;
    wanted.tail = stoker::Tail::Drop;  // batch norm suffers on a tiny batch
    const std::size_t samples =
        stoker::Loader(train_, task_->pipeline(true), {.ranks = {0, 1}, .workers = 0}).size();
    // A set smaller than one step goes round again.
    wanted.order.samples = samples < wanted.batch_size * wanted.ranks.world_size
                               ? wanted.batch_size * wanted.ranks.world_size
                               : 0;
    if (options_.order == "blocks")
      wanted.order.blocks = {static_cast<std::uint64_t>(options_.window_mib * (1 << 20))};
    const std::uint64_t per_epoch =
        stoker::Order(samples, {.batch_size = wanted.batch_size,
                                .order = {.samples = wanted.order.samples},
                                .ranks = wanted.ranks,
                                .tail = wanted.tail})
            .batches();
    const std::uint64_t total = options_.iterations.value_or(options_.epochs * per_epoch);
    wanted.iterations = {.max = total};
    stoker::TorchLoader loader(train_, task_->pipeline(true), wanted);
    const bool saves = !options_.checkpoint.empty() && !options_.model_only;
    if (saves && std::filesystem::exists(options_.checkpoint))
      loader.restore(learner_->load(options_.checkpoint));

    std::uint64_t done = loader.checkpoint().iteration();
    out() << options_.model << " on " << device_ << " in " << options_.precision << ": "
          << train_.size() << " records, " << wanted.ranks.world_size << " ranks, batches of "
          << batch_size << ", up to " << loader.workers() << " workers, from iteration " << done
          << '\n';
    if (done >= total && val_) out() << evaluate() << '\n';
    const auto reused = options_.model_only ? loader.next() : std::nullopt;
    restart_clock();
    timer_.reset();
    while (done < total) {
      const std::optional<stoker::TorchBatch> batch = reused ? reused : loader.next();
      if (!batch) break;
      timer_.lap(stoker::StepTimer::Phase::DataWait);
      learner_->step(*batch, static_cast<double>(++done) / static_cast<double>(total + 1), timer_);
      ++steps_;
      const auto due = [&](std::optional<int> every) {
        return done == total || done % (every ? *every : per_epoch) == 0;
      };
      const bool scores = val_ && !reused && due(options_.eval_every);
      if (scores || due(options_.log_every)) {
        const std::string line = "epoch " + std::to_string((done - 1) / per_epoch + 1) +
                                 "  iteration " + std::to_string(done) + "/" +
                                 std::to_string(total) + "  " + figures(batch_size);
        out() << line << (scores ? "  " + evaluate() : "") << '\n' << std::flush;
        restart_clock();
      }
      if (saves && due(options_.save_every) && group_.is_first())
        learner_->save(options_.checkpoint, loader.checkpoint());
      timer_.skip();
    }
    if (timer_.figures(stoker::StepTimer::Phase::Forward).count > 0) out() << timer_.report();
    if (options_.model_only)
      out() << "batch " << batch_size << "  peak memory: " << take_peak_memory(device_) << '\n';
  }

 private:
  std::ostream& out() { return group_.is_first() ? std::cout : silent_; }

  stoker::LoaderOptions loading(int batch_size) const {
    return {.batch_size = static_cast<std::size_t>(batch_size),
            .seed = options_.seed,
            .ranks = group_.ranks(),
            .workers = options_.workers,
            .memory_format = stoker::MemoryFormat::ChannelsLast,
            .device = device_};
  }

  double waited_ms() const {
    const stoker::StepTimer::Figures waits = timer_.figures(stoker::StepTimer::Phase::DataWait);
    return waits.mean * static_cast<double>(waits.count);
  }
  void restart_clock() {
    waited_before_ = waited_ms();
    steps_ = 0;
    clock_ = {};
  }
  /// Since the clock was restarted. The rate is that of all ranks.
  std::string figures(int batch_size) {
    const std::string learned = learner_->take_figures();  // waits for the GPU
    const double ms = 1000 * clock_.seconds();
    return learned + "  step: " + fixed(ms / steps_, 1) +
           " ms  data wait: " + fixed(100 * (waited_ms() - waited_before_) / ms, 1) +
           "%  ips: " + fixed(1000 * steps_ * batch_size * group_.ranks().world_size / ms, 1);
  }

  std::string evaluate() {
    if (!val_) return {};
    const torch::NoGradGuard no_gradients;
    group_.share_first(task_->model()->buffers());  // each rank has batch statistics of its own
    task_->model()->eval();
    return task_->evaluate(val_->first, val_->second, group_, device_);
  }

  const Options& options_;
  torch::Device device_;
  Group group_;
  stoker::Dataset train_;
  std::optional<std::pair<stoker::Dataset, stoker::TorchLoader>> val_;
  std::unique_ptr<Task> task_;
  std::unique_ptr<Learner> learner_;
  std::ostream silent_{nullptr};

  stoker::StepTimer timer_;
  stoker::cli::Stopwatch clock_;
  double steps_ = 0;
  double waited_before_ = 0;
};

}  // namespace

void train(const Options& options) {
  torch::manual_seed(options.seed);
  at::globalContext().setBenchmarkCuDNN(true);
  if (options.device == "cuda" && !torch::cuda::is_available())
    throw stoker::UsageError("LibTorch finds no CUDA device; use --device cpu");
  const bool cuda = options.device != "cpu" && torch::cuda::is_available();
  const torch::Device device =
      cuda ? torch::Device(torch::kCUDA, static_cast<c10::DeviceIndex>(stoker::Ranks::local_rank() %
                                                                       torch::cuda::device_count()))
           : torch::kCPU;
  const c10::DeviceGuard guard(device);
  Run run(options, device);
  for (const int batch_size :
       options.batch_sizes.empty() ? std::vector{options.batch_size} : options.batch_sizes) {
    try {
      run.train(batch_size);
    } catch (const c10::OutOfMemoryError&) {
      if (options.batch_sizes.empty()) throw;
      std::cout << "batch " << batch_size << "  does not fit in memory\n";
    }
  }
}

}  // namespace example
