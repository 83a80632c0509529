#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stoker/array.h"

namespace stoker::fuzz {

/// One parser under libFuzzer. `run` may throw DataError or UsageError, which are right answers.
struct Target {
  std::string_view name;
  void (*run)(ByteSpan input);
  std::vector<Bytes> (*seeds)();
};

inline std::vector<Bytes> as_seeds(const std::vector<std::string>& texts) {
  std::vector<Bytes> seeds;
  for (const std::string& text : texts) seeds.emplace_back(text.begin(), text.end());
  return seeds;
}

Target raster_target();
std::vector<Target> arrow_targets();
std::vector<Target> data_targets();
std::vector<Target> jpeg_targets();
std::vector<Target> storage_targets();
std::vector<Target> text_targets();
std::vector<Target> tiles_targets();

}  // namespace stoker::fuzz
