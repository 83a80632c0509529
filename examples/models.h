#pragma once

#include <torch/nn/modules/container/sequential.h>

#include <string>

namespace example {

/// "small", "resnet18" or "resnet50".
torch::nn::Sequential make_model(const std::string& name, std::int64_t channels,
                                 std::int64_t classes);

}  // namespace example
