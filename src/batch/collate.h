#pragma once

#include "augment/pipeline_settings.h"
#include "stoker/batch.h"

namespace stoker {

/// Fills a batch's `fields` and `texts` from its records, as Batch describes them, but for masks.
void collate_fields(const PipelineSettings& settings, const Allocator& allocator, Batch& batch);

/// The name for a field that a batch adds to those of the schema.
std::string unused_name(const Schema& schema, std::string name);

}  // namespace stoker
