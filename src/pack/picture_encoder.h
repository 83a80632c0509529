#pragma once

#include <string>
#include <vector>

#include "codec/decoder.h"
#include "codec/jpeg/walk.h"
#include "codec/tiles/tile_encoder.h"
#include "stoker/pack_options.h"

namespace stoker {

/// Checks the file of an image or a layer, and gives it the form in which it is stored. One per
/// thread. Its DataErrors and warnings leave out the file's name.
class PictureEncoder {
 public:
  explicit PictureEncoder(const WriterOptions& options) : options_(options) {}

  /// Reads the header. The file must last until check() or finish().
  const ImageShape& open(const Bytes& file, bool is_layer);
  const Decoder& decoder() const { return decoder_; }

  /// Reads the open file to its end. Returns its seek index, or nothing if it can have none.
  Bytes check(const Bytes& file, std::vector<std::string>& warnings);
  /// Does the same, and rewrites the file with the same pixels if the options ask for that.
  Bytes finish(Bytes& file, std::vector<std::string>& warnings);

 private:
  void note_what_is_not_loaded(std::vector<std::string>& warnings) const;

  WriterOptions options_;
  bool is_layer_ = false;
  Decoder decoder_;
  JpegWalker walker_;
  TileEncoder tiles_;
};

}  // namespace stoker
