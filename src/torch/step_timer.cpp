#include <array>
#include <cmath>
#include <deque>
#include <iomanip>

#include "base/clock.h"
#include "base/errors.h"
#include "gpu_event.h"
#include "tensors.h"

namespace stoker {
namespace {

constexpr std::array<const char*, 6> kPhaseNames{"data wait", "transfer", "forward",
                                                 "loss",      "backward", "optimizer"};

}  // namespace

class StepTimer::Impl {
 public:
  explicit Impl(torch::Device device) : device_(device) { mark({}); }

  /// Ends the time since the last mark.
  void mark(std::optional<Phase> phase) {
    Mark now{phase, Clock::now()};
    if (device_.is_cuda()) {
      now.event =
          std::make_unique<GpuEvent>(current_stream(device_), c10::EventFlag::BACKEND_DEFAULT);
    }
    marks_.push_back(std::move(now));
    collect(false);
  }

  void reset() {
    marks_.clear();
    phases_ = {};
    mark({});
  }

  Figures figures(Phase phase) {
    collect(true);
    const auto total = [](const Figures& one) { return one.mean * static_cast<double>(one.count); };
    double all = 0;
    for (const Figures& one : phases_) all += total(one);
    Figures wanted = phases_.at(static_cast<std::size_t>(phase));
    wanted.share = all > 0 ? total(wanted) / all : 0;
    return wanted;
  }

 private:
  struct Mark {
    std::optional<Phase> phase;
    Clock::time_point time;
    /// Null on the CPU.
    std::unique_ptr<GpuEvent> event{};
  };

  void collect(bool wait) {
    while (marks_.size() > 1) {
      const Mark& end = marks_[1];
      double ms = Duration(end.time - marks_[0].time).count() * 1000;
      if (device_.is_cuda()) {
        if (!wait && !(marks_[0].event->reached() && end.event->reached())) return;
        marks_[0].event->wait();
        end.event->wait();
        ms = marks_[0].event->milliseconds_until(*end.event);
      }
      if (end.phase) {
        Figures& figures = phases_.at(static_cast<std::size_t>(*end.phase));
        figures.min = figures.count == 0 ? ms : std::min(figures.min, ms);
        figures.max = std::max(figures.max, ms);
        figures.mean += (ms - figures.mean) / static_cast<double>(++figures.count);
      }
      marks_.pop_front();
    }
  }

  torch::Device device_;
  std::deque<Mark> marks_;
  std::array<Figures, kPhaseNames.size()> phases_{};
};

StepTimer::StepTimer(const Device& device) : impl_(std::make_unique<Impl>(resolve(device))) {}
StepTimer::StepTimer(StepTimer&&) noexcept = default;
StepTimer& StepTimer::operator=(StepTimer&&) noexcept = default;
StepTimer::~StepTimer() = default;

void StepTimer::lap(Phase phase) { impl_->mark(phase); }
void StepTimer::skip() { impl_->mark({}); }
void StepTimer::reset() { impl_->reset(); }
StepTimer::Figures StepTimer::figures(Phase phase) const { return impl_->figures(phase); }

std::string StepTimer::verdict() const {
  const auto percent = [&](Phase phase) { return std::round(1000 * figures(phase).share) / 10; };
  const double wait = percent(Phase::DataWait);
  if (figures(Phase::DataWait).count == 0)
    return "No data wait was timed; call lap(Phase::DataWait) as each batch arrives.";
  if (wait >= 5)
    return cat("Data is the limit: the loop waits for it ", wait,
               "% of the time. stoker doctor says why.");
  if (percent(Phase::Transfer) >= 10) {
    return cat("Transfer takes ", percent(Phase::Transfer),
               "% of the time. Give the loader the device, and it overlaps the copies.");
  }
  return cat("The model is the limit: the loop waits for data ", wait, "% of the time.");
}

std::string StepTimer::report() const {
  std::ostringstream out;
  out << std::fixed << std::setprecision(2) << "phase        mean ms    min ms    max ms   share\n";
  for (std::size_t i = 0; i < kPhaseNames.size(); ++i) {
    const Figures one = figures(static_cast<Phase>(i));
    if (one.count == 0) continue;
    out << std::left << std::setw(10) << kPhaseNames[i] << std::right << std::setw(10) << one.mean
        << std::setw(10) << one.min << std::setw(10) << one.max << std::setw(7) << 100 * one.share
        << "%\n";
  }
  return out.str() + verdict() + "\n";
}

}  // namespace stoker
