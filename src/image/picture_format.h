#pragma once

#include "image/canvas.h"
#include "stoker/image.h"

namespace stoker {

/// How one image of a sample is decoded and drawn.
struct PictureFormat {
  SampleFormat samples{};
  bool bgr = false;
  bool apply_exif = true;
  bool exact = false;
  /// As Canvas::fill.
  std::optional<float> fill{};

  /// Throws UsageError for options that do not go together.
  static PictureFormat of(const DecodeOptions& options);

  /// A canvas without memory. Only 8-bit grey and RGB are ever interleaved.
  Canvas canvas(int width, int height, bool interleaved = false) const {
    return {nullptr,
            width,
            height,
            samples.channels,
            interleaved && samples.is_plain(),
            bgr,
            samples.sample_bytes,
            fill};
  }
};

}  // namespace stoker
