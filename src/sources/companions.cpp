// The schema must say what each layer holds before a record is written, so the first few records
// are read ahead, and the form that most of them have is taken.

#include "sources/companions.h"

#include "base/wording.h"
#include "record/schema_rules.h"
#include "sources/files/layer_files.h"
#include "text/text.h"

namespace stoker {
namespace {

bool holds_pictures(const Field& field) {
  return field.type == FieldType::Text || field.type == FieldType::Bytes ||
         (field.type == FieldType::Array && field.shape.size() >= 2 && !field.per_box);
}

bool may_lead_two_to_one(const FileRule& rule) {
  return rule.match == FileRule::Match::Tail || rule.match == FileRule::Match::Name;
}

}  // namespace

PairedItems::PairedItems(std::unique_ptr<Source> source) : source_(std::move(source)) {
  const std::string place = source_->request().path.string();
  if (plan_.companions.contains(fields::kSegmentation) &&
      schema_.find(fields::kSegmentation) == nullptr) {
    paired_.insert(fields::kSegmentation);
    schema_.fields.push_back(Field::segmentation());
  }
  for (const std::string& name : plan_.layers) {
    const auto fail = [&](const auto&... why) {
      throw UsageError(cat(place, ": ", worded("--layer", "layers="), " ", name, ": ", why...));
    };
    if (is_reserved_name(name)) fail("that name is built in; choose another");
    const auto field = std::ranges::find(schema_.fields, name, &Field::name);
    if (field != schema_.fields.end()) {
      if (field->type == FieldType::Layer && !plan_.companions.contains(name)) continue;
      if (!holds_pictures(*field))
        fail("the records have such a field, and it holds no paths; choose another name");
      schema_.fields.erase(field);
    } else if (plan_.companions.contains(name) && !name.empty()) {
      paired_.insert(name);
    } else {
      fail("the source has no such column; give the layer's folder, as in ",
           worded("--layer depth=DIR", R"(layers={"depth": DIR})"));
    }
    schema_.fields.push_back(Field::layer(name));
    layers_.push_back(name);
  }
  if (paired_.size() + layers_.size() > 0 && schema_.find(fields::kImage) == nullptr)
    throw BadData(place + ": it has no images for masks or layers to follow; check it");
  if (!layers_.empty()) settle_layers();
}

bool PairedItems::next(SourceItem& item) {
  if (ahead_.empty()) return read(item);
  item = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool PairedItems::skip(SourceItem& item) {
  if (!ahead_.empty()) return next(item);
  if (source_->fingerprint() == 0) return read(item, false);
  sees_all_images_ = false;
  return source_->skip(item);
}

bool PairedItems::take(const Runs& runs) {
  // Two records that lead to one file may be in different shards, so each has to see them all.
  const auto needs_all = [&](const std::string& name) {
    return may_lead_two_to_one(plan_.companions.at(name));
  };
  if (may_lead_two_to_one(plan_.images) || std::ranges::any_of(paired_, needs_all) ||
      !source_->take_runs(runs))
    return false;
  ahead_.clear();
  sees_all_images_ = false;
  return true;
}

fs::path PairedItems::companion_of(const SourceItem& item, const std::string& name) {
  const FileRule& rule = plan_.companions.at(name);
  const bool is_a_mask = name == fields::kSegmentation;
  std::vector<fs::path> found =
      files_.companions(rule, item.record.key, item.image, is_a_mask ? is_an_image : is_a_picture);
  // Masks often come with a JPEG to look at.
  const auto is_lossy = [](const fs::path& file) { return extension_of(file.native()) != ".png"; };
  if (is_a_mask && !std::ranges::all_of(found, is_lossy)) std::erase_if(found, is_lossy);
  const std::string what = is_a_mask ? "its mask" : cat("layer '", name, "'");
  if (found.empty()) {
    throw BadData(cat(what, ": no file ", rule.folder.empty() ? "beside it" : "in ",
                      rule.folder.string(), " has its name; add one, give the folder that ",
                      "mirrors the images', or pair them in a list"));
  }
  for (const fs::path& file : found) files_.mark_as_read(file);
  if (found.size() > 1) {
    throw BadData(cat(what, ": both ", found[0].string(), " and ", found[1].filename().string(),
                      " have its name; remove one"));
  }
  return found[0];
}

void PairedItems::take_layer_from_field(const std::string& name, SourceItem& item) const {
  auto cell = item.record.fields.extract(name);
  const auto place = [&] { return cat("layer '", name, "'"); };
  if (cell && !std::holds_alternative<std::string>(cell.mapped())) {
    item.record.fields[name] =
        with_error_prefix(place, [&] { return layer_file(std::move(cell.mapped())); });
    return;
  }
  const std::string_view file = cell ? trim(std::get<std::string>(cell.mapped())) : "";
  if (file.empty()) throw BadData(place() + ": it names no file; add one");
  const auto rule = plan_.companions.find(name);
  item.layers[name] = files_.locate(rule == plan_.companions.end() ? plan_.images : rule->second,
                                    file, is_a_picture);
}

bool PairedItems::read(SourceItem& item, bool is_wanted) {
  if (!(is_wanted ? source_->next(item) : source_->skip(item))) {
    if (std::exchange(sees_all_images_, false)) warn_of_unused_files();
    return false;
  }
  // The first of two has been packed by now, so neither can be skipped.
  const auto claim = [&](const fs::path& file) {
    const std::string& owner = owners_.try_emplace(file.native(), item.record.key).first->second;
    if (owner == item.record.key) return;
    throw BadData(cat(file.string(), ": both ", owner, " and ", item.record.key,
                      " lead to it; correct the paths, or give the files the images' folders"));
  };
  if (may_lead_two_to_one(plan_.images) && !item.image.empty()) claim(item.image);
  files_.mark_as_read(item.image);
  for (const std::string& name : paired_) {
    fs::path file;
    if (item.problem.empty()) item.guard([&] { file = companion_of(item, name); });
    if (!file.empty() && may_lead_two_to_one(plan_.companions.at(name))) claim(file);
    (name == fields::kSegmentation ? item.mask : item.layers[name]) = std::move(file);
  }
  for (const std::string& name : layers_) {
    if (item.problem.empty() && !paired_.contains(name))
      item.guard([&] { take_layer_from_field(name, item); });
  }
  files_.mark_as_read(item.mask);
  for (const auto& layer : item.layers) files_.mark_as_read(layer.second);
  return true;
}

void PairedItems::warn_of_unused_files() const {
  for (const std::string& name : paired_) {
    const FileRule& rule = plan_.companions.at(name);
    // A list chooses only some of the images.
    if (!rule.folder.is_absolute() || !plan_.lists.empty()) continue;
    std::vector<std::string> unused;
    for (const Listing* folder : files_.folders_below(rule.folder)) {
      for (const Listing::Entry& file : folder->files) {
        const auto has_it = [&](auto& ending) {
          return without_extension(file.name).ends_with(ending);
        };
        if (!file.was_read && is_a_picture(file) &&
            (rule.endings.empty() || std::ranges::any_of(rule.endings, has_it)))
          unused.push_back(file.name);
      }
    }
    if (unused.empty()) continue;
    source_->request().warn(cat(rule.folder.string(), ": ", unused.size(),
                                " of its files belong to no image, and are not in the field '",
                                name, "', such as ", unused[0]));
  }
}

std::vector<Field> PairedItems::layers_of(const SourceItem& item) const {
  if (!item.problem.empty()) throw BadData(item.problem);
  const Bytes image = item.image.empty() ? layer_file(item.record.fields.at(fields::kImage))
                                         : files_.read(item.image);
  std::vector<Field> found;
  for (const std::string& name : layers_) {
    const auto path = item.layers.find(name);
    if (path == item.layers.end()) {
      found.push_back(layer_like(name, item.record.get<Bytes>(name), image));
      continue;
    }
    with_error_prefix(
        [&] { return path->second.string(); },
        [&] { found.push_back(layer_like(name, layer_file(files_.read(path->second)), image)); });
  }
  return found;
}

void PairedItems::settle_layers() {
  constexpr std::size_t kRecords = 16;
  constexpr std::size_t kMostBadRecords = 1000;
  std::vector<std::vector<Field>> seen;
  std::string first_problem = "it holds no records; check the source";
  SourceItem item;
  while (seen.size() < kRecords && ahead_.size() < kMostBadRecords && read(item)) {
    const auto problem = problem_in([&] { seen.push_back(layers_of(item)); });
    if (problem && ahead_.empty())
      first_problem =
          cat(item.image.empty() ? item.record.key : item.image.string(), ": ", *problem);
    ahead_.push_back(std::exchange(item, {}));
  }
  if (seen.empty()) throw BadData(cat(source_->request().path.string(), ": ", first_problem));
  const auto usual = std::ranges::max_element(
      seen, {}, [&](const std::vector<Field>& one) { return std::ranges::count(seen, one); });
  std::ranges::copy(*usual, schema_.fields.end() - std::ssize(layers_));
}

}  // namespace stoker
