#include "load/sample_fetcher.h"

#include "batch/loose_fields.h"
#include "batch/target_of.h"
#include "convert.h"
#include "record/field_kinds.h"

namespace stoker::python {
namespace {

/// The one picture of a batch, as [channels, height, width] or as [height, width, channels].
nb::object picture_of(const Tensor& images, bool planar) {
  const Shape& shape = images.shape;
  if (planar) {
    return to_numpy(Tensor{images.dtype,
                           {shape[1], shape[2], shape[3]},
                           {shape[2] * shape[3], shape[3], 1},
                           images.data});
  }
  return to_numpy(Tensor{images.dtype,
                         {shape[2], shape[3], shape[1]},
                         {shape[3] * shape[1], shape[1], 1},
                         images.data});
}

/// (a picture or a list of views, the label, the record, the batch's fields). The last two are
/// None unless records are kept.
nb::tuple fetch_sample(const SampleFetcher& fetcher, std::size_t index, std::uint64_t seed) {
  Batch batch = without_gil([&] { return fetcher.fetch(index, seed); });
  const bool planar = fetcher.is_planar();
  nb::list views;
  for (const Tensor& view : batch.views) views.append(picture_of(view, planar));
  const nb::object pictures =
      batch.views.empty() ? picture_of(batch.images, planar) : nb::object(views);
  const std::int64_t label = batch.labels.data ? batch.labels.values<std::int64_t>()[0] : -1;
  if (batch.records.empty()) return nb::make_tuple(pictures, label, nb::none(), nb::none());

  // The batch has these as pictures already, and with the settings of format_masks.
  Record& record = batch.records[0];
  nb::dict formatted;
  for (const auto& [name, motion, make] : kFieldKinds) {
    if (motion == Motion::None) continue;
    if (record.fields.erase(name) > 0 && batch.fields.contains(name))
      formatted[name] = to_numpy(batch.fields.at(name));
  }
  nb::dict values = to_python(std::move(record));
  for (const std::string& name : fetcher.layers())
    values[to_text(name)] = picture_of(batch.fields.at(name), planar);
  return nb::make_tuple(pictures, label, values, formatted);
}

}  // namespace

void bind_sample_fetcher(nb::module_& module) {
  nb::class_<SampleFetcher>(module, "SampleFetcher")
      .def("__init__",
           [](SampleFetcher* self, const Dataset& dataset, const Pipeline& pipeline,
              bool keep_records, bool planar) {
             new (self) SampleFetcher(dataset, pipeline, keep_records, planar, warn_in_python);
           })
      .def("fetch", fetch_sample);
  nb::class_<Fetcher>(module, "Fetcher")
      .def("__init__",
           [](Fetcher* self, const Dataset& dataset, const Pipeline& pipeline,
              const std::map<std::string, std::vector<int>>& window) {
             new (self)
                 Fetcher(dataset, pipeline, {.window = window, .on_warning = warn_in_python});
           })
      .def("fetch", [](const Fetcher& fetcher, const std::vector<std::size_t>& indices) {
        const Batch batch = without_gil([&] { return fetcher.fetch(indices); });
        nb::dict fields;
        for (const auto& [name, tensor] : batch.fields) fields[to_text(name)] = to_numpy(tensor);
        return nb::make_tuple(fields, batch.texts);
      });
  module.def("refuse_loose_fields", refuse_loose_targets, nb::call_guard<WithoutGil>());
  module.def("target_of", detail::target_of, nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace stoker::python
