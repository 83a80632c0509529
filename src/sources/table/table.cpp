// CSV, TSV, JSON Lines and Parquet, with a row per image, per box, or per record without an image.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/text.h"
#include "sources/arrow/arrow_files.h"
#include "sources/arrow/arrow_rows.h"
#include "sources/formats.h"
#include "sources/image_locator.h"
#include "sources/layered_source.h"
#include "sources/table/row_mapper.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

/// The image column and its folder are judged by this many rows.
constexpr std::size_t kProbedRows = 20;

/// The source itself, or Hugging Face's metadata file in it. Empty if there is none.
fs::path table_file(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return request.path;
  for (const fs::path& folder : {request.path / request.options.split, request.path}) {
    for (const char* name :
         {"metadata.csv", "metadata.jsonl", "metadata.tsv", "metadata.parquet"}) {
      if (fs::exists(folder / name)) return folder / name;
    }
  }
  return {};
}

/// Whether a word of the column's name says that it identifies something, as in "id_code".
bool is_identifier(const std::string& column) {
  const std::string name = lower(column);
  const auto identifies = [](std::string_view word) {
    return word.ends_with("id") || std::ranges::count(words("name image img file"), word) > 0;
  };
  return std::ranges::any_of(words(name, " _-."), identifies);
}

bool is_json(const PackRequest& request) {
  if (request.path.extension() == ".json" || request.path.extension() == ".jsonl") return true;
  const auto head = request.head(2);
  const std::string start =
      head.empty() ? "" : head[0].substr(0, 200) + (head.size() > 1 ? head[1].substr(0, 200) : "");
  return start.starts_with('{') ||
         (start.starts_with('[') && trim(start.substr(1)).starts_with('{'));
}

/// The columns that are surely not a box's: the larger of two widths or heights, which is the
/// image's, and all of them where x and y go on to a third point.
std::set<std::string> columns_of_no_box(const std::vector<Row>& rows) {
  std::map<std::string, std::map<std::string, double>> sums_by_usual_name;
  for (const Row& row : rows) {
    for (const Cell& cell : row)
      sums_by_usual_name[usual_name(cell.name)][cell.name] += cell.value->number;
  }
  const auto has = [&](const char* name) { return sums_by_usual_name.contains(name); };
  const bool has_points = (has("x3") && has("y3")) || (has("x0") && has("y0") && has("x2"));
  std::set<std::string> found;
  for (const auto& [usual, sums] : sums_by_usual_name) {
    const bool is_a_size = (usual == "w" || usual == "h") && sums.size() > 1;
    const bool is_a_point = has_points && (usual == "x2" || usual == "y2" || usual == "x0");
    if (is_a_size || is_a_point)
      found.insert(std::ranges::max_element(sums, {}, [](auto& sum) { return sum.second; })->first);
  }
  return found;
}

class TableSource final : public Source {
 public:
  TableSource(const PackRequest& request, std::unique_ptr<RowFile> file,
              std::vector<fs::path> files, std::string split_folder)
      : request_(request),
        mapper_(request_),
        file_(std::move(file)),
        split_folder_(std::move(split_folder)) {
    files_ = std::move(files);
    mapper_.name_classes(file_->class_names());
    probe();
    if (!image_column_.empty()) schema_.fields = {Field::image()};
    if (!coordinates_.empty()) group_rows();

    for (std::vector<RawRow> raw; next_sample(raw);) {
      Arena arena;
      SourceItem unused;
      unused.guard(
          [&] { mapper_.see(sample_row(raw, arena, unused)); });  // next() reports a bad row
      size_ += is_in_split(unused) ? 1 : 0;
    }
    if (size_ == 0 && !split_folder_.empty()) {
      throw DataError(cat(request_.path.string(), ": none of its images lies in ", split_folder_,
                          "; check ", option_name("split")));
    }
    mapper_.finish(schema_);
    file_->rewind();
    next_group_ = 0;
  }

  bool next(SourceItem& item) override {
    for (; next_of_any_split(item); item = {}) {
      if (is_in_split(item)) return true;
    }
    return false;
  }

 private:
  /// A row that cannot be read may belong to any split.
  bool is_in_split(const SourceItem& item) const {
    return item.record.key.starts_with(split_folder_) ||
           (item.record.key.empty() && !item.problem.empty());
  }

  bool next_of_any_split(SourceItem& item) {
    std::vector<RawRow> raw;
    if (!next_sample(raw)) return false;
    item.guard([&] {
      Arena arena;
      item.record.key = image_column_.empty() ? std::to_string(delivered_) : "";
      const Row row = sample_row(raw, arena, item);
      if (!image_column_.empty())
        item.image = locate_image(folder_, item.record.key, request_.encoding);
      mapper_.fill(row, item);
    });
    ++delivered_;
    return true;
  }

  Row parse(const RawRow& raw, Arena& arena) {
    return mapper_.prepare(file_->parse(raw, arena), arena);
  }

  /// Looks at the first rows for the image column, its folder, and boxes that take a row each.
  void probe() {
    Arena arena;
    std::vector<Row> rows;
    for (RawRow raw; rows.size() < kProbedRows && file_->next(raw);) {
      SourceItem().guard([&] { rows.push_back(parse(raw, arena)); });
    }
    file_->rewind();
    if (rows.empty()) return;
    find_image_column(rows);
    if (image_column_.empty()) return;

    const std::set<std::string> others = columns_of_no_box(rows);
    for (const Row& row : rows) {
      std::vector<std::string> names;
      for (const Cell& cell : row) {
        const Object& value = *cell.value;
        names.push_back(value.is(Kind::List) || others.contains(cell.name) ? "" : cell.name);
        if (is_single_box(cell.name, value)) coordinates_ = {cell.name};
      }
      if (const auto box = coordinates_.empty() ? find_box_columns(names) : std::nullopt) {
        for (const std::size_t i : box->columns) coordinates_.push_back(names[i]);
      }
    }
  }

  /// A column with an image's usual name comes first, then one of image files, then one of
  /// identifiers for which files exist.
  void find_image_column(const std::vector<Row>& rows) {
    const fs::path beside =
        fs::is_directory(request_.path) ? request_.path : request_.path.parent_path();
    const std::vector<fs::path> usual{beside, beside / "images", beside / request_.path.stem(),
                                      beside / "images" / request_.path.stem()};
    int best = 0;
    std::string rival;
    std::unordered_map<std::string_view, std::vector<std::string>> names_by_column;
    for (const Row& row : rows) {
      for (const Cell& cell : row) {
        if (cell.value->is(Kind::Text) || cell.value->is(Kind::Int))
          names_by_column[cell.name].push_back(cell.value->to_text());
      }
    }
    for (const Cell& cell : rows[0]) {
      const std::vector<std::string>& names = names_by_column[cell.name];
      const std::string kind = usual_name(cell.name);
      const bool extensions = std::ranges::any_of(names, has_image_extension);
      if (names.empty() || layer_of_column(request_.options, cell.name) ||
          (kind != "image" && !extensions && !is_identifier(cell.name)))
        continue;
      const fs::path folder = choose_image_folder(request_, usual, names);
      const bool exist = std::ranges::any_of(names, [&](const std::string& name) {
        return has_image(folder, name, request_.encoding);
      });
      const bool surely = cell.name == "file_name" || kind == cell.name;
      const bool claimed =
          kind == "image" && (exist || extensions || surely || !request_.options.images.empty());
      const int score = (exist ? 4 : 0) + (claimed ? 8 : 0) + (claimed && surely ? 2 : 0) +
                        (extensions && exist ? 1 : 0);
      if (score == best && !claimed) rival = cell.name;
      if (score <= best) continue;
      best = score;
      rival.clear();
      image_column_ = cell.name;
      folder_ = folder;
    }
    const std::string map_image = worded("--map image=COLUMN", R"(map={"image": COLUMN})");
    if (best > 0 && !rival.empty()) {
      throw DataError(cat(request_.path.string(), ": both '", image_column_, "' and '", rival,
                          "' name images; choose with ", map_image));
    }
    if (best > 0) return;
    const std::string advice = cat("no column names an image that exists; check ",
                                   option_name("images"), ", or name it with ", map_image);
    if (!request_.options.images.empty())
      throw DataError(cat(request_.path.string(), ": ", advice));
    const auto hints = [](const Cell& cell) {
      return has_image_extension(cell.value->text) || usual_name(cell.name).starts_with("image");
    };
    if (std::ranges::any_of(rows[0], hints))
      request_.warn(cat(request_.path.string(), ": its records have no images, since ", advice));
  }

  /// An image's rows need not be neighbours. It takes the place of its first.
  void group_rows() {
    std::unordered_map<std::string, std::size_t> group_of;
    file_->for_each([&](const RawRow& raw) {
      Arena arena;
      SourceItem item;
      item.guard([&] { take_image(parse(raw, arena), item); });
      // A row that cannot be read is a group of its own, to be reported in its turn.
      const std::size_t group =
          item.problem.empty() ? group_of.try_emplace(item.record.key, groups_.size()).first->second
                               : groups_.size();
      if (group == groups_.size()) groups_.emplace_back();
      groups_[group].push_back(raw);
    });
  }

  bool next_sample(std::vector<RawRow>& raw) {
    if (coordinates_.empty()) {
      raw.resize(1);
      return file_->next(raw[0]);
    }
    if (next_group_ == groups_.size()) return false;
    raw = groups_[next_group_++];
    return true;
  }

  /// Moves the image's name from the row to the item's key.
  Row take_image(Row row, SourceItem& item) const {
    if (image_column_.empty()) return row;
    const auto found = std::ranges::find(row, image_column_, &Cell::name);
    if (found == row.end() || found->value->is(Kind::None))
      throw DataError(cat("its '", image_column_, "' is empty; name an image"));
    item.record.key = key_of(trim(found->value->to_text()));
    row.erase(found);
    return row;
  }

  bool is_coordinate(const Cell& cell) const {
    return std::ranges::count(coordinates_, cell.name) > 0;
  }

  /// One row for the sample. Rows of boxes are joined, with a list for each column but the image's
  /// size.
  Row sample_row(const std::vector<RawRow>& raw, Arena& arena, SourceItem& item) {
    Row joined;
    std::map<std::string, Object*> lists;
    std::size_t boxes = 0;
    for (const RawRow& part : raw) {
      item.origin = file_->place_of(part, request_.path);
      Row row = take_image(parse(part, arena), item);
      if (coordinates_.empty()) return row;
      const bool has_box = std::ranges::any_of(row, [&](const Cell& cell) {
        return is_coordinate(cell) && !cell.value->is(Kind::None);
      });
      for (const Cell& cell : row) {
        if (has_box && coordinates_.size() == 4 && is_coordinate(cell))
          cell.value->as_number(cell.name);
        const auto [list, added] = lists.try_emplace(cell.name, nullptr);
        if (added) {
          const std::string usual = usual_name(cell.name);
          const bool size =
              !is_coordinate(cell) &&
              (usual == "w" || usual == "h" || usual == "imagewidth" || usual == "imageheight");
          list->second = &arena.add(Kind::List);
          joined.push_back({cell.name, size ? cell.value : list->second});
        }
        list->second->items.resize(boxes, &Object::none());
        if (has_box) list->second->items.push_back(cell.value);
      }
      boxes += has_box ? 1 : 0;
    }
    for (auto& list : lists) list.second->items.resize(boxes, &Object::none());
    item.origin = file_->place_of(raw[0], request_.path);
    return joined;
  }

  PackRequest request_;
  RowMapper mapper_;
  std::unique_ptr<RowFile> file_;
  std::string image_column_;
  fs::path folder_;
  /// If one table describes all the splits, the paths of the wanted one start with this.
  std::string split_folder_;
  /// The columns of a box, where each row is one.
  std::vector<std::string> coordinates_;
  std::vector<std::vector<RawRow>> groups_;
  std::size_t next_group_ = 0;
  std::size_t delivered_ = 0;
};

bool is_table(const PackRequest& request) {
  if (fs::is_directory(request.path)) return !table_file(request).empty();
  if (!any_arrow_file(request.path).empty()) return false;
  return is_json(request) || (request.options.columns.empty() && has_csv_header(request));
}

std::unique_ptr<Source> open_table_file(const PackRequest& given) {
  const PackRequest request = given.about(table_file(given));
  if (request.path.empty()) {
    throw DataError(given.path.string() +
                    ": it holds no metadata.csv or metadata.jsonl; name the table's file");
  }
  const std::string& split = given.options.split;
  if (request.path == given.path && !split.empty()) {
    throw UsageError(given.path.string() + ": " + option_name("split") +
                     " does not apply to a single table; leave it out");
  }
  const bool has_all_splits =
      !split.empty() && !fs::exists(given.path / split / request.path.filename());
  std::unique_ptr<RowFile> rows;
  if (request.path.extension() == ".parquet") {
    rows = hold_rows({arrow_file_opener(request, request.path)});
  } else {
    rows = is_json(request) ? open_json_rows(request) : open_csv_rows(request);
  }
  return std::make_unique<TableSource>(request, std::move(rows), std::vector{request.path},
                                       has_all_splits ? split + "/" : "");
}

}  // namespace

std::unique_ptr<Source> open_table(const PackRequest& request, std::unique_ptr<RowFile> rows,
                                   std::vector<fs::path> files) {
  return std::make_unique<TableSource>(request, std::move(rows), std::move(files), "");
}

constexpr SourceFormat kTableFormat{"table", is_table, open_table_file,
                                    "images split classes map box-format decimal encoding"};

}  // namespace stoker
