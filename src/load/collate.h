#pragma once

#include <span>

#include "stoker/batch.h"

namespace stoker {

/// Fills a batch's `fields` and `texts` from its records, as Batch describes them.
void collate_fields(const Schema& schema, std::span<const Record> records,
                    const Allocator& allocator, Batch& batch);

}  // namespace stoker
