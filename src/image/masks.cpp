// A mask is stored as runs down each column, and an image may have dozens of masks. A plan treats
// the axes separately, so each output column comes from one source column, and resampled() can work
// on the runs: it finds the run under an output row by binary search, and writes all the rows that
// fall in that run at once. Warps and overlays go through a whole picture instead.

#include "image/masks.h"

#include <algorithm>
#include <cmath>

#include "stoker/error.h"

namespace stoker {

Mask resampled(const Mask& mask, const GeometryPlan& plan, std::uint32_t fill) {
  std::vector<std::int64_t> ends;
  ends.reserve(mask.runs.size());
  for (const std::uint32_t run : mask.runs) ends.push_back((ends.empty() ? 0 : ends.back()) + run);
  const bool binary = mask.values.empty();
  if (mask.width != plan.source_width || mask.height != plan.source_height || ends.empty() ||
      ends.back() != std::int64_t{mask.width} * mask.height ||
      (!binary && mask.values.size() != ends.size())) {
    throw DataError("a mask does not fit its image; make it again at the image's size");
  }
  if (binary) fill = 0;

  std::vector<std::int64_t> rows;
  int above = 0;
  for (int y = 0; y < plan.y.size; ++y) {
    const int row = plan.y.nearest(y);
    if (row >= 0) rows.push_back(row);
    above += rows.empty() ? 1 : 0;
  }
  RunWriter out(plan.x.size, plan.y.size, binary);
  for (int x = 0; x < plan.x.size; ++x) {
    const std::int64_t top = std::int64_t{plan.x.nearest(x)} * mask.height;
    if (top < 0) {
      out.add(fill, plan.y.size);
      continue;
    }
    out.add(fill, above);
    for (auto row = rows.begin(); row != rows.end();) {
      const auto run =
          static_cast<std::size_t>(std::ranges::upper_bound(ends, top + *row) - ends.begin());
      const auto next = std::partition_point(row, rows.end(), [&](std::int64_t y) {
        return top + y < ends[run] && top + y >= ends[run] - mask.runs[run];
      });
      out.add(binary ? run % 2 : mask.values[run], next - row);
      row = next;
    }
    out.add(fill, plan.y.size - above - rows.size());
  }
  return out.take();
}

Mask warped(const Mask& mask, const Matrix& matrix, int width, int height, std::uint32_t fill) {
  const Array picture = mask.pixels();
  const auto pixels = picture.values<std::int32_t>();
  const Matrix back = matrix.inverse();
  const bool binary = mask.values.empty();
  return encode_runs(width, height, binary, [&](int x, int y) -> std::uint32_t {
    const auto [u, v] = back.map(x + 0.5, y + 0.5);
    if (!(u >= 0 && v >= 0 && u < mask.width && v < mask.height)) return binary ? 0 : fill;
    return pixels[static_cast<std::size_t>(v) * mask.width + static_cast<std::size_t>(u)];
  });
}

Mask overlaid(const Mask& bottom, const Mask& top, const Rect& area) {
  const Array pictures[2] = {bottom.pixels(), top.pixels()};
  const std::span<const std::int32_t> pixels[2] = {pictures[0].values<std::int32_t>(),
                                                   pictures[1].values<std::int32_t>()};
  return encode_runs(bottom.width, bottom.height, false, [&](int x, int y) {
    const bool inside = x >= area.left && x < area.right && y >= area.top && y < area.bottom;
    return pixels[inside ? 1 : 0][static_cast<std::size_t>(y) * bottom.width + x];
  });
}

}  // namespace stoker
