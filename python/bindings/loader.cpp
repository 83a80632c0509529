#include <unistd.h>

#include "convert.h"
#include "supply.h"

namespace stoker::python {
namespace {

void read_order(const nb::dict& given, OrderOptions& order) {
  read(given, "indices", order.indices);
  read(given, "weights", order.weights);
  read(given, "samples", order.samples);
  read(given, "repeats", order.repeats);
  read(given, "aspect_buckets", order.aspect_buckets);
  if (!given.contains("lanes")) return;
  BlockOrder& blocks = order.blocks.emplace();
  read(given, "window_bytes", blocks.window_bytes);
  read(given, "lanes", blocks.lanes);
  read(given, "block_records", blocks.block_records);
}

LoaderOptions loader_options(const nb::dict& given) {
  LoaderOptions options{.on_warning = warn_in_python};
  read(given, "batch_size", options.batch_size);
  read(given, "shuffle", options.shuffle);
  read(given, "seed", options.seed);
  read_order(given, options.order);
  read(given, "rank", options.ranks.rank);
  read(given, "world_size", options.ranks.world_size);
  if (!given["tail"].is_none())
    read(given, "tail", options.tail.emplace(), {"exact", "drop", "pad"});
  read(given, "workers", options.workers);
  read(given, "prefetch", options.prefetch);
  read(given, "read_ahead_bytes", options.read_ahead_bytes);
  read(given, "epochs", options.epochs);
  if (given.contains("max")) {
    Iterations& run = options.iterations.emplace();
    read(given, "start", run.start);
    read(given, "max", run.max);
  }
  read(given, "on_error", options.on_error, {"fail", "skip"});
  read(given, "max_skipped", options.max_skipped);
  options.dtype = parse_dtype(nb::cast<std::string>(given["dtype"]));
  read(given, "memory_format", options.memory_format, {"channels_first", "channels_last"});
  read(given, "keep_records", options.keep_records);
  read(given, "trace", options.trace);
  return options;
}

class PythonLoader {
 public:
  /// `allocate(bytes)`, if it is not None, returns an object with a method data_ptr().
  PythonLoader(const Dataset& dataset, const Pipeline& pipeline, const nb::dict& options,
               nb::object allocate)
      : allocate_(std::move(allocate)),
        loader_(
            dataset, pipeline, loader_options(options),
            allocate_.is_none() ? Allocator()
                                : [this](std::size_t bytes) { return supply_.allocate(bytes); }) {}

  /// Runs `use` on the loader without the GIL, one thread at a time.
  template <class Use>
  auto call(const Use& use) {
    const nb::gil_scoped_release free;
    std::unique_lock lock(mutex_, std::defer_lock);
    if (getpid() == process_) lock.lock();  // in a forked child, the loader refuses by itself
    return use(loader_);
  }

  nb::object next() {
    const auto ready = [](Loader& loader) {
      return loader.workers() == 0 || loader.ready(std::chrono::milliseconds(50));
    };
    while (!call(ready)) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
    restock();
    std::optional<Batch> batch = call([](Loader& loader) { return loader.next(); });
    return batch ? batch_to_python(*batch) : nb::none();
  }

 private:
  void restock() {
    const Supply::News news = supply_.news();
    for (void* data : news.released) blocks_.erase(data);
    for (const std::size_t bytes : news.wanted) {
      const nb::object block = allocate_(bytes);
      void* data = PyLong_AsVoidPtr(block.attr("data_ptr")().ptr());
      if (data == nullptr) throw UsageError("a block of memory has no address");
      blocks_[data] = block;
      supply_.add({data, bytes});
    }
  }

  /// (memory, dtype, shape, strides), where the memory is a supplied block or a NumPy array.
  nb::object tensor_to_python(const Tensor& tensor) const {
    if (!tensor.data) return nb::none();
    const auto block = blocks_.find(tensor.data.get());
    return nb::make_tuple(block != blocks_.end() ? block->second : to_numpy(tensor),
                          name_of(tensor.dtype), tensor.shape, tensor.strides);
  }

  nb::object batch_to_python(Batch& batch) const {
    nb::list views;
    nb::dict fields;
    nb::list records;
    for (const Tensor& view : batch.views) views.append(tensor_to_python(view));
    for (const auto& [name, tensor] : batch.fields)
      fields[to_text(name)] = tensor_to_python(tensor);
    for (Record& record : batch.records) records.append(to_python(std::move(record)));
    return nb::make_tuple(tensor_to_python(batch.images), tensor_to_python(batch.labels), views,
                          fields, batch.texts, batch.epoch, batch.indices, batch.placements,
                          records);
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  nb::object allocate_;
  std::map<void*, nb::object> blocks_;
  Supply supply_;
  /// Last, so that the workers stop before their memory goes.
  Loader loader_;
};

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<Placement>(module, "Placement", "Where a sample's pixels came from.")
      .def_ro("source_width", &Placement::source_width)
      .def_ro("source_height", &Placement::source_height)
      .def_ro("width", &Placement::width)
      .def_ro("height", &Placement::height)
      .def_ro("transform", &Placement::transform)
      .def_ro("region", &Placement::region)
      .def_ro("flipped", &Placement::flipped)
      .def("to_source", &Placement::to_source, nb::arg("box"));
  nb::class_<LoaderStats>(module, "LoaderStats", "What a loader has done so far.")
      .def_ro("batches", &LoaderStats::batches)
      .def_ro("samples", &LoaderStats::samples)
      .def_ro("wait_seconds", &LoaderStats::wait_seconds)
      .def_ro("step_seconds", &LoaderStats::step_seconds)
      .def_ro("queue_depth", &LoaderStats::queue_depth)
      .def_ro("read_seconds", &LoaderStats::read_seconds)
      .def_ro("decode_seconds", &LoaderStats::decode_seconds)
      .def_ro("augment_seconds", &LoaderStats::augment_seconds)
      .def_ro("copy_seconds", &LoaderStats::copy_seconds)
      .def_ro("bytes_read", &LoaderStats::bytes_read)
      .def_ro("active_workers", &LoaderStats::active_workers)
      .def_ro("skipped", &LoaderStats::skipped);

  using Self = PythonLoader;
  nb::class_<Self>(module, "Loader")
      .def(nb::init<const Dataset&, const Pipeline&, const nb::dict&, nb::object>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("next", &Self::next)
      .def("ready",
           [](Self& self) { return self.call([](Loader& loader) { return loader.ready(); }); })
      .def("start_epoch",
           [](Self& self) { self.call([](Loader& loader) { loader.start_epoch(); }); })
      .def("set_epoch",
           [](Self& self, std::uint64_t epoch) {
             self.call([&](Loader& loader) { loader.set_epoch(epoch); });
           })
      .def("epoch",
           [](Self& self) { return self.call([](Loader& loader) { return loader.epoch(); }); })
      .def("size",
           [](Self& self) { return self.call([](Loader& loader) { return loader.size(); }); })
      .def("workers",
           [](Self& self) { return self.call([](Loader& loader) { return loader.workers(); }); })
      .def("stats",
           [](Self& self) { return self.call([](Loader& loader) { return loader.stats(); }); })
      .def("checkpoint",
           [](Self& self) {
             return self.call([](Loader& loader) { return loader.checkpoint().to_json(); });
           })
      .def("restore", [](Self& self, const std::string& json) {
        self.call([&](Loader& loader) { loader.restore(Checkpoint::from_json(json)); });
      });
}

}  // namespace stoker::python
