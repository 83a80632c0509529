#include "io/storage.h"

#include <array>

namespace stoker {
namespace {

/// Local files come last, since any path may be one.
constexpr std::array kBackEnds{&kLocalStorage};

}  // namespace

std::unique_ptr<RandomAccessFile> open_in_storage(const fs::path& path) {
  for (const StorageBackEnd* back_end : kBackEnds) {
    if (back_end->serves(path)) return back_end->open(path);
  }
  throw DataError("no storage serves such a path; check it");
}

}  // namespace stoker
