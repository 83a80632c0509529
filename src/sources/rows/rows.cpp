#include "sources/rows/rows.h"

#include "base/errors.h"
#include "text/text.h"

namespace stoker {

Row row_of(const Object& dictionary) {
  if (!dictionary.is(Object::Kind::Dict))
    throw BadData("it is not a JSON object; give each record as {\"name\": value, ...}");
  Row row;
  row.reserve(dictionary.items.size() / 2);
  for (std::size_t i = 0; i < dictionary.items.size(); i += 2)
    row.push_back({dictionary.items[i]->text, dictionary.items[i + 1]});
  return row;
}

Table chained(std::vector<Table> tables) {
  return [tables = std::move(tables)](const std::vector<std::string>& unneeded) -> RowReader {
    return [tables, unneeded, next = std::uint32_t{0}, reader = RowReader(),
            known = ClassNames()](RawRow& row) mutable {
      if (reader && reader(row)) {
        row.file = next - 1;
        return true;
      }
      do {
        reader = nullptr;
        if (next == tables.size()) return false;
        reader = tables[next++](unneeded);
      } while (!reader(row));
      row.file = next - 1;
      row.start = 0;
      for (const auto& [column, names] :
           row.parser->class_names ? *row.parser->class_names : ClassNames()) {
        if (known.try_emplace(column, names).first->second == names) continue;
        throw BadData(cat(row.place(), ": its file has other classes for '", column,
                          "' than the files before it; pack them one by one"));
      }
      return true;
    };
  };
}

Table rows_of_lines(const FileIndex& files, const fs::path& file,
                    std::function<Row(const RawRow&, Arena&)> parse,
                    std::function<bool(std::string_view)> is_passed_over) {
  const auto parser =
      std::make_shared<const RawRow::Parser>(RawRow::Parser{file.string() + ":", std::move(parse)});
  return [=, &files, skips = std::move(is_passed_over)](const auto& /*unneeded*/) -> RowReader {
    return [=, lines = std::make_shared<LineReader>(files.lines(file))](RawRow& raw) {
      for (std::string_view line; lines->next(line);) {
        if (trim(line).empty() || skips(trim(line))) continue;
        raw = {parser, std::string(trim(line)), static_cast<std::int64_t>(lines->number())};
        return true;
      }
      return false;
    };
  };
}

Table numbered_rows(const fs::path& file, std::int64_t count,
                    std::function<Row(const RawRow&, Arena&)> parse) {
  const auto parser = std::make_shared<const RawRow::Parser>(
      RawRow::Parser{file.string() + ": record ", std::move(parse)});
  return [=](const auto& /*unneeded*/) -> RowReader {
    return [=, next = std::int64_t{0}](RawRow& raw) mutable {
      raw = {parser, "", next};
      return next++ < count;
    };
  };
}

Table table_of_file(const PackRequest& request, const SourcePlan& plan, const fs::path& file,
                    const ItemRun& starts) {
  if (plan.format == "list") return list_rows(request.files, file, plan);
  if (plan.format == "cub") return cub_rows(request.files, file);
  if (plan.format == "idx") return idx_rows(request.files, file, plan);
  if (plan.format.starts_with("cifar"))
    return cifar_rows(request.files, file, plan.format == "cifar10" ? 1 : 2);
  if (plan.format == "recordio") return recordio_rows(request.files, file);
  if (plan.format == "megatron") return megatron_rows(request.files, file);
  if (is_among(plan.format, "llmc tokens16 tokens32"))
    return token_stream_rows(request.files, file, plan.format);
  if (plan.format == "lmdb") return lmdb_rows(request, file, plan);
  if (plan.format == "webdataset") return webdataset_rows(request.files, file, plan, starts);
  if (plan.format != "table") return arrow_file_rows(request, file, plan, starts.begin);
  return plan.text.syntax == "csv" ? csv_rows(request, file, plan.text)
                                   : json_rows(request.files, file, plan.text);
}

Table table_of(const PackRequest& request, const SourcePlan& plan) {
  if (request.rows != nullptr) return given_rows(request, request.rows->table, plan);
  std::vector<Table> tables;
  tables.reserve(plan.files.size());
  for (const fs::path& file : plan.files) tables.push_back(table_of_file(request, plan, file));
  return chained(std::move(tables));
}

bool is_dropped(const PackOptions& options, const SourcePlan& plan, std::string_view column) {
  const auto planned = std::ranges::find(plan.columns, column, &PlannedColumn::name);
  if (planned != plan.columns.end()) return planned->role == PlannedColumn::Role::Drop;
  return std::ranges::any_of(options.map, [&](const auto& pair) {
    return pair.first == "_" && lower(trim(pair.second)) == lower(column);
  });
}

}  // namespace stoker
