#include "order/order.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "base/permutation.h"
#include "base/scratch.h"
#include "base/streams.h"
#include "base/wording.h"
#include "dataset/dataset_impl.h"
#include "storage/reading_pool.h"

namespace stoker {
namespace {

/// Compares the labels of neighbours with those of distant records, at a few places.
bool is_sorted_by_class(const Dataset& dataset, const WarningHandler& on_warning) {
  const std::size_t places = std::min<std::size_t>(dataset.size() / 2, 64);
  if (dataset.schema().find(fields::kLabel) == nullptr || places < 8) return false;
  std::vector<std::int64_t> labels(places);
  std::atomic<int> like_their_neighbours = 0;
  const auto look = [&](std::size_t place) {
    const std::size_t index = place * dataset.size() / places;
    const auto [label, next] = impl_of(dataset).labels_near(index);
    labels[place] = label;
    if (label == next) ++like_their_neighbours;
  };
  if (impl_of(dataset).distance() == Distance::Near) {
    for (std::size_t place = 0; place < places; ++place) look(place);
  } else {
    read_in_parallel(places, on_warning, look);
  }
  const double near = like_their_neighbours;
  double far = 0;
  for (const std::int64_t label : labels)
    far += static_cast<double>(std::ranges::count(labels, label) - 1);
  const auto count = static_cast<double>(places);
  const double by_chance = far / (count * (count - 1));
  return by_chance < 0.9 && near / count > by_chance + 0.7 * (1 - by_chance);
}

}  // namespace

Order::Impl::Impl(std::uint64_t records, const Dataset* dataset, LoaderOptions options)
    : seed_(options.seed.value_or(0)),
      rank_(options.ranks.rank),
      world_(std::max(options.ranks.world_size, 1)),
      step_(options.batch_size * world_),
      repeats_(options.order.repeats),
      records_(records),
      asked_{shuffles(options), options.tail, options.order.samples,
             std::make_shared<const NumberList>(NumberList::of(options.order.indices))},
      by_size_(!options.order.bucket_sizes.empty()),
      dataset_hash_(dataset != nullptr ? dataset->info().fingerprint : records) {
  OrderOptions& order = options.order;
  require(options.batch_size >= 1 && options.batch_size <= std::uint64_t{1} << 31,
          "batch_size must be from 1 to 2,147,483,648");
  require(options.ranks.world_size >= 0 && rank_ < world_, "rank must be from 0 to world_size - 1");
  require(!order.indices.is_given() || !order.indices.empty(),
          "indices is empty or selects nothing; leave it out for every record");
  require(!order.weights.is_given() || !order.weights.empty(),
          "weights is empty; leave it out for every record");
  require(order.repeats >= 1, "repeats must be at least 1");
  const std::uint64_t indices_hash = hash_of<std::size_t>(std::exchange(order.indices, {}));
  const std::uint64_t weights_hash = hash_of<double>(order.weights);
  if (order.aspect_buckets != 0 || by_size_) use_buckets(options, dataset);
  reset_selection();
  if (!order.weights.empty()) use_weights(std::exchange(order.weights, {}));
  if (order.blocks) {
    require(
        indices_->empty() && !weight_sums_ && order.samples == 0 && repeats_ == 1 &&
            order.aspect_buckets == 0,
        "block order takes no indices, weights, samples, repeats or buckets; use a subset, or a "
        "full shuffle");
    use_blocks(*order.blocks, dataset);
  }
  order_hash_ = Random{shuffled_ ? 1U : 0U,
                       blocks_ ? 1U : 0U,
                       draws_,
                       repeats_,
                       indices_hash,
                       weights_hash,
                       static_cast<std::uint64_t>(order.aspect_buckets)}
                    .bits();
  if (by_size_) order_hash_ = Random{order_hash_, buckets_->fingerprint()}.bits();
}

void Order::Impl::use_weights(std::vector<double> weights) {
  if (weights.size() != choices_)
    throw UsageError(cat("there are ", weights.size(), " weights for ", choices_, " records"));
  const bool has_no_negative = std::ranges::all_of(weights, [](double one) { return one >= 0; });
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  require(has_no_negative && std::isnormal(weights.back()),
          "weights must be finite, none negative and not all 0");
  weight_sums_ = std::make_shared<const std::vector<double>>(std::move(weights));
}

void Order::Impl::replace_weights(std::vector<double> weights) {
  other_weight_sums_ = weight_sums_;
  other_order_hash_ = std::exchange(order_hash_, Random{order_hash_, hash_of(weights)}.bits());
  use_weights(std::move(weights));
}

void Order::Impl::use_blocks(const BlockOrder& blocks, const Dataset* dataset) {
  require(blocks.lanes >= 1 && blocks.lanes <= 1 << 20, "lanes must be from 1 to 1,048,576");
  std::uint64_t records = blocks.block_records;
  if (records == 0) {
    require(dataset != nullptr, "without a dataset, block order needs block_records");
    const std::uint64_t stored = std::max<std::uint64_t>(impl_of(*dataset).stored_records(), 1);
    records = blocks.window_bytes / blocks.lanes /
              std::max<std::uint64_t>(dataset->info().file_bytes / stored, 1);
  }
  const std::uint64_t most = std::min(choices_ / blocks.lanes, std::uint64_t{1} << 40);
  blocks_.emplace(choices_, blocks.lanes, std::max<std::uint64_t>(std::min(records, most), 1),
                  seed_);
}

void Order::Impl::use_buckets(const LoaderOptions& options, const Dataset* dataset) {
  const OrderOptions& order = options.order;
  if (by_size_) {
    require(order.aspect_buckets == 0,
            "bucket_sizes cannot be combined with aspect_buckets; keep one of them");
    require(order.weights.empty() && order.samples == 0 && repeats_ == 1,
            "bucket_sizes cannot be combined with weights, samples or repeats, since the number of "
            "steps would differ from epoch to epoch; list a record in indices as often as it "
            "should come");
    require(!order.blocks, "bucket_sizes cannot be combined with blocks; use a full shuffle");
    require(options.tail != Tail::Even,
            "bucket_sizes cannot be combined with the even tail; use exact, drop or pad");
  }
  buckets_ = std::make_shared<const Buckets>(order, dataset);
}

std::size_t Order::Impl::drawn(std::uint64_t epoch, std::uint64_t position) const {
  if (blocks_) return blocks_->index(epoch, position);
  const std::uint64_t draw = position / repeats_;
  std::uint64_t choice = draw % choices_;
  if (weight_sums_) {
    const double point =
        Random{seed_, epoch, draw, stream::kWeighted}.uniform() * weight_sums_->back();
    choice = std::ranges::upper_bound(*weight_sums_, point) - weight_sums_->begin();
  } else if (shuffled_) {
    choice = Permutation(choices_, {seed_, epoch, draw / choices_, stream::kOrder})(choice);
  }
  return record_of(choice);
}

std::size_t Order::Impl::bucketed(std::uint64_t epoch, std::uint64_t position) const {
  // A loader works at most one long epoch ahead.
  const std::size_t kept = length_ < 1 << 20 ? 3 : 2;
  const std::lock_guard lock(recent_->mutex);
  auto& epochs = recent_->epochs;
  auto known = std::ranges::find(epochs, epoch, [](const auto& one) { return one.first; });
  if (known == epochs.end()) {
    if (epochs.size() == kept) epochs.pop_front();
    known = epochs.emplace(epochs.end(), epoch, Buckets::Layout(*buckets_, draws_, step_));
  }
  return known->second.at(position, [&](std::uint64_t draw) { return drawn(epoch, draw); });
}

std::size_t Order::Impl::index(std::uint64_t epoch, std::uint64_t position) const {
  position %= length_;
  return buckets_ ? bucketed(epoch, position) : drawn(epoch, position);
}

std::size_t Order::Impl::replacement(std::uint64_t epoch, std::size_t damaged,
                                     std::uint64_t bits) const {
  if (!by_size_) return index(epoch, bits);
  // This ends, since the damaged record is itself among the choices.
  Random random{bits};
  for (;;) {
    const std::size_t record = record_of(random.bits() % choices_);
    if (buckets_->of(record) == buckets_->of(damaged)) return record;
  }
}

bool Order::Impl::can_start_at(std::uint64_t position) const {
  if (given_) return given_->start_of(given_->before(position)) == position;
  return !by_size_ || position % step_ == 0;
}

std::uint64_t Order::Impl::batches(std::uint64_t start) const {
  if (given_) {
    const std::uint64_t left = given_->count() - given_->before(start);
    return tail_ == Tail::Drop ? left / world_ : divide_up(left, world_);
  }
  const std::uint64_t end = by_size_ && tail_ == Tail::Drop ? bucket_steps_.full * step_ : length_;
  const std::uint64_t left = end - std::min(start, end);
  return tail_ == Tail::Drop ? left / step_ : divide_up(left, step_);
}

bool Order::Impl::last_step_borrows(std::uint64_t start) const {
  if (tail_ != Tail::Even || step_ == world_ || batches(start) < 2) return false;
  const std::uint64_t in_last_step = (length_ - start - 1) % step_ + 1;
  return in_last_step < world_;
}

std::size_t Order::Impl::batch_size(const Cursor& cursor) const {
  if (given_) {
    const std::uint64_t number = given_->before(cursor.position) + rank_;
    return number < given_->count() || tail_ == Tail::Pad ? given_->size_of(number) : 0;
  }
  const std::uint64_t full = step_ / world_;
  if (tail_ == Tail::Drop || tail_ == Tail::Pad) return full;
  // With the tail Equal, each rank has as many samples as the first.
  const std::uint64_t rank = tail_ == Tail::Equal ? 0 : rank_;
  if (by_size_) {
    const std::uint64_t number = cursor.position / step_;
    if (number < bucket_steps_.full) return full;
    const std::uint64_t samples = bucket_steps_.leftovers.at(number - bucket_steps_.full);
    return divide_up(samples - std::min(rank, samples), world_);
  }
  if (last_step_borrows(cursor.position) && batches(cursor.position) == 2) return full - 1;
  const std::uint64_t left = length_ - std::min(cursor.position + rank, length_);
  return std::min(divide_up(left, world_), full);
}

std::uint64_t Order::Impl::advanced(std::uint64_t start, std::uint64_t count) const {
  if (given_) return given_->start_of(given_->before(start) + count * world_);
  const bool borrows = last_step_borrows(start) && count + 1 == batches(start);
  return start + count * step_ - (borrows ? world_ : 0);
}

Cursor Order::Impl::after(const Cursor& cursor, std::uint64_t count) const {
  const std::uint64_t left = batches(cursor.position);
  if (count < left) return {cursor.epoch, advanced(cursor.position, count)};
  if (batches(0) == 0) return {cursor.epoch, 0};
  const std::uint64_t epochs = std::min(1 + (count - left) / batches(0), UINT64_MAX - cursor.epoch);
  return {cursor.epoch + epochs, advanced(0, (count - left) % batches(0))};
}

std::string advice_of_block_order() {
  return "pack it with " + worded("--shuffle and use block order", "shuffle=True and use blocks=");
}

LoaderOptions take_with_lists(LoaderOptions& options) {
  auto indices = std::exchange(options.order.indices, {});
  auto weights = std::exchange(options.order.weights, {});
  LoaderOptions whole = options;
  whole.order.indices = std::move(indices);
  whole.order.weights = std::move(weights);
  return whole;
}

bool shuffles(const LoaderOptions& options) {
  return options.shuffle || options.order.blocks || !options.order.weights.empty();
}

void check_order(const Order::Impl& order, const Dataset& dataset, const LoaderOptions& options) {
  if (const auto warning = order.selection_warning())
    warn(options.on_warning, dataset.path().string() + ": " + *warning);
  const std::optional<BlockOrder>& blocks = options.order.blocks;
  if (!blocks) return;
  if (!blocks->allow_sorted && !order.mixes_all_blocks() &&
      is_sorted_by_class(dataset, options.on_warning)) {
    throw UsageError(cat(dataset.path().string(),
                         ": its records are sorted by class, so block order would mix few classes "
                         "in a batch; pack it again with ",
                         worded("folder2lmdb --shuffle", "shuffle=True"),
                         ", use a full shuffle, or accept that with block order's ",
                         worded("allow_sorted (--allow-sorted)", "allow_sorted=True")));
  }
  const int ranks = options.ranks.world_size;
  if (options.ranks.rank == 0 && ranks > 1 && blocks->lanes % ranks != 0) {
    warn(options.on_warning,
         cat(dataset.path().string(), ": ", ranks, " ranks do not divide block order's ",
             blocks->lanes,
             " lanes, so reads are scattered; set lanes to a multiple of the world size"));
  }
}

Order::Order(const Dataset& dataset, const LoaderOptions& options)
    : impl_(std::make_shared<const Impl>(dataset.size(), &dataset, options)) {
  check_order(*impl_, dataset, options);
}

Order::Order(std::uint64_t records, const LoaderOptions& options)
    : impl_(std::make_shared<const Impl>(records, nullptr, options)) {}

std::uint64_t Order::batches(std::uint64_t start) const {
  require(impl_->can_start_at(start),
          "with bucket_sizes, start must be a multiple of batch_size times world_size");
  return impl_->batches(start);
}

std::vector<std::size_t> Order::batch(std::uint64_t epoch, std::uint64_t number,
                                      std::uint64_t start) const {
  if (number >= batches(start))
    throw UsageError(cat("there is no batch ", number, " among ", batches(start)));
  const Cursor cursor = impl_->after({epoch, start}, number);
  std::vector<std::size_t> indices(impl_->batch_size(cursor));
  for (std::size_t slot = 0; slot < indices.size(); ++slot)
    indices[slot] = impl_->index(epoch, impl_->position(cursor, slot));
  return indices;
}

}  // namespace stoker
