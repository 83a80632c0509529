#pragma once

// All use of libjpeg-turbo. Damage that it would only warn of is a DataError here.

#include "codec/jpeg/header.h"

namespace stoker {

/// More scans than any encoder writes; each costs a pass over the image.
constexpr int kMaxJpegScans = 500;

/// Decodes at least `region`, which is on the grid of header.sampling(reduction).
void decode_with_libjpeg(ByteSpan file, const JpegHeader& header, const Rect& region, int reduction,
                         Planes& planes);

/// Reads a JPEG to its end.
void check_with_libjpeg(ByteSpan file);

/// The same coefficients and metadata in one sequential Huffman scan.
Bytes rewrite_as_baseline(ByteSpan file);

}  // namespace stoker
