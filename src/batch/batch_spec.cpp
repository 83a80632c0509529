#include "batch/batch_spec.h"

#include <algorithm>

#include "base/streams.h"
#include "batch/frames.h"
#include "batch/loose_fields.h"
#include "batch/patch_tensors.h"
#include "batch/target_of.h"
#include "dataset/dataset_impl.h"
#include "host/launcher.h"
#include "record/layers.h"
#include "record/original_size.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

bool is_batched_from_records(const Field& field) {
  return field.type == FieldType::Text || field.name == fields::kSegmentation ||
         (field.type == FieldType::Array && field.name != fields::kLabel &&
          !is_original_size(field));
}

/// Applies what the dataset's values call for where the pipeline says nothing, or refuses it.
void fit_to_values(const Dataset& dataset, BoundPipeline& pipeline) {
  const ValueSurvey& values = impl_of(dataset).values();
  values.check_options(pipeline.settings().decode);
  if (!pipeline.settings().segmentation_map && values.has_white_foreground())
    pipeline.map_segmentation(SegmentationMap::of_white_foreground(dataset.path()));
}

}  // namespace

BoundPipeline bind_to(const Dataset& dataset, const Pipeline& pipeline,
                      const LoaderOptions& options) {
  try {
    const auto is_for_text = [](const Step& step) {
      return impl_of(step).is_for_text() || step.as<steps::Clip>() != nullptr;
    };
    // Each camera goes through the steps as an image does.
    Schema schema = dataset.schema();
    schema.metadata.clear();
    if (schema.find(fields::kImage) == nullptr && has_cameras(schema))
      schema.fields.push_back(Field::image());
    require(std::ranges::all_of(pipeline.steps(), is_for_text) ||
                schema.find(fields::kImage) != nullptr,
            "it has no images for the pipeline's steps; use an empty pipeline (decode), or the "
            "steps for text");
    BoundPipeline bound(pipeline, schema, options.order.bucket_sizes);
    if (bound.settings().patches) PatchTensors::check(bound);
    return bound;
  } catch (const UsageError& error) {
    throw UsageError(cat(dataset.path().string(), ": ", error.what()));
  }
}

BatchSpec::BatchSpec(const Dataset& source, const Pipeline& steps, LoaderOptions options,
                     Allocator memory)
    : given_pipeline(std::make_shared<const Pipeline>(steps)),
      pipeline(bind_to(source, steps, options)),
      target(source, settings(), options.target),
      table(source, pipeline, options.on_error),
      dataset(table.samples()),
      order(dataset.size(), &dataset,
            table.made_for().empty() ? take_with_lists(options) : table.for_samples(options)),
      allocator(std::move(memory)) {
  if (std::vector<double> shared = table.shared_weights(options.order); !shared.empty())
    order.replace_weights(std::move(shared));
  settle(options);
}

BatchSpec::BatchSpec(const BatchSpec& old, const Pipeline& steps, const LoaderOptions& options)
    : given_pipeline(std::make_shared<const Pipeline>(steps)),
      pipeline(bind_to(old.table.records(), steps, options)),
      target(old.dataset, settings(), options.target),
      table(old.table),
      dataset(old.dataset),
      order(old.order),
      allocator(old.allocator),
      held(old.held) {
  require(
      pipeline.describe_patches() == table.made_for(),
      "the new pipeline would make other samples of the records; keep the step that makes them and "
      "those before it as they are, or make a new loader");
  settle(options);
}

BatchSpec::BatchSpec(const BatchSpec& whole, const Pipeline& steps, const Schema& fields,
                     const LoaderOptions& options, bool has_target)
    : given_pipeline(std::make_shared<const Pipeline>(steps)),
      pipeline(steps, fields, options.order.bucket_sizes),
      target(has_target ? whole.target : Target(whole.dataset, settings(), "none")),
      table(whole.table),
      dataset(whole.table.records()),
      order(whole.order) {
  settle_delivery(options);
}

void BatchSpec::settle(const LoaderOptions& options) {
  if (const int ranks = options.ranks.world_size; ranks > 2 && order.whole_blocks() == nullptr)
    reads_sparsely = ranks > 2 * local_ranks(1, "/").count;
  if (!needs_tracks(dataset.schema(), settings(), options)) return settle_delivery(options);
  skips = options.on_error == OnError::Skip;
  if (settings().clip || !options.window.empty())
    sequences = std::make_shared<const std::vector<Sequence>>(required_sequences(table.records()));
  if (dataset.schema().find(fields::kImage) != nullptr && !settings().clip)
    refuse_loose_fields(dataset, settings(), options.keep_records);
  tracks = plan_tracks(*this, options);
}

void BatchSpec::settle_delivery(const LoaderOptions& options) {
  has_images = settings().schema.find(fields::kImage) != nullptr;
  if (has_images || settings().schema.find(fields::kSegmentation) != nullptr)
    fit_to_values(dataset, pipeline);
  const Pipeline& steps = *given_pipeline;
  const DType dtype = OutputFormat(steps, options.dtype).dtype;
  target.check_for_batches(settings());
  keep_records = options.keep_records || target.is_in_records();
  skips = options.on_error == OnError::Skip;
  const auto& patches = settings().patches;
  const bool interleaved =
      patches ? !patches->packed : options.memory_format == MemoryFormat::ChannelsLast;
  for (std::size_t picture = 0; has_images && picture < settings().pictures.size(); ++picture) {
    // Like the annotations, the layers are those of the first view.
    for (std::size_t view = 0; view < (picture == 0 ? pipeline.views() : 1); ++view) {
      Output& output =
          outputs.emplace_back(settings().pictures[picture], steps, dtype, interleaved);
      output.picture = picture;
      output.view = view;
    }
  }
  has_labels = settings().schema.find(fields::kLabel) != nullptr;
  std::ranges::copy_if(settings().schema.fields, std::back_inserter(direct_fields),
                       is_batched_from_records);
  const auto can_be_copied = [&](const Field& field) {
    return field.type == FieldType::Array && !field.optional && !field.per_box &&
           std::ranges::count(field.shape, -1) == 0 && !settings().columns.cover(field.name);
  };
  needs_records = keep_records || settings().whole_records ||
                  settings().columns.cover(fields::kLabel) ||
                  !std::ranges::all_of(direct_fields, can_be_copied);
  if (needs_records) direct_fields.clear();
  needs_masks = keep_records || settings().masks.instances || settings().steps_need_masks;
  refuse_loose_fields(dataset, settings(), keep_records);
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

std::vector<JoinedTokens::Piece> BatchSpec::pieces_of(std::size_t sample,
                                                      std::uint64_t epoch) const {
  return table.joined()->pieces_of(
      sample, order.shuffled() ? Random{order.seed(), epoch, stream::kCuts}.bits() : 0);
}

std::string detail::target_of(const Dataset& dataset, const Pipeline* pipeline,
                              const std::string& asked) {
  if (pipeline == nullptr) return Target(dataset, {dataset.schema()}, asked).name();
  return Target(dataset, bind_to(dataset, *pipeline, {}).settings(), asked).name();
}

}  // namespace stoker
