// Written against Stoker 0.1.0. It runs in an empty folder, and must print torch.txt.

#include <stoker/torch.h>
#include <torch/serialize.h>

#include <iostream>

int main() {
  stoker::Writer writer("a.lmdb", {{stoker::Field::image(), stoker::Field::label()}});
  for (std::int64_t i = 0; i < 6; ++i) {
    writer.add({std::to_string(i),
                {{"image", stoker::encode_jpeg({stoker::DType::UInt8, {20, 20, 3}})},
                 {"label", stoker::Array::scalar(i)}}});
  }
  writer.commit();
  const auto dataset = stoker::Dataset::open("a.lmdb");
  const auto pipeline = stoker::presets::imagenet_train(8);

  auto loader = stoker::make_loader(dataset, pipeline,
                                    {.batch_size = 4, .shuffle = true, .device = torch::kCPU});
  stoker::StepTimer timer;
  for (auto& batch : *loader) {
    timer.lap(stoker::StepTimer::Phase::DataWait);
    std::cout << batch.data.sizes() << batch.data.dtype() << batch.target[0].item<int>() << '\n';
  }
  torch::save(loader->checkpoint(), "loader.pt");
  stoker::Checkpoint checkpoint;
  torch::load(checkpoint, "loader.pt");
  loader->restore(checkpoint);
  std::cout << loader->epoch() << ' ' << loader->next().value_or(stoker::TorchBatch{}).indices[0]
            << '\n';

  auto examples = stoker::TorchDataset(dataset, pipeline)
                      .map(torch::data::transforms::Normalize<>(0.5, 0.5))
                      .map(stoker::PinnedStack(torch::kCPU));
  std::cout << examples.get_batch({1, 2}).data.sizes()
            << stoker::TorchDataset(dataset, {}).get(3).data.dtype()
            << stoker::TorchBatchDataset(dataset, pipeline).get_batch({4}).target.item<int>()
            << '\n';
}
