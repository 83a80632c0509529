#include "drawing/name_places.h"

#include <gtest/gtest.h>

#include <random>

namespace stoker::drawing {
namespace {

TEST(NamePlaces, NoNameLiesOnASmallBoxOrAnotherNameOrOutsideThePicture) {
  std::mt19937 random(1);
  std::uniform_int_distribution<int> place(0, 310);
  std::vector<Rect> boxes;
  for (int i = 0; i < 40; ++i)
    boxes.push_back(Rect{0, 0, 4, 3}.shifted(place(random), place(random)));
  const std::vector<Point> names(boxes.size(), {40, 11});
  std::vector<Rect> taken = boxes;
  for (const std::optional<Point>& corner : place_names(boxes, names, {320, 320})) {
    if (!corner) continue;
    const Rect name = Rect{0, 0, 40, 11}.shifted(corner->x, corner->y);
    EXPECT_EQ(name.within({0, 0, 320, 320}), name);
    for (const Rect& other : taken) EXPECT_TRUE(name.within(other).empty());
    taken.push_back(name);
  }
  EXPECT_GT(taken.size(), boxes.size() + 30);
}

TEST(NamePlaces, ABoxThatFillsThePictureHasItsNameInside) {
  const std::array<Rect, 1> boxes{{{0, 0, 320, 240}}};
  const std::array<Point, 1> names{{{40, 11}}};
  EXPECT_EQ(place_names(boxes, names, {320, 240})[0].value_or(Point{-1, -1}).y, 0);
}

}  // namespace
}  // namespace stoker::drawing
