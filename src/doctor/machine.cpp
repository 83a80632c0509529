#include "doctor/machine.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/errors.h"
#include "io/cpus.h"
#include "io/text.h"

namespace stoker {
namespace {

std::uint64_t available_memory() {
  std::ifstream facts("/proc/meminfo");
  std::uint64_t kib = 0;
  for (std::string word; facts >> word && word != "MemAvailable:";) {
  }
  facts >> kib;
  return std::min(kib * 1024, cgroup_memory_limit("/").value_or(UINT64_MAX));
}

/// That of the mount with the longest path above the file.
std::string file_system_of(const std::filesystem::path& file) {
  std::error_code unreadable;
  const std::string path = std::filesystem::weakly_canonical(file, unreadable).string() + "/";
  std::ifstream mounts("/proc/self/mounts");
  std::string type = "unknown";
  std::size_t longest = 0;
  for (std::string line; std::getline(mounts, line);) {
    const auto parts = words(line);
    if (parts.size() < 3) continue;
    std::string folder(parts[1]);
    for (std::size_t at = 0; (at = folder.find("\\040", at)) != std::string::npos;)
      folder.replace(at, 4, " ");
    if (folder.size() < longest || !path.starts_with(folder == "/" ? folder : folder + "/"))
      continue;
    longest = folder.size();
    type = parts[2];
  }
  return type;
}

/// Asks NVML, which comes with the driver. That makes no CUDA context.
std::vector<GpuInfo> find_gpus() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto call = [&](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  };
  std::vector<GpuInfo> gpus;
  if (library == nullptr || !call("nvmlInit_v2")) return gpus;
  unsigned count = 0;
  call("nvmlDeviceGetCount_v2", &count);
  for (unsigned i = 0; i < count; ++i) {
    void* device = nullptr;
    if (!call("nvmlDeviceGetHandleByIndex_v2", i, &device)) continue;
    std::array<char, 97> name{};
    std::array<std::uint64_t, 3> total_free_used{};
    std::array<unsigned, 2> busy{};
    call("nvmlDeviceGetName", device, name.data(), 96U);
    call("nvmlDeviceGetMemoryInfo", device, total_free_used.data());
    const bool known = call("nvmlDeviceGetUtilizationRates", device, busy.data());
    gpus.push_back({name.data(), total_free_used[0], total_free_used[2],
                    known ? static_cast<int>(busy[0]) : -1});
  }
  call("nvmlShutdown");
  return gpus;
}

}  // namespace

MachineInfo inspect_machine(const std::filesystem::path& dataset_file) {
  return {default_workers(), available_memory(), file_system_of(dataset_file), find_gpus()};
}

}  // namespace stoker
