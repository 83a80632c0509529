// scripts/arm.sh compares the hashes that these tests print with those of another processor.

#include <iostream>
#include <map>

#include "base/bytes.h"
#include "base/hash.h"
#include "storage/file.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

Dataset make_photos(const fs::path& path) {
  Writer writer(path, {{Field::image(), Field::label()}, {"a", "b"}}, {.fast = true});
  for (int i = 0; i < 6; ++i) {
    const Array scene =
        draw_scene(i == 0 ? 1600 : 300 + 41 * i, i == 0 ? 1550 : 260, 3, i, i == 1 ? 200 : 12);
    writer.add(
        {std::to_string(i),
         {{"image", i == 5 ? encode_png(scene)
                           : make_jpeg(scene, {.blocks_x = 2 - i % 2, .blocks_y = 2 - i / 2 % 2})},
          {"label", Array::scalar<std::int64_t>(i % 2)}}});
  }
  writer.commit();
  return Dataset::open(path);
}

Dataset make_frames(const fs::path& path) {
  Writer writer(path,
                {.fields = {Field::image(), Field::label(), Field::boxes()}, .sequence = "label"});
  for (int i = 0; i < 6; ++i) {
    writer.add({std::to_string(i),
                {{"image", encode_jpeg(draw_scene(120, 90, 3, i))},
                 {"label", Array::scalar<std::int64_t>(i / 3)},
                 {"boxes", Array::of(std::vector<float>{10, 20, 90, 70}, {1, 4})}}});
  }
  writer.commit();
  return Dataset::open(path);
}

std::uint64_t hash_of_batches(const Dataset& dataset, const std::string& preset) {
  std::uint64_t value = 0;
  const auto add = [&](const Tensor& tensor) {
    value = hash({static_cast<const std::uint8_t*>(tensor.data.get()),
                  tensor.size() * size_of(tensor.dtype)},
                 value);
  };
  Loader loader(
      dataset, preset,
      {.batch_size = 2, .shuffle = true, .seed = 1, .workers = 0, .iterations = Iterations{0, 3}});
  for (const Batch& batch : loader) {
    for (const Tensor& tensor : {batch.images, batch.labels}) add(tensor);
    for (const Tensor& view : batch.views) add(view);
    for (const auto& field : batch.fields) add(field.second);
  }
  return value;
}

TEST(SameBytes, EveryPresetOnEverySimdTarget) {
  const TempFolder folder;
  const Dataset photos = make_photos(folder / "photos.lmdb");
  const Dataset shapes = make_shapes(folder / "shapes.lmdb", 6);
  const Dataset frames = make_frames(folder / "frames.lmdb");
  std::map<std::string, std::uint64_t> hashes;
  on_every_target([&] {
    for (const std::string& preset : presets::names()) {
      const auto is_among = [&](std::initializer_list<const char*> kinds) {
        return std::ranges::any_of(kinds,
                                   [&](const char* kind) { return preset.starts_with(kind); });
      };
      const bool needs_annotations = is_among({"ssd", "det", "yolo", "segmentation", "pose",
                                               "hrnet", "higherhrnet", "fairmot", "oriented"});
      const std::uint64_t value = hash_of_batches(is_among({"video", "tracking"}) ? frames
                                                  : needs_annotations             ? shapes
                                                                                  : photos,
                                                  preset);
      EXPECT_EQ(value, hashes.try_emplace(preset, value).first->second) << preset;
    }
  });
  for (const auto& [preset, value] : hashes)
    std::cout << "hash of " << preset << ": " << value << '\n';
}

TEST(SameBytes, AFileHasPagesOf4KiBWhateverTheSystemHas) {
  const TempFolder folder;
  make_photos(folder / "a.lmdb");
  const Bytes file = read_file(folder / "a.lmdb");
  EXPECT_EQ(load<std::uint32_t>(&file.at(40)), 4096);
  std::cout << "hash of a packed file: " << hash(file) << '\n';
}

}  // namespace
}  // namespace stoker::test
