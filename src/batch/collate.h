#pragma once

#include <span>

#include "augment/pipeline_settings.h"
#include "stoker/batch.h"

namespace stoker {

/// Fills a batch's `fields` and `texts` from its records, as Batch describes them. Its images must
/// already be there.
void collate_fields(const PipelineSettings& settings, std::span<const Record> records,
                    const Allocator& allocator, Batch& batch);

}  // namespace stoker
