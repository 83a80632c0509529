#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/dataset_info.h"
#include "stoker/record.h"
#include "stoker/schema.h"

#pragma GCC visibility push(default)
namespace stoker {

/// One record as the predicate of Dataset::filter() sees it. Each method reads only what it needs,
/// and only once it is called. The object and what it returns are valid until the predicate
/// returns.
class LazyRecord {
 public:
  /// Returns the record's number in the dataset.
  virtual std::size_t index() const = 0;
  /// These come from the dataset's keys(), labels() and catalogue().
  virtual const std::string& key() const = 0;
  virtual std::int64_t label() const = 0;
  virtual int width() const = 0;
  virtual int height() const = 0;
  /// Reads and checks the record, and returns it without its image.
  virtual const Record& read() const = 0;

  virtual ~LazyRecord() = default;
};

/// A packed dataset, open for reading. It is a cheap handle whose copies share the open files.
/// Every method is thread-safe, and throws DataError rather than return damaged data.
class Dataset {
 public:
  /// Opens a file, or a directory that holds data.mdb. Takes no lock, needs no write permission,
  /// and costs the same for any size. The same path may be open many times.
  /// Other tools' databases open too (see docs/sources.md). Their keys are read into memory, and
  /// they have no checksums.
  ///
  /// Several parts open as one, as concat() joins them: a directory of *.lmdb files, a pattern such
  /// as "train-*.lmdb" or "train-{000..127}.lmdb", paths with commas between them, or a .txt file
  /// with a path per line. If a directory has a manifest, each part is opened when it is first
  /// read.
  ///
  /// A path may be an s3://, https:// or http:// URL, whose bytes are fetched as they are needed
  /// and cached on the local disk (see docs/storage.md).
  static Dataset open(const std::filesystem::path& path, const OpenOptions& options = {});
  /// Opens the path, so that one can stand wherever a Dataset is wanted.
  template <std::convertible_to<std::filesystem::path> Path>
  Dataset(const Path& path) : Dataset(open(path)) {}
  /// Joins datasets one after another; the shards of one pack are put in their own order. Class
  /// lists are merged by name, and the labels of earlier datasets keep their values. Throws
  /// DataError for a missing shard or a clashing schema.
  [[nodiscard]] static Dataset concat(const std::vector<Dataset>& datasets);

  /// Returns a dataset of the records at `indices`, in that order and numbered from 0.
  [[nodiscard]] Dataset subset(const std::vector<std::size_t>& indices) const;
  /// Returns a random subset for each share. The subsets have no record in common, and each keeps
  /// the stored order. The shares must add up to at most 1. If the records are frames, whole
  /// sequences are shared out.
  [[nodiscard]] std::vector<Dataset> split(const std::vector<double>& shares,
                                           std::uint64_t seed = 0) const;
  /// Returns the subset of the records for which `keep` is true. It is called once for each record,
  /// in order and on this thread. No image is decoded.
  [[nodiscard]] Dataset filter(const std::function<bool(const LazyRecord&)>& keep) const;
  /// Returns the same records with these labels, one for each, where -1 stands for none. The file
  /// does not change, nor does the fingerprint, so a checkpoint of either dataset fits the other.
  /// `classes`, if it is given, replaces the class list; an empty list makes the labels bare
  /// numbers. Boxes and segmentation masks share that list, so with them it can only be extended.
  /// Throws UsageError for a label that is not among the classes.
  [[nodiscard]] Dataset with_labels(std::vector<std::int64_t> labels,
                                    std::optional<std::vector<std::string>> classes = {}) const;
  /// Returns the dataset with only these classes, in this order. An entry is a class's name, or
  /// "OLD=NEW" to rename one; classes that get one name are merged. Boxes of other classes are left
  /// out, and so are records whose label is of another class. A record that loses all its boxes
  /// stays. The file does not change. Throws UsageError for an unknown name, and if the values of a
  /// segmentation would have to change.
  [[nodiscard]] Dataset with_classes(const std::vector<std::string>& classes) const;

  std::size_t size() const;
  /// A temporary dataset gives copies of these three, which cannot dangle.
  const Schema& schema() const&;
  Schema schema() && { return schema(); }
  const DatasetInfo& info() const&;
  DatasetInfo info() && { return info(); }
  /// A URL is returned without its password and its query, so that it is safe to show.
  const std::filesystem::path& path() const&;
  std::filesystem::path path() && { return path(); }

  /// Reads and checks a record. A JPEG is the very file that was packed. An image or a layer that
  /// is stored as lossless tiles comes as a PNG or a TIFF with the same samples. Throws UsageError
  /// past the end.
  Record get(std::size_t index) const;
  /// Reads the first record with this key. Throws UsageError if there is none.
  Record get(std::string_view key) const;
  /// Returns the index of the first record with this key, or nothing if there is none.
  std::optional<std::size_t> find(std::string_view key) const;
  /// Returns every record's image size, label and stored size.
  std::vector<RecordInfo> catalogue() const;
  /// Returns every record's label, or -1 where it has none. In another tool's file it reads as
  /// little of each record as it can.
  std::vector<std::int64_t> labels() const;
  /// Returns the sequences in their order, or none if the records are no frames. A subset cuts a
  /// sequence wherever it leaves a frame out or changes their order.
  std::vector<Sequence> sequences() const;
  /// Returns every record's key, without reading the rest of the record.
  std::vector<std::string> keys() const;
  /// Returns every record's value of one field, or nothing where an optional field is absent. No
  /// image is decoded. "key", "label", "width" and "height" come from keys(), labels() and
  /// catalogue(), the last three as int64 scalars. A small field is read without its records.
  /// Throws UsageError for an unknown name, and for a picture.
  std::vector<std::optional<Value>> column(std::string_view name) const;

  /// Reads everything, decodes every image and checks the look-up tables. Returns the number of
  /// faults, each of which goes to `report`. A failed read is no such fault, and throws ReadError.
  std::size_t verify(const WarningHandler& report = {}) const;

  class Impl;  ///< This is not part of the API.

 private:
  explicit Dataset(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
  std::shared_ptr<const Impl> impl_;
};

/// Lists a folder's parts in the file stoker-manifest.json there, or in `output`, which a URL
/// needs. Throws DataError if the parts do not open as one dataset.
void write_manifest(const std::filesystem::path& folder, const std::filesystem::path& output = {},
                    const OpenOptions& options = {});

}  // namespace stoker
#pragma GCC visibility pop
