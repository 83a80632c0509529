// Images in folders: with a folder for each class as torchvision's ImageFolder reads them, with
// captions or masks, or bare.

#include "base/errors.h"
#include "sources/formats/formats.h"
#include "sources/formats/planned_files.h"
#include "text/text.h"
#include "untyped/object.h"

namespace stoker {
namespace {

bool may_be_a_caption(const Listing::Entry& file) {
  return is_among(extension_of(file.name), ".txt .caption .json");
}

class FolderSource final : public Source {
 public:
  using Source::Source;

  void survey() override {
    if (!plan_.description.empty()) classes_.own = read_mask_classes(files_, plan_.description);
    classes_.own.ids.clear();
    const std::set<fs::path> left_out(plan_.left_out.begin(), plan_.left_out.end());
    for (const fs::path& root : has_labels() ? plan_.files : std::vector<fs::path>()) {
      for (const std::string& name : files_.list(root).folders) {
        if (left_out.contains(root / name)) continue;
        const std::string text =
            with_error_prefix([&] { return (root / name).string(); },
                              [&] { return decode_text(name, files_.encoding()); });
        class_of_folder_[name] = classes_.see(text, true);
      }
    }
    if (request_.wants_only_classes) return;
    size_ = images_.emplace(files_, plan_, is_an_image).size();
    if (size_ == 0) throw BadData(request_.path.string() + ": it holds no images; check the path");
  }

 private:
  bool has_labels() const { return !plan_.columns.empty(); }

  void declare_fields() override {
    schema_.fields = {Field::image()};
    if (has_labels()) schema_.fields.push_back(Field::label());
    if (!plan_.companions.contains(kCaptions)) return;
    std::size_t bare = 0;
    PlannedFiles all(files_, plan_, is_an_image);
    for (PlannedFiles::File file; all.next(file);) bare += caption_of(file).empty() ? 1 : 0;
    schema_.fields.push_back(Field::text(kCaptions));
    schema_.fields.back().optional = bare > 0;
    if (bare == 0) return;
    request_.warn(cat(request_.path.string(), ": ", bare, " of ", size_,
                      " images have no caption, and no field 'text'"));
  }

  fs::path caption_of(const PlannedFiles::File& image) {
    const auto found =
        files_.companions(plan_.companions.at(kCaptions), image.key, image.path, may_be_a_caption);
    const auto is_text = [](const fs::path& file) { return file.extension() != ".json"; };
    const auto text = std::ranges::find_if(found, is_text);
    return text != found.end() ? *text : found.empty() ? fs::path() : found[0];
  }

  bool read(SourceItem& item) override {
    PlannedFiles::File file;
    if (!images_ || !images_->next(file)) return false;
    item.problem = file.problem;
    item.guard([&] {
      if (const fs::path caption = plan_.companions.contains(kCaptions) ? caption_of(file) : "";
          !caption.empty()) {
        files_.mark_as_read(caption);
        item.record.fields[kCaptions] = read_caption(files_, caption).value_or("");
      }
      if (!has_labels()) return;
      const auto seen = class_of_folder_.find(file.key.substr(0, file.key.find('/')));
      if (seen == class_of_folder_.end())
        throw BadData("it is in none of the class folders; move it into one");
      item.record.fields[fields::kLabel] = Array::scalar(classes_.label_at(seen->second));
    });
    item.record.key = std::move(file.key);
    item.image = std::move(file.path);
    return true;
  }

  bool pass_over(SourceItem& item) override {
    PlannedFiles::File file;
    if (!images_ || !images_->next(file)) return false;
    item.record.key = std::move(file.key);
    item.image = std::move(file.path);
    return true;
  }

  std::unordered_map<std::string, std::size_t> class_of_folder_;
  std::optional<PlannedFiles> images_;
};

}  // namespace

std::optional<std::string> read_caption(const FileIndex& files, const fs::path& path) {
  const std::string text = files.text(path);
  if (path.extension() != ".json") return std::string(trim(text));
  Arena arena;
  const Object& json = with_error_prefix(
      [&] { return path.string(); }, [&]() -> const Object& { return parse_json(text, arena); });
  for (const char* key : {"caption", "text", "prompt"}) {
    if (json[key].is(Object::Kind::Text)) return json[key].to_text();
  }
  return std::nullopt;
}

std::unique_ptr<Source> open_folder(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<FolderSource>(request, std::move(plan));
}

}  // namespace stoker
