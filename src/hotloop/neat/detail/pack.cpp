#include <limits>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/detail/job.hpp"
#include "hotloop/neat/detail/tile.hpp"

namespace hotloop::neat::detail {
namespace {

enum Flaw : std::uint8_t { bad_weight, missing_target, bad_probability, bad_class, flaw_kinds };
constexpr std::uint64_t no_flaw = std::numeric_limits<std::uint64_t>::max();

/// Compared as integers, magnitudes keep their order and NaN is the largest.
template <class T>
HOTLOOP_INLINE T largest_magnitude(const T* values, Index count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (Index i = 0; i < count; ++i)
    largest = std::max(largest, hotloop::detail::reinterpret<Bits>(std::abs(values[i])));
  return hotloop::detail::reinterpret<T>(largest);
}

/// One work item is one step of one tile.
template <class Exec, class T>
struct PackRows {
  using Source = ViewOf<Exec, const T, 3, Kokkos::LayoutStride>;

  Source inputs;
  Source targets;
  Source weights;
  ViewOf<Exec, T> records;
  ViewOf<Exec, T> largest_inputs;
  ViewOf<Exec, std::uint64_t> first_flaw;  ///< (lane * steps + step) * flaw_kinds + flaw
  Tiling tiling;
  bool numbered_classes;
  bool probabilities;
  bool allows_nan;

  /// Turns squares of row-major inputs round in registers, and returns how many of the lanes that took.
  HOTLOOP_INLINE int transpose_inputs(Index first, Index step, int count, T* record) const {
    constexpr int side = std::min<int>(Target<Exec>::template lanes<T>, 32 / sizeof(T));
    if (side == 1 || inputs.stride(2) != 1 || tiling.inputs < side) return 0;
    const auto apart = static_cast<Index>(inputs.stride(0));
    const Index width = tiling.width;
    const int last_column = tiling.inputs - side;
    const T* const corner = &inputs(first, step, 0);
    for (int lane = 0; lane + side <= count; lane += side) {
      for (int next = 0; next < last_column + side; next += side) {
        const int k = std::min(next, last_column);  // The last square overlaps the one before.
        Lanes<T, side> square[side];
        HOTLOOP_UNROLL for (int i = 0; i < side; ++i) square[i] =
            Lanes<T, side>::load(corner + (lane + i) * apart + k);
        transpose(square);
        HOTLOOP_UNROLL for (int i = 0; i < side; ++i) square[i].store(record + (k + i) * width + lane);
      }
    }
    return count / side * side;
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Index step = item % tiling.steps;
    const Index first = item / tiling.steps * tiling.width;
    const int count =
        tiling.lanes - first < tiling.width ? static_cast<int>(tiling.lanes - first) : tiling.width;
    const auto fill = [&](int column, int length, const auto& value, int done = 0) {
      T* const to = &records(item * tiling.record + Index{column} * tiling.width);
      for (int i = done + group.rank(); i < count; i += group.size()) to[i] = value(i);
      for (int i = count + group.rank(); i < length; i += group.size()) to[i] = 0;
      return to;
    };
    const auto column_of = [&](const Source& source, int k) {
      return [from = &source(first, step, k), apart = static_cast<Index>(source.stride(0))](int i) {
        return from[i * apart];
      };
    };
    // Finding that all is well vectorises; saying where it is not comes second.
    const auto check = [&](Flaw flaw, const auto& is_wrong) {
      int wrong = 0;
      for (int i = group.rank(); i < count; i += group.size()) wrong |= static_cast<int>(is_wrong(i));
      for (int i = group.rank(); wrong != 0 && i < count; i += group.size()) {
        const auto place = static_cast<std::uint64_t>((first + i) * tiling.steps + step);
        if (is_wrong(i)) Kokkos::atomic_fetch_min(first_flaw.data(), place * flaw_kinds + flaw);
      }
    };

    const int transposed = transpose_inputs(first, step, count, &records(item * tiling.record));
    for (int k = 0; k < tiling.inputs; ++k) fill(k, tiling.width, column_of(inputs, k), transposed);
    if (largest_inputs.size() > 0) {
      largest_inputs(item) =
          largest_magnitude(&records(item * tiling.record), Index{tiling.inputs} * tiling.width);
    }
    if (tiling.targets == 0) return;
    const int last = tiling.inputs + tiling.targets;
    const T* const weight = weights.size() > 0 ? fill(last, tiling.stride, column_of(weights, 0))
                                               : fill(last, tiling.stride, [](int) { return T{1}; });
    const auto outside = [](T value, T low, T high) {
      return static_cast<int>(!(value >= low)) | static_cast<int>(value > high);
    };
    constexpr T largest = std::numeric_limits<T>::max();
    check(bad_weight, [&](int i) { return outside(weight[i], 0, largest); });

    for (int k = 0; k < tiling.targets; ++k) {
      const auto given = column_of(targets, numbered_classes ? 0 : k);
      const T* const target =
          numbered_classes ? fill(tiling.inputs + k, tiling.width, [&](int i) { return T(given(i) == k); })
                           : fill(tiling.inputs + k, tiling.width, given);
      if (numbered_classes && k == 0) {
        check(bad_class, [&](int i) {
          return weight[i] > 0 &&
                 (outside(given(i), 0, tiling.targets - 1) || given(i) != std::floor(given(i)));
        });
      } else if (!numbered_classes && !allows_nan) {
        const T low = probabilities ? 0 : -largest;
        const T high = probabilities ? 1 : largest;
        check(probabilities ? bad_probability : missing_target,
              [&](int i) { return static_cast<int>(weight[i] > 0) & outside(target[i], low, high); });
      }
    }
  }
};

[[noreturn]] void refuse_row(std::uint64_t flaw, const Rows& rows, const Tiling& tiling) {
  const auto place = static_cast<Index>(flaw / flaw_kinds);
  const Index lane = place / tiling.steps;
  const Index step = place % tiling.steps;
  const std::string where =
      concat(rows.recurrent && rows.first_sequence + tiling.lanes > 1
                 ? concat("sequence ", rows.first_sequence + lane, ", ")
                 : "",
             "row ", rows.first_row + (rows.recurrent ? step : lane), " (counted from 0)");
  const bool in_weights = flaw % flaw_kinds == bad_weight;
  const std::string values =
      comma_separated((in_weights ? rows.weights : rows.targets).at(0, lane).at(0, step).to_vector<double>());
  const std::array<std::string, flaw_kinds> expected{
      "a finite number, 0 or more", "finite numbers; a weight of 0 leaves a row out", "numbers from 0 to 1",
      concat("a class number from 0 to ", tiling.targets - 1)};
  fail(ErrorKind::invalid_argument, in_weights ? "weights, " : "targets, ", where, ": found ", values,
       "; expected ", expected[flaw % flaw_kinds]);
}

template <class Exec, class T>
Tiling tiling_for(const Rows& rows, int targets) {
  using Size = TileSize<Exec, T>;
  Tiling tiling{.lanes = rows.inputs.extent(0),
                .steps = rows.inputs.extent(1),
                .inputs = static_cast<int>(rows.inputs.extent(2)),
                .targets = targets,
                .recurrent = rows.recurrent};
  const int used = static_cast<int>(std::min<Index>(tiling.lanes, Size::lanes));
  tiling.stride = static_cast<int>(round_up(used, Size::Cell::size));
  // One long sequence is not padded to a cell: its other lanes read on into the next columns, unheeded.
  tiling.width = rows.recurrent ? used : tiling.stride;
  tiling.tiles = divide_up(tiling.lanes, tiling.width);
  tiling.record =
      Index{tiling.inputs + targets} * tiling.width + (targets > 0 || rows.recurrent ? tiling.stride : 0);
  return tiling;
}

template <class T, class Exec>
Piece pack_in(const Exec& exec, const Rows& rows, int outputs, Loss loss) {
  constexpr Memory memory = memory_of<Exec>;
  const auto readable = [](const Array& array) {
    if (!array) return array;
    const Array here = array.to(memory).as(dtype_of<T>);
    return std::ranges::min(here.strides()) < 0 ? here.copy() : here;
  };
  const Array inputs = readable(rows.inputs);
  const Array targets = readable(rows.targets);
  const Array weights = readable(rows.weights);
  const Tiling tiling = tiling_for<Exec, T>(rows, outputs);
  const Shape length{tiling.tiles * tiling.steps * tiling.record};
  const bool has_gaps = rows.recurrent && outputs == 0;
  const bool tracks_range = TileSize<Exec, T>::tracks_range && !rows.recurrent;
  const Piece piece{
      tiling,
      has_gaps ? Array::zeros(dtype_of<T>, length, memory) : Array::empty(dtype_of<T>, length, memory),
      tracks_range ? Array::empty(dtype_of<T>, Shape{tiling.tiles}, memory) : Array()};
  const Array first_flaw = Array::scalar(no_flaw).to(memory);

  const bool classes = loss == Loss::cross_entropy || loss == Loss::accuracy;
  const PackRows<Exec, T> functor{.inputs = view_of<const T, 3, Kokkos::LayoutStride>(exec, inputs),
                                  .targets = view_of<const T, 3, Kokkos::LayoutStride>(exec, targets),
                                  .weights = view_of<const T, 3, Kokkos::LayoutStride>(exec, weights),
                                  .records = view_of<T>(exec, piece.records),
                                  .largest_inputs = view_of<T>(exec, piece.largest_inputs),
                                  .first_flaw = view_of<std::uint64_t>(exec, first_flaw),
                                  .tiling = tiling,
                                  .numbered_classes = targets && targets.extent(2) != outputs,
                                  .probabilities = classes,
                                  .allows_nan = loss == Loss::custom};
  const ProgressScope too_short_to_show(nullptr);
  for_each_group(exec, "hotloop::neat::pack", tiling.tiles * tiling.steps, functor,
                 {.nanoseconds = 0.5 * static_cast<double>(tiling.record),
                  .gpu_threads = tiling.stride > 32 ? 128 : 32});
  const std::uint64_t flaw = *first_flaw.to(Memory::host).data<const std::uint64_t>();
  if (flaw != no_flaw) refuse_row(flaw, rows, tiling);
  return piece;
}

}  // namespace

Piece pack(const Executor& executor, const Rows& rows, int outputs, Loss loss) {
  return visit(executor, [&](const auto& exec) {
    return rows.precision() == DType::float32 ? pack_in<float>(exec, rows, outputs, loss)
                                              : pack_in<double>(exec, rows, outputs, loss);
  });
}

}  // namespace hotloop::neat::detail
