#pragma once

#include <stoker/torch.h>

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
  /// In place, in one exchange. The tensors have one dtype.
  void average(const std::vector<torch::Tensor>& tensors) const;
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
