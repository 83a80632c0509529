#include "support/arrow.h"

#include "support/packing.h"

namespace stoker::test {
namespace {

class ArrowPacking : public Packing {
 protected:
  ArrowArrayStream two_pets() const {
    const std::string features =
        R"({"info": {"features": {"label": {"_type": "ClassLabel", "names": ["dog", "cat"]}}}})";
    return arrow_stream(
        {"", "+s", 2, {{}}, {arrow_binary("image", files), arrow_integers("label", {1, 0})}},
        features);
  }

  void expect_two_pets(const Dataset& dataset) const {
    EXPECT_THAT(dataset.schema().classes, testing::ElementsAre("dog", "cat"));
    EXPECT_THAT(dataset.labels(), testing::ElementsAre(1, 0));
    EXPECT_EQ(dataset.get(1).image(), files[1]);
  }

  std::vector<Bytes> files{make_jpeg(draw_scene(64, 48, 3, 1)),
                           make_jpeg(draw_scene(64, 48, 3, 2))};
};

TEST_F(ArrowPacking, AStreamIsTakenOverAndKeepsItsBytesAndClasses) {
  ArrowArrayStream stream = two_pets();
  EXPECT_EQ(pack_arrow(&stream, output / "a.lmdb").records, 2U);
  EXPECT_EQ(stream.release, nullptr);
  expect_two_pets(Dataset::open(output / "a.lmdb"));
}

TEST_F(ArrowPacking, AStreamIsReleasedWhenPackingFails) {
  ArrowArrayStream stream = two_pets();
  EXPECT_THROW(pack_arrow(&stream, output / "a.lmdb", {.writer = {.quality = 101}}), UsageError);
  EXPECT_EQ(stream.release, nullptr);
}

TEST_F(ArrowPacking, AFileIsReadThroughTheCallersFunction) {
  folder.write("pets.parquet", "PAR1");
  EXPECT_THAT([&] { packed("pets.parquet"); },
              fails_with<DataError>("pets.parquet", "open_arrow_file"));
  PackOptions options;
  options.open_arrow_file = [&](const fs::path& file, const std::vector<std::string>& /*unneeded*/,
                                ArrowArrayStream* out) {
    EXPECT_EQ(file, folder / "pets.parquet");
    *out = two_pets();
  };
  expect_two_pets(packed("pets.parquet", options));
}

}  // namespace
}  // namespace stoker::test
