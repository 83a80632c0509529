#include "order/buckets.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/buckets.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/limits.h"
#include "dataset/records.h"

namespace stoker {
namespace {

constexpr std::size_t kMostBuckets = 256;

void check_sizes(std::span<const Size> sizes) {
  require(sizes.size() <= kMostBuckets, "bucket_sizes may have at most 256 sizes");
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    const auto [width, height] = sizes[number];
    if (width < 1 || height < 1 || std::int64_t{width} * height > kMaxPixels) {
      throw UsageError(cat("bucket_sizes has ", width, "x", height,
                           "; give each a width and a height from 1 up, and at most 2^30 pixels"));
    }
    if (std::ranges::count(sizes, sizes[number]) > 1)
      throw UsageError(cat("bucket_sizes has ", width, "x", height, " twice; keep one of them"));
  }
}

std::size_t aspect_range(int ranges, const RecordInfo& record) {
  const double share =
      (std::log2(std::max(record.width, 1) / std::max(1.0 * record.height, 1.0)) + 1) / 2;
  return static_cast<std::size_t>(std::clamp(share * ranges, 0.0, ranges - 1.0));
}

}  // namespace

Buckets::Buckets(const OrderOptions& options, const Dataset* dataset)
    : by_size_(options.aspect_buckets == 0) {
  const int ranges = options.aspect_buckets;
  require(by_size_ || (ranges >= 2 && ranges <= 256), "aspect_buckets must be 0, or from 2 to 256");
  check_sizes(options.bucket_sizes);
  if (dataset == nullptr || dataset->schema().find(fields::kImage) == nullptr) {
    throw UsageError(
        cat(by_size_ ? "bucket_sizes" : "aspect_buckets", " needs a dataset of images"));
  }
  bucket_of_.resize(dataset->size());
  for_each_entry(*dataset, [&](std::size_t index, const RecordInfo& record) {
    const std::size_t bucket =
        by_size_ ? nearest_bucket(options.bucket_sizes, record.width, record.height)
                 : aspect_range(ranges, record);
    bucket_of_[index] = static_cast<std::uint8_t>(bucket);
  });
}

std::uint64_t Buckets::fingerprint() const { return hash(bucket_of_); }

Buckets::Steps Buckets::steps(const NumberList& records, std::uint64_t step) const {
  std::array<std::uint64_t, kMostBuckets> counts{};
  for (const std::size_t record : records.all()) ++counts[of(record)];
  if (records.empty()) {
    for (const std::uint8_t bucket : bucket_of_) ++counts[bucket];
  }
  Steps steps;
  for (const std::uint64_t count : counts) {
    steps.full += count / step;
    if (count % step != 0) steps.leftovers.push_back(count % step);
    if (count < step) steps.never_in_full += count;
  }
  return steps;
}

Buckets::Layout::Layout(const Buckets& buckets, std::uint64_t draws, std::uint64_t step)
    : buckets_(&buckets),
      draws_(draws),
      step_(step),
      laid_out_(buckets.bucket_of_.size()),
      by_number_(kMostBuckets, {laid_out_, laid_out_}) {
  // Pages count only once they are written, and a list that never moves is never there twice.
  constexpr std::uint64_t kMostReserved = 1 << 30;
  laid_out_.reserve(std::min(draws + (buckets.by_size_ ? kMostBuckets * step : 0), kMostReserved));
}

std::size_t Buckets::Layout::at(std::uint64_t position,
                                const std::function<std::size_t(std::uint64_t)>& drawn) {
  while (laid_out_.size() <= position && next_draw_ < draws_) {
    const std::size_t record = drawn(next_draw_++);
    Bucket& bucket = by_number_[buckets_->of(record)];
    bucket.waiting.push_back(record);
    if (buckets_->by_size_ && bucket.first.size() < step_) bucket.first.push_back(record);
    if (bucket.waiting.size() == step_) {
      append(bucket.waiting);
      bucket.waiting.clear();
    }
    if (next_draw_ == draws_) append_leftovers();
  }
  return laid_out_[position];
}

void Buckets::Layout::append(const NumberList& records) {
  for (const std::size_t record : records.all()) laid_out_.push_back(record);
}

void Buckets::Layout::append_leftovers() {
  for (const Bucket& bucket : std::exchange(by_number_, {})) {
    append(bucket.waiting);
    if (!buckets_->by_size_ || bucket.waiting.empty()) continue;
    for (std::uint64_t i = 0; i < step_ - bucket.waiting.size(); ++i)
      laid_out_.push_back(bucket.first[i % bucket.first.size()]);
  }
}

}  // namespace stoker
