// LabelMe: a JSON file of shapes for each image. The source is one such file, or a folder of them.

#include <yaml-cpp/binary.h>

#include <cmath>
#include <set>

#include "base/errors.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/drawn_shapes.h"
#include "sources/formats.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"
#include "untyped/object.h"

namespace stoker {
namespace {

bool is_json_name(std::string_view name) { return lower(name).ends_with(".json"); }

bool is_labelme_file(const PackRequest& request) {
  const std::string start = join(request.head(SIZE_MAX));
  const auto has = [&](const char* key) { return start.find(key) != start.npos; };
  return start.starts_with('{') && has("\"shapes\"") &&
         (has("\"imagePath\"") || has("\"shape_type\""));
}

/// The file is read again for it, so that the source never holds more than one image.
Bytes embedded_image(const fs::path& file, const TextEncoding& encoding) {
  Arena arena;
  const std::string text = read_text(file, encoding);
  return YAML::DecodeBase64(std::string(parse_json(text, arena)["imageData"].text));
}

class LabelMeSource final : public DrawnShapesSource {
 public:
  explicit LabelMeSource(const PackRequest& request) : DrawnShapesSource(request) {
    const bool is_folder = fs::is_directory(request.path);
    const fs::path root =
        is_folder ? request.path / request.options.split : request.path.parent_path();
    std::deque<std::string> files;
    if (is_folder) {
      find_files(root, is_json_name, files);
    } else {
      files = {request.path.filename().string()};
    }
    for (const std::string& file : files) {
      DrawnImage& image = images_.emplace_back();
      image.item.origin = (root / file).string();
      image.item.annotation_files = {root / file};
      image.item.guard([&] { read(request, root, file, image); });
    }
    if (is_folder) warn_of_images_left_out(request, root);
    if (is_folder && !request.options.split.empty()) see_other_splits(request);
    finish(request);
  }

 private:
  void read(const PackRequest& request, const fs::path& root, const fs::path& file,
            DrawnImage& image) {
    Arena arena;
    const std::string text = read_text(root / file, request.encoding);
    const Object& json = parse_json(text, arena);
    if (!json["shapes"].is(Object::Kind::List))
      throw DataError("it has no list of shapes, as LabelMe's files do; move it away");
    SourceItem& item = image.item;
    const fs::path named = key_of(json["imagePath"].text);
    const fs::path beside = (root / file).parent_path();
    // The path is often that of another machine, and the file's own name is then the image's.
    std::vector<fs::path> places{beside / file.stem(), beside / named, beside / named.filename()};
    if (const fs::path& images = request.options.images; !images.empty())
      places = {images / file.parent_path() / file.stem(), images / named.filename()};
    const auto found = std::ranges::find_if(
        places, [](const fs::path& path) { return has_image("", path.string()); });
    if (found == places.end() && !json["imageData"].text.empty()) {
      image.read_image = [path = root / file, encoding = request.encoding] {
        return embedded_image(path, encoding);
      };
      item.record.key = (file.parent_path() / (named.empty() ? file : named).filename()).string();
    } else {
      item.image = locate_image("", (found == places.end() ? places[1] : *found).string());
      item.record.key = (file.parent_path() / item.image.filename()).string();
    }
    const auto side = [&](const char* name) {
      return static_cast<int>(std::clamp(json[name].number, 0.0, 1e9));
    };
    item.declared_width = side("imageWidth");
    item.declared_height = side("imageHeight");
    if (!json["flags"].items.empty()) pass_over("flags");
    for (const Object* shape : json["shapes"].items) add_shape(*shape, image.shapes);
  }

  void add_shape(const Object& shape, std::vector<DrawnShape>& shapes) {
    if (shape["label"].is(Object::Kind::None)) throw DataError("a shape has no label; add one");
    const std::string name = shape["label"].to_text();
    const Object& type = shape["shape_type"];
    const std::string kind = type.is(Object::Kind::None) ? "polygon" : type.to_text();
    std::vector<double> points;
    for (const Object* point : shape["points"].items) {
      if (point->items.size() != 2) throw DataError("a point is not two numbers; correct it");
      for (const Object* number : point->items) points.push_back(number->as_number("a point"));
    }
    if ((kind == "rectangle" || kind == "circle") && points.size() < 4)
      throw DataError(cat("the ", kind, " '", name, "' has fewer than two points; correct it"));
    if (!shape["group_id"].is(Object::Kind::None)) pass_over("group_id");
    if (kind == "polygon" || kind == "oriented_rectangle") {
      shapes.push_back(DrawnShape::polygon(name, std::move(points)));
    } else if (kind == "rectangle") {
      shapes.push_back(DrawnShape::rectangle(name, bounds_of(points)));
    } else if (kind == "circle") {
      const double width = 2 * std::hypot(points[2] - points[0], points[3] - points[1]);
      shapes.push_back(DrawnShape::ellipse(
          name, to_corners({points[0], points[1], width, width}, BoxForm::CenterAndSize)));
    } else {
      pass_over(kind);
    }
  }

  void warn_of_images_left_out(const PackRequest& request, const fs::path& root) const {
    std::set<fs::path> used;
    for (const DrawnImage& image : images_) used.insert(image.item.image.lexically_normal());
    std::deque<std::string> bare;
    find_images(root, "", bare);
    std::erase_if(bare,
                  [&](auto& name) { return used.contains((root / name).lexically_normal()); });
    if (bare.empty()) return;
    request.warn(cat(root.string(), ": ", bare.size(),
                     " images have no JSON file and are left out, such as ", bare[0]));
  }

  /// All splits must number their classes alike.
  void see_other_splits(const PackRequest& request) {
    for (const std::string& name : list_folder(request.path).folders) {
      if (name == request.options.split || !is_split_name(name)) continue;
      std::deque<std::string> files;
      find_files(request.path / name, is_json_name, files);
      for (const std::string& file : files) {
        SourceItem().guard([&] {  // a bad file is reported when its own split is packed
          Arena arena;
          const std::string text = read_text(request.path / name / file, request.encoding);
          for (const Object* shape : parse_json(text, arena)["shapes"].items) {
            const std::string_view kind = (*shape)["shape_type"].text;
            if (kind.empty() ||
                std::ranges::count(words("polygon oriented_rectangle rectangle circle"), kind) > 0)
              classes_.see_name((*shape)["label"].to_text());
          }
        });
      }
    }
  }
};

bool is_labelme(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return is_labelme_file(request);
  const fs::path root = request.path / request.options.split;
  for (const fs::path& folder : {root, root / "annotations", root / "labels", root / "images"}) {
    if (!fs::is_directory(folder)) continue;
    const auto files = list_folder(folder).files;
    const auto first = std::ranges::find_if(files, is_json_name);
    if (first != files.end() && is_labelme_file(request.about(folder / *first))) return true;
  }
  return false;
}

}  // namespace

constexpr SourceFormat kLabelMeFormat{"labelme", is_labelme, open_as<LabelMeSource>,
                                      "images split classes encoding"};

}  // namespace stoker
