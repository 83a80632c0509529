#pragma once

#include <unordered_map>

#include "sources/source.h"

namespace stoker {

/// The items of a source that has started, with the segmentation and the layers of its plan.
class PairedItems {
 public:
  explicit PairedItems(std::unique_ptr<Source> source);

  Source& source() const { return *source_; }
  const Schema& schema() const { return schema_; }
  bool next(SourceItem& item);
  /// The same for an item that is not wanted.
  bool skip(SourceItem& item);
  /// As Source::take_runs().
  bool take(const Runs& runs);

 private:
  bool read(SourceItem& item, bool is_wanted = true);
  fs::path companion_of(const SourceItem& item, const std::string& name);
  void take_layer_from_field(const std::string& name, SourceItem& item) const;
  std::vector<Field> layers_of(const SourceItem& item) const;
  void settle_layers();
  void warn_of_unused_files() const;

  std::unique_ptr<Source> source_;
  const SourcePlan& plan_ = source_->plan();
  FileIndex& files_ = source_->request().files;
  Schema schema_ = source_->schema();
  /// The plan's layers, without those that the source has as layers already.
  std::vector<std::string> layers_;
  /// The companions that are found by the images' names.
  std::set<std::string> paired_;
  /// The key that has taken each file, where two could lead to one.
  std::unordered_map<std::string, std::string> owners_;
  std::deque<SourceItem> ahead_;
  bool sees_all_images_ = true;
};

}  // namespace stoker
