#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "stoker/error.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The options of Dataset::open().
struct OpenOptions {
  /// Chooses the image size to read from a stylegan2 database, such as "256". If it is empty, the
  /// largest is read.
  std::string split{};
  /// Receives the warnings that opening gives. The dataset keeps a copy, which any thread that
  /// reads from it outside a loader may call to say that the storage stalls.
  WarningHandler on_warning{};
  /// A read that has not succeeded after this many seconds throws ReadError. If it is unset, a
  /// read that fails is tried for 30 seconds, and one that hangs is waited for.
  std::optional<double> read_timeout{};
  /// This token is sent to the web server that the path names, and to none that it redirects to. A
  /// path that names several is refused. If it is empty, the environment may have one for each
  /// server (see docs/storage.md).
  std::string bearer_token{};
};

/// Describes how a dataset is stored.
struct DatasetInfo {
  /// Names how the file arranges its records: "stoker", or another tool's layout, such as "pickle"
  /// or "caffe".
  std::string layout{};
  /// This is the version of Stoker's file format, or 0 for another tool's file.
  int format_version = 0;
  std::uint64_t file_bytes = 0;
  /// Counts the records whose JPEG is stored as coefficient tiles, or has a seek index.
  std::uint64_t indexed = 0;
  /// This is a hash of the schema and of every record. For another tool's file, it is a hash of the
  /// keys and the file's size.
  std::uint64_t fingerprint = 0;
  /// Counts the files that make up the dataset.
  std::size_t parts = 1;
  /// One file of a sharded pack is number `shard`, counted from 0, of `shards` files.
  int shard = 0;
  int shards = 1;
};

/// Neighbouring records that are the frames of one video, episode or track.
struct Sequence {
  /// Its first record has this number.
  std::size_t first = 0;
  std::size_t length = 0;
  /// It has this many frames a second, or 0 if that is unknown.
  double fps = 0;

  bool operator==(const Sequence&) const = default;
};

/// What the catalogue knows of a record without reading it. Other tools' files have no catalogue,
/// so their records have to be read.
struct RecordInfo {
  /// The size is that of the upright image, or 0 if there is no image.
  int width = 0;
  int height = 0;
  /// The label is -1 if the record has none.
  std::int64_t label = -1;
  /// The record takes this many bytes as it is stored.
  std::uint32_t bytes = 0;
};

}  // namespace stoker
#pragma GCC visibility pop
