#include "hotloop/core/box.hpp"

#include <algorithm>

namespace hotloop::io {
namespace {

int nth_fastest_axis(int n, int rank, Order order) { return order == Order::c ? rank - 1 - n : n; }

Shape zeros_like(Shape shape) {
  std::fill(shape.begin(), shape.end(), 0);
  return shape;
}

// Steps a position through a grid of `extents` in file order; false after the last.
bool step_through(Shape& position, const Shape& steps, const Shape& extents, Order order) {
  for (int n = 0; n < extents.size(); ++n) {
    const int axis = nth_fastest_axis(n, extents.size(), order);
    position[axis] += steps[axis];
    if (position[axis] < extents[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

Shape run_extents(const Shape& shape, Order order, const Box& box) {
  const int rank = shape.size();
  Shape run = box.extents;
  bool joined = true;
  for (int n = 0; n < rank; ++n) {
    const int axis = nth_fastest_axis(n, rank, order);
    if (!joined) run[axis] = 1;
    joined = joined && run[axis] == shape[axis];
  }
  return run;
}

}  // namespace

Box Box::whole(const Shape& shape) { return {zeros_like(shape), shape}; }

Box Box::with_range(int axis, Index begin, Index end) const {
  Box box = *this;
  box.start[axis] = begin;
  box.extents[axis] = end - begin;
  return box;
}

Box Box::without_axis(int axis) const {
  Box box = *this;
  box.start.erase(axis);
  box.extents.erase(axis);
  return box;
}

Box Box::before_broadcast(const Shape& shape) const {
  const int added = extents.size() - shape.size();
  require(added >= 0, "cannot broadcast shape ", shape, " over a block of shape ", extents);
  Box box = whole(shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    box.start[axis] = start[axis + added];
    box.extents[axis] = extents[axis + added];
  }
  return box;
}

Array Box::of(const Array& array) const {
  Array part = array;
  for (int axis = 0; axis < extents.size(); ++axis)
    part = part.slice(axis, start[axis], start[axis] + extents[axis]);
  return part;
}

std::vector<Box> cut_into_boxes(const Box& region, Index max_elements, Order order, const Shape& whole_axes) {
  if (region.size() == 0) return {region};
  const int rank = region.extents.size();
  Shape steps = region.extents;
  Index room = max_elements;
  for (const Index axis : whole_axes) room /= steps[static_cast<int>(axis)];
  for (int n = 0; n < rank; ++n) {
    const int axis = nth_fastest_axis(n, rank, order);
    if (std::find(whole_axes.begin(), whole_axes.end(), axis) != whole_axes.end()) continue;
    steps[axis] = std::clamp<Index>(room, 1, steps[axis]);
    room /= steps[axis];
  }
  return cut_into_grid(region, steps, order);
}

std::vector<Box> cut_into_grid(const Box& region, const Shape& steps, Order order) {
  std::vector<Box> boxes;
  Shape position = zeros_like(steps);
  do {
    Box& box = boxes.emplace_back(region);
    for (int axis = 0; axis < steps.size(); ++axis) {
      box.start[axis] += position[axis];
      box.extents[axis] = std::min(steps[axis], region.extents[axis] - position[axis]);
    }
  } while (step_through(position, steps, region.extents, order));
  return boxes;
}

void make_room(Array& storage, DType dtype, Index elements) {
  if (!storage || storage.dtype() != dtype || storage.size() < elements)
    storage = Array::empty(dtype, {elements});
}

std::vector<Box> cut_at_grain(const Box& region, Index max_elements, Order order, const Shape& grain) {
  Box coarse = Box::whole(region.extents);
  for (int axis = 0; axis < grain.size(); ++axis)
    coarse.extents[axis] = (region.extents[axis] + grain[axis] - 1) / grain[axis];
  std::vector<Box> boxes = cut_into_boxes(coarse, max_elements / grain.product(), order);
  for (Box& box : boxes) {
    for (int axis = 0; axis < grain.size(); ++axis) {
      const Index skipped = box.start[axis] * grain[axis];
      box.start[axis] = region.start[axis] + skipped;
      box.extents[axis] = std::min(box.extents[axis] * grain[axis], region.extents[axis] - skipped);
    }
  }
  return boxes;
}

Shape strides_in_order(const Shape& shape, Order order) {
  Shape strides = shape;
  Index stride = 1;
  for (int n = 0; n < shape.size(); ++n) {
    const int axis = nth_fastest_axis(n, shape.size(), order);
    strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

Array arrange(const Array& storage, const Shape& shape, Order order) {
  require(storage.is_contiguous() && storage.size() >= shape.product(), "a buffer is too small for shape ",
          shape);
  return {storage.raw(),    storage.dtype(), shape, strides_in_order(shape, order),
          storage.memory(), storage.owner()};
}

Index run_length(const Shape& shape, Order order, const Box& box) {
  return run_extents(shape, order, box).product();
}

void for_each_run(const Shape& shape, Order order, const Box& box,
                  const std::function<void(Index, Index)>& body) {
  const int rank = shape.size();
  bool inside = box.start.size() == rank && box.extents.size() == rank;
  for (int axis = 0; inside && axis < rank; ++axis) {
    inside =
        box.start[axis] >= 0 && box.extents[axis] >= 0 && box.start[axis] + box.extents[axis] <= shape[axis];
  }
  require(inside, "a block of shape ", box.extents, " at ", box.start, " lies outside an array of shape ",
          shape);
  if (box.size() == 0) return;

  const Shape run = run_extents(shape, order, box);
  const Shape strides = strides_in_order(shape, order);
  Shape position = zeros_like(shape);
  do {
    Index first = 0;
    for (int axis = 0; axis < rank; ++axis) first += (box.start[axis] + position[axis]) * strides[axis];
    body(first, run.product());
  } while (step_through(position, run, box.extents, order));
}

}  // namespace hotloop::io
