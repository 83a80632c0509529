#pragma once

#include <torch/types.h>

#include <functional>
#include <vector>

namespace example {

/// Averages gradients over the ranks while the backward pass is still running. The weights are
/// dealt into buckets, last layer first, and a bucket's exchange starts when it has all its
/// gradients. Each backward pass must start from cleared gradients, and reach every weight.
class GradientAverager {
 public:
  /// Starts to sum a tensor over the ranks in place, and returns the function that waits for that.
  using StartSum = std::function<std::function<void()>(const torch::Tensor&)>;

  /// The weights are dense, and have one dtype and device.
  GradientAverager(const std::vector<torch::Tensor>& weights, int ranks, StartSum start_sum);
  GradientAverager(const GradientAverager&) = delete;
  GradientAverager& operator=(const GradientAverager&) = delete;
  ~GradientAverager();

  /// Call this after backward(). It waits for the exchanges, and gives each weight its average.
  void finish();

 private:
  struct Member {
    torch::Tensor weight;
    /// The weight's part of the bucket, in its shape and layout.
    torch::Tensor gradient;
    unsigned hook;
  };
  struct Bucket {
    torch::Tensor values;
    std::vector<Member> members;
    std::size_t arrived = 0;
  };

  void add_bucket(const std::vector<torch::Tensor>& weights, std::int64_t elements);
  void start_full_buckets();

  int ranks_;
  StartSum start_sum_;
  std::vector<Bucket> buckets_;
  /// One for each bucket that has been started in this step.
  std::vector<std::function<void()>> waits_;
};

}  // namespace example
