// Prints the CPU microseconds a sample of a loader's epochs after the first, or of a column.

#include <stoker/stoker.h>

#include <ctime>
#include <iostream>

namespace {

/// `work` returns its number of samples.
void print_cost(const auto& work) {
  const std::clock_t start = std::clock();
  const auto samples = static_cast<double>(work());
  std::cout << 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / samples << '\n';
}

void time_loader(stoker::Loader loader) {
  const auto run = [&](int epochs) {
    std::size_t samples = 0;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      for (const stoker::Batch& batch : loader) samples += batch.size();
    }
    return samples;
  };
  run(1);
  print_cost([&] { return run(4); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: time_records DATASET.lmdb loader PIPELINE.json|column FIELD\n";
    return 2;
  }
  try {
    if (std::string_view(argv[2]) == "column") {
      print_cost([&] { return stoker::Dataset::open(argv[1]).column(argv[3]).size(); });
    } else {
      time_loader({argv[1], argv[3], {.batch_size = 128, .shuffle = true, .workers = 0}});
    }
  } catch (const std::exception& error) {
    std::cerr << "time_records: error: " << error.what() << '\n';
    return 1;
  }
}
