#pragma once

#include <map>
#include <optional>

#include "sources/source.h"
#include "stoker/dataset.h"

namespace stoker {

/// The files of a folder, or the records of a dataset, as partners for the images of their names.
class PartnerIndex {
 public:
  /// Throws DataError if the place cannot be read, or holds no images.
  PartnerIndex(std::string layer, fs::path place, const WarningHandler& on_warning);

  /// Gives the item its layer. Throws DataError if it has no partner of its own.
  void pair(SourceItem& item);
  /// A warning of the files that no image has taken, or nothing.
  std::optional<std::string> left_over() const;

 private:
  struct Partner {
    std::string name;
    /// Another file whose name differs only in its extension.
    std::string rival{};
    /// The key of the image that has taken it.
    std::optional<std::string> owner{};
  };

  void add(const std::string& name);
  /// Null if there is none.
  Partner* find(const SourceItem& item);

  std::string layer_;
  fs::path place_;
  std::optional<Dataset> dataset_;
  /// By the path without its extension.
  std::map<std::string, Partner> partners_;
};

}  // namespace stoker
