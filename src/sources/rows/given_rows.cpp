// Rows that a program gives: as Arrow's C stream, or pickled one by one.

#include "base/errors.h"
#include "sources/rows/arrow_rows.h"
#include "untyped/serializers.h"

namespace stoker {

namespace {

RowReader rows_within(Runs runs, RowReader all) {
  return [runs = std::move(runs), all = std::move(all)](RawRow& raw) mutable {
    if (runs.empty()) return false;
    for (const std::uint64_t wanted = take_first(runs); all(raw);) {
      if (std::cmp_equal(raw.number, wanted)) return true;
    }
    return false;
  };
}

}  // namespace

Table given_rows(const PackRequest& request, const GivenTable& table, const SourcePlan& plan,
                 const Runs& runs) {
  return [&, runs,
          name = request.path.string()](const std::vector<std::string>& unneeded) -> RowReader {
    if (table.open_arrow)
      return rows_within(runs, read_arrow_rows(name, request.options, plan, [&](auto* out) {
                           table.open_arrow(unneeded, out);
                         }));
    return [name, next = table.open_pickles(runs), left = runs](RawRow& raw) mutable {
      std::optional<Bytes> pickle = left.empty() ? std::nullopt : next();
      if (!pickle) return false;
      auto parse = [pickle = std::move(*pickle)](const RawRow& /*raw*/, Arena& arena) {
        const Object& cells = parse_pickle(pickle, arena);
        if (cells.is(Object::Kind::Text)) throw BadData(std::string(cells.text));
        return row_of(cells);
      };
      raw = {std::make_shared<const RawRow::Parser>(
                 RawRow::Parser{name + ": item ", std::move(parse)}),
             "", static_cast<std::int64_t>(take_first(left))};
      return true;
    };
  };
}

}  // namespace stoker
