// stoker bench

#include <sys/resource.h>

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "figures.h"

namespace stoker::cli {
namespace {

rusage usage_now() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage;
}

double cpu_seconds(const rusage& usage) {
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/// Resident memory that no file backs.
std::uint64_t anonymous_bytes() {
  std::ifstream status("/proc/self/status");
  std::uint64_t kib = 0;
  for (std::string word; status >> word && word != "RssAnon:";) {
  }
  status >> kib;
  return kib * 1024;
}

}  // namespace

int bench(const Arguments& arguments) {
  if (arguments.cold) Dataset::open(arguments.dataset).evict();
  const rusage before = usage_now();
  const Stopwatch clock;
  const Dataset dataset = Dataset::open(arguments.dataset);
  const bool has_images = dataset.schema().find(fields::kImage) != nullptr;
  const char* usual = has_images ? "imagenet-train" : "decode";
  Loader loader(dataset, Pipeline::open(arguments.pipeline.empty() ? usual : arguments.pipeline),
                {.batch_size = static_cast<std::size_t>(arguments.batch_size),
                 .shuffle = true,
                 .seed = arguments.seed,
                 .workers = arguments.workers,
                 .epochs = arguments.epochs,
                 .dtype = arguments.dtype.empty() ? std::nullopt
                                                  : std::optional(parse_dtype(arguments.dtype)),
                 .layout = arguments.channels_last ? Layout::ChannelsLast : Layout::ChannelsFirst});

  std::size_t samples = 0;
  double first_batch = 0;
  std::uint64_t memory = 0;
  std::vector<double> epoch_rates;
  for (int epoch = 0; epoch < arguments.epochs; ++epoch) {
    const Stopwatch epoch_clock;
    for (const Batch& batch : loader) {
      if (samples == 0) first_batch = clock.seconds();
      samples += batch.size();
    }
    epoch_rates.push_back(static_cast<double>(dataset.size()) / epoch_clock.seconds());
    memory = std::max(memory, anonymous_bytes());
  }
  const double seconds = clock.seconds();
  const rusage after = usage_now();

  const double rate = static_cast<double>(samples) / seconds;
  const auto per_sample = [&](double total) {
    return total / static_cast<double>(std::max<std::size_t>(samples, 1));
  };
  const double cpu = per_sample(cpu_seconds(after) - cpu_seconds(before)) * 1e6;
  const double faults = per_sample(static_cast<double>(after.ru_majflt - before.ru_majflt));
  const double read = per_sample(static_cast<double>(after.ru_inblock - before.ru_inblock) * 512);
  if (arguments.json) {
    std::cout << nlohmann::ordered_json{{"images_per_second", rate},
                                        {"samples", samples},
                                        {"seconds", seconds},
                                        {"workers", loader.workers()},
                                        {"epoch_rates", epoch_rates},
                                        {"first_batch_seconds", first_batch},
                                        {"cpu_microseconds_per_sample", cpu},
                                        {"major_faults_per_sample", faults},
                                        {"disk_bytes_per_sample", read},
                                        {"anonymous_bytes", memory}}
              << '\n';
    return 0;
  }
  std::cout << fixed(rate, 0) << " images/s: " << samples << " samples in " << fixed(seconds, 2)
            << " s on " << loader.workers() << " workers\n"
            << "  first batch  " << fixed(first_batch * 1000, 0) << " ms\n"
            << "  per sample   " << fixed(cpu, 1) << " us of CPU, " << fixed(read, 0)
            << " bytes from disk, " << fixed(faults, 2) << " major faults\n"
            << "  memory       " << byte_size(memory) << " anonymous\n";
  return 0;
}

}  // namespace stoker::cli
