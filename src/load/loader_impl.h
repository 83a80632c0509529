#pragma once

// A Loader joins the callers' loops (load/loops.h) to the workers (load/batch_queue.h). Its mutex
// is never held while it waits or calls the user's code, so a warning handler, a custom step or a
// signal handler in Python may use the loader.
//
// delivery.cpp hands the batches over, and steering.cpp has the calls that change what comes next.

#include <unistd.h>

#include <set>
#include <thread>

#include "load/loops.h"
#include "load/skip_log.h"
#include "stoker/loader.h"

namespace stoker {

class Loader::Impl {
 public:
  using Iterator = Loops::Iterator;

  Impl(std::shared_ptr<const BatchSpec> spec, const LoaderOptions& options);

  const Dataset& dataset() const { return dataset_; }
  bool in_own_process() const { return getpid() == process_; }
  /// For every call that needs the workers.
  Impl& checked();

  void set_epoch(std::uint64_t epoch);
  void restore(const Checkpoint& checkpoint);
  void set_pipeline(const Pipeline& pipeline);
  /// Changes the order of the loops to come. `call` names the caller's request in a refusal.
  void select(const char* call, const std::function<void(BatchSpec&)>& change);
  Checkpoint checkpoint();
  Checkpoint checkpoint_at_hand();
  std::size_t size();
  std::uint64_t epoch();
  std::uint64_t epoch_at_hand();
  std::optional<std::uint64_t> epoch_to_begin(const Iterator& iterator);
  std::shared_ptr<const Pipeline> pipeline();

  Iterator make_iterator();
  /// The one that serves this thread's call of Loader::next().
  Iterator iterator_of_next();
  bool begin(const Iterator& iterator, std::uint64_t epoch);
  bool ended(const Iterator& iterator);
  bool wait(const Iterator& iterator, std::optional<Clock::time_point> deadline);
  std::shared_ptr<Batch> due(const Iterator& iterator);
  std::shared_ptr<const Batch> following(const Iterator& iterator);
  bool accept(const Iterator& iterator, const Batch& batch);
  int workers() const { return static_cast<int>(queue_.workers()); }
  LoaderStats stats();

 private:
  void give_warning(const std::string& message);
  /// Warns of a stall, and throws ReadError for a read that is overdue.
  void look_after_storage();

  // The rest need the lock.

  /// Makes the next loop start there, and sets the workers to it.
  void jump(RunPoint place, std::optional<Checkpoint> restored = {});
  /// Whether the next loop would go on from a checkpoint without the records that it was taken of.
  bool lacks_selection() const;
  /// Throws UsageError if it would.
  void require_selection() const;
  Checkpoint checkpoint_of(const Pass& pass) const;
  /// The pass's line, which it sets to work on the pass's next batches.
  std::shared_ptr<BatchQueue::Line> line_of(Pass& pass, bool wanted);
  std::shared_ptr<BatchQueue::Result> look(const Pass& pass, std::size_t number) const;
  void take(const Iterator& iterator, bool delivered);
  /// A warning about this batch that was not given yet. Too many skipped records fail the batch.
  std::optional<std::string> next_warning(BatchQueue::Result& result, const Pass& pass);

  const pid_t process_ = getpid();
  /// Without the indices and the weights, which the order has.
  const LoaderOptions options_;
  const Dataset dataset_;
  std::recursive_mutex warning_mutex_;
  /// Pipelines that were replaced. A custom step's destructor is the user's code too, so they are
  /// kept until no batch needs them, and are then freed on a caller's thread without any lock.
  std::vector<std::shared_ptr<const Pipeline>> retired_;
  BatchQueue queue_;

  std::mutex mutex_;
  Loops loops_;
  /// The checkpoint that the last jump came from, if any.
  std::optional<Checkpoint> restored_;
  /// Whether the caller has set or reset a selection, and whether a checkpoint has asked for that.
  bool has_selected_ = false;
  bool awaits_selection_ = false;
  /// The loop of Loader::next(), and the threads that have been told of its end.
  Iterator iterator_of_next_;
  std::set<std::thread::id> told_of_end_;
  SkipLog skipped_;
  StallWarnings stall_warnings_;
  /// A stall looks like starving, which another order would not cure.
  bool has_stalled_ = false;
};

}  // namespace stoker
