#pragma once

#include "pack/source.h"

namespace stoker {

extern const SourceFormat kFolderFormat;
extern const SourceFormat kListFormat;

}  // namespace stoker
