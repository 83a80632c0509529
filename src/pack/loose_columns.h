#pragma once

#include <string>
#include <vector>

#include "record/schema_rules.h"

namespace stoker {

/// Finds the fields that have one value per box in every record, but are not declared so.
class LooseColumns {
 public:
  explicit LooseColumns(const Schema& schema) {
    for (const Field& field : schema.fields) {
      if (could_be_per_box(field)) fields_.push_back({field.name});
    }
  }

  void see(const Record& record) {
    const std::size_t boxes = box_count(record);
    for (Suspect& field : fields_) {
      if (!record.has(field.name)) continue;
      field.fits = field.fits && length_of(record.fields.at(field.name)) == boxes;
      field.has_met_a_box = field.has_met_a_box || boxes > 0;
    }
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const Suspect& field : fields_) {
      if (field.fits && field.has_met_a_box) names.push_back(field.name);
    }
    return names;
  }

 private:
  struct Suspect {
    std::string name;
    bool fits = true;
    bool has_met_a_box = false;
  };

  static std::size_t length_of(const Value& value) {
    if (const auto* array = std::get_if<Array>(&value)) return array->shape()[0];
    return std::get<std::vector<std::string>>(value).size();
  }

  std::vector<Suspect> fields_;
};

}  // namespace stoker
