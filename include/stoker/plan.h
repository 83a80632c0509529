#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace stoker {

/// Says how a name leads to a file: to the image that an annotation names, or to the mask or the
/// label file that belongs to an image.
struct FileRule {
  enum class Match : std::uint8_t {
    /// The name is a path within the folder.
    Path,
    /// Its leading folders are dropped until it is one.
    Tail,
    /// The file of that name may lie anywhere below the folder.
    Name,
    /// The file lies beside the one that it belongs to.
    Beside,
    /// Its path is that file's, with `folder` in place of the last folder called `instead_of`.
    Swap,
  };

  std::filesystem::path folder{};
  Match match = Match::Path;
  std::string instead_of{};
  /// These are taken off the start and the end of the name, once its extension is gone.
  std::string cut_start{};
  std::string cut_ending{};
  /// These are then added. Of several endings, the empty one comes first.
  std::string start{};
  std::vector<std::string> endings{};
  /// If it is not empty, only files with this extension count, such as ".png".
  std::string extension{};
};

/// Says how a text file is divided into rows and values.
struct TextFormat {
  /// This is a name that iconv knows. If it is empty, text is UTF-8 or has a byte order mark.
  std::string encoding{};
  /// A table is "csv", "json-lines", a "json-list" or "json-entries", whose keys name the images.
  std::string syntax{};
  /// These are a CSV file's separator and decimal mark. Without a mark, each column has the one
  /// under which it is numbers.
  std::string separator{};
  std::string decimal{};
  /// This many lines with text come before the header.
  std::size_t title_lines = 0;
  /// A JSON list stands under this key, if it is not the whole file.
  std::string list{};
  /// These name the values on a line of a list, as PackOptions::columns does.
  std::vector<std::string> columns{};
  /// This many values come before the path.
  std::size_t values_before_path = 0;
  /// Whether they come again for each box. The first may then be the "count" of boxes.
  bool values_repeat = false;
};

/// Says what becomes of one column of a table.
struct PlannedColumn {
  enum class Role : std::uint8_t {
    /// It is stored as the field that `field` names.
    Field,
    /// It is not stored.
    Drop,
    /// It has that picture, or a path to it.
    Image,
    Segmentation,
    /// It has a list of images, which become the optional cameras NAME_0, NAME_1 and so on.
    Cameras,
    /// It names the record.
    Key,
    /// It says which split each row belongs to.
    Split,
    /// It is the width or the height that the image had when it was annotated.
    Width,
    Height,
    /// It has the record's class.
    Label,
    /// It has several labels for each record, as a list or with `separator` between them.
    Labels,
    /// It is positive in the records that have the class of its name.
    Flag,
    /// It holds whole boxes, or is one of four columns that do so together, in their order.
    Boxes,
    /// It has those of each box.
    BoxLabels,
    Keypoints,
    /// It has a picture for each box.
    Masks,
    /// It has polygons or a run-length code for each box, in COCO's forms.
    Outlines,
  };

  std::string name{};
  Role role = Role::Field;
  std::string field{};
  std::string separator{};
};

/// Holds all that was decided about a source, so that reading it takes no further guess. probe()
/// makes one, and pack() follows it.
struct SourcePlan {
  /// This is the path that was probed.
  std::filesystem::path source{};
  /// These archives and datasets are read as folders, so other paths may go on from theirs.
  std::vector<std::filesystem::path> mounts{};
  /// This names the format, as PackOptions::format does.
  std::string format{};
  std::string split{};
  /// Whether the first folder in an image's path that is called as a split gives its split.
  bool split_by_folders = false;

  /// These are the annotation files, tables or shards of the split, or else the folders whose files
  /// each make a record, without those that are `left_out`.
  std::vector<std::filesystem::path> files{};
  std::vector<std::filesystem::path> left_out{};
  /// If there are any, these text files name the records, and `listed` leads to their files.
  std::vector<std::filesystem::path> lists{};
  FileRule listed{};
  /// This file names the source's own classes, and may give their colours or their keypoints.
  std::filesystem::path description{};
  TextFormat text{};

  FileRule images{};
  /// These lead from an image to its "segmentation", "annotations", "text" and layers.
  std::map<std::string, FileRule> companions{};
  /// Each layer comes from the source's field of its name, or else from its companion.
  std::vector<std::string> layers{};
  /// Whether an RGB mask gives the values 0xRRGGBB even where it shows only greys.
  bool masks_have_color = false;

  /// This column of a table holds the objects. Each of their keys is a column, as "objects.bbox".
  std::string objects{};
  std::vector<PlannedColumn> columns{};
  /// Whether the rows that name one image make one record.
  bool gather = false;
  /// These are as in PackOptions.
  std::string box_format{};
  std::string annotated{};
  std::string trust_size{};

  /// Holds the name of each class by its label, or nothing where labels are bare numbers.
  std::vector<std::string> classes{};
  std::vector<std::int64_t> class_ids{};

  /// Holds what was found in a table's rows, so that a shard reads only its own. It is not for
  /// editing, and is passed over if an edit to the rest could have changed it.
  std::string survey{};

  /// Each says what was inferred, and how to overrule that. Packing does not read them.
  std::vector<std::string> inferred{};

  /// Reads what to_json() writes. Relative paths start from `folder`. Throws DataError.
  static SourcePlan from_json(std::string_view json, const std::filesystem::path& folder = {});
  /// Returns indented JSON, without the members that have their default values.
  std::string to_json() const;
};

}  // namespace stoker
#pragma GCC visibility pop
