// Written against Stoker 0.2.0. It runs in an empty folder, and must print core.txt.

#include <stoker/stoker.h>

#include <iostream>

namespace {

using namespace stoker;

void write(const char* path) {
  Writer writer(
      path,
      {{Field::image(), Field::label(), Field::boxes(), Field::box_labels(), Field::layer("depth")},
       {"cat", "dog"}},
      {.fast = true}, [](const std::string& warning) { std::cout << warning << '\n'; });
  for (int i = 0; i < 8; ++i) {
    const int width = i % 2 == 0 ? 32 : 16;
    const auto count = static_cast<std::size_t>(width) * 24;
    writer.add({"key-" + std::to_string(i),
                {{"image", Array::of(Bytes(count * 3, 20 * i), {24, width, 3})},
                 {"depth", Array::of(std::vector<float>(count, 1.5F), {24, width, 1})},
                 {"label", Array::scalar<std::int64_t>(i % 2)},
                 {"boxes", Array::of(std::vector<float>{2, 4, 10, 20}, {1, 4})},
                 {"box_labels", Array::of(std::vector<std::int64_t>{i % 2})}}});
  }
  writer.commit();
}

void show(const char* name, Loader& loader) {
  std::cout << name << ':';
  for (const Batch& batch : loader) {
    for (const std::size_t index : batch.indices) std::cout << ' ' << index;
    std::cout << " (" << batch.images.shape[3] << ')';
  }
  std::cout << '\n';
}

void ask(const Dataset& dataset) {
  const Dataset wide = dataset.filter([](const LazyRecord& one) { return one.width() > 20; });
  std::cout << wide.keys().back() << ' ' << wide.column("width").size() << ' '
            << wide.with_labels({1, 1, 0, -1}).labels()[3] << ' '
            << dataset.with_classes({"dog=pet"}).schema().classes[0] << ' '
            << repeat_factor_weights(dataset, 1)[0] << ' '
            << decode_samples(dataset.get(0).get<Bytes>("depth")).values<float>()[0] << '\n';
  const DatasetStats found = stats(wide, {.against = dataset, .workers = 0});
  std::cout << found.class_counts[0].count << ' ' << found.problems[0].kind << '\n';
}

void select(const Dataset& dataset) {
  Loader loader(dataset, Pipeline(), {.batch_size = 2, .shuffle = true, .read_timeout = 60});
  loader.set_pipeline(Pipeline({steps::Resize{8, 8, steps::Interpolation::Bicubic}}));
  loader.set_indices({1, 3, 5, 6});
  show("indices", loader);
  loader.set_batches({{7}, {0, 2, 4}});
  show("batches", loader);
  loader.reset_selection();
  show("all", loader);

  Loader buckets(dataset, Pipeline({steps::FitBucket{}}),
                 {.batch_size = 3, .shuffle = true, .order = {.bucket_sizes = {{8, 6}, {4, 6}}}});
  show("buckets", buckets);
  Loader tiles(dataset.subset({0, 1}), Pipeline({steps::Tiles{16, 24}}), {.batch_size = 4});
  show("tiles", tiles);
  Loader even(dataset, Pipeline(), {.batch_size = 2, .ranks = {2, 3}, .tail = Tail::Even});
  show("even", even);
}

}  // namespace

int main() {
  write("a.lmdb");
  const Dataset dataset = Dataset::open("a.lmdb", {.read_timeout = 60});
  std::cout << dataset.info().format_version << ' '
            << pack("a.lmdb", "b.lmdb", {.keep_classes = {"cat"}}).left_out << '\n';
  ask(dataset);
  select(dataset);

  const Pipeline flipped =
      Pipeline({steps::HorizontalFlip{}, steps::FormatLayer{"depth"}})
          .with_changes<steps::HorizontalFlip>([](auto& flip) { flip.probability = 1; });
  const Batch batch = Fetcher(dataset, flipped).fetch(std::vector<std::size_t>{2});
  std::cout << batch.fields.at("depth").values<float>()[0] << ' '
            << batch.fields.at("boxes").values<float>()[0] << ' '
            << batch.placements[0].mask_to_source({32, 24, {0, 24, 744}}).runs[0] << '\n';

  try {
    throw ReadError("mine");
  } catch (const DataError& error) {
    std::cout << error.what() << '\n';
  }
}
