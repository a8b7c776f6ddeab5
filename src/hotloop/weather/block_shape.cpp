#include "hotloop/weather/block_shape.hpp"

#include <algorithm>
#include <utility>

namespace hotloop::io {
namespace {

// Enough days that loading and storing each cell's state costs little beside them.
constexpr Index fewest_block_days = 32;
// HDF5 spends kilobytes on each chunk that one call touches.
constexpr Index most_block_chunks = 4096;

}  // namespace

Shape without_axis(Shape extents, int axis) {
  extents.erase(axis);
  return extents;
}

Shape with_axis(Shape extents, int axis, Index value) {
  extents.insert(axis, value);
  return extents;
}

std::optional<Shape> block_of_whole_maps(const Shape& shape, Index elements, Index most_elements) {
  constexpr Index fewest_days = 4;
  const Index map = shape.product() / shape[0];
  if (map * fewest_days > most_elements) return {};
  return with_axis(without_axis(shape, 0), 0, std::min(std::max(elements / map, fewest_days), shape[0]));
}

Shape plan_block(const Shape& shape, const Shape& chunk, int time_axis, Index elements, Index most_elements,
                 int parts) {
  const int rank = shape.size();
  Shape unit = shape;
  std::fill(unit.begin(), unit.end(), 1);
  if (!chunk.empty()) {
    for (int axis = 0; axis < rank; ++axis) unit[axis] = std::min(chunk[axis], shape[axis]);
    if (unit.product() > most_chunk_values && unit[time_axis] > 1) {
      unit[time_axis] = std::clamp<Index>(
          std::max(elements, most_elements / 4) / (unit.product() / unit[time_axis]), 1, unit[time_axis]);
      return unit;
    }
    const Index enough = unit.product() / unit[time_axis] * fewest_block_days / 2;
    elements =
        std::min(std::max(elements, std::min(enough, most_elements)), unit.product() * most_block_chunks);
  }

  Shape block = unit;
  // Lengthens the block along one axis, in equal shares of `length`, as far as there is room.
  const auto grow = [&](int axis, Index length, Index shares) {
    const Index room = std::max<Index>(elements / (block.product() / block[axis] * unit[axis]), 1);
    const Index units = divide_up(length, unit[axis]);
    const Index pieces = round_up(divide_up(units, room), shares);
    block[axis] = std::min(shape[axis], divide_up(units, pieces) * unit[axis]);
  };
  // Ranks divide the slowest axis of cells that has a chunk for each of them, or else the longest.
  int shared = -1;
  Index most_units = 0;
  for (int axis = 0; axis < rank && most_units < parts; ++axis) {
    const Index units = divide_up(shape[axis], unit[axis]);
    if (axis == time_axis || units <= most_units) continue;
    shared = axis;
    most_units = units;
  }

  // Without chunks, fewer days make the runs in the file longer.
  grow(time_axis, std::min(shape[time_axis], chunk.empty() ? fewest_block_days / 2 : fewest_block_days), 1);
  for (int axis = rank; axis-- > 0;) {
    const Index before = block[axis];
    grow(axis, shape[axis], axis == shared ? parts : 1);
    block[axis] = std::max(block[axis], before);
  }
  return block;
}

}  // namespace hotloop::io
