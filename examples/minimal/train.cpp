// Trains a small image classifier. Copy this folder to start a project of your own.
//
// usage: train TRAIN.lmdb VAL.lmdb

#include <stoker/torch.h>
#include <torch/torch.h>

#include <exception>
#include <iostream>

namespace nn = torch::nn;

constexpr int kSide = 32;
constexpr int kEpochs = 8;

nn::Sequential make_model(std::int64_t classes) {
  nn::Sequential model;
  int channels = 3;
  for (const int width : {32, 64, 128}) {
    model->push_back(nn::Conv2d(nn::Conv2dOptions(channels, width, 3).stride(2).padding(1)));
    model->push_back(nn::BatchNorm2d(width));
    model->push_back(nn::ReLU());
    channels = width;
  }
  model->push_back(nn::AdaptiveMaxPool2d(1));
  model->push_back(nn::Flatten());
  model->push_back(nn::Linear(channels, classes));
  return model;
}

void train(const stoker::Dataset& train_set, const stoker::Dataset& val_set) {
  const torch::Device device = torch::cuda::is_available() ? torch::kCUDA : torch::kCPU;
  const stoker::Pipeline augmented(
      {stoker::steps::RandomResizedCrop{.width = kSide, .height = kSide, .scale = {0.6, 1}},
       stoker::steps::HorizontalFlip{}, stoker::steps::Normalize{}});
  auto training = stoker::make_loader(train_set, augmented,
                                      {.batch_size = 32, .shuffle = true, .device = device});
  auto validation = stoker::make_loader(val_set, stoker::presets::imagenet_eval(kSide),
                                        {.batch_size = 256, .device = device});

  nn::Sequential model = make_model(std::ssize(train_set.schema().classes));
  model->to(device);
  torch::optim::AdamW optimizer(model->parameters(), 1e-3);

  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    model->train();
    for (auto& batch : *training) {  // Each loop is the next epoch, with a new shuffle.
      optimizer.zero_grad();
      nn::functional::cross_entropy(model->forward(batch.data), batch.target).backward();
      optimizer.step();
    }

    model->eval();
    const torch::NoGradGuard no_gradients;
    double right = 0;
    for (auto& batch : *validation)
      right += model->forward(batch.data).argmax(1).eq(batch.target).sum().item<double>();
    std::cout << "epoch " << epoch << ": accuracy " << right / static_cast<double>(val_set.size())
              << '\n';
  }
  torch::save(model, "model.pt");
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: train TRAIN.lmdb VAL.lmdb\n";
    return 2;
  }
  try {
    torch::manual_seed(0);
    train(stoker::Dataset::open(argv[1]), stoker::Dataset::open(argv[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
