#include "batch/sample_table.h"

#include <numeric>
#include <set>

#include "base/errors.h"
#include "batch/frames.h"
#include "dataset/dataset_impl.h"
#include "dataset/field_scan.h"
#include "dataset/records.h"
#include "record/layers.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

std::vector<std::size_t> count_from_sizes(const Dataset& records, const BoundPipeline& pipeline) {
  std::vector<std::size_t> counts(records.size());
  WorkingSample sample;
  for_each_entry(records, [&](std::size_t index, const RecordInfo& record) {
    sample.start({record.width, record.height}, pipeline.settings());
    counts[index] = pipeline.count_patches(sample);
  });
  return counts;
}

bool is_counted_by(const Field& field) { return field.per_box && field.type == FieldType::Array; }

std::vector<std::size_t> count_from_records(const Dataset& records, const BoundPipeline& pipeline,
                                            OnError on_error) {
  const auto count = [&, sample = std::make_unique<WorkingSample>()](const RecordView& view) {
    Record record = view.width == 0 ? sized_record(view, false) : view.to_record_of(is_counted_by);
    for (const Field& field : records.schema().fields) {
      if (is_counted_by(field)) check_field_of(record, field, records.schema());
    }
    sample->start({record.width, record.height}, pipeline.settings());
    sample->record() = std::move(record);
    return pipeline.count_patches(*sample);
  };
  // A damaged record keeps one sample, which is reported in its turn.
  std::vector<std::size_t> counts(records.size(), 1);
  FieldScan scan(records, is_counted_by, true);
  for (std::size_t index = 0; index < counts.size(); ++index) {
    try {
      counts[index] = scan.with_record(index, count);
    } catch (const BadData&) {
      if (on_error == OnError::Fail) throw;
    }
  }
  return counts;
}

}  // namespace

SampleTable::SampleTable(const Dataset& records, const BoundPipeline& pipeline, OnError on_error)
    : records_(records),
      joined_(JoinedTokens::of(records, pipeline.settings())),
      samples_(records),
      made_for_(pipeline.describe_patches()) {
  if (made_for_.empty()) return;
  if (!pipeline.settings().clip && has_cameras(records.schema())) {
    throw UsageError(records.path().string() +
                     ": its cameras do not go with each_box, tiles, token_windows or pack_tokens");
  }
  const auto& clip = pipeline.settings().clip;
  const std::vector<std::size_t> counts = joined_ ? joined_->count_samples()
                                          : clip  ? count_clips(records, *clip)
                                          : pipeline.settings().patches_need_records
                                              ? count_from_records(records, pipeline, on_error)
                                              : count_from_sizes(records, pipeline);
  std::vector<std::size_t> first(counts.size() + 1);
  std::partial_sum(counts.begin(), counts.end(), first.begin() + 1);
  if (first.back() == 0 && records.size() > 0) {
    throw UsageError(
        records.path().string() +
        (joined_ ? ": its records hold no tokens; check the step's field"
                 : ": each_box finds no box to make a sample of; check min_keypoints and the "
                   "steps before it"));
  }
  std::vector<std::size_t> repeated;
  repeated.reserve(first.back());
  for (std::size_t index = 0; index < counts.size(); ++index)
    repeated.insert(repeated.end(), counts[index], index);
  samples_ = records.subset(repeated);
  first_ = std::make_shared<const std::vector<std::size_t>>(std::move(first));
}

std::size_t SampleTable::record_of(std::size_t sample) const {
  return first_ ? std::ranges::upper_bound(*first_, sample) - first_->begin() - 1 : sample;
}

int SampleTable::patch_of(std::size_t sample) const {
  return first_ ? static_cast<int>(sample - (*first_)[record_of(sample)]) : 0;
}

std::vector<std::size_t> SampleTable::samples_of(std::span<const std::size_t> records) const {
  if (!first_) return {records.begin(), records.end()};
  std::vector<std::size_t> all;
  for (const std::size_t record : records) {
    if (record >= first_->size() - 1) {
      throw UsageError(cat(samples_.path().string(), ": there is no record ", record, " among its ",
                           first_->size() - 1));
    }
    for (std::size_t one = (*first_)[record]; one < (*first_)[record + 1]; ++one)
      all.push_back(one);
  }
  return all;
}

void SampleTable::require_one_record_each(const char* option) const {
  if (!joined_) return;
  throw UsageError(cat(records_.path().string(),
                       ": windows and packs span records, so they take no ", option,
                       "; load a subset, in which a record may stand several times"));
}

std::vector<std::size_t> SampleTable::selection_of(std::span<const std::size_t> records) const {
  require_one_record_each("indices");
  std::vector<std::size_t> all = samples_of(records);
  require(
      records.empty() || !all.empty(),
      "the records of these indices give no sample, since each_box finds no box in them or they "
      "start no clip; choose others");
  return all;
}

LoaderOptions SampleTable::for_samples(LoaderOptions options) const {
  if (!first_) return options;
  OrderOptions& order = options.order;
  const std::vector<std::size_t> records = order.indices;
  const std::vector<double> weights = order.weights;
  if (!records.empty()) order.indices = selection_of(records);
  if (!weights.empty()) require_one_record_each("weights");
  order.weights.clear();
  require(
      weights.empty() || weights.size() == (records.empty() ? first_->size() - 1 : records.size()),
      "there must be one weight for each record, or for each of the indices");
  for (std::size_t i = 0; i < weights.size(); ++i)
    order.weights.insert(order.weights.end(), count_of(records.empty() ? i : records[i]),
                         weights[i]);
  return options;
}

std::vector<double> SampleTable::shared_weights(const OrderOptions& order) const {
  std::vector<double> shared;
  std::set<std::size_t> counts;
  for (std::size_t i = 0; first_ && i < order.weights.size(); ++i) {
    const std::size_t count = count_of(order.indices.empty() ? i : order.indices[i]);
    if (count == 0) continue;
    shared.insert(shared.end(), count, order.weights[i] / static_cast<double>(count));
    counts.insert(count);
  }
  if (counts.size() <= 1) shared.clear();
  return shared;
}

}  // namespace stoker
