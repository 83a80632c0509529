#include "load/loops.h"

#include <algorithm>
#include <map>

namespace stoker {
namespace {

/// The inner passes that may go by between two batches of a loop that is under way.
constexpr std::uint64_t kMostInnerPasses = 2;

}  // namespace

void Loops::set_spec(std::shared_ptr<const BatchSpec> spec) {
  spec_ = std::move(spec);
  if (!main_is_running()) main_->line.reset();  // what it has made ahead is of no use now
}

void Loops::set_all_but_order(const BatchSpec& spec) {
  // Passes that shared a spec still do, so that one can take over the other's line.
  std::map<std::shared_ptr<const BatchSpec>, std::shared_ptr<BatchSpec>> successors;
  const auto replace = [&](std::shared_ptr<const BatchSpec>& old) {
    std::shared_ptr<BatchSpec>& successor = successors[old];
    if (!successor) {
      successor = std::make_shared<BatchSpec>(spec);
      successor->order = old->order;
    }
    old = successor;
  };
  replace(spec_);
  replace(main_->spec);
  main_->line.reset();
  for (const std::shared_ptr<Pass>& other : others_) {
    replace(other->spec);
    other->line.reset();
  }
}

Pass& Loops::jump(const Place& place) {
  auto pass = std::make_shared<Pass>(Pass{spec_, place});
  if (main_ && main_->spec == pass->spec) pass->line = std::move(main_->line);
  if (main_ && main_->number != 0) interrupted_ = main_;
  by_hand_.reset();
  displaced_.reset();
  last_inner_epoch_ = 0;
  make_main(pass);
  return *pass;
}

std::shared_ptr<Pass> Loops::pass_after(const Pass& before, std::uint64_t epoch) const {
  if (!iterations_) return std::make_shared<Pass>(Pass{spec_, {{epoch, 0}, before.next.iteration}});
  return std::make_shared<Pass>(Pass{spec_, before.next, before.next, before.epoch});
}

bool Loops::main_is_running() const {
  return main_->open() || (main_ == by_hand_ && main_->taken > 0 && !main_->ended);
}

bool Loops::main_is_unused() const {
  if (main_->taken > 0 || main_->ended || main_->open()) return false;
  return main_->restored || !main_->started_by_hand;
}

const Pass& Loops::last_outer() const {
  // Where the main pass stood still until its iterator went, the later loops were the real ones.
  return !rival_ || !newest_ || main_->ended ? *main_ : *newest_;
}

std::uint64_t Loops::next_epoch() const {
  if (main_is_running()) return std::max(last_inner_epoch_, main_->epoch) + 1;
  return main_is_unused() ? main_->epoch : last_outer().epoch + 1;
}

bool Loops::would_begin(const Iterator& iterator) const {
  const std::shared_ptr<Pass>& pass = iterator->pass;
  return !pass || (!pass->ended && main_->number == 0 && pass == interrupted_.lock());
}

bool Loops::needs_begin(const Iterator& iterator) const {
  return iterator && iterator->begins_when_told && would_begin(iterator);
}

std::shared_ptr<Pass> Loops::begin() {
  std::shared_ptr<Pass> pass = main_;
  if (main_is_running()) {
    last_inner_epoch_ = next_epoch();
    pass = newest_ = pass_after(newest_ ? *newest_ : *main_, last_inner_epoch_);
    others_.push_back(pass);
  } else if (!main_is_unused()) {
    pass = pass_after(last_outer(), next_epoch());
    if (main_->spec == pass->spec) pass->line = std::move(main_->line);
    make_main(pass);
  }
  pass->number = ++begun_;
  return pass;
}

Pass& Loops::start_by_hand() {
  by_hand_.reset();
  by_hand_ = begin();
  by_hand_->started_by_hand = true;
  return *by_hand_;
}

const std::shared_ptr<Pass>& Loops::pass_of_next() const {
  if (!by_hand_) return main_;
  // A later range-for loop is taken up where it was left, unless it has run to its end.
  const bool overtaken = main_->number > by_hand_->number && (!main_->ended || by_hand_->ended);
  return overtaken ? main_ : by_hand_;
}

Pass* Loops::pass_of(const Iterator& iterator) const {
  return iterator ? iterator->pass.get() : pass_of_next().get();
}

Pass& Loops::ask(const Iterator& iterator) {
  std::shared_ptr<Pass> pass = iterator ? iterator->pass : pass_of_next();
  if (pass && pass->ended) return *pass;
  if (!iterator) {
    if (pass->number == 0) pass->number = ++begun_;
    if (!pass->open()) by_hand_ = pass;
  } else if (would_begin(iterator)) {
    if (pass) pass->iterator.reset();
    pass = iterator->pass = begin();
    pass->iterator = iterator;
  }
  pass->counted = pass->next;
  pass->ended = is_over(*pass, pass->next);
  note_move(pass);

  for (const std::shared_ptr<Pass>& other : others_) {
    if (other->ended || (!other->open() && other != by_hand_)) other->line.reset();
  }
  std::erase_if(others_, [&](const std::shared_ptr<Pass>& other) {
    return !other->line && !other->open() && other != by_hand_;
  });
  return *pass;
}

void Loops::note_move(const std::shared_ptr<Pass>& pass) {
  if (pass == main_) return forget_inner_passes();
  if (main_->number == 0) return;  // a jump waits for its loop
  if (pass->number < main_->number) return make_main(pass);
  if (pass->taken == 0 || main_->ended) return;

  rival_ = pass;
  if (!pass->more_than_a_peek) ++rivals_;
  pass->more_than_a_peek = true;
  if (main_->open() && rivals_ <= (may_be_left_over() ? 1 : kMostInnerPasses)) return;
  displaced_ = main_;
  make_main(pass);
}

void Loops::make_main(std::shared_ptr<Pass> pass) {
  std::erase(others_, pass);
  if (main_ && (main_->open() || main_ == by_hand_)) {
    others_.push_back(main_);
  } else if (main_) {
    main_->line.reset();
  }
  main_ = std::move(pass);
  forget_inner_passes();
}

void Loops::forget_inner_passes() {
  newest_.reset();
  rival_.reset();
  rivals_ = 0;
}

void Loops::take(Pass& pass, bool delivered) {
  pass.epoch = pass.next.cursor.epoch;
  pass.next = {pass.spec->order.after(pass.next.cursor), pass.next.iteration + 1};
  if (delivered) pass.counted = pass.next;
  ++pass.taken;
}

bool Loops::may_be_left_over() const { return main_->taken <= 1 || is_over(*main_, main_->next); }

const Pass& Loops::followed() const {
  if (rival_ && rival_->open() && main_->taken <= 1) return *rival_;
  if (newest_ && newest_->open() && main_ == by_hand_) return *newest_;
  return *main_;
}

bool Loops::in_doubt() const {
  // One that had given more than a peek could well be an outer loop with many inner passes.
  const std::shared_ptr<Pass> displaced = displaced_.lock();
  if (displaced && displaced != main_ && displaced->open() && displaced->taken > 1) return true;
  if (!rival_ || !main_->open() || &followed() != main_.get()) return false;
  return rival_->open() || rivals_ > 1 || may_be_left_over();
}

bool Loops::is_over(const Pass& pass, const Place& place) const {
  if (iterations_) return place.iteration >= iterations_->max;
  return place.cursor.epoch != pass.epoch || pass.spec->order.batches(0) == 0;
}

Cursor Loops::end_of_work(const Pass& pass, bool wanted) const {
  const Order::Impl& order = pass.spec->order;
  const bool inner = &pass != main_.get();
  if (inner && pass.taken == 0) return order.after(pass.next.cursor);  // it may be a peek
  if (iterations_) {
    const std::uint64_t left = iterations_->max - std::min(pass.next.iteration, iterations_->max);
    return order.after(pass.next.cursor, std::min(left, kMaxBatches));
  }
  return {std::max(inner ? 0 : epochs_, wanted ? pass.epoch + 1 : 0), 0};
}

}  // namespace stoker
