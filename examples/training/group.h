#pragma once

#include <stoker/torch.h>

#include <functional>
#include <memory>

namespace example {

/// The ranks that torchrun started, on c10d: Gloo for the CPU, NCCL for GPUs. A process on its own
/// is a group of one. Every rank must make the same calls in the same order.
class Group {
 public:
  explicit Group(torch::Device device);
  ~Group();

  const stoker::Ranks& ranks() const { return ranks_; }
  bool is_first() const { return ranks_.rank == 0; }

  /// In place, over all ranks.
  void sum(const torch::Tensor& tensor) const;
  /// Starts sum(), and returns the function that waits for it.
  std::function<void()> start_sum(const torch::Tensor& tensor) const;
  /// Gives all ranks the first one's values.
  void share_first(const std::vector<torch::Tensor>& tensors) const;
  /// All ranks' rows, in the order of the ranks.
  torch::Tensor gather_rows(const torch::Tensor& rows) const;

 private:
  struct Backend;
  stoker::Ranks ranks_ = stoker::Ranks::from_environment();
  std::unique_ptr<Backend> backend_;
};

}  // namespace example
