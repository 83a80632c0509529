#pragma once

#include <cstdint>
#include <deque>

namespace stoker {

/// The numbers from `begin` up to `end`, which is not one of them.
struct ItemRun {
  std::uint64_t begin = 0;
  std::uint64_t end = UINT64_MAX;
};

/// They rise, and none is empty.
using Runs = std::deque<ItemRun>;

inline void append_run(Runs& runs, const ItemRun& run) {
  if (run.begin == run.end) return;
  if (runs.empty() || runs.back().end != run.begin) runs.push_back(run);
  runs.back().end = run.end;
}

inline std::uint64_t take_first(Runs& runs) {
  const std::uint64_t first = runs.front().begin++;
  if (runs.front().begin == runs.front().end) runs.pop_front();
  return first;
}

}  // namespace stoker
