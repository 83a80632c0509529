#pragma once

#include "stoker/pack_options.h"

namespace stoker::cli {

/// Each is a whole program: it may set the process's signal handlers, and returns the exit status.
int stoker_main(int argc, char** argv);
/// Without `open_arrow_file`, it hands such files over to the Python package.
int folder2lmdb_main(int argc, char** argv, const ArrowFileOpener& open_arrow_file = {});

}  // namespace stoker::cli
