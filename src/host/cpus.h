#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace stoker {

/// The CPUs that fall to this process: those of its affinity mask, divided among the ranks that
/// share them, and at most its part of the cgroup's quota. At least 1. `world_size` is the number
/// of ranks that the caller knows of, for where no launcher has said it.
int cpus_of_this_rank(int world_size = 1);

/// The bytes of memory that the machine or the cgroup has, divided among the ranks in the same way.
std::uint64_t memory_of_this_rank(int world_size = 1);

/// The CPUs of a process that may run on `allowed` CPUs. `root` stands for "/".
int cpus_of_rank(int allowed, const std::filesystem::path& root, int world_size = 1);

/// The tightest CPU quota on this process's cgroup (v1 or v2) and its visible ancestors, rounded
/// up. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

/// The same for its memory, in bytes.
std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& root);

}  // namespace stoker
