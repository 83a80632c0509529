// How a loader hands its batches to the loops that ask for them.

#include "base/errors.h"
#include "base/wording.h"
#include "load/loader_impl.h"

namespace stoker {

Loader::Impl& Loader::Impl::checked() {
  require(in_own_process(),
          "a loader cannot be used after a fork, which leaves its threads behind; make one in "
          "the child");
  return *this;
}

Loops::Iterator Loader::Impl::make_iterator() {
  const std::lock_guard lock(mutex_);
  return loops_.make_iterator();
}

Loops::Iterator Loader::Impl::iterator_of_next() {
  const std::lock_guard lock(mutex_);
  const Pass* pass = iterator_of_next_ ? iterator_of_next_->pass.get() : nullptr;
  const bool is_done = told_of_end_.contains(std::this_thread::get_id());
  if (!iterator_of_next_ || is_done || (pass != nullptr && loops_.predates_jump(*pass))) {
    iterator_of_next_ = loops_.make_iterator();
    told_of_end_.clear();
  }
  return iterator_of_next_;
}

bool Loader::Impl::begin(const Iterator& iterator, std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (!loops_.would_begin(iterator)) return false;
  Pass upcoming = loops_.upcoming(*iterator);
  if (upcoming.epoch != epoch) return false;
  require_selection();
  iterator->begins_when_told = true;
  loops_.begin(iterator, std::move(upcoming));
  Pass& pass = loops_.ask(iterator);
  if (!pass.ended) line_of(pass, true);
  return true;
}

bool Loader::Impl::ended(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  return iterator->pass && iterator->pass->ended;
}

bool Loader::Impl::wait(const Iterator& iterator, std::optional<Clock::time_point> deadline) {
  std::unique_lock lock(mutex_);
  if (loops_.needs_begin(iterator)) return true;
  if (loops_.would_begin(iterator)) require_selection();
  Pass& pass = loops_.ask(iterator);
  if (pass.ended) return true;
  const auto line = line_of(pass, true);
  lock.unlock();
  queue_.demand(*line);
  for (;;) {
    const auto next_look = Clock::now() + std::chrono::milliseconds(100);
    if (queue_.wait(*line, std::min(next_look, deadline.value_or(next_look)))) return true;
    look_after_storage();
    if (deadline && Clock::now() >= *deadline) return false;
  }
}

void Loader::Impl::look_after_storage() {
  const auto stall = queue_.worst_stall();
  if (!stall) return;
  if (stall->is_overdue) throw ReadError(stall->message + ", or raise read_timeout");
  std::unique_lock lock(mutex_);
  has_stalled_ = true;
  if (!stall_warnings_.is_due(*stall)) return;
  lock.unlock();
  give_warning(stall->message);
}

std::shared_ptr<Batch> Loader::Impl::due(const Iterator& iterator) {
  for (;;) {
    wait(iterator, std::nullopt);
    std::unique_lock lock(mutex_);
    if (loops_.needs_begin(iterator)) return nullptr;
    Pass& pass = *iterator->pass;
    if (pass.ended) {
      if (iterator == iterator_of_next_) told_of_end_.insert(std::this_thread::get_id());
      return nullptr;
    }
    const auto result = look(pass, 0);
    if (!result) continue;  // another thread has taken it, or has moved the loader
    if (const auto warning = next_warning(*result, pass)) {
      lock.unlock();
      give_warning(*warning);
      continue;
    }
    if (!result->error) return {result, &result->batch};
    if (result->is_transient) {
      pass.line.reset();  // the next call makes the batch again
    } else {
      take(iterator, false);
    }
    std::rethrow_exception(result->error);
  }
}

std::shared_ptr<const Batch> Loader::Impl::following(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  const auto result = iterator->pass ? look(*iterator->pass, 1) : nullptr;
  if (!result || result->error) return nullptr;
  return {result, &result->batch};
}

bool Loader::Impl::accept(const Iterator& iterator, const Batch& batch) {
  const std::lock_guard lock(mutex_);
  const auto result = iterator->pass ? look(*iterator->pass, 0) : nullptr;
  if (!result || &result->batch != &batch) return false;
  take(iterator, true);
  return true;
}

LoaderStats Loader::Impl::stats() {
  const std::lock_guard lock(mutex_);
  LoaderStats stats = queue_.stats();
  stats.skipped = skipped_.indices();
  return stats;
}

void Loader::Impl::give_warning(const std::string& message) {
  const std::lock_guard one_at_a_time(warning_mutex_);
  warn(options_.on_warning, message);
}

std::shared_ptr<BatchQueue::Line> Loader::Impl::line_of(Pass& pass, bool wanted) {
  if (!pass.line) pass.line = queue_.add_line(pass.spec);
  queue_.seek(*pass.line, pass.cursor_of(pass.taken), loops_.end_of_work(pass, wanted));
  return pass.line;
}

std::shared_ptr<BatchQueue::Result> Loader::Impl::look(const Pass& pass, std::size_t number) const {
  if (!pass.line || pass.taken + number >= pass.batches) return nullptr;
  return queue_.look(*pass.line, number, pass.cursor_of(pass.taken + number));
}

void Loader::Impl::take(const Iterator& iterator, bool delivered) {
  queue_.pop(*iterator->pass->line);
  loops_.take(iterator, delivered);
}

std::optional<std::string> Loader::Impl::next_warning(BatchQueue::Result& result,
                                                      const Pass& pass) {
  if (result.error) return std::nullopt;
  try {
    for (const Skipped& skipped : result.skipped) {
      if (auto warning = skipped_.note(skipped, options_.max_skipped)) return warning;
    }
  } catch (const BadData&) {
    result.error = std::current_exception();
    return std::nullopt;
  }
  if (auto warning = take_cache_warning()) return warning;
  const Order::Impl& order = pass.spec->order;
  if (!order.shuffled() || order.by_blocks() || has_stalled_ || !queue_.newly_starved_by_reads())
    return std::nullopt;
  const bool is_remote = impl_of(pass.spec->dataset).distance() == Distance::Remote;
  return cat(dataset_.path().string(), ": the loader is starved by random reads; ",
             is_remote ? "to stream it in large requests" : "if the data does not fit in memory",
             ", ", advice_of_block_order());
}

}  // namespace stoker
