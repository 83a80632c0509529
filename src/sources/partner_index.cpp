#include "sources/partner_index.h"

#include "base/wording.h"
#include "io/unicode.h"
#include "sources/image_files.h"
#include "sources/layer_files.h"
#include "stoker/detail/records.h"
#include "store/lmdb_tree.h"

namespace stoker {
namespace {

std::string stem_of_key(std::string_view name) {
  return composed(has_layer_extension(name) ? name.substr(0, name.rfind('.')) : name);
}

}  // namespace

PartnerIndex::PartnerIndex(std::string layer, fs::path place, const WarningHandler& on_warning)
    : layer_(std::move(layer)), place_(std::move(place)) {
  if (is_lmdb_file(place_) || is_lmdb_file(place_ / "data.mdb")) {
    dataset_ = Dataset::open(place_, {.on_warning = on_warning});
    if (dataset_->schema().find(fields::kImage) != nullptr) {
      for (const std::string& key : dataset_->keys()) add(key);
    }
  } else {
    std::deque<std::string> names;
    find_files(place_, has_layer_extension, names);
    for (const std::string& name : names) add(name);
  }
  if (partners_.empty()) {
    throw DataError(
        cat(place_.string(), ": it holds no images for the layer '", layer_, "'; check the path"));
  }
}

void PartnerIndex::add(const std::string& name) {
  const auto [known, is_new] = partners_.try_emplace(stem_of_key(name), Partner{name});
  if (!is_new) known->second.rival = name;
}

PartnerIndex::Partner* PartnerIndex::find(const SourceItem& item) {
  const auto is_the_image = [&](const Partner& partner) {
    std::error_code absent;
    return fs::equivalent(place_ / partner.name, item.image, absent);
  };
  // The key may start with folders that the partners' place has no counterpart of.
  std::string stem = stem_of_key(item.record.key);
  for (;;) {
    for (const std::string& suffix : {std::string(), "_" + layer_, std::string("x2"),
                                      std::string("x3"), std::string("x4"), std::string("x8")}) {
      const auto found = partners_.find(stem + suffix);
      if (found != partners_.end() && !is_the_image(found->second)) return &found->second;
    }
    if (stem.find('/') == std::string::npos) return nullptr;
    stem.erase(0, stem.find('/') + 1);
  }
}

void PartnerIndex::pair(SourceItem& item) {
  const auto fail = [&](const auto&... why) {
    throw DataError(cat("layer '", layer_, "': ", why...));
  };
  Partner* partner = find(item);
  if (partner == nullptr) {
    const fs::path inside = item.image.lexically_proximate(place_);
    if (!item.image.empty() && *inside.begin() != ".." && inside != item.image)
      return fail("the image itself lies in ", place_.string(), "; pack the images' own folder");
    return fail("no file in ", place_.string(), " has its name; add one");
  }
  const fs::path path = place_ / partner->name;
  if (!partner->rival.empty())
    fail("both ", path.string(), " and ", partner->rival, " have its name; remove one");
  if (partner->owner.value_or(item.record.key) != item.record.key) {
    fail(path.string(), " is already the partner of ", *partner->owner,
         "; give the partners the images' names and folders");
  }
  partner->owner = item.record.key;
  if (!dataset_) {
    item.layers[layer_] = path;
    return;
  }
  const std::size_t index = dataset_->find(partner->name).value_or(dataset_->size());
  item.record.fields[layer_] = detail::stored_record(*dataset_, index, true).image();
}

std::optional<std::string> PartnerIndex::left_over() const {
  const auto is_unused = [](const auto& entry) { return !entry.second.owner; };
  const auto first = std::ranges::find_if(partners_, is_unused);
  if (first == partners_.end()) return std::nullopt;
  return cat(place_.string(), ": ", std::ranges::count_if(partners_, is_unused),
             " of its files belong to no image, and are not in the layer '", layer_, "', such as ",
             first->second.name);
}

}  // namespace stoker
