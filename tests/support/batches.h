#pragma once

#include <thread>

#include "support/files.h"

namespace stoker::test {

/// All that a batch holds, to compare.
using Contents = std::pair<std::vector<std::size_t>, Bytes>;

inline Contents contents(const Batch& batch) {
  const auto pixels = batch.images.values<std::uint8_t>();
  return {batch.indices, Bytes(pixels.begin(), pixels.end())};
}

inline std::vector<Contents> epoch_of(Loader& loader) {
  std::vector<Contents> batches;
  for (const Batch& batch : loader) batches.push_back(contents(batch));
  return batches;
}

template <class Condition>
bool eventually(const Condition& condition) {
  for (int i = 0; i < 30000 && !condition(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

}  // namespace stoker::test
