// YOLO: a text file per image, with a line per box, polygon or pose, in fractions of the image.
// If all polygons have four corners, they are oriented boxes too.

#include "base/errors.h"
#include "base/wording.h"
#include "sources/files/file_counts.h"
#include "sources/formats/formats.h"
#include "sources/formats/planned_files.h"
#include "sources/formats/yolo_config.h"
#include "sources/objects.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

bool is_label_file(const Listing::Entry& file) { return extension_of(file.name) == ".txt"; }

class YoloSource final : public ObjectSource {
 public:
  using ObjectSource::ObjectSource;

  void survey() override {
    if (!plan_.description.empty()) config_ = read_yolo_config(files_, plan_.description);
    classes_.own.names = config_.names;
    if (request_.wants_only_classes) return;
    fields_.is_in_fractions = true;
    fields_.keypoints = config_.keypoints;
    schema_.keypoint_flip = config_.keypoint_flip;
    std::set<fs::path> label_folders;
    std::string first_bare;
    PlannedFiles all(files_, plan_, is_an_image);
    for (PlannedFiles::File file; all.next(file);) {
      Image image{.key = file.key, .path = file.path.native(), .problem = file.problem};
      const fs::path labels = label_file(file);
      if (!labels.empty()) {
        label_folders.insert(labels.parent_path());
        files_.mark_as_read(labels);
        if (auto problem = problem_in([&] { read_labels(labels, image.objects); }))
          image.problem = *problem;
      } else if (first_bare.empty()) {
        first_bare = file.key;
      }
      add(std::move(image));
    }
    fields_.is_oriented = fields_.has_masks && has_only_quads_;
    if (label_folders.empty() && size_ > 0) {
      request_.fail_or_warn(cat(request_.path.string(), ": no image has a label file, such as ",
                                first_bare, "; they belong in a 'labels' folder beside 'images'. ",
                                "Images alone pack with ", option_with("format", "folder")));
    }
    if (plan_.lists.empty()) look_for_orphans(label_folders, first_bare);
  }

 private:
  /// It lies where the plan says, or else beside the image. No file is an image without objects.
  fs::path label_file(const PlannedFiles::File& image) {
    const auto planned = plan_.companions.find(kAnnotations);
    std::vector<fs::path> found;
    if (planned != plan_.companions.end())
      found = files_.companions(planned->second, image.key, image.path, is_label_file);
    if (found.empty())
      found = files_.companions({.match = FileRule::Match::Beside}, image.key, image.path,
                                is_label_file);
    return found.empty() ? fs::path() : found[0];
  }

  /// An image whose label file has another name would pass for background.
  void look_for_orphans(const std::set<fs::path>& folders, const std::string& bare_image) {
    for (const fs::path& folder : folders) {
      for (const Listing::Entry& file : files_.list(folder).files) {
        const std::string_view stem = without_extension(file.name);
        if (file.was_read || !is_label_file(file) || is_about_the_dataset(stem) ||
            stem == "classes" || !split_called(stem).empty() ||
            folder / file.name == plan_.description)
          continue;
        const std::string orphan = cat((folder / file.name).string(), ": no image has its name");
        if (bare_image.empty()) return request_.warn(orphan + ", so it is not read");
        return request_.fail_or_warn(
            cat(orphan, ", and ", bare_image, " has no label file; rename it, or remove it"));
      }
    }
  }

  void read_labels(const fs::path& path, Objects& objects) {
    LineReader lines = files_.lines(path);
    for (std::string_view line; lines.next(line);) {
      const auto values = words(trim(line));
      if (!values.empty())
        with_error_prefix([&] { return lines.place(); }, [&] { add_line(values, objects); });
    }
  }

  void add_line(const std::vector<std::string_view>& values, Objects& objects) {
    const auto number = parse_whole_number(values[0]);
    if (!number || *number < 0 ||
        (!config_.names.empty() && *number >= std::ssize(config_.names))) {
      throw BadData(cat("'", values[0], "' is not a class number",
                        config_.names.empty() ? "" : cat(" below ", config_.names.size()),
                        "; correct it or the list of names"));
    }
    const std::size_t count = values.size() - 1;
    const std::size_t pose = 4 + config_.keypoints * config_.keypoint_numbers;
    const bool is_a_polygon = config_.keypoints == 0 && count >= 6 && count % 2 == 0;
    if (count != 4 && count != pose && !is_a_polygon) {
      throw BadData(cat("it has ", count, " numbers after the class, where a box has ", pose,
                        count == pose + 1
                            ? "; if the last is a detector's confidence, save the labels without it"
                            : "; for keypoints, set kpt_shape in the YAML file"));
    }
    std::vector<double> numbers;
    for (const std::string_view value : std::span(values).subspan(1)) {
      const auto parsed = parse_number(value);
      if (!parsed) throw BadData(cat("'", value, "' is not a number; correct it"));
      // A box may reach past the image, but not by all of its size.
      if ((is_a_polygon || numbers.size() < 4) && (*parsed < -1 || *parsed > 2)) {
        throw BadData(cat("'", value, "' is not a fraction from 0 to 1; divide pixels by the ",
                          "image's width and height"));
      }
      numbers.push_back(*parsed);
    }

    const auto label = static_cast<std::int64_t>(classes_.see(values[0], false));
    if (is_a_polygon) {
      objects.add(bounds_of(numbers), label);
      has_only_quads_ = has_only_quads_ && count == 8;
      if (has_only_quads_) objects.set_corners(numbers);
      objects.outline().fractions = std::move(numbers);
      return;
    }
    objects.add(
        to_corners({numbers[0], numbers[1], numbers[2], numbers[3]}, BoxForm::CenterAndSize),
        label);
    numbers.erase(numbers.begin(), numbers.begin() + 4);
    objects.set_keypoints(config_.keypoint_numbers == 2 ? with_visibility(numbers) : numbers);
  }

  YoloConfig config_;
  bool has_only_quads_ = true;
};

}  // namespace

std::unique_ptr<Source> open_yolo(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<YoloSource>(request, std::move(plan));
}

}  // namespace stoker
