#pragma once

#pragma GCC visibility push(default)
namespace stoker {

/// One process among those that share each epoch. The default is a process on its own, whatever
/// launched it.
struct Ranks {
  int rank = 0;
  int world_size = 1;

  /// From the variables of torchrun, Open MPI, MPICH, Intel MPI or Slurm's srun. Without them it
  /// is the default.
  static Ranks from_environment();
  /// This process's number on its node by the same variables, which is its GPU; 0 without them.
  static int local_rank();
};

}  // namespace stoker
#pragma GCC visibility pop
