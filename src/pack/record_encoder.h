#pragma once

#include <string>
#include <vector>

#include "image/renderer.h"
#include "pack/picture_encoder.h"
#include "stoker/record.h"
#include "store/record_format.h"
#include "store/value_notes.h"

namespace stoker {

/// Throws UsageError for impossible values.
void check_options(const WriterOptions& options);

/// The schema with the fields that the options add. Throws UsageError if they do not fit it.
Schema schema_to_store(Schema schema, const WriterOptions& options);

/// Checks records and makes their stored bytes. One per thread. Its DataErrors and warnings leave
/// out the record's name.
class RecordEncoder {
 public:
  /// `schema` must outlive it.
  RecordEncoder(const Schema& schema, const WriterOptions& options)
      : schema_(schema), options_(options), pictures_(options) {}

  /// Makes a file of the image, and of each layer, that the record holds as an Array.
  void make_files(Record& record);
  /// Identifies the record's image, if it has one, reads all of it, and fills in the record's size.
  /// Each camera gets the form in which it is stored.
  void check_image(Record& record, std::vector<std::string>& warnings);
  /// The EXIF orientation of the image last checked.
  int orientation() const { return orientation_; }
  /// After check_image(): reads all of a layer, and checks that it fits.
  void check_layer(const Field& field, Record& record, std::vector<std::string>& warnings);
  /// Whether EXIF turns that image and not one of its layers, whose size would fit either way.
  bool has_unturned_layer() const { return has_unturned_layer_; }
  /// After those: checks the other fields, applies the options and encodes the record, which loses
  /// its image and its layers.
  Bytes encode(Record& record);
  /// What the record last encoded holds.
  const ValueNotes& notes() const { return notes_; }

 private:
  bool shrinks(const Record& record) const;
  bool loses_detail(const Record& record) const { return shrinks(record) || options_.quality != 0; }
  void check_own_image(Record& record, std::vector<std::string>& warnings);
  void encode_again(Record& record, Bytes& file);
  void encode_camera(const std::string& name, Record& record, std::vector<std::string>& warnings);
  void note_image(const Bytes& file);

  const Schema& schema_;
  WriterOptions options_;
  PictureEncoder pictures_;
  Renderer renderer_;
  PictureEncoder::Origin origin_ = PictureEncoder::Origin::Given;
  int orientation_ = 1;
  /// Whether the image came with bands that are neither its picture nor an alpha. Its stored form
  /// may not tell.
  bool has_further_bands_ = false;
  bool is_deep_ = false;
  bool has_unturned_layer_ = false;
  SeekIndexes indexes_;
  ValueNotes notes_;
};

}  // namespace stoker
