#include "order/buckets.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/buckets.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/limits.h"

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
  for (const RecordInfo& record : dataset->catalogue()) {
    const std::size_t bucket =
        by_size_ ? nearest_bucket(options.bucket_sizes, record.width, record.height)
                 : aspect_range(ranges, record);
    bucket_of_.push_back(static_cast<std::uint8_t>(bucket));
  }
}

std::uint64_t Buckets::fingerprint() const { return hash(bucket_of_); }

Buckets::Steps Buckets::steps(std::span<const std::size_t> records, std::uint64_t step) const {
  std::array<std::uint64_t, kMostBuckets> counts{};
  for (const std::size_t record : records) ++counts[of(record)];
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

std::vector<std::size_t> Buckets::lay_out(std::span<const std::size_t> drawn,
                                          std::uint64_t step) const {
  std::vector<std::size_t> all;
  all.reserve(drawn.size());
  std::vector<std::vector<std::size_t>> buckets(kMostBuckets);
  const auto append_last = [&](const std::vector<std::size_t>& bucket, std::uint64_t count) {
    all.insert(all.end(), bucket.end() - static_cast<std::ptrdiff_t>(count), bucket.end());
  };
  for (const std::size_t record : drawn) {
    std::vector<std::size_t>& bucket = buckets[of(record)];
    bucket.push_back(record);
    if (bucket.size() % step == 0) append_last(bucket, step);
  }
  for (const std::vector<std::size_t>& bucket : buckets) {
    const std::uint64_t left = bucket.size() % step;
    append_last(bucket, left);
    if (!by_size_ || left == 0) continue;
    for (std::uint64_t i = 0; i < step - left; ++i) all.push_back(bucket[i % bucket.size()]);
  }
  return all;
}

}  // namespace stoker
