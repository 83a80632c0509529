#include "dataset/dataset_impl.h"
#include "dataset/field_scan.h"
#include "record/layers.h"

namespace stoker {
namespace {

/// Stands for each record in turn. A column is read for all records when one first needs it.
class RecordCursor final : public LazyRecord {
 public:
  explicit RecordCursor(const Dataset& dataset)
      : dataset_(dataset), scan_(dataset, std::not_fn(is_picture), true) {}

  void move_to(std::size_t index) {
    index_ = index;
    record_.reset();
  }

  std::size_t index() const override { return index_; }
  const std::string& key() const override {
    if (keys_.empty()) keys_ = dataset_.keys();
    return keys_[index_];
  }
  std::int64_t label() const override {
    if (labels_.empty()) labels_ = dataset_.labels();
    return labels_[index_];
  }
  int width() const override { return entry().width; }
  int height() const override { return entry().height; }
  const Record& read() const override {
    if (record_) return *record_;
    return record_.emplace(scan_.with_record(
        index_, [](const RecordView& view) { return sized_record(view, false); }));
  }

 private:
  const RecordInfo& entry() const {
    if (catalogue_.empty()) catalogue_ = dataset_.catalogue();
    return catalogue_[index_];
  }

  Dataset dataset_;
  std::size_t index_ = 0;
  mutable std::vector<std::string> keys_;
  mutable std::vector<std::int64_t> labels_;
  mutable std::vector<RecordInfo> catalogue_;
  mutable FieldScan scan_;
  mutable std::optional<Record> record_;
};

}  // namespace

Dataset Dataset::filter(const std::function<bool(const LazyRecord&)>& keep) const {
  require(keep != nullptr, "filter needs a function that says which records to keep");
  std::vector<std::size_t> kept;
  RecordCursor record(*this);
  for (std::size_t index = 0; index < size(); ++index) {
    record.move_to(index);
    if (keep(record)) kept.push_back(index);
  }
  return subset(kept);
}

}  // namespace stoker
