#pragma once

#include <vector>

#include "augment/pipeline_settings.h"
#include "image/scale_and_bias.h"
#include "stoker/pipeline.h"

namespace stoker {

/// One of a batch's tensors of pictures. It says how a drawn canvas becomes a row of that tensor.
class Output {
 public:
  /// `dtype` is that of the pictures that take colour steps. Any other keeps its own.
  Output(const PictureSettings& settings, const Pipeline& pipeline, DType dtype, bool interleaved);

  /// Its rows show the picture of this number in this view of each sample.
  std::size_t picture = 0;
  std::size_t view = 0;

  DType dtype() const { return dtype_; }
  bool interleaved() const { return interleaved_; }
  /// A canvas without memory, for where the image has this size.
  Canvas canvas(Size of_image) const;

  /// If false, the canvas can be drawn straight into the tensor.
  bool converts() const;
  void convert(const Canvas& canvas, void* row) const;
  /// Pads a picture at its right and its bottom, and converts it. `padded` is the row itself,
  /// unless it converts().
  void pad(const Canvas& picture, const Canvas& padded, bool to_zero, void* row) const;

 private:
  /// The pixel that Normalize brings closest to 0.
  RgbColor color_of_zero(const Canvas& canvas) const;
  /// Turns a planar 8-bit picture into floats in the top left of a row, and clears the rest.
  void convert_into_corner(const Canvas& picture, const Canvas& padded, void* row) const;
  template <class From, class To, class Change>
  void convert_bands(const Canvas& canvas, To* row, const Change& change) const;

  PictureFormat format_;
  LayerScale scale_;
  DType dtype_;
  bool interleaved_;
  bool normalizes_ = false;
  /// This is for 8-bit grey and RGB, and the two lists are for any other samples.
  ScaleAndBias scaling_{};
  std::vector<float> scales_;
  std::vector<float> biases_;
};

}  // namespace stoker
