#include "order/order.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/scratch.h"
#include "base/streams.h"
#include "dataset/dataset_impl.h"

namespace stoker {
namespace {

constexpr std::uint64_t kMaxPositions = std::uint64_t{1} << 48;

template <class T>
std::uint64_t hash_of(const std::vector<T>& values) {
  return hash({reinterpret_cast<const std::uint8_t*>(values.data()), values.size() * sizeof(T)});
}

/// Compares the labels of neighbours with those of distant records, at a few places.
bool is_sorted_by_class(const Dataset& dataset) {
  const std::size_t places = std::min<std::size_t>(dataset.size() / 2, 64);
  if (dataset.schema().find(fields::kLabel) == nullptr || places < 8) return false;
  std::vector<std::int64_t> labels;
  double near = 0;
  for (std::size_t i = 0; i < places; ++i) {
    const std::size_t index = i * dataset.size() / places;
    labels.push_back(dataset.record_info(index).label);
    near += labels.back() == dataset.record_info(index + 1).label ? 1 : 0;
  }
  double far = 0;
  for (const std::int64_t label : labels)
    far += static_cast<double>(std::ranges::count(labels, label) - 1);
  const auto count = static_cast<double>(places);
  const double by_chance = far / (count * (count - 1));
  return by_chance < 0.9 && near / count > by_chance + 0.7 * (1 - by_chance);
}

}  // namespace

Order::Impl::Impl(std::uint64_t records, const Dataset* dataset, const LoaderOptions& options)
    : seed_(options.seed),
      shuffled_(options.shuffle || options.order.blocks || !options.order.weights.empty()),
      rank_(options.ranks.rank),
      world_(options.ranks.world_size),
      step_(options.batch_size * world_),
      tail_(options.tail.value_or(shuffled_ && world_ > 1 ? Tail::Pad : Tail::Exact)),
      repeats_(options.order.repeats),
      indices_(options.order.indices),
      choices_(indices_.empty() ? records : indices_.size()),
      length_(options.order.samples != 0 && choices_ != 0 ? options.order.samples : choices_),
      dataset_hash_(dataset != nullptr ? dataset->info().fingerprint : records) {
  const OrderOptions& order = options.order;
  require(options.batch_size >= 1 && options.batch_size <= std::uint64_t{1} << 31,
          "batch_size must be from 1 to 2,147,483,648");
  require(options.ranks.rank >= 0 && options.ranks.rank < options.ranks.world_size,
          "rank must be from 0 to world_size - 1");
  require(order.repeats >= 1, "repeats must be at least 1");
  require(length_ <= kMaxPositions, "an epoch holds at most 2^48 samples");
  for (const std::size_t index : indices_) {
    if (index >= records)
      throw UsageError(cat("the indices name record ", index, " among only ", records));
  }
  if (!order.weights.empty()) use_weights(order.weights);
  if (order.aspect_buckets != 0) use_buckets(order.aspect_buckets, dataset);
  if (order.blocks) {
    require(
        indices_.empty() && order.weights.empty() && order.samples == 0 && repeats_ == 1 &&
            order.aspect_buckets == 0,
        "block order takes no indices, weights, samples, repeats or buckets; use a subset, or a "
        "full shuffle");
    use_blocks(*order.blocks, dataset);
  }
  order_hash_ = Random{shuffled_ ? 1U : 0U,
                       blocks_ ? 1U : 0U,
                       length_,
                       repeats_,
                       hash_of(indices_),
                       hash_of(order.weights),
                       static_cast<std::uint64_t>(order.aspect_buckets)}
                    .bits();
}

void Order::Impl::use_weights(const std::vector<double>& weights) {
  if (weights.size() != choices_)
    throw UsageError(cat("there are ", weights.size(), " weights for ", choices_, " records"));
  weight_sums_.resize(weights.size());
  std::partial_sum(weights.begin(), weights.end(), weight_sums_.begin());
  require(std::ranges::all_of(weights, [](double weight) { return weight >= 0; }) &&
              std::isnormal(weight_sums_.back()),
          "weights must be finite, none negative and not all 0");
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

void Order::Impl::use_buckets(int buckets, const Dataset* dataset) {
  require(buckets >= 2 && buckets <= 256, "aspect_buckets must be 0, or from 2 to 256");
  require(dataset != nullptr && dataset->schema().find(fields::kImage) != nullptr,
          "aspect_buckets needs a dataset of images");
  for (const RecordInfo& record : dataset->catalogue()) {
    const double share =
        (std::log2(std::max(record.width, 1) / std::max(1.0 * record.height, 1.0)) + 1) / 2;
    bucket_of_.push_back(
        static_cast<std::uint8_t>(std::clamp(share * buckets, 0.0, buckets - 1.0)));
  }
}

std::size_t Order::Impl::drawn(std::uint64_t epoch, std::uint64_t position) const {
  if (blocks_) return blocks_->index(epoch, position);
  const std::uint64_t draw = position / repeats_;
  std::uint64_t choice = draw % choices_;
  if (!weight_sums_.empty()) {
    const double point =
        Random{seed_, epoch, draw, stream::kWeighted}.uniform() * weight_sums_.back();
    choice = std::ranges::upper_bound(weight_sums_, point) - weight_sums_.begin();
  } else if (shuffled_) {
    choice = Permutation(choices_, {seed_, epoch, draw / choices_, stream::kOrder})(choice);
  }
  return indices_.empty() ? choice : indices_[choice];
}

Order::Impl::Indices Order::Impl::bucketed(std::uint64_t epoch) const {
  const std::lock_guard lock(recent_->mutex);
  for (const auto& [known, indices] : recent_->epochs) {
    if (known == epoch) return indices;
  }
  std::vector<std::size_t> all;
  std::vector<std::vector<std::size_t>> waiting(256);
  for (std::uint64_t position = 0; position < length_; ++position) {
    const std::size_t index = drawn(epoch, position);
    auto& bucket = waiting[bucket_of_[index]];
    bucket.push_back(index);
    if (bucket.size() < step_) continue;
    all.insert(all.end(), bucket.begin(), bucket.end());
    bucket.clear();
  }
  for (const auto& bucket : waiting) all.insert(all.end(), bucket.begin(), bucket.end());
  if (recent_->epochs.size() == 3) recent_->epochs.pop_front();
  return recent_->epochs
      .emplace_back(epoch, std::make_shared<const std::vector<std::size_t>>(std::move(all)))
      .second;
}

std::size_t Order::Impl::index(std::uint64_t epoch, std::uint64_t position) const {
  position %= length_;
  return bucket_of_.empty() ? drawn(epoch, position) : (*bucketed(epoch))[position];
}

std::uint64_t Order::Impl::batches(std::uint64_t start) const {
  const std::uint64_t left = length_ - std::min(start, length_);
  return tail_ == Tail::Drop ? left / step_ : divide_up(left, step_);
}

bool Order::Impl::last_step_borrows(std::uint64_t start) const {
  if (tail_ != Tail::Even || step_ == world_ || batches(start) < 2) return false;
  const std::uint64_t in_last_step = (length_ - start - 1) % step_ + 1;
  return in_last_step < world_;
}

std::size_t Order::Impl::batch_size(const Cursor& cursor) const {
  const std::uint64_t full = step_ / world_;
  if (tail_ == Tail::Drop || tail_ == Tail::Pad) return full;
  if (last_step_borrows(cursor.position) && batches(cursor.position) == 2) return full - 1;
  const std::uint64_t left = length_ - std::min(position(cursor, 0), length_);
  return std::min(divide_up(left, world_), full);
}

std::uint64_t Order::Impl::advanced(std::uint64_t start, std::uint64_t count) const {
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

void warn_of_blocks(const Dataset& dataset, const LoaderOptions& options) {
  if (!options.order.blocks || options.ranks.rank != 0) return;
  const int lanes = options.order.blocks->lanes;
  if (lanes % options.ranks.world_size != 0) {
    warn(options.on_warning,
         cat(dataset.path().string(), ": ", options.ranks.world_size,
             " ranks do not divide block order's ", lanes,
             " lanes, so reads are scattered; set lanes to a multiple of the world size"));
  }
  if (is_sorted_by_class(dataset)) {
    warn(options.on_warning, dataset.path().string() +
                                 ": its records are sorted by class, so block order mixes few "
                                 "classes in a batch; pack it again with folder2lmdb --shuffle");
  }
}

Order::Order(const Dataset& dataset, const LoaderOptions& options)
    : impl_(std::make_shared<const Impl>(dataset.size(), &dataset, options)) {
  warn_of_blocks(dataset, options);
}

Order::Order(std::uint64_t records, const LoaderOptions& options)
    : impl_(std::make_shared<const Impl>(records, nullptr, options)) {}

std::uint64_t Order::batches(std::uint64_t start) const { return impl_->batches(start); }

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
