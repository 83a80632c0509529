#include "gradient_averager.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace example {

GradientAverager::GradientAverager(const std::vector<torch::Tensor>& weights, int ranks,
                                   StartSum start_sum)
    : ranks_(ranks), start_sum_(std::move(start_sum)) {
  std::int64_t total = 0;
  for (const torch::Tensor& weight : weights) total += weight.numel();
  // A bucket closes at 24 MiB of floats, or sooner, so that a small model has several too.
  const std::int64_t enough = std::min<std::int64_t>(6 << 20, total / 4);
  std::vector<torch::Tensor> members;
  std::int64_t elements = 0;
  for (std::size_t i = weights.size(); i-- > 0;) {
    members.push_back(weights[i]);
    elements += weights[i].numel();
    if (elements >= enough || i == 0)
      add_bucket(std::exchange(members, {}), std::exchange(elements, 0));
  }
}

GradientAverager::~GradientAverager() {
  for (const Bucket& bucket : buckets_) {
    for (const Member& member : bucket.members) member.weight.remove_hook(member.hook);
  }
}

void GradientAverager::add_bucket(const std::vector<torch::Tensor>& weights,
                                  std::int64_t elements) {
  Bucket bucket{torch::empty(elements, weights[0].options()), {}};
  std::int64_t start = 0;
  for (const torch::Tensor& weight : weights) {
    const torch::Tensor part = bucket.values.as_strided(weight.sizes(), weight.strides(), start);
    start += weight.numel();
    const unsigned hook =
        weight.register_hook([this, part, number = buckets_.size()](const torch::Tensor& gradient) {
          part.copy_(gradient);
          ++buckets_[number].arrived;
          start_full_buckets();
        });
    bucket.members.push_back({weight, part, hook});
  }
  buckets_.push_back(std::move(bucket));
}

void GradientAverager::start_full_buckets() {
  // All ranks must start them in the same order, whichever fills first.
  while (waits_.size() < buckets_.size()) {
    const Bucket& next = buckets_[waits_.size()];
    if (next.arrived < next.members.size()) return;
    waits_.push_back(start_sum_(next.values.div_(ranks_)));
  }
}

void GradientAverager::finish() {
  if (waits_.size() < buckets_.size())
    throw std::logic_error("a weight got no gradient; leave it out of the GradientAverager");
  for (const std::function<void()>& wait : std::exchange(waits_, {})) wait();
  for (Bucket& bucket : buckets_) {
    bucket.arrived = 0;
    // It is detached because an optimiser's zero_grad() refuses a view.
    for (const Member& member : bucket.members)
      member.weight.mutable_grad() = member.gradient.detach();
  }
}

}  // namespace example
