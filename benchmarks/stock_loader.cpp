// Prints the images/s and the CPU microseconds a sample of imagenet-train through LibTorch's own
// loader, with one of Stoker's datasets or with cv::imread, or through make_loader().

#include <ATen/Parallel.h>
#include <stoker/torch.h>

#include <ctime>
#include <fstream>
#include <iostream>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "augment/bound_pipeline.h"
#include "dataset/dataset_impl.h"
#include "figures.h"
#include "storage/file.h"

namespace {

class Files : public torch::data::datasets::Dataset<Files> {
 public:
  Files(std::vector<std::string> paths, bool floats) : paths_(std::move(paths)), floats_(floats) {}

  torch::data::Example<> get(std::size_t index) override {
    const cv::Mat image = cv::imread(paths_[index]);
    thread_local stoker::WorkingSample sample;  // only to draw the same crops
    sample.start({image.cols, image.rows}, program_.settings());
    program_.run(sample, {0, 0, index});
    const stoker::GeometryPlan& plan = sample.plan();
    const torch::Tensor out = torch::empty({224, 224, 3}, torch::kUInt8);
    cv::Mat view(224, 224, CV_8UC3, out.data_ptr());
    cv::resize(image(cv::Rect(cvRound(plan.x.origin), cvRound(plan.y.origin),
                              cvRound(224 * plan.x.step), cvRound(224 * plan.y.step))),
               view, view.size(), 0, 0, cv::INTER_AREA);
    cv::cvtColor(view, view, cv::COLOR_BGR2RGB);
    if (plan.x.flipped) cv::flip(view, view, 1);
    return {floats_ ? out.permute({2, 0, 1}).to(torch::kFloat32).sub_(114).div_(58) : out,
            torch::scalar_tensor(0, torch::kInt64)};
  }
  std::optional<std::size_t> size() const override { return paths_.size(); }

 private:
  std::vector<std::string> paths_;
  bool floats_;
  stoker::BoundPipeline program_{stoker::presets::imagenet_train(), {}};
};

constexpr int kBatch = 64;

struct Run {
  std::string way;
  std::string source;
  int workers;
  bool floats;
  bool cold;
  int epochs;

  template <class MakeLoader>
  void time(const MakeLoader& make_loader) const {
    const stoker::cli::Stopwatch clock;
    const std::clock_t start = std::clock();
    const auto loader = make_loader();
    double count = 0;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      for (auto& batch : *loader) count += static_cast<double>(batch.data.size(0));
    }
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::cout << count / clock.seconds() << ' ' << 1e6 * seconds / count << '\n';
  }

  template <class Dataset>
  void time_stock(const Dataset& dataset) const {
    time([&] {
      return torch::data::make_data_loader(dataset,
                                           torch::data::DataLoaderOptions(kBatch).workers(workers));
    });
  }

  void with_files() const {
    std::vector<std::string> paths;
    std::ifstream list(source);
    for (std::string line; std::getline(list, line);) {
      paths.push_back(line.substr(0, line.rfind(' ')));
      if (cold) stoker::File(paths.back()).evict();
    }
    time_stock(Files(std::move(paths), floats).map(torch::data::transforms::Stack<>()));
  }

  void with_stoker() const {
    namespace transforms = torch::data::transforms;
    const stoker::Dataset dataset = source;
    if (cold) impl_of(dataset).evict();
    const torch::Dtype dtype = floats ? torch::kFloat32 : torch::kUInt8;
    const stoker::Pipeline pipeline = "imagenet-train";
    if (way == "stack") {
      time_stock(
          stoker::TorchDataset(dataset, pipeline, {.dtype = dtype}).map(transforms::Stack<>()));
    } else if (way == "normalize") {
      const stoker::Pipeline plain{stoker::steps::RandomResizedCrop{},
                                   stoker::steps::HorizontalFlip{}};
      time_stock(stoker::TorchDataset(dataset, plain)
                     .map(transforms::Normalize<>(0.45, 0.23))
                     .map(transforms::Stack<>()));
    } else if (way == "batches") {
      time_stock(stoker::TorchBatchDataset(dataset, pipeline, {.dtype = dtype}));
    } else {
      stoker::LoaderOptions options{
          .batch_size = kBatch, .shuffle = true, .workers = workers, .epochs = epochs};
      options.dtype = dtype;
      time([&] { return stoker::make_loader(dataset, pipeline, options); });
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6) {
    std::cerr << "usage: stock_loader stack|normalize|batches|own|imread DATASET.lmdb|LIST WORKERS "
                 "uint8|float32 EPOCHS [--cold]\n";
    return 2;
  }
  try {
    at::set_num_threads(1);
    cv::setNumThreads(0);
    const Run run{
        argv[1],  argv[2],           std::stoi(argv[3]), std::string_view(argv[4]) == "float32",
        argc > 6, std::stoi(argv[5])};
    run.way == "imread" ? run.with_files() : run.with_stoker();
  } catch (const std::exception& error) {
    std::cerr << "stock_loader: error: " << error.what() << '\n';
    return 1;
  }
}
