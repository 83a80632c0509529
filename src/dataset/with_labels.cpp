#include <algorithm>

#include "dataset/dataset_impl.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

void replace_classes(Schema& schema, std::vector<std::string> classes) {
  if (classes == schema.classes) return;
  const bool extends = std::ranges::mismatch(schema.classes, classes).in1 == schema.classes.end();
  for (const char* name : {fields::kBoxLabels, fields::kSegmentation}) {
    if (extends || schema.find(name) == nullptr) continue;
    throw UsageError(cat("its field '", name, "' uses the class list too; keep its ",
                         schema.classes.size(), " classes first, and add new ones after them"));
  }
  schema.classes = std::move(classes);
  schema.class_ids.clear();
  check_schema(schema);
}

void check_labels(std::span<const std::int64_t> labels, std::size_t records, const Schema& schema) {
  if (labels.size() != records) {
    throw UsageError(cat("there are ", labels.size(), " labels for its ", records,
                         " records; give one for each, and -1 for a record without one"));
  }
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const std::int64_t label = labels[index];
    if (label < -1) {
      throw UsageError(cat("the label for record ", index, " is ", label,
                           "; labels count from 0, and -1 stands for none"));
    }
    if (!schema.classes.empty() && label >= std::ssize(schema.classes)) {
      throw UsageError(cat("the label for record ", index, " is ", label,
                           ", which is not among the ", schema.classes.size(),
                           " classes; correct it, or give a list of classes that has it"));
    }
  }
}

}  // namespace

Dataset Dataset::with_labels(std::vector<std::int64_t> labels,
                             std::optional<std::vector<std::string>> classes) const {
  Schema given = schema();
  const auto label = std::ranges::find(given.fields, fields::kLabel, &Field::name);
  if (label == given.fields.end()) {
    given.fields.push_back(Field::label());
  } else {
    label->optional = false;
  }
  try {
    if (classes) replace_classes(given, std::move(*classes));
    check_labels(labels, size(), given);
  } catch (const UsageError& error) {
    throw UsageError(cat(path().string(), ": ", error.what()));
  }

  const auto shared = std::make_shared<const Schema>(std::move(given));
  std::vector<Part> parts = impl_->parts_;
  for (Part& part : parts) {
    part.given_schema = shared;
    part.has_given_labels = true;
    part.stored_to_given = part.new_labels;
  }
  return Dataset(
      std::make_shared<const Impl>(path(), std::move(parts), impl_->picks_, std::move(labels)));
}

}  // namespace stoker
