#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "base/permutation.h"
#include "base/time_sheet.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "codec/slowdown.h"
#include "dataset/dataset_impl.h"
#include "doctor/machine.h"
#include "doctor/trials.h"
#include "load/batch_queue.h"
#include "text/figures.h"

namespace stoker {
namespace {

constexpr std::size_t kMostRecords = 100000;

/// What the advice needs to know of the images.
struct Images {
  /// The share that a seek index would speed up.
  double unindexed = 0;
  /// The share that tiles would speed up.
  double untiled = 0;
  /// The medians of the longer side, as stored and as delivered.
  int source_side = 0;
  int output_side = 0;
};

Images look_at_images(const Dataset& dataset, const Pipeline& pipeline) {
  Images images;
  if (dataset.schema().find(fields::kImage) == nullptr) return images;
  const std::size_t count = std::min<std::size_t>(dataset.size(), 16);
  Loader loader(dataset, pipeline,
                {.workers = 0,
                 .iterations = Iterations{0, count},
                 .dtype = pipeline.decode().sample_type(),
                 .on_warning = [](const std::string& /*advice*/) {}});
  std::vector<int> sources;
  std::vector<int> outputs;
  RecordBuffer buffer;
  for (const Batch& batch : loader) {
    const std::size_t index = batch.indices[0];
    const Placement& placement = batch.placements[0];
    const RecordInfo stored = impl_of(dataset).record_info(index);
    sources.push_back(std::max(stored.width, stored.height));
    outputs.push_back(std::max(placement.width, placement.height));
    impl_of(dataset).with_record(index, buffer, [&](const RecordView& view) {
      const ByteSpan file = view.image.front();
      const double share = 1.0 / static_cast<double>(count);
      if (identify(file) == ImageFormat::Jpeg) {
        images.unindexed += view.seek_index.empty() ? share : 0;
      } else if (slowdown_of(file) > 1) {
        images.untiled += share;
      }
    });
  }
  std::ranges::sort(sources);
  std::ranges::sort(outputs);
  images.source_side = sources[count / 2];
  images.output_side = outputs[count / 2];
  return images;
}

/// Fills in the rates, and returns records that are in the page cache.
Dataset measure(const Dataset& dataset, const Pipeline& pipeline, const DoctorOptions& options,
                Diagnosis& found) {
  std::vector<std::size_t> indices(std::min(dataset.size(), kMostRecords));
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<std::size_t> scattered(indices.size());
  std::ranges::transform(indices, scattered.begin(), Permutation(dataset.size(), {1}));
  const double brief = options.seconds / 12;
  impl_of(dataset).evict();
  found.sequential_reads = time_reads(dataset, indices, brief);
  impl_of(dataset).evict();
  found.cold_reads = time_reads(dataset, scattered, brief);
  found.warm_reads = time_reads(dataset, scattered, brief);
  Dataset cached = dataset.subset(scattered);

  const std::vector<int> counts = usual_worker_counts();
  const double each = options.seconds / 2 / static_cast<double>(counts.size() + 2);
  // Two rounds, and the better of each pair, so that a disturbance does not decide.
  const SweepOptions by_workers{
      counts, {options.batch_size}, each / 2, pipeline.decode().sample_type(), options.on_trial};
  found.sweep = sweep(cached, pipeline, by_workers);
  std::ranges::transform(found.sweep, sweep(cached, pipeline, by_workers), found.sweep.begin(),
                         [](const Trial& a, const Trial& b) {
                           return std::ranges::max(a, b, {}, &Trial::images_per_second);
                         });
  found.warm = std::ranges::max(found.sweep, {}, &Trial::images_per_second);
  SweepOptions by_size{
      {found.warm.workers}, {}, each, pipeline.decode().sample_type(), options.on_trial};
  if (options.batch_size > 1)
    by_size.batch_sizes.push_back(std::max<std::size_t>(options.batch_size / 4, 1));
  // Only where its three batches fit in the time.
  if (6.0 * static_cast<double>(options.batch_size) < 2 * each * found.warm.images_per_second)
    by_size.batch_sizes.push_back(2 * options.batch_size);
  std::ranges::copy(sweep(cached, pipeline, by_size), std::back_inserter(found.sweep));
  found.steps = time_steps(cached, pipeline, brief / 2);
  return cached;
}

void advise_on_storage(Diagnosis& found, bool slow_when_cached) {
  found.block_order =
      found.sequential_reads.bytes_per_second > 1.3 * found.cold_reads.bytes_per_second;
  if (found.block_order) {
    found.advice.emplace_back("Reading in order is faster than reading at random: pack with " +
                              worded("folder2lmdb --shuffle", "shuffle=True") +
                              " and use block order.");
  }
  found.advice.emplace_back(
      slow_when_cached
          ? "Reads are slow even the second time, so this mount caches nothing: copy the dataset "
            "to a local disk."
          : "The dataset does not fit in memory: a faster disk, or more memory, would help.");
}

void advise_on_remote_data(const Dataset& dataset, Diagnosis& found) {
  const auto [bytes, cache_limit] = impl_of(dataset).remote_size();
  if (bytes == 0) return;
  const std::string sizes =
      cat("The data is remote, and has ", byte_size(bytes), ", for a cache of ",
          byte_size(cache_limit), ", which also served the cold trials where it could. ");
  found.block_order = bytes > cache_limit || found.bottleneck == Bottleneck::Storage;
  found.advice.push_back(
      sizes +
      (bytes > cache_limit
           ? "A full shuffle would make a request for most records in every epoch: "
           : "Only the first epoch fetches it, and is slow in a full shuffle; to stream "
             "that one too, ") +
      advice_of_block_order() + ".");
}

void advise_on_decoding(Diagnosis& found, const Images& images, double model_rate) {
  if (images.unindexed > 0.25) {
    found.advice.emplace_back("Many JPEGs are not indexed: pack again with " +
                              worded("folder2lmdb --baseline, and without --no-index.",
                                     "baseline=True, and without index=False."));
  }
  if (images.untiled > 0.25) {
    found.advice.emplace_back(
        "Many images are in a lossless format that is slow to decode: pack again with " +
        worded("folder2lmdb --fast", "fast=True") + ", which keeps their pixels.");
  }
  if (found.warm.augment_us > found.warm.decode_us && !found.steps.empty()) {
    const StepCost& costliest = found.steps.front();
    found.advice.push_back(cat("The steps cost more than decoding, and the costliest is ",
                               costliest.name, ", at ", std::lround(costliest.microseconds),
                               " us a sample: ",
                               costliest.name == Charged::kResampling
                                   ? "use a smaller size, fewer resizes or the bilinear filter."
                                   : "put crops and resizes before it, or apply it less often."));
  }
  if (model_rate == 0) return;
  found.advice.push_back(cat("About ",
                             std::ceil(found.machine.cpus * model_rate / found.images_per_second),
                             " CPUs would keep this model fed; it has ", found.machine.cpus, "."));
}

}  // namespace

Diagnosis diagnose(const Dataset& dataset, const Pipeline& pipeline, const DoctorOptions& options) {
  require(options.seconds > 0 && options.step_ms.value_or(1) > 0,
          "seconds and step_ms must be above 0");
  if (dataset.size() == 0)
    throw BadData(dataset.path().string() + ": it has no records to time; pack some");
  const BatchSpec checked(dataset, pipeline, {.batch_size = options.batch_size},
                          {});  // before anything is evicted
  Diagnosis found{inspect_machine(impl_of(dataset).parts()[0].path)};
  found.machine.memory_bytes = options.memory_bytes.value_or(found.machine.memory_bytes);
  found.fits_in_memory = dataset.info().file_bytes < found.machine.memory_bytes / 10 * 9;
  const Images images = look_at_images(measure(dataset, pipeline, options, found), pipeline);
  impl_of(dataset).evict();
  found.cold = run_trial(dataset, pipeline, found.warm.workers, options.batch_size,
                         options.seconds / 6, pipeline.decode().sample_type(), true);

  const Trial& warm = found.warm;
  found.images_per_second = found.fits_in_memory
                                ? warm.images_per_second
                                : std::min(warm.images_per_second, found.cold.images_per_second);
  const double model_rate =
      options.step_ms ? static_cast<double>(options.batch_size) * 1000 / *options.step_ms : 0;
  if (options.step_ms) found.wait_share = std::max(1 - found.images_per_second / model_rate, 0.0);
  const auto mostly_reads = [](const Trial& trial) {
    return trial.read_us > trial.decode_us + trial.augment_us + trial.copy_us;
  };
  // Memory gives several gigabytes a second, and a record in a few microseconds.
  const bool slow_when_cached = mostly_reads(warm) && found.warm_reads.bytes_per_second < 500e6 &&
                                found.warm_reads.records_per_second < 5000;
  const bool slow_disk =
      found.images_per_second < 0.7 * warm.images_per_second && mostly_reads(found.cold);
  found.bottleneck = found.wait_share == 0.0         ? Bottleneck::Model
                     : slow_when_cached || slow_disk ? Bottleneck::Storage
                                                     : Bottleneck::Decode;

  const double enough =
      std::min(0.96 * warm.images_per_second, options.step_ms ? 1.25 * model_rate : HUGE_VAL);
  found.workers = std::ranges::find_if(found.sweep, [&](const Trial& trial) {
                    return trial.images_per_second >= enough;
                  })->workers;
  // More threads than CPUs help only while they wait for reads.
  found.workers = found.bottleneck == Bottleneck::Storage
                      ? std::max(found.workers, warm.workers)
                      : std::min(found.workers, found.machine.cpus);
  found.prefetch = queue_depth({.batch_size = options.batch_size, .workers = found.workers}) *
                   (found.fits_in_memory ? 1 : 2);
  advise_on_remote_data(dataset, found);
  if (found.bottleneck == Bottleneck::Model) {
    found.advice.emplace_back("The loader keeps up, so only a faster model makes training faster.");
    return found;
  }
  if (found.bottleneck == Bottleneck::Storage && impl_of(dataset).distance() != Distance::Remote)
    advise_on_storage(found, slow_when_cached);
  if (found.bottleneck == Bottleneck::Decode) advise_on_decoding(found, images, model_rate);
  // A part of an image, such as a tile, needs the image's detail.
  if (images.source_side > 4 * images.output_side && checked.table.made_for().empty() &&
      checked.settings().pictures.size() == 1) {
    found.advice.push_back(
        cat("The images have about ", images.source_side, " pixels a side and come out at ",
            images.output_side, ": packing with ", worded("--max-side ", "max_side="),
            std::max(3 * images.output_side, 256), " would be much faster, and is lossy."));
  }
  return found;
}

}  // namespace stoker
