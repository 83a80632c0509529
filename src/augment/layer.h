#pragma once

// A layer has a Picture of its own, which is given each of the image's moves at the layer's scale.
// Every crop and size of the image is kept to a multiple of the smallest layer's pixel, so those
// moves are whole numbers for all layers, and none is ever off by a part of a pixel.

#include <string>

#include "image/picture.h"
#include "record/layers.h"
#include "stoker/steps.h"

namespace stoker {

/// How one layer follows the steps.
struct LayerSettings {
  /// Those of a layer that no step speaks of.
  LayerSettings(const Field& field, const DecodeOptions& decode);
  /// Throws UsageError if the step does not fit the layer. `image` is the image's format.
  void apply(const steps::FormatLayer& step, const PictureFormat& image);

  /// The fill where the image has this one.
  RgbColor fill_for(const RgbColor& of_image) const;

  std::string name;
  LayerScale scale;
  PictureFormat format;
  /// If it is unset, the layer takes the image's.
  std::optional<FilterShape> filter;
  bool takes_color = false;
  bool is_formatted = false;
};

/// One layer of a sample in the making. Its methods are Picture's, in the image's pixels.
class Layer {
 public:
  /// Forgets all that was planned, and returns the source for the caller to open.
  PlannedImage& reset(const LayerSettings& settings);

  const LayerSettings& settings() const { return *settings_; }
  Picture& picture() { return picture_; }

  void crop(const Rect& area, const RgbColor& fill);
  void resize(Size size, FilterShape filter, bool separately);
  void warp(const Matrix& matrix, Size size, FilterShape filter, const RgbColor& fill);
  /// A warp that takes every pixel's centre to another's, so that no filter is needed.
  void rearrange(const Matrix& matrix, Size size);
  void zoom(const Matrix& matrix, Size size, const RgbColor& fill, bool separately);
  void place_on_canvas(Size size, int x, int y, const RgbColor& fill);

 private:
  Matrix at_own_scale(const Matrix& matrix) const;

  const LayerSettings* settings_ = nullptr;
  Picture picture_;
};

}  // namespace stoker
