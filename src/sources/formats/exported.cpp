// A folder that `stoker export` wrote: metadata.jsonl, and the schema that gives its types.

#include "base/errors.h"
#include "base/wording.h"
#include "record/layers.h"
#include "record/schema_rules.h"
#include "sources/formats/formats.h"
#include "sources/rows/rows.h"
#include "text/text.h"
#include "untyped/field_guess.h"

namespace stoker {
namespace {

class ExportSource final : public Source {
 public:
  using Source::Source;

  void survey() override {
    const fs::path file = folder_ / kExportedSchema;
    const std::string text = files_.text(file);
    files_.mark_as_read(file);
    schema_ =
        with_error_prefix([&] { return file.string(); }, [&] { return Schema::from_json(text); });
    take_classes_of_schema();
    RawRow raw;
    for (const RowReader all = open_rows(); all(raw);) ++size_;
  }

 private:
  RowReader open_rows() const {
    return json_rows(files_, plan_.files.at(0), {.syntax = "json-lines"})({});
  }
  void declare_fields() override { rows_ = open_rows(); }

  bool read(SourceItem& item) override {
    RawRow raw;
    if (!rows_(raw)) return false;
    item.origin = raw.place();
    item.guard([&] {
      Arena arena;
      for (const auto& [name, value] : raw.parse(arena)) {
        const Field* field = schema_.find(name);
        if (field != nullptr && field->type == FieldType::Layer) {
          item.layers[field->name] = folder_ / value->to_text();
        } else if (field != nullptr && is_camera(*field)) {
          item.record.fields[field->name] = files_.read(folder_ / value->to_text());
        } else if (field != nullptr) {
          item.record.fields[field->name] = to_value(*value, *field);
        } else if (name == "key") {
          item.record.key = value->to_text();
        } else if (name == "file_name") {
          item.image = folder_ / value->to_text();
        } else if (!is_reserved_name(name)) {
          throw BadData(cat("'", name, "' is not in ", kExportedSchema,
                            "; add it there, or pack with ", option_with("format", "table")));
        }
      }
      renumber(item.record);
    });
    return true;
  }

  fs::path folder_ = plan_.files.at(0).parent_path();
  RowReader rows_;
};

}  // namespace

std::unique_ptr<Source> open_export(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<ExportSource>(request, std::move(plan));
}

}  // namespace stoker
