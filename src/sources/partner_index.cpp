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

PartnerIndex::PartnerIndex(std::string layer, fs::path place, const WarningHandler& on_warning,
                           Survey survey)
    : layer_(std::move(layer)), place_(std::move(place)), survey_(std::move(survey)) {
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
    throw DataError(cat(place_.string(), ": it holds no images or .npy arrays for the layer '",
                        layer_, "'; check the path, or convert its files"));
  }
}

void PartnerIndex::add(const std::string& name) {
  partners_.emplace(stem_of_key(name), Partner{name});
}

PartnerIndex::Match PartnerIndex::find(const SourceItem& item) {
  Match match;
  const auto look_for = [&](const std::string& stem) {
    for (auto [one, end] = partners_.equal_range(stem); one != end; ++one) {
      std::error_code absent;
      if (fs::equivalent(place_ / one->second.name, item.image, absent)) {
        one->second.owner = item.record.key;  // the image itself is no file that is left over
      } else {
        match.partners.push_back(&one->second);
      }
    }
  };
  // The key may start with folders that the partners' place has no counterpart of.
  for (std::string key = composed(item.record.key);; key.erase(0, key.find('/') + 1)) {
    const std::string stem = stem_of_key(key);
    look_for(stem);
    if (!match.partners.empty()) return match;
    if (key != stem) look_for(key);
    look_for(cat(stem, "_", layer_));
    for (const char* factor : {"x2", "x3", "x4", "x8"}) look_for(stem + factor);
    if (!match.partners.empty() || key.find('/') == std::string::npos) return match;
    match.lacks_folders = true;
  }
}

std::optional<std::string> PartnerIndex::other_claim(const Partner& partner,
                                                     const SourceItem& item) {
  if (const Survey survey = std::exchange(survey_, nullptr)) {
    survey([&](const SourceItem& image) {
      for (Partner* found : find(image).partners) {
        if (found->claims.size() < 2 && std::ranges::count(found->claims, image.record.key) == 0)
          found->claims.push_back(image.record.key);
      }
    });
  }
  for (const std::string& key : partner.claims) {
    if (key != item.record.key) return key;
  }
  return std::nullopt;
}

std::string PartnerIndex::remedy_for_no_partner(const SourceItem& item) const {
  const fs::path inside = item.image.lexically_proximate(place_);
  if (!item.image.empty() && *inside.begin() != ".." && inside != item.image) {
    return cat("it lies itself in ", place_.string(),
               ", and has no partner there; pack the images' own folder, or a list of them");
  }
  return cat("no file in ", place_.string(), " has its name, ", stem_of_key(item.record.key),
             ", where the files have names such as ", partners_.begin()->second.name,
             "; add one, give the folder that mirrors the images', or pair them in a list");
}

void PartnerIndex::pair(SourceItem& item) {
  const auto fail = [&](const auto&... why) {
    throw DataError(cat("layer '", layer_, "': ", why...));
  };
  const Match match = find(item);
  if (match.partners.empty()) return fail(remedy_for_no_partner(item));
  Partner* partner = match.partners[0];
  const fs::path path = place_ / partner->name;
  if (match.partners.size() > 1)
    fail("both ", path.string(), " and ", match.partners[1]->name, " have its name; remove one");
  const auto other = match.lacks_folders ? other_claim(*partner, item) : partner->owner;
  if (other && *other != item.record.key) {
    fail(path.string(), " could as well be the partner of ", *other,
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
