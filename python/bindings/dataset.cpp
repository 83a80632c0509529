#include <nanobind/stl/pair.h>

#include <mutex>

#include "convert.h"
#include "dataset/dataset_impl.h"
#include "dataset/field_scan.h"
#include "dataset/listed_parts.h"
#include "dataset/manifest.h"
#include "dataset/records.h"
#include "record/field_kinds.h"

namespace stoker::python {
namespace {

nb::list keys_of(const Dataset& dataset) {
  nb::list keys;
  for (const std::string& key : without_gil([&] { return dataset.keys(); }))
    keys.append(to_text(key));
  return keys;
}

/// int64 [2, records]: the widths and the heights.
nb::object sizes_of(const Dataset& dataset) {
  Array sizes(DType::Int64, {2, static_cast<std::int64_t>(dataset.size())});
  const auto values = sizes.values<std::int64_t>();
  without_gil([&] {
    for_each_entry(dataset, [&](std::size_t index, const RecordInfo& entry) {
      values[index] = entry.width;
      values[dataset.size() + index] = entry.height;
    });
  });
  return to_numpy(std::move(sizes));
}

nb::list column_of(const Dataset& dataset, const nb::str& given) {
  const std::string name = from_text(given);
  nb::list values;
  for (std::optional<Value>& value : without_gil([&] { return dataset.column(name); }))
    values.append(value ? to_python(name, std::move(*value)) : nb::none());
  return values;
}

/// One field of a dataset, read record by record.
class FieldReader {
 public:
  FieldReader(const Dataset& dataset, const std::string& name)
      : name_(name),
        scan_(dataset, [name](const Field& field) { return field.name == name; }, false) {}

  /// None if the record lacks the field.
  nb::object value(std::size_t index) {
    std::optional<Value> found = without_gil([&] {
      const std::lock_guard lock(mutex_);
      return scan_.value(index, name_);
    });
    return found ? to_python(name_, std::move(*found)) : nb::none();
  }

 private:
  std::string name_;
  std::mutex mutex_;
  FieldScan scan_;
};

}  // namespace

void bind_dataset(nb::module_& module) {
  const nb::call_guard<WithoutGil> released;
  nb::class_<Dataset>(module, "Dataset")
      .def_static(
          "open",
          [](const std::vector<std::filesystem::path>& paths, const std::string& split,
             std::optional<double> read_timeout, const std::string& bearer_token) {
            return open_datasets(paths, {split, warn_in_python, read_timeout, bearer_token});
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), released)
      .def_static("concat", &Dataset::concat)
      .def("subset",
           [](const Dataset& dataset, const Vector<std::size_t>& indices) {
             return dataset.subset(copy_of(indices));
           })
      .def("split", &Dataset::split)
      .def("__len__", &Dataset::size)
      .def("schema", [](const Dataset& dataset) { return dataset.schema().to_json(); })
      .def("fingerprint", [](const Dataset& dataset) { return dataset.info().fingerprint; })
      .def("find",
           [](const Dataset& dataset, const nb::str& key) {
             return without_gil([&, text = from_text(key)] { return dataset.find(text); });
           })
      .def("get",
           [](const Dataset& dataset, std::size_t index) {
             return to_python(without_gil([&] { return dataset.get(index); }));
           })
      .def("stored",
           [](const Dataset& dataset, std::size_t index) {
             return to_python(without_gil([&] { return delivered_record(dataset, index); }));
           })
      .def(
          "prefetch",
          [](const Dataset& dataset, const std::vector<std::size_t>& indices, bool whole) {
            impl_of(dataset).prefetch(indices, whole ? Portion::Whole : Portion::Head);
          },
          released)
      .def("labels", &Dataset::labels, released)
      .def("sequences",
           [](const Dataset& dataset) {
             nb::list all;
             for (const Sequence& one : without_gil([&] { return dataset.sequences(); }))
               all.append(nb::make_tuple(one.first, one.first + one.length, one.fps));
             return all;
           })
      .def("keys", keys_of)
      .def("sizes", sizes_of)
      .def("column", column_of)
      .def("with_classes", &Dataset::with_classes, released)
      .def("with_labels", &Dataset::with_labels, nb::arg(), nb::arg().none(), released);
  nb::class_<FieldReader>(module, "FieldReader")
      .def(nb::init<const Dataset&, const std::string&>())
      .def("value", &FieldReader::value);
  module.def("field_kinds", [] {
    constexpr std::array kMotions{"none",   "pixels",  "with_boxes", "boxes",
                                  "points", "corners", "masks"};
    Schema forms;
    std::map<std::string, std::string> motions;
    for (const FieldKind& kind : kFieldKinds) {
      forms.fields.push_back(kind.make(-1));
      motions[kind.name] = kMotions.at(static_cast<std::size_t>(kind.motion));
    }
    return std::pair(forms.to_json(), motions);
  });
  module.def("require_one_web_server", require_one_web_server, released);
  module.def("class_balanced_weights", [](const Dataset& dataset) {
    return to_numpy(without_gil([&] { return class_balanced_weights(dataset); }));
  });
  module.def("repeat_factor_weights", [](const Dataset& dataset, double threshold) {
    return to_numpy(without_gil([&] { return repeat_factor_weights(dataset, threshold); }));
  });
  module.def("mixing_weights",
             [](const std::vector<Dataset>& datasets, const std::vector<double>& shares) {
               return to_numpy(mixing_weights(datasets, shares));
             });
  module.attr("MANIFEST_NAME") = kManifestName;
  module.def(
      "write_manifest",
      [](const std::filesystem::path& folder, const std::optional<std::filesystem::path>& output,
         std::optional<double> read_timeout) {
        write_manifest(folder, output.value_or(""),
                       {.on_warning = warn_in_python, .read_timeout = read_timeout});
      },
      nb::arg(), nb::arg().none(), nb::arg().none(), released);
  module.def("manifest_of_file", manifest_of_file, released);
  module.def("joined_manifests", joined_manifests, released);
}

}  // namespace stoker::python
