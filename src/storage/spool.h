#pragma once

#include <fstream>
#include <memory>

#include "storage/file.h"

namespace stoker {

/// A file without a name, which grows until it is first read. It is made when it is first needed.
class Spool {
 public:
  /// A failure says that it cannot `purpose` in that folder, and ends with `remedy`.
  Spool(fs::path folder, std::string purpose, std::string remedy)
      : folder_(std::move(folder)), purpose_(std::move(purpose)), remedy_(std::move(remedy)) {}

  std::uint64_t size() const { return size_; }
  void add(ByteSpan bytes);
  /// Opens what it holds by now. It is null if nothing was ever added.
  std::shared_ptr<const File> file();

 private:
  void check(bool holds) const;

  fs::path folder_;
  std::string purpose_;
  std::string remedy_;
  Descriptor fd_;
  std::ofstream out_;
  std::uint64_t size_ = 0;
};

}  // namespace stoker
