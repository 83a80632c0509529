#include "stoker/record.h"

#include <numeric>

namespace stoker {

std::optional<std::int64_t> Record::label() const {
  if (!has(fields::kLabel)) return std::nullopt;
  return get<Array>(fields::kLabel).integer();
}

Array Mask::pixels() const {
  Array out(DType::Int32, {height, width});
  if (std::accumulate(runs.begin(), runs.end(), std::size_t{0}) != out.size() ||
      (!values.empty() && values.size() != runs.size())) {
    throw UsageError("the mask's runs do not add up to its size");
  }
  const auto cells = out.values<std::int32_t>();
  const auto rows = static_cast<std::size_t>(height);
  std::size_t at = 0;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const auto value = static_cast<std::int32_t>(values.empty() ? run % 2 : values[run]);
    for (const std::size_t end = at + runs[run]; at < end; ++at) {
      cells[at % rows * width + at / rows] = value;
    }
  }
  return out;
}

}  // namespace stoker
