#pragma once

// A sample's pixels, planned but not yet drawn. There are three levels, of which the last two are
// optional: a source with its plan, a collage of several such sources on a filled canvas, and a
// warp of that. A crop, a flip or a zoom is handed down to the highest level there is, and a
// collage hands it on to each tile. So when the picture is drawn at last, each source decodes only
// the part that reaches the output.

#include <optional>
#include <string_view>
#include <vector>

#include "image/planned_image.h"
#include "stoker/size.h"

namespace stoker {

/// One per sample in the making; it keeps its memory from sample to sample.
class Picture {
 public:
  /// Forgets the collage and the warp, and returns the source for the caller to open.
  PlannedImage& reset();
  PlannedImage& source() { return source_; }
  const PlannedImage& source() const { return source_; }

  int width() const { return size().width; }
  int height() const { return size().height; }
  Rect whole() const { return {0, 0, width(), height()}; }

  /// The area may reach beyond the edges.
  void crop(const Rect& area, const RgbColor& fill);
  /// With `separately`, it never shares a resample with an earlier resize.
  void resize(Size size, FilterShape filter, bool separately);
  void flip(bool vertically);
  /// Moves the pixels onto a canvas of that size, without antialiasing.
  void warp(const Matrix& matrix, Size size, FilterShape filter, const RgbColor& fill);
  /// The same for a matrix that only scales and shifts, with the filter of a bilinear resize.
  void zoom(const Matrix& matrix, Size size, const RgbColor& fill, bool separately);

  /// Becomes a collage of that size, with its present pixels as a tile whose corner is at x, y.
  void place_on_canvas(Size size, int x, int y, const RgbColor& fill);
  /// Takes the tile of a picture that was placed on the same canvas. That picture must then be left
  /// alone until this one is drawn.
  void add_tile(const Picture& other);

  /// Decodes now what would be decoded later, so that any damage shows.
  void decode_sources();
  /// Tells the storage which bytes drawing it will read. After that only its size is left.
  void announce();
  /// Carries out the plans. The pixels are planar, and may be changed in place.
  Canvas pixels(const ChangePixels& change_unfilled = {});
  /// Carries them out into a canvas of this size and any layout, after which only its size is left.
  void draw(const Canvas& canvas);
  /// The same into a new array [height, width, channels].
  Array to_array();
  /// Takes such an array, of any size, in place of its pixels.
  void replace(const Array& samples);

 private:
  struct Tile {
    PlannedImage* image;
    Rect area;
  };
  struct Collage {
    Size size;
    RgbColor fill;
  };
  struct Warp {
    Matrix matrix;
    Size size;
    FilterShape filter;
    RgbColor fill;
    /// The step that its time is charged to.
    std::string_view step;
  };

  Size unwarped_size() const;
  Size size() const { return warp_ ? warp_->size : unwarped_size(); }
  void make_collage(const RgbColor& fill);
  void crop_unwarped(const Rect& area, const RgbColor& fill);
  void draw_unwarped(const Canvas& canvas);
  void draw_warped(Warp warp, const Canvas& canvas);

  PlannedImage source_;
  std::optional<Collage> collage_;
  /// The collage's, which never overlap.
  std::vector<Tile> tiles_;
  std::optional<Warp> warp_;
  Scratch<std::uint8_t> unwarped_;
  Scratch<std::uint8_t> scratch_;
};

}  // namespace stoker
