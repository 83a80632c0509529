#include "host/cpus.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "base/scratch.h"
#include "host/launcher.h"
#include "text/text.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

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

/// The number of CPUs in a list such as "0-11,48-59".
int cpus_in_list(std::string_view list) {
  std::int64_t count = 0;
  for (const std::string_view range : words(trim(list), ",")) {
    const auto ends = split(range, '-');
    count += parse_integer(ends.back()).value_or(0) - parse_integer(ends.front()).value_or(0) + 1;
  }
  return static_cast<int>(count);
}

/// One line of a process's status, without its name. Empty if it cannot be read.
std::string status_of(const fs::path& process, std::string_view name) {
  for (const std::string& line : lines_of(process / "status")) {
    if (line.starts_with(name)) return std::string(trim(line.substr(name.size())));
  }
  return {};
}

bool has_variable(const fs::path& process, std::string_view name) {
  std::ifstream environment(process / "environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name) && entry[name.size()] == '=') return true;
  }
  return false;
}

/// The CPUs that the launcher had to give to its ranks. It is the nearest ancestor that was not
/// started with `variable`, since a wrapper script in between has the rank's own CPUs. 0: unknown.
int cpus_of_launcher(const fs::path& root, std::string_view variable) {
  fs::path process = root / "proc/self";
  do {
    const std::string parent = status_of(process, "PPid:");
    if (parent.empty()) return 0;
    process = root / "proc" / parent;
  } while (has_variable(process, variable));
  return cpus_in_list(status_of(process, "Cpus_allowed_list:"));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const fs::path& root) {
  return tightest_limit(root, "cpu", quota_in);
}

std::optional<std::uint64_t> cgroup_memory_limit(const fs::path& root) {
  return tightest_limit(root, "memory", memory_limit_in);
}

int cpus_of_rank(int allowed, const fs::path& root, int world_size) {
  const LocalRanks ranks = local_ranks(world_size, root);
  int cpus = allowed;
  if (ranks.count > 1) {
    // Bound or not, the ranks together have what their launcher had. A launcher that is itself held
    // to fewer CPUs than one rank, or cannot be seen, has the whole machine to give.
    int of_all_ranks = cpus_of_launcher(root, ranks.variable);
    if (of_all_ranks < allowed)
      of_all_ranks = std::max(static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), allowed);
    cpus = std::min(allowed, std::max(of_all_ranks / ranks.count, ranks.cpus_each.value_or(0)));
  }
  if (const auto quota = cgroup_cpu_quota(root)) cpus = std::min(cpus, *quota / ranks.count);
  return std::max(cpus, 1);
}

std::uint64_t memory_of_this_rank(int world_size) {
  const auto machine = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(machine, cgroup_memory_limit("/").value_or(machine)) /
         local_ranks(world_size, "/").count;
}

int cpus_of_this_rank(int world_size) {
  std::array<cpu_set_t, 8> mask{};  // one set holds only 1,024 CPUs
  const bool known = sched_getaffinity(0, sizeof mask, mask.data()) == 0;
  return cpus_of_rank(known ? CPU_COUNT_S(sizeof mask, mask.data()) : 1, "/", world_size);
}

}  // namespace stoker
