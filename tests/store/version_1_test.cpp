// What users stored with version 1 of the formats must open for good. These files are never made
// again: a change that fails here needs a migration, not new expectations.

#include "dataset/dataset_impl.h"
#include "stoker/fetcher.h"
#include "storage/file.h"
#include "store/lmdb_tree.h"
#include "store/native_layout.h"
#include "store/record_format.h"
#include "support/files.h"
#include "text/line_reader.h"

namespace stoker::test {
namespace {

const fs::path kVersion1 = fs::path(STOKER_FIXTURES) / "v1";

TEST(Version1, DatabasesGiveTheirRecords) {
  for (const char* name : {"indexed.lmdb", "plain.lmdb", "parts"}) {
    SCOPED_TRACE(name);
    const Dataset dataset = Dataset::open(kVersion1 / name);
    EXPECT_EQ(dataset.info().indexed, name == std::string("plain.lmdb") ? 0 : 5);
    std::string lines = dataset.schema().to_json() + "\n";
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      const Record record = dataset.get(i);
      lines += record.to_json(dataset.schema()) + "\n";
      EXPECT_EQ(dataset.find(record.key), i);
      EXPECT_EQ(impl_of(dataset).record_info(i).width, record.width);
      const Batch batch =
          Fetcher(dataset, {}, {.memory_format = MemoryFormat::ChannelsLast}).fetch({&i, 1});
      EXPECT_TRUE(std::ranges::equal(batch.images.values<std::uint8_t>(),
                                     decode_image(record.image()).bytes()));
      lines += std::to_string(hash(record.image())) + "\n";
    }
    EXPECT_EQ(lines, read_text(kVersion1 / "records.txt"));
  }
}

TEST(Version1, CheckpointsGoOnInTheSameOrder) {
  const Dataset dataset = Dataset::open(kVersion1 / "parts");
  const std::vector<OrderOptions> orders{{},
                                         {.blocks = {{0, 2, 2}}},
                                         {.indices = {4, 0, 2, 2, 1}, .repeats = 2},
                                         {.weights = {1, 2, 3, 4, 5}, .samples = 9},
                                         {.samples = 12, .aspect_buckets = 2}};
  LineReader expected = lines_of(kVersion1 / "checkpoints.txt");
  for (const OrderOptions& order : orders) {
    Loader loader(
        dataset, {},
        {.batch_size = 2, .shuffle = true, .order = order, .iterations = Iterations{0, 14}});
    std::string_view line;
    ASSERT_TRUE(expected.next(line));
    loader.restore(Checkpoint::from_json(line));
    std::string indices;
    for (const Batch& batch : loader) {
      for (const std::size_t index : batch.indices) indices += std::to_string(index);
    }
    ASSERT_TRUE(expected.next(line));
    EXPECT_EQ(indices, line);
  }
  EXPECT_EQ(dataset.split({0.4}, 3)[0].get(0).key + dataset.split({0.4}, 3)[0].get(1).key,
            "folder/0é.jpgfolder/1é.jpg");
}

TEST(Version1, LargeOrdersStay) {
  const auto batch = [](const OrderOptions& order) {
    return Order(1281167,
                 {.batch_size = 3, .shuffle = true, .seed = 5, .order = order, .ranks = {3, 8}})
        .batch(2, 40000);
  };
  EXPECT_THAT(batch({}), testing::ElementsAre(718116, 830065, 1072982));
  EXPECT_THAT(batch({.blocks = {{0, 64, 150}}}), testing::ElementsAre(40175, 619532, 651464));
}

TEST(Version1, ANewerVersionIsRefusedClearly) {
  Bytes file = read_file(kVersion1 / "plain.lmdb");
  const Extent place =
      LmdbTree(kVersion1 / "plain.lmdb").find(native::kCompletionKey, {}).value_or(Extent{});
  Bytes completion(&file[place.offset], &file[place.offset] + place.size);
  completion.at(kChecksumBytes) = 4;
  seal(completion, native::table_seed(native::kCompletionKey, 0));
  std::ranges::copy(completion, &file[place.offset]);
  const TempFolder folder;
  EXPECT_THAT([&] { Dataset::open(folder.write("new.lmdb", file)); },
              fails_with<DataError>("new.lmdb", "format version 4", "upgrade"));
}

}  // namespace
}  // namespace stoker::test
