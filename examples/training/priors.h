#pragma once

// SSD's prior boxes. All boxes here are x1, y1, x2, y2.

#include <stoker/stoker.h>

#include <array>
#include <span>
#include <vector>

namespace example {

using Box = std::array<double, 4>;

double overlap(const Box& a, const Box& b);

struct Detection {
  std::int64_t label;
  double score;
  Box box;
};

class Priors {
 public:
  static constexpr std::array<int, 3> kStrides{8, 16, 32};
  static constexpr int kPerCell = 4;

  /// For square images of this side. They run over strides, rows, columns and shapes.
  explicit Priors(int side);

  /// A step that gives each prior its target, in the loader's workers: "prior_labels", where 0 is
  /// the background, and "prior_offsets".
  stoker::steps::Custom matching_step() const;
  /// `output` has four offsets and then each class's probability, background first, per prior.
  std::vector<Detection> detect(std::span<const float> output) const;

 private:
  void match(stoker::Sample& sample) const;

  int side_;
  std::vector<Box> boxes_;
};

}  // namespace example
