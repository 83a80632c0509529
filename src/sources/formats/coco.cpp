// COCO JSON: instances, keypoints, panoptic segments, captions, or images alone.
// LVIS has the same form.

#include <unordered_map>

#include "base/errors.h"
#include "base/wording.h"
#include "record/schema_rules.h"
#include "sources/formats/formats.h"
#include "sources/formats/panoptic.h"
#include "sources/objects.h"
#include "text/text.h"
#include "untyped/json_elements.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

/// LVIS lists the ids of the classes that an image lacks, and of those that are annotated in part.
constexpr std::array kListsOfIds{"neg_category_ids", "not_exhaustive_category_ids"};

/// 7, 7.0 and "7" are one id.
std::string id_in(const Object& entry, const char* name) {
  const Object& id = entry[name];
  if (id.is(Kind::None)) throw BadData(cat("an entry has no ", name, "; add it"));
  const std::string text = id.to_text();
  const auto whole = id.is_number() ? parse_whole_number(text) : std::nullopt;
  return whole ? std::to_string(*whole) : text;
}

class CocoSource final : public ObjectSource {
 public:
  using ObjectSource::ObjectSource;

  void survey() override {
    format_ = BoxFormat::called(plan_.box_format.empty() ? "xywh" : plan_.box_format);
    fields_.is_in_fractions = format_.is_in_fractions;
    fields_.leaves_boxes_empty = true;
    has_objects_ = false;
    const std::string place = plan_.files.at(0).string();
    for (JsonElements elements(files_.lines(place)); elements.next();) {
      const std::string& list = elements.list();
      if (!is_among(list,
                    request_.wants_only_classes ? "categories" : "images annotations categories"))
        continue;
      with_error_prefix([&] { return cat(place, ":", elements.line()); },
                        [&] {
                          Arena arena;
                          const Object& entry = parse_json(elements.text(), arena);
                          list == "images"        ? add_image(entry)
                          : list == "annotations" ? add_annotation(entry)
                                                  : add_category(entry);
                        });
    }
    take_categories(place);
    std::set<std::string> unlisted;
    for (const auto& [id, entry] : entries_) {
      if (entry.image.key.empty()) unlisted.insert(id);
    }
    if (!unlisted.empty()) {
      request_.fail_or_warn(cat(place, ": annotations name ", unlisted.size(),
                                " images that it does not list, such as image_id ",
                                *unlisted.begin(), "; list them"));
    }
    if (!unread_keys_.empty())
      request_.warn(cat(place, ": these keys of annotations are not stored: ", join(unread_keys_)));
    for (Entry* entry : order_) take(*entry, place);
  }

 private:
  struct Entry {
    std::string id;
    Image image;
    std::vector<std::string> captions;
    std::array<std::vector<std::int64_t>, kListsOfIds.size()> ids;
    /// The panoptic form has a picture, in which each object has its id.
    std::string picture;
    std::vector<std::int64_t> segments;
  };

  struct Category {
    std::string id;
    std::string name;
    std::vector<std::string> keypoints;
  };

  void add_image(const Object& given) {
    const std::string id = id_in(given, "id");
    Entry& entry = entries_[id];
    if (!entry.id.empty()) throw BadData(cat("two images have the id ", id, "; give each its own"));
    entry.id = id;
    ids_are_numbers_ = ids_are_numbers_ && parse_integer(id).has_value();
    std::string& key = entry.image.key = key_of(given["file_name"].text);
    if (const auto parts = split(given["coco_url"].text, '/'); key.empty() && parts.size() > 2)
      key = cat(parts[parts.size() - 2], "/", parts.back());  // as LVIS names them
    if (key.empty()) throw BadData("an image has no file_name; add it");
    const auto side = [&](const char* name) {
      return side_from(parse_number(given[name].to_text()).value_or(0));
    };
    entry.image.size = {side("width"), side("height")};
    for (std::size_t i = 0; i < kListsOfIds.size(); ++i) {
      has_lists_of_ids_ = has_lists_of_ids_ || given[kListsOfIds[i]].is(Kind::List);
      for (const Object* listed : given[kListsOfIds[i]].items)
        entry.ids[i].push_back(listed->integer);
    }
    order_.push_back(&entry);
  }

  void add_annotation(const Object& given) {
    Entry& entry = entries_[id_in(given, "image_id")];
    if (!given["segments_info"].is(Kind::None)) return add_segments(given, entry);
    if (given["caption"].is(Kind::Text)) {
      has_captions_ = true;
      entry.captions.push_back(given["caption"].to_text());
      if (given["bbox"].is(Kind::None)) return;
    }
    has_objects_ = true;
    if (auto problem = problem_in([&] { add_instance(given, entry.image.objects); }))
      entry.image.problem = std::move(*problem);
  }

  void add_segments(const Object& given, Entry& entry) {
    has_objects_ = fields_.has_masks = true;
    things_ = fields_.column(Field::box_column("isthing", DType::Int64));
    entry.picture = key_of(given["file_name"].text);
    const auto problem = problem_in([&] {
      if (entry.picture.empty()) throw BadData("its annotation has no file_name; add it");
      for (const Object* segment : given["segments_info"].items) {
        add_instance(*segment, entry.image.objects);
        entry.segments.push_back(parse_integer(id_in(*segment, "id")).value_or(-1));
      }
    });
    if (problem) entry.image.problem = *problem;
  }

  /// The pictures lie in a folder of the file's name.
  void take_segments(Entry& entry, const std::string& place) {
    Objects& objects = entry.image.objects;
    objects.values.resize(std::max(objects.values.size(), things_.value_or(0) + 1));
    for (const std::int64_t label : objects.labels)
      objects.values[things_.value_or(0)].push_back(
          stuff_.contains(classes_.seen()[label].text) ? 0 : 1);
    if (entry.picture.empty() && entry.image.problem.empty())
      entry.image.problem = "it has no panoptic annotation; add one";
    const fs::path path = fs::path(place).replace_extension() / entry.picture;
    files_.mark_as_read(path);
    entry.image.finish = [this, &entry, path](Record& record) {
      with_error_prefix([&] { return path.string(); },
                        [&] { add_panoptic_masks(files_.read(path), entry.segments, record); });
    };
  }

  void add_instance(const Object& given, Objects& objects) {
    const std::vector<double> bbox = given["bbox"].as_numbers("bbox");
    std::vector<double> corners;
    Outline outline = outline_in(given["segmentation"], bbox.empty() ? &corners : nullptr);
    if (bbox.size() != 4 && (!bbox.empty() || corners.empty()))
      throw BadData("an annotation has no bbox of four numbers; add one");
    const Box box = bbox.empty() ? bounds_of(corners)
                                 : to_corners({bbox[0], bbox[1], bbox[2], bbox[3]}, format_.form);
    objects.add(box, static_cast<std::int64_t>(classes_.see(id_in(given, "category_id"), false)));
    if (!outline.empty()) objects.outline() = std::move(outline);
    objects.set_keypoints(given["keypoints"].as_numbers("a keypoint"));
    const Object& crowd = given["iscrowd"];
    objects.set(crowd_, !crowd.is(Kind::None) && crowd.as_number("iscrowd") != 0 ? 1 : 0);
    objects.set(area_, given["area"].is_number() ? given["area"].number
                                                 : std::abs((box[2] - box[0]) * (box[3] - box[1])));
    for (std::size_t i = 0; i < given.items.size(); i += 2) {
      const std::string_view key = given.items[i]->text;
      const Object& value = *given.items[i + 1];
      if (value.is(Kind::None) ||
          is_among(key,
                   "id image_id category_id bbox area iscrowd segmentation keypoints "
                   "num_keypoints caption"))
        continue;
      const std::string name = std::string(key) + (is_reserved_name(key) ? "_" : "");
      constexpr std::size_t kMostKeys = 64;
      if (value.is_number() && (numbers_.size() < kMostKeys || numbers_.contains(name))) {
        numbers_.insert(name);
        objects.set(fields_.column(Field::box_column(name, DType::Int64)), value.number);
      } else if (unread_keys_.size() < kMostKeys) {
        unread_keys_.emplace(key);
      }
    }
  }

  void add_category(const Object& given) {
    const std::string id = id_in(given, "id");
    categories_.push_back({id, given["name"].is(Kind::None) ? id : given["name"].to_text(), {}});
    if (given["isthing"].is_number() && given["isthing"].number == 0) stuff_.insert(id);
    for (const Object* name : given["keypoints"].items)
      categories_.back().keypoints.push_back(name->to_text());
  }

  void take_categories(const std::string& place) {
    std::ranges::sort(categories_, {}, [](const Category& category) {
      return std::pair(parse_integer(category.id), category.id);
    });
    for (const Category& category : categories_) {
      if (!classes_.own.ids.empty() && classes_.own.ids.back() == category.id)
        throw BadData(
            cat(place, ": two categories have the id ", category.id, "; give each its own"));
      classes_.own.ids.push_back(category.id);
      classes_.own.names.push_back(category.name);
    }
  }

  void take(Entry& entry, const std::string& place) {
    if (!takes_image(entry.image.key)) return;
    if (things_) take_segments(entry, place);
    const Objects& objects = entry.image.objects;
    for (std::size_t i = 0; i < objects.boxes.size() && entry.image.problem.empty(); ++i) {
      const auto [x1, y1, x2, y2] = objects.boxes[i];
      box_facts_.see({x1, y1, x2 - x1, y2 - y1}, entry.image.size.width, entry.image.size.height,
                     objects.values[area_][i]);
    }
    entry.image.origin = place;
    entry.image.fill = [this, &entry](Record& record) {
      record.fields["image_id"] = ids_are_numbers_
                                      ? Value(Array::scalar(parse_integer(entry.id).value_or(0)))
                                      : Value(entry.id);
      if (has_captions_) record.fields["captions"] = std::move(entry.captions);
      for (std::size_t i = 0; has_lists_of_ids_ && i < kListsOfIds.size(); ++i)
        record.fields[kListsOfIds[i]] = Array::of(entry.ids[i]);
    };
    add(std::move(entry.image));
  }

  void declare_fields() override {
    ObjectSource::declare_fields();
    for (const Category& category : categories_) {
      if (fields_.keypoints > 0 && category.keypoints.size() == fields_.keypoints)
        schema_.keypoint_names = category.keypoints;
    }
    if (things_) schema_.fields.push_back(Field::segmentation());
    if (has_captions_) schema_.fields.push_back(Field::text_list("captions"));
    for (const char* name : kListsOfIds) {
      if (has_lists_of_ids_) schema_.fields.push_back(Field::array(name, DType::Int64, {-1}));
    }
    // It is optional so that the dataset can be joined with one that was packed without it.
    const Field id =
        ids_are_numbers_ ? Field::array("image_id", DType::Int64) : Field::text("image_id");
    schema_.fields.push_back(id.as_optional());
  }

  BoxFormat format_;
  std::size_t crowd_ = fields_.column(Field::box_column("iscrowd", DType::Int64));
  std::size_t area_ = fields_.column(Field::box_column("area", DType::Float64));
  /// Only the panoptic form has this column, and categories that are no things.
  std::optional<std::size_t> things_;
  std::set<std::string> stuff_;
  std::unordered_map<std::string, Entry> entries_;
  std::vector<Entry*> order_;
  std::vector<Category> categories_;
  std::set<std::string> numbers_;
  std::set<std::string> unread_keys_;
  bool has_captions_ = false;
  bool has_lists_of_ids_ = false;
  bool ids_are_numbers_ = true;
};

}  // namespace

std::unique_ptr<Source> open_coco(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<CocoSource>(request, std::move(plan));
}

}  // namespace stoker
