#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/error.h"
#include "stoker/ranks.h"

#pragma GCC visibility push(default)
namespace stoker {

struct WriterOptions {
  /// Replace an existing file, at the moment of commit.
  bool overwrite = false;
  /// Store a seek index beside each JPEG that can have one.
  bool index = true;
  /// Rewrite progressive and arithmetic JPEGs as baseline, so that they can be indexed. The pixels
  /// stay the same; the bytes do not.
  bool baseline = false;
  /// Lossy: shrink images whose longer side exceeds this, with their annotations. 0: never.
  int max_side = 0;
  /// Lossy: store every image as a JPEG of this quality, 1 to 100. 0: only shrunk images are
  /// encoded again, JPEGs at quality 90 and others as PNG.
  int quality = 0;
};

enum class OutputLayout : std::uint8_t {
  Stoker,
  /// Pickled (bytes, label) pairs, as the Python readers descended from Efficient-PyTorch expect.
  Pickle,
};

struct PackProgress {
  /// Records written or skipped.
  std::size_t done = 0;
  /// 0 while unknown.
  std::size_t total = 0;
  std::uint64_t bytes = 0;
};

struct PackOptions {
  /// One of source_formats(). Empty: detect it.
  std::string format{};
  /// The folder that image paths are relative to. Empty: the source's own.
  std::filesystem::path images{};
  /// The folder of segmentation masks, named as the images are.
  std::filesystem::path masks{};
  std::string split{};
  /// For a list file, or a database of (image, numbers): the names of the values that repeat.
  std::vector<std::string> columns{};
  /// For a table: pairs such as "image=Foto", which give a column another name. "_=Notes" drops
  /// one.
  std::vector<std::string> map{};
  /// For a table: "xyxy", "xywh" or "cxcywh", in pixels, or with an "n" after it as fractions.
  std::string box_format{};
  /// For a CSV file: "." or ",". Empty: detect it.
  std::string decimal{};
  /// Fixes the class list: a text file with a name per line, or a dataset.
  std::filesystem::path classes{};
  /// Skip reports each bad record as a warning and goes on.
  OnError on_error = OnError::Fail;
  /// Threads that read and check images. 0: the caller's. Unset: one per usable CPU.
  std::optional<int> workers{};
  OutputLayout layout = OutputLayout::Stoker;
  /// Store the records in a mixed order, always the same one, as block order needs. While it runs,
  /// this takes twice the space.
  bool shuffle = false;
  /// Pack only one of `world_size` contiguous parts. If `output` is a folder, or ends in a slash,
  /// the part gets a name in it.
  Ranks shard{};
  /// Reuse the records of an interrupted pack whose source files have not changed, and keep what
  /// this one has done if it fails too.
  bool resume = false;
  WriterOptions writer{};
  /// Called on the caller's thread after each record. An exception from it abandons the pack;
  /// Interrupted leaves the work so far for `resume`.
  std::function<void(const PackProgress&)> on_progress{};
  WarningHandler on_warning{};
};

std::vector<std::string> source_formats();

}  // namespace stoker
#pragma GCC visibility pop
