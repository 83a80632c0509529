#pragma once

// The readers that are no tables. A new one is a file in this folder, a line in source.cpp, and a
// test of its content in probe/content.cpp.

#include "sources/source.h"

namespace stoker {

std::unique_ptr<Source> open_coco(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_cvat(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_decoded(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_dota(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_export(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_folder(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_frame_files(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_labelme(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_lmdb(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_retinaface(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_voc(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_wider(const PackRequest& request, SourcePlan plan);
std::unique_ptr<Source> open_yolo(const PackRequest& request, SourcePlan plan);

/// The names of the companions that are no fields of the same name.
constexpr const char* kAnnotations = "annotations";
constexpr const char* kCaptions = "text";
/// `stoker export` writes these.
constexpr const char* kExportedRows = "metadata.jsonl";
constexpr const char* kExportedSchema = ".stoker-schema.json";

/// Where JDE has the labels of an image, or an empty path.
fs::path jde_labels_of(const fs::path& image);
/// The caption in a text file, or under a usual key of a JSON file.
std::optional<std::string> read_caption(const FileIndex& files, const fs::path& path);

}  // namespace stoker
