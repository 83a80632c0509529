#pragma once

#include <string>
#include <vector>

#include "stoker/record.h"

namespace stoker {

/// Adds a warning for each way in which the record's annotations can hardly be meant as they are.
/// The words are the same for every record, so that they can be counted.
void note_doubtful_annotations(const Record& record, const Schema& schema,
                               std::vector<std::string>& warnings);

}  // namespace stoker
