#include "options.h"
#include "python_step.h"
#include "stoker/detail/described_pipeline.h"

namespace stoker::python {
namespace {

/// Warns where the user made the pipeline, so that its loaders need not.
void give_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) warn_in_python(warning);
}

Pipeline open_pipeline(const std::string& name) {
  const Pipeline pipeline = Pipeline::open(name);
  give_warnings(pipeline.warnings());
  return Pipeline(pipeline.steps(), pipeline.decode());
}

Pipeline read_description(std::string_view json) {
  std::vector<std::string> warnings;
  Pipeline pipeline = detail::read_pipeline(json, python_step, warnings);
  give_warnings(warnings);
  return pipeline;
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  nb::class_<Pipeline>(module, "Pipeline")
      .def_static("open", open_pipeline)
      .def_static("from_json", read_description)
      .def("to_json",
           [](const Pipeline& self) { return detail::write_pipeline(self, number_of_python_step); })
      .def("color",
           [](const Pipeline& pipeline) {
             return detail::names_of(Color{}).at(static_cast<std::size_t>(pipeline.decode().color));
           })
      .def("with_steps", [](Pipeline pipeline, const Pipeline& more) {
        for (const Step& step : more.steps()) pipeline = pipeline.with(step);
        return pipeline;
      });
  module.def("presets", presets::names);
  bind_python_steps(module);
}

}  // namespace stoker::python
