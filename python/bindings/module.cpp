// stoker._core, which the package's Python modules wrap. It knows nothing of PyTorch.

#include <sys/syscall.h>

#include <cstring>

#include "base/wording.h"
#include "options.h"
#include "programs.h"
#include "storage/read_watch.h"
#include "storage/url.h"
#include "tables.h"

namespace stoker::python {
namespace {

/// A message may name a file whose name is not UTF-8, which nanobind's own translation would
/// refuse.
template <class Failure>
nb::handle bind_error(nb::module_& module, const std::string& name, nb::handle bases,
                      const char* doc) {
  PyObject* type = PyErr_NewExceptionWithDoc(("stoker." + name).c_str(), doc, bases.ptr(), nullptr);
  module.attr(name.c_str()) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* payload) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Failure& error) {
          const nb::object message = nb::steal(
              PyUnicode_DecodeUTF8(error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())),
                                   "backslashreplace"));
          PyErr_SetObject(static_cast<PyObject*>(payload), message.ptr());
        }
      },
      type);
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::handle error = bind_error<Error>(module, "Error", PyExc_RuntimeError,
                                             "The base of Stoker's errors. It is raised itself "
                                             "when the system fails, as with a full disk.");
  const nb::handle data_error =
      bind_error<DataError>(module, "DataError", error,
                            "An Error for an input that is missing, damaged or not understood.");
  bind_error<ReadError>(
      module, "ReadError", data_error,
      "A DataError for storage that did not answer. No record is skipped for it.");
  bind_error<UsageError>(module, "UsageError", nb::make_tuple(error, nb::handle(PyExc_ValueError)),
                         "An Error, and a ValueError, for a request that is impossible.");
}

void bind_images(nb::module_& module) {
  module.def("decode_image", [](const nb::bytes& file, const nb::dict& options) {
    const auto decode = read_options<DecodeOptions>(options);
    const ByteSpan bytes(static_cast<const std::uint8_t*>(file.data()), file.size());
    return to_numpy(without_gil([&] { return decode_image(bytes, decode); }));
  });
  module.def("decode_samples", [](const nb::bytes& file) {
    const ByteSpan bytes(static_cast<const std::uint8_t*>(file.data()), file.size());
    return to_numpy(without_gil([&] { return decode_samples(bytes); }));
  });
}

/// Lets Ctrl-C end a wait for storage. Python runs its handlers only on the main thread.
void run_signal_handlers() {
  if (::syscall(SYS_gettid) != ::getpid()) return;
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

int run_program(const std::string& name, const std::vector<nb::bytes>& arguments) {
  std::vector<char*> words;
  for (const nb::bytes& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const auto count = static_cast<int>(arguments.size());
  const Wording before = set_wording(Wording::Native);
  const int status = without_gil([&] {
    return name == "stoker" ? cli::stoker_main(count, words.data())
                            : cli::folder2lmdb_main(count, words.data(), open_with_pyarrow);
  });
  set_wording(before);
  return status;
}

}  // namespace
}  // namespace stoker::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro declares it
NB_MODULE(_core, module) {
  using namespace stoker;
  using namespace stoker::python;
  nb::set_leak_warnings(false);  // a script's loader may well outlive this module
  set_wording(Wording::Python);
  bind_errors(module);
  module.def("version", version);
  module.def("run_program", run_program);
  module.def("printable", [](const nb::str& text) {
    return to_text(stoker::detail::printable(from_text(text)));
  });
  module.def("is_url", [](const nb::str& path) { return is_url(from_text(path)); });
  module.def("without_secrets",
             [](const nb::str& path) { return to_text(shown(from_text(path))); });
  set_interruption_check(run_signal_handlers);
  sequence_opener() = open_with_pyav;
  row_group_opener() = open_row_group_with_pyarrow;
  module.def("option_tables", [] {
    return std::map<std::string, std::map<std::string, std::string>>{
        {"LoaderOptions", flags_by_name<LoaderOptions>()},
        {"BlockOrder", flags_by_name<BlockOrder>()},
        {"PackOptions", flags_by_name<PackOptions>()},
        {"WriterOptions", flags_by_name<WriterOptions>()}};
  });
  bind_images(module);
  bind_pipeline(module);
  bind_dataset(module);
  bind_placement(module);
  bind_loader(module);
  bind_writer(module);
  bind_sample_fetcher(module);
  bind_doctor(module);
  bind_drawing(module);
  bind_stats(module);
  bind_stored_image(module);
}
