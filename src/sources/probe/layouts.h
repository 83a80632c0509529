#pragma once

// The first half of a probe: the format, the files of the split, and how those are paired.

#include "sources/probe/content.h"
#include "sources/probe/split_tree.h"

namespace stoker {

/// Each of these is given a plan with the source and the split, and fills in what it can.
void plan_file(const PackRequest& request, const Content& file, SourcePlan& plan);
void plan_folder(const PackRequest& request, const fs::path& folder, SourcePlan& plan);
void plan_yolo_config(const PackRequest& request, const fs::path& config, SourcePlan& plan);
/// For a file that lists images, or a database whose records hold lists of values.
void plan_values(const PackRequest& request, const Content& file, SourcePlan& plan);
/// Returns false unless the path is a Parquet or an Arrow file, or a folder that is made of those.
bool plan_arrow_files(const PackRequest& request, const SplitTree* tree, SourcePlan& plan);

/// Returns false unless the source is made of videos or frames, or is LeRobot's or DOTA's.
bool plan_own_layout(const PackRequest& request, SourcePlan& plan);
/// Returns false unless the folder is made of idx files, of CIFAR's batches or of RecordIO.
bool plan_binary_files(const PackRequest& request, const SplitTree& tree, SourcePlan& plan);
/// If the plan has such files, this finds their labels and classes.
void plan_binary_file(const PackRequest& request, SourcePlan& plan);
/// For the formats that have a file for each image. `sample` has some of those files.
void plan_annotation_files(const PackRequest& request, const SplitTree& tree,
                           const std::vector<fs::path>& sample, SourcePlan& plan);
/// For images whose only annotations are their folders' names. `holders` are the folders with them.
/// Returns the number of classes that have images.
std::size_t plan_class_folders(const PackRequest& request, const SplitTree& tree,
                               const Folders& holders, SourcePlan& plan);
/// The folders in a folder of classes that are none: they hold datasets, or annotations.
std::vector<fs::path> folders_of_no_class(const PackRequest& request, const fs::path& root);

/// Whether --format names this format, or none.
inline bool allows(const PackRequest& request, std::string_view format) {
  return request.options.format.empty() || request.options.format == format;
}
/// A command or a call that packs this source, with that option if there is one.
std::string command_for(const fs::path& source, const std::string& option = "");
/// Throws the UsageError for a source that has these splits, of which none was chosen.
[[noreturn]] void refuse_to_mix(const fs::path& source, const std::set<std::string>& splits);

}  // namespace stoker
