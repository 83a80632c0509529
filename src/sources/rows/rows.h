#pragma once

// Tables, whatever they come from, as rows of named values.

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sources/rows/given_rows.h"
#include "sources/source.h"
#include "untyped/object.h"

namespace stoker {

struct Cell {
  std::string_view name;
  const Object* value;
};
using Row = std::vector<Cell>;

/// The row's value in this column, or none.
inline const Object& cell_of(const Row& row, std::string_view column) {
  const auto found = std::ranges::find(row, column, &Cell::name);
  return found == row.end() ? Object::none() : *found->value;
}

/// A dictionary's entries as a row. Throws DataError for anything else.
Row row_of(const Object& dictionary);

/// The names of the classes by their column, such as "label" or "objects.category". Those under the
/// empty name are for any column of labels.
using ClassNames = std::map<std::string, std::vector<std::string>, std::less<>>;

/// A row before it is parsed. It keeps alive what it is read from, and is small enough to hold
/// millions of.
struct RawRow {
  struct Parser {
    /// This comes before a row's number in messages, as "train.csv:" does.
    std::string place;
    std::function<Row(const RawRow&, Arena&)> parse;
    std::shared_ptr<const ClassNames> class_names{};
  };

  std::shared_ptr<const Parser> parser{};
  std::string text{};
  /// It is negative if the parser's place says all.
  std::int64_t number = -1;
  /// If a pass can start with this row, this is its byte in a tar, or its row in a Parquet file.
  std::int64_t start = -1;
  /// The number of its file among the plan's.
  std::uint32_t file = 0;

  /// The cells may point into this row. Throws DataError if it is bad.
  Row parse(Arena& arena) const { return parser->parse(*this, arena); }
  std::string place() const { return parser->place + (number < 0 ? "" : std::to_string(number)); }
};

/// One pass through a table. It gives false at the end, and throws DataError if the table cannot
/// be read.
using RowReader = std::function<bool(RawRow&)>;
/// Starts a pass, which may leave out the columns that are `unneeded`.
using Table = std::function<RowReader(const std::vector<std::string>& unneeded)>;

inline bool is_comment(std::string_view line) {
  return line.starts_with('#') || line.starts_with("//");
}

/// One table after another. Its reader throws DataError if two give a column different classes.
Table chained(std::vector<Table> tables);

/// The table of a plan's files, or of the rows that the request has. Both must outlive it.
Table table_of(const PackRequest& request, const SourcePlan& plan);
/// The table of one of those files, between two starts of rows. It may go on past the second.
Table table_of_file(const PackRequest& request, const SourcePlan& plan, const fs::path& file,
                    const ItemRun& starts = {});

/// A row for each line of a file that has text and is no comment.
Table rows_of_lines(const FileIndex& files, const fs::path& file,
                    std::function<Row(const RawRow&, Arena&)> parse,
                    std::function<bool(std::string_view)> is_passed_over = is_comment);

/// So many rows, which `parse` makes from their numbers.
Table numbered_rows(const fs::path& file, std::int64_t count,
                    std::function<Row(const RawRow&, Arena&)> parse);

/// These are for table_of().
Table csv_rows(const PackRequest& request, const fs::path& file, const TextFormat& format);
Table json_rows(const FileIndex& files, const fs::path& file, const TextFormat& format);
Table list_rows(FileIndex& files, const fs::path& file, const SourcePlan& plan);
Table cub_rows(FileIndex& files, const fs::path& file);
Table idx_rows(FileIndex& files, const fs::path& file, const SourcePlan& plan);
Table cifar_rows(const FileIndex& files, const fs::path& file, std::size_t labels);
Table recordio_rows(const FileIndex& files, const fs::path& file);
Table megatron_rows(FileIndex& files, const fs::path& file);
Table token_stream_rows(FileIndex& files, const fs::path& file, const std::string& format);
Table lmdb_rows(const PackRequest& request, const fs::path& file, const SourcePlan& plan);
Table webdataset_rows(const FileIndex& files, const fs::path& shard, const SourcePlan& plan,
                      const ItemRun& bytes = {});
Table arrow_file_rows(const PackRequest& request, const fs::path& file, const SourcePlan& plan,
                      std::uint64_t first_row = 0);
Table given_rows(const PackRequest& request, const GivenTable& table, const SourcePlan& plan,
                 const Runs& runs = {ItemRun{}});

constexpr std::size_t kCifarPixels = std::size_t{3} * 32 * 32;
constexpr std::string_view kRecordIoMagic = "\x0A\x23\xD7\xCE";
constexpr std::string_view kMegatronMagic = "MMIDIDX";
/// llm.c's files start with one of these, for tokens of 16 and of 32 bits.
constexpr std::uint32_t kLlmcMagic = 20240520;
constexpr std::uint32_t kWideLlmcMagic = 20240801;
/// CUB's layout has its labels in this file.
constexpr const char* kCubLabels = "image_class_labels.txt";
/// The name of the WebDataset sample that a file belongs to, and what follows that name's dot. Both
/// are empty if it belongs to none.
std::pair<std::string_view, std::string_view> sample_and_rest(std::string_view name);
/// Whether what follows is a number and an image's extension, as in "cat.0.jpg".
bool is_numbered_image(std::string_view rest);

/// Cuts a line of a CSV file. Returns false if the text ends within quotes. A cell that had
/// doubled quotes lies in the arena.
bool split_cells(std::string_view text, char separator, std::vector<std::string_view>& cells,
                 Arena& arena);

/// Whether the plan, or else --map, leaves this column out.
bool is_dropped(const PackOptions& options, const SourcePlan& plan, std::string_view column);

}  // namespace stoker
