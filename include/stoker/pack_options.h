#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/error.h"
#include "stoker/ranks.h"

struct ArrowArrayStream;

#pragma GCC visibility push(default)
namespace stoker {

/// How a Writer, or pack(), stores its records.
struct WriterOptions {
  /// Whether an existing file is replaced, which happens at the moment of commit.
  bool overwrite = false;
  /// Whether baseline JPEGs are stored so that a crop is decoded alone: as coefficient tiles, or
  /// with a seek index. Either way the same file comes back. If false, they are stored as plain
  /// files.
  bool index = true;
  /// Whether progressive and arithmetic JPEGs are rewritten as baseline, so that they can be
  /// indexed. The pixels stay the same; the bytes do not.
  bool baseline = false;
  /// Whether each image is stored in the form that loads fastest with the same pixels: lossless
  /// formats and raw pixels as tiles, and JPEGs as coefficient tiles of any size. A crop then also
  /// reads only its own part of a large record.
  bool fast = false;
  /// Images whose longer side exceeds this are shrunk, with their annotations, which loses detail.
  /// Each keeps its former size in the field "size_before_shrinking". With 0, none is shrunk.
  int max_side = 0;
  /// From 1 to 100, every image is stored as a JPEG of this quality, which loses detail. With 0,
  /// only shrunk images are encoded again: JPEGs at quality 90, and others as PNG.
  int quality = 0;
};

/// How the records lie in the file that pack() writes.
enum class OutputLayout : std::uint8_t {
  /// This is Stoker's own format, with checksums and indexed JPEGs.
  Stoker,
  /// These are pickled (bytes, label) pairs, which the Python readers descended from
  /// Efficient-PyTorch expect.
  Pickle,
};

/// How far a pack has come.
struct PackProgress {
  /// This many records were written or skipped.
  std::size_t done = 0;
  /// The number of records in all is 0 while it is unknown.
  std::size_t total = 0;
  /// The records written have this size.
  std::uint64_t bytes = 0;
};

/// The files of a source that have one extension.
struct FileKind {
  /// This is in lower case and has its dot, as ".txt" does. It is empty for files without one.
  std::string extension{};
  std::size_t count = 0;
  /// This is the path of one of them, within the source.
  std::string example{};
};

/// Opens a Parquet or an Arrow file, and fills in `out`, as arrow::ExportRecordBatchReader does.
/// The stream may leave out the columns that are `unneeded`. A file is opened several times.
using ArrowFileOpener =
    std::function<void(const std::filesystem::path& file, const std::vector<std::string>& unneeded,
                       ArrowArrayStream* out)>;

/// The options of pack(), which folder2lmdb has as flags.
struct PackOptions {
  /// This names the format, such as "coco". If it is empty, the format is detected.
  std::string format{};
  /// This chooses a part of the source, such as "train", or "all". A source of several needs it.
  std::string split{};
  /// Image paths are relative to this folder. If it is empty, the source's usual places are tried.
  std::filesystem::path images{};
  /// This folder holds segmentation masks, which are named as the images are. It may end in a
  /// pattern such as "*_lung.png".
  std::filesystem::path masks{};
  /// Each gives the records a layer of that name, from the file of the image's name in that folder,
  /// or from the record of its key in that dataset. If the source has a column of that name, it
  /// holds the files' paths, and the folder may be empty.
  std::vector<std::pair<std::string, std::filesystem::path>> layers{};
  /// The source's text has this encoding, by a name that iconv knows, unless a file says otherwise.
  /// If it is empty, text must be UTF-8.
  std::string encoding{};
  /// Stoker links no Arrow library, and reads Parquet and Arrow files only through this function.
  ArrowFileOpener open_arrow_file{};

  /// For a list file, or a database of (image, numbers), these name the values that repeat.
  std::vector<std::string> columns{};
  /// All the rows that name one image make one record. Those of boxes and of captions always do.
  bool gather = false;
  /// For a table, {"image", "Foto"} gives the column Foto another name, and {"_", "Notes"} drops
  /// one.
  std::vector<std::pair<std::string, std::string>> map{};
  /// A table's boxes are "xyxy", "xywh" or "cxcywh", in pixels, or in fractions with an "n" after
  /// it.
  std::string box_format{};
  /// A CSV file's decimal mark is "." or ",". If this is empty, the mark is detected.
  std::string decimal{};
  /// Where EXIF turns an image, its annotations lie on the "stored" pixels or on the "upright"
  /// ones. If this is empty, the source must show which.
  std::string annotated{};
  /// Where the size that annotations declare is not the image's, they were made for the "declared"
  /// size or for the "image". If this is empty, they must show which.
  std::string trust_size{};

  /// This fixes the class list. It is the path of a dataset or of a text file with a name per line,
  /// or else the names themselves. If it is empty, the source settles the list.
  std::variant<std::filesystem::path, std::vector<std::string>> classes{};
  /// If there are any, only these classes are packed, as Dataset::with_classes() describes.
  std::vector<std::string> keep_classes{};
  /// Whether the objects' masks make one segmentation, which is stored in place of the objects. Its
  /// class 0 is the background, and smaller objects lie in front of larger ones.
  bool semantic = false;
  /// Each gives two keypoints that change places in a mirror, by name or by number from 0. They
  /// replace the pairs that the source has. Where there are no sides, give {"0", "0"}.
  std::vector<std::pair<std::string, std::string>> keypoint_pairs{};
  /// Says how the records lie in the file.
  OutputLayout layout = OutputLayout::Stoker;
  /// Whether the records are stored in a mixed order, always the same one, as block order needs.
  /// While it runs, this takes twice the space.
  bool shuffle = false;
  /// Only this one of `world_size` contiguous parts is packed. If the output is a folder, or ends
  /// in a slash, the part gets a name in it.
  Ranks shard{};
  /// Says how the images are stored.
  WriterOptions writer{};

  /// This many threads read and check images. With 0 the caller's does, and by default there is one
  /// for each usable CPU.
  std::optional<int> workers{};
  /// Whether the records of an interrupted pack are reused where their source files have not
  /// changed. What this pack has done is then kept if it fails too.
  bool resume = false;
  /// With Skip, each bad record is reported as a warning and left out.
  OnError on_error = OnError::Fail;
  /// This is called on the caller's thread after each record. An exception from it abandons the
  /// pack; Interrupted leaves the work so far for `resume`.
  std::function<void(const PackProgress&)> on_progress{};
  /// Receives each warning. If it is empty, they go to standard error.
  WarningHandler on_warning{};
};

}  // namespace stoker
#pragma GCC visibility pop
