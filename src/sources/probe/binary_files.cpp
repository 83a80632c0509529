// Finding the idx files, CIFAR's batches, the RecordIO files or the files of tokens of one split.
#include "base/errors.h"
#include "base/wording.h"
#include "sources/probe/layouts.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::string_view kBinaryFormats =
    "idx cifar10 cifar100 recordio megatron llmc tokens16 tokens32";

std::string split_of_batch(const fs::path& file) {
  const std::string name = file.filename().string();
  if (name.starts_with("t10k")) return "test";
  return name.starts_with("data_batch") ? "train" : std::string(split_called(split_word_in(name)));
}

/// "train-images-idx3-ubyte" has its labels in "train-labels-idx1-ubyte".
void pair_with_labels(const PackRequest& request, SourcePlan& plan) {
  const fs::path& images = plan.files[0];
  std::string name = images.filename().string();
  const std::size_t at = name.rfind("images");
  const std::size_t end = name.find("idx", at);
  if (end == name.npos || end + 4 > name.size()) return;
  FileRule rule{.match = FileRule::Match::Beside, .cut_ending = name.substr(at, end + 4 - at)};
  rule.start = cat("labels", name.substr(at + 6, end - at - 6), "idx1");
  const fs::path labels =
      images.parent_path() / name.replace(at, rule.cut_ending.size(), rule.start);
  if (!request.files.is_file(labels) && request.options.format.empty()) {
    throw BadData(
        cat(labels.string(),
            ": there is no such file for the labels; fetch it, or pack the images alone with ",
            option_with("format", "idx")));
  }
  if (request.files.is_file(labels)) plan.companions[fields::kLabel] = rule;
}

}  // namespace

void plan_binary_file(const PackRequest& request, SourcePlan& plan) {
  if (!is_among(plan.format, kBinaryFormats)) return;
  plan.split_by_folders = false;
  if (plan.format == "idx") pair_with_labels(request, plan);
  const fs::path names = plan.files[0].parent_path() /
                         (plan.format == "cifar10" ? "batches.meta.txt" : "fine_label_names.txt");
  if (plan.format.starts_with("cifar") && request.files.is_file(names)) plan.description = names;
}

bool plan_binary_files(const PackRequest& request, const SplitTree& tree, SourcePlan& plan) {
  const std::string& asked = request.options.format;
  if (asked.empty() ? tree.images > 0 : !is_among(asked, kBinaryFormats)) return false;
  std::map<fs::path, std::string> formats;
  for (const SplitTree::Folder& folder : tree.folders) {
    for (const Listing::Entry& file : folder.listing->files) {
      const bool may_be_one =
          is_among(extension_of(file.name), ".rec .bin") || file.name.find("idx") != file.name.npos;
      const fs::path path = folder.listing->path / file.name;
      // torchvision keeps each file of MNIST's twice, and Kaggle once more in a folder of its name.
      const auto is_a_copy = [&](const auto& one) {
        return plan.format == "idx" &&
               words(one.first.filename().native(), "-.") ==
                   words(file.name.ends_with(".gz") ? without_extension(file.name) : file.name,
                         "-.");
      };
      if (!may_be_one || std::ranges::any_of(formats, is_a_copy)) continue;
      const std::string format = content_of_file(request, path).format;
      if (format == "megatron" && extension_of(file.name) == ".bin")
        continue;  // its index stands for it
      if (is_among(format, kBinaryFormats) && allows(request, format))
        plan.format = formats[path] = format;
    }
  }
  if (formats.empty()) return false;
  std::set<std::string> splits;
  for (const auto& [path, format] : formats) {
    const std::string split = split_of_batch(path);
    if (!split.empty()) splits.insert(split);
    if (!leaves_out(plan.split, split)) plan.files.push_back(path);
  }
  if (plan.split.empty() && splits.size() > 1) refuse_to_mix(request.path, splits);
  if (plan.files.empty())
    throw BadData(cat(tree.root.string(), ": there is no such split as '", plan.split, "'; it has ",
                      join(splits)));
  // Where a split has several files, they differ by a number.
  const auto kind_of = [&](const fs::path& path) {
    std::string name = path.string();
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    return cat(formats[path], plan.split == kAllSplits ? path.parent_path().string() : name);
  };
  for (const fs::path& other : plan.files) {
    if (kind_of(other) == kind_of(plan.files[0])) continue;
    throw BadData(cat(tree.root.string(), ": it holds several datasets; pack one with ",
                      command_for(plan.files[0]), " or ", command_for(other)));
  }
  plan.format = formats[plan.files[0]];
  plan_binary_file(request, plan);
  return true;
}

}  // namespace stoker
