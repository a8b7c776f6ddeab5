// Array::assign: a strided, converting copy, as one functor for the host and the device.
#include <limits>

#include "hotloop/kokkos_ext/in_order.hpp"

namespace hotloop {
namespace {

template <class To, class From>
HOTLOOP_INLINE To convert_element(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    constexpr To lowest = std::numeric_limits<To>::min();
    constexpr To highest = std::numeric_limits<To>::max();
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(lowest)) return lowest;
    if (value >= static_cast<From>(highest)) return highest;
  }
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
}

// The last two axes are cut into tiles, so that a transposing copy uses whole cache lines on both sides.
struct CopyLayout {
  int outer_rank = 0;
  Index extent[max_rank]{}, to_stride[max_rank]{}, from_stride[max_rank]{};
  Index tile_rows = 1, tile_columns = 1, row_tiles = 1, column_tiles = 1, tiles = 1;
};

struct CopyTile {
  Index to_offset, from_offset, rows, columns;
};

HOTLOOP_FUNCTION CopyTile locate_tile(const CopyLayout& layout, Index tile) {
  const int row_axis = layout.outer_rank;
  const Index column = tile % layout.column_tiles * layout.tile_columns;
  const Index row = (tile /= layout.column_tiles) % layout.row_tiles * layout.tile_rows;
  tile /= layout.row_tiles;
  CopyTile result{row * layout.to_stride[row_axis] + column * layout.to_stride[row_axis + 1],
                  row * layout.from_stride[row_axis] + column * layout.from_stride[row_axis + 1],
                  std::min(layout.tile_rows, layout.extent[row_axis] - row),
                  std::min(layout.tile_columns, layout.extent[row_axis + 1] - column)};
  for (int axis = row_axis - 1; axis >= 0; tile /= layout.extent[axis--]) {
    result.to_offset += tile % layout.extent[axis] * layout.to_stride[axis];
    result.from_offset += tile % layout.extent[axis] * layout.from_stride[axis];
  }
  return result;
}

// Element types are switched on inside the functor, so that there is one kernel and not 121.
struct CopyTiles {
  CopyLayout layout;
  void* to;
  const void* from;
  DType to_type, from_type;

  template <class To, class From>
  HOTLOOP_FUNCTION void copy(const CopyTile& tile) const {
    const int axis = layout.outer_rank;
    const Index to_step = layout.to_stride[axis + 1];
    const Index from_step = layout.from_stride[axis + 1];
    for (Index row = 0; row < tile.rows; ++row) {
      To* target = static_cast<To*>(to) + tile.to_offset + row * layout.to_stride[axis];
      const From* source = static_cast<const From*>(from) + tile.from_offset + row * layout.from_stride[axis];
      // Conversions to floating point are the common ones, and worth a loop that vectorises.
      if (std::is_floating_point_v<To> && to_step == 1 && from_step == 1) {
        for (Index i = 0; i < tile.columns; ++i) target[i] = convert_element<To>(source[i]);
      } else {
        Index left = tile.columns;
        for (Index t = 0, s = 0; left-- > 0; t += to_step, s += from_step)
          target[t] = convert_element<To>(source[s]);
      }
    }
  }

  template <class To, class... Types>
  HOTLOOP_FUNCTION void copy_from_any(const CopyTile& tile) const {
    ((from_type == dtype_of<Types> ? copy<To, Types>(tile) : void()), ...);
  }

  template <class... Types>
  HOTLOOP_FUNCTION void copy_between_any(const CopyTile& tile) const {
    ((to_type == dtype_of<Types> ? copy_from_any<Types, Types...>(tile) : void()), ...);
  }

  HOTLOOP_FUNCTION void operator()(Index tile) const {
    copy_between_any<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                     std::uint32_t, std::uint64_t, float, double>(locate_tile(layout, tile));
  }
};

struct CopyAxis {
  Index extent, to_stride, from_stride;
};

// From the slowest to the fastest axis of `to`, with neighbours merged where both arrays allow.
std::vector<CopyAxis> merged_axes(const Array& to, const Array& from) {
  std::vector<CopyAxis> axes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to.extent(axis) > 1) axes.push_back({to.extent(axis), to.stride(axis), from.stride(axis)});
  }
  std::sort(axes.begin(), axes.end(),
            [](auto a, auto b) { return std::abs(a.to_stride) > std::abs(b.to_stride); });
  for (auto axis = std::ssize(axes) - 1; axis > 0; --axis) {
    const CopyAxis inner = axes[axis];
    CopyAxis& outer = axes[axis - 1];
    if (outer.to_stride == inner.to_stride * inner.extent &&
        outer.from_stride == inner.from_stride * inner.extent) {
      outer = {outer.extent * inner.extent, inner.to_stride, inner.from_stride};
      axes.erase(axes.begin() + axis);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  return axes;
}

CopyLayout plan_copy(const Array& to, const Array& from, Index tile_size) {
  std::vector<CopyAxis> axes = merged_axes(to, from);
  const auto read_distance = [](const CopyAxis& axis) {
    return axis.from_stride == 0 ? std::numeric_limits<Index>::max() : std::abs(axis.from_stride);
  };
  const auto nearest = std::min_element(axes.begin(), axes.end() - 1,
                                        [&](auto a, auto b) { return read_distance(a) < read_distance(b); });
  std::iter_swap(nearest, axes.end() - 2);
  const CopyAxis rows = axes[axes.size() - 2];
  const CopyAxis columns = axes.back();
  const bool transposing = read_distance(rows) < read_distance(columns) && columns.from_stride != 0;

  CopyLayout layout;
  layout.outer_rank = static_cast<int>(axes.size()) - 2;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    layout.extent[axis] = axes[axis].extent;
    layout.to_stride[axis] = axes[axis].to_stride;
    layout.from_stride[axis] = axes[axis].from_stride;
  }
  const Index widest = transposing ? std::max<Index>(64, tile_size / rows.extent) : tile_size;
  layout.tile_columns = std::min({columns.extent, widest, tile_size});
  layout.tile_rows = std::min(rows.extent, tile_size / layout.tile_columns);
  layout.row_tiles = divide_up(rows.extent, layout.tile_rows);
  layout.column_tiles = divide_up(columns.extent, layout.tile_columns);
  layout.tiles = to.size() / (rows.extent * columns.extent) * layout.row_tiles * layout.column_tiles;
  return layout;
}

}  // namespace

void Array::assign(const Array& source) const {
  check_access(dtype_, true);
  if (!has_value_) return;
  require(source.has_value_, "an input array is missing");
  Array from = source.broadcast_to(shape_);
  if (size() == 0) return;
  if (may_overlap(from)) from = source.copy().broadcast_to(shape_);
  if (dtype_ == from.dtype_ && is_contiguous() && from.is_contiguous()) {
    return copy_bytes(data_, memory_, from.data_, from.memory_, bytes());
  }
  if (memory_ != from.memory_) from = source.contiguous().to(memory_).broadcast_to(shape_);
  const ProgressScope whole_or_not_at_all(nullptr);
  const auto copy_on = [&]<class Exec>(const Exec& exec) {
    const CopyLayout layout = plan_copy(*this, from, tuned<Exec>(4096, 1));
    for_each(exec, "hotloop::core::copy", layout.tiles,
             CopyTiles{layout, data_, from.data_, dtype_, from.dtype_},
             {.nanoseconds = 0.4 * static_cast<double>(layout.tile_rows * layout.tile_columns)});
  };
  if (memory_ == Memory::device) return detail::on_gpu_in_order(false, copy_on);
  detail::enter();
  copy_on(current_executor(Memory::host).instance<HostExec>());
}

}  // namespace hotloop
