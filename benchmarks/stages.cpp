// The cost of each stage of a sample's way, of packing, and of the worker pool.
//
// usage: stages [GOOGLE_BENCHMARK_OPTION...] FOLDER_OF_BASELINE_JPEGS

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <thread>

// clang-format off: it needs <cstdio> first
#include <jpeglib.h>
// clang-format on

#include "augment/bound_pipeline.h"
#include "augment/output_format.h"
#include "codec/coefficients/coefficient_encoder.h"
#include "codec/image_format.h"
#include "dataset/dataset_impl.h"
#include "figures.h"
#include "image/kernels/resample.h"
#include "image/kernels/to_float.h"
#include "image/renderer.h"
#include "stoker/stoker.h"
#include "storage/file.h"

namespace stoker {
namespace {

using benchmark::State;

struct Photo {
  fs::path path;
  Bytes file;
  Bytes tiles;
  GeometryPlan plan;
};

class Stages {
 public:
  explicit Stages(const fs::path& folder) : folder_(folder), dataset_(packed()) {
    for (std::size_t i = 0; i < dataset_.size(); ++i) {
      impl_of(dataset_).parts()[0].reader->read(i, buffer_, {});
      const RecordView& view = buffer_.view;
      if (identify(view.image.front()) != ImageFormat::Coefficients)
        throw DataError(std::string(view.key) + ": it did not become coefficient tiles");
      draft_.start(renderer_.open(view.image, {}, false), program_.settings());
      program_.run(draft_, {0, 0, i});
      samples_.push_back(
          {folder / view.key, read_file(folder / view.key), view.image.copy(), draft_.plan()});
    }
  }
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  ~Stages() { std::remove(output_.c_str()); }

  void add_all() {
    add_sample_stages();
    per_image("sample/whole", [this](const Photo& sample) { render(sample, sample.tiles); });
    per_image("sample/whole_from_a_plain_file",
              [this](const Photo& sample) { render(sample, sample.file); });
    per_image("pack/make_and_check_tiles", [this](const Photo& sample) {
      const JpegHeader header = parse_jpeg_header(sample.file);
      const auto walked = walker_.walk(header, [&](const BlockRows& rows) { encoder_.add(rows); });
      if (walked) encoder_.finish(sample.file, header, *walked, SIZE_MAX);
    });
    per_image("record/write_the_file_again",
              [](const Photo& sample) { CoefficientDecoder().restore(sample.tiles); });
    per_image("libjpeg/decode", [](const Photo& sample) { decode_with_libjpeg(sample.file); });
    add("pack/two_threads",
        [this] { pack(folder_, output_, {.writer = {.overwrite = true}, .workers = 2}); });
    add("libjpeg/two_threads", [this] {
      const auto half = [this](std::size_t first) {
        for (std::size_t i = first; i < samples_.size(); i += 2)
          decode_with_libjpeg(read_file(samples_[i].path));
      };
      const std::jthread other(half, 1);
      half(0);
    });
    for (const int workers : {2, 16}) {
      benchmark::RegisterBenchmark("pool/no_decoding", [this](State& state) { hand_over(state); })
          ->Arg(workers)
          ->UseRealTime()
          ->Unit(benchmark::kMillisecond);
    }
  }

 private:
  Dataset packed() const {
    pack(folder_, output_, {.writer = {.overwrite = true, .fast = true}});
    return Dataset::open(output_);
  }

  void report(State& state) const {
    using benchmark::Counter;
    state.counters["per_image"] = {static_cast<double>(samples_.size()),
                                   Counter::kIsIterationInvariantRate | Counter::kInvert};
  }

  /// An iteration is one pass over all the images.
  template <class Pass>
  void add(const char* name, Pass pass) {
    benchmark::RegisterBenchmark(name,
                                 [this, pass](State& state) {
                                   while (state.KeepRunning()) pass();
                                   report(state);
                                 })
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }

  /// Times `work` alone, after an untimed `prepare` for the same image.
  template <class Prepare, class Work>
  void per_image(const char* name, Prepare prepare, Work work) {
    benchmark::RegisterBenchmark(name,
                                 [this, prepare, work](State& state) {
                                   while (state.KeepRunning()) {
                                     double seconds = 0;
                                     for (const Photo& sample : samples_) {
                                       prepare(sample);
                                       const cli::Stopwatch clock;
                                       work(sample);
                                       seconds += clock.seconds();
                                     }
                                     state.SetIterationTime(seconds);
                                   }
                                   report(state);
                                 })
        ->UseManualTime()
        ->Iterations(3)
        ->Unit(benchmark::kMillisecond);
  }
  template <class Work>
  void per_image(const char* name, Work work) {
    per_image(name, [](const Photo& /*sample*/) {}, work);
  }

  void add_sample_stages() {
    per_image("stage/1_read_and_checksum", [this](const Photo& sample) {
      impl_of(dataset_).parts()[0].reader->read(&sample - samples_.data(), buffer_, {});
    });
    per_image("stage/2_header_and_plan", [this](const Photo& sample) {
      draft_.open(program_.settings(), [&](const PictureSettings& picture, PlannedImage& source) {
        source.open(sample.tiles, {}, picture.format);
      });
      program_.run(draft_, {});
    });
    const auto open = [this](const Photo& sample) { decoder_.open(sample.tiles); };
    const auto taps = [this](const Photo& sample) {
      filters_.build(sample.plan, decoder_.sampling(Filters::reduction_for(sample.plan)));
    };
    const auto decode = [this](const Photo& /*sample*/) {
      planes_ = &decoder_.decode(filters_.sampling(), filters_.region());
    };
    per_image("stage/3_filter_weights", open, taps);
    per_image(
        "stage/4_spreading_and_idct", [=](const Photo& sample) { open(sample), taps(sample); },
        decode);
    per_image(
        "stage/5_resample_and_colour",
        [=](const Photo& sample) { open(sample), taps(sample), decode(sample); },
        [this](const Photo& /*sample*/) { resample(*planes_, filters_, canvas_, scratch_); });
    for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
      per_image(cat("stage/6_to_", name_of(dtype)).c_str(), [this, dtype](const Photo& /*sample*/) {
        to_float(canvas_, scale_and_bias_of(pipeline_), dtype, floats_.data());
      });
    }
  }

  void render(const Photo& sample, ByteSpan stored) {
    renderer_.open(stored, {}, false);
    renderer_.render(sample.plan, canvas_);
  }

  static void decode_with_libjpeg(const Bytes& file) {
    jpeg_decompress_struct info{};
    jpeg_error_mgr errors{};
    info.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file.data(), file.size());
    jpeg_read_header(&info, TRUE);
    jpeg_start_decompress(&info);
    Bytes pixels(std::size_t{info.output_width} * info.output_components);
    for (JSAMPROW row = pixels.data(); info.output_scanline < info.output_height;)
      jpeg_read_scanlines(&info, &row, 1);
    jpeg_destroy_decompress(&info);
  }

  /// Records that hold only a label: they are shuffled, read ahead, read, checked and batched.
  void hand_over(State& state) const {
    constexpr std::int64_t kRecords = 200000;
    Writer writer(output_, {{Field::label()}}, {.overwrite = true});
    for (std::int64_t i = 0; i < kRecords; ++i)
      writer.add({"", {{fields::kLabel, Array::scalar(i)}}});
    writer.commit();
    Loader loader(Dataset::open(output_), {},
                  {.batch_size = 64, .shuffle = true, .workers = static_cast<int>(state.range())});
    while (state.KeepRunning()) {
      for (Batch& batch : loader) benchmark::DoNotOptimize(batch);
    }
    state.SetItemsProcessed(state.iterations() * kRecords);
  }

  fs::path folder_;
  fs::path output_ = fs::temp_directory_path() / cat("stoker-stages-", getpid(), ".lmdb");
  Dataset dataset_;
  Pipeline pipeline_ = presets::imagenet_train();
  BoundPipeline program_{pipeline_, {}};
  WorkingSample draft_;
  std::vector<Photo> samples_;

  RecordBuffer buffer_;
  Renderer renderer_;
  Decoder decoder_;
  JpegWalker walker_;
  CoefficientEncoder encoder_;
  Filters filters_;
  const Planes* planes_ = nullptr;
  Scratch<std::uint16_t> scratch_;
  Bytes pixels_ = Bytes(std::size_t{3} * 224 * 224);
  std::vector<float> floats_ = std::vector<float>(pixels_.size());
  Canvas canvas_{pixels_.data(), 224, 224};
};

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 2) {
    std::cerr << "usage: stages [GOOGLE_BENCHMARK_OPTION...] FOLDER\n";
    return 2;
  }
  try {
    stoker::Stages stages(argv[1]);
    stages.add_all();
    benchmark::RunSpecifiedBenchmarks();
  } catch (const std::exception& error) {
    std::cerr << "stages: error: " << error.what() << '\n';
    return 1;
  }
}
