#pragma once

#include <fstream>

#include "batch/sample_maker.h"
#include "stoker/loader.h"

namespace stoker {

/// A loader's figures, its trace, and what follows from them. The loader's mutex guards it.
class Meter {
 public:
  /// Throws Error if the trace cannot be written.
  explicit Meter(const LoaderOptions& options);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

  /// A span of a worker's time, up to now. Workers count from 1; 0 is the caller's thread.
  void worked(std::size_t worker, const char* name, Clock::time_point start, const WorkCost& cost);
  /// The caller wants a batch, and this many are ready. Returns false if it has asked before.
  bool asked(std::size_t ready);
  void delivered(std::size_t samples);

  /// How many threads make a batch in the time that the caller takes for one, with some to spare.
  std::size_t workers_needed(std::size_t most) const;
  /// True once, when the caller has been waiting for slow reads for some time.
  bool newly_starved_by_reads();
  LoaderStats stats() const;

 private:
  void trace(std::size_t thread, const char* name, Clock::time_point start, Clock::time_point end,
             const WorkCost* cost);

  LoaderStats stats_;
  std::uint64_t ready_sum_ = 0;
  std::optional<Clock::time_point> asked_at_;
  std::optional<Clock::time_point> delivered_at_;
  /// Fading sums, per batch.
  double recent_work_ = 0;
  double recent_step_ = 0;
  LoaderStats at_last_look_;
  bool starved_ = false;

  std::filesystem::path trace_path_;
  WarningHandler on_warning_;
  std::ofstream trace_;
  Clock::time_point origin_ = Clock::now();
};

}  // namespace stoker
