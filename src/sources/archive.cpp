// Images in an archive that is read as it lies: a zip or a tar of class folders, or a tar with a
// tar for each class, as ImageNet comes. The records keep the archive's order.

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/text.h"
#include "sources/archive_reader.h"
#include "sources/class_list.h"
#include "sources/file_counts.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"

namespace stoker {
namespace {

bool is_passed_over(const std::string& name) {
  return std::ranges::any_of(split(name, '/'), is_hidden);
}

bool is_inner_archive(const std::string& name) { return name.ends_with(".tar"); }

/// The folder that a file's images lie in, with a slash after it. An inner archive is a folder.
std::string folder_of(const std::string& name) {
  if (is_inner_archive(name)) return name.substr(0, name.size() - 4) + "/";
  return name.substr(0, name.rfind('/') + 1);
}

/// The folders that all of these start with, with a slash after them.
std::string common_folders(const std::set<std::string>& folders) {
  if (folders.empty()) return "";
  const std::string& first = *folders.begin();
  const std::string alike(first.begin(), std::ranges::mismatch(first, *folders.rbegin()).in1);
  return alike.substr(0, alike.rfind('/') + 1);
}

class ArchiveSource final : public Source {
 public:
  explicit ArchiveSource(const PackRequest& request)
      : request_(request), classes_(request), outer_(request.path) {
    std::map<std::string, std::size_t> images_in;
    bool has_inner_archives = false;
    for (ArchiveReader survey(request.path); survey.next();) {
      const std::string name = key_of(survey.name());
      if (is_passed_over(name)) continue;
      has_inner_archives = has_inner_archives || is_inner_archive(name);
      if (is_inner_archive(name) || has_image_extension(name)) {
        ++images_in[folder_of(name)];
      } else {
        unread_files_.add(name);
      }
    }
    std::set<std::string> folders;
    for (const auto& entry : images_in) folders.insert(entry.first);
    choose_root(folders);
    for (const auto& [folder, count] : images_in) {
      if (folder.starts_with(root_) && !has_inner_archives) size_ += count;
    }
    // Every record would lack its annotations, so that is said before they are packed.
    unread_files_.warn_as_unread(request, request.path, kUnpack);
  }

  bool next(SourceItem& item) override {
    for (;;) {
      if (inner_ && !inner_->next()) inner_.reset();
      if (!inner_ && !outer_.next()) break;
      const std::string outer = key_of(outer_.name());
      const std::string name = inner_ ? folder_of(outer) + key_of(inner_->name()) : outer;
      if (is_passed_over(name) || !folder_of(name).starts_with(root_)) continue;
      if (has_image_extension(name)) {
        fill(name.substr(root_.size()), inner_ ? *inner_ : outer_, item);
        return true;
      }
      if (inner_) {
        unread_files_.add(name);
        unread_within_.add(name);
      } else if (is_inner_archive(name)) {
        inner_.emplace(outer_);
      }
    }
    std::exchange(unread_within_, {}).warn_as_unread(request_, request_.path, kUnpack);
    unread_ = unread_files_.kinds();
    return false;
  }

 private:
  static constexpr const char* kUnpack =
      "if it holds labels, unpack the archive and pack the folder";

  std::string class_of(const std::string& key) const {
    return request_.encoding.read(key.substr(0, key.find('/')), request_.path.string());
  }

  /// The classes are those of all splits, so that their labels agree.
  void choose_root(const std::set<std::string>& folders) {
    const std::string place = request_.path.string();
    if (folders.empty())
      throw DataError(place + ": it holds no images; unpack it, and pack what is in it");
    const std::string common = root_ = common_folders(folders);
    const std::string& split = request_.options.split;
    const bool is_that_split = ("/" + common).ends_with("/" + split + "/");
    if (!split.empty() && !is_that_split) root_ += split + "/";
    std::set<std::string> own;
    for (const std::string& folder : folders) {
      std::string rest = folder.substr(common.size());
      const bool is_own = folder.starts_with(root_);
      if (root_ != common) {
        if (!is_own && !is_split_name(rest.substr(0, rest.find('/')))) continue;
        rest.erase(0, rest.find('/') + 1);
      }
      if (is_own) own.insert(rest.substr(0, rest.find('/')));
      if (!rest.empty()) classes_.see_name(class_of(rest));
    }
    if (own.empty())
      throw DataError(cat(place, ": it has no folder ", root_, "; check ", option_name("split")));
    schema_.fields = {Field::image()};
    if (own == std::set<std::string>{""}) return;
    schema_.fields.push_back(Field::label());
    classes_.finish(schema_);
    if (const auto doubt = doubt_about_classes({own.begin(), own.end()}))
      request_.warn(cat(place, ": ", *doubt, " (for labels or masks, unpack the archive first)"));
  }

  void fill(const std::string& key, ArchiveReader& from, SourceItem& item) const {
    item.origin = request_.path.string();
    item.record.key = key;
    item.record.fields[fields::kImage] = from.read();
    if (schema_.find(fields::kLabel) == nullptr) return;
    item.guard([&] {
      if (key.find('/') == key.npos)
        throw DataError("it lies outside the class folders; move it into one");
      item.record.fields[fields::kLabel] = Array::scalar(classes_.label_of(class_of(key)));
    });
  }

  PackRequest request_;
  ClassList classes_;
  ArchiveReader outer_;
  std::optional<ArchiveReader> inner_;
  /// The class folders lie in this one.
  std::string root_;
  FileCounts unread_files_;
  /// Those of the inner archives, which the survey does not open.
  FileCounts unread_within_;
};

/// A tar is a WebDataset unless its images lie in several folders, and most have no other file of
/// their name.
bool is_archive_of_images(const PackRequest& request) {
  if (ArchiveReader::is_zip(request.path)) return true;
  if (!ArchiveReader::is_tar(request.path)) return false;
  constexpr std::size_t kEnoughImages = 16;
  std::size_t images = 0;
  std::size_t companions = 0;
  std::set<std::string> folders;
  std::string last_sample;
  bool last_was_image = false;
  for (ArchiveReader archive(request.path); archive.next();) {
    const std::string name = key_of(archive.name());
    if (is_passed_over(name)) continue;
    if (is_inner_archive(name)) return true;
    const bool is_image = has_image_extension(name);
    const std::string sample = name.substr(0, name.find('.', folder_of(name).size()));
    const bool is_numbered = is_image && last_was_image &&
                             name.find_first_of("0123456789", sample.size()) < name.rfind('.');
    if (sample == last_sample && !is_numbered) {
      ++companions;
    } else if (is_image) {
      ++images;
    }
    if (name.ends_with(".cls") || (companions >= kEnoughImages && 2 * companions >= images))
      return false;
    if (is_image) folders.insert(folder_of(name));
    last_sample = sample;
    last_was_image = is_image;
  }
  return folders.size() > 1 && 2 * companions < images;
}

}  // namespace

constexpr SourceFormat kArchiveFormat{"archive", is_archive_of_images, open_as<ArchiveSource>,
                                      "split classes encoding"};

}  // namespace stoker
