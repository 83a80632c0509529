#include "load/recipe.h"

#include <algorithm>

namespace stoker {
namespace {

bool is_batched_from_records(const Field& field) {
  return field.type == FieldType::Text || field.name == fields::kSegmentation ||
         (field.type == FieldType::Array && field.name != fields::kLabel);
}

Program program_for(const Dataset& dataset, const Pipeline& pipeline) {
  try {
    require(pipeline.steps().empty() || dataset.schema().find(fields::kImage) != nullptr,
            "it has no images for the pipeline's steps; use an empty pipeline (decode)");
    return {pipeline, dataset.schema()};
  } catch (const UsageError& error) {
    throw UsageError(cat(dataset.path().string(), ": ", error.what()));
  }
}

}  // namespace

Recipe::Recipe(Dataset source, const Pipeline& pipeline, const LoaderOptions& options,
               Allocator memory)
    : dataset(std::move(source)),
      program(program_for(dataset, pipeline)),
      order(dataset.size(), &dataset, options),
      allocator(std::move(memory)),
      seed(options.seed),
      dtype(output_dtype(pipeline, options.dtype)),
      affine(affine_of(pipeline)),
      interleaved(options.memory_format == MemoryFormat::ChannelsLast),
      keep_records(options.keep_records),
      skips(options.on_error == OnError::Skip),
      has_images(settings().schema.find(fields::kImage) != nullptr),
      has_labels(settings().schema.find(fields::kLabel) != nullptr),
      needs_records(keep_records || settings().whole_records ||
                    settings().columns.cover(fields::kLabel) ||
                    std::ranges::any_of(settings().schema.fields, is_batched_from_records)),
      needs_masks(keep_records || settings().whole_records || settings().masks.instances) {
  const auto& mix = settings().mix;
  if (!mix) return;
  classes = mix->classes != 0 ? mix->classes : std::ssize(dataset.schema().classes);
  if (classes != 0) return;
  for (const RecordInfo& record : dataset.catalogue())
    classes = std::max(classes, std::min<std::int64_t>(record.label, 1 << 24) + 1);
}

}  // namespace stoker
