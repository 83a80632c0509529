#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// Turns a source's labels into numbers. Show it every label, then finish(), then look them up.
///
/// If all are whole numbers they stay as written. Otherwise they are names, sorted bytewise, or in
/// the order that --classes gives.
class ClassList {
 public:
  explicit ClassList(const PackRequest& request);

  void see(std::string_view label);
  /// A label that is a name even if it looks like a number, as a folder's does.
  void see_name(std::string_view name);
  /// For a source that numbers its classes itself. --classes still comes first.
  void keep_order(const std::vector<std::string>& names);
  /// Puts the class names into the schema.
  void finish(Schema& schema);

  /// Throws DataError for a label that --classes lacks.
  std::int64_t label_of(std::string_view label) const;
  /// Whether labels are names rather than numbers.
  bool named() const { return named_; }
  /// Whether --classes gave the list.
  bool given() const { return has_fixed_classes(request_.options); }

 private:
  void warn_of_twins() const;

  PackRequest request_;
  fs::path fixed_by_;
  std::vector<std::string> fixed_;
  std::set<std::string, std::less<>> seen_;
  std::map<std::string, std::int64_t, std::less<>> labels_;
  bool named_ = false;
};

}  // namespace stoker
