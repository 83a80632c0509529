#pragma once

// Where the sequences of a file start, as docs/format.md specifies it.

#include <optional>

#include "stoker/dataset_info.h"
#include "store/record_format.h"

namespace stoker {

/// Finds them while the records are written.
class SequenceWriter {
 public:
  void add(const RecordView& view, const Schema& schema);
  void append_to(Bytes& table) const;

 private:
  std::vector<Sequence> sequences_;
  /// Of the last record: its field for the sequence, and its frame's number.
  Bytes name_;
  std::optional<double> frame_;
  /// The time of the last sequence's first record.
  std::optional<double> start_time_;
};

/// For a file of this many records. Throws DataError.
std::vector<Sequence> parse_sequences(ByteSpan table, std::size_t records);

}  // namespace stoker
