// Finding the formats that have a layout of their own: sequences of all kinds, and DOTA.

#include "base/errors.h"
#include "base/wording.h"
#include "sources/formats/decoded.h"
#include "sources/formats/formats.h"
#include "sources/probe/layouts.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

/// Whether `holds` for the folder, or for one of the first few on each level below it.
bool is_found_in(FileIndex& files, const fs::path& folder, int levels,
                 const std::function<bool(const Listing&)>& holds) {
  bool found = false;
  problem_in([&] {
    const Listing& listing = files.list(folder);
    found = holds(listing);
    if (levels == 0 || listing.images > 0) return;
    for (std::size_t i = 0; !found && i < std::min<std::size_t>(listing.folders.size(), 2); ++i)
      found = is_found_in(files, folder / listing.folders[i], levels - 1, holds);
  });
  return found;
}

bool holds_videos(const Listing& folder) {
  return std::ranges::any_of(folder.files, has_video_extension, &Listing::Entry::name);
}

/// The folder of DOTA's labels in this one, or an empty path.
fs::path dota_labels_in(const PackRequest& request, const fs::path& folder) {
  if (!request.files.is_folder(folder / "images") && request.options.images.empty()) return {};
  std::vector<fs::path> found;
  for (const std::string& name : request.files.list(folder).folders) {
    if (name.starts_with("labelTxt") || name == "annfiles" ||
        (name == "labels" && request.options.format == "dota"))
      found.push_back(folder / name);
  }
  if (found.size() > 1) {
    throw BadData(cat(folder.string(), ": it has several versions of its labels; pack one with ",
                      command_for(found[0]), " or ", command_for(found[1])));
  }
  return found.empty() ? fs::path() : found[0];
}

std::string format_of_folder(const PackRequest& request, const fs::path& folder) {
  FileIndex& files = request.files;
  const auto is_mot = [&](const Listing& one) {
    return files.is_folder(one.path / "img1") &&
           (files.is_file(one.path / "seqinfo.ini") || files.is_file(one.path / "gt" / "gt.txt"));
  };
  if (is_among(request.options.format, "videos frames mot")) return request.options.format;
  if (allows(request, "dota") && !dota_labels_in(request, folder).empty()) return "dota";
  if (!request.options.format.empty()) return "";
  if (is_found_in(files, folder, 1, is_mot)) return "mot";
  if (!is_found_in(files, folder, 2, holds_videos)) return "";
  const auto all = files.folders_below(folder);
  return std::ranges::any_of(all, [](const Listing* one) { return one->images > 0; }) ? ""
                                                                                      : "videos";
}

void refuse_unread_labels(const PackRequest& request, const fs::path& root) {
  const Listing& listing = request.files.list(root);
  if (!request.options.format.empty()) return;
  const bool has_classes = listing.folders.size() > 1 && !holds_videos(listing);
  for (const Listing::Entry& file : listing.files) {
    if (has_classes || !is_among(extension_of(file.name), ".csv .tsv .json .jsonl")) continue;
    throw BadData(
        cat((root / file.name).string(),
            ": it may hold the videos' labels; pack a list with a path and a label on each "
            "line, or the videos alone with ",
            option_with("format", "videos")));
  }
}

bool plan_own_folder(const PackRequest& request, const fs::path& root, SourcePlan& plan) {
  FileIndex& files = request.files;
  if (const fs::path info = root / "meta" / "info.json";
      allows(request, "lerobot") && files.is_file(info) &&
      files.text(info).find("codebase_version") != std::string::npos) {
    plan.format = "lerobot";
    plan.files = {root};
    return true;
  }
  if (allows(request, "dota") && root.filename().native().starts_with("labelTxt")) {
    plan.format = "dota";
    plan.files = {root};
    return true;
  }
  std::set<std::string> splits;
  std::vector<fs::path> taken;
  for (const std::string& name : files.list(root).folders) {
    if (split_called(name).empty() && name != plan.split) continue;
    splits.insert(name);
    if (!leaves_out(plan.split, name)) taken.push_back(root / name);
  }
  if (splits.empty()) taken = {root};
  std::string format;
  for (auto folder = taken.rbegin(); format.empty() && folder != taken.rend(); ++folder)
    format = format_of_folder(request, *folder);
  if (format.empty()) return false;
  if (plan.split.empty() && splits.size() > 1) refuse_to_mix(request.path, splits);
  if (splits.empty() && !plan.split.empty() && plan.split != kAllSplits &&
      !is_same_split(plan.split, root.filename().native()))
    throw BadData(cat(root.string(), ": it has no splits; leave out ", option_name("split")));
  plan.format = format;
  for (const fs::path& folder : taken) {
    if (format == "videos") refuse_unread_labels(request, folder);
    const fs::path own = format == "dota" ? dota_labels_in(request, folder) : folder;
    if (!own.empty()) plan.files.push_back(own);
  }
  return true;
}

bool plan_own_file(const PackRequest& request, SourcePlan& plan) {
  FileIndex& files = request.files;
  const fs::path& path = request.path;
  if (allows(request, "videos") && has_video_extension(path.native())) {
    plan.format = "videos";
    plan.files = {path};
    return true;
  }
  const bool is_asked_for = is_among(request.options.format, "videos frames jde");
  if (!is_asked_for && (!request.options.format.empty() ||
                        !is_among(extension_of(path.native()), ".txt .csv .train .val .half")))
    return false;
  std::string first;
  problem_in([&] {
    const Content file = content_of_file(request, path);
    if (!file.lines.empty()) first = file.lines[0];
  });
  const auto values = words(first);
  const std::string_view video = video_and_rest(first).first;
  if (values.empty()) return false;
  const std::string named = key_of(!video.empty() ? video : values.size() > 2 ? values[0] : first);
  // Lists often lie beside the folder that their paths start in, or in a folder beside that.
  std::vector<fs::path> roots{path.parent_path(), path.parent_path().parent_path()};
  if (!request.options.images.empty()) roots = {whole_path(request.options.images)};
  for (const fs::path& root : roots) {
    const fs::path own = whole_path(root / named);
    const bool is_last = &root == &roots.back();
    std::string format;
    if (!video.empty() && (files.is_file(own) || (is_last && video.find(' ') == video.npos)))
      format = "videos";
    if (values.size() > 2 && parse_integer(values[1]) && files.is_folder(own)) format = "frames";
    if (files.is_file(own) && files.is_file(jde_labels_of(own))) format = "jde";
    if (is_asked_for && (!format.empty() || is_last)) format = request.options.format;
    if (format.empty()) continue;
    plan.format = format;
    plan.lists = {path};
    plan.images.folder = files.is_file(own) || files.is_folder(own) ? root : roots[0];
    return true;
  }
  return false;
}

}  // namespace

bool plan_own_layout(const PackRequest& request, SourcePlan& plan) {
  const bool found = request.files.is_folder(request.path)
                         ? plan_own_folder(request, request.path, plan)
                         : plan_own_file(request, plan);
  if (found && plan.format == "dota") plan.images.folder = whole_path(request.options.images);
  if (!found && is_among(request.options.format, "videos lerobot frames mot jde dota")) {
    throw BadData(cat(request.path.string(), ": it does not have the layout of ",
                      request.options.format, "; check the path and the split"));
  }
  return found;
}

}  // namespace stoker
