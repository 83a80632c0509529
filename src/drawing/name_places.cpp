#include "drawing/name_places.h"

#include <algorithm>
#include <numeric>

namespace stoker::drawing {
namespace {

/// A name may cover one part in so many of a box.
constexpr std::int64_t kLeastPartsOfABox = 16;

std::int64_t area_of(const Rect& rect) {
  return rect.empty() ? 0 : std::int64_t{rect.width()} * rect.height();
}

std::int64_t shared_area(const Rect& one, const Rect& other) { return area_of(one.within(other)); }

/// The corners at which a name touches its box, the best first.
std::array<Point, 7> corners_around(const Rect& box, Point name) {
  return {{{box.left, box.top - name.y},
           {box.left, box.bottom},
           {box.right - name.x, box.top - name.y},
           {box.right - name.x, box.bottom},
           {box.right, box.top},
           {box.left - name.x, box.top},
           {box.left, box.top}}};
}

}  // namespace

std::vector<std::optional<Point>> place_names(std::span<const Rect> boxes,
                                              std::span<const Point> names, Point picture) {
  std::vector<std::size_t> smallest_first(boxes.size());
  std::iota(smallest_first.begin(), smallest_first.end(), 0);
  std::ranges::stable_sort(smallest_first, {}, [&](std::size_t i) { return area_of(boxes[i]); });

  std::vector<Rect> taken;
  const auto is_free = [&](const Rect& place) {
    const auto is_covered = [&](const Rect& name) { return shared_area(place, name) > 0; };
    const auto is_hidden = [&](const Rect& box) {
      return shared_area(place, box) * kLeastPartsOfABox > area_of(box);
    };
    return std::ranges::none_of(taken, is_covered) && std::ranges::none_of(boxes, is_hidden);
  };
  std::vector<std::optional<Point>> places(boxes.size());
  for (const std::size_t i : smallest_first) {
    if (shared_area(boxes[i], {0, 0, picture.x, picture.y}) == 0) continue;
    for (const Point& corner : corners_around(boxes[i], names[i])) {
      const Point inside{std::max(std::min(corner.x, picture.x - names[i].x), 0),
                         std::max(std::min(corner.y, picture.y - names[i].y), 0)};
      const Rect place{inside.x, inside.y, inside.x + names[i].x, inside.y + names[i].y};
      if (!is_free(place)) continue;
      taken.push_back(place);
      places[i] = inside;
      break;
    }
  }
  return places;
}

}  // namespace stoker::drawing
