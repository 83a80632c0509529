// The plan of a folder. Its files are looked at in order of how much they say: those that describe
// many images, those that each describe one, tables, masks, and last the folders' names. What looks
// like annotations and is not read in the end is refused.

#include <ranges>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "dataset/manifest.h"
#include "sources/files/archive_reader.h"
#include "sources/files/file_counts.h"
#include "sources/formats/formats.h"
#include "sources/probe/documents.h"
#include "sources/probe/layouts.h"
#include "sources/probe/pairs.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

class FolderProbe {
 public:
  FolderProbe(const PackRequest& request, const fs::path& root, SourcePlan& plan)
      : request_(request),
        plan_(plan),
        tree_(files_, root, plan.split, !is_plain_ || !plan.split.empty()),
        documents_(request, tree_) {}

  void run() {
    if (const Content* config = documents_.only("yolo"))
      return plan_yolo_config(request_, config->path, plan_);
    if (plan_arrow_files(request_, &tree_, plan_) || plan_binary_files(request_, tree_, plan_))
      return;
    if (const auto splits = documents_.splits();
        plan_.split.empty() && splits.size() > 1 && !is_plain_)
      return choose_among(splits);
    plan_.left_out = tree_.left_out;
    if (plan_document("coco cvat wider retinaface cub") || plan_files_of_objects() || plan_shards())
      return;
    if (!plan_masks() && !plan_document("table list parquet")) plan_images();
  }

 private:
  /// YOLO's own tools default to the split for training.
  void choose_among(const std::set<std::string>& splits) {
    SourcePlan train = plan_;
    train.split = "train";
    if (splits.contains("train") && allows(request_, "yolo") &&
        !sample_of_kind(".txt", holds_yolo_labels).empty())
      FolderProbe(request_, tree_.root, train).run();
    if (train.format != "yolo") refuse_to_mix(request_.path, splits);
    plan_ = train;
    plan_.inferred.push_back(cat("The split is train (", option_name("split"), ")"));
  }

  /// A list among class folders may be a selection, or the mistakes of a model.
  void refuse_if_it_is_a_small_part(const Content& file) const {
    std::size_t bytes = 0;
    for (const std::string& line : file.lines) bytes += line.size() + 1;
    const Folders folders = holders();
    std::size_t images = 0;
    for (const Listing* folder : folders) images += folder->images;
    const bool is_a_line_each =
        file.format == "list" || is_among(file.text.syntax, "csv json-lines");
    if (!request_.options.format.empty() || !is_a_line_each || folders.size() < 2 ||
        documents_.is_of_the_split(file) ||
        4 * file.lines.size() * files_.size(file.path) >= images * bytes)
      return;
    throw BadData(cat(file.path.string(), ": it names few of the ", images,
                      " images; pack those with ", command_for(file.path),
                      ", or take the folders as classes with ",
                      command_for(request_.path, option_with("format", "folder"))));
  }

  bool plan_document(std::string_view formats) {
    const Content* file = documents_.only(formats);
    if (file == nullptr) return false;
    if (is_among(file->format, "list table")) refuse_if_it_is_a_small_part(*file);
    const bool is_of_the_split = documents_.is_of_the_split(*file);
    plan_.left_out.clear();
    plan_file(request_, *file, plan_);
    plan_.split_by_folders = plan_.split_by_folders && !is_of_the_split;
    plan_.inferred.push_back(
        cat("The annotations are in ", file->path.string(), documents_.note_on_others(*file)));
    return true;
  }

  std::vector<fs::path> sample_of_kind(std::string_view extension,
                                       bool (*is_wanted)(const Content&),
                                       std::size_t* count = nullptr) const {
    std::vector<fs::path> sample = sample_of(
        all_,
        [&](const Listing::Entry& file) {
          return !file.is_image && extension_of(file.name) == extension &&
                 !is_about_the_dataset(file.name) && !is_called_classes(file.name);
        },
        count);
    std::erase_if(
        sample, [&](const fs::path& path) { return !is_wanted(content_of_file(request_, path)); });
    return sample;
  }

  /// Whether the files lie among the images of several folders, or in folders of the same names.
  bool lie_in_class_folders(const std::vector<fs::path>& sample) const {
    const Folders folders = holders();
    return folders.size() > 1 && std::ranges::any_of(folders, [&](const Listing* folder) {
             const fs::path name = folder->path.filename();
             return sample[0].parent_path().filename() == name && folder->path != tree_.root &&
                    !tree_.split_folders.contains(folder->path) && !is_called_images(name.native());
           });
  }

  bool plan_files_of_objects() {
    const std::string& asked = request_.options.format;
    const auto any = [](const Content& /*file*/) { return true; };
    for (const auto& [format, extension, is_one] :
         {std::tuple<const char*, const char*, bool (*)(const Content&)>{
              "voc", ".xml", [](const Content& file) { return file.format == "voc"; }},
          {"labelme", ".json", [](const Content& file) { return file.format == "labelme"; }},
          {"yolo", ".txt", holds_yolo_labels}}) {
      if (!allows(request_, format)) continue;
      std::size_t count = 0;
      std::vector<fs::path> sample = sample_of_kind(extension, is_one, &count);
      if (sample.empty() && !asked.empty()) sample = sample_of_kind(extension, any);
      // A few files of numbers that no image is named after are lists of all images.
      const bool are_lists = asked.empty() && extension == std::string(".txt") &&
                             8 * count < tree_.images &&
                             pairings_of(sample, all_, is_an_image).empty();
      if (sample.empty() || are_lists) continue;
      plan_.format = format;
      plan_annotation_files(request_, tree_, sample, plan_);
      if (plan_.format == "yolo") plan_.description = documents_.class_file();
      if (asked.empty() && 4 * count < 3 * tree_.images && lie_in_class_folders(sample)) {
        throw BadData(cat(sample[0].string(), ": only ", count, " of ", tree_.images,
                          " images have such a file; read those with ",
                          command_for(request_.path, option_with("format", format)),
                          ", or take the folders as classes with ",
                          option_with("format", "folder")));
      }
      finish();
      return true;
    }
    return plan_labels_elsewhere();
  }

  /// The source may be the images' own folder, with the labels where YOLO keeps them.
  bool plan_labels_elsewhere() {
    const PackOptions& options = request_.options;
    if (!allows(request_, "yolo") || !options.masks.empty() || !options.layers.empty() ||
        tree_.images == 0)
      return false;
    const FileRule rule{.folder = "labels", .match = FileRule::Match::Swap, .instead_of = "images"};
    const auto has_labels = [&](const fs::path& image) {
      const auto found = files_.companions(rule, image.filename().native(), image,
                                           [](auto& file) { return file.name.ends_with(".txt"); });
      return !found.empty() && holds_yolo_labels(content_of_file(request_, found[0]));
    };
    if (options.format.empty() &&
        std::ranges::none_of(sample_of(holders(), is_an_image), has_labels))
      return false;
    plan_.format = "yolo";
    plan_.files = {common_folder(holders())};
    plan_.companions[kAnnotations] = rule;
    for (fs::path above = plan_.files[0];
         plan_.description.empty() && has_folder(above, "images");) {
      above = above.parent_path();
      for (const fs::path& folder : {above, above.parent_path()}) {
        for (const char* name :
             {"data.yaml", "dataset.yaml", "classes.txt", "labels/classes.txt"}) {
          if (plan_.description.empty() && files_.is_file(folder / name))
            plan_.description = folder / name;
        }
      }
    }
    plan_.inferred.push_back("The labels lie in 'labels' beside 'images' (" +
                             option_with("format", "folder") + ")");
    finish();
    return true;
  }

  bool plan_shards() {
    const std::vector<fs::path>& shards = documents_.shards();
    if (shards.empty() || (tree_.images > 0 && request_.options.format != "webdataset"))
      return false;
    const auto is_numbered = [](const fs::path& shard) {
      const std::string name = shard.filename().string();
      return name.find_first_of("-_") != name.npos || name.find_first_of("0123456789") == 0;
    };
    const bool are_classes = shards.size() > 1 && !std::ranges::all_of(shards, is_numbered) &&
                             request_.options.format != "webdataset" &&
                             shards[0].extension() == ".tar" && !holds_samples(shards[0]);
    plan_.left_out.clear();
    if (are_classes) {  // as ImageNet's archive holds them
      plan_.mounts.push_back(shards[0].parent_path());
      files_.mount(plan_.mounts.back(), {});
      plan_folder(request_, plan_.mounts.back(), plan_);
      return true;
    }
    if (shards.size() == 1 && request_.options.format.empty() && !is_numbered(shards[0]) &&
        !holds_samples(shards[0]))
      throw BadData(cat(tree_.root.string(), ": it holds only an archive; pack that with ",
                        command_for(shards[0])));
    plan_.format = "webdataset";
    plan_.files = shards;
    return true;
  }

  Folders holders() const {
    return tree_.own_folders([](const Listing& folder) { return folder.images > 0; });
  }

  bool plan_masks() {
    const PackOptions& options = request_.options;
    const fs::path given = folder_of_masks(options);
    if (!allows(request_, "masks") && (given.empty() || !is_plain_)) return false;
    if (given.empty() && !options.layers.empty() && options.format.empty()) return false;
    const SplitTree of_images =
        options.images.empty() ? tree_ : SplitTree(files_, whole_path(options.images), plan_.split);
    Folders candidates = given.empty() ? all_ : SplitTree(files_, given, plan_.split).listings();
    Folders own = of_images.listings();
    const auto is_given = [&](const Listing* folder) {
      return !given.empty() && lies_within(folder->path, given);
    };
    if (!lies_within(of_images.root, given)) std::erase_if(own, is_given);
    const auto is_called_so = [&](const Listing* folder) {
      const std::string path = path_within(folder->path, of_images.root);
      return folder->images > 0 && std::ranges::any_of(words(path, "/"), is_called_images);
    };
    if (std::ranges::any_of(own, is_called_so)) std::erase_if(own, std::not_fn(is_called_so));
    const auto is_of_masks = [&](const Listing* folder) {
      const std::string path = path_within(folder->path, of_images.root);
      return std::ranges::count(words(path, "/"), "mask", usual_name) > 0;
    };
    if (given.empty()) std::erase_if(own, is_of_masks);
    const auto pairing = find_masks(request_, sample_of(own, is_an_image), candidates);
    if (!pairing && given.empty() && options.format.empty()) return false;
    if (!pairing) {
      throw BadData(cat(request_.path.string(), ": no mask", given.empty() ? "" : " in ",
                        given.string(), " is named as an image is; give the two folders with ",
                        option_name("images"), " and ", option_name("masks")));
    }

    const auto below = [&](const fs::path& path) {
      return fs::path("/" + path_within(path, of_images.root));
    };
    const bool has_own_folder = has_folder(below(pairing->pairs[0].first), pairing->own_folder);
    take_folders(
        of_images,
        [&](const Listing& folder) {
          return folder.images > 0 &&
                 (has_own_folder ? has_folder(below(folder.path), pairing->own_folder)
                                 : !has_folder(below(folder.path), pairing->other_folder));
        },
        plan_);
    const fs::path root = plan_.files[0];
    plan_.format = "masks";
    plan_.companions[fields::kSegmentation] = rule_for(
        files_, *pairing, [&](const fs::path& image) { return path_within(image, root); },
        is_an_image);
    plan_.description = documents_.class_file_of_masks();
    plan_.masks_have_color = std::ranges::any_of(
        pairing->pairs, [&](const auto& pair) { return is_in_color(files_, pair.second); });
    if (given.empty()) {
      plan_.inferred.push_back(
          cat("Each image has a mask, as ", pairing->pairs[0].first.filename().string(), " has ",
              path_within(pairing->pairs[0].second, tree_.root), " (", option_name("masks"), ")"));
    }
    finish();
    return true;
  }

  void plan_images() {
    if (!is_plain_ && !request_.options.format.empty())
      throw BadData(cat(tree_.root.string(), ": it holds no files of the format ",
                        request_.options.format, "; check the path"));
    if (tree_.images == 0) {
      documents_.refuse_other_formats();
      files_.folders_below(tree_.root, tree_.left_out);  // it reports a folder that cannot be read
      if (!tree_.left_out.empty()) refuse_split();
      throw BadData(tree_.root.string() + ": it holds no images; check the path");
    }
    plan_.format = fs::is_directory(request_.path) ? "folder" : "archive";
    const Folders records = holders();
    const bool has_captions = plan_files_of_images(records);
    const std::size_t classes = plan_class_folders(request_, tree_, records, plan_);
    if (has_captions) {
      const fs::path root = plan_.files[0];
      FileRule& rule = plan_.companions[kCaptions];
      rule = rule_for(
          files_, captions_, [&](const fs::path& image) { return path_within(image, root); },
          [](auto& file) { return !file.is_image; });
      rule.extension.clear();
    }
    finish();
    const bool is_bare = classes <= 1 && !has_captions && request_.options.layers.empty();
    if (is_plain_) return;
    if (const auto beside = is_bare ? documents_.table_beside() : std::nullopt) {
      plan_ = {.source = plan_.source, .mounts = plan_.mounts};
      plan_file(request_, *beside, plan_);
      plan_.inferred.push_back(cat("The annotations are in ", beside->path.string(), " (",
                                   option_with("format", "folder"), ")"));
      return;
    }
    documents_.account_for_the_rest(is_bare, has_captions);
  }

  /// Looks at the other files that are named as images are. Returns whether they are captions, and
  /// refuses those that are annotations of an unknown form.
  bool plan_files_of_images(const Folders& records) {
    const std::vector<fs::path> images = sample_of(records, is_an_image);
    const auto may_annotate = [](const Listing::Entry& file) {
      return !file.is_image &&
             is_among(extension_of(file.name),
                      ".txt .caption .json .xml .csv .mat .pts .npy .lab .cat .seg .ann .pkl");
    };
    for (const Pairing& pairing : pairings_of(images, all_, may_annotate)) {
      const FileRule& rule = pairing.rule;
      if (!rule.cut_ending.empty() || !rule.cut_start.empty() ||
          4 * pairing.pairs.size() < images.size())
        continue;
      for (const auto& [image, path] : pairing.pairs) {
        const Content file = content_of_file(request_, path);
        const std::string extension = extension_of(path.native());
        if ((file.lines.empty() && extension == ".txt" && !file.format.empty()) ||
            (extension == ".npy" && !request_.options.layers.empty()))
          continue;
        bool is_a_caption = extension == ".caption" ||
                            (extension == ".txt" && !holds_numbers(file) && file.refusal.empty());
        if (extension == ".json")
          problem_in([&] { is_a_caption = read_caption(files_, path).has_value(); });
        if (is_a_caption && captions_.pairs.empty()) captions_ = pairing;
        // img2dataset keeps what it knows of an image beside its caption.
        if (is_a_caption || is_plain_ ||
            (extension == ".json" && files_.is_file(fs::path(path).replace_extension(".txt"))))
          break;
        if (!file.refusal.empty() && extension == ".txt")
          throw BadData(cat(path.string(), ": ", file.refusal));
        throw BadData(cat(path.string(), ": it describes ", image.filename().string(),
                          " in a form that Stoker does not know; ",
                          extension == ".npy" ? "make a layer of it"
                                              : "convert such files to YOLO's, VOC's or COCO's",
                          ", or pack the images alone with ",
                          command_for(request_.path, option_with("format", "folder"))));
      }
    }
    return !captions_.pairs.empty();
  }

  [[noreturn]] void refuse_split() const {
    std::set<std::string> splits = documents_.all_splits();
    for (const auto& folder : tree_.split_folders) splits.insert(folder.second);
    if (splits.contains(std::string(split_called(plan_.split)))) {
      throw BadData(cat(tree_.root.string(), ": no images are known to be in the split '",
                        plan_.split, "'; write the names of its images into ", plan_.split,
                        ".txt, a line for each"));
    }
    throw BadData(
        cat(tree_.root.string(), ": there is no such split as '", plan_.split, "'; ",
            splits.empty() ? "leave out " + option_name("split") : "it has " + join(splits)));
  }

  /// For the formats in which each file makes a record: narrows those to the split's, by its list
  /// if their folders do not.
  void finish() {
    std::erase_if(plan_.left_out, [&](const fs::path& path) {
      return std::ranges::none_of(plan_.files,
                                  [&](const fs::path& root) { return lies_within(path, root); });
    });
    if (plan_.split == kAllSplits) return;
    const auto is_of_the_split = [&](const SplitTree::Folder& folder) {
      return folder.rank > 0 && lies_within(folder.listing->path, plan_.files[0]);
    };
    const bool has_own_folder = std::ranges::any_of(tree_.folders, is_of_the_split) ||
                                names_split(plan_.files[0].filename().native(), plan_.split);
    if (has_own_folder && !plan_.split.empty()) return;
    const fs::path list =
        documents_.list_of_split(plan_.format == "masks" || !request_.options.masks.empty());
    const std::string above =
        path_within(plan_.files[0], request_.path.parent_path().parent_path());
    if (list.empty() && !plan_.split.empty() && !names_split(above, plan_.split)) refuse_split();
    if (list.empty()) return;
    plan_.lists = {list};
    plan_.listed = {plan_.files[0], FileRule::Match::Tail};
    const std::string first = content_of_file(request_, list).lines.at(0);
    const WantedFile any = [](const Listing::Entry& /*file*/) { return true; };
    if (first.find_first_of("/\\") == first.npos && !files_.list(plan_.files[0]).folders.empty() &&
        files_.companions(plan_.listed, words(first)[0], {}, any).empty())
      plan_.listed.match = FileRule::Match::Name;
    plan_.inferred.push_back(
        cat("The split's images are those in ", list.string(), " (", option_name("split"), ")"));
  }

  const PackRequest& request_;
  FileIndex& files_ = request_.files;
  SourcePlan& plan_;
  /// The folders are classes whatever else is there.
  bool is_plain_ = request_.options.format == "folder" || request_.options.format == "archive";
  SplitTree tree_;
  Folders all_ = tree_.listings();
  Documents documents_;
  Pairing captions_;
};

}  // namespace

void plan_folder(const PackRequest& request, const fs::path& folder, SourcePlan& plan) {
  const FileIndex& files = request.files;
  if (allows(request, "lmdb") &&
      (files.is_file(folder / "data.mdb") || files.is_file(folder / kManifestName))) {
    plan_file(request, {folder, "lmdb"}, plan);
  } else if (allows(request, "export") && files.is_file(folder / kExportedSchema) &&
             files.is_file(folder / kExportedRows)) {
    plan.format = "export";
    plan.files = {folder / kExportedRows};
  } else if (plan.split.find('/') != plan.split.npos &&
             files.is_folder(whole_path(folder / plan.split))) {
    const fs::path own = whole_path(folder / plan.split);
    plan.split = own.filename();
    FolderProbe(request, own.parent_path(), plan).run();
  } else {
    FolderProbe(request, folder, plan).run();
  }
}

}  // namespace stoker
