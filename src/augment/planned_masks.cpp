#include "augment/planned_masks.h"

#include "image/annotations.h"

namespace stoker {

void PlannedMasks::start(Size size, const PipelineSettings& settings) {
  settings_ = &settings;
  warp_.reset();
  plan_ = {size.width, size.height};
  fill_ = settings.masks.segmentation_fill;
  tiles_.reset();
}

void PlannedMasks::take_tiles(const MaskTiles& tiles, Record& record) {
  tiles_ = tiles;
  record.fields[fields::kSegmentation] = std::vector{tiles.blank()};
}

void PlannedMasks::use_fill(std::optional<int> of_step, Record& record) {
  const int fill = settings_->masks.fill_for(of_step);
  if (fill != fill_ && (warp_ || plan_.padded()) && record.has(fields::kSegmentation))
    settle(record);
  fill_ = fill;
}

void PlannedMasks::crop(const Rect& area, std::optional<int> fill, Record& record) {
  if (area.within({0, 0, plan_.x.size, plan_.y.size}) != area) use_fill(fill, record);
  plan_.x.crop(area.left, area.width());
  plan_.y.crop(area.top, area.height());
}

void PlannedMasks::warp(const Matrix& matrix, Size size, std::optional<int> fill, Record& record) {
  if (warp_ || !plan_.is_identity()) settle(record);
  use_fill(fill, record);
  warp_ = {matrix, {plan_.x.size, plan_.y.size}};
  plan_ = {size.width, size.height};
}

MaskMover PlannedMasks::mover_for(const GeometryPlan& plan) const {
  check_image_size(plan.x.size, plan.y.size);
  return warp_ ? MaskMover(warp_->source, warp_->matrix, plan) : MaskMover(plan);
}

Mask PlannedMasks::read_tiles(const MaskTiles& tiles, const Rect& region) const {
  Mask stored = tiles.read(region);
  if (!settings_->segmentation_map) return stored;
  return settings_->segmentation_map->apply(stored, settings_->masks.segmentation_fill);
}

void PlannedMasks::settle(Record& record) {
  if (has_masks(record) && (tiles_ || warp_ || !plan_.is_identity())) {
    MaskMover mover = mover_for(plan_);
    if (tiles_) *segmentation_of(record) = read_tiles(*tiles_, mover.source_region());
    move_masks(std::move(mover), fill_, record);
  }
  start({plan_.x.size, plan_.y.size}, *settings_);
}

Mask PlannedMasks::segmentation_in(const Rect& area, Record& record) const {
  GeometryPlan part = plan_;
  part.x.crop(area.left, area.width());
  part.y.crop(area.top, area.height());
  MaskMover mover = mover_for(part);
  if (tiles_) return mover.move(read_tiles(*tiles_, mover.source_region()), fill_);
  return mover.move(*segmentation_of(record), fill_);
}

void PlannedMasks::announce() const {
  if (!tiles_) return;
  if (const Rect region = mover_for(plan_).source_region(); !region.empty())
    tiles_->announce(region);
}

}  // namespace stoker
