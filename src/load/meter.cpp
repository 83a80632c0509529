#include "load/meter.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"

namespace stoker {
namespace {

constexpr double kFade = 0.9;
constexpr double kHeadroom = 1.25;

double work_in(const LoaderStats& stats) {
  return stats.read_seconds + stats.decode_seconds + stats.augment_seconds + stats.copy_seconds;
}

}  // namespace

Meter::Meter(const LoaderOptions& options)
    : trace_path_(options.trace), on_warning_(options.on_warning) {
  if (trace_path_.empty()) return;
  trace_.open(trace_path_);
  if (!trace_)
    throw Error(cat(trace_path_.string(), ": cannot write the trace (", system_message(errno),
                    "); check the path"));
  // A list of events, which viewers also open if the process dies before it is closed.
  trace_ << '['
         << dump_json({{"name", "thread_name"},
                       {"ph", "M"},
                       {"pid", 1},
                       {"tid", 0},
                       {"args", {{"name", "caller"}}}});
}

Meter::~Meter() {
  if (!trace_.is_open()) return;
  trace_ << "]\n";
  trace_.close();
  if (trace_) return;
  const std::string message =
      trace_path_.string() + ": the trace is incomplete; check the free space";
  try {
    warn(on_warning_, message);
  } catch (...) {
    warn({}, message);  // a destructor cannot pass on what the handler throws
  }
}

void Meter::trace(std::size_t thread, const char* name, Clock::time_point start,
                  Clock::time_point end, const WorkCost* cost) {
  if (!trace_.is_open()) return;
  const auto micro = [](Duration span) { return std::round(span.count() * 1e7) / 10; };
  Json event{{"name", name},
             {"ph", "X"},
             {"pid", 1},
             {"tid", thread},
             {"ts", micro(start - origin_)},
             {"dur", micro(end - start)}};
  if (cost != nullptr) {
    event["args"] = {{"read_us", micro(cost->read)},
                     {"fetch_wait_us", micro(cost->fetch_wait)},
                     {"decode_us", micro(cost->decode)},
                     {"copy_us", micro(cost->copy)},
                     {"bytes", cost->bytes}};
  }
  trace_ << ",\n" << dump_json(event);
}

void Meter::worked(std::size_t worker, const char* name, Clock::time_point start,
                   const WorkCost& cost) {
  const auto now = Clock::now();
  const Duration took = now - start;
  stats_.read_seconds += cost.read.count();
  stats_.fetch_wait_seconds += cost.fetch_wait.count();
  stats_.decode_seconds += cost.decode.count();
  stats_.copy_seconds += cost.copy.count();
  stats_.augment_seconds += std::max((took - cost.read - cost.decode - cost.copy).count(), 0.0);
  stats_.bytes_read += cost.bytes;
  recent_work_ += took.count();
  trace(worker, name, start, now, &cost);
}

bool Meter::asked(std::size_t ready) {
  if (asked_at_) return false;
  const auto now = asked_at_.emplace(Clock::now());
  ready_sum_ += ready;
  if (!delivered_at_) return true;
  const double step = Duration(now - *delivered_at_).count();
  stats_.step_seconds += step;
  // One long pause, for an evaluation, must not pass for the usual step.
  recent_step_ += recent_step_ > 0 ? std::min(step, recent_step_) : step;
  trace(0, "step", *delivered_at_, now, nullptr);
  return true;
}

void Meter::delivered(std::size_t samples) {
  const auto now = delivered_at_.emplace(Clock::now());
  const auto since = std::exchange(asked_at_, std::nullopt).value_or(now);
  stats_.wait_seconds += Duration(now - since).count();
  ++stats_.batches;
  stats_.samples += samples;
  recent_work_ *= kFade;
  recent_step_ *= kFade;
  trace(0, "wait", since, now, nullptr);
}

std::size_t Meter::workers_needed(std::size_t most) const {
  if (recent_work_ * kHeadroom >= recent_step_ * static_cast<double>(most)) return most;
  return std::max<std::size_t>(
      static_cast<std::size_t>(std::ceil(recent_work_ * kHeadroom / recent_step_)), 1);
}

bool Meter::newly_starved_by_reads() {
  const double waited = stats_.wait_seconds - at_last_look_.wait_seconds;
  const double passed = waited + stats_.step_seconds - at_last_look_.step_seconds;
  if (starved_ || passed < 2) return false;
  const double read = stats_.read_seconds - at_last_look_.read_seconds;
  // A read from memory takes microseconds, and a seek milliseconds.
  starved_ = waited > passed / 5 && read > (work_in(stats_) - work_in(at_last_look_)) / 2 &&
             read > 1e-3 * static_cast<double>(stats_.samples - at_last_look_.samples);
  at_last_look_ = stats_;
  return starved_;
}

LoaderStats Meter::stats() const {
  LoaderStats stats = stats_;
  stats.queue_depth = static_cast<double>(ready_sum_) /
                      static_cast<double>(std::max<std::uint64_t>(stats.batches, 1));
  return stats;
}

}  // namespace stoker
