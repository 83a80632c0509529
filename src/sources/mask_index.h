#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/file.h"

namespace stoker {

/// The masks in a folder, for the images of their names. A mask's name may go on after its image's,
/// as in "7_mask.png" or "7_segmentation.png".
class MaskIndex {
 public:
  /// `keys` are the images' paths within `images`. The two folders may be one.
  MaskIndex(fs::path masks, fs::path images, const std::deque<std::string>& keys);

  /// The mask's path within its folder, or nothing. Throws DataError if several fit.
  std::optional<std::string> find(const std::string& key) const;
  /// All the images in the masks' folder.
  const std::deque<std::string>& files() const { return files_; }
  /// The endings that the names of the masks have equally often, if there is no usual one.
  const std::set<std::string>& rival_endings() const { return rivals_; }

 private:
  /// What an image's name has in common with its mask's.
  std::string shared_stem(const std::string& key) const;
  void learn_ending(const std::deque<std::string>& keys);

  fs::path masks_;
  fs::path images_;
  std::deque<std::string> files_;
  /// The files by their paths without the extension.
  std::multimap<std::string, std::string> by_stem_;
  std::vector<std::string> endings_{
      "", "_mask", "_seg", "_gt", "_label", "_gtFine_labelIds", "_gtCoarse_labelIds"};
  /// All the images' names end so, and the masks' do not.
  std::string image_ending_;
  std::set<std::string> rivals_;
};

}  // namespace stoker
