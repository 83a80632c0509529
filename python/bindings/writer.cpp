#include "host/cpus.h"
#include "options.h"
#include "pack/pack_rows.h"
#include "progress_bar.h"
#include "tables.h"
#include "text/splits.h"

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

/// All of it but the schema and the counts of files.
nb::dict to_dict(const PackSummary& summary) {
  nb::dict dict;
  dict["output"] = summary.output;
  dict["format"] = summary.format;
  dict["plan"] = to_text(summary.plan.to_json());
  dict["records"] = summary.records;
  dict["skipped"] = summary.skipped;
  dict["left_out"] = summary.left_out;
  dict["resumed"] = summary.resumed;
  dict["indexed"] = summary.indexed;
  dict["boxes"] = summary.boxes;
  dict["file_bytes"] = summary.file_bytes;
  dict["slow"] = summary.slow;
  dict["slowdown"] = summary.slowdown;
  return dict;
}

void write_to_stderr(const std::string& text) {
  const WithGil gil;
  const nb::object stream = nb::module_::import_("sys").attr("stderr");
  call_python(stream.attr("write"), to_text(text));
  call_python(stream.attr("flush"));
}

/// `source` is a path, a stoker._packing.rows.Rows, or None for the plan's own. Without
/// `can_redraw`, there is no progress bar.
nb::tuple pack_from_python(nb::handle source, const SourcePlan* plan,
                           const std::filesystem::path& output, const nb::dict& given,
                           std::optional<bool> can_redraw) {
  using Clock = std::chrono::steady_clock;
  std::optional<cli::ProgressBar> bar;
  if (can_redraw) bar.emplace(*can_redraw, write_to_stderr);
  auto options = read_options<PackOptions>(given);
  options.open_arrow_file = open_with_pyarrow;
  options.on_warning = [&](const std::string& message) {
    if (bar) bar->clear();
    warn_in_python(message);
  };
  options.on_progress = [&, looked = Clock::now()](const PackProgress& progress) mutable {
    if (bar) bar->update(progress);
    if (Clock::now() - looked < std::chrono::milliseconds(100)) return;
    looked = Clock::now();
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) interrupt_with(nb::python_error());
  };
  std::filesystem::path path;
  const bool is_a_path = nb::try_cast(source, path);
  const bool has_rows = !is_a_path && !source.is_none();
  const GivenRows rows = has_rows ? given_rows(source) : GivenRows();
  try {
    const PackSummary summary = without_gil([&] {
      if (has_rows) return pack_rows(rows, output, options, plan);
      return plan != nullptr ? pack(*plan, output, options) : pack(path, output, options);
    });
    if (bar) bar->finish();
    return nb::make_tuple(to_dict(summary), to_list(summary.read), to_list(summary.unread));
  } catch (const Interrupted&) {
    raise_interruption();
    throw;
  }
}

nb::str probe_from_python(nb::handle source, const SourcePlan* plan, const nb::dict& given) {
  auto options = read_options<PackOptions>(given);
  options.open_arrow_file = open_with_pyarrow;
  options.on_warning = warn_in_python;
  std::filesystem::path path;
  const bool has_rows = !nb::try_cast(source, path) && !source.is_none();
  const GivenRows rows = has_rows ? given_rows(source) : GivenRows();
  try {
    return to_text(without_gil([&] {
      if (has_rows) return probe_rows(rows, options).to_json();
      return (plan != nullptr ? probe(*plan, options) : probe(path, options)).to_json();
    }));
  } catch (const Interrupted&) {
    raise_interruption();
    throw;
  }
}

}  // namespace

void bind_writer(nb::module_& module) {
  nb::class_<SourcePlan>(module, "Plan").def("__init__", [](SourcePlan* self, const nb::str& json) {
    new (self) SourcePlan(SourcePlan::from_json(from_text(json)));
  });
  module.def("probe", probe_from_python, nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("pack", pack_from_python, nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("classes_in_rows", [](nb::handle source, const SourcePlan& plan) {
    const GivenRows rows = given_rows(source);
    return without_gil([&] { return classes_in_rows(rows, plan); });
  });
  module.def("spellings_of", [](const std::string& split) {
    const auto all = spellings_of(split);
    return std::vector<std::string>(all.begin(), all.end());
  });
  module.def("default_pack_workers", [] { return cpus_of_this_rank(); });
  module.def("is_box_column_name", is_box_column_name);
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
