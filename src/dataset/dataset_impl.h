#pragma once

#include <string>

#include "base/errors.h"
#include "dataset/parts.h"
#include "stoker/dataset.h"

namespace stoker {

class Dataset::Impl {
 public:
  /// `picks` number the records of all parts together; without them, the dataset is all of those.
  Impl(fs::path path, std::vector<Part> parts, std::optional<std::vector<std::size_t>> picks = {});

  static const Impl& of(const Dataset& dataset) { return *dataset.impl_; }

  /// Reads a record into `buffer` and hands its view to `use`. A DataError or a lack of memory
  /// from either gains the file's name and the record's number and key.
  template <class Use>
  decltype(auto) with_record(std::size_t index, RecordBuffer& buffer, const Use& use) const {
    const auto [part, number] = locate(index);
    try {
      part->reader->read(number, buffer);
      buffer.view.new_labels = part->labels();
      buffer.view.label = relabelled(buffer.view.label, part->labels());
      return use(buffer.view);
    } catch (const DataError& error) {
      throw DataError(place(*part, number, buffer.view.key) + ": " + error.what());
    } catch (const OutOfMemory&) {
      throw;  // it names another record, which `use` has read
    } catch (const std::bad_alloc&) {
      throw OutOfMemory(place(*part, number, buffer.view.key));
    }
  }

  /// The two steps of read-ahead. They pass over damage, which the real read reports in its turn.
  void prefetch_leaf(std::size_t index) const;
  std::size_t prefetch_record(std::size_t index) const;

  /// The file and the record's number in it, for a message.
  std::string place_of(std::size_t index) const;

  const std::vector<Part>& parts() const { return parts_; }
  /// In all parts, picked or not.
  std::size_t stored_records() const { return parts_.back().first + parts_.back().reader->size(); }

 private:
  friend class Dataset;

  /// The part, and the record's number in it. Throws UsageError past the end.
  std::pair<const Part*, std::size_t> locate(std::size_t index) const;
  static std::string place(const Part& part, std::size_t number, std::string_view key);

  fs::path path_;
  std::vector<Part> parts_;
  std::optional<std::vector<std::size_t>> picks_;
  std::size_t size_;
  std::shared_ptr<const Schema> schema_;
  DatasetInfo info_;
};

inline const Dataset::Impl& impl_of(const Dataset& dataset) { return Dataset::Impl::of(dataset); }

}  // namespace stoker
