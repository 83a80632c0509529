#include "sources/mask_index.h"

#include <algorithm>

#include "base/errors.h"
#include "io/unicode.h"
#include "sources/image_files.h"

namespace stoker {
namespace {

std::string without_extension(const std::string& name) {
  return composed(fs::path(name).replace_extension().string());
}

/// The last word of the names, with its underscore, if they all have the same one. Cityscapes'
/// images end in "_leftImg8bit", which their masks' names lack.
std::string common_ending(const std::deque<std::string>& keys) {
  if (keys.empty()) return "";
  const std::string first = fs::path(keys[0]).stem().string();
  const std::string ending = first.substr(std::min(first.rfind('_'), first.size()));
  const auto has_it = [&](const std::string& key) {
    return without_extension(key).ends_with(ending);
  };
  const bool is_a_word = ending.find_first_not_of("_0123456789") != ending.npos;
  return is_a_word && std::ranges::all_of(keys, has_it) ? ending : "";
}

}  // namespace

MaskIndex::MaskIndex(fs::path masks, fs::path images, const std::deque<std::string>& keys)
    : masks_(std::move(masks)), images_(std::move(images)) {
  find_images(masks_, "", files_);
  for (const std::string& file : files_) by_stem_.emplace(without_extension(file), file);
  // In a folder of both, the masks are among the keys, and each image among the masks.
  std::error_code absent;
  const bool share_a_folder = fs::equivalent(masks_, images_, absent);
  const auto is_named_as_a_mask = [&](const std::string& key) {
    return std::ranges::any_of(endings_,
                               [stem = without_extension(key)](const std::string& ending) {
                                 return !ending.empty() && stem.ends_with(ending);
                               });
  };
  std::deque<std::string> of_images = keys;
  if (share_a_folder) std::erase_if(of_images, is_named_as_a_mask);
  const auto has_own_mask = [&](const std::string& key) {
    const std::string stem = without_extension(key);
    auto mask = by_stem_.lower_bound(stem);
    if (share_a_folder && mask != by_stem_.end() && mask->second == key) ++mask;
    return mask != by_stem_.end() && mask->first.starts_with(stem);
  };
  if (std::ranges::none_of(of_images, has_own_mask)) image_ending_ = common_ending(of_images);
  if (image_ending_.empty() || of_images.size() == keys.size()) learn_ending(keys);
}

std::string MaskIndex::shared_stem(const std::string& key) const {
  std::string stem = without_extension(key);
  if (stem.ends_with(image_ending_)) stem.resize(stem.size() - image_ending_.size());
  return stem;
}

void MaskIndex::learn_ending(const std::deque<std::string>& keys) {
  constexpr std::size_t kProbedImages = 200;
  constexpr std::size_t kProbedMasks = 50;
  std::map<std::string, std::size_t> counts;
  for (std::size_t i = 0; i < std::min(keys.size(), kProbedImages); ++i) {
    const std::string stem = shared_stem(keys[i]);
    for (const char* separator : {"_", "-", "."}) {
      auto mask = by_stem_.lower_bound(stem + separator);
      for (std::size_t seen = 0; seen < kProbedMasks && mask != by_stem_.end() &&
                                 mask->first.starts_with(stem + separator);
           ++seen, ++mask)
        ++counts[mask->first.substr(stem.size())];
    }
  }
  std::size_t most = 0;
  for (const auto& entry : counts) most = std::max(most, entry.second);
  std::set<std::string> usual;
  for (const auto& [ending, count] : counts) {
    if (count == most) usual.insert(ending);
  }
  // Where names such as "1" and "1_2" both occur, a few seem to have an ending by chance.
  const bool is_usual = 3 * most >= std::min(keys.size(), kProbedImages);
  if (usual.size() == 1 && is_usual && !std::ranges::any_of(keys, [&](auto& key) {
        return by_stem_.contains(shared_stem(key)) && !fs::equivalent(masks_, images_);
      }))
    endings_.push_back(*usual.begin());
  if (usual.size() > 1) rivals_ = usual;
}

std::optional<std::string> MaskIndex::find(const std::string& key) const {
  std::vector<std::string> stems;
  for (const std::string& ending : endings_) stems.push_back(shared_stem(key) + ending);
  stems.insert(stems.end(), composed(key));
  for (const std::string& stem : stems) {
    std::vector<std::string> found;
    for (auto [mask, end] = by_stem_.equal_range(stem); mask != end; ++mask) {
      std::error_code absent;
      if (!fs::equivalent(masks_ / mask->second, images_ / key, absent))
        found.push_back(mask->second);
    }
    const auto png = std::ranges::find_if(found, [](auto& name) { return name.ends_with(".png"); });
    if (png != found.end()) return *png;
    if (found.size() > 1)
      throw DataError(cat("both ", (masks_ / found[0]).string(), " and ", found[1],
                          " could be its mask; remove one"));
    if (!found.empty()) return found[0];
  }
  return std::nullopt;
}

}  // namespace stoker
