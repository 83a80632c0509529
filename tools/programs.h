#pragma once

namespace stoker::cli {

/// Each is a whole program: it may set the process's signal handlers, and returns the exit status.
int folder2lmdb_main(int argc, char** argv);
int stoker_main(int argc, char** argv);

}  // namespace stoker::cli
