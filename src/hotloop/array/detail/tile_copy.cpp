// How a CPU moves a tile between an array and its buffer. It is compiled once for each element size, which
// leaves the kernels only contiguous rows to deal with.
#include <cstring>

#include "hotloop/array/detail/tile.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::detail {
namespace {

// Calls body(offset, done, count) for each evenly spaced stretch of a tile's columns.
template <class Body>
[[gnu::always_inline]] inline void for_each_run(const Table& table, const Operand& operand, const Tile& tile,
                                                const Body& body) {
  const Walk along = operand.along;
  const Index columns = tile.columns;
  Index offset = operand.offset(table, along, tile.column);
  Index count = columns;
  Index digit[max_rank];
  int next_axis = along.first_axis;
  Index left = 0;  // runs until that axis ends
  Index leap = 0;
  Index behind = 0;
  if (!along.is_even(tile.column, columns)) {
    for (Index run = 1; run < along.run;) run *= table.extent[next_axis++];
    Index rest = tile.column / along.run;
    count = (rest + 1) * along.run - tile.column;
    behind = (along.run - count) * along.stride;
    left = table.extent[next_axis] - rest % table.extent[next_axis];
    leap = operand.stride[next_axis];
    for (int axis = next_axis + 1; axis < along.end_axis; ++axis) {
      rest /= table.extent[axis - 1];
      digit[axis] = rest % table.extent[axis];
    }
  }
  for (Index done = 0;; count = std::min(along.run, columns - done)) {
    body(offset, done, count);
    done += count;
    if (done == columns) return;
    offset += leap - std::exchange(behind, 0);
    if (--left > 0) continue;
    left = table.extent[next_axis];
    offset -= left * leap;
    for (int axis = next_axis + 1; axis < along.end_axis; ++axis) {
      offset += operand.stride[axis];
      if (++digit[axis] < table.extent[axis]) break;
      offset -= std::exchange(digit[axis], 0) * operand.stride[axis];
    }
  }
}

// Calls body(offset, done, count) for each evenly spaced stretch of a tile's rows.
template <class Body>
[[gnu::always_inline]] inline void for_each_band(const Table& table, const Operand& operand, const Tile& tile,
                                                 const Body& body) {
  const Walk& down = operand.down;
  for (Index done = 0; done < tile.rows;) {
    const Index row = tile.row + done;
    const Index count = std::min(tile.rows - done, down.run - (row < down.run ? row : row % down.run));
    body(operand.offset(table, down, row), done, count);
    done += count;
  }
}

template <Index Stride>
struct Spacing {
  constexpr Index operator[](int i) const { return i * Stride; }
};

template <class T, bool Out>
struct TileCopy {
  static constexpr int width = register_lanes<T>;
  static constexpr int side = std::min(width, 16);
  static constexpr int line = cache_line_bytes / sizeof(T);
  static constexpr Index listed_columns = 256;
  using Register = Lanes<T, width>;
  using Line = Lanes<T, line>;
  using Row = Lanes<T, side>;

  [[gnu::always_inline]] static void move(T& element, T& buffered) {
    std::memcpy(Out ? &element : &buffered, Out ? &buffered : &element, sizeof(T));
  }

  // The copies of one run, each for its own strides.
  struct Adjacent {
    [[gnu::always_inline]] static void copy(T* array, Index /*stride*/, T* buffer, Index count) {
      T* const to = Out ? array : buffer;
      const T* const from = Out ? buffer : array;
      Index i = 0;
      for (; i + width < count; i += width) Register::load(from + i).store(to + i);
      Register::load(from + i, count - i).store(to + i, count - i);
    }
  };
  struct Repeated {
    [[gnu::always_inline]] static void copy(T* array, Index /*stride*/, T* buffer, Index count) {
      T value;
      std::memcpy(&value, array, sizeof(T));
      Index i = 0;
      for (; i + width < count; i += width) Register(value).store(buffer + i);
      Register(value).store(buffer + i, count - i);
    }
  };
  // The compiler vectorises a small `Stride` that it knows. 0 stands for any.
  template <int Stride>
  struct Spaced {
    [[gnu::always_inline]] static void copy(T* __restrict array, Index stride, T* __restrict buffer,
                                            Index count) {
      if constexpr (Stride == 0) {
#pragma GCC unroll 4
        for (Index i = 0; i < count; ++i) move(array[i * stride], buffer[i]);
      } else {
        for (Index i = 0; i < count; ++i) move(array[i * Stride], buffer[i]);
      }
    }
  };
  // Whole cache lines go past the caches. The two ends share theirs with other tiles, so they cannot.
  struct Streamed {
    [[gnu::always_inline]] static void copy(T* array, Index /*stride*/, T* buffer, Index count) {
      Index i = std::min<Index>((line - place_in_line(array)) % line, count);
      if (i > 0) Adjacent::copy(array, 1, buffer, i);
      for (; i + line <= count; i += line) Line::load(buffer + i).store_streaming(array + i);
      if (i < count) Adjacent::copy(array + i, 1, buffer + i, count - i);
    }
  };

  static Index place_in_line(const T* element) {
    return static_cast<Index>(reinterpret_cast<std::uintptr_t>(element) % cache_line_bytes / sizeof(T));
  }

  template <class Run>
  [[gnu::noinline]] static void copy_runs(const Table& table, const Operand& operand, const Tile& tile,
                                          T* buffer) {
    const Index stride = operand.along.stride;
    const Index step = operand.down.stride;
    const Index pitch = operand.buffer_pitch;
    for_each_band(table, operand, tile, [&](Index down, Index row, Index rows) {
      T* const array = static_cast<T*>(operand.data) + down;
      T* const band = buffer + row * pitch;
      for_each_run(table, operand, tile, [=](Index offset, Index column, Index count) {
        for (Index i = 0; i < rows; ++i)
          Run::copy(array + offset + i * step, stride, band + column + i * pitch, count);
      });
    });
  }

  static void stream_rows(const Table& table, const Operand& operand, const Tile& tile, T* buffer) {
    const Index step = operand.down.stride;
    const bool adjoin = step == tile.columns && operand.buffer_pitch == step;
    const Index count = adjoin ? tile.rows * step : tile.columns;
    T* array = static_cast<T*>(operand.data) + operand.offset(table, tile.row, tile.column);
    const Index ahead = std::max<Index>(tile.rows, adjoin ? 0 : rows_to_far_ahead) * step * Index{sizeof(T)};
    for (Index row = 0; row < (adjoin ? 1 : tile.rows); ++row, array += step) {
      prefetch_ahead<1>(array, ahead);
      prefetch_ahead<1>(array + count - 1, ahead);
      Streamed::copy(array, 1, buffer + row * operand.buffer_pitch, count);
    }
  }

  // `side` columns, each contiguous in the array, and up to `side` rows. `offsets` is a list or a Spacing.
  template <bool Prefetches, class Offsets>
  [[gnu::always_inline]] static void copy_square(T* array, const Offsets offsets, T* buffer, Index pitch,
                                                 Index rows, Index ahead) {
    Row square[side];
    HOTLOOP_UNROLL for (int i = 0; i < side; ++i) {
      if constexpr (Prefetches) prefetch_ahead<1>(array + offsets[i], ahead);
      square[i] =
          Out ? Row::load(buffer + std::min<Index>(i, rows - 1) * pitch)
              : (rows == side ? Row::load_once(array + offsets[i]) : Row::load(array + offsets[i], rows));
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

  template <bool Prefetches>
  [[gnu::noinline]] static void copy_squares(T* array, const Index* offsets, T* buffer, Index pitch,
                                             Index rows, Index columns, Index ahead) {
    Index column = 0;
    for (; column + side <= columns; column += side) {
      Index i = 0;
      for (; i + side <= rows; i += side)
        copy_square<Prefetches>(array + i, offsets + column, buffer + i * pitch + column, pitch, side, ahead);
      if (i < rows) {
        copy_square<Prefetches>(array + i, offsets + column, buffer + i * pitch + column, pitch, rows - i,
                                ahead);
      }
    }
    for (; column < columns; ++column) {
      for (Index i = 0; i < rows; ++i) move(array[offsets[column] + i], buffer[i * pitch + column]);
    }
  }

  static void list_offsets(const Table& table, const Operand& operand, const Tile& tile, Index* offsets) {
    const Index stride = operand.along.stride;
    for_each_run(table, operand, tile, [=](Index offset, Index done, Index count) {
      for (Index i = 0; i < count; ++i, offset += stride) offsets[done + i] = offset;
    });
  }

  static void copy_transposed(const Table& table, const Operand& operand, const Tile& tile, T* buffer) {
    const Index pitch = operand.buffer_pitch;
    const Index ahead = operand.copy_ahead * Index{sizeof(T)};
    for (Index done = 0; done < tile.columns; done += listed_columns) {
      const Tile part{tile.row, tile.column + done, tile.rows, std::min(listed_columns, tile.columns - done)};
      Index offsets[listed_columns];
      list_offsets(table, operand, part, offsets);
      for_each_band(table, operand, tile, [&](Index down, Index row, Index rows) {
        (ahead == 0 ? copy_squares<false> : copy_squares<true>)(static_cast<T*>(operand.data) + down, offsets,
                                                                buffer + row * pitch + done, pitch, rows,
                                                                part.columns, ahead);
      });
    }
  }

  // The tiles of a scan, which come down the columns in order. Each column begins at another place in a cache
  // line, so what does not fill its last line waits in the column's image for the next tile.
  static void stream_columns(const Table& table, const Operand& operand, const Tile& tile, T* buffer) {
    constexpr Index image_pitch = line + most_streamed_rows;
    const Index pitch = operand.buffer_pitch;
    const Index stride = operand.along.stride;
    const Index rows = tile.rows;
    const Index columns = tile.columns;
    const bool is_first = tile.row == 0;
    const bool is_last = tile.row + rows == table.rows;
    T* const images = buffer + most_streamed_rows * pitch + line;
    T* first = static_cast<T*>(operand.data) + tile.column * stride + tile.row;
    // Writing lags a square behind, as a load from several recent stores would wait for them.
    for (Index column = 0; column < columns + side; column += side) {
      for (Index i = 0; i < rows && column < columns; i += side) {
        copy_square<false>(images + column * image_pitch + i, Spacing<image_pitch>(),
                           buffer + i * pitch + column, pitch, side, 0);
      }
      if (column == 0) continue;
      T* image = images + (column - side) * image_pitch;
      const Index count = std::min<Index>(side, columns - (column - side));
      if (!is_first && !is_last) {
        for (Index i = 0; i < count; ++i, image += image_pitch, first += stride) {
          const Index lag = place_in_line(first);
          HOTLOOP_UNROLL for (int j = 0; j < most_streamed_rows; j += line) {
            if (j == 0 || j < rows) Line::load(image - lag + j).store_streaming(first - lag + j);
          }
          Line::load(image + rows - line).store(image - line);
        }
        continue;
      }
      for (Index i = 0; i < count; ++i, image += image_pitch, first += stride) {
        const Index lag = place_in_line(first);
        const Index begin = is_first ? 0 : -lag;
        prefetch_ahead<1>(is_first ? first : first + rows - 1, columns * stride * Index{sizeof(T)});
        Streamed::copy(first + begin, 1, image + begin, (is_last ? rows : rows - lag) - begin);
        if (!is_last) Line::load(image + rows - line).store(image - line);
      }
    }
  }

  static void copy(const Table& table, const Operand& operand, const Tile& tile, void* memory) {
    T* const buffer = static_cast<T*>(memory);
    const Index stride = operand.along.stride;
    if constexpr (Out && sizeof(T) >= 4) {
      if (operand.streams && stride != 1) return stream_columns(table, operand, tile, buffer);
      if (operand.streams && operand.is_even(tile)) return stream_rows(table, operand, tile, buffer);
    } else if constexpr (!Out) {
      if (stride == 0) return copy_runs<Repeated>(table, operand, tile, buffer);
    }
    if (stride == 1) return copy_runs<Adjacent>(table, operand, tile, buffer);
    const bool is_interleaved = !Out && stride <= 4 && stride > 0 && operand.along.run >= 2 * width;
    if (operand.down.stride == 1 && stride != -1 && tile.rows > 1 && !is_interleaved)
      return copy_transposed(table, operand, tile, buffer);
    if (operand.along.run >= 2 * width) {
      if (stride == -1) return copy_runs<Spaced<-1>>(table, operand, tile, buffer);
      if constexpr (!Out) {
        if (stride == 2) return copy_runs<Spaced<2>>(table, operand, tile, buffer);
        if (stride == 3) return copy_runs<Spaced<3>>(table, operand, tile, buffer);
        if (stride == 4) return copy_runs<Spaced<4>>(table, operand, tile, buffer);
      }
    }
    copy_runs<Spaced<0>>(table, operand, tile, buffer);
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
