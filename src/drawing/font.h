#pragma once

namespace stoker::drawing {

constexpr int kGlyphWidth = 5;
constexpr int kGlyphHeight = 9;

/// A small font of printable ASCII. Any other letter has the glyph of "?".
bool glyph_has_ink(char letter, int x, int y);

}  // namespace stoker::drawing
