// Draws shapes, augments them, and finds each annotation on its pixels.

#include <algorithm>

#include "support/files.h"

namespace stoker::test {
namespace {

using namespace steps;

constexpr Fill kPaper{128, 128, 128};

/// How far a box may be from the edges of its mask. A turned box is larger than its mask by any
/// amount.
using Slack = std::optional<double>;
constexpr Slack kTight = 0.51;
/// A mosaic rounds its masks to whole pixels, and a zoom by up to 1.5 rounds them again.
constexpr Slack kRoundedTwice = 1.26;
constexpr Slack kLoose;

/// One sample that a loader made, in uint8 and channels-last.
class Augmented {
 public:
  explicit Augmented(const Batch& batch) : batch_(batch), record_(batch.records[0]) {}

  /// Returns the number of boxes that it checked.
  int check(Slack slack) const {
    const auto edges = record_.get<Array>("boxes").values<float>();
    const Array semantic = record_.get<std::vector<Mask>>("segmentation")[0].pixels();
    std::vector<Array> masks;
    for (const Mask& mask : record_.get<std::vector<Mask>>("masks")) masks.push_back(mask.pixels());
    EXPECT_EQ(masks.size(), edges.size() / 4);
    EXPECT_EQ(record_.get<std::vector<std::string>>("pose").size(), masks.size());
    for (int y = 0; y < record_.height; ++y) {
      for (int x = 0; x < record_.width; ++x) {
        const int value = semantic.values<std::int32_t>()[y * record_.width + x] % 255;
        // Two rectangles never touch, but a mosaic's edges may hide the colour just beside a pixel.
        if (value > 0 ? !near_color(x, y, value - 1)
                      : color_at(x, y) >= 0 && !near_color(x, y, -1)) {
          ADD_FAILURE() << "the segmentation is wrong at " << x << ", " << y;
          return 0;
        }
      }
    }
    for (std::size_t box = 0; box < masks.size(); ++box)
      check_box(box, &edges[4 * box], masks[box], slack);
    return static_cast<int>(masks.size());
  }

 private:
  /// The label whose colour a pixel has, or -1.
  int color_at(int x, int y) const {
    const auto* pixel = &batch_.images.values<std::uint8_t>()[y * batch_.images.strides[2] + 3 * x];
    const auto [lowest, highest] = std::minmax_element(pixel, pixel + 3);
    return *highest - *lowest > 112 ? static_cast<int>(highest - pixel) : -1;
  }
  /// The picture's own edge counts, since a sliver there may be too faint to show.
  bool near_color(int x, int y, int label) const {
    const int reach =
        1 + static_cast<int>(std::max(std::abs(batch_.placements[0].transform[0][0]),
                                      std::abs(batch_.placements[0].transform[1][1])));
    for (int v = y - reach; v <= y + reach; ++v) {
      for (int u = x - reach; u <= x + reach; ++u) {
        if (u < 0 || v < 0 || u >= record_.width || v >= record_.height ||
            color_at(u, v) == label || tinted(u, v, label))
          return true;
      }
    }
    return false;
  }
  bool tinted(int x, int y, int label) const {
    const auto* pixel = &batch_.images.values<std::uint8_t>()[y * batch_.images.strides[2] + 3 * x];
    return label >= 0 && pixel[label] > pixel[(label + 1) % 3] + 25 &&
           pixel[label] > pixel[(label + 2) % 3] + 25;
  }

  void check_box(std::size_t box, const float* edges, const Array& mask, Slack slack) const {
    const bool upright = slack.has_value();
    const int label = static_cast<int>(record_.get<Array>("box_labels").integer(box));
    EXPECT_EQ(record_.get<Array>("number").integer(box) % 10, label);
    std::array<float, 4> around{1e9, 1e9, -1e9, -1e9};
    for (int at = 0; at < record_.width * record_.height; ++at) {
      if (mask.values<std::int32_t>()[at] == 0) continue;
      const int x = at % record_.width;
      const int y = at / record_.width;
      ASSERT_TRUE(near_color(x, y, label)) << "a mask is off its pixels at " << x << ", " << y;
      const auto [u, v] = std::array{static_cast<float>(x), static_cast<float>(y)};
      around = {std::min(around[0], u), std::min(around[1], v), std::max(around[2], u + 1),
                std::max(around[3], v + 1)};
    }
    if (around[0] > around[2]) {
      EXPECT_TRUE(!upright || std::min(edges[2] - edges[0], edges[3] - edges[1]) <= 1);
      return;
    }
    for (int side = 0; side < 4; ++side) {
      const float beyond = side < 2 ? edges[side] - around[side] : around[side] - edges[side];
      EXPECT_LE(upright ? std::abs(beyond) : beyond, slack.value_or(2)) << "side " << side;
    }
    const auto points = record_.get<Array>("keypoints").values<float>().subspan(6 * box, 6);
    for (const int at : {0, 3}) {
      if (points[at + 2] == 0) continue;
      EXPECT_TRUE(
          near_color(static_cast<int>(points[at]), static_cast<int>(points[at + 1]), label));
    }
    // The first keypoint is the one on the left, also in a mirror image.
    if (upright && points[2] != 0 && points[5] != 0 && batch_.placements[0].transform[1][1] > 0) {
      EXPECT_LT(points[0], points[3]);
    }
  }

  const Batch& batch_;
  const Record& record_;
};

TEST(Geometry, AnnotationsStayOnTheirPixels) {
  const TempFolder folder;
  const Dataset dataset = make_shapes(folder / "a.lmdb", 12);
  const RandomAffine affine{
      {-40, 40}, {-0.2, 0.2}, {-0.2, 0.2}, {0.7, 1.3}, {-10, 10}, {}, Interpolation::Bilinear,
      kPaper};
  const RandAugment shifts{
      .count = 3,
      .fill = kPaper,
      .operations = {"shear_x", "shear_y", "translate_x", "translate_y", "rotate"}};
  const Step mosaic = Mosaic{.width = 256, .height = 256, .fill = kPaper};
  const RandomPerspective zoom{.width = 128, .height = 112, .fill = kPaper};
  RandomPerspective tilt = zoom;
  tilt.degrees = {-30, 30};
  tilt.shear = {-8, 8};
  tilt.perspective = {-0.001, 0.001};
  const BoxCrop turned{.width = 48, .height = 64, .fill = kPaper, .degrees = {-40, 40}};
  const std::vector<std::pair<Slack, std::vector<Step>>> recipes{
      {kTight, {RandomResizedCrop{64, 48}, HorizontalFlip{}, VerticalFlip{}}},
      {kTight, {ZoomOut{{1, 3}, kPaper}, IouCrop{}, HorizontalFlip{}, DropBoxes{}, Resize{96, 96}}},
      {kTight,
       {HorizontalFlip{}, ScaleJitter{96, 96, {0.4, 2}}, FixedSizeCrop{96, 96, kPaper},
        DropBoxes{.flags = {"difficult"}}}},
      {kTight, {Letterbox{90, 110, kPaper}, VerticalFlip{}, RandomCrop{80, 80, 20, kPaper}}},
      {kTight,
       {RandomShortSide{{50, 70, 90}, 120}, CenterCrop{100, 60, kPaper}, Pad{3, 4, 5, 6, kPaper}}},
      {kTight, {BoxCrop{48, 64, {1, 1.6}, 0.2, kPaper}, HorizontalFlip{}}},
      {kTight, {HorizontalFlip{}, Mosaic{160, 128, {0.2, 0.8}, kPaper}, DropBoxes{}}},
      {kRoundedTwice, {mosaic, zoom, DropBoxes{.min_visible = 0.1}, HorizontalFlip{}}},
      {kTight, {RandomScale{{0.6, 1.8}}, BalancedCrop{.width = 90, .height = 70, .fill = kPaper}}},
      {kTight, {ResizePerBatch{{64, 96, 160}}, HorizontalFlip{}}},
      {kTight, {ResizeShortSide{100}, Tiles{70, 60, 10, kPaper}, HorizontalFlip{}}},
      {kTight, {EachBox{}, BoxCrop{48, 64, {1, 1.6}, 0.2, kPaper}, HorizontalFlip{}}},
      {kLoose, {EachBox{}, turned, HorizontalFlip{}}},
      {kLoose, {tilt, HorizontalFlip{}}},
      {kLoose, {HorizontalFlip{}, mosaic, tilt, Resize{140, 100}}},
      {kLoose, {mosaic, affine, CenterCrop{128, 128}}},
      {kLoose, {Letterbox{128, 128, kPaper}, CopyPaste{.share = 0.7, .max_cover = 1}}},
      {kLoose, {mosaic, tilt, CopyPaste{.max_cover = 1}, HorizontalFlip{}}},
      {kLoose, {ResizeShortSide{70}, affine, HorizontalFlip{}}},
      {kLoose, {shifts, CenterCrop{90, 70, kPaper}}},
  };
  for (const auto& [slack, list] : recipes) {
    const Pipeline pipeline(list);
    Loader loader(dataset, pipeline,
                  {.seed = 0,
                   .iterations = Iterations{0, 24},
                   .memory_format = MemoryFormat::ChannelsLast,
                   .keep_records = true});
    int boxes = 0;
    for (const Batch& batch : loader) {
      SCOPED_TRACE(pipeline.to_json() + " on " + batch.records[0].key + " in epoch " +
                   std::to_string(batch.epoch));
      boxes += Augmented(batch).check(slack);
    }
    EXPECT_GE(boxes, 18);
  }
}

TEST(Geometry, ThePlacementMapsABoxBack) {
  const TempFolder folder;
  const Dataset dataset = make_shapes(folder / "a.lmdb", 3);
  const Pipeline pipeline({ZoomOut{.probability = 1}, HorizontalFlip{1}, Letterbox{64, 64}});
  for (const Batch& batch : Loader(dataset, pipeline, {.seed = 0})) {
    const auto box = batch.fields.at("boxes").values<float>();
    const Record stored = dataset.get(batch.indices[0]);
    const auto wanted = stored.get<Array>("boxes").values<float>();
    EXPECT_THAT(batch.placements[0].to_source({box[0], box[1], box[2], box[3]}),
                testing::Pointwise(testing::DoubleNear(1e-3),
                                   std::vector<double>(wanted.begin(), wanted.begin() + 4)));
    EXPECT_TRUE(batch.placements[0].flipped);
    EXPECT_EQ(batch.placements[0].source_width, stored.width);
  }
}

TEST(Geometry, ThePlacementMapsKeypointsAndMasksBackThroughAPerspective) {
  const TempFolder folder;
  const Dataset dataset = make_shapes(folder / "a.lmdb", 3);
  const RandomPerspective tilt{.width = 500,
                               .height = 500,
                               .degrees = {20, 20},
                               .perspective = {0.001, 0.001},
                               .scale = {1.5, 1.5}};
  for (const Batch& batch :
       Loader(dataset, Pipeline({tilt, HorizontalFlip{1}}), {.seed = 0, .keep_records = true})) {
    const Record stored = dataset.get(batch.indices[0]);
    const Placement& placement = batch.placements[0];
    const Array points = placement.keypoints_to_source(batch.records[0].get<Array>("keypoints"));
    EXPECT_THAT(points.values<float>(),
                testing::Pointwise(testing::FloatNear(1e-2),
                                   stored.get<Array>("keypoints").values<float>()));
    const Mask& moved = batch.records[0].get<std::vector<Mask>>("masks")[0];
    const Mask& original = stored.get<std::vector<Mask>>("masks")[0];
    EXPECT_TRUE(placement.mask_to_source(moved) == original);
    EXPECT_THAT([&] { return placement.mask_to_source(original); }, fails_with<UsageError>("500"));
  }
}

TEST(Geometry, ThePlacementMustBeToldOfFormattedBoxesAndKeypoints) {
  const TempFolder folder;
  const Dataset dataset = make_shapes(folder / "a.lmdb", 1);
  const Pipeline pipeline({Resize{64, 32}, FormatBoxes{.normalized = true}});
  const Placement placement = Loader(dataset, pipeline).begin()->placements[0];
  const double width = placement.source_width;
  const double height = placement.source_height;
  EXPECT_THAT([&] { return placement.to_source({0, 0, 1, 1}); },
              fails_with<UsageError>("format_boxes"));
  EXPECT_THAT(placement.corners_to_source({0, 0, 64, 32}),
              testing::Pointwise(testing::DoubleNear(1e-3), {0.0, 0.0, width, height}));
  const Array point = Array::of(std::vector{1.0F, 0.5F, 2.0F}, {1, 3});
  EXPECT_THAT([&] { return placement.keypoints_to_source(point); },
              fails_with<UsageError>("format_boxes"));
  const Array mapped = placement.keypoints_to_source(point, true);
  EXPECT_NEAR(mapped.values<float>()[0], width, 1e-3);
  EXPECT_NEAR(mapped.values<float>()[1], height / 2, 1e-3);
}

TEST(Geometry, NothingIsMappedBackOnceACustomStepHasMovedPixels) {
  const TempFolder folder;
  const Dataset dataset = make_dataset(folder / "a.lmdb", 1);
  const Custom moves{.apply = [](Sample& /*sample*/) {}, .moves = true};
  const Custom resizes{.apply = [](Sample& sample) { sample.image = {DType::UInt8, {5, 5, 3}}; }};
  for (const Custom& step : {moves, resizes}) {
    const Placement placement = Loader(dataset, Pipeline({step})).begin()->placements[0];
    EXPECT_THAT([&] { return placement.to_source({0, 0, 1, 1}); },
                fails_with<UsageError>("has moved"));
  }
}

TEST(Geometry, AMosaicUnderAWarpGivesWhatItGivesWhenDrawnFirst) {
  const TempFolder folder;
  const Dataset dataset = make_dataset(folder / "a.lmdb", 7);
  const Step mosaic = Mosaic{200, 200};
  const Step warp = RandomPerspective{.width = 90, .height = 70, .degrees = {-25, 25}};
  const LoaderOptions options{.seed = 0, .iterations = Iterations{0, 20}};
  Loader apart(dataset, Pipeline({mosaic, Custom{[](Sample& /*sample*/) {}}, warp}), options);
  for (const Batch& batch : Loader(dataset, Pipeline({mosaic, HorizontalFlip{0}, warp}), options)) {
    const Batch other = apart.next().value_or(Batch{});
    ASSERT_TRUE(std::ranges::equal(batch.images.values<std::uint8_t>(),
                                   other.images.values<std::uint8_t>(),
                                   [](int a, int b) { return std::abs(a - b) <= 2; }));
  }
}

TEST(Geometry, FoldedStepsGiveWhatTheyGiveOneAtATime) {
  const TempFolder folder;
  const Dataset dataset = make_dataset(folder / "a.lmdb", 7);
  const Custom pause{[](Sample& /*sample*/) {}};
  const Step zoom = ZoomOut{{1, 4}, {200, 30, 90}, 1};
  const Step crop = RandomResizedCrop{40, 30};
  for (const MemoryFormat memory_format :
       {MemoryFormat::ChannelsFirst, MemoryFormat::ChannelsLast}) {
    for (const Color color : {Color::Rgb, Color::Bgr, Color::Gray}) {
      const LoaderOptions options{
          .seed = 0, .iterations = Iterations{0, 20}, .memory_format = memory_format};
      Loader apart(dataset, Pipeline({zoom, pause, crop}, {color}), options);
      Loader folded(dataset, Pipeline({zoom, HorizontalFlip{0}, crop}, {color}), options);
      for (const Batch& batch : folded) {
        const auto got = batch.images.values<std::uint8_t>();
        const Batch other = apart.next().value_or(Batch{});
        ASSERT_TRUE(std::ranges::equal(got, other.images.values<std::uint8_t>(),
                                       [](int a, int b) { return std::abs(a - b) <= 2; }));
      }
    }
  }
}

}  // namespace
}  // namespace stoker::test
