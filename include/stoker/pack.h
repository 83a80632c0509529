#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/error.h"
#include "stoker/order.h"
#include "stoker/schema.h"
#include "stoker/writer.h"

#pragma GCC visibility push(default)
namespace stoker {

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

struct PackSummary {
  std::filesystem::path output{};
  /// The source's format, as given or detected.
  std::string format{};
  Schema schema{};
  std::size_t records = 0;
  std::size_t skipped = 0;
  /// Records taken over from an interrupted pack.
  std::size_t resumed = 0;
  /// Records whose JPEG has a seek index.
  std::size_t indexed = 0;
  std::size_t boxes = 0;
  std::uint64_t file_bytes = 0;
};

/// Packs `source` into a new dataset at `output`. The file is the same for any number of workers.
/// If it throws, `output` is as it was before.
PackSummary pack(const std::filesystem::path& source, const std::filesystem::path& output,
                 const PackOptions& options = {});

std::vector<std::string> source_formats();

}  // namespace stoker
#pragma GCC visibility pop
