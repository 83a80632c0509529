#pragma once

// Carries out a GeometryPlan. The plan describes the upright image, so it is first restated for the
// pixels as they are stored: an EXIF orientation becomes flips and, for a quarter turn, a
// transposition of the finished output. A plan that only crops and flips then goes to
// copy_pixels(), and any other to resample(). Either way the decoder is asked only for the region
// that the kernel will read. An exact plan first copies that region, and then resamples the copy.
// So does a JPEG whose colours clip, such as one of coloured text. Samples other than 8-bit grey
// and RGB go to a BandResampler.

#include <utility>

#include "base/clock.h"
#include "codec/decoder.h"
#include "image/band_resampler.h"
#include "image/exact_resampler.h"
#include "image/filters.h"
#include "image/picture_format.h"
#include "image/plan.h"

namespace stoker {

/// A canvas without memory, for a plan's output.
Canvas canvas_for(const GeometryPlan& plan, Color color, bool interleaved);

/// Turns an image file and a plan into pixels. One per thread; it keeps its memory between images.
class Renderer {
 public:
  /// Returns the plan that changes nothing. The bytes must last until the next open().
  GeometryPlan open(const Payload& file, const Payload& seek_index, bool apply_exif,
                    const SampleFormat& wanted = {});
  /// The same for planar pixels, with Planes::kOverread bytes behind them.
  GeometryPlan open(const Canvas& pixels);
  /// Decodes what the plan needs, and no more. The plan must not be padded.
  void render(const GeometryPlan& plan, const Canvas& canvas);
  /// The same into a new array [height, width, channels].
  Array render(const GeometryPlan& plan, Color color);
  Array render(const GeometryPlan& plan, const PictureFormat& format);
  /// Tells the storage which bytes render() will read for this plan.
  void announce(const GeometryPlan& plan);

  const Decoder& decoder() const { return decoder_; }
  Decoder& decoder() { return decoder_; }
  /// The time spent in the decoder since the last call.
  Duration take_decode_time() { return std::exchange(decode_time_, {}); }

 private:
  int count_strips(const GeometryPlan& plan) const;
  void render_strip(const GeometryPlan& plan, const Canvas& canvas);
  void render_exactly(const GeometryPlan& plan, const Canvas& canvas);
  bool needs_turn_first(const GeometryPlan& plan) const;
  void turn_and_resample(const GeometryPlan& plan, const Canvas& canvas);
  void render_upright(const GeometryPlan& plan, const Canvas& canvas);
  void render_stored(const GeometryPlan& plan, const Canvas& canvas);
  void resample_stored(const GeometryPlan& plan, const Canvas& canvas);
  /// Whether the pixels under a reduced decode clip. It may decode some of them over `reduced`.
  bool clips_at_full_size(const Planes& reduced, const Canvas& canvas);
  /// The planes hold the region that `filters_` has for this plan, without a reduction.
  void convert_and_resample(const Planes& planes, const GeometryPlan& plan, const Canvas& canvas);
  Sampling sampling(int reduction) const;
  const Planes& decode(const Sampling& sampling, const Rect& region, const Canvas& canvas);
  /// The same for a canvas that is not plain, to whose samples a JPEG's pixels are converted.
  const Planes& decode_bands(const Rect& region, const Canvas& canvas);

  Decoder decoder_;
  /// In place of the decoder, if `decoded_`. Otherwise it is free for a converted region.
  Planes pixels_;
  bool decoded_ = false;
  Duration decode_time_{};
  ImageShape shape_;
  Filters filters_;
  ExactResampler exact_;
  BandResampler bands_;
  Scratch<std::uint8_t> strip_;
  Scratch<std::uint8_t> converted_;
  Scratch<std::uint16_t> strips_;
  Scratch<std::uint8_t> untransposed_;
};

}  // namespace stoker
