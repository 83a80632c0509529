#pragma once

#include <torch/nn/modules/container/sequential.h>

#include <string>

namespace example {

/// A convolution, batch norm and, if asked, ReLU.
void add_conv(torch::nn::Sequential& layers, std::int64_t in, std::int64_t out, int kernel,
              int stride, bool relu);

/// `name` is "small", "resnet18" or "resnet50".
torch::nn::Sequential make_classifier(const std::string& name, std::int64_t channels,
                                      std::int64_t classes);

}  // namespace example
