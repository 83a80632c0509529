// Parquet and Arrow files, or a folder of them, as Hugging Face's datasets library writes them.

#include <algorithm>

#include "base/errors.h"
#include "codec/image_format.h"
#include "io/line_reader.h"
#include "sources/arrow/arrow_files.h"
#include "sources/arrow/arrow_rows.h"
#include "sources/arrow/features.h"
#include "sources/formats.h"
#include "sources/stream/picture_columns.h"

namespace stoker {
namespace {

/// The names of classes from the files that describe a table: dataset_info.json beside it, or the
/// nearest README.md, up to two folders above.
ClassNames described_classes(const PackRequest& request, const fs::path& table,
                             std::vector<fs::path>& read) {
  const fs::path folder = table.parent_path();
  for (const fs::path& file : {folder / "dataset_info.json", folder / "README.md",
                               folder / "../README.md", folder / "../../README.md"}) {
    if (!fs::is_regular_file(file)) continue;
    read.push_back(file);
    try {
      if (file.extension() == ".md")
        return class_names_in_card(file, fs::absolute(table).parent_path());
      return at_place([&] { return file.string(); },
                      [&] { return class_names_in_json(read_text(file)); });
    } catch (const ReadError&) {
      throw;
    } catch (const DataError& error) {
      request.warn(cat("no names of classes are taken from ", error.what()));
      break;
    }
  }
  return {};
}

/// Whether the first rows name image files and hold none, as those of a CSV file would.
bool only_names_images(const PackRequest& request, const std::vector<RowOpener>& parts) {
  constexpr int kRows = 20;
  bool names_images = !request.options.images.empty();
  RowChain chain(parts, {});
  StreamRow row;
  for (int i = 0; i < kRows && chain.next(row); ++i) {
    Arena arena;
    for (const Cell& cell :
         at_place([&] { return row.origin; }, [&] { return row.cells(arena); })) {
      if (is_embedded_picture(*cell.value)) return false;
      names_images = names_images ||
                     (cell.value->is(Object::Kind::Text) && has_image_extension(cell.value->text));
    }
  }
  return names_images;
}

std::unique_ptr<Source> open_arrow_files(const PackRequest& request) {
  const ArrowFiles files = choose_arrow_files(request);
  RowSet set{.files = files.chosen};
  for (const fs::path& file : files.chosen) set.parts.push_back(arrow_file_opener(request, file));
  for (const fs::path& file : files.other_splits)
    set.other_splits.push_back(arrow_file_opener(request, file));
  set.files.insert(set.files.end(), files.lists.begin(), files.lists.end());
  set.class_names = described_classes(request, files.chosen[0], set.files);
  if (only_names_images(request, set.parts))
    return open_table(request, hold_rows(set.parts, set.class_names), set.files);
  return open_row_set(request, std::move(set));
}

bool is_parquet(const PackRequest& request) {
  const fs::path file = any_arrow_file(request.path);
  return !file.empty() && is_parquet_file(file);
}

bool is_arrow(const PackRequest& request) { return !any_arrow_file(request.path).empty(); }

constexpr std::string_view kOptionsForTables = "images split classes map box-format";

}  // namespace

constexpr SourceFormat kParquetFormat{"parquet", is_parquet, open_arrow_files, kOptionsForTables};
constexpr SourceFormat kArrowFormat{"arrow", is_arrow, open_arrow_files, kOptionsForTables};

}  // namespace stoker
