// A folder of images and a folder of segmentation masks with the same names.

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/mask_file.h"
#include "io/text.h"
#include "sources/class_list.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/mask_index.h"

namespace stoker {
namespace {

/// The child of `root` with one of the names, in any case; empty if there is none.
fs::path child_named(const fs::path& root, std::string_view names) {
  if (!fs::is_directory(root)) return {};
  const auto folders = list_folder(root).folders;
  for (const std::string_view name : words(names)) {
    const auto found = std::ranges::find(folders, name, lower);
    if (found != folders.end()) return root / *found;
  }
  return {};
}

/// The images' folder and the masks'. The split may lie above the pair or within each.
std::pair<fs::path, fs::path> find_pair(const PackRequest& request) {
  const std::string& split = request.options.split;
  const bool split_above = fs::is_directory(request.path / split);
  const fs::path root = split_above ? request.path / split : request.path;
  fs::path images =
      request.image_folder(child_named(root, "images imgs image img jpegimages leftimg8bit"));
  fs::path masks = request.options.masks;
  if (masks.empty())
    masks = child_named(
        root,
        "masks mask annotations labels segmentation segmentationclass gt label annotation ann seg "
        "segs segmentations gts ground_truth groundtruth gtfine gtcoarse");
  if (masks.empty() && split_above && !split.empty()) {  // as CamVid has them
    const std::string own = lower(split);
    masks = child_named(request.path, cat(own, "annot ", own, "_labels ", own, "_masks"));
    if (images.empty() && !masks.empty()) images = root;
  }
  if (images.empty() && !request.options.masks.empty()) images = root;
  if (images.empty() || masks.empty()) return {};
  if (!split_above) images /= split;
  if (!split.empty() && fs::is_directory(masks / split)) masks /= split;
  return {images, masks};
}

/// An RGB mask that shows only greys does not tell, so masks from all over the set are looked at.
bool have_color(const std::vector<fs::path>& masks) {
  constexpr std::size_t kProbed = 64;
  bool found = false;
  const std::size_t stride = masks.size() / kProbed + 1;
  for (std::size_t i = 0; i < masks.size() && !found; i += stride) {
    SourceItem().guard(
        [&] { found = decode_mask(read_file(masks[i])).has_color; });  // packing reports a bad one
  }
  return found;
}

/// The masks' folder was chosen by its name, and another beside it may be the one that is meant.
void warn_of_other_folders(const PackRequest& request, const fs::path& images,
                           const fs::path& masks) {
  const fs::path parent = masks.parent_path();
  if (parent != images.parent_path()) return;
  for (const std::string& name : list_folder(parent).folders) {
    if (parent / name == images || parent / name == masks || !split_named_in(name).empty())
      continue;
    std::deque<std::string> found;
    SourceItem().guard([&] {
      find_images(parent / name, "", found);
    });  // the summary tells of one that cannot be listed
    if (found.empty()) continue;
    request.warn(cat((parent / name).string(), ": its ", found.size(),
                     " images are not read, and the masks are those in ", masks.string(),
                     "; if that is wrong, give their folder as ", option_name("masks")));
  }
}

class MasksSource final : public Source {
 public:
  explicit MasksSource(const PackRequest& request) {
    const auto [images, masks] = find_pair(request);
    if (images.empty()) {
      throw DataError(request.path.string() +
                      ": it has no folders 'images' and 'masks'; name them with " +
                      option_name("images") + " and " + option_name("masks"));
    }
    pair_all(request, images, masks);
    if (request.options.masks.empty()) warn_of_other_folders(request, images, masks);
    size_ = items_.size();
    schema_.fields = {Field::image(), Field::segmentation()};
    ClassList(request).finish(schema_);
    std::vector<fs::path> used;
    for (const Pair& pair : items_) used.push_back(masks / pair.mask);
    has_color_ = have_color(used);
    if (has_color_) {
      request.warn(masks.string() +
                   ": the masks are in colour, so a pixel's value is stored as 0xRRGGBB");
    }
    images_ = images;
    masks_ = masks;
  }

  bool next(SourceItem& item) override {
    if (items_.empty()) return false;
    Pair& pair = items_.front();
    item.image = images_ / pair.key;
    item.mask = masks_ / pair.mask;
    item.masks_have_color = has_color_;
    item.record.key = std::move(pair.key);
    item.problem = std::move(pair.problem);
    items_.pop_front();
    return true;
  }

 private:
  struct Pair {
    std::string key;
    /// If there is none, this is where it would be.
    std::string mask;
    std::string problem;
  };

  void pair_all(const PackRequest& request, const fs::path& images, const fs::path& masks) {
    std::deque<std::string> keys;
    find_images(images, "", keys);
    const fs::path inside =
        fs::weakly_canonical(masks).lexically_relative(fs::weakly_canonical(images));
    const bool share_a_folder = inside == ".";
    std::erase_if(keys,
                  [&](const std::string& key) { return key.starts_with((inside / "").string()); });
    const MaskIndex index(masks, images, keys);
    std::set<std::string> used;
    for (const std::string& key : keys) {
      // Of "1.jpg" and "1.png" in one folder, each would find the other.
      if (share_a_folder && used.contains(key)) continue;
      std::optional<std::string> mask;
      SourceItem outcome;
      outcome.guard([&] { mask = index.find(key); });
      if (mask) used.insert(*mask);
      items_.push_back(
          {key, mask.value_or(fs::path(key).replace_extension(".png").string()), outcome.problem});
      if (!mask && share_a_folder && outcome.problem.empty())
        items_.back().problem = "it has no mask beside it; add one";
    }
    if (used.empty() && !index.rival_endings().empty()) {
      throw DataError(cat(masks.string(), ": each image has several masks, whose names end in ",
                          join(index.rival_endings()),
                          "; put one kind in a folder of its own, and give that with ",
                          option_name("masks")));
    }
    if (share_a_folder) {
      std::erase_if(items_, [&](const Pair& pair) { return used.contains(pair.key); });
      return;
    }
    const auto is_unused = [&](const std::string& file) {
      // Cityscapes has each mask in several forms.
      return !used.contains(file) && file.find("_gtFine_") == file.npos &&
             file.find("_gtCoarse_") == file.npos;
    };
    const auto first = std::ranges::find_if(index.files(), is_unused);
    if (first == index.files().end() || fs::weakly_canonical(images).string().starts_with(
                                            (fs::weakly_canonical(masks) / "").string()))
      return;
    request.warn(cat(masks.string(), ": ", std::ranges::count_if(index.files(), is_unused),
                     " of its images are the mask of no record, and are not read, such as ",
                     *first));
  }

  fs::path images_;
  fs::path masks_;
  std::deque<Pair> items_;
  bool has_color_ = false;
};

bool is_pair(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return false;
  if (!request.options.masks.empty()) return true;
  const auto [images, masks] = find_pair(request);
  if (images.empty() || !fs::is_directory(images)) return false;
  std::deque<std::string> keys;
  find_images(images, "", keys);
  const MaskIndex index(masks, images, keys);
  keys.resize(std::min<std::size_t>(keys.size(), 20));
  const auto has_a_mask = [&](const std::string& key) {
    bool found = true;
    SourceItem().guard([&] { found = index.find(key).has_value(); });  // several fit
    return found;
  };
  return std::ranges::any_of(keys, has_a_mask) || !index.rival_endings().empty();
}

}  // namespace

constexpr SourceFormat kMasksFormat{"masks", is_pair, open_as<MasksSource>,
                                    "images masks split classes encoding"};

}  // namespace stoker
