#include <map>

#include "base/errors.h"
#include "stoker/order.h"

namespace stoker {

std::vector<double> class_balanced_weights(const Dataset& dataset) {
  if (dataset.schema().find(fields::kLabel) == nullptr) {
    throw UsageError(dataset.path().string() +
                     ": its records have no label to balance; give weights of your own");
  }
  const std::vector<std::int64_t> labels = dataset.labels();
  std::map<std::int64_t, double> counts;
  for (const std::int64_t label : labels) ++counts[label];
  std::vector<double> weights;
  weights.reserve(labels.size());
  for (const std::int64_t label : labels) weights.push_back(1 / counts[label]);
  return weights;
}

std::vector<double> mixing_weights(const std::vector<Dataset>& datasets,
                                   const std::vector<double>& shares) {
  if (shares.size() != datasets.size()) {
    throw UsageError(
        cat("there are ", shares.size(), " shares for ", datasets.size(), " datasets"));
  }
  std::vector<double> weights;
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const std::size_t size = datasets[i].size();
    if (size > 0) weights.insert(weights.end(), size, shares[i] / static_cast<double>(size));
  }
  return weights;
}

}  // namespace stoker
