#pragma once

#include "augment/pipeline_settings.h"
#include "stoker/batch.h"

namespace stoker {

/// Adds the fields of the pipeline's heatmaps to a batch that has its images, and leaves them
/// unwritten. Returns false if it asks for none.
bool allocate_heatmaps(const PipelineSettings& settings, const Allocator& allocator, Batch& batch);
/// Writes all of one sample's values, from its record. Threads may draw different rows at once.
void draw_heatmaps(const PipelineSettings& settings, std::size_t row, const Batch& batch);

}  // namespace stoker
