#include "options.h"

namespace stoker::python {
namespace {

nb::list to_list(const std::vector<FileKind>& kinds) {
  nb::list list;
  for (const FileKind& kind : kinds) {
    // As paths, names that are not UTF-8 come through too.
    list.append(nb::make_tuple(kind.count, std::filesystem::path(kind.example)));
  }
  return list;
}

nb::tuple pack_from_python(const std::filesystem::path& source, const std::filesystem::path& output,
                           const nb::dict& given) {
  using Clock = std::chrono::steady_clock;
  auto options = read_options<PackOptions>(given);
  options.on_warning = warn_in_python;
  options.on_progress = [looked = Clock::now()](const PackProgress& /*progress*/) mutable {
    if (Clock::now() - looked < std::chrono::milliseconds(100)) return;
    looked = Clock::now();
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw Interrupted("interrupted");
  };
  try {
    const PackSummary summary = without_gil([&] { return pack(source, output, options); });
    return nb::make_tuple(summary.output, summary.format, summary.records, summary.skipped,
                          summary.resumed, summary.indexed, summary.boxes, summary.file_bytes,
                          summary.left_out, summary.slow, summary.slowdown, to_list(summary.read),
                          to_list(summary.unread));
  } catch (const Interrupted&) {
    throw nb::python_error();  // what the signal's handler raised
  }
}

}  // namespace

void bind_writer(nb::module_& module) {
  module.def("pack", pack_from_python);
  module.def("is_box_column_name", detail::is_box_column_name);
  nb::class_<Writer>(module, "Writer")
      .def("__init__",
           [](Writer* self, const std::filesystem::path& path, const std::string& schema,
              const nb::dict& options) {
             new (self) Writer(path, Schema::from_json(schema),
                               read_options<WriterOptions>(options), warn_in_python);
           })
      .def("add",
           [](Writer& writer, const nb::str& key, const nb::dict& values) {
             Record record = record_from_python(from_text(key), values);
             without_gil([&] { writer.add(std::move(record)); });
           })
      // A traceback may keep the object itself for long.
      .def("abandon", [](Writer& writer) { const Writer gone = std::move(writer); })
      .def("commit", &Writer::commit, nb::call_guard<WithoutGil>());
}

}  // namespace stoker::python
