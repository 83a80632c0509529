#pragma once

/// All of Stoker that needs no LibTorch.

#include <string_view>

#include "stoker/array.h"
#include "stoker/batch.h"
#include "stoker/dataset.h"
#include "stoker/doctor.h"
#include "stoker/error.h"
#include "stoker/image.h"
#include "stoker/loader.h"
#include "stoker/order.h"
#include "stoker/pack.h"
#include "stoker/pipeline.h"
#include "stoker/record.h"
#include "stoker/schema.h"
#include "stoker/steps.h"
#include "stoker/writer.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The library's version, such as "0.1.0".
std::string_view version();

}  // namespace stoker
#pragma GCC visibility pop
