// DOTA: a text file per image, with the four corners, the class and the difficulty of an object on
// each line.

#include "base/errors.h"
#include "sources/formats/formats.h"
#include "sources/objects.h"
#include "text/text.h"

namespace stoker {
namespace {

class DotaSource final : public ObjectSource {
 public:
  using ObjectSource::ObjectSource;

  void survey() override {
    fields_.is_oriented = true;
    for (const fs::path& labels : plan_.files) {
      const fs::path images =
          plan_.images.folder.empty() ? labels.parent_path() / "images" : plan_.images.folder;
      for (const Listing* folder : files_.folders_below(labels)) {
        for (const Listing::Entry& file : folder->files) {
          if (extension_of(file.name) == ".txt") read_labels(folder->path / file.name, images);
        }
      }
    }
    warn_of_bare_images("label");
  }

 private:
  void read_labels(const fs::path& path, const fs::path& images) {
    Image image{.origin = path.string()};
    image.problem =
        problem_in([&] {
          const fs::path file = files_.locate({images}, path.stem().string());
          image.path = file.string();
          image.key = file.filename().string();
          LineReader lines = files_.lines(path);
          for (std::string_view line; lines.next(line);) {
            if (trim(line).empty() || line.starts_with("imagesource") || line.starts_with("gsd"))
              continue;
            with_error_prefix([&] { return lines.place(); },
                              [&] { add_line(words(trim(line)), image.objects); });
          }
        }).value_or("");
    add(std::move(image));
  }

  void add_line(const std::vector<std::string_view>& values, Objects& objects) {
    std::array<double, 8> corners{};
    for (std::size_t i = 0; i < corners.size(); ++i) {
      const auto number = values.size() > 8 ? parse_number(values[i]) : std::nullopt;
      if (!number) throw BadData("it is not four corners and a class; correct it");
      corners[i] = *number;
    }
    const auto difficulty = values.size() > 9 ? parse_integer(values.back()) : std::nullopt;
    const std::span name(values.begin() + 8, values.end() - (difficulty ? 1 : 0));
    objects.add(bounds_of(corners),
                named(std::string_view(name.front().begin(), name.back().end())));
    objects.set_corners(corners);
    objects.set(difficult_, static_cast<double>(difficulty.value_or(0)));
  }

  std::size_t difficult_ = fields_.column(Field::box_column("difficult", DType::Int64));
};

}  // namespace

std::unique_ptr<Source> open_dota(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<DotaSource>(request, std::move(plan));
}

}  // namespace stoker
