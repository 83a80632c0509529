#pragma once

#include "stoker/doctor.h"

namespace stoker {

MachineInfo inspect_machine(const std::filesystem::path& dataset_file);

}  // namespace stoker
