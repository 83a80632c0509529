#pragma once

#include <numbers>

#include "augment/step.h"
#include "image/kernels/warp.h"

namespace stoker {

template <>
struct StepTraits<steps::RandomAffine> {
  using T = steps::RandomAffine;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"degrees", &step.degrees},
            {"translate_x", &step.translate_x},
            {"translate_y", &step.translate_y},
            {"scale", &step.scale},
            {"shear_x", &step.shear_x},
            {"shear_y", &step.shear_y},
            interpolation_of(step),
            {"fill", &step.fill},
            segmentation_fill_of(step),
            {"keep_ratio", &step.keep_ratio}};
  }
  static void check(const T& step) {
    require_for_warp(step.interpolation);
    require_within("degrees", step.degrees, -360, 360);
    require_within("translate_x", step.translate_x, -1, 1);
    require_within("translate_y", step.translate_y, -1, 1);
    require_within("scale", step.scale, 0.01, 100);
    require_within("shear_x", step.shear_x, -85, 85);
    require_within("shear_y", step.shear_y, -85, 85);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double degrees = draw(random, step.degrees);
    const int right = round_even(draw(random, step.translate_x) * sample.width());
    const int down = round_even(draw(random, step.translate_y) * sample.height());
    const double scale = draw(random, step.scale);
    const double shear_x = draw(random, step.shear_x);
    Matrix matrix = turn_scale_shear(degrees, scale, shear_x, draw(random, step.shear_y));
    if (!step.keep_ratio) matrix = Matrix::scale(1, draw(random, step.scale) / scale).then(matrix);
    sample.warp(
        matrix.about(sample.width() / 2.0, sample.height() / 2.0).then(Matrix::shift(right, down)),
        degrees, draw_filter(random, step.interpolation), step.fill);
  }
};

template <>
struct StepTraits<steps::RandomTurnedCrop> : GivesItsSize {
  using T = steps::RandomTurnedCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height},   {"scale", &step.scale},
            {"shift", &step.shift}, {"degrees", &step.degrees}, {"fill", &step.fill}};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0.01, 16);
    require_within("shift", step.shift, 0, 1);
    require_within("degrees", step.degrees, -360, 360);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    // A warp does not antialias, so a resize takes over where it would shrink by more than this.
    constexpr double kMostShrinking = 1.5;
    double shrinking = draw(random, step.scale) * std::min(1.0 * sample.width() / step.width,
                                                           1.0 * sample.height() / step.height);
    if (shrinking > kMostShrinking) {
      sample.resize(std::lround(sample.width() / shrinking),
                    std::lround(sample.height() / shrinking), FilterShape::Bilinear);
      shrinking = 1;
    }
    const auto centre = [&](int length, int side) {
      return length / 2.0 + side * shrinking * random.uniform(-step.shift, step.shift);
    };
    const double x = centre(sample.width(), step.width);
    const double y = centre(sample.height(), step.height);
    const double degrees = draw(random, step.degrees);
    sample.warp(Matrix::shift(-x, -y)
                    .then(turn_scale_shear(degrees, 1 / shrinking, 0, 0))
                    .then(Matrix::shift(step.width / 2.0, step.height / 2.0)),
                degrees, FilterShape::Bilinear, step.fill, Size{step.width, step.height});
  }
};

template <>
struct StepTraits<steps::CornerPerspective> {
  using T = steps::CornerPerspective;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"distortion", &step.distortion},
            {"probability", &step.probability},
            interpolation_of(step),
            {"fill", &step.fill},
            segmentation_fill_of(step)};
  }
  static void check(const T& step) {
    require_for_warp(step.interpolation);
    require_within("distortion", step.distortion, 0, 1);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int right = sample.width() - 1;
    const int bottom = sample.height() - 1;
    const auto inwards = [&](int last, bool from_end) {
      const int half = (last + 1) / 2;
      const int distance = random.between(0, static_cast<int>(step.distortion * half));
      return from_end ? last - distance : distance;
    };
    // A draw that folds the picture over itself is made again.
    for (int attempt = 0; attempt < 10 && right > 0 && bottom > 0; ++attempt) {
      std::array<std::array<double, 2>, 4> corners{};
      for (int i = 0; i < 4; ++i)
        corners[i] = {1.0 * inwards(right, i == 1 || i == 2), 1.0 * inwards(bottom, i >= 2)};
      const Matrix matrix =
          Matrix::scale(1.0 / right, 1.0 / bottom).then(Matrix::of_unit_square(corners));
      if (matrix.determinant() > 0 && matrix.least_depth(corners_of(sample.picture().whole())) > 0)
        return sample.warp(matrix, 0, draw_filter(random, step.interpolation), step.fill);
    }
  }
};

template <>
struct StepTraits<steps::RandomPerspective> : GivesItsSize {
  using T = steps::RandomPerspective;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},     {"height", &step.height},
            {"degrees", &step.degrees}, {"translate", &step.translate},
            {"shear", &step.shear},     {"perspective", &step.perspective},
            {"scale", &step.scale},     {"fill", &step.fill},
            interpolation_of(step)};
  }
  static void check(const T& step) {
    require_for_warp(step.interpolation);
    require_within("degrees", step.degrees, -360, 360);
    require_within("translate", step.translate, -1, 1);
    // Two shears of 45 degrees would flatten the picture to a line.
    require_within("shear", step.shear, -40, 40);
    require_within("perspective", step.perspective, -0.1, 0.1);
    require_within("scale", step.scale, 0.01, 100);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double half_width = sample.width() / 2.0;
    const double half_height = sample.height() / 2.0;
    const Matrix tilt = draw_tilt(step, half_width, half_height, random);
    const double degrees = draw(random, step.degrees);
    const double scale = draw(random, step.scale);
    const auto slant = [&] { return std::tan(draw(random, step.shear) * std::numbers::pi / 180); };
    const Matrix shear{.b = slant(), .d = slant()};
    const Matrix shift{.c = (0.5 + draw(random, step.translate)) * step.width,
                       .f = (0.5 + draw(random, step.translate)) * step.height};
    const Matrix matrix = Matrix::shift(-half_width, -half_height)
                              .then(tilt)
                              .then(turn_scale_shear(degrees, scale, 0, 0))
                              .then(shear)
                              .then(shift);
    const FilterShape filter = draw_filter(random, step.interpolation);
    const Size size{step.width, step.height};
    if (degrees == 0 && matrix.keeps_axes() && filter == FilterShape::Bilinear) {
      sample.zoom(matrix, size, step.fill);
    } else {
      sample.warp(matrix, degrees, filter, step.fill, size);
    }
  }

 private:
  static Matrix draw_tilt(const T& step, double half_width, double half_height, Random& random) {
    constexpr double kLargestFall = 0.9;
    const double across = draw(random, step.perspective);
    const double down = draw(random, step.perspective);
    const double fall = std::abs(across) * half_width + std::abs(down) * half_height;
    const double strength = fall > kLargestFall ? kLargestFall / fall : 1;
    return {.g = across * strength, .h = down * strength};
  }
};

}  // namespace stoker
