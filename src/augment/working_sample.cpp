#include "augment/working_sample.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include "augment/extension.h"
#include "base/errors.h"
#include "image/annotations.h"
#include "image/oriented_boxes.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// Crops a picture that goes on beyond its edges.
void extend(Picture& picture, const Rect& area, steps::PaddingMode mode) {
  const Canvas image = picture.pixels();
  const Canvas canvas = picture.source().spare(area.width(), area.height());
  Extension(image.width, image.height, area, mode).draw(image, canvas);
  picture.source().adopt(canvas);
}

void require_fit(SamplePicture& layer, SamplePicture& image) {
  const auto size_of = [](const Picture& picture) {
    return Size{picture.width(), picture.height()};
  };
  const auto scale = LayerScale::between(size_of(image.picture()), size_of(layer.picture()));
  if (!scale || scale->factor() != layer.settings().scale.factor())
    throw BadData("its size does not fit the image's; pack the dataset again");
  if (!layer.settings().format.apply_exif && layer.renderer().decoder().shape().orientation !=
                                                 image.renderer().decoder().shape().orientation)
    throw BadData("it fits only the upright image; turn apply_exif on");
}

}  // namespace

void WorkingSample::open(const PipelineSettings& settings, const OpenFile& open_file) {
  begin(settings);
  open_file(settings.pictures[0], picture().source());
  start_geometry();
  for (SamplePicture& layer : pictures_ | std::views::drop(1)) {
    with_error_prefix([&] { return cat("layer '", layer.settings().name, "'"); },
                      [&] {
                        open_file(layer.settings(), layer.picture().source());
                        require_fit(layer, pictures_[0]);
                      });
  }
}

void WorkingSample::start(const GeometryPlan& plan, const PipelineSettings& settings) {
  begin(settings);
  pictures_.resize(1);
  picture().source().start(plan, settings.image_format());
  start_geometry();
}

void WorkingSample::begin(const PipelineSettings& settings) {
  settings_ = &settings;
  record_ = {};
  visible_.clear();
  pictures_.resize(settings.pictures.size());
  for (std::size_t i = 0; i < pictures_.size(); ++i)
    pictures_[i].reset(settings.pictures[i]).only_announces = only_announces;
}

void WorkingSample::start_geometry() {
  masks_.start({width(), height()}, *settings_);
  stored_size_ = source_size_ = {width(), height()};
  transform_ = {};
  one_crop_ = true;
}

void WorkingSample::open(WorkingSample& other) {
  other.settle_masks();
  begin(*other.settings_);
  for (std::size_t i = 0; i < pictures_.size(); ++i)
    picture(i).source().open(other.picture(i).pixels(), settings_->pictures[i].format);
  start_geometry();
  record_ = other.record_;
  visible_ = other.visible_;
  stored_size_ = other.stored_size_;
  source_size_ = other.source_size_;
  transform_ = other.transform_;
  one_crop_ = other.one_crop_;
}

void WorkingSample::set_original_size(Size size) {
  source_size_ = size;
  transform_ = Matrix::scale(1.0 * width() / size.width, 1.0 * height() / size.height);
}

Placement WorkingSample::placement() const {
  const Matrix& m = transform_;
  Placement placement{source_size_.width, source_size_.height, width(), height()};
  placement.transform = {{{m.a, m.b, m.c}, {m.d, m.e, m.f}, {m.g, m.h, m.i}}};
  placement.flipped = m.determinant() < 0;
  if (placement.flipped) placement.keypoint_order = settings_->schema.keypoint_flip;
  placement.boxes_are_corners = settings_->boxes.format == steps::BoxFormat::Xyxy;
  placement.boxes_are_in_pixels = !settings_->boxes.normalized;
  if (one_crop_ && m.e > 0) {
    const auto [x1, y1, x2, y2] =
        placement.corners_to_source({0, 0, 1.0 * width(), 1.0 * height()});
    // Rounding takes off the last bits' noise, so that a crop of whole pixels reads as such.
    const auto tidy = [](double value) { return std::round(value * 1e8) / 1e8 + 0.0; };
    placement.region = {tidy(x1), tidy(y1), tidy(x2 - x1), tidy(y2 - y1)};
  }
  return placement;
}

void WorkingSample::forget_placement() {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  transform_ = {kUnknown, kUnknown, kUnknown, kUnknown, kUnknown,
                kUnknown, kUnknown, kUnknown, kUnknown};
  one_crop_ = false;
}

void WorkingSample::moved(const Matrix& matrix) {
  transform_ = transform_.then(matrix);
  move_points(matrix, record_);
  clip_boxes();
}

int WorkingSample::on_grid(int coordinate) const {
  const int grid = settings_->grid;
  return coordinate - (coordinate % grid + grid) % grid;
}

Rect WorkingSample::area_on_grid(int left, int top, int new_width, int new_height) const {
  const auto side = [&](int length) { return std::max(on_grid(length), settings_->grid); };
  return Rect{0, 0, side(new_width), side(new_height)}.shifted(on_grid(left), on_grid(top));
}

void WorkingSample::crop(int left, int top, int new_width, int new_height,
                         const steps::Fill& fill) {
  const Rect area = area_on_grid(left, top, new_width, new_height);
  if (area.within(picture().whole()) != area) one_crop_ = false;
  for (SamplePicture& one : pictures_) one.crop(area, color_of(fill));
  crop_annotations(area);
}

void WorkingSample::crop_annotations(const Rect& area) {
  masks_.crop(area, segmentation_fill, record_);
  moved(Matrix::shift(-area.left, -area.top));
}

void WorkingSample::crop(int left, int top, int new_width, int new_height, const steps::Fill& fill,
                         steps::PaddingMode mode) {
  const Rect area = area_on_grid(left, top, new_width, new_height);
  if (area.within(picture().whole()) == area || mode == steps::PaddingMode::Constant) {
    crop(left, top, new_width, new_height, fill);
    return;
  }
  settle_masks();
  const Extension extension(width(), height(), area, mode);
  for (SamplePicture& one : pictures_)
    extend(one.picture(), one.settings().scale.of_area(area), mode);
  one_crop_ = false;
  auto segmentation = record_.fields.extract(fields::kSegmentation);
  crop_annotations(area);
  settle_masks();
  if (segmentation) {
    for (Mask& mask : std::get<std::vector<Mask>>(segmentation.mapped())) mask = extension.of(mask);
    record_.fields.insert(std::move(segmentation));
  }
}

void WorkingSample::resize(std::int64_t new_width, std::int64_t new_height, FilterShape filter) {
  check_image_size(std::max<std::int64_t>(new_width, 1), std::max<std::int64_t>(new_height, 1));
  const auto nearest_on_grid = [&](std::int64_t length) {
    return std::max(on_grid(static_cast<int>(length) + settings_->grid / 2), settings_->grid);
  };
  const Size size{nearest_on_grid(new_width), nearest_on_grid(new_height)};
  const Matrix matrix = Matrix::scale(1.0 * size.width / width(), 1.0 * size.height / height());
  for (SamplePicture& one : pictures_) one.resize(size, filter, separates_resizes());
  masks_.plan().x.resize(size.width);
  masks_.plan().y.resize(size.height);
  settings_->columns.follow(matrix, 0, record_);
  moved(matrix);
}

void WorkingSample::flip(bool vertically) {
  for (SamplePicture& one : pictures_) one.picture().flip(vertically);
  Axis& axis = vertically ? masks_.plan().y : masks_.plan().x;
  axis.flipped = !axis.flipped;
  moved(Matrix::mirror(vertically, width(), height()));
  swap_keypoints(settings_->schema, record_);
  settings_->columns.mirror(record_);
  if (vertically) settings_->columns.turn(180, record_);
}

void WorkingSample::turn_clockwise() {
  const Size before{width(), height()};
  const Size size{before.height, before.width};
  const Matrix matrix{0, -1, 1.0 * before.height, 1, 0, 0};
  for (SamplePicture& one : pictures_) one.rearrange(matrix, size);
  warp_annotations(matrix, 90, before);
}

void WorkingSample::warp(const Matrix& matrix, double degrees, FilterShape filter,
                         const steps::Fill& fill, std::optional<Size> size) {
  const Size before{width(), height()};
  for (SamplePicture& one : pictures_)
    one.warp(matrix, size.value_or(before), filter, color_of(fill));
  warp_annotations(matrix, degrees, before);
}

void WorkingSample::zoom(const Matrix& matrix, Size size, const steps::Fill& fill) {
  const Size before{width(), height()};
  for (SamplePicture& one : pictures_) one.zoom(matrix, size, color_of(fill), separates_resizes());
  warp_annotations(matrix, 0, before);
}

void WorkingSample::warp_annotations(const Matrix& matrix, double degrees, Size before) {
  masks_.warp(matrix, {width(), height()}, segmentation_fill, record_);
  one_crop_ = false;
  // A perspective is sound only within the picture.
  if (!matrix.is_affine()) {
    record_.width = before.width;
    record_.height = before.height;
    clip_box_edges(record_);
    clip_points(record_);
  }
  settings_->columns.follow(matrix, degrees, record_);
  moved(matrix);
}

void WorkingSample::place_on_canvas(Size canvas, int x, int y, const steps::Fill& fill) {
  x = on_grid(x);
  y = on_grid(y);
  for (SamplePicture& one : pictures_) one.place_on_canvas(canvas, x, y, color_of(fill));
  one_crop_ = false;
  crop_annotations(picture().whole().shifted(-x, -y));
  settle_masks();
}

void WorkingSample::clip_boxes() {
  record_.width = width();
  record_.height = height();
  if (record_.fields.empty()) return;
  const auto edges = box_edges(record_);
  const auto corners = box_corners(record_);
  const std::span<double> visible = visible_shares();
  const Corners whole = corners_of(picture().whole());
  for (std::size_t i = 0; i < visible.size(); ++i) {
    const Corners box = box_at(edges, i);
    const Corners inside = overlap_of(box, whole);
    if (inside == box) continue;
    const auto area_in = [&](const Corners& part) {
      return corners.empty() || area_of(part) == 0 ? area_of(part)
                                                   : area_within(quad_at(corners, i), part);
    };
    if (const double before = area_in(box); before > 0) {
      const double share = area_in(inside) / before;
      visible[i] = settings_->boxes.clip ? visible[i] * share : std::min(visible[i], share);
    }
  }
  if (settings_->boxes.clip) clip_box_edges(record_);
  if (!settings_->keypoints.keep_outside) clip_points(record_);
}

std::span<double> WorkingSample::visible_shares() {
  visible_.resize(box_count(record_), 1);
  return visible_;
}

void WorkingSample::keep_boxes(const std::vector<bool>& keep) {
  if (std::ranges::count(keep, false) == 0) return;
  require_no_loose_rows();
  const std::span<double> visible = visible_shares();
  std::size_t kept = 0;
  for (std::size_t i = 0; i < keep.size(); ++i) {
    if (keep[i]) visible[kept++] = visible[i];
  }
  visible_.resize(kept);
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

void WorkingSample::add_tile(WorkingSample& other) {
  for (std::size_t i = 0; i < pictures_.size(); ++i) picture(i).add_tile(other.picture(i));
}

void WorkingSample::add_boxes_of(WorkingSample& other) {
  settle_masks();
  other.settle_masks();
  visible_shares();
  std::ranges::copy(other.visible_shares(), std::back_inserter(visible_));
  append_boxes(settings_->schema, other.record_, record_);
  one_crop_ = false;
}

void WorkingSample::overlay_segmentation(WorkingSample& other, const Mask& where) {
  if (segmentation_of(record_) == nullptr) {
    RunWriter ignored(width(), height(), false);
    ignored.add(settings_->masks.segmentation_fill, width() * height());
    record_.fields[fields::kSegmentation] = std::vector{ignored.take()};
  }
  Mask& own = *segmentation_of(record_);
  own = overlaid(own, *segmentation_of(other.record_), where);
}

steps::Fill WorkingSample::color_of(const steps::Fill& fill) const {
  if (settings_->image_format().samples.channels != 1) return fill;
  const int gray = (299 * fill[0] + 587 * fill[1] + 114 * fill[2] + 500) / 1000;
  return {gray, gray, gray};
}

Canvas WorkingSample::pixels() {
  settle_masks();
  return picture().pixels();
}

void WorkingSample::recolor_unfilled(const ChangePixels& change) {
  settle_masks();
  for (SamplePicture& one : pictures_) {
    if (one.settings().takes_color) one.picture().pixels(change);
  }
}

void WorkingSample::replace(const Array& image) {
  picture().replace(image);
  masks_.start({width(), height()}, *settings_);
}

void WorkingSample::announce() {
  for (SamplePicture& one : pictures_) one.picture().announce();
  masks_.announce();
}

Duration WorkingSample::take_decode_time() {
  Duration all{};
  for (SamplePicture& one : pictures_) all += one.renderer().take_decode_time();
  return all;
}

void WorkingSample::finish() {
  record_.width = width();
  record_.height = height();
  settle_masks();
}

}  // namespace stoker
