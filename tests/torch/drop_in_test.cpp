// What lets a LibTorch program change its dataset and nothing else.

#include "torch/fixture.h"

namespace stoker::test {
namespace {

using torch::data::Example;
using Stack = torch::data::transforms::Stack<>;

class DropIn : public Torch {
 protected:
  Dataset shapes = make_shapes(folder / "shapes.lmdb", 8);
  Pipeline resize{steps::Resize{8, 8}};
};

/// A dataset of the user's own.
class Made : public torch::data::datasets::Dataset<Made> {
 public:
  explicit Made(std::function<Example<>(int)> make) : make_(std::move(make)) {}
  Example<> get(std::size_t index) override { return make_(static_cast<int>(index)); }
  std::optional<std::size_t> size() const override { return 20; }

 private:
  std::function<Example<>(int)> make_;
};

torch::Tensor pattern(int number) {
  return (torch::arange(3 * 5 * 7) * number % 256).view({3, 5, 7}).to(torch::kUInt8);
}

TEST_F(DropIn, ABatchIsAnExample) {
  const auto loader = make_loader(dataset, resize, {.batch_size = 40});
  const TorchBatch whole = *loader->begin();
  int batches = 0;
  for (const Example<>& example : *loader) batches += example.target.equal(whole.labels) ? 1 : 0;
  for (auto& [data, target] : *loader)
    batches += data.equal(whole.data) && target.equal(whole.labels) ? 1 : 0;
  const auto [data, target] = TorchBatch(whole);
  EXPECT_EQ(batches, 2);
  EXPECT_TRUE(data.equal(whole["image"]) && target.equal(whole["label"]));
  EXPECT_THAT([&] { whole["labels"]; }, fails_with<UsageError>("'labels'", "it has image, label"));
  EXPECT_EQ(loader->dataset().size(), 40);
}

TEST_F(DropIn, MapTakesTransformsOfABatchOrOfAnExample) {
  using torch::data::transforms::BatchLambda;
  auto mapped = TorchBatchDataset(shapes, resize)
                    .map(BatchLambda<TorchBatch, Example<>>([](const TorchBatch& batch) {
                      return Example<>{batch.data, batch["boxes"]};
                    }));
  mapped.set_epoch(1);
  EXPECT_EQ(torch::data::make_data_loader(mapped, 8)->begin()->target.size(2), 4);
  auto halved = TorchBatchDataset(dataset, resize)
                    .map(BatchLambda<Example<>, Example<>>([](const Example<>& batch) {
                      return Example<>{batch.data / 2, batch.target};
                    }));
  EXPECT_TRUE(halved.get_batch({1, 2}).data.equal(
      to_torch(Fetcher(dataset, resize).fetch({1, 2})["image"]) / 2));
}

TEST_F(DropIn, LibTorchsTypesAndPlainOnesAreAccepted) {
  const int size = 16;
  const auto loader = make_loader(folder / "a.lmdb", "imagenet-eval",
                                  {.batch_size = size,
                                   .dtype = torch::kBFloat16,
                                   .memory_format = torch::MemoryFormat::ChannelsLast});
  const torch::Tensor data = loader->begin()->data;
  EXPECT_EQ(data.sizes(), (Shape{16, 3, 224, 224}));
  EXPECT_EQ(data.scalar_type(), torch::kBFloat16);
  EXPECT_TRUE(data.is_contiguous(torch::MemoryFormat::ChannelsLast));
  EXPECT_THAT([&] { make_loader(dataset, resize, {.batch_size = -size}); },
              fails_with<UsageError>("batch"));
  EXPECT_THAT([] { FetchOptions{.dtype = torch::kComplexFloat}; },
              fails_with<UsageError>("Complex"));

  // As in LibTorch, these two shuffle.
  const auto by_size = make_loader(dataset, {steps::Resize{8, 8}, steps::Normalize{}}, 40);
  EXPECT_FALSE(std::ranges::is_sorted(by_size->begin()->indices));
  const auto by_options =
      make_loader(dataset, resize, torch::data::DataLoaderOptions(size).workers(3).drop_last(true));
  EXPECT_EQ(by_options->size(), 2);
  EXPECT_EQ(by_options->workers(), 3);
}

TEST_F(DropIn, TensorsAndArraysConvertBothWays) {
  const torch::Tensor turned = pattern(3).permute({2, 0, 1}).to(torch::kHalf);
  const Array array = to_array(turned);
  EXPECT_EQ(array.shape(), (Shape{7, 3, 5}));
  EXPECT_EQ(array.number(1), 21);
  EXPECT_TRUE(to_torch(array).equal(turned));
  EXPECT_EQ(to_torch(Array(DType::Int64, {0, 4})).sizes(), (Shape{0, 4}));
}

TEST_F(DropIn, EachSamplesBoxesComeWithoutPaddingAndGoBack) {
  for (const bool flat : {false, true}) {
    const TorchBatch batch =
        TorchBatchDataset(shapes, {steps::Resize{50, 30}, steps::FormatBoxes{.flat = flat}})
            .get_batch({0, 1, 2, 3})
            .to(torch::kCPU);
    const auto samples = batch.boxes_by_sample();
    for (std::size_t i = 0; i < 4; ++i) {
      const Record record = shapes.get(i);
      EXPECT_TRUE(to_source(batch.placements[i], samples[i].at("boxes"))
                      .allclose(to_torch(record.get<Array>("boxes")), 0, 1e-3));
      Placement of_shares = batch.placements[i];
      of_shares.boxes_are_in_pixels = false;
      EXPECT_TRUE(corners_to_source(of_shares, samples[i].at("boxes"))
                      .equal(to_source(batch.placements[i], samples[i].at("boxes"))));
      EXPECT_EQ(to_array(samples[i].at("number")), record.get<Array>("number"));
    }
  }
  EXPECT_THAT([&] { return TorchBatchDataset(dataset, resize).get_batch({0}).boxes_by_sample(); },
              fails_with<UsageError>("no boxes"));
}

TEST_F(DropIn, ABatchMovesWithAllItsTensors) {
  const TorchBatch batch = TorchBatchDataset(shapes, resize).get_batch({0, 1}).to(torch::kMeta);
  EXPECT_TRUE(batch.data.is_meta() && batch["boxes"].is_meta());
  EXPECT_TRUE(batch.target.is_same(batch["segmentation"]));
}

TEST_F(DropIn, ACustomStepKeepsSomeBoxes) {
  const steps::Custom first_only{
      .apply =
          [](Sample& sample) {
            std::vector<bool> keep(sample.record.get<Array>("box_labels").size());
            if (!keep.empty()) keep[0] = true;
            sample.keep_boxes(keep);
          },
      .pixels = false};
  const TorchBatch batch = TorchBatchDataset(shapes, {first_only}).get_batch({0, 1, 2, 3, 4, 5});
  EXPECT_EQ(batch["boxes"].size(1), 1);
  EXPECT_EQ(batch["number"].size(1), 1);
}

TEST_F(DropIn, AStackIsTheSameWithoutACopyAndItsMemoryIsUsedAgain) {
  const auto made = [&] { return TorchDataset(dataset, presets::imagenet_train(), {.seed = 3}); };
  const Example<> wanted = Stack().apply_batch(made().get_batch({5, 2, 9}));
  auto stacked = made().map(Stack());
  Example<> batch = stacked.get_batch({5, 2, 9});
  EXPECT_TRUE(batch.data.equal(wanted.data) && batch.target.equal(wanted.target));
  const void* memory = std::exchange(batch, {}).data.const_data_ptr();
  const torch::Tensor in_between = torch::empty_like(wanted.data);
  EXPECT_EQ(stacked.get_batch({1, 2, 3}).data.const_data_ptr(), memory);
  EXPECT_THAT([&] { TorchDataset(dataset, "decode").map(Stack()).get_batch({0, 1}); },
              fails_with<UsageError>("cannot stack", "resize"));
}

TEST_F(DropIn, TheStockLoaderSkipsDamagedRecords) {
  damage(folder / "a.lmdb", "image-7.jpg", 100);
  const Dataset damaged = folder / "a.lmdb";
  int warnings = 0;
  const FetchOptions skip{.on_error = OnError::Skip,
                          .on_warning = [&](const std::string& /*text*/) { ++warnings; }};
  TorchDataset examples(damaged, resize, skip);
  std::int64_t samples = 0;
  const auto loader = torch::data::make_data_loader(examples.map(Stack()),
                                                    torch::data::DataLoaderOptions(8).workers(2));
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const Example<>& batch : *loader) samples += batch.data.size(0);
  }
  EXPECT_EQ(samples, 2 * 39);
  EXPECT_EQ(examples.get_batch({6, 7, 8}).size(), 2);
  EXPECT_EQ(examples.get(7).target.item<int>(), 8);
  EXPECT_EQ(warnings, 1);
  EXPECT_THAT([&] { TorchDataset(damaged, resize).get(7); }, fails_with<DataError>("image-7.jpg"));
  EXPECT_THAT(
      [&] {
        TorchBatchDataset(damaged, resize, {.on_error = OnError::Skip, .max_skipped = 0})
            .get_batch({7});
      },
      fails_with<DataError>("max_skipped"));
}

TEST_F(DropIn, ADatasetOfExamplesIsPacked) {
  const auto packed = [&](const std::function<Example<>(int)>& make) {
    EXPECT_EQ(pack(Made(make), folder / "b.lmdb", {}, {.overwrite = true}), 20);
    return TorchBatchDataset(folder / "b.lmdb", "decode").get_batch({9});
  };
  TorchBatch batch =
      packed([](int i) { return Example<>{pattern(i) / 255.0, torch::tensor({i})}; });
  EXPECT_TRUE(batch.data[0].equal(pattern(9)));
  EXPECT_EQ(batch["label"].item<int>(), 9);
  batch = packed([](int i) {
    return Example<>{pattern(i).permute({1, 2, 0}).to(torch::kFloat), pattern(i)[0] % 4};
  });
  EXPECT_TRUE(batch.data[0].equal(pattern(9)));
  EXPECT_TRUE(batch["segmentation"][0].equal((pattern(9)[0] % 4).to(torch::kLong)));
  batch = packed([](int i) { return Example<>{pattern(i), pattern(i + 1)}; });
  EXPECT_TRUE(batch.target[0].equal(pattern(10)));
  batch = packed(
      [](int i) { return Example<>{pattern(i), torch::tensor({0.5F, static_cast<float>(i)})}; });
  EXPECT_TRUE(batch.target.equal(torch::tensor({{0.5F, 9.0F}})));
}

TEST_F(DropIn, OneThatCannotBeStoredRightIsRefused) {
  const auto packing = [&](const std::function<Example<>(int)>& make) {
    return [this, make] { pack(Made(make), folder / "b.lmdb"); };
  };
  const torch::Tensor label = torch::tensor(1);
  EXPECT_THAT(packing([&](int) { return Example<>{torch::rand({3, 4, 5}), label}; }),
              fails_with<UsageError>("random"));
  EXPECT_THAT(
      packing([&](int i) { return Example<>{pattern(i) / (i == 19 ? 7.0 : 255.0), label}; }),
      fails_with<DataError>("example 19", "scale"));
  EXPECT_THAT(packing([&](int) { return Example<>{torch::ones({784}), label}; }),
              fails_with<DataError>("example 0", "Writer"));
  EXPECT_FALSE(fs::exists(folder / "b.lmdb"));
}

}  // namespace
}  // namespace stoker::test
