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

/// JPEGs of up to three rectangles on grey: red, green and blue by their labels 0 to 2. Each has
/// its box, mask and segmentation value (label + 1), two keypoints that swap on a flip, and the
/// columns "number" (10 times the record's, plus the label), "angle" (30), "pose" ("Left") and
/// "difficult" (1 for blue). Every fourth record has none.
Dataset make_shapes(const fs::path& path, std::size_t count, const WriterOptions& options = {});

/// Matches a callable that throws an E whose message holds all the texts.
template <class E, class... Texts>
auto fails_with(const Texts&... texts) {
  return testing::ThrowsMessage<E>(testing::AllOf(testing::HasSubstr(texts)..., testing::_));
}

}  // namespace stoker::test
