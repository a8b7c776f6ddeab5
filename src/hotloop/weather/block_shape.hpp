#pragma once

#include <optional>

#include "hotloop/core/box.hpp"

namespace hotloop::io {

Shape without_axis(Shape extents, int axis);
Shape with_axis(Shape extents, int axis, Index value);

// A chunk of more values than this is too large for a block. Blocks then cut it along time alone, so that
// the reader can keep it unpacked until it is used up.
inline constexpr Index most_chunk_values = Index{1} << 22;

// For a series whose first axis is time: the shape of a block of whole maps, which reads the file from front
// to back. Nothing if even a few days would be more than `most_elements`.
std::optional<Shape> block_of_whole_maps(const Shape& shape, Index elements, Index most_elements);

// The shape of the blocks in which to work through a daily series that is stored in `chunk`s.
// A block holds whole chunks, so that none is unpacked twice, and about `elements` values. The
// cells are cut into at least `parts` regions where the chunks allow it.
// Where chunks are whole maps, a block takes up to `most_elements` so as to hold enough days.
Shape plan_block(const Shape& shape, const Shape& chunk, int time_axis, Index elements, Index most_elements,
                 int parts = 1);

}  // namespace hotloop::io
