#include "sources/stream/row_stream.h"

#include <deque>

#include "base/errors.h"

namespace stoker {
namespace {

/// A RawRow's line is its place among those held.
class HeldRows final : public RowFile {
 public:
  HeldRows(const std::vector<RowOpener>& parts, const ClassNames& others) {
    RowChain chain(parts, {});
    for (StreamRow row; chain.next(row);) rows_.push_back(std::move(row));
    class_names_ = chain.class_names();
    class_names_.insert(others.begin(), others.end());
  }

  void rewind() override { next_ = 0; }
  bool next(RawRow& raw) override {
    if (next_ == rows_.size()) return false;
    raw.line = next_++;
    return true;
  }
  Row parse(const RawRow& raw, Arena& arena) const override { return rows_[raw.line].cells(arena); }
  ClassNames class_names() const override { return class_names_; }
  std::string place_of(const RawRow& raw, const fs::path& /*table*/) const override {
    return rows_[raw.line].origin;
  }

 private:
  std::deque<StreamRow> rows_;
  std::size_t next_ = 0;
  ClassNames class_names_;
};

/// Gives a row that was read ahead, and then the rest of its stream.
class ResumedRows final : public RowStream {
 public:
  ResumedRows(std::optional<StreamRow> first, std::unique_ptr<RowStream> rest)
      : first_(std::move(first)), rest_(std::move(rest)), is_empty_(!first_) {}

  bool next(StreamRow& row) override {
    if (!first_) return !is_empty_ && rest_->next(row);
    row = std::move(*first_);
    first_.reset();
    return true;
  }
  ClassNames class_names() const override { return rest_->class_names(); }

 private:
  std::optional<StreamRow> first_;
  std::unique_ptr<RowStream> rest_;
  bool is_empty_;
};

}  // namespace

std::unique_ptr<RowFile> hold_rows(const std::vector<RowOpener>& parts,
                                   const ClassNames& class_names) {
  return std::make_unique<HeldRows>(parts, class_names);
}

std::optional<StreamRow> peek_at_first_row(RowOpener& open) {
  std::unique_ptr<RowStream> stream = open({});
  std::optional<StreamRow> first;
  if (StreamRow row; stream->next(row)) first = std::move(row);
  const auto begun = std::make_shared<std::unique_ptr<RowStream>>(
      std::make_unique<ResumedRows>(first, std::move(stream)));
  open = [begun, again = open](const std::vector<std::string>& unneeded) {
    return *begun ? std::move(*begun) : again(unneeded);
  };
  return first;
}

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
