// The binary formats: records, LMDB's pages, and other tools' serialisers.

#include <cstdlib>

#include "base/bytes.h"
#include "dataset/dataset_impl.h"
#include "dataset/manifest.h"
#include "record/schema_rules.h"
#include "store/lmdb_tree.h"
#include "store/native_layout.h"
#include "store/pieces.h"
#include "store/record_format.h"
#include "store/sequence_table.h"
#include "support/files.h"
#include "targets.h"
#include "untyped/serializers.h"

namespace stoker::fuzz {
namespace {

using namespace std::string_literals;

const fs::path kFixtures = STOKER_FIXTURES;

Bytes stored_value(const char* file, std::string_view key) {
  return LmdbTree(kFixtures / file).get(key, {}).value_or(Bytes());
}

void run_record(ByteSpan input) {
  static const Schema schema = Dataset::open(kFixtures / "v1/plain.lmdb").schema();
  if (is_in_pieces(input)) return;  // it needs a body, which the target "head" gives it
  RecordView view;
  view.parse(input, schema);
  const Record record = view.to_record(true);
  check_record(record, schema);
  record.to_json(schema);
}

void run_database(ByteSpan input) {
  static const test::TempFolder folder;
  const auto quiet = [](const std::string& /*message*/) {};
  const Dataset dataset = Dataset::open(folder.write("a.lmdb", input), {.on_warning = quiet});
  dataset.find("1");
  dataset.sequences();
  // Images are left to their own target, and to the libraries that read them.
  LmdbTree(dataset.path()).verify();
  if (dataset.size() > 0) impl_of(dataset).record_info(dataset.size() - 1);
}

/// The first byte is a number of records, and the rest a column or the table of sequences.
void run_tables(ByteSpan input) {
  ByteReader in(input);
  const std::size_t records = in.read<std::uint8_t>() + 1;
  try {
    parse_sequences(in.rest(), records);
  } catch (const DataError&) {
    const ColumnChunk chunk(Bytes(in.rest().begin(), in.rest().end()), records);
    for (std::size_t row = 0; row < records; ++row) {
      const auto payload = chunk.has_payloads() ? chunk.payload_of(row) : std::nullopt;
      if (payload && Bytes(payload->begin(), payload->end()).size() != chunk.size_of(row))
        std::abort();
    }
  }
}

std::vector<Bytes> table_seeds() {
  const auto seed = [](std::uint8_t last_record, const char* file, std::string_view key) {
    Bytes input{last_record};
    append_bytes(input, ByteSpan(stored_value(file, key)).subspan(kChecksumBytes));
    return input;
  };
  return {seed(11, "v3/sequences.lmdb", native::kSequencesKey),
          seed(255, "v3/columns.lmdb", column_key(kHeadColumn, 0)),
          seed(255, "v3/columns.lmdb", column_key(0, 0))};
}

void run_manifest(ByteSpan input) {
  static const test::TempFolder folder;
  if (fs::is_empty(folder.path())) fs::copy(kFixtures / "v3/parts", folder.path());
  folder.write(kManifestName, input);
  const Dataset dataset = Dataset::open(folder.path());
  if (dataset.size() > 0) dataset.get(dataset.size() - 1);
}

template <const Object& (*Parse)(ByteSpan, Arena&)>
void run_serializer(ByteSpan input) {
  Arena arena;
  Parse(input, arena).to_text();
}

std::vector<Bytes> pickle_seeds() {
  return as_seeds(
      {"\x80\x02"
       "cnumpy.core.multiarray\nscalar\nq\0cnumpy\ndtype\nU\x02u1\x85R(K\x03U\x01|tbU\x01\x07\x86R}(K\x01K\x02u\x86."s,
       "\x80\x03"
       "cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85"
       "C\x01"
       "b\x87R(K\x01K\x02\x85"
       "cnumpy\ndtype\nU\x02u1\x85R(K\x03U\x01|tb\x89"
       "C\x02"
       "abtb."s,
       "\x80\x05\x95\x10\0\0\0\0\0\0\0]\x94(C\x02hi\x8A\x02\xFF\x01G@\0\0\0\0\0\0\0h\0\x8C\x01zNe."s});
}

}  // namespace

std::vector<Target> data_targets() {
  return {
      {"record", run_record,
       [] {
         return std::vector{stored_value("v1/indexed.lmdb", native::NumberKey(0)),
                            stored_value("v1/plain.lmdb", native::NumberKey(3))};
       }},
      {"database", run_database,
       [] {
         return std::vector{read_file(kFixtures / "v1/parts/part-00000-of-00002.lmdb"),
                            read_file(kFixtures / "pyarrow-11-arrays.lmdb"),
                            read_file(kFixtures / "v3/sequences.lmdb")};
       }},
      {"tables", run_tables, table_seeds},
      {"manifest", run_manifest,
       [] { return std::vector<Bytes>{read_file(kFixtures / "v3/parts" / kManifestName)}; }},
      {"pickle", run_serializer<parse_pickle>, pickle_seeds},
      {"msgpack", run_serializer<parse_msgpack>,
       [] {
         return as_seeds({"\x92\xC4\x02hi\x07",
                          "\x84\xC4\x02nd\xC3\xC4\x04type\xA3|u1\xC4\x05shape\x91\x02\xC4\x04"
                          "data\xC4\x02hi"});
       }},
      {"npy", run_serializer<parse_npy>,
       [] {
         return as_seeds(
             {"\x93NUMPY\x01\0\x3A\0{'descr': '<i2', 'fortran_order': False, 'shape': (1, 2)}\nabcd"s});
       }},
      {"arrow", run_serializer<parse_legacy_arrow>,
       [] {
         return std::vector{stored_value("pyarrow-0.10.0.lmdb", "1"),
                            stored_value("pyarrow-11-arrays.lmdb", "1")};
       }},
  };
}

}  // namespace stoker::fuzz
