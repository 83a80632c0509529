// A dataset's fields and classes must be known before its first record is written, and the rows
// alone can tell them. Where it is cheap, all rows are surveyed first, without their pictures.
// Otherwise the first rows are held in memory and stand for the rest, and each later row is checked
// against what they have shown.

#include <algorithm>
#include <deque>

#include "base/errors.h"
#include "base/wording.h"
#include "io/text.h"
#include "sources/layered_source.h"
#include "sources/stream/picture_columns.h"
#include "sources/stream/row_stream.h"
#include "sources/table/row_mapper.h"

namespace stoker {
namespace {

using Kind = Object::Kind;
using detail::Rereading;

constexpr std::size_t kProbedRows = 64;
constexpr std::size_t kProbedBytes = 32 << 20;
constexpr std::size_t kHeldBytes = 128 << 20;

/// About the memory that holding it takes.
std::size_t weight_of(const Object& value) {
  std::size_t bytes = sizeof(std::int64_t) + value.text.size();
  for (const Object* item : value.items) bytes += weight_of(*item);
  return bytes;
}

bool holds_binary(const Object& value) {
  return value.is(Kind::Bytes) || value.is(Kind::Array) ||
         std::ranges::any_of(value.items, [](const Object* item) { return holds_binary(*item); });
}

/// Whether the value is a dictionary with boxes among its keys, or a list of such.
bool holds_boxes(const Object& value) {
  if (value.is(Kind::List)) return !value.items.empty() && holds_boxes(*value.items[0]);
  return value.is(Kind::Dict) && std::ranges::any_of(row_of(value), [](const Cell& cell) {
           return usual_name(cell.name) == "bbox" || usual_name(cell.name) == "boxes";
         });
}

const Object& nested_lists(const Array& array, std::size_t depth, std::size_t& next, Arena& arena) {
  if (depth == array.shape().size())
    return arena.add_typed(array.dtype(), &array.bytes()[next++ * size_of(array.dtype())]);
  Object& list = arena.add(Kind::List);
  for (std::int64_t i = 0; i < array.shape()[depth]; ++i)
    list.items.push_back(&nested_lists(array, depth + 1, next, arena));
  return list;
}

/// The value with each Array in it as nested lists.
const Object* without_arrays(const Object* value, Arena& arena) {
  if (value->is(Kind::Array)) {
    if (value->text.empty()) return &arena.add(Kind::List);
    std::size_t next = 0;
    return &nested_lists(value->to_array(), 0, next, arena);
  }
  if (!holds_binary(*value)) return value;
  if (value->is(Kind::Bytes)) {
    throw DataError(
        "it holds bytes within a list or a dictionary, which no field can; leave it out");
  }
  Object& copy = arena.add(value->kind);
  for (const Object* item : value->items) copy.items.push_back(without_arrays(item, arena));
  return &copy;
}

const Object& list_of_one(const Object& value, Arena& arena) {
  Object& list = arena.add(Kind::List);
  list.items = {&value};
  return list;
}

/// A cell as the RowMapper reads it best: its boxes and labels as lists, and other arrays whole.
const Object& for_mapper(const Cell& cell, Arena& arena) {
  const std::string_view name = without_objects_prefix(cell.name);
  if (cell.value->is(Kind::Bytes)) return *cell.value;
  if (cell.value->is(Kind::Array) && !cell.value->text.empty() && !is_usual_name(name)) {
    Object& array = arena.add(Kind::Array) = *cell.value;
    array.is_typed = true;
    return array;
  }
  const Object& value = *without_arrays(cell.value, arena);
  return is_single_box(name, value) ? list_of_one(value, arena) : value;
}

/// Where four columns of numbers make the image's one box, each becomes a list.
void make_lists_of_coordinates(Row& row, Arena& arena) {
  std::vector<std::string> names;
  for (const Cell& cell : row) names.push_back(cell.value->is_number() ? cell.name : "");
  if (const auto box = find_box_columns(names)) {
    for (const std::size_t i : box->columns) row[i].value = &list_of_one(*row[i].value, arena);
  }
}

class RowSetSource final : public Source {
 public:
  RowSetSource(const PackRequest& request, RowSet set)
      : request_(request), set_(std::move(set)), mapper_(request), pictures_(probe()) {
    files_ = set_.files;
    size_ = set_.size;
    has_coordinates_ = pictures_.has_image() && has_columns_of_one_box();
    name_classes();
    if (set_.rereading != Rereading::Cheap) survey_first_rows();
    const bool needs_all_rows = !has_seen_all_ && mapper_.takes_classes_from_rows();
    if (set_.rereading == Rereading::Costly && needs_all_rows) {
      request.warn(cat(request.path.string(), ": its labels are names, so it is read twice, first ",
                       "to find them all; list them with ", option_name("classes"),
                       " to save that"));
    }
    if (set_.rereading == Rereading::Cheap ||
        (set_.rereading == Rereading::Costly && needs_all_rows))
      survey_other_rows();
    if (mapper_.takes_classes_from_rows()) survey_other_splits();

    if (pictures_.has_image()) schema_.fields = {Field::image()};
    if (pictures_.has_segmentation()) schema_.fields.push_back(Field::segmentation());
    if (!held_.empty()) mapper_.finish(schema_, true);
    if (pictures_.has_instance_masks()) schema_.fields.push_back(Field::masks());
    pictures_.warn_of_loose_pictures();
  }

  bool next(SourceItem& item) override {
    StreamRow row;
    if (!held_.empty()) {
      row = std::move(held_.front());
      held_.pop_front();
    } else if (!rows_.next(row)) {
      if (size_ == 0 || delivered_ == size_) return false;
      throw DataError(cat(request_.path.string(), ": it has ended after ", delivered_, " of its ",
                          size_, " rows; keep it as it is while it is packed"));
    }
    item.origin = row.origin;
    Arena arena;
    Row cells;
    Row rest;
    item.guard([&] {
      cells = prepare(row, arena);
      rest = rest_of(cells, arena);
    });
    // A row that does not fit is sound, and must not be skipped as a bad one would be.
    if (!has_seen_all_) at_place([&] { return row.origin; }, [&] { mapper_.check_unseen(rest); });
    if (item.problem.empty()) {
      item.guard([&] {
        mapper_.fill(rest, item);
        pictures_.fill(cells, item);
      });
    }
    if (item.record.key.empty() && item.problem.empty())
      item.record.key = std::to_string(delivered_);
    ++delivered_;
    return true;
  }

 private:
  /// Reads one more row ahead, unless that many bytes are held.
  bool hold_another(std::size_t most_bytes) {
    constexpr std::size_t kBytesPerRow = 256;
    StreamRow row;
    if (held_bytes_ >= most_bytes || !rows_.next(row)) return false;
    Arena arena;
    held_bytes_ += kBytesPerRow;
    SourceItem().guard([&] {
      for (const Cell& cell : row.cells(arena)) {
        held_bytes_ += weight_of(*cell.value);
        if (held_.size() >= kProbedRows) continue;
        columns_.insert(cell.name);
        if (objects_.empty() && holds_boxes(*cell.value)) objects_ = cell.name;
      }
    });
    held_.push_back(std::move(row));
    return true;
  }

  PictureColumns probe() {
    while (held_.size() < kProbedRows && hold_another(kProbedBytes)) continue;
    if (columns_.contains("objects") || is_dropped(request_.options, objects_)) objects_.clear();
    Arena arena;
    std::vector<Row> rows;
    SourceItem first;
    for (const StreamRow& row : held_) first.guard([&] { rows.push_back(prepare(row, arena)); });
    if (rows.empty() && !held_.empty())
      throw DataError(cat(held_.back().origin, ": ", first.problem));
    return {request_, mapper_.preparer(), rows, !set_.files.empty()};
  }

  bool has_columns_of_one_box() const {
    std::vector<std::string> names;
    for (const std::string& column : columns_) names.push_back(mapper_.preparer().name_for(column));
    return objects_.empty() && !columns_.contains("objects") && find_box_columns(names);
  }

  void name_classes() {
    ClassNames names = rows_.class_names();
    names.insert(set_.class_names.begin(), set_.class_names.end());
    ClassNames by_new_name;
    for (auto& [column, list] : names) {
      const bool is_of_objects = !objects_.empty() && column.starts_with(objects_ + ".");
      by_new_name[is_of_objects ? "objects" + column.substr(objects_.size()) : column] = list;
    }
    mapper_.name_classes(by_new_name);
  }

  Row prepare(const StreamRow& row, Arena& arena) {
    Row cells = row.cells(arena);
    for (Cell& cell : cells) {
      if (!objects_.empty() && cell.name == objects_) cell.name = "objects";
    }
    return mapper_.prepare(std::move(cells), arena);
  }

  Row rest_of(const Row& cells, Arena& arena) {
    Row rest = pictures_.rest_of(cells, arena);
    for (Cell& cell : rest) {
      const std::string name(without_objects_prefix(cell.name));
      try {
        cell.value = &for_mapper(cell, arena);
      } catch (const DataError& error) {
        throw DataError(cat("'", name, "': ", error.what(), " with ", option_mapping("_", name)));
      }
    }
    if (has_coordinates_) make_lists_of_coordinates(rest, arena);
    return rest;
  }

  void see(const StreamRow& row) {
    Arena arena;
    // next() reports a bad row.
    SourceItem().guard([&] { mapper_.see(rest_of(prepare(row, arena), arena)); });
    ++seen_;
  }

  std::vector<std::string> picture_columns() const {
    std::vector<std::string> found;
    std::ranges::copy_if(columns_, std::back_inserter(found), [&](const std::string& column) {
      return pictures_.is_taken(mapper_.preparer().name_for(column));
    });
    return found;
  }

  void survey_first_rows() {
    while (hold_another(kHeldBytes)) continue;
    for (const StreamRow& row : held_) see(row);
    has_seen_all_ = held_bytes_ < kHeldBytes;
    if (has_seen_all_) size_ = seen_;
  }

  void survey_other_rows() {
    RowChain all(set_.parts, picture_columns());
    const std::size_t seen_before = seen_;
    size_ = 0;
    for (StreamRow row; all.next(row); ++size_) {
      if (size_ >= seen_before) see(row);
    }
    has_seen_all_ = true;
  }

  void survey_other_splits() {
    for (const RowOpener& open : set_.other_splits) {
      const auto stream = open(picture_columns());
      for (StreamRow row; stream->next(row);) {
        Arena arena;
        SourceItem().guard([&] { mapper_.see_classes(prepare(row, arena)); });
      }
    }
  }

  PackRequest request_;
  RowSet set_;
  RowMapper mapper_;
  RowChain rows_{set_.parts, {}};
  std::deque<StreamRow> held_;
  std::size_t held_bytes_ = 0;
  /// The names of the columns in the first rows, as the table has them.
  std::set<std::string> columns_;
  /// A column with boxes that stands for "objects", such as "faces".
  std::string objects_;
  PictureColumns pictures_;
  bool has_coordinates_ = false;
  std::size_t seen_ = 0;
  bool has_seen_all_ = false;
  std::size_t delivered_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_row_set(const PackRequest& request, RowSet rows) {
  return std::make_unique<RowSetSource>(request, std::move(rows));
}

}  // namespace stoker
