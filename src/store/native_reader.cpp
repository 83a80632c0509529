#include "store/native_reader.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/errors.h"
#include "base/wording.h"
#include "record/schema_rules.h"
#include "storage/fetched_file.h"
#include "store/sequence_table.h"

namespace stoker {
namespace {

constexpr const char* kMissing = "it is missing from the file; copy or pack the dataset again";

/// This is read of a large record before its form is known. It holds most heads.
constexpr std::size_t kUsualHeadBytes = 12 << 10;

/// The schema of this JSON, shared with every open file that has the same.
std::shared_ptr<const Schema> parse_once(ByteSpan json) {
  struct Known {
    std::mutex mutex;
    std::map<std::pair<std::size_t, std::uint64_t>, std::weak_ptr<const Schema>> schemas;
  };
  auto& known = of_this_process<Known>();
  const std::pair name(json.size(), hash(json));
  const std::lock_guard lock(known.mutex);
  if (auto schema = known.schemas[name].lock()) return schema;
  auto schema = std::make_shared<const Schema>(Schema::from_json(text_of(json)));
  std::erase_if(known.schemas, [](const auto& entry) { return entry.second.expired(); });
  known.schemas[name] = schema;
  return schema;
}

}  // namespace

bool NativeReader::recognizes(const LmdbTree& tree, const ReadContext& context) {
  return tree.find(native::kCompletionKey, context) ||
         (tree.find(native::NumberKey(0), context) && !tree.find("__keys__", context));
}

NativeReader::NativeReader(std::unique_ptr<LmdbTree> tree, const ReadContext& context)
    : tree_(std::move(tree)), stamp_(file().stamp()) {
  if (tree_->looks_truncated()) {
    throw BadData(cat("the file is truncated at ", file().size(), " bytes; copy it again"));
  }
  if (!tree_->find(native::kCompletionKey, context)) {
    throw BadData("it is an LMDB file, but not a finished Stoker dataset; pack its source with " +
                  packer_name());
  }
  const Bytes last = table(native::kCompletionKey, context);  // while the fingerprint is still 0
  const auto version = ByteReader(last).read<std::uint32_t>();
  if (version < native::kFirstVersion || version > native::kLatestVersion) {
    throw BadData(cat("it has format version ", version, " and this Stoker reads versions up to ",
                      native::kLatestVersion, "; upgrade Stoker"));
  }
  const auto completion = ByteReader(last).read<native::Completion>();
  size_ = completion.records;
  info_ = {"stoker",
           static_cast<int>(version),
           file().size(),
           completion.indexed,
           completion.fingerprint,
           1,
           static_cast<int>(completion.shard),
           static_cast<int>(completion.shards)};
  shard_set_ = completion.shard_set;
  has_pieces_ = completion.has_pieces != 0;
  schema_ = parse_once(table(native::kSchemaKey, context));
  if (tree_->find(native::kNotesKey, context)) {
    const Bytes notes = table(native::kNotesKey, context);
    notes_ = ByteReader(notes).read<ValueNotes>();
  }
  if (size_ > file().size() || info_.shard < 0 || info_.shard >= info_.shards) {
    throw BadData("its completion record is impossible; pack the dataset again");
  }
}

Bytes NativeReader::table(std::string_view key, const ReadContext& context) const {
  const auto read = [&](const ReadContext& attempt) {
    auto value = tree_->get(key, attempt);
    if (!value) throw BadData(kMissing);
    check_seal(*value, native::table_seed(key, info_.fingerprint));
    return Bytes(value->begin() + kChecksumBytes, value->end());
  };
  return with_error_prefix([&] { return cat("table '", key.substr(0, key.find('/')), "'"); },
                           [&] { return with_second_fetch(file().distance(), context, read); });
}

void NativeReader::prefetch_tables(std::string_view prefix) const {
  if (file().distance() == Distance::Near) return;
  const auto count = divide_up<std::uint64_t>(size_, native::kChunk);
  for (std::uint64_t i = 0; i < count; ++i) tree_->prefetch_leaf(native::table_key(prefix, i), {});
  for (std::uint64_t i = 0; i < count; ++i) {
    const Extent value = tree_->find(native::table_key(prefix, i), {}).value_or(Extent{});
    if (!value.in_leaf) file().prefetch(value.offset, value.size, {});
  }
}

ByteSpan NativeReader::fetch(std::size_t index, RecordBuffer& buffer, Extent& value,
                             const ReadContext& context) const {
  const auto found = tree_->find(native::NumberKey(index), buffer.storage, context);
  if (!found) throw BadData(kMissing);
  value = *found;
  if (!has_pieces_ || value.size < kSmallestInPieces)
    return tree_->read_start(value, value.size, buffer.storage, context);
  const ByteSpan start = tree_->read_start(value, kUsualHeadBytes, buffer.storage, context);
  const std::size_t wanted =
      is_in_pieces(start) ? std::min<std::size_t>(head_bytes(start), value.size) : value.size;
  return wanted <= start.size() ? start : tree_->read_start(value, wanted, buffer.storage, context);
}

void NativeReader::read(std::size_t index, RecordBuffer& buffer, const ReadContext& context) const {
  buffer.view.key = {};
  Extent extent;
  const ByteSpan value = fetch(index, buffer, extent, context);
  try {
    check_record_seal(value, index);
  } catch (const DataError&) {
    buffer.view.key = surviving_key(index, value);
    throw;
  }
  // A dataset copied over this one has sound records too. A mere touch must not end a run.
  if (buffer.confirm || file().stamp() != stamp_) confirm(index, value, buffer, context);
  if (is_in_pieces(value)) buffer.pieces.open(file(), extent.offset, extent.size, value, context);
  buffer.view.parse(value, *schema_, &buffer.pieces);
}

void NativeReader::confirm(std::size_t index, ByteSpan value, RecordBuffer& buffer,
                           const ReadContext& context) const {
  constexpr const char* kOverwritten = "the file was overwritten while in use; open it again";
  const std::pair name(info_.fingerprint, index / native::kChunk);
  try {
    if (buffer.catalogue_name != name)
      buffer.catalogue = table(native::table_key(native::kCataloguePrefix, name.second), context);
    buffer.catalogue_name = name;
  } catch (const BadData&) {
    if (file().stamp() != stamp_) throw BadData(kOverwritten);
    return;  // a damaged catalogue, which verify_tables() reports, must not cost sound records
  }
  ByteReader in(buffer.catalogue);
  in.take(index % native::kChunk * sizeof(native::CatalogueEntry));
  if (in.read<native::CatalogueEntry>().checksum == load<std::uint32_t>(value.data())) return;
  throw BadData(file().stamp() != stamp_
                    ? kOverwritten
                    : "it belongs to another dataset, as after an unfinished copy over this "
                      "file; copy or pack the dataset again");
}

std::string_view NativeReader::surviving_key(std::size_t index, ByteSpan damaged) const {
  try {
    const std::string_view key = record_key(damaged);
    if (std::ranges::count(candidates(key), index) > 0) return key;
    return {};
  } catch (const DataError&) {
    return {};  // the caller is already reporting the damage
  }
}

std::vector<native::KeyEntry> NativeReader::key_bucket(std::uint64_t number) const {
  const Bytes bucket = table(native::table_key(native::kKeysPrefix, number), {});
  std::vector<native::KeyEntry> entries;
  for (ByteReader in(bucket); !in.empty();) entries.push_back(in.read<native::KeyEntry>());
  return entries;
}

std::vector<std::size_t> NativeReader::candidates(std::string_view key) const {
  std::vector<std::size_t> found;
  if (size_ == 0) return found;
  const std::uint64_t wanted = hash(bytes_of(key));
  for (const native::KeyEntry& entry : key_bucket(native::bucket_of(wanted, size_))) {
    if (entry.hash == wanted) found.push_back(entry.index);
  }
  return found;
}

std::optional<std::size_t> NativeReader::find(std::string_view key, std::size_t from) const {
  RecordBuffer buffer;
  for (const std::size_t index : candidates(key)) {
    if (index < from) continue;
    with_error_prefix([&] { return cat("record ", index); },
                      [&] { read_with_retry(index, buffer, {}); });
    if (buffer.view.key == key) return index;
  }
  return std::nullopt;
}

std::vector<RecordInfo> NativeReader::catalogue(std::size_t first) const {
  const Bytes chunk =
      table(native::table_key(native::kCataloguePrefix, first / native::kChunk), {});
  ByteReader in(chunk);
  in.take(first % native::kChunk * sizeof(native::CatalogueEntry));
  std::vector<RecordInfo> entries;
  do {
    const auto entry = in.read<native::CatalogueEntry>();
    entries.push_back(
        {static_cast<int>(entry.width), static_cast<int>(entry.height), entry.label, entry.bytes});
  } while (!in.empty());
  return entries;
}

std::vector<std::int64_t> NativeReader::labels(std::span<const std::size_t> numbers) const {
  std::map<std::size_t, std::vector<RecordInfo>> chunks;
  std::vector<std::int64_t> labels;
  labels.reserve(numbers.size());
  for (const std::size_t number : numbers) {
    std::vector<RecordInfo>& chunk = chunks[number / native::kChunk];
    if (chunk.empty()) chunk = catalogue(number - number % native::kChunk);
    if (number % native::kChunk >= chunk.size())
      throw BadData("its catalogue is too short; pack the dataset again");
    labels.push_back(chunk[number % native::kChunk].label);
  }
  return labels;
}

std::optional<std::string> NativeReader::unchecked_key(const Extent& value) const {
  std::array<std::uint8_t, kKeyOffset> head{};
  if (value.size < head.size()) return std::nullopt;
  file().read(value.offset, head, {});
  const auto length = load<std::uint32_t>(&head[kKeyOffset - 4]);
  if (length > value.size - kKeyOffset) return std::nullopt;
  Bytes key(length);
  file().read(value.offset + kKeyOffset, key, {});
  return std::string(text_of(key));
}

// A record's checksum covers its image too, so here the table of keys vouches for each key instead.
std::vector<std::string> NativeReader::keys(std::span<const std::size_t> numbers) const {
  std::map<std::uint64_t, std::vector<native::KeyEntry>> buckets;
  const auto is_listed = [&](std::string_view key, std::size_t number) {
    const native::KeyEntry wanted{hash(bytes_of(key)), number};
    const auto [bucket, is_new] = buckets.try_emplace(native::bucket_of(wanted.hash, size_));
    if (is_new) bucket->second = key_bucket(bucket->first);
    return std::ranges::binary_search(bucket->second, wanted);
  };
  RecordBuffer buffer;
  const auto key_of = [&](std::size_t number, const Extent& value) {
    if (auto key = unchecked_key(value); key && is_listed(*key, number)) return std::move(*key);
    read_with_retry(number, buffer, {});  // this names the damage
    return std::string(buffer.view.key);
  };

  // The disk gets the reads of a whole group at once: first the leaves, then the records' starts.
  constexpr std::size_t kGroup = 256;
  if (numbers.size() > kGroup) prefetch_tables(native::kKeysPrefix);
  std::vector<std::string> keys;
  keys.reserve(numbers.size());
  while (keys.size() < numbers.size()) {
    const auto group = numbers.subspan(keys.size(), std::min(kGroup, numbers.size() - keys.size()));
    for (const std::size_t number : group) prefetch_leaf(number, {});
    std::vector<Extent> values;
    for (const std::size_t number : group) {
      const auto find = [&](const ReadContext& attempt) {
        return tree_->find(native::NumberKey(number), attempt).value_or(Extent{});
      };
      const Extent& value = values.emplace_back(with_second_fetch(file().distance(), {}, find));
      if (!value.in_leaf) file().prefetch(value.offset, kKeyOffset, {});
    }
    for (std::size_t i = 0; i < group.size(); ++i) {
      keys.push_back(with_error_prefix([&] { return cat("record ", group[i]); },
                                       [&] { return key_of(group[i], values[i]); }));
    }
  }
  return keys;
}

std::vector<Sequence> NativeReader::sequences() const {
  if (schema_->sequence.empty()) return {};
  return parse_sequences(table(native::kSequencesKey, {}), size_);
}

std::optional<ColumnChunk> NativeReader::checked_column(std::uint16_t field,
                                                        std::size_t chunk) const {
  const std::string key = column_key(field, chunk);
  if (chunk * kColumnRows >= size_ || !tree_->find(key, {})) return std::nullopt;
  return ColumnChunk(table(key, {}), std::min(size_ - chunk * kColumnRows, kColumnRows));
}

std::optional<ColumnChunk> NativeReader::column(std::uint16_t field, std::size_t chunk) const {
  try {
    return checked_column(field, chunk);
  } catch (const BadData&) {
    return std::nullopt;  // the records still have its values, and verify_tables() reports it
  }
}

void NativeReader::prefetch_column(std::uint16_t field, std::size_t chunk) const {
  try {
    const Extent value = tree_->find(column_key(field, chunk), {}).value_or(Extent{});
    if (!value.in_leaf && value.size > 0) file().prefetch(value.offset, value.size, {});
  } catch (const BadData&) {
    return;
  }
}

void NativeReader::read_run(std::size_t first, std::size_t end, const VisitValue& visit) const {
  constexpr std::uint64_t kLongestGap = 16 << 10;
  constexpr std::uint64_t kLongestRead = 256 << 10;
  const auto visit_if_sound = [&](std::size_t number, ByteSpan value) {
    if (is_sealed(value, number)) visit(number, value);
  };
  LmdbTree::Leaf leaf;
  std::vector<std::pair<std::size_t, Extent>> large;
  for (std::size_t number = first; number < end; ++number) {
    const auto value = tree_->find(native::NumberKey(number), leaf, {.record = number});
    if (value && value->in_leaf) visit_if_sound(number, leaf.value_at(*value));
    if (value && !value->in_leaf) large.emplace_back(number, *value);
  }
  thread_local Scratch<std::uint8_t> memory;
  std::ranges::sort(large, {}, [](const auto& one) { return one.second.offset; });
  for (auto run = large.begin(); run != large.end();) {
    const std::uint64_t begin = run->second.offset;
    std::uint64_t stop = begin;
    auto after = run;
    for (; after != large.end() && after->second.offset <= stop + kLongestGap &&
           stop - begin < kLongestRead;
         ++after)
      stop = std::max(stop, after->second.offset + after->second.size);
    const std::span bytes(memory.get(stop - begin), stop - begin);
    file().read(begin, bytes, {.record = run->first});
    for (; run != after; ++run)
      visit_if_sound(run->first, bytes.subspan(run->second.offset - begin, run->second.size));
  }
  memory.trim(4 * kLongestRead);
}

void NativeReader::prefetch_leaf(std::size_t index, const ReadContext& context) const {
  tree_->prefetch_leaf(native::NumberKey(index), context);
}

RangeAhead NativeReader::range_ahead(std::size_t index, Portion portion,
                                     const ReadContext& context) const {
  if (portion == Portion::Whole || !has_pieces_)
    return tree_->range_ahead(native::NumberKey(index), context);
  const Extent value = tree_->find(native::NumberKey(index), context).value_or(Extent{});
  const std::size_t bytes = value.size < kSmallestInPieces ? value.size : kUsualHeadBytes;
  return {value.offset, value.in_leaf ? 0 : bytes, bytes};
}

std::optional<std::size_t> NativeReader::prefetch_unless_in_pieces(
    std::size_t index, const ReadContext& context) const {
  if (!has_pieces_) return 0;
  const Extent value = tree_->find(native::NumberKey(index), context).value_or(Extent{});
  if (value.size < kSmallestInPieces) return 0;
  // Counting the pages of a larger record would cost more than a rehearsal.
  constexpr std::size_t kLargestToCount = 32 << 20;
  if (value.size <= kLargestToCount && file().is_cached(value.offset, value.size)) return 0;
  std::array<std::uint8_t, kKeyOffset> start{};
  file().read(value.offset, start, context);
  if (is_in_pieces(start)) return std::nullopt;
  file().prefetch(value.offset, value.size, context);
  return value.size;
}

void NativeReader::verify_tables() const {
  tree_->verify();
  sequences();
  prefetch_tables(native::kCataloguePrefix);
  prefetch_tables(native::kKeysPrefix);
  for (std::uint64_t i = 0; i < divide_up<std::uint64_t>(size_, native::kChunk); ++i) {
    table(native::table_key(native::kCataloguePrefix, i), {});
    table(native::table_key(native::kKeysPrefix, i), {});
  }
  for (std::size_t field = 0; field <= schema_->fields.size(); ++field) {
    const auto number =
        field < schema_->fields.size() ? static_cast<std::uint16_t>(field) : kHeadColumn;
    for (std::size_t chunk = 0; chunk * kColumnRows < size_; ++chunk) {
      prefetch_column(number, chunk + kColumnLead);
      checked_column(number, chunk);
    }
  }
}

}  // namespace stoker
