#include "batch/batch_spec.h"

#include <algorithm>

#include "record/schema_rules.h"
#include "stoker/detail/box_columns.h"

namespace stoker {
namespace {

bool is_batched_from_records(const Field& field) {
  return field.type == FieldType::Text || field.name == fields::kSegmentation ||
         (field.type == FieldType::Array && field.name != fields::kLabel);
}

BoundPipeline bind_to(const Dataset& dataset, const Pipeline& pipeline,
                      const LoaderOptions& options) {
  try {
    require(pipeline.steps().empty() || dataset.schema().find(fields::kImage) != nullptr,
            "it has no images for the pipeline's steps; use an empty pipeline (decode)");
    return {pipeline, dataset.schema(), options.order.bucket_sizes};
  } catch (const UsageError& error) {
    throw UsageError(cat(dataset.path().string(), ": ", error.what()));
  }
}

/// Such columns keep their length when a step removes boxes, and so slip off their boxes.
void warn_of_loose_columns(const Dataset& dataset, const WarningHandler& on_warning) {
  if (dataset.schema().find(fields::kBoxes) == nullptr) return;
  for (const Field& field : dataset.schema().fields) {
    if (!could_be_per_box(field) || !detail::is_box_column_name(field.name)) continue;
    warn(on_warning, cat(dataset.path().string(), ": its field '", field.name,
                         "' is not stored per box, so it will not follow steps that remove or add "
                         "boxes; write the dataset again with that field per box"));
  }
}

}  // namespace

BatchSpec::BatchSpec(const Dataset& source, const Pipeline& steps, const LoaderOptions& options,
                     Allocator memory)
    : BatchSpec(source, steps, options, std::move(memory),
                Order::Impl(source.size(), &source, options)) {
  warn_of_loose_columns(dataset, options.on_warning);
}

BatchSpec::BatchSpec(Dataset source, const Pipeline& steps, const LoaderOptions& options,
                     Allocator memory, Order::Impl standing)
    : dataset(std::move(source)),
      given_pipeline(std::make_shared<const Pipeline>(steps)),
      pipeline(bind_to(dataset, steps, options)),
      order(std::move(standing)),
      allocator(std::move(memory)),
      dtype(output_dtype(steps, options.dtype)),
      scaling(scale_and_bias_of(steps)),
      interleaved(options.memory_format == MemoryFormat::ChannelsLast),
      keep_records(options.keep_records),
      skips(options.on_error == OnError::Skip),
      has_images(settings().schema.find(fields::kImage) != nullptr),
      has_labels(settings().schema.find(fields::kLabel) != nullptr),
      needs_records(keep_records || settings().whole_records ||
                    settings().columns.cover(fields::kLabel) ||
                    std::ranges::any_of(settings().schema.fields, is_batched_from_records)),
      needs_masks(keep_records || settings().whole_records || settings().masks.instances) {
  for (const std::string& warning : steps.warnings()) warn(options.on_warning, warning);
  const auto& mix = settings().mix;
  if (!mix) return;
  classes = mix->classes != 0 ? mix->classes : std::ssize(dataset.schema().classes);
  if (classes != 0) return;
  if (dataset.info().layout != "stoker") {
    warn(options.on_warning,
         dataset.path().string() +
             ": it does not say how many classes it has, so mix first reads every record's label; "
             "give the step their number as 'classes' to start at once");
  }
  for (const std::int64_t label : dataset.labels())
    classes = std::max(classes, std::min<std::int64_t>(label, 1 << 24) + 1);
}

}  // namespace stoker
