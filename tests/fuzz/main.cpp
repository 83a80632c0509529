// One program for all targets. STOKER_FUZZ_TARGET names one, and its seeds are written into the
// folder that is the last argument. Without that variable, it lists the targets.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/bytes.h"
#include "targets.h"

namespace {

void (*chosen)(stoker::ByteSpan) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace stoker::fuzz;
  std::vector<Target> all = data_targets();
  std::ranges::copy(arrow_targets(), std::back_inserter(all));
  std::ranges::copy(storage_targets(), std::back_inserter(all));
  std::ranges::copy(text_targets(), std::back_inserter(all));
  std::ranges::copy(tiles_targets(), std::back_inserter(all));
  std::ranges::copy(jpeg_targets(), std::back_inserter(all));
  all.push_back(raster_target());
  const char* name = std::getenv("STOKER_FUZZ_TARGET");
  const auto target = std::ranges::find(all, name != nullptr ? name : "", &Target::name);
  if (target == all.end()) {
    for (const Target& one : all) std::cout << one.name << '\n';
    std::exit(name == nullptr ? 0 : 2);
  }
  chosen = target->run;
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!is_directory(corpus)) return 0;
  int number = 0;
  for (const stoker::Bytes& seed : target->seeds()) {
    std::ofstream(corpus / ("seed-" + std::to_string(number++)), std::ios::binary)
        << stoker::text_of(seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen({data, size});
  } catch (const stoker::DataError&) {
    return 0;
  } catch (const stoker::UsageError&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
