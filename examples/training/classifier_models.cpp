#include <torch/nn/modules.h>

#include <array>

#include "models.h"

namespace example {
namespace {

namespace nn = torch::nn;

void add_head(nn::Sequential& layers, std::int64_t channels, int grid, std::int64_t classes) {
  layers->push_back(nn::AdaptiveAvgPool2d(grid));
  layers->push_back(nn::Flatten());
  layers->push_back(nn::Linear(channels * grid * grid, classes));
}

class ResidualBlock : public nn::Module {
 public:
  ResidualBlock(std::int64_t in, std::int64_t width, std::int64_t out, int stride) {
    if (out == width) {
      add_conv(body_, in, width, 3, stride, true);
      add_conv(body_, width, out, 3, 1, false);
    } else {
      add_conv(body_, in, width, 1, 1, true);
      add_conv(body_, width, width, 3, stride, true);
      add_conv(body_, width, out, 1, 1, false);
    }
    if (in != out || stride != 1) add_conv(shortcut_, in, out, 1, stride, false);
    register_module("body", body_);
    register_module("shortcut", shortcut_);
  }

  torch::Tensor forward(const torch::Tensor& x) {
    return body_->forward(x).add_(shortcut_->is_empty() ? x : shortcut_->forward(x)).relu_();
  }

 private:
  nn::Sequential body_;
  nn::Sequential shortcut_;
};

nn::Sequential resnet(const std::array<int, 4>& depths, int expansion, std::int64_t channels,
                      std::int64_t classes) {
  nn::Sequential layers;
  add_conv(layers, channels, 64, 7, 2, true);
  layers->push_back(nn::MaxPool2d(nn::MaxPool2dOptions(3).stride(2).padding(1)));
  channels = 64;
  for (int stage = 0; stage < 4; ++stage) {
    const std::int64_t width = 64 << stage;
    for (int block = 0; block < depths[stage]; ++block) {
      const int stride = stage > 0 && block == 0 ? 2 : 1;
      layers->push_back(
          std::make_shared<ResidualBlock>(channels, width, width * expansion, stride));
      channels = width * expansion;
    }
  }
  add_head(layers, channels, 1, classes);
  return layers;
}

/// Small enough to train on a CPU in seconds.
nn::Sequential small_net(std::int64_t channels, std::int64_t classes) {
  nn::Sequential layers;
  for (const std::int64_t width : {16, 32, 64}) {
    add_conv(layers, std::exchange(channels, width), width, 3, 1, true);
    layers->push_back(nn::MaxPool2d(nn::MaxPool2dOptions(2).ceil_mode(true)));
  }
  add_conv(layers, channels, channels, 3, 1, true);
  add_head(layers, channels, 4, classes);
  return layers;
}

}  // namespace

void add_conv(nn::Sequential& layers, std::int64_t in, std::int64_t out, int kernel, int stride,
              bool relu) {
  layers->push_back(nn::Conv2d(
      nn::Conv2dOptions(in, out, kernel).stride(stride).padding(kernel / 2).bias(false)));
  layers->push_back(nn::BatchNorm2d(out));
  if (relu) layers->push_back(nn::ReLU(nn::ReLUOptions(true)));
}

nn::Sequential make_classifier(const std::string& name, std::int64_t channels,
                               std::int64_t classes) {
  if (name == "resnet18") return resnet({2, 2, 2, 2}, 1, channels, classes);
  if (name == "resnet50") return resnet({3, 4, 6, 3}, 4, channels, classes);
  return small_net(channels, classes);
}

}  // namespace example
