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
#include "stoker/pack_options.h"
#include "stoker/plan.h"
#include "stoker/schema.h"
#include "stoker/writer.h"

#pragma GCC visibility push(default)
namespace stoker {

/// What pack() has written.
struct PackSummary {
  std::filesystem::path output{};
  /// Names the source's format, as it was given or detected.
  std::string format{};
  Schema schema{};
  /// This is the plan that was followed, with what was inferred about the source.
  SourcePlan plan{};
  /// These count the records that were written, and the bad ones that were left out.
  std::size_t records = 0;
  std::size_t skipped = 0;
  /// Counts the records that were taken over from an interrupted pack.
  std::size_t resumed = 0;
  /// Counts the records whose JPEG is stored as coefficient tiles, or has a seek index.
  std::size_t indexed = 0;
  std::size_t boxes = 0;
  std::uint64_t file_bytes = 0;
  /// This many records had the label of a class that was not to be kept.
  std::size_t left_out = 0;
  /// This many records would load faster with WriterOptions::fast. They take about `slowdown` times
  /// as long as they would then, for a crop of a good part of each image.
  std::size_t slow = 0;
  double slowdown = 1;
  /// If the source is a folder or an archive that is not packed in shards, these count its files:
  /// those that the records were made from, and all others but those of other splits. The most
  /// frequent kind comes first.
  std::vector<FileKind> read{};
  std::vector<FileKind> unread{};
};

/// Infers how to read `source`, and writes nothing. It throws what pack() would throw before its
/// first record.
SourcePlan probe(const std::filesystem::path& source, const PackOptions& options = {});
/// Checks a plan that was edited against its source, and renews its survey.
SourcePlan probe(const SourcePlan& plan, const PackOptions& options = {});

/// Packs `source`, which may be a saved plan, into a new dataset at `output`. The file is the same
/// for any number of workers. If it throws, `output` is as it was before. A shard that is
/// already finished is left as it is, if its source, its plan and its options are unchanged.
PackSummary pack(const std::filesystem::path& source, const std::filesystem::path& output,
                 const PackOptions& options = {});

/// Packs the source as the plan says. An option that a plan settles, such as the split, is refused.
PackSummary pack(const SourcePlan& plan, const std::filesystem::path& output,
                 const PackOptions& options = {});

/// Packs the rows of a stream in Arrow's C interface, as pack() does those of a Parquet file. It
/// takes the stream over, and releases it. The stream is read once, so its first 128 MiB settle the
/// fields and the classes, and a later row that has others is an error.
PackSummary pack_arrow(ArrowArrayStream* stream, const std::filesystem::path& output,
                       const PackOptions& options = {});

}  // namespace stoker
#pragma GCC visibility pop
