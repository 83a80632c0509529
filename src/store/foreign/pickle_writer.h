#pragma once

#include <memory>

#include "store/lmdb_appender.h"
#include "store/record_format.h"
#include "store/record_sink.h"

namespace stoker {

/// Writes the layout that Efficient-PyTorch's pickle forks read: (bytes, label) under "0", "1",
/// ..., with "__keys__" and "__len__".
class PickleWriter final : public RecordSink {
 public:
  /// Throws UsageError unless every record has an image and a label.
  PickleWriter(LmdbAppender& file, Schema schema, const WarningHandler& on_warning);

  void add(Bytes value) override;
  std::uint64_t finish() override;

 private:
  LmdbAppender& lmdb_;
  Schema schema_;
  RecordView view_;
  std::int64_t records_ = 0;
};

}  // namespace stoker
