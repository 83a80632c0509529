#include <sys/resource.h>

#include "support/packing.h"

namespace stoker::test {
namespace {

using testing::ElementsAre;

class Parts : public Packing {
 protected:
  /// A record per class, with the class's name as its key.
  fs::path labelled(const std::string& name, const std::vector<std::string>& classes) const {
    Writer writer(output / name, {{Field::label()}, classes});
    for (std::int64_t i = 0; i < std::ssize(classes); ++i)
      writer.add({classes[i], {{"label", Array::scalar(i)}}});
    writer.commit();
    return output / name;
  }
  static std::vector<Record> records_of(const Dataset& dataset) {
    std::vector<Record> all;
    for (std::size_t i = 0; i < dataset.size(); ++i) all.push_back(dataset.get(i));
    return all;
  }
};

TEST_F(Parts, ShardsOpenAsTheUnshardedPackWhateverTheirNames) {
  add_images({"a/1.jpg", "a/22.jpg", "a/333.jpg", "b/1.jpg", "b/22.jpg", "c/1.jpg", "c/22.jpg"});
  const std::vector<Record> in_order = records_of(packed("."));
  for (const bool shuffle : {false, true}) {
    const std::vector<Record> whole = records_of(packed(".", {.shuffle = shuffle}));
    EXPECT_EQ(whole == in_order, !shuffle);
    EXPECT_TRUE(std::ranges::is_permutation(whole, in_order));
    for (const int shards : {3, 9}) {
      const TempFolder parts;
      for (int i = 0; i < shards; ++i)
        pack(folder.path(), parts / (std::to_string(9 - i) + ".lmdb"),
             {.shuffle = shuffle, .shard = {i, shards}});
      EXPECT_TRUE(records_of(Dataset::open(parts.path())) == whole);
      EXPECT_TRUE(records_of(Dataset::open(parts / "?.lmdb")) == whole);
      EXPECT_THAT(Dataset::open(parts / "9.lmdb").schema().classes, ElementsAre("a", "b", "c"));
      EXPECT_EQ(std::distance(fs::directory_iterator(parts.path()), {}), shards);
      fs::remove(parts / "8.lmdb");
      EXPECT_THAT(
          [&] { Dataset::open(parts.path()); },
          fails_with<DataError>(".lmdb", "shard 1/" + std::to_string(shards) + " is missing"));
    }
  }
}

TEST_F(Parts, AShardOfAChangedSourceDoesNotFit) {
  add_images({"a/1.jpg", "a/2.jpg", "a/3.jpg"});
  pack(folder.path(), output.path(), {.shard = {0, 2}});
  fs::rename(folder / "a/2.jpg", folder / "a/4.jpg");
  EXPECT_EQ(pack(folder.path(), output.path(), {.shard = {1, 2}}).output.filename(),
            "part-00001-of-00002.lmdb");
  EXPECT_THAT([&] { Dataset::open(output.path()); }, fails_with<DataError>("same source"));
}

TEST_F(Parts, ClassesAreJoinedByName) {
  const std::string first = labelled("1.lmdb", {"cat", "dog"});
  const std::string second = labelled("2.lmdb", {"ant", "dog"});
  const fs::path with_commas = first + "," + second;
  for (const fs::path& path :
       {output.path(), with_commas, output.write("all.txt", "1.lmdb\r\n\r\n2.lmdb\r\n")}) {
    const Dataset both = Dataset::open(path);
    EXPECT_THAT(both.schema().classes, ElementsAre("cat", "dog", "ant"));
    EXPECT_THAT(Loader(both, {}, {.batch_size = 4}).begin()->labels.values<std::int64_t>(),
                ElementsAre(0, 1, 2, 1));
    EXPECT_EQ(both.get("ant").label(), 2);
    EXPECT_EQ(both.catalogue()[2].label, 2);
    EXPECT_EQ(both.find("dog"), 1);
    EXPECT_EQ(both.subset({3}).find("dog"), 0);
  }
}

TEST_F(Parts, AClashingSchemaIsNamed) {
  labelled("1.lmdb", {"cat"});
  make_dataset(output / "2.lmdb", 1);
  EXPECT_THAT([&] { Dataset::open(output.path()); },
              fails_with<DataError>("2.lmdb", "1.lmdb", "'image'"));
}

TEST_F(Parts, AThousandOpenWithinTheUsualLimitOnDescriptors) {
  const fs::path one = labelled("0.lmdb", {"cat", "dog"});
  for (int i = 1; i < 1100; ++i) fs::copy_file(one, output / (std::to_string(i) + ".lmdb"));
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit usual{1024, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &usual);
  const Dataset all = Dataset::open(output.path());
  const Dataset again = Dataset::open(output.path());
  EXPECT_EQ(Loader(all, {}, {.batch_size = 2200, .shuffle = true}).begin()->size(), 2200);
  setrlimit(RLIMIT_NOFILE, &before);

  fs::rename(labelled("other", {"ant", "bee"}), output / "999.lmdb");
  EXPECT_THAT([&] { again.get(2199); }, fails_with<DataError>("999.lmdb", "replaced"));
}

}  // namespace
}  // namespace stoker::test
