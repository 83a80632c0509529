#pragma once

#include <set>

#include "batch/batch_assembler.h"

namespace stoker {

/// The damaged records that a loader or a fetcher has passed over.
class SkipLog {
 public:
  /// Returns the warning for a record that is new. Throws DataError if that is one too many.
  std::optional<std::string> note(const Skipped& skipped, std::size_t most) {
    if (indices_.contains(skipped.index)) return std::nullopt;
    if (indices_.size() >= most) {
      throw BadData(cat(skipped.message, " (", indices_.size(),
                        " records were already skipped, which is max_skipped; run stoker verify)"));
    }
    indices_.insert(skipped.index);
    return "skipped " + skipped.message;
  }
  std::vector<std::size_t> indices() const { return {indices_.begin(), indices_.end()}; }

 private:
  std::set<std::size_t> indices_;
};

}  // namespace stoker
