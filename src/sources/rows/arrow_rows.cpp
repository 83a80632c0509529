#include "sources/rows/arrow_rows.h"

#include <cerrno>

#include "base/errors.h"
#include "base/wording.h"
#include "sources/rows/arrow_values.h"
#include "sources/rows/features.h"
#include "text/text.h"

namespace stoker {
namespace {

class ArrowRows {
 public:
  ArrowRows(std::string name, const PackOptions& options, const SourcePlan& plan,
            const std::function<void(ArrowArrayStream*)>& open, std::int64_t first_row)
      : name_(std::move(name)), count_(first_row), end_of_batch_(first_row) {
    with_error_prefix(
        [&] { return name_; },
        [&] {
          open(stream_.get());
          if (stream_->release == nullptr)
            throw UsageError(name_ + ": it cannot be read a second time, as these options need");
          Owned<ArrowSchema> schema;
          check(stream_->get_schema(stream_.get(), schema.get()));
          const auto is_left_out = [&](auto column) { return is_dropped(options, plan, column); };
          type_ = std::make_shared<ArrowType>(arrow_type_of(*schema.get(), is_left_out));
          const std::string_view info = arrow_metadata(*schema.get(), "huggingface");
          if (!info.empty()) class_names_ = std::make_shared<ClassNames>(class_names_in_json(info));
          for (const auto start : words(arrow_metadata(*schema.get(), "stoker_row_groups")))
            row_groups_.insert(parse_integer(start).value_or(0));
        });
  }

  bool next(RawRow& raw) {
    while (count_ >= end_of_batch_) {
      if (has_ended_) return false;
      const auto batch = std::make_shared<Owned<ArrowArray>>();
      with_error_prefix([&] { return name_; },
                        [&] { check(stream_->get_next(stream_.get(), batch->get())); });
      has_ended_ = (*batch)->release == nullptr;
      if (!has_ended_) end_of_batch_ = count_ + (*batch)->length;
      const auto parse = [type = type_, batch, first = count_](const RawRow& row, Arena& arena) {
        const Object& cells = arrow_value(*type, *batch->get(), row.number - first, arena);
        if (cells.is(Object::Kind::None)) throw BadData("it is null; remove it");
        return row_of(cells);
      };
      parser_ =
          std::make_shared<RawRow::Parser>(RawRow::Parser{name_ + ": row ", parse, class_names_});
    }
    raw = {parser_, "", count_, row_groups_.contains(count_) ? count_ : -1};
    ++count_;
    return true;
  }

 private:
  void check(int code) {
    if (code == 0) return;
    if (code == EINTR) throw Interrupted("interrupted");
    const char* message = stream_->get_last_error(stream_.get());
    throw BadData(message != nullptr ? message : system_message(code));
  }

  std::string name_;
  Owned<ArrowArrayStream> stream_;
  std::shared_ptr<const ArrowType> type_;
  std::shared_ptr<const ClassNames> class_names_;
  std::shared_ptr<const RawRow::Parser> parser_;
  std::set<std::int64_t> row_groups_;
  std::int64_t count_;
  std::int64_t end_of_batch_;
  bool has_ended_ = false;
};

}  // namespace

RowReader read_arrow_rows(const std::string& name, const PackOptions& options,
                          const SourcePlan& plan,
                          const std::function<void(ArrowArrayStream*)>& open,
                          std::uint64_t first_row) {
  return std::bind_front(&ArrowRows::next,
                         std::make_shared<ArrowRows>(name, options, plan, open, first_row));
}

RowGroupOpener& row_group_opener() {
  static RowGroupOpener opener;
  return opener;
}

Table arrow_file_rows(const PackRequest& request, const fs::path& file, const SourcePlan& plan,
                      std::uint64_t first_row) {
  if (request.files.is_mounted(file))
    throw BadData(file.string() + ": a table cannot be read within an archive; unpack it");
  if (!request.options.open_arrow_file) {
    throw BadData(cat(file.string(), ": Parquet and Arrow files need a reader; ",
                      worded("set PackOptions::open_arrow_file, or pack it with the Python "
                             "package, after pip install pyarrow",
                             "run pip install pyarrow")));
  }
  return [&options = request.options, &plan, file, first_row](const auto& unneeded) {
    const bool jumps = first_row > 0 && row_group_opener();
    const auto open = [&](ArrowArrayStream* out) {
      jumps ? row_group_opener()(file, first_row, out)
            : options.open_arrow_file(file, unneeded, out);
    };
    RowReader rows = read_arrow_rows(file.string(), options, plan, open, jumps ? first_row : 0);
    RawRow passed;
    for (std::uint64_t row = 0; !jumps && row < first_row && rows(passed);) ++row;
    return rows;
  };
}

}  // namespace stoker
