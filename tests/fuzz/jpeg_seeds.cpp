// Writes the starting inputs of jpeg_fuzzer into a folder.

#include <filesystem>
#include <fstream>

#include "base/bytes.h"
#include "support/images.h"

int main(int argc, char** argv) {
  using namespace stoker;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  for (int i = 0; i < 40; ++i) {
    const Bytes file =
        test::make_jpeg(test::draw_scene(20 + 3 * i, 45 - i / 2, i % 5 == 0 ? 1 : 3, i),
                        {.quality = 100 - 2 * i,
                         .blocks_x = 1 + i / 2 % 2,
                         .blocks_y = 1 + i / 4 % 2,
                         .restart_interval = i % 3 * 2,
                         .optimize = i % 7 < 5});
    const Bytes index = i % 2 == 0 ? test::seek_index_of(file) : Bytes();
    Bytes input(4, static_cast<std::uint8_t>(i / 2));
    append(input, static_cast<std::uint16_t>(index.size()));
    append_bytes(input, index);
    append_bytes(input, file);
    std::ofstream(folder / std::to_string(i), std::ios::binary) << text_of(input);
  }
}
