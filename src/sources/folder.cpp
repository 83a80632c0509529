// A folder per class, as torchvision's ImageFolder reads it, or a flat folder without labels.

#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/pending_file.h"
#include "io/text.h"
#include "sources/class_list.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "store/lmdb_tree.h"

namespace stoker {
namespace {

bool could_be_annotations(const std::string& name) {
  const std::string extension = lower(fs::path(name).extension().string());
  return std::ranges::count(words(".csv .tsv .json .jsonl .xml .yaml"), extension) > 0;
}

/// Whether the folder holds datasets, or the unfinished `output`, at any depth.
bool holds_datasets(const fs::path& folder, const fs::path& output) {
  std::error_code unreadable;
  const fs::path unfinished = PendingFile::temporary_path_of(output);
  for (const auto& entry : fs::recursive_directory_iterator(
           folder, fs::directory_options::skip_permission_denied, unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(".lmdb") || name.ends_with(".lmdb.partial") || is_lmdb_file(entry.path()) ||
        fs::equivalent(entry.path(), unfinished, unreadable))
      return true;
  }
  return false;
}

class FolderSource final : public Source {
 public:
  explicit FolderSource(const PackRequest& request)
      : root_(request.path), classes_(request), encoding_(request.encoding) {
    const std::string& split = request.options.split;
    if (!split.empty()) {
      root_ /= split;
      if (!fs::is_directory(root_)) {
        throw DataError(cat(root_.string(), ": there is no such split; the folders are ",
                            join(list_folder(request.path).folders)));
      }
    }
    Listing top = list_folder(root_);
    for (const std::string& folder : std::exchange(top.folders, {})) {
      const std::size_t before = keys_.size();
      find_images(root_, folder, keys_);
      if (keys_.size() == before && holds_datasets(root_ / folder, request.output)) continue;
      if (keys_.size() == before) empty_.push_back(folder);
      top.folders.push_back(folder);
    }
    schema_.fields = {Field::image()};
    labelled_ = !keys_.empty();
    if (labelled_) {
      number_classes(request, top);
    } else {
      find_images(root_, "", keys_);
    }
    const auto table = std::ranges::find_if(top.files, could_be_annotations);
    if (table != top.files.end() && request.options.format.empty()) {
      request.warn(
          cat(root_.string(), ": ", *table,
              " is not read; if it holds the labels, pack that file, or name its format with ",
              option_name("format")));
    }
    size_ = keys_.size();
    if (size_ == 0) throw DataError(root_.string() + ": it holds no images; check the path");
  }

  bool next(SourceItem& item) override {
    if (keys_.empty()) return false;
    const std::string& key = item.record.key = std::move(keys_.front());
    keys_.pop_front();
    item.image = root_ / key;
    if (!labelled_) return true;
    item.guard([&] {
      item.record.fields[fields::kLabel] =
          Array::scalar(classes_.label_of(class_of(key.substr(0, key.find('/')))));
    });
    return true;
  }

 private:
  std::string class_of(const std::string& folder) const {
    return encoding_.read(folder, (root_ / folder).string());
  }

  void number_classes(const PackRequest& request, const Listing& top) {
    for (const std::string& name : top.folders) classes_.see_name(class_of(name));
    if (!request.options.split.empty()) see_other_splits(request, top.folders);
    schema_.fields.push_back(Field::label());
    classes_.finish(schema_);

    const auto warn = [&](const auto&... parts) {
      request.warn(cat(root_.string(), ": ", parts...));
    };
    const auto loose = std::ranges::count_if(top.files, has_image_extension);
    if (loose > 0) {
      warn(loose,
           " images lie outside the class folders and are left out, as ImageFolder leaves them; "
           "move them into one");
    }
    if (!empty_.empty())
      warn("these class folders hold no images, and keep their labels: ", join(empty_));
    if (std::ranges::all_of(top.folders, is_split_name)) {
      warn("its folders (", join(top.folders),
           ") become classes; if they are splits, choose one with ", option_name("split"));
    }
    if (!request.options.classes.empty()) return;
    if (!top.hidden_folders.empty() && top.hidden_folders.front() < top.folders.back()) {
      warn("passed over ", join(top.hidden_folders),
           ", which ImageFolder would count among the classes; its labels differ from these");
    }
    if (schema_.classes.size() > top.folders.size()) {
      warn("it lacks ", schema_.classes.size() - top.folders.size(),
           " classes that other splits have; "
           "they keep their labels, so that all splits agree");
    }
  }

  /// A folder beside the split is another split if they have a class in common.
  void see_other_splits(const PackRequest& request, const std::vector<std::string>& own) {
    for (const std::string& sibling : list_folder(request.path).folders) {
      if (::access((request.path / sibling).c_str(), R_OK | X_OK) != 0 && !is_split_name(sibling))
        continue;
      const auto names = list_folder(request.path / sibling).folders;
      const auto shared = [&](const std::string& name) {
        return std::ranges::binary_search(own, name);
      };
      if (std::ranges::none_of(names, shared)) continue;
      for (const std::string& name : names) {
        if (shared(name) || !is_output_folder(request.path / sibling / name, request))
          classes_.see_name(class_of(name));
      }
    }
  }

  static bool is_output_folder(const fs::path& folder, const PackRequest& request) {
    if (::access(folder.c_str(), R_OK | X_OK) != 0) return false;
    std::deque<std::string> images;
    find_images(folder, "", images);
    return images.empty() && holds_datasets(folder, request.output);
  }

  fs::path root_;
  ClassList classes_;
  TextEncoding encoding_;
  std::deque<std::string> keys_;
  std::vector<std::string> empty_;
  bool labelled_ = false;
};

}  // namespace

constexpr SourceFormat kFolderFormat{
    "folder", [](const PackRequest& request) { return fs::is_directory(request.path); },
    open_as<FolderSource>, "split classes encoding"};

}  // namespace stoker
