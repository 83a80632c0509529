#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "base/errors.h"
#include "dataset/field_scan.h"
#include "dataset/records.h"
#include "stoker/order.h"

namespace stoker {

std::vector<double> class_balanced_weights(const Dataset& dataset) {
  if (dataset.schema().find(fields::kLabel) == nullptr) {
    throw UsageError(dataset.path().string() +
                     ": its records have no label to balance; give weights of your own");
  }
  std::vector<double> weights(dataset.size());
  std::unordered_map<double, double> counts;
  const auto note = [&](std::size_t index, std::int64_t label) {
    ++counts[weights[index] = static_cast<double>(label)];
  };
  if (dataset.info().layout == "stoker") {
    for_each_entry(dataset,
                   [&](std::size_t index, const RecordInfo& one) { note(index, one.label); });
  } else {
    for (std::size_t index = 0; const std::int64_t label : dataset.labels()) note(index++, label);
  }
  for (double& label : weights) label = label < 0 ? 0 : 1 / counts[label];
  return weights;
}

std::vector<double> repeat_factor_weights(const Dataset& dataset, double threshold) {
  require(threshold > 0 && threshold <= 1, "the threshold must be above 0, and at most 1");
  const bool has_boxes = dataset.schema().find(fields::kBoxLabels) != nullptr;
  if (!has_boxes && dataset.schema().find(fields::kLabel) == nullptr) {
    throw UsageError(dataset.path().string() +
                     ": its records have no labels to count; give weights of your own");
  }
  // The labels are read twice, which takes less memory than keeping them.
  const auto for_each_class = [&](const auto& visit) {
    if (!has_boxes) {
      for (std::size_t index = 0; const std::int64_t label : dataset.labels())
        visit(index++, label);
      return;
    }
    FieldScan scan(
        dataset, [](const Field& field) { return field.name == fields::kBoxLabels; }, false);
    for (std::size_t index = 0; index < dataset.size(); ++index) {
      const std::optional<Value> value = scan.value(index, fields::kBoxLabels);
      if (!value) continue;
      const auto labels = std::get<Array>(*value).values<std::int64_t>();
      for (const std::int64_t label : std::set(labels.begin(), labels.end())) visit(index, label);
    }
  };
  std::map<std::int64_t, double> records_with;
  for_each_class([&](std::size_t /*index*/, std::int64_t label) { ++records_with[label]; });
  std::vector<double> factors(dataset.size(), 1);
  for_each_class([&](std::size_t index, std::int64_t label) {
    const double share = records_with[label] / static_cast<double>(factors.size());
    if (label >= 0) factors[index] = std::max(factors[index], std::sqrt(threshold / share));
  });
  return factors;
}

std::vector<double> mixing_weights(const std::vector<Dataset>& datasets,
                                   const std::vector<double>& shares) {
  if (shares.size() != datasets.size()) {
    throw UsageError(
        cat("there are ", shares.size(), " shares for ", datasets.size(), " datasets"));
  }
  std::size_t records = 0;
  for (const Dataset& dataset : datasets) records += dataset.size();
  std::vector<double> weights;
  weights.reserve(records);
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const std::size_t size = datasets[i].size();
    if (size > 0) weights.insert(weights.end(), size, shares[i] / static_cast<double>(size));
  }
  return weights;
}

}  // namespace stoker
