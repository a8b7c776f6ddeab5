#pragma once

#include <optional>

#include "hotloop/core/box.hpp"

namespace hotloop::io {

Shape without_axis(Shape extents, int axis);
Shape with_axis(Shape extents, int axis, Index value);

// An array cut into boxes of one shape, numbered in C order. Boxes at the far edges are smaller.
struct Tiling {
  Shape shape;
  Shape tile;

  Index size() const;
  Box operator[](Index number) const;
};

// A chunk of more values than this is too large for a block. Blocks then cut it along time alone, so that
// the reader can keep it unpacked until it is used up.
inline constexpr Index most_chunk_values = Index{1} << 22;

// A block of a series with time as its first axis that goes through the file from end to end, if a few days
// fit.
std::optional<Shape> block_of_whole_maps(const Shape& shape, Index elements, Index most_elements);

// The shape of the blocks in which to work through a daily series that is stored in `chunk`s.
// A block holds whole chunks, so that none is unpacked twice, and about `elements` values. The
// cells are cut into at least `parts` tiles where the chunks allow it.
// Where chunks are whole maps, a block takes up to `most_elements` so as to hold enough days.
Shape plan_block(const Shape& shape, const Shape& chunk, int time_axis, Index elements, Index most_elements,
                 int parts = 1);

}  // namespace hotloop::io
