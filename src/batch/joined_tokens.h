#pragma once

// Windows and packs: samples that are made of the tokens of several records. Which records those
// are follows from their lengths alone, which a file has in a column.

#include "augment/pipeline_settings.h"
#include "stoker/dataset.h"
#include "store/record_format.h"

namespace stoker {

/// It never changes, and is thread-safe.
class JoinedTokens {
 public:
  /// Some tokens of one record.
  struct Piece {
    std::size_t record;
    std::size_t begin;
    std::size_t count;
  };
  /// Calls its second argument with the record of that number.
  using Read = std::function<void(std::size_t, const std::function<void(const RecordView&)>&)>;
  /// Gives the memory for one of the fields that the step delivers.
  using Rows = std::function<std::span<std::int64_t>(std::string_view)>;

  /// Returns null without a joining step. Throws UsageError if the records do not fit that.
  static std::shared_ptr<const JoinedTokens> of(const Dataset& records,
                                                const PipelineSettings& settings);
  virtual ~JoinedTokens() = default;

  /// For each record, how many samples start in it. The samples are numbered in that order.
  virtual std::vector<std::size_t> count_samples() const = 0;
  /// `cuts` is 0, or else the epoch's random bits for where windows are cut.
  virtual std::vector<Piece> pieces_of(std::size_t sample, std::uint64_t cuts) const = 0;
  virtual void join(const std::vector<Piece>& pieces, const Read& read, const Rows& rows) const = 0;
};

}  // namespace stoker
