// What a dataset answers without decoding an image: keys, columns, filters and new labels.

#include "dataset/dataset_impl.h"
#include "storage/file.h"
#include "support/files.h"
#include "support/memory_file.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;

/// A file in memory that adds up what is read of it.
class CountingFile final : public RandomAccessFile {
 public:
  CountingFile(const fs::path& path, std::size_t& count) : file_(read_file(path)), count_(count) {}
  std::uint64_t size() const override { return file_.size(); }
  void read(std::uint64_t offset, std::span<std::uint8_t> out,
            const ReadContext& context) const override {
    count_ += out.size();
    file_.read(offset, out, context);
  }
  void prefetch(std::uint64_t /*offset*/, std::uint64_t /*length*/,
                const ReadContext& /*context*/) const override {}
  Stamp stamp() const override { return {}; }

 private:
  MemoryFile file_;
  std::size_t& count_;
};

class Answers : public testing::Test {
 protected:
  /// A record per class, with the class's name as its key, and with one box of that class.
  Dataset one_of_each(const std::vector<std::string>& classes, bool boxes = false) {
    const fs::path path = folder / (classes[0] + ".lmdb");
    Schema schema{{Field::label()}, classes};
    if (boxes) schema.fields.insert(schema.fields.end(), {Field::boxes(), Field::box_labels()});
    Writer writer(path, schema);
    for (std::int64_t i = 0; i < std::ssize(classes); ++i) {
      Record record{classes[i], {{"label", Array::scalar(i)}}};
      if (boxes) {
        record.fields["boxes"] = Array::of(std::vector<float>{0, 0, 1, 1}, {1, 4});
        record.fields["box_labels"] = Array::of(std::vector{i});
      }
      writer.add(record);
    }
    writer.commit();
    return Dataset::open(path);
  }

  /// The labels, after checking that every way to ask for them agrees.
  static std::vector<std::int64_t> agreed_labels(const Dataset& dataset) {
    std::vector<std::int64_t> labels = dataset.labels();
    const auto catalogue = dataset.catalogue();
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      EXPECT_EQ(dataset.get(i).label(), labels[i]);
      EXPECT_EQ(impl_of(dataset).record_info(i).label, labels[i]);
      EXPECT_EQ(catalogue[i].label, labels[i]);
    }
    for (const bool keep_records : {false, true}) {
      Loader loader(dataset, {},
                    {.batch_size = dataset.size(), .workers = 0, .keep_records = keep_records});
      const Batch batch = *loader.begin();
      EXPECT_THAT(labels, testing::ElementsAreArray(batch.labels.values<std::int64_t>()));
    }
    return labels;
  }

  TempFolder folder;
};

TEST_F(Answers, KeysComeInTheRecordsOrder) {
  const Dataset many = make_dataset(folder / "many.lmdb", 1100);
  const std::vector<std::string> keys = many.keys();
  ASSERT_EQ(keys.size(), 1100U);
  for (std::size_t i = 0; i < keys.size(); ++i) EXPECT_EQ(keys[i], cat("image-", i, ".jpg"));
  const Dataset joined = Dataset::concat({one_of_each({"a", "b"}), one_of_each({"c", "d"})});
  EXPECT_THAT(joined.subset({3, 0, 3, 1}).keys(), ElementsAre("d", "a", "d", "b"));
  EXPECT_THAT(joined.subset({}).keys(), ElementsAre());
}

TEST_F(Answers, KeysLabelsAndAFilterOnThemReadNoRecord) {
  constexpr std::size_t kRecordBytes = 1 << 20;
  const std::string long_key(5000, 'k');
  Writer writer(folder / "large.lmdb", {{Field::label(), Field::bytes("blob")}});
  for (const std::string& key : {std::string(), std::string("\xFF\0", 2), long_key})
    writer.add({key, {{"label", Array::scalar(std::ssize(key))}, {"blob", Bytes(kRecordBytes)}}});
  writer.commit();
  std::size_t bytes = 0;
  const Dataset dataset = Dataset::Impl::open(
      std::make_unique<CountingFile>(folder / "large.lmdb", bytes), "large", {});

  EXPECT_THAT(dataset.keys(), ElementsAre("", std::string("\xFF\0", 2), long_key));
  const auto by_tables = [](const LazyRecord& record) {
    return record.label() > 0 && record.key().size() > 2 && record.width() == 0;
  };
  EXPECT_THAT(dataset.filter(by_tables).labels(), ElementsAre(5000));
  EXPECT_LT(bytes, kRecordBytes / 4);

  const auto reads_one = [](const LazyRecord& record) {
    return record.index() == 1 && record.read().has("blob") && record.read().label() == 2;
  };
  EXPECT_EQ(dataset.filter(reads_one).size(), 1U);
  EXPECT_EQ(bytes / kRecordBytes, 1U);
}

TEST_F(Answers, ADamagedKeyIsAnErrorAndNotAnotherKey) {
  make_dataset(folder / "a.lmdb", 5);
  damage(folder / "a.lmdb", "image-3.jpg", 2);
  const Dataset dataset = Dataset::open(folder / "a.lmdb");
  EXPECT_THAT([&] { dataset.keys(); }, fails_with<DataError>("a.lmdb: record 3", "damaged"));
  EXPECT_THAT(dataset.subset({4}).keys(), ElementsAre("image-4.jpg"));
}

TEST_F(Answers, AColumnHoldsWhatTheRecordsHold) {
  const Dataset dataset = make_shapes(folder / "shapes.lmdb", 6).subset({5, 0, 3});
  for (const Field& field : dataset.schema().fields) {
    if (field.type == FieldType::Image) continue;
    const auto column = dataset.column(field.name);
    ASSERT_EQ(column.size(), 3U);
    for (std::size_t i = 0; i < 3; ++i) EXPECT_EQ(column[i], dataset.get(i).fields.at(field.name));
  }
  const Record record = dataset.get(1);
  EXPECT_EQ(dataset.column("key")[1], Value(record.key));
  EXPECT_EQ(dataset.column("width")[1], Value(Array::scalar<std::int64_t>(record.width)));
  EXPECT_EQ(dataset.column("height")[1], Value(Array::scalar<std::int64_t>(record.height)));
  EXPECT_THAT(
      [&] { dataset.column("bxoes"); },
      fails_with<UsageError>("shapes.lmdb", "no column 'bxoes'", "key, width, height, boxes"));
  EXPECT_THAT([&] { dataset.column("image"); }, fails_with<UsageError>("record by record"));
}

TEST_F(Answers, AFilterSeesEachRecordWithoutItsImage) {
  const Dataset dataset = make_dataset(folder / "a.lmdb", 12).subset({11, 2, 1, 5});
  const Dataset ones = dataset.filter([&](const LazyRecord& record) {
    Record expected = dataset.get(record.index());
    expected.fields.erase("image");
    EXPECT_EQ(record.read(), expected);
    EXPECT_EQ(std::pair(record.width(), record.height()),
              std::pair(expected.width, expected.height));
    return record.label() == 1;
  });
  EXPECT_THAT(ones.keys(), ElementsAre("image-11.jpg", "image-1.jpg"));
}

TEST_F(Answers, NewLabelsHoldThroughSubsetsAndSplits) {
  const Dataset stored = one_of_each({"a", "b", "c"});
  const Dataset given = stored.subset({0, 0, 2, 1}).with_labels({1, 2, -1, 1});
  EXPECT_THAT(agreed_labels(given), ElementsAre(1, 2, -1, 1));
  EXPECT_THAT(agreed_labels(given.subset({1, 0})), ElementsAre(2, 1));
  EXPECT_THAT(agreed_labels(given.with_labels({0, 0, 0, 2})), ElementsAre(0, 0, 0, 2));
  EXPECT_THAT(agreed_labels(given.split({1})[0]), ElementsAre(1, 2, -1, 1));
  EXPECT_THAT(class_balanced_weights(given), ElementsAre(0.5, 1, 0, 0.5));
  EXPECT_THAT(agreed_labels(stored), ElementsAre(0, 1, 2));
  EXPECT_EQ(stored.with_labels({2, 1, 0}).info().fingerprint, stored.info().fingerprint);
}

TEST_F(Answers, NewClassesAreJoinedByName) {
  const Dataset plain = one_of_each({"a", "b"});
  const Dataset given = one_of_each({"c", "d"}).with_labels({0, 1}, {{"x", "a"}});
  const Dataset joined = Dataset::concat({plain, given, plain});
  EXPECT_THAT(joined.schema().classes, ElementsAre("a", "b", "x"));
  EXPECT_THAT(agreed_labels(joined), ElementsAre(0, 1, 2, 0, 0, 1));
  const Dataset again = Dataset::concat({given, joined.subset({2, 1})});
  EXPECT_THAT(again.schema().classes, ElementsAre("x", "a", "b"));
  EXPECT_THAT(agreed_labels(again), ElementsAre(0, 1, 0, 2));
}

TEST_F(Answers, BoxesKeepTheirClassesUnderNewLabels) {
  const Dataset joined =
      Dataset::concat({one_of_each({"a", "b"}, true), one_of_each({"b", "c"}, true)});
  const Dataset given = joined.with_labels({3, 3, 0, 0}, {{"a", "b", "c", "new"}});
  const Dataset all = Dataset::concat({one_of_each({"c", "z"}, true), given});
  for (const Dataset& dataset : {given, all}) {
    for (std::size_t i = 0; i < dataset.size(); ++i) {
      const Record record = dataset.get(i);
      EXPECT_EQ(dataset.schema().classes.at(record.get<Array>("box_labels").integer()), record.key);
    }
  }
  EXPECT_THAT(agreed_labels(all), ElementsAre(0, 1, 4, 4, 2, 2));
  const auto replace = [&] { return joined.with_labels({0, 0, 0, 0}, {{"new"}}); };
  EXPECT_THAT(replace, fails_with<UsageError>("'box_labels' uses the class list", "add new ones"));
}

TEST_F(Answers, ADatasetWithoutLabelsGainsThem) {
  const Dataset given = make_shapes(folder / "shapes.lmdb", 2).with_labels({2, 0});
  EXPECT_THAT(agreed_labels(given), ElementsAre(2, 0));
  EXPECT_EQ(given.verify(), 0U);
}

TEST_F(Answers, LabelsThatDoNotFitAreRefused) {
  const Dataset dataset = one_of_each({"a", "b"});
  const auto giving = [&](const std::vector<std::int64_t>& labels) {
    return [&dataset, labels] { return dataset.with_labels(labels); };
  };
  EXPECT_THAT(giving({0}), fails_with<UsageError>("a.lmdb", "1 labels for its 2 records"));
  EXPECT_THAT(giving({0, 2}), fails_with<UsageError>("record 1 is 2", "2 classes"));
  EXPECT_THAT(giving({-2, 0}), fails_with<UsageError>("record 0 is -2"));
  EXPECT_THAT(dataset.with_labels({0, 77}, std::vector<std::string>()).labels(),
              ElementsAre(0, 77));
}

}  // namespace
}  // namespace stoker::test
