#pragma once

/// Counts what a dataset holds, and finds the records that deserve a look.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/dataset.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The options of stats().
struct StatsOptions {
  /// If it is set, records whose image is also in this dataset are a problem.
  std::optional<Dataset> against{};
  /// This many threads read records. With 0, the caller's thread does. If it is unset, there is
  /// one for each CPU.
  std::optional<int> workers{};
  /// If it is set, it is called on the caller's thread as records are read, those of `against`
  /// included. An exception from it ends the work.
  std::function<void(std::size_t done, std::size_t total)> on_progress{};
};

/// Says how often something occurs, such as a class or a format.
struct NamedCount {
  std::string name{};
  std::uint64_t count = 0;

  bool operator==(const NamedCount&) const = default;
};

/// Counts the values from `low` up to, but without, `high`.
struct HistogramBin {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  std::uint64_t count = 0;

  bool operator==(const HistogramBin&) const = default;
};

/// Says how much of the segmentation masks has one value.
struct MaskValueCount {
  std::uint32_t value = 0;
  std::uint64_t pixels = 0;
  std::uint64_t records = 0;

  bool operator==(const MaskValueCount&) const = default;
};

/// Lists the records of which one thing is true, such as that they have a reversed box.
struct Finding {
  struct Example {
    std::size_t index = 0;
    std::string key{};
    /// Says what was seen in this record, such as the box. It may be empty.
    std::string detail{};
    /// If one of the record's boxes is the cause, this is the number of the first such.
    std::optional<std::size_t> box{};
  };

  /// This is a name for programs, such as "duplicates". docs/stats.md lists them all.
  std::string kind{};
  /// Says what is true of each record, and what to do about it.
  std::string message{};
  /// Holds the number of every such record, in rising order.
  std::vector<std::size_t> indices{};
  /// Where the records are copies, this holds the number of each one's original. Otherwise it is
  /// empty. For the kind "leaks", the numbers are those of StatsOptions::against.
  std::vector<std::size_t> originals{};
  /// Describes the first few of the records.
  std::vector<Example> examples{};
};

/// What stats() found. Damaged records count only in `records`.
struct DatasetStats {
  std::uint64_t records = 0;
  std::uint64_t boxes = 0;
  /// Counts the boxes of each class, in the order of the classes. In a dataset without boxes it
  /// counts records: those with that label, or else those whose segmentation has that class.
  std::vector<NamedCount> class_counts{};
  /// These count the images by their format, such as "PNG, uint8 in 4 channels", and by their
  /// upright size, such as "640x480". The commonest comes first.
  std::vector<NamedCount> image_formats{};
  std::vector<NamedCount> image_sizes{};
  /// Each bin of these three is twice as wide as the one before. They count the images by their
  /// shorter side, the boxes by the square root of their area, and the records by their boxes.
  std::vector<HistogramBin> image_sides{};
  std::vector<HistogramBin> box_sides{};
  std::vector<HistogramBin> boxes_per_record{};
  /// The values are in rising order.
  std::vector<MaskValueCount> mask_values{};
  /// A problem is likely to be a mistake in the data. The list is empty for a clean dataset.
  std::vector<Finding> problems{};
  /// A note is worth knowing but often meant, such as an image without objects.
  std::vector<Finding> notes{};
};

/// Reads every record once, and checks its checksum. It decodes no image, unless it has to compare
/// tiles with the files of `against`. A damaged record is a problem, but one in `against` throws
/// DataError.
DatasetStats stats(const Dataset& dataset, const StatsOptions& options = {});

}  // namespace stoker
#pragma GCC visibility pop
