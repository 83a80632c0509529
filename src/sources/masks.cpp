// A folder of images and a folder of segmentation masks with the same names.

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/mask_file.h"
#include "io/text.h"
#include "sources/class_list.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"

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
  fs::path images = request.image_folder(child_named(root, "images imgs image img jpegimages"));
  fs::path masks = request.options.masks;
  if (masks.empty())
    masks = child_named(root, "masks mask annotations labels segmentation segmentationclass gt");
  if (images.empty() && !request.options.masks.empty()) images = root;
  if (images.empty() || masks.empty()) return {};
  if (!split_above) images /= split;
  if (!split.empty() && fs::is_directory(masks / split)) masks /= split;
  return {images, masks};
}

/// The mask's path if there is one, else where it would be.
fs::path mask_for(const fs::path& masks, const std::string& key) {
  const std::string stem = fs::path(key).replace_extension().string();
  for (const std::string& name : {stem + ".png", stem, stem + "_mask", stem + "_seg", stem + "_gt",
                                  stem + "_label", key + ".png"}) {
    if (has_image(masks, name)) return locate_image(masks, name);
  }
  return masks / (stem + ".png");
}

class MasksSource final : public Source {
 public:
  explicit MasksSource(const PackRequest& request) {
    std::tie(images_, masks_) = find_pair(request);
    if (images_.empty())
      throw DataError(request.path.string() +
                      ": it has no folders 'images' and 'masks'; name them with " +
                      option_name("images") + " and " + option_name("masks"));
    find_images(images_, "", keys_);
    const fs::path inside =
        fs::weakly_canonical(masks_).lexically_relative(fs::weakly_canonical(images_));
    std::erase_if(keys_,
                  [&](const std::string& key) { return key.starts_with((inside / "").string()); });
    size_ = keys_.size();
    schema_.fields = {Field::image(), Field::segmentation()};
    ClassList(request).finish(schema_);
    SourceItem().guard([&] {  // next() reports a bad mask
      if (keys_.empty()) return;
      const Array first = decode_mask(read_file(mask_for(masks_, keys_[0])));
      if (std::ranges::max(first.values<std::int32_t>()) <= 0xFFFF) return;
      request.warn(masks_.string() +
                   ": the masks are in colour, so a pixel's value is stored as 0xRRGGBB");
    });
  }

  bool next(SourceItem& item) override {
    if (keys_.empty()) return false;
    item.record.key = std::move(keys_.front());
    keys_.pop_front();
    item.image = images_ / item.record.key;
    item.guard([&] { item.mask = mask_for(masks_, item.record.key); });
    return true;
  }

 private:
  fs::path images_;
  fs::path masks_;
  std::deque<std::string> keys_;
};

bool is_pair(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return false;
  if (!request.options.masks.empty()) return true;
  const auto [images, masks] = find_pair(request);
  if (images.empty() || !fs::is_directory(images)) return false;
  std::deque<std::string> keys;
  find_images(images, "", keys);
  keys.resize(std::min<std::size_t>(keys.size(), 20));
  return std::ranges::any_of(
      keys, [folder = masks](const std::string& key) { return fs::exists(mask_for(folder, key)); });
}

}  // namespace

constexpr SourceFormat kMasksFormat{"masks", is_pair, open_as<MasksSource>,
                                    "images masks split classes encoding"};

}  // namespace stoker
