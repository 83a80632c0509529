#include "training/gradient_averager.h"

#include <gtest/gtest.h>

namespace stoker::test {
namespace {

TEST(GradientAverager, StartsExchangesDuringTheBackwardPass) {
  std::vector<torch::Tensor> weights;
  for (int layer = 0; layer < 8; ++layer) {
    const torch::Tensor values = torch::rand({2, 3, 2, 2}) + 0.5;
    weights.push_back(values.contiguous(torch::MemoryFormat::ChannelsLast).requires_grad_());
  }
  const auto run_backward = [&] {
    torch::Tensor product = torch::ones(1);
    for (const torch::Tensor& weight : weights) {
      weight.mutable_grad().reset();
      product = product * weight;
    }
    product.sum().backward();
  };
  run_backward();
  std::vector<torch::Tensor> own;
  for (const torch::Tensor& weight : weights) own.push_back(weight.grad());

  // The other rank's gradients are three times this one's.
  int started_early = 0;
  example::GradientAverager averager(weights, 2, [&](const torch::Tensor& bucket) {
    started_early += weights[1].grad().defined() ? 0 : 1;
    return [bucket] { bucket.mul_(4); };
  });
  for (int step = 1; step <= 2; ++step) {
    run_backward();
    averager.finish();
    EXPECT_EQ(started_early, 3 * step);  // of four buckets
    for (std::size_t i = 0; i < weights.size(); ++i) {
      EXPECT_TRUE(weights[i].grad().equal(2 * own[i]));
      EXPECT_EQ(weights[i].grad().strides(), weights[i].strides());
    }
  }
}

}  // namespace
}  // namespace stoker::test
