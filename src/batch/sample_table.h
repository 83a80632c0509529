#pragma once

// A step such as Tiles makes several samples of one record. The loader then works on a subset that
// names each record once for each of its samples, so that ranks, orders and checkpoints need know
// nothing of it. This table translates between the caller's records and that subset.

#include <memory>

#include "augment/bound_pipeline.h"
#include "batch/joined_tokens.h"
#include "stoker/loader_options.h"

namespace stoker {

/// It is a cheap handle. Without such a step, each record is its own one sample.
class SampleTable {
 public:
  SampleTable(const Dataset& records, const BoundPipeline& pipeline, OnError on_error);

  /// Has a record for each sample.
  const Dataset& samples() const { return samples_; }
  const Dataset& records() const { return records_; }
  /// It is null unless a sample is made of several records.
  const JoinedTokens* joined() const { return joined_.get(); }
  /// BoundPipeline::describe_patches() of the pipeline that it was made for.
  const std::string& made_for() const { return made_for_; }

  std::size_t record_of(std::size_t sample) const;
  /// Which of its record's samples this is.
  int patch_of(std::size_t sample) const;
  /// All samples of these records. Throws UsageError if there is no such record.
  std::vector<std::size_t> samples_of(std::span<const std::size_t> records) const;
  /// The same, but it also throws UsageError if some records are named and give no sample.
  std::vector<std::size_t> selection_of(std::span<const std::size_t> records) const;
  /// The options with samples in place of records.
  LoaderOptions for_samples(LoaderOptions options) const;
  /// The weights that let each record's samples share its own. It is empty if those of
  /// for_samples(), which give each sample its record's whole weight, draw the same.
  std::vector<double> shared_weights(const OrderOptions& order) const;

 private:
  std::size_t count_of(std::size_t record) const {
    return (*first_)[record + 1] - (*first_)[record];
  }

  void require_one_record_each(const char* option) const;

  Dataset records_;
  std::shared_ptr<const JoinedTokens> joined_;
  Dataset samples_;
  std::string made_for_;
  /// The first sample of each record, and then the number of samples. It is null without parts.
  std::shared_ptr<const std::vector<std::size_t>> first_;
};

}  // namespace stoker
