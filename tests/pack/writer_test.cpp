#include <thread>

#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

Schema detection_schema() {
  return {
      {Field::image(), Field::boxes(), Field::box_labels(), Field::keypoints(1), Field::masks()},
      {"cat", "dog"}};
}

Record detection_record() {
  return {"a.jpg",
          {{"image", make_jpeg(draw_scene(40, 20, 3, 1))},
           {"boxes", Array::of(std::vector<float>{4, 2, 20, 10}, {1, 4})},
           {"box_labels", Array::of(std::vector<std::int64_t>{1})},
           {"keypoints", Array::of(std::vector<float>{8, 6, 2}, {1, 1, 3})},
           {"masks", std::vector<Mask>{{40, 20, {200, 200, 400}}}}},
          40,
          20};
}

class Writing : public testing::Test {
 protected:
  Dataset write(const Schema& schema, const Record& record, const WriterOptions& options = {}) {
    Writer writer(path, schema, options);
    writer.add(record);
    writer.commit();
    return Dataset::open(path);
  }

  TempFolder folder;
  fs::path path = folder / "a.lmdb";
};

TEST_F(Writing, KeepsEveryKindOfField) {
  Schema schema = detection_schema();
  Record record = detection_record();
  record.key = std::string(3000, 'k');
  const auto add = [&](const Field& field, const Value& value) {
    schema.fields.push_back(field);
    record.fields[field.name] = value;
  };
  add(Field::label(), Array::scalar<std::int64_t>(0));
  add(Field::segmentation(), std::vector<Mask>{{40, 20, {1, 799}, {255, 3}}});
  add(Field::text("caption"), std::string("猫"));
  add(Field::text_list("captions"), std::vector<std::string>{"a", "", "b"});
  add(Field::bytes("blob"), Bytes{0, 255});
  for (int i = 0; i <= static_cast<int>(DType::Float64); ++i) {
    const auto dtype = static_cast<DType>(i);
    add(Field::array(std::string(name_of(dtype)), dtype, {-1, 2}),
        Array(dtype, {3, 2}, Bytes(6 * size_of(dtype), 1)));
  }
  schema.fields.push_back(Field::text("absent").as_optional());

  const Dataset dataset = write(schema, record);
  EXPECT_TRUE(dataset.schema() == schema);
  EXPECT_TRUE(dataset.get(record.key) == record);
  EXPECT_EQ(dataset.verify(), 0);
}

TEST_F(Writing, RefusesABadRecordAndGoesOn) {
  Writer writer(path, detection_schema());
  const auto refuses = [&](const char* field, const Value& value, const char* cause) {
    Record record = detection_record();
    record.fields[field] = value;
    EXPECT_THAT([&] { writer.add(record); }, fails_with<DataError>("a.jpg", cause));
  };
  refuses("image", Bytes{1, 2, 3}, "not an image");
  refuses("box_labels", Array::of(std::vector<std::int64_t>{1, 1}), "2 values for 1 boxes");
  refuses("box_labels", Array::of(std::vector<std::int64_t>{2}), "not among the 2 classes");
  refuses("boxes", Array(DType::Float64, {1, 4}), "float64");
  refuses("masks", std::vector<Mask>{{20, 40, {800}}}, "20x40");
  refuses("other", std::string("x"), "not in the schema");
  writer.add(detection_record());
  writer.commit();
  EXPECT_EQ(Dataset::open(path).size(), 1);
  EXPECT_THROW(writer.add(detection_record()), UsageError);
}

TEST_F(Writing, RefusesAnImpossibleSchema) {
  for (const Schema& schema :
       {Schema{{Field::text("label")}}, Schema{{Field::text("width")}},
        Schema{{Field::box_labels()}}, Schema{{Field::image(), Field::image()}}}) {
    EXPECT_THROW(Writer(path, schema), UsageError);
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Writing, LeavesNothingUnlessCommitted) {
  {
    Writer writer(path, detection_schema());
    writer.add(detection_record());
    EXPECT_FALSE(fs::exists(path));
    EXPECT_THAT([&] { Writer(path, {}); }, fails_with<Error>("another process"));
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Writing, ReplacesOnlyWhenAskedAndOpenReadersKeepTheOldData) {
  const Dataset old = make_dataset(path, 3);
  EXPECT_THAT([&] { Writer(path, {}); }, fails_with<Error>("already exists"));
  EXPECT_EQ(make_dataset(path, 5, {.overwrite = true}).size(), 5);
  EXPECT_EQ(old.size(), 3);
  EXPECT_EQ(old.verify(), 0);
}

TEST_F(Writing, DoesNotReplaceAFileThatAppearedMeanwhile) {
  Writer writer(path, {});
  folder.write("a.lmdb", "mine");
  EXPECT_THAT([&] { writer.commit(); }, fails_with<Error>("already exists"));
  EXPECT_EQ(fs::file_size(path), 4);
}

TEST_F(Writing, ShrinksImagesWithTheirAnnotations) {
  const Record record = write(detection_schema(), detection_record(), {.max_side = 20}).get(0);
  EXPECT_EQ(decode_image(record.image()).shape(), (Shape{10, 20, 3}));
  EXPECT_EQ(
      record.to_json(detection_schema()),
      R"({"key":"a.jpg","width":20,"height":10,"boxes":[[2.0,1.0,10.0,5.0]],"box_labels":[1],)"
      R"("box_classes":["dog"],"keypoints":[[[4.0,3.0,2.0]]],)"
      R"("masks":[{"size":[10,20],"counts":[50,50,100]}]})");
}

TEST_F(Writing, KeepsImagesWithinMaxSideUnlessAQualityIsGiven) {
  const Record record = detection_record();
  EXPECT_TRUE(write(detection_schema(), record, {.max_side = 40}).get(0) == record);
  EXPECT_LT(
      write(detection_schema(), record, {.overwrite = true, .quality = 20}).get(0).image().size(),
      record.image().size());
}

TEST_F(Writing, RewritesProgressiveAsBaselineWithTheSamePixels) {
  const Bytes file =
      make_jpeg(draw_scene(75, 51, 3, 2),
                {.blocks_x = 2, .blocks_y = 2, .progressive = true, .orientation = 6});
  const Record record{"a", {{"image", file}}};
  EXPECT_EQ(write({{Field::image()}}, record).info().indexed, 0);
  const Dataset dataset = write({{Field::image()}}, record, {.overwrite = true, .baseline = true});
  EXPECT_EQ(dataset.info().indexed, 1);
  EXPECT_EQ(largest_difference(decode_image(dataset.get(0).image()), decode_image(file)), 0);
}

TEST(Writer, AForkedChildIsRefusedAndLeavesTheParentsFileAlone) {
  const TempFolder folder;
  auto writer = std::make_unique<Writer>(folder / "a.lmdb", Schema{{Field::text("note")}});
  writer->add({"first", {{"note", std::string("a")}}});
  const auto in_child = [&] {
    try {
      writer->add({"lost", {{"note", std::string("b")}}});
    } catch (const UsageError& error) {
      writer.reset();
      std::cerr << error.what();
    }
    std::_Exit(0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "fork");
  writer->commit();
  EXPECT_EQ(Dataset::open(folder / "a.lmdb").size(), 1);
}

TEST(Writer, ThreadsTakeTurns) {
  const TempFolder folder;
  Writer writer(folder / "a.lmdb", {{Field::bytes("blob")}});
  const auto add = [&] {
    for (int i = 0; i < 300; ++i) writer.add({"", {{"blob", Bytes(5000)}}});
  };
  {
    const std::jthread other(add);
    add();
  }
  writer.commit();
  EXPECT_EQ(Dataset::open(folder / "a.lmdb").size(), 600);
  EXPECT_EQ(Dataset::open(folder / "a.lmdb").verify(), 0);
}

TEST(Mask, RefusesAValueThatWouldBecomeAnother) {
  const auto mask = [](std::int64_t value, bool binary) {
    return Mask::from_pixels(Array::of(std::vector<std::int64_t>{value}, {1, 1}), binary);
  };
  EXPECT_EQ(mask(-1, false).pixels().integer(0), -1);
  EXPECT_EQ(mask(std::int64_t{1} << 32, true).pixels().integer(0), 1);
  EXPECT_THROW(mask(std::int64_t{1} << 32, false), UsageError);
}

}  // namespace
}  // namespace stoker::test
