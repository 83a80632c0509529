#pragma once

// The weights of a resample along one axis, worked out once per image. Each output pixel lays the
// filter's shape over the source, which widens with the shrinking so that nothing aliases. Every
// output has the same number of taps, moved inwards at the edges, so the kernel needs no special
// cases. The weights are 16-bit integers with a fixed sum. A flip only reverses the order of the
// outputs, and chroma upsampling can be folded into the weights, so neither costs a pass over the
// pixels.

#include <cstdint>
#include <vector>

#include "image/plan.h"

namespace stoker {

/// A filter along one axis of one plane: each output pixel is a weighted sum
/// of `count` neighbouring samples.
class Taps {
 public:
  /// The weights of one output pixel add up to one of these. Only the triangle's are unsigned.
  static constexpr std::uint32_t kOne = 65535;
  static constexpr int kSignedOne = 1 << 14;

  /// For a plane with one sample per `reduction` source pixels. The shape is not Nearest.
  void build(const Axis& axis, FilterShape shape, int reduction);
  /// `full` folded with libjpeg's twofold upsampling, for a chroma plane of `length` samples.
  void build_for_chroma(const Taps& full, int length, bool smooth);

  bool is_signed() const { return signed_; }
  int outputs() const { return static_cast<int>(first_.size()); }
  int count() const { return count_; }
  /// The samples that any output uses.
  int begin() const { return begin_; }
  int end() const { return end_; }
  const int* first() const { return first_.data(); }
  /// `count` per output. Each is repeated in both halves of its word, for a quick broadcast.
  const std::uint32_t* weights() const { return weights_.data(); }

 private:
  /// `wanted` is its radius in the source's pixels.
  void build_triangle(const Axis& axis, double wanted, int reduction);
  void build_lobes(const Axis& axis, FilterShape shape, int reduction);
  /// Places each output's taps, and fills `sums_`. `weight_at` takes a distance in samples.
  template <class Shape>
  void add_up_weights(const Axis& axis, int reduction, double radius, Shape weight_at);
  /// Turns `sums_` into weights that add up to `whole`. `lift` must make every sum positive.
  void round_weights(int whole, int lift);
  /// For each output, the sum of the weights of its first `taps` taps.
  float* sums_of(int taps) { return &sums_[taps * first_.size()]; }
  void reset(int outputs, int count);
  void find_range();

  bool signed_ = false;
  int count_ = 0;
  int begin_ = 0;
  int end_ = 0;
  std::vector<int> first_;
  std::vector<std::uint32_t> weights_;
  /// From each output's centre to its first tap.
  std::vector<float> offsets_;
  std::vector<float> sums_;
  std::vector<float> scales_;
  /// For each output, the rounded sum up to one tap, and that tap's weight.
  std::vector<int> rounded_;
  std::vector<std::uint32_t> steps_;
};

}  // namespace stoker
