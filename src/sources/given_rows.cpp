// Rows that a program gives: as Arrow's C stream, or pickled one by one.

#include "stoker/detail/given_rows.h"

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "sources/arrow/arrow_rows.h"
#include "sources/arrow/features.h"
#include "sources/column_names.h"
#include "sources/formats.h"
#include "sources/table/row_preparer.h"
#include "untyped/serializers.h"

namespace stoker {
namespace {

class PickledRows final : public RowStream {
 public:
  PickledRows(std::string name, std::function<std::optional<Bytes>()> next_pickle)
      : name_(std::move(name)), next_pickle_(std::move(next_pickle)) {}

  bool next(StreamRow& row) override {
    std::optional<Bytes> pickle = next_pickle_();
    if (!pickle) return false;
    row.origin = cat(name_, ": item ", count_++);
    row.cells = [pickle = std::move(*pickle)](Arena& arena) {
      const Object& cells = parse_pickle(pickle, arena);
      if (cells.is(Object::Kind::Text)) throw DataError(std::string(cells.text));
      return row_of(cells);
    };
    return true;
  }

 private:
  std::string name_;
  std::function<std::optional<Bytes>()> next_pickle_;
  std::size_t count_ = 0;
};

RowOpener opener_for(const PackRequest& request, const detail::GivenTable& table) {
  return [&table, &options = request.options, name = request.path.string()](
             const std::vector<std::string>& unneeded) -> std::unique_ptr<RowStream> {
    if (table.open_pickles) return std::make_unique<PickledRows>(name, table.open_pickles());
    return read_arrow_rows(name, options, [&](auto* out) { table.open_arrow(unneeded, out); });
  };
}

/// Whether the row is one box of an image that it names, as the rows of a CSV file often are.
bool is_box_of_a_named_image(const PackRequest& request, const StreamRow& row) {
  using Kind = Object::Kind;
  Arena arena;
  Row cells;
  SourceItem().guard([&] {  // packing reports a bad row
    cells = RowPreparer(request).prepare(row.cells(arena), arena);
  });
  bool names_an_image = !request.options.images.empty();
  bool has_a_box = false;
  std::vector<std::string> scalars;
  for (const Cell& cell : cells) {
    const Object& value = *cell.value;
    if (value.is(Kind::Array) || value.is(Kind::Bytes) || value.is(Kind::Dict)) return false;
    names_an_image = names_an_image || has_image_extension(value.text);
    has_a_box = has_a_box || is_single_box(cell.name, value);
    if (!value.is(Kind::List)) scalars.push_back(cell.name);
  }
  return names_an_image && (has_a_box || find_box_columns(scalars));
}

std::unique_ptr<Source> open_given_rows(const PackRequest& request) {
  const detail::GivenRows& given = *request.rows;
  if (given.rereading == detail::Rereading::Impossible && request.options.shard.world_size > 1) {
    throw UsageError(request.path.string() +
                     ": it can be read only once, so it cannot be packed in shards; pack each part "
                     "of it by itself");
  }
  RowSet set{{opener_for(request, given.table)}, {}, given.rereading, given.size};
  for (const detail::GivenTable& table : given.other_splits)
    set.other_splits.push_back(opener_for(request, table));
  if (!given.features.empty()) set.class_names = class_names_in_json(given.features);
  if (!given.classes.empty()) set.class_names[""] = given.classes;
  const std::optional<StreamRow> first = peek_at_first_row(set.parts[0]);
  if (first && is_box_of_a_named_image(request, *first))
    return open_table(request, hold_rows(set.parts, set.class_names), {});
  return open_row_set(request, std::move(set));
}

constexpr std::string_view kOptionsForRows = "images classes map box-format";

}  // namespace

constexpr SourceFormat kGivenArrowFormat{"arrow", nullptr, open_given_rows, kOptionsForRows};
constexpr SourceFormat kPythonFormat{"python", nullptr, open_given_rows, kOptionsForRows};

}  // namespace stoker
