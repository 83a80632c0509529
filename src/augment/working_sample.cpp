#include "augment/working_sample.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "augment/extension.h"
#include "base/errors.h"
#include "image/annotations.h"
#include "image/kernels/warp.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// Fills in each output pixel's coverage, and narrows the axis to those that have any. Returns the
/// first of them.
int narrow_to_image(Axis& axis, std::vector<float>& coverage) {
  coverage.resize(axis.size);
  for (int i = 0; i < axis.size; ++i) coverage[i] = static_cast<float>(axis.coverage(i));
  int begin = 0;
  int end = axis.size;
  while (begin < end && coverage[begin] == 0) ++begin;
  while (begin < end && coverage[end - 1] == 0) --end;
  axis.crop(begin, end - begin);
  axis.padded = false;
  return begin;
}

void blend_with_fill(const Canvas& canvas, const Rect& area, float coverage,
                     const steps::Fill& fill) {
  for (int c = 0; c < canvas.channels; ++c) {
    const float rest = static_cast<float>(fill[canvas.channel_of(c)]) * (1 - coverage) + 0.5F;
    for (int y = area.top; y < area.bottom; ++y) {
      for (int x = area.left; x < area.right; ++x) {
        std::uint8_t& value = *canvas.at(c, x, y);
        value = static_cast<std::uint8_t>(static_cast<float>(value) * coverage + rest);
      }
    }
  }
}

}  // namespace

void WorkingSample::open(ByteSpan file, ByteSpan seek_index, const PipelineSettings& settings) {
  start(renderer_.open(file, seek_index, settings.decode.apply_exif), settings);
}

void WorkingSample::start(const GeometryPlan& plan, const PipelineSettings& settings) {
  settings_ = &settings;
  plan_ = mask_plan_ = plan;
  own_ = {};
  record_ = {};
  source_width_ = width();
  source_height_ = height();
  transform_ = {};
  one_crop_ = true;
}

void WorkingSample::open(WorkingSample& other) {
  settings_ = other.settings_;
  plan_ = mask_plan_ = renderer_.open(other.pixels());
  own_ = {};
  record_ = other.record_;
  source_width_ = other.source_width_;
  source_height_ = other.source_height_;
  transform_ = other.transform_;
  one_crop_ = other.one_crop_;
}

Placement WorkingSample::placement() const {
  const Matrix& m = transform_;
  Placement placement{
      source_width_, source_height_, width(), height(), {m.a, m.b, m.c, m.d, m.e, m.f}};
  placement.flipped = m.determinant() < 0;
  if (one_crop_ && m.e > 0) {
    const auto [x1, y1, x2, y2] = placement.to_source({0, 0, 1.0 * width(), 1.0 * height()});
    // Rounding takes off the last bits' noise, so that a crop of whole pixels reads as such.
    const auto tidy = [](double value) { return std::round(value * 1e8) / 1e8 + 0.0; };
    placement.region = {tidy(x1), tidy(y1), tidy(x2 - x1), tidy(y2 - y1)};
  }
  return placement;
}

void WorkingSample::moved(const Matrix& matrix) {
  transform_ = transform_.then(matrix);
  record_.width = width();
  record_.height = height();
  move_points(matrix, record_);
  clip_points(record_);
}

void WorkingSample::crop(int left, int top, int new_width, int new_height,
                         const steps::Fill& fill) {
  if (left < 0 || top < 0 || left + new_width > width() || top + new_height > height()) {
    // A plan has one fill, and one kind of edge.
    if (plan_.padded() && (color_of(fill) != fill_ || plan_.x.blend || plan_.y.blend)) pixels();
    fill_ = color_of(fill);
    one_crop_ = false;
  }
  for (GeometryPlan* plan : {&plan_, &mask_plan_}) {
    plan->x.crop(left, new_width);
    plan->y.crop(top, new_height);
  }
  moved(Matrix::shift(-left, -top));
}

void WorkingSample::crop(int left, int top, int new_width, int new_height, const steps::Fill& fill,
                         steps::PaddingMode mode) {
  const Rect area{left, top, left + new_width, top + new_height};
  const bool inside = left >= 0 && top >= 0 && area.right <= width() && area.bottom <= height();
  if (inside || mode == steps::PaddingMode::Constant) {
    crop(left, top, new_width, new_height, fill);
    return;
  }
  const Canvas image = pixels();
  const Canvas canvas = spare(new_width, new_height);
  const Extension extension(image.width, image.height, area, mode);
  extension.draw(image, canvas);
  auto segmentation = record_.fields.extract(fields::kSegmentation);
  crop(left, top, new_width, new_height);
  settle_masks();
  if (segmentation) {
    for (Mask& mask : std::get<std::vector<Mask>>(segmentation.mapped())) mask = extension.of(mask);
    record_.fields.insert(std::move(segmentation));
  }
  adopt(canvas);
}

/// Whether one resample can do both what is planned and this resize.
bool WorkingSample::folds_with_resize(int new_width, int new_height, FilterShape filter) const {
  const bool plain = filter == FilterShape::Bilinear && !settings_->decode.exact;
  if (plan_.padded() && !plain) return false;
  if (!plan_.resizes()) return true;
  // What a shrink has lost stays lost.
  if ((plan_.x.step > 1 && new_width > width()) || (plan_.y.step > 1 && new_height > height()))
    return false;
  return plain && plan_.filter == filter && !settings_->separate_resizes;
}

void WorkingSample::resize(std::int64_t new_width, std::int64_t new_height, FilterShape filter) {
  check_image_size(std::max<std::int64_t>(new_width, 1), std::max<std::int64_t>(new_height, 1));
  const int across = std::max(static_cast<int>(new_width), 1);
  const int down = std::max(static_cast<int>(new_height), 1);
  const Matrix matrix = Matrix::scale(1.0 * across / width(), 1.0 * down / height());
  if (across != width() || down != height()) {
    if (!folds_with_resize(across, down, filter)) pixels();
    plan_.filter = filter;
    plan_.exact = settings_->decode.exact;
  }
  for (GeometryPlan* plan : {&plan_, &mask_plan_}) {
    plan->x.resize(across);
    plan->y.resize(down);
  }
  moved(matrix);
}

void WorkingSample::flip_horizontally() {
  plan_.x.flipped = !plan_.x.flipped;
  mask_plan_.x.flipped = !mask_plan_.x.flipped;
  moved(Matrix::scale(-1, 1).about(width() / 2.0, 0));
  swap_keypoints(settings_->schema, record_);
  settings_->columns.mirror(record_);
}

void WorkingSample::flip_vertically() {
  plan_.y.flipped = !plan_.y.flipped;
  mask_plan_.y.flipped = !mask_plan_.y.flipped;
  moved(Matrix::scale(1, -1).about(0, height() / 2.0));
  swap_keypoints(settings_->schema, record_);
  settings_->columns.mirror(record_);
  settings_->columns.turn(180, record_);
}

void WorkingSample::warp(const Matrix& matrix, double degrees, FilterShape filter,
                         const steps::Fill& fill) {
  warp_pixels(pixels(), matrix, filter, color_of(fill), scratch_);
  for_each_mask(record_, [&](Mask& mask) {
    mask = warped(mask, matrix, width(), height(), settings_->masks.segmentation_fill);
  });
  one_crop_ = false;
  moved(matrix);
  settings_->columns.turn(degrees, record_);
}

void WorkingSample::keep_boxes(const std::vector<bool>& keep) {
  if (std::ranges::count(keep, false) > 0) require_no_loose_rows();
  stoker::keep_boxes(settings_->schema, keep, record_);
}

void WorkingSample::require_no_loose_rows() const {
  const std::size_t boxes = box_count(record_);
  if (!settings_->undeclared_fields || boxes == 0) return;
  for (const auto& [name, value] : record_.fields) {
    if (settings_->schema.find(name) != nullptr) continue;
    const auto* array = std::get_if<Array>(&value);
    const auto* texts = std::get_if<std::vector<std::string>>(&value);
    const bool row_per_box =
        (array != nullptr && !array->shape().empty() && std::cmp_equal(array->shape()[0], boxes)) ||
        (texts != nullptr && texts->size() == boxes);
    if (!row_per_box) continue;
    throw UsageError(cat("the field '", name, "' of '", record_.key,
                         "' has as many rows as there are boxes, and a later step changes the "
                         "boxes; declare it in the custom step's adds, per box or not"));
  }
}

void WorkingSample::settle_masks() {
  if (mask_plan_.is_identity()) return;
  for_each_mask(record_, [&](Mask& mask) {
    mask = resampled(mask, mask_plan_, settings_->masks.segmentation_fill);
  });
  mask_plan_ = {width(), height()};
}

steps::Fill WorkingSample::color_of(const steps::Fill& fill) const {
  if (settings_->decode.color != Color::Gray) return fill;
  const int gray = (299 * fill[0] + 587 * fill[1] + 114 * fill[2] + 500) / 1000;
  return {gray, gray, gray};
}

Canvas WorkingSample::spare(int new_width, int new_height) {
  check_image_size(new_width, new_height);
  const int channels = settings_->decode.color == Color::Gray ? 1 : 3;
  return Canvas{nullptr, new_width, new_height, channels}.in(memory_[1 - in_use_]);
}

void WorkingSample::adopt(const Canvas& canvas) {
  in_use_ = 1 - in_use_;
  own_ = canvas;
  plan_ = mask_plan_ = renderer_.open(canvas);
}

Canvas WorkingSample::pixels() {
  if (own_.data == nullptr || !plan_.is_identity()) change_unfilled({});
  return own_;
}

void WorkingSample::change_unfilled(const std::function<void(const Canvas&)>& change) {
  const Canvas canvas = spare(width(), height());
  draw(canvas, change);
  adopt(canvas);
}

void WorkingSample::replace(const Canvas& canvas) {
  const Canvas planar = spare(canvas.width, canvas.height);
  const std::size_t step = canvas.interleaved ? canvas.channels : 1;
  const std::size_t count = canvas.pixels();
  for (int c = 0; c < planar.channels; ++c) {
    const std::uint8_t* from = canvas.at(canvas.channel_of(c), 0, 0);
    std::uint8_t* to = planar.at(c, 0, 0);
    for (std::size_t i = 0; i < count; ++i) to[i] = from[i * step];
  }
  adopt(planar);
}

void WorkingSample::finish(const Canvas& canvas) {
  record_.width = width();
  record_.height = height();
  draw(canvas, {});
}

void WorkingSample::draw(const Canvas& canvas, const std::function<void(const Canvas&)>& change) {
  if (plan_.padded()) {
    draw_padded(canvas, change);
  } else {
    renderer_.render(plan_, canvas);
    if (change) change(canvas);
  }
  settle_masks();
}

void WorkingSample::draw_padded(const Canvas& canvas,
                                const std::function<void(const Canvas&)>& change) {
  GeometryPlan inner = plan_;
  const int left = narrow_to_image(inner.x, coverage_[0]);
  const int top = narrow_to_image(inner.y, coverage_[1]);
  if (inner.x.size == 0 || inner.y.size == 0) return fill_rect(canvas, canvas.whole(), fill_);

  const Rect area{left, top, left + inner.x.size, top + inner.y.size};
  const Canvas image = canvas.resized(area.width(), area.height()).in(scratch_);
  renderer_.render(inner, image);
  if (change) change(image);
  copy_rect(image, image.whole(), canvas, left, top);
  fill_around(canvas, area, fill_);
  for (int x = area.left; x < area.right; ++x) {
    if (coverage_[0][x] < 1)
      blend_with_fill(canvas, {x, top, x + 1, area.bottom}, coverage_[0][x], fill_);
  }
  for (int y = area.top; y < area.bottom; ++y) {
    if (coverage_[1][y] < 1)
      blend_with_fill(canvas, {left, y, area.right, y + 1}, coverage_[1][y], fill_);
  }
}

}  // namespace stoker
