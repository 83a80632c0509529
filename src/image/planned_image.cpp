#include "image/planned_image.h"

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

/// Narrows the axis to the output pixels that show any of the image, and returns the first of them.
/// If its edges blend with the fill, this fills in each output pixel's coverage.
int narrow_to_image(Axis& axis, std::vector<float>& coverage) {
  coverage.resize(axis.blend ? axis.size : 0);
  for (int i = 0; i < std::ssize(coverage); ++i) coverage[i] = static_cast<float>(axis.coverage(i));
  int begin = 0;
  int end = axis.size;
  while (begin < end && axis.coverage(begin) == 0) ++begin;
  while (begin < end && axis.coverage(end - 1) == 0) --end;
  axis.crop(begin, end - begin);
  axis.padded = false;
  return begin;
}

/// The part of a padded axis that a resize does not simply turn from fill into fill.
struct NearImage {
  NearImage(Axis axis, int length, FilterShape filter, std::vector<float>& coverage)
      : step(1.0 * axis.size / length) {
    const int whole = axis.size;
    const int start = narrow_to_image(axis, coverage);
    const double reach = radius_of(filter) * std::max(step, 1.0) + 1;
    const auto within = [](double value, int low, int high) {
      return static_cast<int>(std::clamp<double>(value, low, high));
    };
    first = within((start - reach) / step, 0, length - 1);
    end = within(std::ceil((start + axis.size + reach) / step), first + 1, length);
    first_input = within(first * step - reach, 0, whole - 1);
    end_input = within(std::ceil(end * step + reach), first_input + 1, whole);
  }

  /// For an axis that has only the inputs.
  void resize(Axis& axis) const {
    axis.zoom(first * step - first_input, (end - first) * step, end - first);
  }

  double step;
  /// The outputs that the image reaches, and the inputs that those read.
  int first = 0;
  int end = 0;
  int first_input = 0;
  int end_input = 0;
};

void blend_with_fill(const Canvas& canvas, const Rect& area, float coverage, const RgbColor& fill) {
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) {
    const float rounding = std::is_integral_v<T> ? 0.5F : 0;
    for (int c = 0; c < canvas.channels; ++c) {
      const float rest = canvas.fill_of(c, fill) * (1 - coverage) + rounding;
      for (int y = area.top; y < area.bottom; ++y) {
        for (int x = area.left; x < area.right; ++x) {
          T& value = *canvas.samples_at<T>(c, x, y);
          value = static_cast<T>(static_cast<float>(value) * coverage + rest);
        }
      }
    }
  });
}

}  // namespace

void PlannedImage::open(const Payload& file, const Payload& seek_index,
                        const PictureFormat& format) {
  start(renderer_.open(file, seek_index, format.apply_exif, format.samples), format);
}

void PlannedImage::open(const Canvas& pixels, const PictureFormat& format) {
  start(renderer_.open(pixels), format);
}

void PlannedImage::start(const GeometryPlan& plan, const PictureFormat& format) {
  format_ = &format;
  plan_ = plan;
  own_ = {};
}

void PlannedImage::crop(const Rect& area, const RgbColor& fill) {
  if (area.within({0, 0, width(), height()}) != area) {
    // A plan has one fill, and one kind of edge.
    if (plan_.padded() && (fill != fill_ || plan_.x.blend || plan_.y.blend)) pixels();
    fill_ = fill;
  }
  plan_.x.crop(area.left, area.width());
  plan_.y.crop(area.top, area.height());
}

/// Whether one resample can do both what is planned and this resize.
bool PlannedImage::folds_with_resize(bool enlarges_x, bool enlarges_y, FilterShape filter,
                                     bool separately) const {
  const bool plain = filter == FilterShape::Bilinear && !format_->exact;
  if (plan_.padded() && !plain) return false;
  if (!plan_.resizes()) return true;
  // What a shrink has lost stays lost.
  if ((plan_.x.step > 1 && enlarges_x) || (plan_.y.step > 1 && enlarges_y)) return false;
  return plain && plan_.filter == filter && !separately;
}

/// Draws a resize of a large window that is mostly fill, without ever holding that fill. Returns
/// false, and does nothing, for any other.
bool PlannedImage::resize_near_image(int new_width, int new_height, FilterShape filter) {
  constexpr double kLargePixels = 4 << 20;
  const double window = 1.0 * width() * height();
  if (!plan_.padded() || window < std::max(kLargePixels, 1.0 * new_width * new_height))
    return false;
  const NearImage x(plan_.x, new_width, filter, coverage_[0]);
  const NearImage y(plan_.y, new_height, filter, coverage_[1]);
  const Rect inputs{x.first_input, y.first_input, x.end_input, y.end_input};
  if (2.0 * inputs.width() * inputs.height() > window) return false;
  crop(inputs);
  pixels();
  plan_.filter = filter;
  plan_.exact = format_->exact;
  x.resize(plan_.x);
  y.resize(plan_.y);
  crop(Rect{0, 0, new_width, new_height}.shifted(-x.first, -y.first), fill_);
  pixels();
  return true;
}

void PlannedImage::resize(int new_width, int new_height, FilterShape filter, bool separately) {
  if (new_width == width() && new_height == height()) return;
  if (!folds_with_resize(new_width > width(), new_height > height(), filter, separately)) {
    if (resize_near_image(new_width, new_height, filter)) return;
    pixels();
  }
  plan_.filter = filter;
  plan_.exact = format_->exact;
  plan_.x.resize(new_width);
  plan_.y.resize(new_height);
}

void PlannedImage::zoom(Corners window, int new_width, int new_height, bool separately) {
  const double across = window[2] - window[0];
  const double down = window[3] - window[1];
  if (!folds_with_resize(new_width > across, new_height > down, FilterShape::Bilinear,
                         separately)) {
    const int reach = 1 + static_cast<int>(std::max(across / new_width, down / new_height));
    const Rect needed = pixels_around(window, reach, {0, 0, width(), height()});
    crop(needed);
    pixels();
    window = Matrix::shift(-needed.left, -needed.top).map(window);
  }
  plan_.filter = FilterShape::Bilinear;
  plan_.x.zoom(window[0], across, new_width);
  plan_.y.zoom(window[1], down, new_height);
}

void PlannedImage::flip(bool vertically) {
  Axis& axis = vertically ? plan_.y : plan_.x;
  axis.flipped = !axis.flipped;
}

Canvas PlannedImage::spare(int new_width, int new_height) {
  check_image_size(new_width, new_height);
  Canvas canvas = format_->canvas(new_width, new_height);
  canvas.bgr = false;
  return canvas.in(memory_[1 - in_use_]);
}

void PlannedImage::adopt(const Canvas& canvas) {
  in_use_ = 1 - in_use_;
  own_ = canvas;
  plan_ = renderer_.open(canvas);
}

Canvas PlannedImage::pixels() {
  if (is_drawn()) return own_;
  const Canvas canvas = spare(width(), height());
  draw(canvas);
  adopt(canvas);
  return own_;
}

void PlannedImage::announce() {
  GeometryPlan inner = plan_;
  if (plan_.padded()) {
    narrow_to_image(inner.x, coverage_[0]);
    narrow_to_image(inner.y, coverage_[1]);
  }
  if (inner.x.size > 0 && inner.y.size > 0) renderer_.announce(inner);
}

void PlannedImage::draw(const Canvas& canvas, const ChangePixels& change) {
  if (only_announces) return announce();
  if (plan_.padded()) return draw_padded(canvas, change);
  renderer_.render(plan_, canvas);
  if (change) change(canvas);
}

void PlannedImage::draw_padded(const Canvas& canvas, const ChangePixels& change) {
  GeometryPlan inner = plan_;
  const int left = narrow_to_image(inner.x, coverage_[0]);
  const int top = narrow_to_image(inner.y, coverage_[1]);
  if (inner.x.size == 0 || inner.y.size == 0) return fill_rect(canvas, canvas.whole(), fill_);

  const Rect area{left, top, left + inner.x.size, top + inner.y.size};
  const Canvas image = canvas.resized(area.width(), area.height()).in(scratch_);
  renderer_.render(inner, image);
  if (change) change(image);
  // Many short rows take longer to fill than all of a small canvas.
  constexpr std::size_t kSmallCanvas = 16 << 10;
  fill_around(canvas, canvas.bytes() <= kSmallCanvas ? Rect{} : area, fill_);
  copy_rect(image, image.whole(), canvas, left, top);
  for (int x = area.left; plan_.x.blend && x < area.right; ++x) {
    if (coverage_[0][x] < 1)
      blend_with_fill(canvas, {x, top, x + 1, area.bottom}, coverage_[0][x], fill_);
  }
  for (int y = area.top; plan_.y.blend && y < area.bottom; ++y) {
    if (coverage_[1][y] < 1)
      blend_with_fill(canvas, {left, y, area.right, y + 1}, coverage_[1][y], fill_);
  }
}

}  // namespace stoker
