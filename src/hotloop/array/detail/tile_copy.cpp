// How a CPU moves a tile between an array and its buffer. It is compiled once for each element size, which
// leaves the kernels only contiguous rows to deal with.
#include <cstring>

#include "hotloop/array/detail/tile.hpp"
#include "hotloop/core/lane_shuffles.hpp"

namespace hotloop::detail {
namespace {

constexpr Index long_run = 16;
constexpr Index listed_columns = 256;

template <class T, bool Out>
struct TileCopy {
  static constexpr int side = std::min(register_lanes<T>, 16);
  using Row = Lanes<T, side>;

  static void move(T& element, T& buffered) {
    if constexpr (Out) {
      std::memcpy(&element, &buffered, sizeof(T));
    } else {
      std::memcpy(&buffered, &element, sizeof(T));
    }
  }

  static void copy_run(T* __restrict array, Index stride, T* __restrict buffer, Index count) {
    if (stride == 1) {
      std::memcpy(Out ? array : buffer, Out ? buffer : array, count * sizeof(T));
    } else if (stride == 0 && !Out) {
      for (Index i = 0; i < count; ++i) move(array[0], buffer[i]);
    } else if (stride == -1) {
      for (Index i = 0; i < count; ++i) move(array[-i], buffer[i]);
    } else {
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) move(array[i * stride], buffer[i]);
    }
  }

  static void copy_by_runs(const Table& table, const Operand& operand, const Tile& tile, T* buffer) {
    const Walk& along = operand.along;
    for (Index done = 0; done < tile.columns;) {
      const Index column = tile.column + done;
      const Index count = std::min(tile.columns - done, along.run - column % along.run);
      T* const first = static_cast<T*>(operand.data) + operand.offset(table, along, column);
      for (Index row = 0; row < tile.rows; ++row) {
        copy_run(first + operand.offset(table, operand.down, tile.row + row), along.stride,
                 buffer + row * operand.buffer_pitch + done, count);
      }
      done += count;
    }
  }

  static void list_offsets(const Table& table, const Operand& operand, Index column, Index count,
                           Index* offsets) {
    const Walk& along = operand.along;
    Index offset = operand.offset(table, along, column);
    if (along.is_even(column, count)) {
      for (Index i = 0; i < count; ++i) offsets[i] = offset + i * along.stride;
      return;
    }
    Index digit[max_rank] = {};
    for (int axis = 0; axis < along.end_axis; ++axis) {
      digit[axis] = column % table.extent[axis];
      column /= table.extent[axis];
    }
    const Index extent = table.extent[0];
    const Index stride = operand.stride[0];
    for (Index i = 0, fastest = digit[0]; i < count; ++i) {
      offsets[i] = offset;
      offset += stride;
      if (++fastest < extent) continue;
      fastest = 0;
      offset -= extent * stride;
      for (int axis = 1; axis < along.end_axis; ++axis) {
        offset += operand.stride[axis];
        if (++digit[axis] < table.extent[axis]) break;
        offset -= std::exchange(digit[axis], 0) * operand.stride[axis];
      }
    }
  }

  // `side` columns, each contiguous in the array, and up to `side` rows.
  [[gnu::always_inline]] static void copy_square(T* array, const Index* offsets, T* buffer, Index pitch,
                                                 Index rows, Index ahead) {
    Row square[side];
    HOTLOOP_UNROLL for (int i = 0; i < side; ++i) {
      prefetch_ahead<1>(array + offsets[i], ahead);
      square[i] = Out ? Row::load(buffer + std::min<Index>(i, rows - 1) * pitch)
                      : Row::load(array + offsets[i], rows);
    }
    transpose(square);
    HOTLOOP_UNROLL for (int i = 0; i < side; ++i) {
      if constexpr (Out) {
        square[i].store(array + offsets[i], rows);
      } else if (i < rows) {
        square[i].store(buffer + i * pitch);
      }
    }
  }

  static void copy_listed(const Table& table, const Operand& operand, const Tile& tile, const Index* offsets,
                          T* buffer) {
    const Index pitch = operand.buffer_pitch;
    // The columns of a later square, far enough on that memory has time to answer.
    const Index ahead = std::max<Index>(side * operand.along.stride * Index{sizeof(T)}, 4096);
    for (Index done = 0; done < tile.rows;) {
      const Index row = tile.row + done;
      const Index rows = std::min(tile.rows - done, operand.down.run - row % operand.down.run);
      const Index step = operand.down.stride;
      T* const array = static_cast<T*>(operand.data) + operand.offset(table, operand.down, row);
      T* const block = buffer + done * pitch;
      Index column = 0;
      for (; step == 1 && rows > 1 && column + side <= tile.columns; column += side) {
        Index i = 0;
        for (; i + side <= rows; i += side)
          copy_square(array + i, offsets + column, block + i * pitch + column, pitch, side, ahead);
        if (i < rows)
          copy_square(array + i, offsets + column, block + i * pitch + column, pitch, rows - i, ahead);
      }
      for (Index i = 0; i < rows && column < tile.columns; ++i) {
#pragma GCC unroll 4
        for (Index j = column; j < tile.columns; ++j)
          move(array[offsets[j] + i * step], block[i * pitch + j]);
      }
      done += rows;
    }
  }

  static void copy(const Table& table, const Operand& operand, const Tile& tile, void* memory) {
    T* const buffer = static_cast<T*>(memory);
    const bool in_squares = operand.is_transposed() && tile.rows > 1;
    if (operand.along.run >= long_run && !in_squares) return copy_by_runs(table, operand, tile, buffer);
    for (Index done = 0; done < tile.columns; done += listed_columns) {
      const Tile part{tile.row, tile.column + done, tile.rows, std::min(listed_columns, tile.columns - done)};
      Index offsets[listed_columns];
      list_offsets(table, operand, part.column, part.columns, offsets);
      copy_listed(table, operand, part, offsets, buffer + done);
    }
  }
};

template <bool Out>
Operand::Copy copy_for(int element_bytes) {
  switch (element_bytes) {
    case 1: return TileCopy<std::uint8_t, Out>::copy;
    case 2: return TileCopy<std::uint16_t, Out>::copy;
    case 4: return TileCopy<float, Out>::copy;
    default: return TileCopy<double, Out>::copy;
  }
}

}  // namespace

Operand::Copy host_tile_copy(int element_bytes, bool is_output) {
  return is_output ? copy_for<true>(element_bytes) : copy_for<false>(element_bytes);
}

}  // namespace hotloop::detail
