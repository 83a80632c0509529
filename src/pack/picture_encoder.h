#pragma once

#include <string>
#include <vector>

#include "codec/coefficients/coefficient_encoder.h"
#include "codec/decoder.h"
#include "codec/tiles/tile_encoder.h"
#include "stoker/pack_options.h"

namespace stoker {

/// Checks the file of an image or a layer, and gives it the form in which it is stored. One per
/// thread. Its DataErrors and warnings leave out the file's name.
class PictureEncoder {
 public:
  /// A file is the user's, or Stoker has encoded it, or it stands for an array that
  /// stores_plainly().
  enum class Origin : std::uint8_t { Given, Encoded, SmallArray };

  explicit PictureEncoder(const WriterOptions& options) : options_(options) {}

  /// Reads the header. Coefficient tiles from another dataset become their JPEG again. The file
  /// must last until check() or finish().
  const ImageShape& open(Bytes& file, bool is_layer);
  const Decoder& decoder() const { return decoder_; }
  /// Whether an image that comes as this array is stored as it is, in a tile, even without `fast`.
  bool stores_plainly(const Array& samples) const;

  /// Reads the open file to its end.
  void check(const Bytes& file, std::vector<std::string>& warnings);
  /// Does the same, and replaces the file by the form in which it is stored, with the same pixels.
  /// Returns its seek index, if it gets one.
  Bytes finish(Bytes& file, std::vector<std::string>& warnings, Origin origin = Origin::Given);

 private:
  void note_what_is_not_loaded(std::vector<std::string>& warnings) const;
  /// Checks the open JPEG. The result is empty if only libjpeg can decode it.
  std::optional<JpegWalker::Result> check_jpeg(const Bytes& file, const BlockRows::Visit& visit,
                                               std::vector<std::string>& warnings);
  Bytes finish_jpeg(Bytes& file, std::vector<std::string>& warnings, bool is_own);

  WriterOptions options_;
  bool is_layer_ = false;
  Decoder decoder_;
  JpegWalker walker_;
  CoefficientEncoder coefficients_;
  TileEncoder tiles_;
};

}  // namespace stoker
