#include "tables.h"

#include <nanobind/stl/pair.h>

#include <cerrno>

#include "base/errors.h"
#include "sources/rows/arrow_abi.h"

namespace stoker::python {
namespace {

/// A KeyboardInterrupt or the like, while the packer tidies up.
std::exception_ptr& interruption() {
  thread_local std::exception_ptr raised;
  return raised;
}

/// Runs Python code. What is no Exception, such as Ctrl-C, becomes Interrupted.
template <class Work>
auto in_python(const Work& work) {
  const WithGil gil;
  try {
    return work();
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_Exception)) throw;
    interrupt_with(error);
  }
}

/// The same where an exception is the reader's word on the data.
template <class Work>
auto reading_in_python(const Work& work) {
  try {
    return in_python(work);
  } catch (const nb::python_error& error) {
    const WithGil gil;
    throw BadData(from_text(nb::str(error.value())));
  }
}

/// An object that its last owner lets go of under the GIL.
std::shared_ptr<nb::object> shared(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const WithGil gil;
            delete held;
          }};
}

/// None at the end.
nb::object next_of(nb::handle iterator) {
  return unless_exiting(
      [&] { return nb::module_::import_("builtins").attr("next")(iterator, nb::none()); });
}

/// Moves a struct of Arrow's out of its capsule.
template <class T>
void take_from_capsule(nb::handle capsule, const char* name, T* out) {
  auto* held = static_cast<T*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (held == nullptr) throw nb::python_error();
  *out = std::exchange(*held, {});
}

/// A stream over pyarrow's schema and an iterator of its batches. pyarrow's own would turn Ctrl-C
/// into an error like any other.
class BatchStream {
 public:
  static void fill(ArrowArrayStream* out, nb::handle schema_and_batches) {
    *out = {get_schema, get_next, get_last_error, release, new BatchStream(schema_and_batches)};
  }

 private:
  explicit BatchStream(nb::handle pair) : schema_(shared(pair[0])), batches_(shared(pair[1])) {}

  static BatchStream& of(ArrowArrayStream* stream) {
    return *static_cast<BatchStream*>(stream->private_data);
  }

  template <class Work>
  int status_of(const Work& work) {
    try {
      reading_in_python(work);
      return 0;
    } catch (const Interrupted&) {
      return EINTR;
    } catch (const DataError& error) {
      error_ = error.what();
      return EIO;
    }
  }

  static int get_schema(ArrowArrayStream* stream, ArrowSchema* out) {
    return of(stream).status_of([&] {
      take_from_capsule(of(stream).schema_->attr("__arrow_c_schema__")(), "arrow_schema", out);
    });
  }

  static int get_next(ArrowArrayStream* stream, ArrowArray* out) {
    *out = {};
    return of(stream).status_of([&] {
      const nb::object batch = next_of(*of(stream).batches_);
      if (batch.is_none()) return;
      const nb::object capsules = batch.attr("__arrow_c_array__")();
      take_from_capsule(nb::object(capsules[1]), "arrow_array", out);
    });
  }

  static const char* get_last_error(ArrowArrayStream* stream) { return of(stream).error_.c_str(); }

  static void release(ArrowArrayStream* stream) {
    delete &of(stream);
    stream->release = nullptr;
  }

  std::shared_ptr<nb::object> schema_;
  std::shared_ptr<nb::object> batches_;
  std::string error_;
};

/// `open` returns a schema with its batches, a stream's capsule, or None if it has no more to give.
GivenTable arrow_table(nb::handle open) {
  return {.open_arrow = [open](const std::vector<std::string>& unneeded, ArrowArrayStream* out) {
    reading_in_python([&] {
      const nb::object opened = open(unneeded);
      if (nb::isinstance<nb::tuple>(opened)) return BatchStream::fill(out, opened);
      if (!opened.is_none()) take_from_capsule(opened, "arrow_array_stream", out);
    });
  }};
}

/// `open` takes the starts and the stops of ranges of rows, and returns an iterator of pickles.
GivenTable pickled_table(nb::handle open) {
  return {.open_pickles = [open](const Runs& runs) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges;
    for (const ItemRun& run : runs) ranges.emplace_back(run.begin, run.end);
    return [pickles = in_python([&] { return shared(open(ranges)); })] {
      return in_python([&]() -> std::optional<Bytes> {
        const nb::object next = next_of(*pickles);
        if (next.is_none()) return std::nullopt;
        const auto pickle = nb::borrow<nb::bytes>(next);
        const auto* first = static_cast<const std::uint8_t*>(pickle.data());
        return Bytes(first, first + pickle.size());
      });
    };
  }};
}

}  // namespace

void open_with_pyarrow(const std::filesystem::path& file, const std::vector<std::string>& unneeded,
                       ArrowArrayStream* out) {
  reading_in_python([&] {
    BatchStream::fill(out, nb::module_::import_("_stoker_arrow").attr("open_file")(file, unneeded));
  });
}

void open_row_group_with_pyarrow(const std::filesystem::path& file, std::uint64_t first_row,
                                 ArrowArrayStream* out) {
  reading_in_python([&] {
    BatchStream::fill(
        out, nb::module_::import_("_stoker_arrow").attr("open_file")(file, nb::tuple(), first_row));
  });
}

DecodedSequences open_with_pyav(const std::string& format,
                                const std::vector<std::filesystem::path>& paths,
                                const std::string& split) {
  return reading_in_python([&] {
    const auto source =
        shared(call_python(nb::module_::import_("stoker._packing.sequences").attr("open_sequences"),
                           nb::make_tuple(to_text(format), paths, to_text(split))));
    DecodedSequences opened{from_text(source->attr("schema")),
                            nb::cast<std::vector<std::size_t>>(source->attr("lengths")),
                            {},
                            {}};
    for (const nb::handle pictures : source->attr("specimens"))
      opened.specimens.push_back(record_from_python("", nb::borrow<nb::dict>(pictures)));
    opened.read = [source](const std::vector<std::size_t>& numbers) -> DecodedSequences::Next {
      const auto frames =
          in_python([&] { return shared(call_python(source->attr("read"), nb::cast(numbers))); });
      return [frames](SourceItem& item) {
        return in_python([&]() -> std::optional<std::size_t> {
          const nb::object frame = next_of(*frames);
          if (frame.is_none()) return std::nullopt;
          item.record = record_from_python(from_text(frame[1]), nb::borrow<nb::dict>(frame[2]));
          item.problem = from_text(frame[3]);
          return nb::cast<std::size_t>(frame[0]);
        });
      };
    };
    return opened;
  });
}

GivenRows given_rows(nb::handle rows) {
  const auto table = nb::cast<bool>(rows.attr("is_arrow")) ? arrow_table : pickled_table;
  GivenRows given{
      .name = from_text(rows.attr("name")),
      .table = table(rows.attr("open")),
      .rereading = static_cast<Rereading>(nb::cast<int>(rows.attr("rereading").attr("value"))),
      .size = nb::cast<std::size_t>(rows.attr("size")),
      .features = nb::cast<std::string>(rows.attr("features")),
      .classes = nb::cast<std::vector<std::string>>(rows.attr("classes")),
      .key_prefix = from_text(rows.attr("key_prefix"))};
  for (const nb::handle open : rows.attr("other_splits")) given.other_splits.push_back(table(open));
  return given;
}

void interrupt_with(const nb::python_error& error) {
  interruption() = std::make_exception_ptr(error);
  throw Interrupted("interrupted");
}

void raise_interruption() {
  if (interruption()) std::rethrow_exception(std::exchange(interruption(), nullptr));
}

}  // namespace stoker::python
