// A database that Dataset::open() reads: Stoker's own, or another tool's.

#include "base/errors.h"
#include "dataset/scan.h"
#include "sources/formats/formats.h"
#include "sources/table_source.h"

namespace stoker {
namespace {

class LmdbSource final : public Source {
 public:
  using Source::Source;

  void survey() override {
    buffer_.confirm = true;
    size_ = dataset_.size();
    schema_ = dataset_.schema();
    take_classes_of_schema();
  }

  std::uint64_t fingerprint() const override { return dataset_.info().fingerprint | 1; }

 private:
  void declare_fields() override {}

  bool read(SourceItem& item) override {
    if (next_ == size_) return false;
    item.guard([&] {
      item.record = impl_of(dataset_).with_record(
          scan_.visit(next_), buffer_, [](const RecordView& view) { return view.to_record(true); });
      item.origin = dataset_.path().string();  // a problem in reading it names that already
      renumber(item.record);
      for (auto& [name, value] : item.record.fields) {
        auto* text = std::get_if<std::string>(&value);
        if (text != nullptr && dataset_.info().format_version == 0)
          *text = decode_text(*text, files_.encoding());
      }
    });
    ++next_;
    return true;
  }

  bool pass_over(SourceItem& /*item*/) override {
    if (next_ == size_) return false;
    ++next_;
    return true;
  }

  Dataset dataset_ = Dataset::open(plan_.files.at(0), {plan_.split, request_.options.on_warning});
  Scan scan_{dataset_};
  RecordBuffer buffer_;
  std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_lmdb(const PackRequest& request, SourcePlan plan) {
  if (!plan.text.columns.empty()) return open_table(request, std::move(plan));
  return std::make_unique<LmdbSource>(request, std::move(plan));
}

}  // namespace stoker
