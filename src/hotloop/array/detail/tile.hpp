#pragma once

// Every pattern sees its arrays as one table. Lanes run along a row, and the axes of the arrays are shared
// out between the columns and the rows, each of which counts through its axes like an odometer.
// A kernel works on a tile of the table at a time.
#include <cstddef>

#include "hotloop/core/shape.hpp"
#include "hotloop/simd/lanes.hpp"

namespace hotloop::detail {

inline constexpr int cache_line_bytes = 64;
inline constexpr Index page_bytes = 4096;
// Rows that lie pages apart each need an address translation, which can take several reads of memory. A
// prefetch this many rows ahead has it made in time.
inline constexpr int rows_to_far_ahead = 8;
// Of a scan's tile whose columns are streamed.
inline constexpr int most_streamed_rows = 32;

struct Table {
  Index extent[max_rank];  // the columns' axes, fastest first, then the rows'
  Index rows, columns;
  Index first_index;  // of the first element, if the table holds a piece of the arrays
};

struct Tile {
  Index row, column;
  Index rows, columns;
};

// How one array moves along the columns or down the rows.
struct Walk {
  Index stride;
  Index run;  // positions for which the stride holds: the axes that coalesce
  int first_axis, end_axis;

  [[nodiscard]] HOTLOOP_INLINE bool is_even(Index first, Index count) const {
    return first + count <= run || first % run + count <= run;
  }
};

// One array on the table.
struct Operand {
  using Copy = void (*)(const Table&, const Operand&, const Tile&, void* buffer);

  void* data;  // null for an output that is not wanted
  Index stride[max_rank];
  Walk along, down;
  int element_bytes;
  // A tile whose rows are not contiguous goes through a buffer in the group's scratch memory.
  bool always_staged;
  // Whether the tiles of a scan, each with all its rows, follow one another in memory. The next one is then
  // prefetched from its start to its end, in whatever order its elements will be used.
  bool tiles_adjoin;
  bool streams;  // an output too large to stay in cache, so not worth reading before it is written
  Index buffer_offset, buffer_pitch;
  // In elements, or 0: how far ahead the kernel prefetches as it computes, and the copy as it transposes.
  Index prefetch_distance, copy_ahead;
  Copy copy_on_host;  // into the buffer for an input, out of it for an output

  [[nodiscard]] HOTLOOP_INLINE Index offset(const Table& table, const Walk& walk, Index position) const {
    if (position < walk.run) return position * walk.stride;
    Index result = 0;
    HOTLOOP_ROLLED for (int axis = walk.first_axis; axis < walk.end_axis; ++axis) {
      const Index rest = axis + 1 < walk.end_axis ? position / table.extent[axis] : 0;
      result += (position - rest * table.extent[axis]) * stride[axis];
      position = rest;
    }
    return result;
  }
  [[nodiscard]] HOTLOOP_INLINE Index offset(const Table& table, Index row, Index column) const {
    return offset(table, down, row) + offset(table, along, column);
  }

  [[nodiscard]] HOTLOOP_INLINE bool is_even(const Tile& tile) const {
    return along.is_even(tile.column, tile.columns) && down.is_even(tile.row, tile.rows);
  }
  [[nodiscard]] HOTLOOP_INLINE bool is_staged(const Tile& tile) const {
    return always_staged || !is_even(tile);
  }
  // Whether neighbours in memory lie in one column rather than in one row.
  [[nodiscard]] HOTLOOP_INLINE bool is_transposed() const {
    return (down.stride == 1 || down.stride == -1) && (along.stride > 1 || along.stride < -1);
  }
};

// A tile of one operand, with contiguous rows: the array's own memory, or its buffer.
struct Window {
  void* data;
  Index pitch;
  Index ahead;  // bytes from an element to one that is worth prefetching
  bool streams = false;
  Index far_ahead = 0;  // bytes to a row whose pages are worth looking up
};

template <int Bytes>
HOTLOOP_INLINE void prefetch_ahead(const void* address, Index ahead) {
  HOTLOOP_UNROLL for (int line = 0; line < Bytes; line += cache_line_bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside the array
    prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + ahead + line));
  }
}

// Tiles do not straddle segments, so that arrays which are contiguous within one need no buffer.
struct Tiling {
  Index rows, columns;
  Index segment, tiles_per_segment, column_tiles;
  Index shift = 0;  // the first tile of a segment is this much narrower

  [[nodiscard]] HOTLOOP_INLINE Tile tile(const Table& table, Index row, Index column_tile) const {
    const Index whole = column_tile < tiles_per_segment ? 0 : column_tile / tiles_per_segment;
    const Index start = (column_tile - whole * tiles_per_segment) * columns - shift;
    const Index within = start < 0 ? 0 : start;
    return {row, whole * segment + within, std::min(rows, table.rows - row),
            std::min(start + columns, segment) - within};
  }
};

Operand::Copy host_tile_copy(int element_bytes, bool is_output);

}  // namespace hotloop::detail
