#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace stoker {

/// The smaller of the affinity mask's size and the cgroup's quota.
int usable_cpus();

/// The tightest CPU quota on this process's cgroup (v1 or v2) and its visible ancestors, rounded
/// up. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

/// The same for its memory, in bytes.
std::optional<std::uint64_t> cgroup_memory_limit(const std::filesystem::path& root);

/// How many ranks the launcher started on this node; 1 without a launcher.
int local_ranks();

}  // namespace stoker
