#pragma once

// Where each loop over a loader stands, and which of them the checkpoint follows.
//
// Each loop is a Pass with a place of its own. One of them is the main pass: the checkpoint is its
// place, and the next loop comes after it. A loop that begins while the main pass is still running
// is an inner one, such as a peek or an evaluation, and leaves both alone.
//
// An iterator that was merely left lying around looks just like an outer loop that is waiting for
// an inner one. So the main pass gives way once several later loops have gone by while it stood
// still, and takes its role back if it ever moves again.

#include <memory>
#include <vector>

#include "load/batch_queue.h"
#include "stoker/detail/loop.h"

namespace stoker {

/// A point between two batches.
struct Place {
  Cursor cursor{};
  /// The batches before it, over all epochs.
  std::uint64_t iteration = 0;
};

struct Pass {
  std::shared_ptr<const BatchSpec> spec;
  /// Its next batch.
  Place next;
  /// What a checkpoint says. It lies before `next` while the caller handles a failed batch.
  Place counted = next;
  std::uint64_t epoch = next.cursor.epoch;
  /// Passes count from 1 in the order of their beginning. 0: no loop has begun it yet.
  std::uint64_t number = 0;
  /// The batches that it has delivered or failed on.
  std::uint64_t taken = 0;
  bool ended = false;
  /// The checkpoint that it goes on from, if any.
  std::optional<Checkpoint> restored{};
  /// Whether it cannot run, since that checkpoint needs other indices or batches than its spec has.
  bool lacks_selection = false;
  /// Whether Loader::start_epoch() began it.
  bool started_by_hand = false;
  /// Whether it was asked for a second batch as an inner pass.
  bool more_than_a_peek = false;
  std::weak_ptr<detail::Loop::Impl> iterator{};
  std::shared_ptr<BatchQueue::Line> line{};

  /// Whether an iterator can still ask it for a batch.
  bool open() const { return !ended && !iterator.expired(); }
};

struct detail::Loop::Impl {
  /// Null until the first batch is asked for.
  std::shared_ptr<Pass> pass;
  /// Whether only Loop::begin() may give it a pass, since its caller makes each epoch's batches.
  bool begins_when_told = false;
};

/// The passes of one loader. Not thread-safe.
class Loops {
 public:
  /// An iterator's own state, or null for the loop of Loader::next().
  using Iterator = std::shared_ptr<detail::Loop::Impl>;

  /// The first jump() must come before any call that concerns a pass.
  Loops(std::shared_ptr<const BatchSpec> spec, const LoaderOptions& options)
      : iterations_(options.iterations),
        epochs_(options.epochs.value_or(UINT64_MAX)),
        spec_(std::move(spec)) {}

  /// That of the passes to come.
  const std::shared_ptr<const BatchSpec>& spec() const { return spec_; }
  /// The passes that already exist keep theirs.
  void set_spec(std::shared_ptr<const BatchSpec> spec);
  /// Gives each pass, and those to come, this spec with the order that they have, and no line.
  void set_all_but_order(const BatchSpec& spec);

  /// Makes the next loop start at this place.
  Pass& jump(const Place& place);
  /// Begins the next pass for Loader::next().
  Pass& start_by_hand();
  /// Notes that the caller wants the iterator's next batch. This may begin or end its pass.
  Pass& ask(const Iterator& iterator);
  /// The pass that ask() gave last, or for Loader::next() would give. Null if there is none yet.
  Pass* pass_of(const Iterator& iterator) const;
  /// Moves past the next batch, which was delivered or else has failed.
  static void take(Pass& pass, bool delivered);

  Pass& main() const { return *main_; }
  /// Whether the next loop will be the main pass itself, since nothing has come of that.
  bool main_is_unused() const;
  /// Whether ask() would begin a pass for this iterator, which is not null.
  bool would_begin(const Iterator& iterator) const;
  /// Whether the iterator cannot go on until Loop::begin() is called.
  bool needs_begin(const Iterator& iterator) const;
  /// The epoch of the pass that would begin now.
  std::uint64_t next_epoch() const;

  /// The pass that a checkpoint describes.
  const Pass& followed() const;
  /// Whether another loop than that one could as well be the caller's training loop.
  bool in_doubt() const;

  /// Whether the pass has no batch left at this place.
  bool is_over(const Pass& pass, const Place& place) const;
  /// Where the workers stop for this pass. `wanted` says that the caller waits for it.
  Cursor end_of_work(const Pass& pass, bool wanted) const;

 private:
  std::shared_ptr<Pass> begin();
  /// Whether a pass that begins now is an inner one.
  bool main_is_running() const;
  /// The pass that the next main one follows.
  const Pass& last_outer() const;
  std::shared_ptr<Pass> pass_after(const Pass& before, std::uint64_t epoch) const;
  const std::shared_ptr<Pass>& pass_of_next() const;
  void note_move(const std::shared_ptr<Pass>& pass);
  void make_main(std::shared_ptr<Pass> pass);
  void forget_inner_passes();
  /// Whether the main pass has given only one batch, as a peek does, or has none left to give.
  bool may_be_left_over() const;

  std::optional<Iterations> iterations_;
  std::uint64_t epochs_;
  std::shared_ptr<const BatchSpec> spec_;

  std::shared_ptr<Pass> main_;
  /// The other passes that may still have a line of batches.
  std::vector<std::shared_ptr<Pass>> others_;
  /// The pass that Loader::next() served last, if no iterator had it then.
  std::shared_ptr<Pass> by_hand_;
  /// The pass that was running at the last jump. It follows the jump unless a new loop does first.
  std::weak_ptr<Pass> interrupted_;
  /// The main pass that gave way last.
  std::weak_ptr<Pass> displaced_;
  std::uint64_t begun_ = 0;
  /// So that no two inner passes are the same epoch.
  std::uint64_t last_inner_epoch_ = 0;

  // These concern the time since the main pass last moved.
  /// The inner pass that began last.
  std::shared_ptr<Pass> newest_;
  /// The inner pass that moved last, among those that were more than a peek, and their number.
  std::shared_ptr<Pass> rival_;
  std::uint64_t rivals_ = 0;
};

}  // namespace stoker
