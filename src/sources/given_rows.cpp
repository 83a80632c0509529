// Rows that a program gives: as Arrow's C stream, or pickled one by one.

#include "stoker/detail/given_rows.h"

#include "base/errors.h"
#include "base/wording.h"
#include "sources/arrow/arrow_rows.h"
#include "sources/arrow/features.h"
#include "sources/formats.h"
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
  return open_row_set(request, std::move(set));
}

constexpr std::string_view kOptionsForRows = "images classes map box-format";

}  // namespace

constexpr SourceFormat kGivenArrowFormat{"arrow", nullptr, open_given_rows, kOptionsForRows};
constexpr SourceFormat kPythonFormat{"python", nullptr, open_given_rows, kOptionsForRows};

}  // namespace stoker
