// How a loader hands its batches to the loops that ask for them.

#include "base/wording.h"
#include "load/loader_impl.h"

namespace stoker {

Loader::Impl& Loader::Impl::checked() {
  require(in_own_process(),
          "a loader cannot be used after a fork, which leaves its threads behind; make one in "
          "the child");
  return *this;
}

void Loader::Impl::start_epoch() {
  const std::lock_guard lock(mutex_);
  require_selection();
  line_of(loops_.start_by_hand(), true);
}

bool Loader::Impl::begin(const Iterator& iterator, std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (!iterator || !loops_.would_begin(iterator)) return false;
  // An iterator goes without taking the lock, and the main pass's would change the next epoch.
  const Iterator kept_alive = loops_.main().iterator.lock();
  if (loops_.next_epoch() != epoch) return false;
  require_selection();
  iterator->begins_when_told = true;
  Pass& pass = loops_.ask(iterator);
  if (!pass.ended) line_of(pass, true);
  return true;
}

bool Loader::Impl::ended(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  const Pass* pass = loops_.pass_of(iterator);
  return pass != nullptr && pass->ended;
}

bool Loader::Impl::ready(Clock::time_point deadline, bool demands) {
  std::unique_lock lock(mutex_);
  catch_up();
  if (loops_.main().lacks_selection) return true;  // next() throws at once
  Pass& pass = *loops_.pass_of(nullptr);
  if (loops_.is_over(pass, pass.next)) return true;
  const auto line = line_of(pass, true);
  lock.unlock();
  if (demands) queue_.demand(*line);
  return queue_.wait(*line, deadline);
}

bool Loader::Impl::wait(const Iterator& iterator, std::optional<Clock::time_point> deadline) {
  std::unique_lock lock(mutex_);
  if (loops_.needs_begin(iterator)) return true;
  require_selection();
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
    Pass& pass = *loops_.pass_of(iterator);
    if (pass.ended || loops_.needs_begin(iterator)) return nullptr;
    const auto result = look(pass, 0);
    if (!result) continue;  // another thread has taken it, or has moved the loader
    if (const auto warning = next_warning(*result, pass)) {
      lock.unlock();
      give_warning(*warning);
      continue;
    }
    if (!result->error) return {result, &result->batch};
    if (result->may_pass) {
      pass.line.reset();  // the next call makes the batch again
    } else {
      take(pass, false);
    }
    std::rethrow_exception(result->error);
  }
}

std::shared_ptr<const Batch> Loader::Impl::following(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  const Pass* pass = loops_.pass_of(iterator);
  if (pass == nullptr) return nullptr;
  const Place place{pass->spec->order.after(pass->next.cursor), pass->next.iteration + 1};
  const auto result = loops_.is_over(*pass, place) ? nullptr : look(*pass, 1);
  if (!result || result->error) return nullptr;
  return {result, &result->batch};
}

bool Loader::Impl::accept(const Iterator& iterator, const Batch& batch) {
  const std::lock_guard lock(mutex_);
  Pass* pass = loops_.pass_of(iterator);
  const auto result = pass == nullptr ? nullptr : look(*pass, 0);
  if (!result || &result->batch != &batch) return false;
  take(*pass, true);
  return true;
}

LoaderStats Loader::Impl::stats() {
  const std::lock_guard lock(mutex_);
  LoaderStats stats = queue_.stats();
  stats.skipped.assign(skipped_.begin(), skipped_.end());
  return stats;
}

void Loader::Impl::give_warning(const std::string& message) {
  const std::lock_guard one_at_a_time(warning_mutex_);
  warn(options_.on_warning, message);
}

std::shared_ptr<BatchQueue::Line> Loader::Impl::line_of(Pass& pass, bool wanted) {
  if (!pass.line) pass.line = queue_.add_line(pass.spec);
  queue_.seek(*pass.line, pass.next.cursor, loops_.end_of_work(pass, wanted));
  return pass.line;
}

std::shared_ptr<BatchQueue::Result> Loader::Impl::look(const Pass& pass, std::size_t number) const {
  if (!pass.line || loops_.is_over(pass, pass.next)) return nullptr;
  return queue_.look(*pass.line, number);
}

void Loader::Impl::take(Pass& pass, bool delivered) {
  queue_.pop(*pass.line);
  Loops::take(pass, delivered);
}

std::optional<std::string> Loader::Impl::next_warning(BatchQueue::Result& result,
                                                      const Pass& pass) {
  if (result.error) return std::nullopt;
  for (const Skipped& skipped : result.skipped) {
    if (skipped_.contains(skipped.index)) continue;
    if (skipped_.size() < options_.max_skipped) {
      skipped_.insert(skipped.index);
      return "skipped " + skipped.message;
    }
    result.error = std::make_exception_ptr(
        DataError(cat(skipped.message, " (", skipped_.size(),
                      " records were already skipped, which is max_skipped; run stoker verify)")));
    return std::nullopt;
  }
  if (auto warning = take_cache_warning()) return warning;
  const Order::Impl& order = pass.spec->order;
  if (!order.shuffled() || order.by_blocks() || has_stalled_ || !queue_.newly_starved_by_reads())
    return std::nullopt;
  const bool is_remote = impl_of(pass.spec->dataset).distance() == Distance::Remote;
  return cat(path_, ": the loader is starved by random reads; ",
             is_remote ? "to stream it in large requests" : "if the data does not fit in memory",
             ", ", advice_of_block_order());
}

}  // namespace stoker
