#include "convert.h"

namespace stoker::python {

void bind_dataset(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Dataset>(module, "Dataset")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& split) {
            return Dataset::open(path, {split, warn_in_python});
          },
          without_gil)
      .def_static("concat", &Dataset::concat)
      .def("subset", &Dataset::subset)
      .def("split", &Dataset::split)
      .def("__len__", &Dataset::size)
      .def("schema", [](const Dataset& dataset) { return dataset.schema().to_json(); })
      .def("fingerprint", [](const Dataset& dataset) { return dataset.info().fingerprint; })
      .def("find",
           [](const Dataset& dataset, const nb::str& key) { return dataset.find(from_text(key)); })
      .def("get",
           [](const Dataset& dataset, std::size_t index) {
             return to_python([&] {
               const nb::gil_scoped_release free;
               return dataset.get(index);
             }());
           })
      .def(
          "prefetch",
          [](const Dataset& dataset, const std::vector<std::size_t>& indices) {
            dataset.prefetch(indices);
          },
          without_gil)
      .def(
          "labels",
          [](const Dataset& dataset) {
            std::vector<std::int64_t> labels;
            for (const RecordInfo& record : dataset.catalogue()) labels.push_back(record.label);
            return labels;
          },
          without_gil);
  module.def("class_balanced_weights", class_balanced_weights, without_gil);
  module.def("mixing_weights", mixing_weights);
}

}  // namespace stoker::python
