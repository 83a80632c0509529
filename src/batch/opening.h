#pragma once

#include "batch/batch_spec.h"
#include "store/record_format.h"

namespace stoker {

/// Opens a record's image and layers, and gives the sample the annotations that the batch needs. It
/// decodes no pixel of a JPEG or of tiles, and reads none of a record's pieces. The view must last
/// as long as the sample is in use.
void open_sample(const RecordView& view, const BatchSpec& spec, WorkingSample& sample);

}  // namespace stoker
