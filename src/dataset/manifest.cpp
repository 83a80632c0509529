#include "dataset/manifest.h"

#include <charconv>
#include <map>

#include "base/json.h"
#include "base/wording.h"
#include "text/encoding.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr const char* kVersionKey = "stoker_manifest";
constexpr std::uint64_t kMostRecords = std::uint64_t{1} << 40;

[[noreturn]] void fail_damaged(std::string_view why) {
  throw BadData(cat("it is no sound manifest (", why, "); ", advice_of_new_manifest()));
}

/// Hashes are texts, since many readers of JSON keep only 53 bits of a number.
std::uint64_t hash_in(const nlohmann::json& json) {
  const auto& text = json.get_ref<const std::string&>();
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (error != std::errc() || *end != 0) fail_damaged("a hash is no number");
  return value;
}

std::shared_ptr<const Schema> schema_in(const nlohmann::json& json) {
  if (!all_values(json, 5, [](const auto& /*any*/) { return true; }))
    fail_damaged("a schema is nested too deeply");
  try {
    return std::make_shared<const Schema>(Schema::from_json(json.dump()));
  } catch (const BadData& error) {
    fail_damaged(error.what());
  }
}

Json json_of(const ListedPart& part, std::size_t schema) {
  if (!is_utf8(part.name))
    throw BadData(part.name + ": a manifest cannot hold a name that is not UTF-8; rename it");
  const DatasetInfo& info = part.info;
  Json json{{"name", part.name},        {"records", part.records},
            {"bytes", info.file_bytes}, {"fingerprint", in_hex(info.fingerprint)},
            {"schema", schema},         {"format_version", info.format_version},
            {"indexed", info.indexed}};
  if (info.layout != "stoker") json["layout"] = info.layout;
  if (info.shards > 1) json["shard"] = {info.shard, info.shards, in_hex(part.shard_set)};
  if (part.has_pieces) json["has_pieces"] = true;
  if (const auto& notes = part.notes)
    json["notes"] = {notes->mask_values, notes->largest_sample, notes->bands};
  if (!part.labels.empty()) json["labels"] = part.labels;
  return json;
}

ListedPart part_in(const nlohmann::json& json,
                   const std::vector<std::shared_ptr<const Schema>>& schemas) {
  if (!all_values(json, 2, kIsNoFraction)) fail_damaged("a part has impossible values");
  ListedPart part{json.at("name"), json.at("records")};
  part.info = {json.value("layout", "stoker"), json.at("format_version"), json.at("bytes"),
               json.at("indexed"), hash_in(json.at("fingerprint"))};
  if (const auto shard = json.find("shard"); shard != json.end()) {
    part.info.shard = shard->at(0);
    part.info.shards = shard->at(1);
    part.shard_set = hash_in(shard->at(2));
  }
  if (const auto notes = json.find("notes"); notes != json.end())
    part.notes = {notes->at(0), notes->at(1), notes->at(2)};
  part.has_pieces = json.value("has_pieces", false);
  part.labels = json.value("labels", part.labels);
  const std::size_t schema = json.at("schema");
  const std::size_t slash = part.name.find('/');
  if (schema >= schemas.size() || part.records >= std::min(part.info.file_bytes, kMostRecords) ||
      part.name.starts_with('.') || slash == 0 ||
      (slash != part.name.npos && slash + 1 < part.name.size()) || part.info.shard < 0 ||
      part.info.shard >= part.info.shards)
    fail_damaged(cat("its entry for '", part.name, "' is impossible"));
  part.schema = schemas[schema];
  return part;
}

}  // namespace

ListedPart ListedPart::of(std::string name, const Reader& reader) {
  ListedPart part{std::move(name),    reader.size(),  reader.info(),      reader.shared_schema(),
                  reader.shard_set(), reader.notes(), reader.has_pieces()};
  if (part.records == 0 || reader.schema().find(fields::kLabel) == nullptr) return part;
  const std::size_t first = part.info.fingerprint % std::max<std::size_t>(part.records - 1, 1);
  const std::array numbers{first, first + 1};
  part.labels = reader.labels(std::span(numbers).first(std::min(part.records, numbers.size())));
  return part;
}

bool ListedPart::describes(const Reader& reader) const {
  return reader.size() == records && reader.info().fingerprint == info.fingerprint &&
         reader.info().file_bytes == info.file_bytes && reader.notes() == notes &&
         reader.has_pieces() == has_pieces && reader.schema() == *schema;
}

std::string manifest_json(const std::vector<ListedPart>& parts) {
  std::vector<const Schema*> known;
  std::string schemas;
  std::string entries;
  std::uint64_t records = 0;
  for (const ListedPart& part : parts) {
    const auto is_same = [&](const Schema* one) {
      return one == part.schema.get() || *one == *part.schema;
    };
    const std::size_t number = std::ranges::find_if(known, is_same) - known.begin();
    if (number == known.size()) {
      schemas += (known.empty() ? "" : ",\n") + part.schema->to_json();
      known.push_back(part.schema.get());
    }
    records += part.records;
    entries += (entries.empty() ? "" : ",\n") + dump_json(json_of(part, number));
  }
  return cat("{\"", kVersionKey, "\": 1,\n\"records\": ", records, ",\n\"schemas\": [\n", schemas,
             "\n],\n\"parts\": [\n", entries, "\n]}\n");
}

std::vector<ListedPart> parse_manifest(std::string_view json) {
  try {
    const auto root = nlohmann::json::parse(json);
    if (!root.at(kVersionKey).is_number_unsigned()) fail_damaged("its version is no number");
    if (root.at(kVersionKey) != 1)
      throw BadData("it is the manifest of a later Stoker; upgrade Stoker");
    if (root.contains("unfinished")) {
      throw UnfinishedJob(
          "the job that packs this folder is still running, or has died; wait for it or run it "
          "again, or remove this file to accept the parts that are there");
    }
    std::vector<std::shared_ptr<const Schema>> schemas;
    for (const nlohmann::json& schema : root.at("schemas")) schemas.push_back(schema_in(schema));
    std::vector<ListedPart> parts;
    std::uint64_t records = 0;
    for (const nlohmann::json& part : root.at("parts"))
      records += parts.emplace_back(part_in(part, schemas)).records;
    // A part that had lost all its records here would never be read, and so never be checked.
    if (parts.empty() || root.at("records") != records) fail_damaged("its records do not add up");
    return parts;
  } catch (const nlohmann::json::exception& error) {
    fail_damaged(error.what());
  }
}

std::string advice_of_new_manifest() {
  return "write the manifest again with " +
         worded("'stoker manifest FOLDER'", "stoker.write_manifest(folder)");
}

}  // namespace stoker
