#include "dataset/dataset_impl.h"
#include "record/class_selection.h"

namespace stoker {
namespace {

ClassSelection select_classes(const Dataset& dataset, const std::vector<std::string>& classes) {
  try {
    return {dataset.schema(), classes};
  } catch (const UsageError& error) {
    throw UsageError(cat(dataset.path().string(), ": ", error.what()));
  }
}

}  // namespace

Dataset Dataset::with_classes(const std::vector<std::string>& classes) const {
  const ClassSelection selection = select_classes(*this, classes);
  std::vector<std::size_t> kept;
  std::vector<std::int64_t> kept_labels;
  const std::vector<std::int64_t> old_labels = labels();
  for (std::size_t index = 0; index < old_labels.size(); ++index) {
    const std::int64_t label = relabelled(old_labels[index], selection.labels);
    if (label == kDroppedLabel) continue;
    kept.push_back(index);
    kept_labels.push_back(label);
  }
  const Dataset rest = kept.size() == size() ? *this : subset(kept);
  if (impl_->given_labels_.empty()) kept_labels.clear();

  const auto given = std::make_shared<const Schema>(selection.schema);
  const auto new_labels = std::make_shared<const std::vector<std::int64_t>>(selection.labels);
  std::vector<Part> parts = impl_->parts_;
  for (Part& part : parts) {
    part.given_schema = given;
    part.stored_to_given = chained(part.new_labels, new_labels);
  }
  return Dataset(std::make_shared<const Impl>(path(), std::move(parts), rest.impl_->picks_,
                                              std::move(kept_labels)));
}

}  // namespace stoker
