#pragma once

// Reads a dataset on several threads, and gives what there is to know of each record, in order.

#include <compare>
#include <functional>
#include <map>

#include "record/doubts.h"
#include "stoker/dataset.h"

namespace stoker {

/// Equal for records with the same image, or without images, with the same fields beside the label.
struct Digest {
  std::uint64_t hash = 0;
  /// It is 0 for a record with nothing to compare.
  std::uint64_t bytes = 0;

  auto operator<=>(const Digest&) const = default;
};

struct RecordFacts {
  std::size_t index = 0;
  /// Holds the key, the size, the label, and the boxes with their labels.
  Record record{};
  /// If this is not empty, it is the error that reading gave, and only the key may be known.
  std::string damage{};
  Digest digest{};
  /// As DatasetStats::image_formats has it. It is empty without an image.
  std::string format{};
  /// Says why the record loads slowly and what would help, if it does.
  std::string slowness{};
  std::map<std::uint32_t, std::uint64_t> pixels_by_mask_value{};
  std::vector<Doubt> doubts{};
};

struct FactOptions {
  std::size_t workers = 0;
  /// If true, a digest is the same whether or not the image was packed with `fast`.
  bool compare_decoded = false;
};

/// `visit` runs on this thread.
void for_facts_of_each_record(const Dataset& dataset, const FactOptions& options,
                              const std::function<void(const RecordFacts&)>& visit);

}  // namespace stoker
