#pragma once

#include <string>

#include "stoker/dataset.h"
#include "store/reader.h"

namespace stoker {

class Dataset::Impl {
 public:
  Impl(const fs::path& path, const OpenOptions& options);

  const fs::path& path() const { return path_; }
  const Reader& reader() const { return *reader_; }

  /// Reads a record into `buffer` and hands its view to `use`. A DataError from either gains the
  /// file's name and the record's number and key.
  template <class Use>
  decltype(auto) with_record(std::size_t index, RecordBuffer& buffer, const Use& use) const {
    check_index(index);
    try {
      reader_->read(index, buffer);
      return use(buffer.view);
    } catch (const DataError& error) {
      throw DataError(place(index, buffer.view.key) + ": " + error.what());
    }
  }

  /// The two steps of read-ahead. They pass over damage, which the real read reports in its turn.
  void prefetch_leaf(std::size_t index) const;
  std::size_t prefetch_record(std::size_t index) const;

  void check_index(std::size_t index) const;

 private:
  std::string place(std::size_t index, std::string_view key) const;

  fs::path path_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace stoker
