#pragma once

#include <map>
#include <optional>

#include "sources/source.h"
#include "stoker/dataset.h"

namespace stoker {

/// The files of a folder, or the records of a dataset, as partners for the images of their names.
class PartnerIndex {
 public:
  using Visitor = std::function<void(const SourceItem&)>;
  /// Calls the visitor with every item of the source.
  using Survey = std::function<void(const Visitor&)>;

  /// Throws DataError if the place cannot be read, or holds no images.
  PartnerIndex(std::string layer, fs::path place, const WarningHandler& on_warning, Survey survey);

  /// Gives the item its layer. Throws DataError if it has no partner of its own.
  void pair(SourceItem& item);
  /// A warning of the files that no image has taken, or nothing.
  std::optional<std::string> left_over() const;

 private:
  struct Partner {
    std::string name;
    /// The key of the image that has taken it.
    std::optional<std::string> owner{};
    /// The keys of the first two images that lead to it, once the survey has run.
    std::vector<std::string> claims{};
  };

  struct Match {
    /// There may be none, or several.
    std::vector<Partner*> partners;
    /// They were found only without some of the key's folders.
    bool lacks_folders = false;
  };

  void add(const std::string& name);
  Match find(const SourceItem& item);
  /// The key of another image that leads to the same partner, or nothing.
  std::optional<std::string> other_claim(const Partner& partner, const SourceItem& item);
  std::string remedy_for_no_partner(const SourceItem& item) const;

  std::string layer_;
  fs::path place_;
  /// It is empty once it has run.
  Survey survey_;
  std::optional<Dataset> dataset_;
  /// By the path without its extension.
  std::multimap<std::string, Partner> partners_;
};

}  // namespace stoker
