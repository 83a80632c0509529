#include <nanobind/stl/pair.h>

#include "options.h"
#include "supply.h"

namespace stoker::python {
namespace {

LoaderOptions loader_options(const nb::dict& given) {
  auto options = read_options<LoaderOptions>(given);
  options.on_warning = warn_in_python;
  return options;
}

class PythonLoader {
 public:
  /// `allocate(bytes)`, if it is not None, returns an object with a method data_ptr().
  PythonLoader(const Dataset& dataset, const Pipeline& pipeline, const nb::dict& options,
               nb::object allocate)
      : allocate_(std::move(allocate)) {
    LoaderOptions read = loader_options(options);
    const Allocator supplied = [this](std::size_t bytes) { return supply_.allocate(bytes); };
    loader_ = without_gil([&] {
      return std::make_unique<Loader>(dataset, pipeline, std::move(read),
                                      allocate_.is_none() ? Allocator() : supplied);
    });
  }
  PythonLoader(const PythonLoader&) = delete;
  PythonLoader& operator=(const PythonLoader&) = delete;
  /// The workers stop before their memory goes, and Python's other threads run meanwhile.
  ~PythonLoader() {
    without_gil([&] { loader_.reset(); });
  }

  Loader& loader() { return *loader_; }

  /// Gives PyTorch back the blocks that no batch needs any more.
  void free_used_blocks() {
    for (void* data : supply_.take_used()) blocks_.erase(data);
  }

  /// Allocates a block for each that has been used.
  void restock() {
    for (const std::size_t bytes : supply_.take_wanted()) {
      const nb::object block = call_python(allocate_, nb::int_(bytes));
      void* data = PyLong_AsVoidPtr(block.attr("data_ptr")().ptr());
      if (data == nullptr) throw UsageError("a block of memory has no address");
      blocks_[data] = block;
      supply_.add({data, bytes});
    }
  }

  nb::object batch_to_python(const Batch& batch) const {
    nb::list views;
    nb::dict fields;
    nb::list records;
    for (const Tensor& view : batch.views) views.append(tensor_to_python(view));
    for (const auto& [name, tensor] : batch.fields)
      fields[to_text(name)] = tensor_to_python(tensor);
    for (const Record& record : batch.records) records.append(to_python(record));
    nb::list padded;
    for (const auto& [camera, view, row, width, height] : batch.padded)
      padded.append(nb::make_tuple(to_text(camera), view, row, width, height));
    return nb::make_tuple(tensor_to_python(batch.images), tensor_to_python(batch.labels), views,
                          fields, batch.texts, batch.epoch, batch.indices, batch.placements,
                          records, to_text(batch.target_name), padded);
  }

 private:
  /// (memory, dtype, shape, strides), where the memory is a supplied block or a NumPy array.
  nb::object tensor_to_python(const Tensor& tensor) const {
    if (!tensor.data) return nb::none();
    const auto block = blocks_.find(tensor.data.get());
    return nb::make_tuple(block != blocks_.end() ? block->second : to_numpy(tensor),
                          name_of(tensor.dtype), tensor.shape, tensor.strides);
  }

  nb::object allocate_;
  std::map<void*, nb::object> blocks_;
  Supply supply_;
  std::unique_ptr<Loader> loader_;
};

/// A loader's iterator. It is written in C++ so that no Python code, and so no KeyboardInterrupt,
/// comes between counting a batch and returning it.
class PythonLoop {
 public:
  /// `prepare` takes a batch's parts. `deliver` takes what that returns, and gives the batch for
  /// the caller, or None to pass over it. Unless `hold_back` is None, it is called before each
  /// batch, and a batch is prepared one step early if it is decoded by then.
  /// `begin`, unless it is None, is called with this loop whenever that is about to begin an epoch.
  PythonLoop(PythonLoader& source, nb::object prepare, nb::object deliver, nb::object hold_back,
             nb::object begin)
      : owner_(nb::find(source)),
        source_(source),
        loop_(source.loader()),
        prepare_(std::move(prepare)),
        deliver_(std::move(deliver)),
        hold_back_(std::move(hold_back)),
        begin_(std::move(begin)) {}

  std::optional<std::uint64_t> epoch_to_begin() const { return loop_.epoch_to_begin(); }
  /// Takes its epoch, and waits for no batch.
  bool begin(std::uint64_t epoch) {
    return without_gil([&] { return loop_.begin(epoch); });
  }

  nb::object next() {
    const bool works_ahead = !hold_back_.is_none();
    // This comes before the loader is asked, so that it counts as the step and not as data wait.
    if (works_ahead) call_python(hold_back_);
    while (const std::shared_ptr<const Batch> batch = wait_for_batch()) {
      const Prepared ahead = std::exchange(ahead_, {});
      nb::object delivered =
          call_python(deliver_, ahead.source == batch ? ahead.value : prepare(batch).value);
      if (const auto following = works_ahead ? loop_.following() : nullptr)
        ahead_ = prepare(following);
      source_.restock();  // accept() starts work on another batch
      check_signals();
      if (loop_.accept(*batch) && !delivered.is_none()) return delivered;
    }
    throw nb::stop_iteration();
  }

  /// Shows Python's collector what a loop holds, which leads back to it if a step's owner keeps it.
  static int traverse(PyObject* object, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(object));
    if (!nb::inst_ready(object)) return 0;
    const PythonLoop& loop = *nb::inst_ptr<PythonLoop>(object);
    for (const nb::object* held : {&loop.owner_, &loop.prepare_, &loop.deliver_, &loop.hold_back_,
                                   &loop.begin_, &loop.ahead_.value})
      Py_VISIT(held->ptr());
    return 0;
  }

 private:
  struct Prepared {
    std::shared_ptr<const Batch> source;
    nb::object value;
  };

  static void check_signals() {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  std::shared_ptr<const Batch> wait_for_batch() {
    for (;;) {
      if (!begin_.is_none() && loop_.epoch_to_begin()) call_python(begin_, nb::find(*this));
      if (without_gil([&] { return loop_.wait(std::chrono::milliseconds(50)); })) {
        // PyTorch reuses a block once the copies that were queued when it was freed are done, so it
        // is freed before any more are.
        source_.free_used_blocks();
        std::shared_ptr<const Batch> batch = without_gil([&] { return loop_.due(); });
        if (batch || loop_.ended()) return batch;
      }
      check_signals();
    }
  }

  Prepared prepare(const std::shared_ptr<const Batch>& batch) const {
    return {batch, call_python(prepare_, source_.batch_to_python(*batch))};
  }

  /// First, so that the loader outlives the batches that the rest hold.
  nb::object owner_;
  PythonLoader& source_;
  detail::Loop loop_;
  nb::object prepare_;
  nb::object deliver_;
  nb::object hold_back_;
  nb::object begin_;
  Prepared ahead_;
};

}  // namespace

void bind_loader(nb::module_& module) {
  nb::class_<LoaderStats>(module, "LoaderStats", "What a loader has done so far.")
      .def_ro("batches", &LoaderStats::batches, "The loop has received this many batches.")
      .def_ro("samples", &LoaderStats::samples, "The loop has received this many samples.")
      .def_ro("wait_seconds", &LoaderStats::wait_seconds,
              "The loop has waited this long for batches.")
      .def_ro("step_seconds", &LoaderStats::step_seconds,
              "The loop has spent this long between batches.")
      .def_ro("queue_depth", &LoaderStats::queue_depth,
              "On average, this many batches were ready when the loop asked for one.")
      .def_ro("read_seconds", &LoaderStats::read_seconds,
              "All workers together have spent this long on reading.")
      .def_ro("fetch_wait_seconds", &LoaderStats::fetch_wait_seconds,
              "For this part of `read_seconds`, they waited for a URL or a slow mount.")
      .def_ro("decode_seconds", &LoaderStats::decode_seconds,
              "They have spent this long on decoding.")
      .def_ro("augment_seconds", &LoaderStats::augment_seconds,
              "They have spent this long on the steps, resampling included.")
      .def_ro("copy_seconds", &LoaderStats::copy_seconds,
              "They have spent this long on converting, padding, mixing and collating.")
      .def_ro("bytes_read", &LoaderStats::bytes_read, "They have read this many bytes.")
      .def_ro("active_workers", &LoaderStats::active_workers,
              "This many workers are allowed to work at present.")
      .def_ro("skipped", &LoaderStats::skipped,
              "Lists the numbers of the damaged records that were skipped.");

  using Self = PythonLoader;
  nb::class_<Self>(module, "Loader")
      .def(nb::init<const Dataset&, const Pipeline&, const nb::dict&, nb::object>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("set_epoch", [](Self& self, std::uint64_t epoch) { self.loader().set_epoch(epoch); })
      .def(
          "set_pipeline",
          [](Self& self, const Pipeline& pipeline) { self.loader().set_pipeline(pipeline); },
          nb::call_guard<WithoutGil>())
      .def("set_indices",
           [](Self& self, const Vector<std::size_t>& indices) {
             without_gil([&] { self.loader().set_indices(copy_of(indices)); });
           })
      .def("set_batches",
           [](Self& self, const std::vector<std::vector<std::size_t>>& batches,
              const std::string& tail) {
             const Tail chosen = read_choice<Tail>("tail", tail);
             without_gil([&] { self.loader().set_batches(batches, chosen); });
           })
      .def(
          "reset_selection", [](Self& self) { self.loader().reset_selection(); },
          nb::call_guard<WithoutGil>())
      .def("epoch_at_hand", [](Self& self) { return detail::Loop::epoch_at_hand(self.loader()); })
      .def("epoch", [](Self& self) { return self.loader().epoch(); })
      .def("size", [](Self& self) { return self.loader().size(); })
      .def("workers", [](Self& self) { return self.loader().workers(); })
      .def("stats", [](Self& self) { return self.loader().stats(); })
      .def(
          "checkpoint", [](Self& self) { return self.loader().checkpoint().to_json(); },
          nb::call_guard<WithoutGil>())
      .def("checkpoint_at_hand",
           [](Self& self) { return detail::Loop::checkpoint_at_hand(self.loader()).to_json(); })
      .def("restore", [](Self& self, const std::string& json) {
        self.loader().restore(Checkpoint::from_json(json));
      });
  static const std::array<PyType_Slot, 2> loop_slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&PythonLoop::traverse)}, {0, nullptr}}};
  nb::class_<PythonLoop>(module, "Loop", "One loop over a loader.",
                         nb::type_slots(loop_slots.data()))
      .def(nb::init<PythonLoader&, nb::object, nb::object, nb::object, nb::object>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("epoch_to_begin", &PythonLoop::epoch_to_begin)
      .def("begin", &PythonLoop::begin)
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", &PythonLoop::next);
  module.def("launcher_ranks", [] {
    const Ranks ranks = Ranks::from_environment();
    return std::pair(ranks.rank, ranks.world_size);
  });
  module.def("check_output", check_output);
}

}  // namespace stoker::python
