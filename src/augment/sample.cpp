#include "base/errors.h"
#include "image/annotations.h"
#include "record/schema_rules.h"
#include "stoker/steps.h"

namespace stoker {

void Sample::keep_boxes(const std::vector<bool>& keep) {
  const std::size_t count = box_count(record);
  if (keep.size() != count)
    throw UsageError(cat("keep_boxes() has ", keep.size(), " entries for ", count, " boxes"));
  require(schema != nullptr, "keep_boxes() needs the sample's schema");
  stoker::keep_boxes(*schema, keep, record);
}

}  // namespace stoker
