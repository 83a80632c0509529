#pragma once

#include <numeric>

#include "base/bytes.h"
#include "base/hash.h"
#include "sources/source.h"

namespace stoker {

/// The base of the formats whose records are frames. Their sequences can be read in any order, so
/// shards and shuffles take them whole.
class SequenceSource : public Source {
 public:
  using Source::Source;

  std::size_t sequences() const { return lengths_.size(); }
  /// From now on it gives these sequences, in this order. No item may have been read.
  void take(std::vector<std::size_t> numbers) {
    taken_ = std::move(numbers);
    size_ = has_exact_lengths_ ? frames() : 0;
  }
  /// The frames of those that it gives, or an estimate.
  std::size_t frames() const {
    return std::transform_reduce(taken_.begin(), taken_.end(), std::size_t{0}, std::plus(),
                                 [&](std::size_t number) { return lengths_[number]; });
  }
  /// If the source decodes its frames, these are the pictures of a few typical records.
  const std::vector<Record>& specimens() const { return specimens_; }
  std::uint64_t fingerprint() const final { return fingerprint_; }

 protected:
  void add_sequence(std::string_view name, std::size_t length) {
    taken_.push_back(lengths_.size());
    lengths_.push_back(length);
    size_ += has_exact_lengths_ ? length : 0;
    fingerprint_ = hash(bytes_of(name), fingerprint_) | 1;
  }
  /// Adds the label, if any of these sequences has one.
  void declare_label(const auto& all) {
    const auto labelled =
        std::ranges::count_if(all, [](const auto& one) { return one.label.has_value(); });
    if (labelled == 0) return;
    schema_.fields.push_back(Field::label());
    schema_.fields.back().optional = labelled < std::ssize(all);
  }
  /// Adds the fields that give a frame its place.
  void declare_sequence(bool has_times) {
    schema_.sequence = "sequence";
    schema_.fields.push_back(Field::array(schema_.sequence, DType::Int64));
    schema_.fields.push_back(Field::array("frame_index", DType::Int64));
    if (has_times) schema_.fields.push_back(Field::array("timestamp", DType::Float32));
  }

  bool has_exact_lengths_ = true;
  std::vector<std::size_t> taken_;
  std::vector<Record> specimens_;

 private:
  std::vector<std::size_t> lengths_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace stoker
