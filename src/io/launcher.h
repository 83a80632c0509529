#pragma once

// What torchrun, mpirun or srun has told this process through its environment.

#include <optional>
#include <string_view>

namespace stoker {

/// How many ranks were started on this node, and which variable says so.
struct LocalRanks {
  int count = 1;
  std::string_view variable;
  /// The CPUs that the launcher has set aside for each, if it says.
  std::optional<int> cpus_each;
};
LocalRanks local_ranks();

}  // namespace stoker
