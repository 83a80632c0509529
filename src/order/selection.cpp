// Which records make up an epoch: those of the options, or indices or batches that were given
// later.

#include <algorithm>

#include "base/errors.h"
#include "order/order.h"
#include "stoker/random.h"

namespace stoker {
namespace {

constexpr std::uint64_t kMaxPositions = std::uint64_t{1} << 48;

void refuse_with(bool present, const char* call, const char* option, const char* remedy) {
  if (present) throw UsageError(cat(call, " cannot be combined with ", option, "; ", remedy));
}

/// Never 0, which stands for the options' own selection.
std::uint64_t selection_hash(const std::vector<std::size_t>& indices,
                             const std::vector<std::uint64_t>& starts) {
  return std::max<std::uint64_t>(Random{hash_of(indices), hash_of(starts)}.bits(), 1);
}

}  // namespace

void Order::Impl::select(Indices indices) {
  for (const std::size_t index : indices->all()) {
    if (index >= records_)
      throw UsageError(cat("the indices name record ", index, " among only ", records_));
  }
  indices_ = std::move(indices);
  given_.reset();
  selection_hash_ = 0;
  recent_ = std::make_shared<RecentEpochs>();

  shuffled_ = asked_.shuffled;
  tail_ = asked_.tail.value_or(shuffled_ ? Tail::Equal : by_size_ ? Tail::Exact : Tail::Even);
  choices_ = indices_->empty() ? records_ : indices_->size();
  draws_ = length_ = asked_.samples != 0 && choices_ != 0 ? asked_.samples : choices_;
  if (by_size_) {
    bucket_steps_ = buckets_->steps(*indices_, step_);
    length_ = (bucket_steps_.full + bucket_steps_.leftovers.size()) * step_;
  }
  require(length_ <= kMaxPositions, "an epoch holds at most 2^48 samples");
}

void Order::Impl::reset_selection() { select(asked_.indices); }

void Order::Impl::select_indices(const std::vector<std::size_t>& indices) {
  const char* call = "set_indices";
  refuse_with(weight_sums_ != nullptr, call, "weights",
              "leave them out, and list a record as often as it should come");
  refuse_with(blocks_.has_value(), call, "blocks", "use a full shuffle, or a loader of a subset");
  require(!indices.empty(), "set_indices was given no record; select at least one");
  select(std::make_shared<const NumberList>(NumberList::of(indices)));
  selection_hash_ = selection_hash(indices, {});
}

void Order::Impl::select_batches(const std::vector<std::vector<std::size_t>>& batches,
                                 std::optional<Tail> tail) {
  const char* call = "set_batches";
  const char* remedy = "the batches say all about the order, so make the loader without it";
  refuse_with(weight_sums_ != nullptr, call, "weights", remedy);
  refuse_with(blocks_.has_value(), call, "blocks", remedy);
  refuse_with(asked_.samples != 0, call, "samples", remedy);
  refuse_with(repeats_ != 1, call, "repeats", remedy);
  refuse_with(buckets_ != nullptr, call, by_size_ ? "bucket_sizes" : "aspect_buckets", remedy);
  const Tail chosen = tail.value_or(asked_.tail.value_or(Tail::Pad));
  refuse_with(chosen == Tail::Even, call, "the even tail",
              "that would split a batch, so use exact, drop or pad");
  require(!batches.empty(), "set_batches was given no batch; give at least one");

  std::vector<std::size_t> indices;
  for (std::size_t number = 0; number < batches.size(); ++number) {
    if (batches[number].empty())
      throw UsageError(cat("batch ", number, " of those given is empty; leave it out"));
    indices.insert(indices.end(), batches[number].begin(), batches[number].end());
  }
  select(std::make_shared<const NumberList>(NumberList::of(indices)));
  given_ = std::make_shared<const GivenBatches>(batches);
  selection_hash_ = selection_hash(indices, given_->starts());
  shuffled_ = false;
  tail_ = chosen == Tail::Equal ? Tail::Pad : chosen;  // both give each rank as many batches
}

std::optional<std::string> Order::Impl::selection_warning() const {
  if (rank_ != 0 || tail_ != Tail::Drop || bucket_steps_.never_in_full == 0) return std::nullopt;
  return cat(bucket_steps_.never_in_full, " records are in buckets too small for a step of ", step_,
             ", so the tail drops them in every epoch; give fewer bucket_sizes, or another tail");
}

}  // namespace stoker
