#include "batch/target.h"

#include <algorithm>

#include "augment/token_masking.h"
#include "base/errors.h"
#include "record/original_size.h"

namespace stoker {
namespace {

constexpr std::string_view kNoTarget = "none";

bool can_be_target(const Field& field) {
  return field.type != FieldType::Image && !is_original_size(field);
}

std::string usual_target(const PipelineSettings& settings) {
  if (settings.makes_token_labels) return kTokenLabels;
  const Schema& schema = settings.schema;
  for (const char* name :
       {fields::kLabel, fields::kMultiHot, fields::kSegmentation, fields::kBoxes}) {
    if (schema.find(name) != nullptr) return name;
  }
  // Without an image, a lone field is the model's input.
  if (schema.find(fields::kImage) == nullptr) return {};
  std::vector<std::string> layers;
  std::vector<std::string> others;
  for (const Field& field : schema.fields) {
    // Like the key, an id only says which image this is.
    if (!can_be_target(field) || field.name == "image_id") continue;
    (field.type == FieldType::Layer ? layers : others).push_back(field.name);
  }
  const std::vector<std::string>& found = layers.empty() ? others : layers;
  return found.size() == 1 ? found[0] : std::string();
}

std::string target_choices(const Schema& schema) {
  std::string choices;
  for (const Field& field : schema.fields) {
    if (can_be_target(field)) choices += cat("'", field.name, "', ");
  }
  return cat(choices, choices.empty() ? "'" : "or '", kNoTarget, "'");
}

}  // namespace

Target::Target(const Dataset& dataset, const PipelineSettings& settings, std::string_view asked)
    : path_(dataset.path().string()),
      name_(asked.empty() ? usual_target(settings) : std::string(asked)),
      was_asked_for_(!asked.empty()) {
  const Field* field = settings.schema.find(name_);
  if (field == nullptr && name_ == kNoTarget) name_.clear();
  if (name_.empty()) return;
  if (field == nullptr ? !settings.undeclared_fields : !can_be_target(*field)) {
    throw UsageError(cat(path_, ": its target cannot be '", name_, "'; choose ",
                         target_choices(settings.schema)));
  }
  const FieldType type = field == nullptr ? FieldType::Array : field->type;
  is_in_records_ = type == FieldType::TextList || type == FieldType::Bytes;
  is_plain_array_ = type == FieldType::Array && (field == nullptr || !field->per_box);
}

void Target::check_for_batches(const PipelineSettings& settings) const {
  if (name_ == fields::kMasks && !settings.masks.instances) {
    throw UsageError(cat(path_,
                         ": its masks are the target, but a batch leaves them out; add the step "
                         "format_masks"));
  }
  if (settings.mix && !name_.empty() && name_ != fields::kLabel) {
    throw UsageError(cat(path_, ": mix blends only the label, and the target is '", name_,
                         "'; leave out the step or the target"));
  }
}

void Target::mark(Batch& batch) const {
  batch.target_name = name_;
  if (name_ == fields::kLabel) {
    batch.target = batch.labels;
    return;
  }
  const auto found = batch.fields.find(name_);
  if (found == batch.fields.end()) {
    if (name_.empty() || is_in_records_ || batch.texts.contains(name_)) return;
    batch.target_name.clear();
    if (batch.size() == 0) return;
    throw UsageError(cat(path_, ": its target '", name_,
                         "' is not stored, and no custom step has added it as an array or a text; "
                         "check its name"));
  }
  const auto lacking =
      std::ranges::find_if(batch.records, [&](const Record& record) { return !record.has(name_); });
  // An absent float is NaN, but an absent whole number would pass for 0.
  if (lacking == batch.records.end() || !is_plain_array_ || is_floating(found->second.dtype)) {
    batch.target = found->second;
    return;
  }
  if (was_asked_for_) {
    throw UsageError(cat(path_, ": record '", lacking->key, "' lacks its target '", name_,
                         "'; leave such records out with filter()"));
  }
  batch.target_name.clear();
}

}  // namespace stoker
