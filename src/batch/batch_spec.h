#pragma once

#include "augment/bound_pipeline.h"
#include "augment/output_format.h"
#include "batch/output.h"
#include "batch/sample_table.h"
#include "batch/target.h"
#include "batch/tracks.h"
#include "dataset/held_records.h"
#include "order/order.h"
#include "stoker/batch.h"
#include "stoker/dataset.h"

namespace stoker {

/// Throws UsageError, which names the file, if the pipeline does not fit the dataset.
BoundPipeline bind_to(const Dataset& dataset, const Pipeline& pipeline,
                      const LoaderOptions& options);

/// All that the batches of one loader have in common.
struct BatchSpec {
  /// Throws UsageError if the pieces do not fit together.
  BatchSpec(const Dataset& dataset, const Pipeline& steps, LoaderOptions options,
            Allocator allocator);
  /// For a loader that changes its pipeline, and keeps its order.
  BatchSpec(const BatchSpec& old, const Pipeline& steps, const LoaderOptions& options);
  /// For a track of `whole`, which has these fields. Its order is not to be used.
  BatchSpec(const BatchSpec& whole, const Pipeline& steps, const Schema& fields,
            const LoaderOptions& options, bool has_target);

  const PipelineSettings& settings() const { return pipeline.settings(); }
  /// Keeps the records in memory from now on, if that pays.
  void hold_records(int world_size) { held = HeldRecords::of(table.records(), world_size); }
  /// The pieces of a sample, if the table joins tokens.
  std::vector<JoinedTokens::Piece> pieces_of(std::size_t sample, std::uint64_t epoch) const;

  /// The pipeline as it was given. Copies of a spec share it, and it outlives `pipeline`.
  std::shared_ptr<const Pipeline> given_pipeline;
  BoundPipeline pipeline;
  Target target;
  SampleTable table;
  /// The table's samples, which the order counts.
  Dataset dataset;
  Order::Impl order;
  Allocator allocator;
  /// It may be null.
  std::shared_ptr<const HeldRecords> held;
  /// If there are any, they deliver all the fields, and this spec has no outputs of its own.
  std::vector<Track> tracks;
  /// It is null unless a track has a time axis.
  std::shared_ptr<const std::vector<Sequence>> sequences;
  /// If no Record is needed, these fields go from the stored bytes straight to their rows.
  std::vector<Field> direct_fields;
  /// One for each view, and then one for each layer. There are none without images.
  std::vector<Output> outputs;
  /// Whether this node reads only a small, scattered share of an epoch.
  bool reads_sparsely = false;
  bool keep_records = false;
  bool skips = false;
  bool has_images = false;
  bool has_labels = false;
  /// Whether anything but the image and the label has to be taken out of the records.
  bool needs_records = false;
  bool needs_masks = false;
  /// For a Mix step.
  std::int64_t classes = 0;

 private:
  void settle(const LoaderOptions& options);
  void settle_delivery(const LoaderOptions& options);
};

}  // namespace stoker
