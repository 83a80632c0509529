#pragma once

#include "sources/source.h"

namespace stoker {

extern const SourceFormat kArchiveFormat;
extern const SourceFormat kArrowFormat;
extern const SourceFormat kCocoFormat;
extern const SourceFormat kCvatFormat;
extern const SourceFormat kExportFormat;
extern const SourceFormat kFolderFormat;
extern const SourceFormat kLabelMeFormat;
extern const SourceFormat kListFormat;
extern const SourceFormat kLmdbFormat;
extern const SourceFormat kMasksFormat;
extern const SourceFormat kParquetFormat;
extern const SourceFormat kRetinaFaceFormat;
extern const SourceFormat kTableFormat;
extern const SourceFormat kVocFormat;
extern const SourceFormat kWebDatasetFormat;
extern const SourceFormat kWiderFormat;
extern const SourceFormat kYoloFormat;

/// These are for rows that a program gives.
extern const SourceFormat kGivenArrowFormat;
extern const SourceFormat kPythonFormat;

}  // namespace stoker
