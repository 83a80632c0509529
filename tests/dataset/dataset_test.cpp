#include <thread>

#include "dataset/dataset_impl.h"
#include "stoker/random.h"
#include "storage/file.h"
#include "support/files.h"

namespace stoker::test {
namespace {

class Datasets : public testing::Test {
 protected:
  TempFolder folder;
  fs::path path = folder / "a.lmdb";
};

TEST_F(Datasets, FindRecordsByIndexAndKeyFromManyThreads) {
  constexpr std::int64_t kCount = 30000;
  Writer writer(path, {{Field::label()}});
  for (std::int64_t i = 0; i < kCount; ++i)
    writer.add({std::to_string(i), {{"label", Array::scalar(i)}}});
  writer.commit();

  const Dataset dataset = Dataset::open(path);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([dataset, t] {
      for (std::int64_t i = t; i < kCount; i += 37) {
        EXPECT_EQ(dataset.get(i).label(), i);
        EXPECT_EQ(dataset.find(std::to_string(i)), i);
        EXPECT_EQ(impl_of(dataset).record_info(i).label, i);
      }
    });
  }
  EXPECT_EQ(dataset.find("-1"), std::nullopt);
  EXPECT_THROW(dataset.get("-1"), UsageError);
  EXPECT_THROW(dataset.get(kCount), UsageError);
}

TEST_F(Datasets, OpenTwiceAndWriteNothing) {
  make_dataset(path, 2);
  fs::rename(path, folder / "data.mdb");
  fs::permissions(folder / "data.mdb", fs::perms::owner_read);
  const auto before = fs::last_write_time(folder.path());
  const Dataset by_folder = Dataset::open(folder.path());
  EXPECT_TRUE(Dataset::open(folder / "data.mdb").get(1) == by_folder.get(1));
  EXPECT_EQ(impl_of(by_folder).record_info(1).width, 53);
  EXPECT_EQ(fs::last_write_time(folder.path()), before);
}

TEST_F(Datasets, MayBeEmpty) {
  const Dataset dataset = make_dataset(path, 0);
  EXPECT_EQ(dataset.find("a"), std::nullopt);
  Loader loader(dataset, {}, {.shuffle = true});
  EXPECT_TRUE(loader.begin() == loader.end());
}

TEST_F(Datasets, NameADamagedRecord) {
  const Dataset dataset = make_dataset(path, 6);
  damage(path, "image-3.jpg", 700);
  damage(path, "image-4.jpg", 1);
  EXPECT_THAT([&] { dataset.get(3); },
              fails_with<DataError>("a.lmdb: record 3 (image-3.jpg)", "checksum"));
  EXPECT_THAT([&] { dataset.get(4); }, fails_with<DataError>("a.lmdb: record 4: "));
  EXPECT_EQ(dataset.verify([](const std::string&) {}), 2);
}

TEST_F(Datasets, ReportTruncationBeforeOrAfterOpening) {
  const Dataset dataset = make_dataset(path, 20);
  for (auto size = fs::file_size(path) - 4096; size > 0; size -= 4096) {
    fs::resize_file(path, size);
    EXPECT_THAT([&] { Dataset::open(path); }, fails_with<DataError>("a.lmdb", "truncated"));
  }
  EXPECT_THAT([&] { dataset.get(19); }, fails_with<DataError>("truncated"));
}

TEST(Dataset, WhatATemporaryGivesOutlivesIt) {
  const TempFolder folder;
  const Record kept = make_shapes(folder / "a.lmdb", 2).get(1);
  const auto& image = Dataset::open(folder / "a.lmdb").get(1).image();
  const auto& boxes = Dataset::open(folder / "a.lmdb").get(1).get<Array>("boxes").values<float>();
  const auto& classes = Dataset::open(folder / "a.lmdb").schema().classes;
  const auto& all_steps = presets::imagenet_train().steps();
  EXPECT_EQ(image, kept.image());
  EXPECT_TRUE(std::ranges::equal(boxes, kept.get<Array>("boxes").values<float>()));
  EXPECT_THAT(classes, testing::Contains("green"));
  EXPECT_NE(all_steps.back().as<steps::Normalize>(), nullptr);
}

}  // namespace
}  // namespace stoker::test
