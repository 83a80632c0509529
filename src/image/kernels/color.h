#pragma once

// Colour operations on planar RGB or grey pixels, in place. They round as torchvision's do on uint8
// tensors.

#include "base/scratch.h"
#include "image/canvas.h"

namespace stoker {

/// A factor of 1 changes nothing.
void adjust_brightness(const Canvas& canvas, double factor);
void adjust_contrast(const Canvas& canvas, double factor);
void adjust_saturation(const Canvas& canvas, double factor);
void adjust_sharpness(const Canvas& canvas, double factor, Scratch<std::uint8_t>& scratch);
void adjust_hue(const Canvas& canvas, double turns);
/// Adds to the hue, and to the saturation and the value, which run from 0 to 255.
void shift_hsv(const Canvas& canvas, double turns, double saturation, double value);
/// As steps::Levels, for one channel.
void adjust_levels(const Canvas& canvas, int channel, double gamma, double gain, double offset);
void make_gray(const Canvas& canvas);
/// The edges are mirrored. There must be Planes::kOverread bytes behind the pixels.
void gaussian_blur(const Canvas& canvas, int kernel_size, double sigma,
                   Scratch<std::uint8_t>& scratch);
/// The same with the weights of Pillow's three box blurs, which stand in for a Gaussian.
void box_blurs(const Canvas& canvas, double sigma, Scratch<std::uint8_t>& scratch);

void posterize(const Canvas& canvas, int bits);
void solarize(const Canvas& canvas, double threshold);
/// Adds to the values below 128.
void brighten_shadows(const Canvas& canvas, int amount);
void auto_contrast(const Canvas& canvas);
void equalize(const Canvas& canvas);

/// out = share * first + (1 - share) * second, rounded, in any one layout.
void mix_pixels(const std::uint8_t* first, const std::uint8_t* second, double share,
                const Canvas& out);

}  // namespace stoker
