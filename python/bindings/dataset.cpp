#include "convert.h"

namespace stoker::python {

void bind_dataset(nb::module_& module) {
  const nb::call_guard<WithoutGil> released;
  nb::class_<Dataset>(module, "Dataset")
      .def_static(
          "open",
          [](const std::filesystem::path& path, const std::string& split) {
            return Dataset::open(path, {split, warn_in_python});
          },
          released)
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
             return to_python(without_gil([&] { return dataset.get(index); }));
           })
      .def(
          "prefetch",
          [](const Dataset& dataset, const std::vector<std::size_t>& indices) {
            dataset.prefetch(indices);
          },
          released)
      .def("labels", &Dataset::labels, released);
  module.def("class_balanced_weights", class_balanced_weights, released);
  module.def("mixing_weights", mixing_weights);
}

}  // namespace stoker::python
