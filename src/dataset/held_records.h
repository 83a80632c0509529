#pragma once

// A small record costs less to use than to read: a descent of the tree, and three system calls. So
// a loader keeps a dataset of such records in memory if that is small, too. A record is read with
// its neighbours when one of them is first needed, and is checked only then. They are copies and no
// map of the file, whose end or failure would be a signal.

#include "dataset/dataset_impl.h"

namespace stoker {

/// Thread-safe. All holders of one open file share its memory, which ends with the last of them.
class HeldRecords {
 public:
  /// Returns null unless holding the dataset pays, and fits within this process's bound.
  static std::shared_ptr<const HeldRecords> of(const Dataset& dataset, int world_size);

  /// Has each file checked for a change before it next serves a record.
  static void look_at_files_again();
  /// As Dataset::Impl::read(), for a dataset with the same parts. What is damaged, or lies in a
  /// file that has changed, is left to that.
  const RecordView& read(const Dataset::Impl& dataset, std::size_t index, RecordBuffer& buffer,
                         const ReadContext& context) const;
  /// The same without reading anything. It gives null unless the record is held by now.
  const RecordView* read_if_held(const Dataset::Impl& dataset, std::size_t index,
                                 RecordBuffer& buffer) const;
  /// Has the processor fetch where the one record lies, and the bytes of the other.
  void prefetch(const Dataset::Impl& dataset, std::size_t later, std::size_t next) const;

 private:
  class HeldFile;

  HeldFile& file_of(const Dataset::Impl& dataset, const Part* part) const {
    return *files_[part - dataset.parts().data()];
  }

  std::vector<std::shared_ptr<HeldFile>> files_;
};

}  // namespace stoker
