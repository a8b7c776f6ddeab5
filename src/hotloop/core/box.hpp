#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "hotloop/core/array.hpp"

namespace hotloop::io {

// Which axis varies fastest in a file: the last, or the first.
enum class Order : std::uint8_t { c, fortran };

// A rectangular part of an array.
struct Box {
  Shape start;
  Shape extents;

  static Box whole(const Shape& shape);
  [[nodiscard]] Index size() const { return extents.product(); }
  // The same box, but from `begin` to `end` along one axis.
  [[nodiscard]] Box with_range(int axis, Index begin, Index end) const;
  [[nodiscard]] Box without_axis(int axis) const;
  // The part of an array of `shape` that broadcasting stretches over this box.
  [[nodiscard]] Box before_broadcast(const Shape& shape) const;
  // These elements of an array in memory.
  [[nodiscard]] Array of(const Array& array) const;
};

// Cuts `region` into boxes of at most `max_elements`, in file order and with runs as long as can be.
// `whole_axes`, such as time, are never cut, even if that exceeds the limit. An empty region is one box.
std::vector<Box> cut_into_boxes(const Box& region, Index max_elements, Order order,
                                const Shape& whole_axes = {});
// The same, but only at multiples of `grain` from the start of the region.
std::vector<Box> cut_at_grain(const Box& region, Index max_elements, Order order, const Shape& grain);

// Cuts a region that is not empty into boxes of the shape `steps`. Those at its far edges are smaller.
std::vector<Box> cut_into_grid(const Box& region, const Shape& steps, Order order);

// Replaces `storage` with a longer array on the host unless it has this many elements of this type.
void make_room(Array& storage, DType dtype, Index elements);

Shape strides_in_order(const Shape& shape, Order order);
// The start of `storage`, which is contiguous, seen with this shape and order.
Array arrange(const Array& storage, const Shape& shape, Order order);

// How many elements of a box lie together in the file.
Index run_length(const Shape& shape, Order order, const Box& box);

// Calls body(first element in the file, count) for each contiguous run of a box, in file order.
void for_each_run(const Shape& shape, Order order, const Box& box,
                  const std::function<void(Index, Index)>& body);

}  // namespace hotloop::io
