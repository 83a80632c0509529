#include "sources/arrow/arrow_rows.h"

#include <cerrno>

#include "base/errors.h"
#include "base/wording.h"
#include "sources/arrow/arrow_values.h"
#include "sources/arrow/features.h"
#include "sources/table/row_preparer.h"

namespace stoker {
namespace {

class ArrowRows final : public RowStream {
 public:
  ArrowRows(std::string name, const PackOptions& options,
            const std::function<void(ArrowArrayStream*)>& open)
      : name_(std::move(name)) {
    at_place(
        [&] { return name_; },
        [&] {
          open(stream_.get());
          if (stream_->release == nullptr)
            throw UsageError(name_ + ": it cannot be read a second time, as these options need");
          Owned<ArrowSchema> schema;
          check(stream_->get_schema(stream_.get(), schema.get()));
          const auto is_left_out = [&](auto column) { return is_dropped(options, column); };
          type_ = std::make_shared<ArrowType>(arrow_type_of(*schema.get(), is_left_out));
          const std::string_view info = arrow_metadata(*schema.get(), "huggingface");
          if (!info.empty()) class_names_ = class_names_in_json(info);
        });
  }

  bool next(StreamRow& row) override {
    while (!batch_ || in_batch_ >= (*batch_)->length) {
      if (has_ended_) return false;
      batch_ = std::make_shared<Owned<ArrowArray>>();
      in_batch_ = 0;
      at_place([&] { return name_; },
               [&] { check(stream_->get_next(stream_.get(), batch_->get())); });
      has_ended_ = (*batch_)->release == nullptr;
      if (has_ended_) batch_.reset();
    }
    row.origin = cat(name_, ": row ", count_++);
    row.cells = [type = type_, batch = batch_, index = in_batch_++](Arena& arena) {
      const Object& cells = arrow_value(*type, *batch->get(), index, arena);
      if (cells.is(Object::Kind::None)) throw DataError("it is null; remove it");
      return row_of(cells);
    };
    return true;
  }

  ClassNames class_names() const override { return class_names_; }

 private:
  void check(int code) {
    if (code == 0) return;
    if (code == EINTR) throw Interrupted("interrupted");
    const char* message = stream_->get_last_error(stream_.get());
    throw DataError(message != nullptr ? message : system_message(code));
  }

  std::string name_;
  Owned<ArrowArrayStream> stream_;
  std::shared_ptr<const ArrowType> type_;
  ClassNames class_names_;
  std::shared_ptr<Owned<ArrowArray>> batch_;
  std::int64_t in_batch_ = 0;
  std::size_t count_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<RowStream> read_arrow_rows(const std::string& name, const PackOptions& options,
                                           const std::function<void(ArrowArrayStream*)>& open) {
  return std::make_unique<ArrowRows>(name, options, open);
}

RowOpener arrow_file_opener(const PackRequest& request, const fs::path& file) {
  if (!request.options.open_arrow_file) {
    throw DataError(cat(file.string(), ": Parquet and Arrow files need a reader; ",
                        worded("set PackOptions::open_arrow_file, or pack it with the Python "
                               "package, after pip install 'stoker[parquet]'",
                               "run pip install 'stoker[parquet]'")));
  }
  return [&options = request.options, file](const std::vector<std::string>& unneeded) {
    return read_arrow_rows(file.string(), options,
                           [&](auto* out) { options.open_arrow_file(file, unneeded, out); });
  };
}

}  // namespace stoker
