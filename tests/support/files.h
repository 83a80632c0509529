#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "stoker/stoker.h"

namespace stoker::test {

namespace fs = std::filesystem;

/// A new folder that goes away with its contents.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }
  /// Makes the folders on the way.
  fs::path write(const fs::path& name, ByteSpan bytes) const;
  fs::path write(const fs::path& name, std::string_view text) const;

 private:
  fs::path path_;
};

/// A folder within STOKER_TEST_DATA, or empty without it.
fs::path real_data(const std::string& name);

/// Inverts a byte of the file, `offset` bytes after the first place where `text` is.
void damage(const fs::path& file, std::string_view text, std::size_t offset);

/// Labelled JPEGs with keys "image-N.jpg" and labels N % 10; their sizes vary.
Dataset make_dataset(const fs::path& path, std::size_t count, const WriterOptions& options = {});

/// Matches a callable that throws an E whose message holds all the texts.
template <class E, class... Texts>
auto fails_with(const Texts&... texts) {
  return testing::ThrowsMessage<E>(testing::AllOf(testing::HasSubstr(texts)..., testing::_));
}

}  // namespace stoker::test
