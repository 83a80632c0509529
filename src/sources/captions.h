#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "sources/source.h"

namespace stoker {

/// The captions that lie beside images in files of their names, as img2dataset and the trainers of
/// diffusion models keep them: a whole .txt or .caption file, or a key of a .json file.
class Captions {
 public:
  /// `images` and `others` are paths under `root`. The files of captions are taken out of `others`.
  Captions(const PackRequest& request, fs::path root, const std::deque<std::string>& images,
           std::deque<std::string>& others);

  /// Adds the field "text" if any image has a caption.
  void declare(Schema& schema) const;
  /// Throws DataError.
  void fill(SourceItem& item) const;

 private:
  /// Nothing if the file holds no caption.
  std::optional<std::string> read(const std::string& file, std::set<std::string>& other_keys) const;

  fs::path root_;
  TextEncoding encoding_;
  /// Each caption's file, by the key of its image.
  std::map<std::string, std::string> files_;
  bool is_for_all_ = false;
};

}  // namespace stoker
