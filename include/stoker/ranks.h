#pragma once

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

/// One process among those that share each epoch. The default is a process on its own, whatever
/// launched it.
struct Ranks {
  int rank = 0;
  int world_size = 1;

  /// Reads the environment variables of torchrun, Open MPI, MPICH, Intel MPI or Slurm's srun.
  /// Without them it returns the default.
  static Ranks from_environment();
  /// Returns this process's number on its node, which is also the number of its GPU. It reads the
  /// same launchers' variables, and returns 0 without them.
  static int local_rank();
};

}  // namespace stoker
#pragma GCC visibility pop
