#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/errors.h"
#include "stoker/order.h"

namespace stoker {
namespace {

struct Launcher {
  const char* rank;
  const char* world_size;
  const char* local_rank;
};

/// The innermost first: torchrun and mpirun often run inside a Slurm job. A batch script itself has
/// SLURM_NTASKS too, so only the step's count shows that srun started this process.
constexpr std::array<Launcher, 3> kLaunchers{{
    {"RANK", "WORLD_SIZE", "LOCAL_RANK"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
}};

const Launcher* find_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    if (std::getenv(launcher.rank) != nullptr && std::getenv(launcher.world_size) != nullptr)
      return &launcher;
  }
  return nullptr;
}

int variable(const char* name) {
  const char* text = std::getenv(name);
  int value = 0;
  if (text == nullptr) return 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
  if (error != std::errc() || *end != 0 || value < 0) {
    throw UsageError(cat("the variable ", name, " is '", text, "'; set it to a whole number"));
  }
  return value;
}

}  // namespace

Ranks Ranks::from_environment() {
  const Launcher* launcher = find_launcher();
  if (launcher == nullptr) return {};
  const Ranks ranks{variable(launcher->rank), variable(launcher->world_size)};
  if (ranks.rank >= ranks.world_size)
    throw UsageError(cat("the variable ", launcher->rank, " must be below ", launcher->world_size));
  return ranks;
}

int Ranks::local_rank() {
  const Launcher* launcher = find_launcher();
  return launcher == nullptr ? 0 : variable(launcher->local_rank);
}

}  // namespace stoker
