#include "stoker/record.h"

namespace stoker {

std::optional<std::int64_t> Record::label() const {
  if (!has(fields::kLabel)) return std::nullopt;
  return get<Array>(fields::kLabel).integer();
}

}  // namespace stoker
