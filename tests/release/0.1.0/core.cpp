// Written against Stoker 0.1.0. It runs in an empty folder, and must print core.txt.

#include <stoker/stoker.h>

#include <iostream>

namespace {

using namespace stoker;

constexpr WriterOptions kWriting{.overwrite = true};
constexpr FetchOptions kFetching{3, DType::UInt8};
constexpr steps::Resize kResize{16, 12};

void write(const char* path) {
  Writer writer(path,
                {{Field::image(), Field::label(), Field::boxes(), Field::box_labels(),
                  Field::text("note").as_optional()},
                 {"cat", "dog"}},
                kWriting);
  for (int i = 0; i < 10; ++i) {
    const Array pixels = Array::of(Bytes(std::size_t{32} * 24 * 3, 20 * i), {24, 32, 3});
    writer.add({"key-" + std::to_string(i),
                {{fields::kImage, encode_jpeg(pixels)},
                 {"label", Array::scalar<std::int64_t>(i % 2)},
                 {"boxes", Array::of(std::vector<float>{2, 4, 10, 20}, {1, 4})},
                 {"box_labels", Array::of(std::vector<std::int64_t>{1})}}});
  }
  writer.commit();
}

void show(const char* name, const Batch& batch) {
  std::cout << name << ' ' << batch.epoch << ':';
  for (const std::size_t index : batch.indices) std::cout << ' ' << index;
  std::cout << '\n';
}

void loop(const Dataset& dataset, const Pipeline& pipeline) {
  Loader loader(dataset, pipeline, {.batch_size = 4, .shuffle = true, .seed = 7});
  for (auto& batch : loader) show("whole", batch);
  for (auto& batch : loader) {
    show("left", batch);
    break;
  }
  show("taken up", loader.next().value_or(Batch{}));
  const Checkpoint saved = Checkpoint::from_json(loader.checkpoint().to_json());
  std::cout << saved.epoch() << ' ' << saved.position() << ' ' << saved.iteration() << '\n';
  loader.start_epoch();
  while (!loader.ready(std::chrono::milliseconds(5))) std::cout.flush();
  while (const auto batch = loader.next()) show("by hand", *batch);
  loader.restore(saved);
  for (BatchIterator<Loader, Batch> batch = loader.begin(); batch != loader.end(); batch++)
    show("restored", *batch);
  loader.set_epoch(9);
  show("set", *BatchIterator<Loader, Batch>(loader));

  Loader counted(dataset, pipeline, {.batch_size = 4, .iterations = Iterations{1, 5}});
  show("first", *counted.begin());
  for (const Batch& batch : counted) show("later", batch);
  for (const Batch& batch : Loader(dataset, pipeline, {.batch_size = 3, .ranks = {2, 3}}))
    show("rank", batch);
}

template <class Failure, class Work>
void refused(const Work& work) {
  try {
    work();
  } catch (const Failure&) {
    std::cout << "refused\n";
  }
}

}  // namespace

int main() {
  write("a.lmdb");
  pack("a.lmdb", "b.lmdb", {.workers = 1, .shuffle = true});
  const Dataset dataset = Dataset::open("a.lmdb");
  std::cout << dataset.get("key-3").to_json(dataset.schema()) << '\n'
            << Dataset::open("b.lmdb").get(0).key << ' ' << dataset.verify() << ' '
            << dataset.split({0.5, 0.5}, 1)[0].get(0).key << '\n';

  const auto [width, height] = kResize;
  const auto brighten = [](Sample& sample) { sample.image.values<std::uint8_t>()[0] = 255; };
  const Pipeline pipeline({steps::Resize{width, height}, steps::Custom{brighten}});
  loop(dataset, pipeline.with(steps::Normalize{}));

  const Batch batch = Fetcher(dataset, pipeline, kFetching).fetch(std::vector<std::size_t>{5});
  std::cout << batch.images.shape[3] << ' ' << int{batch.images.values<std::uint8_t>()[0]} << ' '
            << batch.fields.at("boxes").values<float>()[3] << ' '
            << batch.placements[0].to_source({0, 0, 16, 12})[2] << '\n';

  refused<DataError>([] { Dataset::open("absent.lmdb"); });
  refused<UsageError>([&] { const Loader loader(dataset, pipeline, {.batch_size = 0}); });
  refused<std::runtime_error>([] { throw Interrupted(std::string("stop")); });
  refused<Error>([] { throw DataError("mine"); });
}
