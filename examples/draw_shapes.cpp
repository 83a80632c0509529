// Draws a small labelled set of JPEGs, FOLDER/{train,val}/CLASS/N.jpg, for the demonstration.

#include <stoker/stoker.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

namespace {

struct Figure {
  const char* name;
  /// Whether it covers a point; it spans -1 to 1 each way.
  bool (*covers)(double x, double y);
};

constexpr std::array<Figure, 4> kFigures{{
    {"cross", [](double x, double y) { return std::min(std::abs(x), std::abs(y)) < 0.25; }},
    {"disc", [](double x, double y) { return std::hypot(x, y) < 1; }},
    {"ring", [](double x, double y) { return std::abs(std::hypot(x, y) - 0.85) < 0.15; }},
    {"triangle", [](double x, double y) { return 2 * std::abs(x) < y + 1; }},
}};

stoker::Array draw(const Figure& figure, std::mt19937& random) {
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low));
  };
  const int width = between(160, 240);
  const int height = between(160, 240);
  const double radius = between(40, 70);
  const int center_x = width / 2 + between(-20, 20);
  const int center_y = height / 2 + between(-20, 20);
  const std::array paper{between(0, 100), between(0, 100), between(0, 100)};
  const std::array ink{between(120, 230), between(120, 230), between(120, 230)};

  stoker::Array image(stoker::DType::UInt8, {height, width, 3});
  auto out = image.values<std::uint8_t>().begin();
  for (int row = 0; row < height; ++row) {
    for (int column = 0; column < width; ++column) {
      const double x = (column - center_x) / radius;
      const double y = (row - center_y) / radius;
      const bool inked = std::abs(x) < 1 && std::abs(y) < 1 && figure.covers(x, y);
      const int noise = between(0, 25);
      for (const int level : inked ? ink : paper) *out++ = static_cast<std::uint8_t>(level + noise);
    }
  }
  return image;
}

void draw_set(const std::filesystem::path& root) {
  std::mt19937 random(1);
  for (const auto& [split, count] : {std::pair{"train", 200}, {"val", 50}}) {
    for (const Figure& figure : kFigures) {
      const auto folder = root / split / figure.name;
      std::filesystem::create_directories(folder);
      for (int i = 0; i < count; ++i) {
        const stoker::Bytes jpeg = stoker::encode_jpeg(draw(figure, random));
        std::ofstream file(folder / (std::to_string(i) + ".jpg"), std::ios::binary);
        file.write(reinterpret_cast<const char*>(jpeg.data()), std::ssize(jpeg));
        if (!file.flush())
          throw stoker::Error(folder.string() + ": cannot write there; check the free space");
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::cerr << "usage: draw_shapes FOLDER\n";
    return 2;
  }
  try {
    draw_set(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << "draw_shapes: error: " << error.what() << '\n';
    return 1;
  }
}
