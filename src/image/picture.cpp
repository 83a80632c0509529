#include "image/picture.h"

#include <cmath>

#include "base/time_sheet.h"
#include "image/kernels/warp.h"

namespace stoker {
namespace {

double pixels_in(const Rect& area) { return 1.0 * area.width() * area.height(); }

/// The part of `source` that a warp reads to fill `output`.
Rect read_by_warp(const Matrix& matrix, const Rect& output, const Rect& source) {
  constexpr int kFilterReach = 3;
  const Matrix back = matrix.inverse();
  if (back.least_depth(corners_of(output)) <= 0) return source;
  const Rect needed = pixels_around(back.map(corners_of(output)), kFilterReach, source);
  return pixels_in(needed) > 0.75 * pixels_in(source) ? source : needed;
}

}  // namespace

PlannedImage& Picture::reset() {
  collage_.reset();
  tiles_.clear();
  warp_.reset();
  return source_;
}

Size Picture::unwarped_size() const {
  return collage_ ? collage_->size : Size{source_.width(), source_.height()};
}

void Picture::crop(const Rect& area, const RgbColor& fill) {
  if (area.within(whole()) != area && (warp_ || (collage_ && collage_->fill != fill))) pixels();
  if (!warp_) return crop_unwarped(area, fill);
  warp_->matrix = warp_->matrix.then(Matrix::shift(-area.left, -area.top));
  warp_->size = {area.width(), area.height()};
}

void Picture::crop_unwarped(const Rect& area, const RgbColor& fill) {
  if (!collage_) return source_.crop(area, fill);
  std::erase_if(tiles_, [&](const Tile& tile) { return tile.area.within(area).empty(); });
  for (Tile& tile : tiles_) {
    const Rect kept = tile.area.within(area);
    tile.image->crop(kept.shifted(-tile.area.left, -tile.area.top));
    tile.area = kept.shifted(-area.left, -area.top);
  }
  collage_->size = {area.width(), area.height()};
}

void Picture::resize(Size new_size, FilterShape filter, bool separately) {
  if (new_size == size()) return;
  if (collage_ && !warp_ && filter == FilterShape::Bilinear && !separately) {
    const Matrix matrix =
        Matrix::scale(1.0 * new_size.width / width(), 1.0 * new_size.height / height());
    return zoom(matrix, new_size, collage_->fill, false);
  }
  if (collage_ || warp_) pixels();
  source_.resize(new_size.width, new_size.height, filter, separately);
}

void Picture::flip(bool vertically) {
  const Matrix mirror = Matrix::mirror(vertically, width(), height());
  if (warp_) {
    warp_->matrix = warp_->matrix.then(mirror);
  } else if (collage_) {
    for (Tile& tile : tiles_) {
      tile.image->flip(vertically);
      tile.area = pixels_around(mirror.map(corners_of(tile.area)), 0, whole());
    }
  } else {
    source_.flip(vertically);
  }
}

void Picture::warp(const Matrix& matrix, Size new_size, FilterShape filter, const RgbColor& fill) {
  if (warp_) pixels();
  warp_ = Warp{matrix, new_size, filter, fill, TimeSheet::present_name()};
}

void Picture::make_collage(const RgbColor& fill) {
  if (warp_ || (collage_ && collage_->fill != fill)) pixels();
  if (collage_) return;
  tiles_ = {{&source_, whole()}};
  collage_ = Collage{size(), fill};
}

void Picture::zoom(const Matrix& matrix, Size new_size, const RgbColor& fill, bool separately) {
  make_collage(fill);
  collage_ = Collage{new_size, fill};
  const Matrix back = matrix.inverse();
  for (Tile& tile : tiles_) {
    // A pixel belongs to the tile that holds its centre.
    Corners moved = matrix.map(corners_of(tile.area));
    for (double& edge : moved) edge = std::ceil(edge - 0.5);
    const Matrix to_tile = back.then(Matrix::shift(-tile.area.left, -tile.area.top));
    tile.area = pixels_around(moved, 0, whole());
    if (tile.area.empty()) continue;
    tile.image->zoom(to_tile.map(corners_of(tile.area)), tile.area.width(), tile.area.height(),
                     separately);
  }
  std::erase_if(tiles_, [](const Tile& tile) { return tile.area.empty(); });
}

void Picture::place_on_canvas(Size canvas, int x, int y, const RgbColor& fill) {
  if (collage_) pixels();
  make_collage(fill);
  crop_unwarped({-x, -y, canvas.width - x, canvas.height - y}, fill);
}

void Picture::add_tile(const Picture& other) {
  tiles_.insert(tiles_.end(), other.tiles_.begin(), other.tiles_.end());
}

void Picture::decode_sources() {
  if (!collage_) source_.pixels();
  for (const Tile& tile : tiles_) tile.image->pixels();
}

Canvas Picture::pixels(const ChangePixels& change_unfilled) {
  const bool is_plain = !collage_ && !warp_;
  if (is_plain && !change_unfilled) return source_.pixels();
  const Canvas canvas = source_.spare(width(), height());
  if (is_plain) {
    source_.draw(canvas, change_unfilled);
  } else {
    draw(canvas);
    if (change_unfilled) change_unfilled(canvas);
  }
  reset().adopt(canvas);
  return canvas;
}

Array Picture::to_array() {
  Canvas canvas = source_.format().canvas(width(), height(), true);
  if (!canvas.interleaved) return array_of(pixels());
  Array samples(DType::UInt8, {canvas.height, canvas.width, canvas.channels});
  canvas.data = samples.values<std::uint8_t>().data();
  draw(canvas);
  return samples;
}

void Picture::replace(const Array& samples) {
  const Shape& shape = samples.shape();
  const Canvas planar = reset().spare(static_cast<int>(shape[1]), static_cast<int>(shape[0]));
  copy_from_array(samples, source_.format().bgr, planar);
  source_.adopt(planar);
}

void Picture::announce() {
  if (warp_) {
    const auto [across, down] = unwarped_size();
    const Rect needed = read_by_warp(warp_->matrix, whole(), {0, 0, across, down});
    if (needed.empty()) return;
    crop_unwarped(needed, {});
  }
  if (!collage_) source_.announce();
  for (const Tile& tile : tiles_) tile.image->announce();
}

void Picture::draw(const Canvas& canvas) {
  if (source_.only_announces) return announce();
  if (!warp_) return draw_unwarped(canvas);
  if (!canvas.interleaved && !canvas.bgr) return draw_warped(*warp_, canvas);
  const Canvas planar = source_.spare(canvas.width, canvas.height);
  draw_warped(*warp_, planar);
  reset().adopt(planar);
  source_.draw(canvas);
}

void Picture::draw_unwarped(const Canvas& canvas) {
  if (!collage_) return source_.draw(canvas);
  const Charged charged(Charged::kResampling);
  double covered = 0;
  for (const Tile& tile : tiles_) covered += pixels_in(tile.area);
  if (covered < pixels_in(canvas.whole())) fill_rect(canvas, canvas.whole(), collage_->fill);
  for (const Tile& tile : tiles_) {
    const Canvas piece = canvas.resized(tile.area.width(), tile.area.height()).in(scratch_);
    tile.image->draw(piece);
    copy_rect(piece, piece.whole(), canvas, tile.area.left, tile.area.top);
  }
}

void Picture::draw_warped(Warp warp, const Canvas& canvas) {
  const Charged charged(warp.step);
  const auto warp_from = [&](const Canvas& from) {
    if (!canvas.is_plain()) return warp_bands(from, warp.matrix, warp.filter, warp.fill, canvas);
    warp_pixels(from, warp.matrix, warp.filter, warp.fill, canvas, scratch_);
  };
  if (!collage_ && source_.is_drawn()) return warp_from(source_.pixels());
  const auto [across, down] = unwarped_size();
  const Rect needed = read_by_warp(warp.matrix, canvas.whole(), {0, 0, across, down});
  if (needed.empty()) return fill_rect(canvas, canvas.whole(), warp.fill);
  check_image_size(needed.width(), needed.height());
  crop_unwarped(needed, {});
  const Canvas part = canvas.resized(needed.width(), needed.height()).in(unwarped_);
  draw_unwarped(part);
  warp.matrix = Matrix::shift(needed.left, needed.top).then(warp.matrix);
  warp_from(part);
}

}  // namespace stoker
