// A folder that `stoker export` wrote: metadata.jsonl, and the schema that gives its types.

#include "base/errors.h"
#include "base/wording.h"
#include "io/line_reader.h"
#include "record/schema_rules.h"
#include "sources/formats.h"
#include "sources/table/rows.h"
#include "untyped/field_guess.h"

namespace stoker {
namespace {

constexpr const char* kMetadata = "metadata.jsonl";
constexpr const char* kSchema = ".stoker-schema.json";

fs::path folder_of(const PackRequest& request) {
  return request.path.filename() == kMetadata ? request.path.parent_path() : request.path;
}

class ExportSource final : public Source {
 public:
  explicit ExportSource(const PackRequest& request)
      : folder_(folder_of(request)), rows_(open_json_rows(request.about(folder_ / kMetadata))) {
    const std::string text = read_text(folder_ / kSchema);
    schema_ = at_place([&] { return (folder_ / kSchema).string(); },
                       [&] { return Schema::from_json(text); });
    files_ = {folder_ / kMetadata};
    rows_->for_each([&](const RawRow& /*raw*/) { ++size_; });
  }

  bool next(SourceItem& item) override {
    RawRow raw;
    if (!rows_->next(raw)) return false;
    item.origin = cat((folder_ / kMetadata).string(), ":", raw.line);
    item.guard([&] {
      Arena arena;
      for (const auto& [name, value] : rows_->parse(raw, arena)) {
        const Field* field = schema_.find(name);
        if (field != nullptr && field->type == FieldType::Layer) {
          item.layers[name] = folder_ / value->to_text();
        } else if (field != nullptr) {
          item.record.fields[name] = to_value(*value, *field);
        } else if (name == "key") {
          item.record.key = value->to_text();
        } else if (name == "file_name") {
          item.image = folder_ / value->to_text();
        } else if (!is_reserved_name(name)) {
          throw DataError(cat("'", name, "' is not in ", kSchema, "; add it there, or pack with ",
                              option_with("format", "table")));
        }
      }
    });
    return true;
  }

 private:
  fs::path folder_;
  std::unique_ptr<RowFile> rows_;
};

bool is_export(const PackRequest& request) {
  std::error_code not_a_folder;
  return fs::exists(folder_of(request) / kSchema, not_a_folder) &&
         fs::exists(folder_of(request) / kMetadata);
}

}  // namespace

constexpr SourceFormat kExportFormat{"export", is_export, open_as<ExportSource>, ""};

}  // namespace stoker
