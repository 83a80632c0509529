#pragma once

#include <map>
#include <string>

#include "base/errors.h"
#include "base/number_list.h"
#include "dataset/parts.h"
#include "dataset/value_survey.h"
#include "stoker/dataset.h"

namespace stoker {

class Dataset::Impl {
 public:
  /// `picks` number the records of all parts together; without them, the dataset is all of those.
  /// `given_labels` is empty or has an entry per record, which counts in a part with given
  /// labels.
  Impl(fs::path path, std::vector<Part> parts, std::shared_ptr<const NumberList> picks = {},
       std::vector<std::int64_t> given_labels = {});

  /// A dataset of one file that is already open. `path` names it in messages.
  static Dataset open(std::unique_ptr<RandomAccessFile> file, const fs::path& path,
                      const OpenOptions& options);
  static std::vector<Dataset> open(const std::vector<fs::path>& paths, const OpenOptions& options);
  static const Impl& of(const Dataset& dataset) { return *dataset.impl_; }

  /// Reads a record into `buffer`. Its errors do not name it yet; see rethrow_for_record().
  const RecordView& read(std::size_t index, RecordBuffer& buffer, ReadContext context = {}) const;
  /// Called while an exception is handled, this throws it again. A DataError or a lack of memory
  /// gains the file's name and the record's number, and its key from `buffer`.
  [[noreturn]] void rethrow_for_record(std::size_t index, const RecordBuffer& buffer) const;

  /// Reads a record and hands its view to `use`. An error from either names the record.
  template <class Use>
  decltype(auto) with_record(std::size_t index, RecordBuffer& buffer, const Use& use,
                             const ReadContext& context = {}) const {
    try {
      return use(read(index, buffer, context));
    } catch (...) {
      rethrow_for_record(index, buffer);
    }
  }

  /// The two steps of read-ahead, of which the second returns the bytes asked for. They pass over
  /// damage, which the real read reports in its turn, but they throw ReadError.
  void prefetch_leaf(std::size_t index, const ReadContext& context = {}) const;
  std::size_t prefetch_record(std::size_t index, Portion portion,
                              const ReadContext& context = {}) const;
  /// The second step for the heads of these records, in as few ranges as they allow.
  std::size_t prefetch_neighbours(std::span<const std::size_t> indices,
                                  const ReadContext& context) const;
  /// Both steps for these records.
  void prefetch(std::span<const std::size_t> indices, Portion portion,
                const ReadContext& context = {}) const;
  /// Drops this dataset's pages, and no others, from the page cache. The copy of a remote dataset
  /// in the disk's cache stays.
  void evict() const;
  /// That of the farthest part that is open.
  Distance distance() const;
  /// The bytes of the remote parts, and how many of them the cache may hold.
  std::pair<std::uint64_t, std::uint64_t> remote_size() const;
  /// These two are as a Reader has them.
  bool has_pieces() const;
  std::optional<std::size_t> prefetch_unless_in_pieces(std::size_t index,
                                                       const ReadContext& context) const;

  /// The part, and the record's number in it. Throws UsageError past the end.
  std::pair<const Part*, std::size_t> locate(std::size_t index) const;
  /// The record's number among those of all parts.
  std::size_t stored_index(std::size_t index) const { return picks_ ? (*picks_)[index] : index; }
  /// The label in this dataset of the record at `index`, which `part` stores with that label.
  std::int64_t label_of(std::size_t index, const Part& part, std::int64_t stored) const;
  /// Gives the view of a stored record the labels that it has in this dataset.
  void give_labels(std::size_t index, const Part& part, RecordView& view) const;
  /// One entry of the catalogue.
  RecordInfo record_info(std::size_t index) const;
  /// The labels of two neighbours at or near this index, which must not be the last.
  std::pair<std::int64_t, std::int64_t> labels_near(std::size_t index) const;
  /// Whether a record's index rises with its place in the files.
  bool is_in_stored_order() const { return !picks_ || std::ranges::is_sorted(picks_->all()); }
  /// The file, the record's number in it and its key, for a message.
  std::string describe_record(std::size_t index, std::string_view key) const;

  const std::vector<Part>& parts() const { return parts_; }
  const ValueSurvey& values() const { return values_; }
  /// In all parts, picked or not.
  std::size_t stored_records() const { return parts_.back().first + parts_.back().reader->size(); }

 private:
  friend class Dataset;

  /// Runs `ask(reader, number, context)` for a record, as a step of read-ahead.
  template <class Ask>
  void ask_ahead(std::size_t index, ReadContext context, const Ask& ask) const;

  /// The records that lie in one part: their indices here, and their numbers there.
  struct Share {
    std::vector<std::size_t> indices;
    std::vector<std::size_t> numbers;
  };
  std::map<const Part*, Share> shares() const;

  fs::path path_;
  std::vector<Part> parts_;
  std::shared_ptr<const NumberList> picks_;
  std::vector<std::int64_t> given_labels_;
  std::size_t size_;
  std::shared_ptr<const Schema> schema_;
  DatasetInfo info_;
  ValueSurvey values_{parts_};
};

/// A record with its image's size, which other tools do not store.
Record sized_record(const RecordView& view, bool with_image);

/// Runs `work`; a DataError from it gains the file's name.
template <class Work>
decltype(auto) in_file(const fs::path& path, const Work& work) {
  return with_error_prefix([&] { return path.string(); }, work);
}

inline const Dataset::Impl& impl_of(const Dataset& dataset) { return Dataset::Impl::of(dataset); }

}  // namespace stoker
