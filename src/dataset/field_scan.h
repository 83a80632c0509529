#pragma once

#include "dataset/scan.h"

namespace stoker {

/// Goes through some fields of a dataset's records on one thread, fastest in their stored order. It
/// reads a file's columns where that has them all, and else the records.
class FieldScan {
 public:
  using Wanted = std::function<bool(const Field&)>;

  /// With `with_heads`, a view has its key and its size, too.
  FieldScan(const Dataset& dataset, Wanted wanted, bool with_heads);

  /// As Dataset::Impl::with_record(). The view may have other fields, too.
  template <class Use>
  decltype(auto) with_record(std::size_t index, const Use& use) {
    try {
      return use(read_columns(index) ? buffer_.view : dataset_.read(scan_.visit(index), buffer_));
    } catch (...) {
      dataset_.rethrow_for_record(index, buffer_);
    }
  }
  /// One of the wanted fields, or nothing if the record lacks it.
  std::optional<Value> value(std::size_t index, std::string_view name);
  /// The bytes that the only wanted field takes in the record.
  std::size_t stored_size(std::size_t index);

  /// Returns false, and reads no record, if the columns do not have all that is wanted of it.
  bool read_columns(std::size_t index);
  const RecordView& view() const { return buffer_.view; }

  /// This many chunks are asked for ahead, once the records seem to come in their order.
  std::size_t lead = kColumnLead;

 private:
  struct Column {
    std::uint16_t number;
    /// It is null for the heads.
    const Field* field;
    std::optional<ColumnChunk> chunk{};
  };

  /// Makes the columns hold the chunk of a record, and returns its row there.
  std::size_t move_to(std::size_t index);
  void enter(const Part& part);

  Scan scan_;
  const Dataset::Impl& dataset_;
  Wanted wanted_;
  bool with_heads_;
  RecordBuffer buffer_;
  const Part* part_ = nullptr;
  std::vector<Column> columns_;
  std::optional<std::size_t> chunk_;
  bool has_payloads_ = false;
  /// The first chunk that has not been asked for.
  std::size_t asked_ = 0;
};

}  // namespace stoker
