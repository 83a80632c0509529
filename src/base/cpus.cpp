#include "base/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/file.h"
#include "base/scratch.h"
#include "base/text.h"

namespace stoker {
namespace {

std::vector<std::string> lines_of(const fs::path& path) {
  std::ifstream in(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

bool names(std::string_view controllers, std::string_view controller) {
  return std::ranges::count(split(controllers, ','), controller) > 0;
}

std::optional<int> quota_in(const fs::path& folder, bool v2) {
  std::int64_t quota = 0;  // "max" and -1 both mean none
  std::int64_t period = 0;
  if (v2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(divide_up(quota, period));
}

std::optional<fs::path> own_cgroup(const fs::path& root, bool v2, std::string_view controller) {
  for (const std::string& line : lines_of(root / "proc/self/cgroup")) {
    const auto parts = split(line, ':');
    if (parts.size() >= 3 && (v2 ? parts[1].empty() : names(parts[1], controller))) {
      return line.substr(parts[0].size() + parts[1].size() + 2);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> memory_limit_in(const fs::path& folder, bool v2) {
  std::uint64_t limit = 0;  // "max" means none
  std::ifstream(folder / (v2 ? "memory.max" : "memory.limit_in_bytes")) >> limit;
  return limit > 0 ? std::optional(limit) : std::nullopt;
}

template <class T>
std::optional<T> tightest_limit(const fs::path& root, std::string_view controller,
                                std::optional<T> (*limit_in)(const fs::path&, bool)) {
  std::optional<T> tightest;
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    // id parent device root mount-point options... - type source options
    const auto words = split(line, ' ');
    if (words.size() < 10) continue;
    const std::string_view type = words[words.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && names(words.back(), controller))) continue;
    const auto group = own_cgroup(root, v2, controller);
    if (!group) continue;

    fs::path folder = root / fs::path(words[4]).relative_path();
    const auto visit = [&] {
      const auto limit = limit_in(folder, v2);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
    };
    visit();
    for (const fs::path& part : group->lexically_relative(words[3])) {
      if (part == "..") break;
      folder /= part;
      visit();
    }
  }
  return tightest;
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  return tightest_limit(root, "cpu", quota_in);
}

std::optional<std::uint64_t> cgroup_memory_limit(const fs::path& root) {
  return tightest_limit(root, "memory", memory_limit_in);
}

int usable_cpus() {
  std::array<cpu_set_t, 8> mask{};  // one set holds only 1,024 CPUs
  const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  const int allowed = known ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
  return std::min(allowed, cgroup_cpu_quota("/").value_or(allowed));
}

int local_ranks() {
  for (const char* name :
       {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    const std::string_view text = value;  // Slurm writes "4(x2)"
    int count = 0;
    std::from_chars(text.data(), text.data() + text.size(), count);
    if (count > 0) return count;
  }
  return 1;
}

}  // namespace stoker
