#include "group.h"

#include <torch/utils.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

namespace example {
namespace {

std::string variable_or(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

c10::intrusive_ptr<c10d::Store> connect(const stoker::Ranks& ranks) {
  const std::string host = variable_or("MASTER_ADDR", "");
  if (host.empty())
    throw stoker::UsageError("MASTER_ADDR is not set; launch with torchrun --no-python");
  c10d::TCPStoreOptions options;
  options.port = static_cast<std::uint16_t>(std::stoi(variable_or("MASTER_PORT", "29500")));
  // torchrun's agent may already serve on that port, and its store outlives a restart.
  options.isServer = ranks.rank == 0 && variable_or("TORCHELASTIC_USE_AGENT_STORE", "") != "True";
  options.waitWorkers = false;
  return c10::make_intrusive<c10d::PrefixStore>(
      "stoker/" + variable_or("TORCHELASTIC_RESTART_COUNT", "0"),
      c10::make_intrusive<c10d::TCPStore>(host, options));
}

c10::intrusive_ptr<c10d::Backend> make_backend(torch::Device device,
                                               [[maybe_unused]] const stoker::Ranks& ranks) {
  [[maybe_unused]] const auto store = connect(ranks);
  if (device.is_cuda()) {
#ifdef USE_C10D_NCCL
    return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, ranks.rank, ranks.world_size);
#else
    throw stoker::UsageError(
        "this program was built without NCCL; install the CUDA toolkit and build again");
#endif
  }
#ifdef USE_C10D_GLOO
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create();
  const std::string interface = variable_or("GLOO_SOCKET_IFNAME", "");
  options->devices.push_back(interface.empty() ? Gloo::createDefaultDevice()
                                               : Gloo::createDeviceForInterface(interface));
  return c10::make_intrusive<Gloo>(store, ranks.rank, ranks.world_size, options);
#else
  throw stoker::UsageError(
      "this program was built without Gloo; install libgloo-dev and build again");
#endif
}

}  // namespace

struct Group::Backend {
  c10::intrusive_ptr<c10d::Backend> c10d;
};

Group::Group(torch::Device device) {
  if (ranks_.world_size > 1)
    backend_ = std::make_unique<Backend>(Backend{make_backend(device, ranks_)});
}

Group::~Group() {
  if (!backend_) return;
  // A shutdown waits for the other ranks, which after an error may never come.
  if (std::uncaught_exceptions() > 0) {
    backend_->c10d->abort();
    return;
  }
  try {
    backend_->c10d->shutdown();
  } catch (const std::exception& error) {
    std::cerr << "warning: the group did not shut down cleanly: " << error.what() << '\n';
  }
}

void Group::sum(const torch::Tensor& tensor) const { start_sum(tensor)(); }

std::function<void()> Group::start_sum(const torch::Tensor& tensor) const {
  if (!backend_) return [] {};
  std::vector<torch::Tensor> tensors{tensor};
  return [work = backend_->c10d->allreduce(tensors)] { work->wait(); };
}

void Group::share_first(const std::vector<torch::Tensor>& tensors) const {
  if (!backend_) return;
  const torch::NoGradGuard no_gradients;
  for (const torch::Tensor& tensor : tensors) {
    std::vector<torch::Tensor> dense{tensor.detach().contiguous()};
    backend_->c10d->broadcast(dense)->wait();
    tensor.copy_(dense[0]);
  }
}

torch::Tensor Group::gather_rows(const torch::Tensor& rows) const {
  const torch::Tensor counts = torch::zeros(ranks_.world_size, rows.options().dtype(torch::kInt64));
  counts[ranks_.rank] = rows.size(0);
  sum(counts);
  torch::Tensor all = rows.new_zeros({counts.sum().item<std::int64_t>(), rows.size(1)});
  all.narrow(0, counts.narrow(0, 0, ranks_.rank).sum().item<std::int64_t>(), rows.size(0))
      .copy_(rows);
  if (all.numel() > 0) sum(all);
  return all;
}

}  // namespace example
