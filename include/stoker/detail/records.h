#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "stoker/dataset.h"

#pragma GCC visibility push(default)
namespace stoker::detail {

/// Reads the records in order, with read-ahead, and gives each with its index.
void for_each_record(const Dataset& dataset,
                     const std::function<void(std::size_t, const Record&)>& visit);

}  // namespace stoker::detail
#pragma GCC visibility pop
