#pragma once

#include <map>
#include <string>

#include "base/errors.h"

namespace stoker {

/// Gives the warnings about records. One that many records share is given for the first few, and
/// then only counted.
class RecordWarnings {
 public:
  explicit RecordWarnings(WarningHandler handler) : handler_(std::move(handler)) {}

  void give(const std::string& place, const std::string& warning) {
    if (++counts_[warning] <= kMostAlike) warn(handler_, cat(place, ": ", warning));
  }

  /// Says how many were only counted.
  void finish(const std::string& place) const {
    for (const auto& [warning, count] : counts_) {
      if (count > kMostAlike)
        warn(handler_,
             cat(place, ": the same holds for ", count - kMostAlike, " more records: ", warning));
    }
  }

 private:
  static constexpr std::size_t kMostAlike = 10;

  WarningHandler handler_;
  std::map<std::string, std::size_t> counts_;
};

}  // namespace stoker
