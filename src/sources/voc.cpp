// Pascal VOC: the standard tree, a folder of XML, or XML beside the images.

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/boxes.h"
#include "sources/class_list.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"
#include "sources/xml_files.h"

namespace stoker {
namespace {

constexpr std::array kFlags{"difficult", "truncated", "occluded"};

bool is_xml(std::string_view name) { return lower(name).ends_with(".xml"); }

/// A direct child, in any case.
pugi::xml_node child(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node node) { return lower(node.name()) == name; });
}

std::string_view text_in(pugi::xml_node parent, std::string_view name) {
  return trim(child(parent, name).text().get());
}

struct Annotation {
  std::string filename;
  int width = 0;
  int height = 0;
  std::vector<Box> boxes;
  std::vector<std::string> names;
  std::vector<std::string> poses;
  std::array<std::vector<std::int64_t>, kFlags.size()> flags;
};

Annotation read_annotation(const fs::path& path, const TextEncoding& encoding) {
  const XmlFile file(path, encoding);
  const pugi::xml_node root = child(file.document(), "annotation");
  if (!root) file.fail(root, "it has no <annotation>");

  const auto side = [&](const char* name) {
    return static_cast<int>(
        std::clamp(parse_number(text_in(child(root, "size"), name)).value_or(0), 0.0, 1e9));
  };
  Annotation annotation{
      std::string(text_in(root, "filename")), side("width"), side("height"), {}, {}, {}, {}};
  for (const pugi::xml_node object : root) {
    if (lower(object.name()) != "object") continue;
    Box& box = annotation.boxes.emplace_back();
    for (std::size_t i = 0; i < 4; ++i) {
      const char* name = std::array{"xmin", "ymin", "xmax", "ymax"}[i];
      const std::string_view value = text_in(child(object, "bndbox"), name);
      if (!parse_number(value))
        file.fail(object, cat("an object's <", name, "> is '", value, "', not a number"));
      box[i] = std::max(parse_number(value).value_or(0) - (i < 2 ? 1 : 0), 0.0);
    }
    if (annotation.names.emplace_back(text_in(object, "name")).empty())
      file.fail(object, "an object has no <name>");
    annotation.poses.emplace_back(text_in(object, "pose"));
    for (std::size_t i = 0; i < kFlags.size(); ++i) {
      const std::string value = lower(text_in(object, kFlags[i]));
      annotation.flags[i].push_back(value == "true" || parse_number(value).value_or(0) > 0 ? 1 : 0);
    }
  }
  return annotation;
}

/// The folder that holds Annotations: the source, or its one child that does, as in VOCdevkit.
fs::path tree_root(const fs::path& source) {
  if (fs::is_directory(source / "Annotations")) return source;
  std::vector<fs::path> roots;
  for (const std::string& name : list_folder(source).folders) {
    if (name.starts_with("VOC") && fs::is_directory(source / name / "Annotations"))
      roots.push_back(source / name);
  }
  if (roots.size() > 1)
    throw DataError(
        cat(source.string(), ": it holds several VOC trees (", join(roots), "); name one"));
  return roots.empty() ? fs::path() : roots[0];
}

/// Where the XML files are.
fs::path xml_folder(const PackRequest& request) {
  if (const fs::path root = tree_root(request.path); !root.empty()) return root / "Annotations";
  fs::path part = request.path / request.options.split;
  if (!fs::is_directory(part)) return part;
  if (fs::is_directory(part / "annotations")) return part / "annotations";
  const Listing top = list_folder(part);
  if (std::ranges::any_of(top.files, is_xml)) return part;
  for (const std::string& name : top.folders) {
    const auto usual = words("annotation anno annos ann anns labels label xml xmls");
    if (std::ranges::count(usual, lower(name)) > 0) return part / name;
  }
  return part;
}

class VocSource final : public Source {
 public:
  explicit VocSource(const PackRequest& request)
      : classes_(request),
        encoding_(request.encoding),
        xml_(xml_folder(request)),
        masks_(request.options.masks) {
    find_files(xml_, is_xml, xml_files_);
    if (xml_files_.empty())
      throw DataError(xml_.string() + ": it holds no XML files; check the path");
    const fs::path root = tree_root(request.path);
    see_classes(xml_, xml_files_);
    if (!request.options.split.empty() && root.empty()) see_other_splits(request);
    if (!request.options.split.empty() && !root.empty())
      read_split(root / "ImageSets", request.options.split);
    size_ = xml_files_.size();

    std::vector<std::string> stems;
    for (std::size_t i = 0; i < std::min<std::size_t>(size_, 20); ++i)
      stems.push_back(stem_of(xml_files_[i]));
    std::vector<fs::path> usual{xml_,
                                xml_ / "../JPEGImages",
                                xml_ / "../images",
                                xml_ / "../Images",
                                xml_ / "../image",
                                xml_ / "../imgs",
                                xml_ / "../img"};
    if (!root.empty()) usual = {root / "JPEGImages", root / "images", root / "Images", xml_};
    folder_ = choose_image_folder(request, usual, stems);
    if (root.empty() || request.options.split.empty()) warn_of_bare_images(request);

    schema_.fields = {Field::image(), Field::boxes(), Field::box_labels()};
    for (const char* flag : kFlags) schema_.fields.push_back(Field::box_column(flag, DType::Int64));
    schema_.fields.push_back(Field::text_list("pose"));
    schema_.fields.back().per_box = true;
    if (!masks_.empty()) schema_.fields.push_back(Field::segmentation());
    classes_.finish(schema_);
  }

  bool next(SourceItem& item) override {
    if (xml_files_.empty()) return false;
    const std::string file = std::move(xml_files_.front());
    xml_files_.pop_front();
    item.guard([&] {
      const Annotation annotation = read_annotation(xml_ / file, encoding_);
      item.origin = (xml_ / file).string();
      item.annotation_files = {xml_ / file};
      // <filename> is often stale, so it is the second choice.
      const std::string named =
          (fs::path(file).parent_path() / fs::path(key_of(annotation.filename)).filename())
              .string();
      const bool by_name = !has_image(folder_, stem_of(file)) && has_image(folder_, named);
      item.image = locate_image(folder_, by_name ? named : stem_of(file));
      item.record.key = (fs::path(file).parent_path() / item.image.filename()).string();
      item.declared_width = annotation.width;
      item.declared_height = annotation.height;
      if (!masks_.empty()) item.mask = locate_image(masks_, stem_of(file));

      std::vector<std::int64_t> labels(annotation.names.size());
      std::ranges::transform(annotation.names, labels.begin(),
                             [&](const std::string& name) { return classes_.label_of(name); });
      item.record.fields = {{fields::kBoxes, to_array(annotation.boxes)},
                            {fields::kBoxLabels, Array::of(labels)},
                            {"pose", annotation.poses}};
      for (std::size_t i = 0; i < kFlags.size(); ++i)
        item.record.fields[kFlags[i]] = Array::of(annotation.flags[i]);
    });
    return true;
  }

 private:
  static std::string stem_of(const std::string& file) { return file.substr(0, file.size() - 4); }

  void see_classes(const fs::path& folder, const std::deque<std::string>& files) {
    for (const std::string& file : files) {
      SourceItem().guard([&] {  // next() reports a bad file, if it is in the split
        for (const std::string& name : read_annotation(folder / file, encoding_).names)
          classes_.see_name(name);
      });
    }
  }

  void see_other_splits(const PackRequest& request) {
    for (const std::string& name : list_folder(request.path).folders) {
      if (name == request.options.split || !is_split_name(name)) continue;
      std::deque<std::string> files;
      find_files(request.path / name, is_xml, files);
      see_classes(request.path / name, files);
    }
  }

  void read_split(const fs::path& sets, const std::string& split) {
    std::vector<fs::path> lists{sets / "Main" / (split + ".txt"),
                                sets / "Segmentation" / (split + ".txt"), sets / (split + ".txt")};
    if (!masks_.empty()) std::swap(lists[0], lists[1]);
    const auto list =
        std::ranges::find_if(lists, [](const fs::path& path) { return fs::exists(path); });
    if (list == lists.end())
      throw DataError(lists[0].string() + ": there is no such list of images; check " +
                      option_name("split"));

    std::map<std::string, std::string, std::less<>> by_stem;
    for (const std::string& file : xml_files_) by_stem[stem_of(file)] = file;
    xml_files_.clear();
    files_ = {*list};
    LineReader lines(*list, encoding_);
    for (std::string_view line; lines.next(line);) {
      std::string stem = key_of(to_utf8(trim(line)));
      if (stem.empty()) continue;
      if (!by_stem.contains(stem))
        stem = std::string(words(stem)[0]);  // per-class lists have a second column
      if (!by_stem.contains(stem) && has_image_extension(stem)) stem.erase(stem.rfind('.'));
      xml_files_.push_back(by_stem.contains(stem) ? by_stem[stem] : stem + ".xml");
    }
  }

  void warn_of_bare_images(const PackRequest& request) const {
    if (!fs::is_directory(folder_)) return;
    std::deque<std::string> images;
    find_images(folder_, "", images);
    if (images.size() <= size_) return;
    std::set<fs::path> stems;
    for (const std::string& file : xml_files_) stems.insert(stem_of(file));
    const auto bare = std::ranges::find_if(images, [&](const std::string& name) {
      return !stems.contains(fs::path(name).replace_extension());
    });
    request.warn(cat(folder_.string(), ": ", images.size() - size_,
                     " images have no XML file and are left out",
                     bare == images.end() ? "" : ", such as " + *bare));
  }

  ClassList classes_;
  TextEncoding encoding_;
  fs::path xml_;
  fs::path masks_;
  fs::path folder_;
  std::deque<std::string> xml_files_;
};

bool is_voc(const PackRequest& request) {
  if (!fs::is_directory(request.path) || !fs::is_directory(xml_folder(request))) return false;
  fs::path folder = xml_folder(request);
  Listing listing = list_folder(folder);
  // XML in subfolders counts only where asked for, since class folders can hold some too.
  const bool nested = folder.filename() == "Annotations" || !request.options.images.empty();
  while (nested && listing.files.empty() && !listing.folders.empty())
    listing = list_folder(folder /= listing.folders[0]);
  std::erase_if(listing.files, std::not_fn(is_xml));
  listing.files.resize(std::min<std::size_t>(listing.files.size(), 20));
  for (const std::string& name : listing.files) {
    for (const std::string& line : request.about(folder / name).head(10)) {
      const std::string text = lower(line);
      if (text.find("<annotation>") != std::string::npos ||
          text.find("<annotation ") != std::string::npos)
        return true;
    }
  }
  return false;
}

}  // namespace

constexpr SourceFormat kVocFormat{"voc", is_voc, open_as<VocSource>,
                                  "images masks split classes encoding"};

}  // namespace stoker
