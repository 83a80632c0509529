#pragma once

#include <string>
#include <vector>

#include "codec/jpeg/walk.h"
#include "image/renderer.h"
#include "stoker/record.h"
#include "stoker/writer.h"

namespace stoker {

/// Throws UsageError for impossible values.
void check_options(const WriterOptions& options);

/// The schema with the fields that the options add.
Schema schema_to_store(Schema schema, const WriterOptions& options);

/// Checks records and makes their stored bytes. One per thread. Its DataErrors and warnings leave
/// out the record's name.
class RecordEncoder {
 public:
  /// `schema` must outlive it.
  RecordEncoder(const Schema& schema, const WriterOptions& options)
      : schema_(schema), options_(options) {}

  /// Identifies the record's image, if it has one, reads all of it, and fills in the record's size.
  void check_image(Record& record, std::vector<std::string>& warnings);
  /// The EXIF orientation of the image last checked.
  int orientation() const { return renderer_.decoder().shape().orientation; }
  /// After check_image(): checks the other fields, applies the options and encodes the record.
  Bytes encode(Record& record);

 private:
  void inspect(Record& record);
  /// Returns whether it changed the image.
  bool rewrite(Record& record);

  const Schema& schema_;
  WriterOptions options_;
  Renderer renderer_;
  JpegWalker walker_;
  JpegWalker::Result walked_;
};

}  // namespace stoker
