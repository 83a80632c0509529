#include "support/packing.h"

namespace stoker::test {
namespace {

using testing::HasSubstr;

class Annotated : public Packing {
 protected:
  /// One COCO image, a.jpg, with one annotation.
  std::string coco(const std::string& size, const std::string& annotation) {
    return dump(folder.write(
        "a.json", R"({"annotations": [{"image_id": "1", "category_id": 7, )" + annotation +
                      R"(}], "categories": [{"id": 90, "name": "a"}, {"id": 7, "name": "z"}],
                                           "images": [{"id": 1, "file_name": "a.jpg", )" +
                      size + "}]}"));
  }
};

TEST_F(Annotated, CocoKeepsIdsAndFillsPolygons) {
  add_images({"a.jpg"});
  EXPECT_EQ(
      coco(
          R"("width": 64)",
          R"("area": NaN, "segmentation": [[1, 2, 3, 2, 3, 5, 1, 5]], "keypoints": [1, 2, 2, 9, 9, 0])"),
      "key:a.jpg,boxes:[[1.0,2.0,3.0,5.0]],box_labels:[0],box_classes:[z],iscrowd:[0],area:[6.0],"
      "keypoints:[[[1.0,2.0,2.0],[0.0,0.0,0.0]]],masks:[{size:[48,64],counts:[50,3,45,3,2971]}],"
      "image_id:1\n");
  EXPECT_THAT(summary.schema.class_ids, testing::ElementsAre(7, 90));
  EXPECT_THAT([&] { coco(R"("width": 64)", R"("bbox": [1, 2])"); },
              fails_with<DataError>("a.json", "bbox"));
  EXPECT_THAT(
      [&] {
        packed(folder.write("cut.json", R"({"images": [{"id": 1, "file_name": "a.jpg"}, {"id")"));
      },
      fails_with<DataError>("cut.json", "truncated"));
}

TEST_F(Annotated, ADeclaredSizeThatDisagreesIsReported) {
  add_images({"a.jpg"});
  EXPECT_THAT(coco(R"("width": 128, "height": 96)", R"("bbox": [10, 20, 100, 40])"),
              HasSubstr("[[5.0,10.0,55.0,30.0]]"));
  EXPECT_THAT(warnings, HasSubstr("scaled"));
  EXPECT_THAT([&] { coco(R"("width": 500, "height": 500)", R"("bbox": [1, 2, 3, 4])"); },
              fails_with<DataError>("500x500", "64x48", "--trust-size"));
}

TEST_F(Annotated, AnnotationsOfUnturnedPixelsLandOnTheSamePixels) {
  Array stored(DType::UInt8, {48, 64, 1});
  for (int y = 8; y < 16; ++y) std::fill_n(&stored.values<std::uint8_t>()[y * 64 + 16], 24, 255);
  for (int orientation = 5; orientation <= 8; ++orientation) {
    folder.write("a.jpg", make_jpeg(stored, {.orientation = orientation}));
    coco(R"("width": 64, "height": 48)",
         R"("segmentation": [[16, 8, 40, 8, 40, 16, 16, 16]], "keypoints": [17.5, 9.5, 2])");
    const Record record = Dataset::open(output / "out.lmdb").get(0);
    const Array pixels = decode_image(record.image(), {Color::Gray});
    const Array mask = record.get<std::vector<Mask>>("masks")[0].pixels();
    const auto box = record.get<Array>("boxes").values<float>();
    const auto& point = record.get<Array>("keypoints");
    for (int i = 0; i < 64 * 48; ++i) {
      const std::array at{static_cast<float>(i % 48), static_cast<float>(std::div(i, 48).quot)};
      ASSERT_EQ(mask.integer(i) == 1, pixels.integer(i) > 127) << orientation;
      ASSERT_EQ(at[0] >= box[0] && at[0] < box[2] && at[1] >= box[1] && at[1] < box[3],
                pixels.integer(i) > 127)
          << orientation;
    }
    EXPECT_EQ(
        mask.integer(static_cast<int>(point.number(1)) * 48 + static_cast<int>(point.number(0))),
        1);
  }
}

TEST_F(Annotated, VocInEachArrangement) {
  const std::string xml =
      "<annotation><filename>stale.jpg</filename><object><name> dog </name><difficult>1</difficult>"
      "<part><name>head</name><bndbox><xmin>7</xmin></bndbox></part>"
      "<bndbox><xmax>30.7</xmax><xmin>0</xmin><ymax>40</ymax><ymin>6</ymin></bndbox></object></"
      "annotation>";
  const std::string wanted =
      "key:1.jpg,boxes:[[0.0,5.0,30.7,40.0]],box_labels:[0],box_classes:[dog],difficult:[1],"
      "truncated:[0],occluded:[0],pose:[]\n";
  add_images({"tree/JPEGImages/1.jpg", "beside/1.jpg"});
  for (const char* name :
       {"tree/Annotations/1.xml", "tree/Annotations/2.xml", "beside/1.xml", "xml/1.xml"})
    folder.write(name, xml);
  folder.write("tree/ImageSets/Main/dog_val.txt", "1 -1\r\n");
  EXPECT_EQ(dump("tree", {.split = "dog_val"}), wanted);
  EXPECT_EQ(dump("beside"), wanted);
  EXPECT_EQ(dump("xml", {.images = folder / "beside"}), wanted);
  folder.write("beside/1.xml", "<annotation>\n<object></annotation>");
  EXPECT_THAT([&] { packed("beside"); }, fails_with<DataError>("1.xml:2", "malformed"));
}

TEST_F(Annotated, YoloBoxesPolygonsAndPoses) {
  add_images({"train/images/1.jpg", "train/images/2.jpg"});
  folder.write("data.yaml", "train: ../train/images\nnames: [cat,\n  dog]\n");
  folder.write("train/labels/1.txt", "1 0.5 0.5 0.5 0.25\r\n");
  EXPECT_EQ(dump("."),
            "key:1.jpg,boxes:[[16.0,18.0,48.0,30.0]],box_labels:[1],box_classes:[dog]\nkey:2.jpg,"
            "boxes:[],box_labels:[],box_classes:[]\n");
  folder.write("train/labels/1.txt", "0 0 0 0.25 0 0.25 1 0 1\n");
  EXPECT_THAT(dump("data.yaml"),
              HasSubstr("[[0.0,0.0,16.0,48.0]],box_labels:[0],box_classes:[cat],"
                        "oriented_boxes:[[[0.0,0.0],[16.0,0.0],[16.0,48.0],[0.0,48.0]]],"
                        "masks:[{size:[48,64],counts:[0,768,2304]}]"));
  folder.write("train/labels/1.txt", "\n0 32 24 10 10\n");
  EXPECT_THAT([&] { packed("data.yaml"); }, fails_with<DataError>("1.txt:2", "fraction"));
  folder.write("data.yaml",
               "train: train/images\nkpt_shape: [2, 3]\nflip_idx: [1, 0]\nnames:\n  0: cat\n");
  folder.write("train/labels/1.txt", "0 0.5 0.5 1 1 0.25 0.5 2 0.1 0.1 0\n");
  EXPECT_THAT(dump("data.yaml"), HasSubstr("keypoints:[[[16.0,24.0,2.0],[0.0,0.0,0.0]]]"));
}

TEST_F(Annotated, WiderAndRetinaFace) {
  add_images({"images/a/1.jpg"});
  EXPECT_THAT(
      dump(folder.write("gt.txt",
                        "a/1.jpg\n0\n0 0 0 0 0 0 0 0 0 0 \na/1.jpg\n1\n4 5 10 12 2 0 0 1 0 0 \n")),
      testing::EndsWith(
          "pose:[]\nkey:a/"
          "1.jpg,boxes:[[4.0,5.0,14.0,17.0]],box_labels:[0],box_classes:[face],blur:[2],"
          "expression:[0],illumination:[0],invalid:[1],occlusion:[0],pose:[0]\n"));
  EXPECT_THAT([&] { packed(folder.write("gt.txt", "a/1.jpg\n2\n1 2 3 4\n")); },
              fails_with<DataError>("gt.txt:1", "count"));
  EXPECT_THAT(
      dump(folder.write("label.txt",
                        "# a/1.jpg\n4 5 20 20 8 9 0.0 18 9 1.0 -1 -1 -1 9 19 0 17 19 0 0.8\n")),
      HasSubstr("score:[0.8],keypoints:[[[8.0,9.0,2.0],[18.0,9.0,1.0],[0.0,0.0,0.0],[9.0,19.0,2.0],"
                "[17.0,19.0,2.0]]]"));
}

}  // namespace
}  // namespace stoker::test
