#include "sources/stream/row_stream.h"

#include "base/errors.h"

namespace stoker {

bool RowChain::next(StreamRow& row) {
  while (!stream_ || !stream_->next(row)) {
    stream_.reset();
    if (next_part_ == parts_.size()) return false;
    stream_ = parts_[next_part_++](unneeded_);
    own_names_ = stream_->class_names();
  }
  for (auto& [column, names] : std::exchange(own_names_, {})) {
    if (class_names_.try_emplace(column, names).first->second == names) continue;
    throw DataError(cat(row.origin, ": its file has other classes for '", column,
                        "' than the files before it; pack them one by one"));
  }
  return true;
}

}  // namespace stoker
