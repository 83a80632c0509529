// CVAT's XML for images: one file with all the images and their shapes.

#include "base/errors.h"
#include "codec/planes.h"
#include "sources/files/xml_files.h"
#include "sources/formats/formats.h"
#include "sources/objects.h"
#include "text/text.h"

namespace stoker {
namespace {

std::vector<double> numbers_of(pugi::xml_node shape, const char* key) {
  std::vector<double> numbers;
  for (const std::string_view text : words(shape.attribute(key).value(), ",; ")) {
    const auto number = parse_number(text);
    if (!number)
      throw BadData(cat("a shape's ", key, " is '", text, "', not a number; correct it"));
    numbers.push_back(*number);
  }
  if (numbers.empty()) throw BadData(cat("a shape has no ", key, "; add it"));
  return numbers;
}

/// Its runs go along the rows of its own rectangle, and start with the background.
Array painted_patch(const std::vector<double>& runs, int width, int height, Size image) {
  if (width > image.width + 1 || height > image.height + 1)
    throw BadData("a painted mask is larger than its image; correct it");
  check_image_size(width, height);
  Array patch(DType::UInt8, {height, width});
  std::span<std::uint8_t> rest = patch.values<std::uint8_t>();
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::size_t length = side_from(runs[i]);
    if (length > rest.size()) throw BadData("a painted mask's runs are too long; correct them");
    std::ranges::fill(rest.first(length), i % 2);
    rest = rest.subspan(length);
  }
  return patch;
}

class CvatSource final : public ObjectSource {
 public:
  using ObjectSource::ObjectSource;

  void survey() override {
    const fs::path& path = plan_.files.at(0);
    const XmlFile file(files_, path);
    const pugi::xml_node root = file.document().child("annotations");
    if (!root.child("track").empty()) {
      throw BadData(path.string() +
                    ": it holds CVAT's tracks through a video, which Stoker does not read; "
                    "export the task as 'CVAT for images'");
    }
    for (const auto& name : root.select_nodes("meta/*/labels/label[not(parent)]/name"))
      classes_.own.names.emplace_back(name.node().text().get());
    for (const pugi::xml_node node : root.children("image")) {
      Image image{.key = key_of(node.attribute("name").value()), .origin = path.string()};
      image.size = {side_from(node.attribute("width").as_double()),
                    side_from(node.attribute("height").as_double())};
      const std::string subset = node.attribute("subset").value();
      image.problem = problem_in([&] {
                        for (const pugi::xml_node shape : node) add_shape(shape, image);
                        // A project's export has a folder for each subset.
                        const fs::path own = plan_.images.folder / subset / image.key;
                        if (files_.is_file(own)) image.path = whole_path(own).string();
                      }).value_or("");
      if (subset.empty() ? takes_image(image.key) : takes_split(subset)) add(std::move(image));
    }
  }

 private:
  void add_shape(pugi::xml_node node, Image& image) {
    if (node.type() != pugi::node_element) return;
    const std::string kind = node.name();
    const std::string_view name = node.attribute("label").value();
    const auto number = [&](const char* key) { return numbers_of(node, key)[0]; };
    const double degrees = node.attribute("rotation").empty() ? 0 : number("rotation");
    if (name.empty()) throw BadData(cat("a <", kind, "> has no label; add one"));
    if (!node.child("attribute").empty()) leave_out("attribute");
    Objects& objects = image.objects;
    if (kind == "box") {
      objects.add_rectangle({number("xtl"), number("ytl"), number("xbr"), number("ybr")}, degrees,
                            named(name));
      fields_.is_oriented = fields_.is_oriented || degrees != 0;
    } else if (kind == "ellipse") {
      const Box centred{number("cx"), number("cy"), 2 * number("rx"), 2 * number("ry")};
      objects.add_ellipse(to_corners(centred, BoxForm::CenterAndSize), degrees, named(name));
    } else if (kind == "polygon") {
      const std::string group = node.attribute("group_id").value();
      objects.add_polygon(numbers_of(node, "points"), named(name), group == "0" ? "" : group);
    } else if (kind == "mask") {
      const auto side = [&](const char* key) { return side_from(number(key)); };
      objects.add_patch(
          painted_patch(numbers_of(node, "rle"), side("width"), side("height"), image.size),
          side("left"), side("top"), image.size, named(name));
    } else {
      leave_out(kind);
    }
  }
};

}  // namespace

std::unique_ptr<Source> open_cvat(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<CvatSource>(request, std::move(plan));
}

}  // namespace stoker
