#include <limits>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/detail/interpreter.hpp"
#include "hotloop/neat/detail/job.hpp"

namespace hotloop::neat::detail {
namespace {

enum Flaw : std::uint8_t { bad_weight, missing_target, bad_probability, bad_class, flaw_kinds };

/// The magnitudes are compared as integers, which keeps their order and makes NaN the largest.
template <class T>
HOTLOOP_INLINE T largest_magnitude(const T* values, Index count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (Index i = 0; i < count; ++i)
    largest = std::max(largest, hotloop::detail::reinterpret<Bits>(std::abs(values[i])));
  return hotloop::detail::reinterpret<T>(largest);
}

/// One work item packs the lanes of one record that one thread will evaluate. The reduction finds the first
/// flaw among the targets and weights, as (lane * steps + step) * flaw_kinds + flaw.
template <class Exec, class T>
struct PackRows {
  static constexpr int share = Tuning<Exec, T>::lanes_per_thread;

  ViewOf<Exec, const T, 3, Kokkos::LayoutStride> inputs, targets, weights;
  ViewOf<Exec, T> records, largest_inputs;
  RecordLayout layout;
  Loss loss;

  /// Transposes squares of row-major inputs in registers, and returns how many of the lanes that has done.
  HOTLOOP_INLINE int transpose_inputs(Index first, Index step, int count, T* record) const {
    constexpr int side = std::min<int>(Target<Exec>::template lanes<T>, 32 / sizeof(T));
    if (side == 1 || inputs.stride(2) != 1 || layout.inputs < side) return 0;
    const auto rows = inputs;  // No store can change a copy.
    const Index width = layout.width;
    const int last_column = layout.inputs - side;
    for (int lane = 0; lane + side <= count; lane += side) {
      for (int next = 0; next < last_column + side; next += side) {
        const int k = std::min(next, last_column);  // The last square overlaps the one before.
        Lanes<T, side> square[side];
        HOTLOOP_UNROLL for (int i = 0; i < side; ++i) square[i] =
            Lanes<T, side>::load(&rows(first + lane + i, step, 0) + k);
        transpose(square);
        HOTLOOP_UNROLL for (int i = 0; i < side; ++i) square[i].store(record + (k + i) * width + lane);
      }
    }
    return count / side * side;
  }

  HOTLOOP_FUNCTION void operator()(Index item, Index& first_flaw) const {
    const Index shares = divide_up(layout.stride, share);
    const Index step = item / shares % layout.steps;
    const int offset = static_cast<int>(item % shares) * share;
    const Index first = item / shares / layout.steps * layout.width + offset;
    const auto count = static_cast<int>(std::clamp<Index>(layout.lanes - first, 0, Index{share}));
    T* const record = &records(item / shares * layout.record + offset);
    // Writes value(i) to each lane i of a column, and pads the column with zeros to `length`.
    const auto fill = [&](int column, int length, const auto& value, int done = 0) {
      T* const to = record + Index{column} * layout.width;
      for (int i = done; i < count; ++i) to[i] = value(i);
      for (int i = count; i < share && offset + i < length; ++i) to[i] = 0;
      return to;
    };
    // The first loop vectorises, and nearly always finds that all is well.
    const auto check = [&](Flaw flaw, const auto& is_wrong) {
      int wrong = 0;
      for (int i = 0; i < count; ++i) wrong |= static_cast<int>(is_wrong(i));
      for (int i = 0; wrong != 0 && i < count; ++i) {
        if (is_wrong(i))
          first_flaw = std::min(first_flaw, ((first + i) * layout.steps + step) * flaw_kinds + flaw);
      }
    };
    const auto outside = [](T value, T low, T high) {
      return static_cast<int>(!(value >= low)) | static_cast<int>(value > high);
    };

    const int transposed = transpose_inputs(first, step, count, record);
    for (int k = 0; k < layout.inputs; ++k)
      fill(
          k, layout.width, [&](int i) { return inputs(first + i, step, k); }, transposed);
    if (largest_inputs.size() > 0)
      largest_inputs(item) = largest_magnitude(record, Index{layout.inputs} * layout.width);
    if (layout.targets == 0) return;

    constexpr T largest = std::numeric_limits<T>::max();
    const T* const weight = fill(layout.inputs + layout.targets, layout.stride, [&](int i) {
      return weights.size() > 0 ? weights(first + i, step, 0) : T{1};
    });
    check(bad_weight, [&](int i) { return outside(weight[i], 0, largest); });
    const bool has_class_numbers = targets.extent_int(2) != layout.targets;
    for (int k = 0; k < layout.targets; ++k) {
      const T* const target = fill(layout.inputs + k, layout.width, [&](int i) {
        return has_class_numbers ? T(targets(first + i, step, 0) == k) : targets(first + i, step, k);
      });
      if (has_class_numbers || loss == Loss::custom) continue;
      const T low = is_for_classes(loss) ? 0 : -largest;
      const T high = is_for_classes(loss) ? 1 : largest;
      check(is_for_classes(loss) ? bad_probability : missing_target,
            [&](int i) { return static_cast<int>(weight[i] > 0) & outside(target[i], low, high); });
    }
    if (!has_class_numbers) return;
    check(bad_class, [&](int i) {
      const T number = targets(first + i, step, 0);
      return weight[i] > 0 && (outside(number, 0, layout.targets - 1) || number != std::floor(number));
    });
  }
};

[[noreturn]] void refuse_row(Index flaw, const Rows& rows, const RecordLayout& layout) {
  const Index place = flaw / flaw_kinds;
  const Index lane = place / layout.steps;
  const Index step = place % layout.steps;
  const std::string where =
      concat(rows.recurrent && rows.first_sequence + layout.lanes > 1
                 ? concat("sequence ", rows.first_sequence + lane, ", ")
                 : "",
             "row ", rows.first_row + (rows.recurrent ? step : lane), " (counted from 0)");
  const bool in_weights = flaw % flaw_kinds == bad_weight;
  const std::string values =
      comma_separated((in_weights ? rows.weights : rows.targets).at(0, lane).at(0, step).to_vector<double>());
  const std::array<std::string, flaw_kinds> expected{
      "a finite number, 0 or more", "finite numbers; a weight of 0 leaves a row out", "numbers from 0 to 1",
      concat("a class number from 0 to ", layout.targets - 1)};
  fail(ErrorKind::invalid_argument, in_weights ? "weights, " : "targets, ", where, ": found ", values,
       "; expected ", expected[flaw % flaw_kinds]);
}

template <class Exec, class T>
RecordLayout layout_for(const Rows& rows, int targets) {
  using Tune = Tuning<Exec, T>;
  RecordLayout layout{.lanes = rows.inputs.extent(0),
                      .steps = rows.inputs.extent(1),
                      .inputs = static_cast<int>(rows.inputs.extent(2)),
                      .targets = targets,
                      .recurrent = rows.recurrent};
  const int used = static_cast<int>(std::min<Index>(layout.lanes, Tune::lanes));
  layout.stride = static_cast<int>(round_up(used, Tune::Vec::size));
  // Sequences are not padded to whole vectors, as a single long one would grow several times. The spare lanes
  // of a vector read into the next column, and their results are ignored.
  layout.width = rows.recurrent ? used : layout.stride;
  layout.minibatches = divide_up(layout.lanes, layout.width);
  layout.record =
      Index{layout.inputs + targets} * layout.width + (targets > 0 || rows.recurrent ? layout.stride : 0);
  return layout;
}

template <class T, class Exec>
PackedRows pack_in(const Exec& exec, const Rows& rows, int outputs, Loss loss) {
  constexpr Memory memory = memory_of<Exec>;
  const auto readable = [](const Array& array) {
    if (!array) return array;
    const Array here = array.to(memory).as(dtype_of<T>);
    return std::ranges::min(here.strides()) < 0 ? here.copy() : here;
  };
  const Array inputs = readable(rows.inputs);
  const Array targets = readable(rows.targets);
  const Array weights = readable(rows.weights);
  const RecordLayout layout = layout_for<Exec, T>(rows, outputs);
  const Shape length{layout.minibatches * layout.steps * layout.record};
  const bool has_gaps = rows.recurrent && outputs == 0;
  const bool tracks_range = Tuning<Exec, T>::tracks_range && !rows.recurrent;
  const PackedRows packed{
      layout,
      has_gaps ? Array::zeros(dtype_of<T>, length, memory) : Array::empty(dtype_of<T>, length, memory),
      tracks_range ? Array::empty(dtype_of<T>, Shape{layout.minibatches}, memory) : Array()};
  const auto strided = [&](const Array& array) {
    return view_of<const T, 3, Kokkos::LayoutStride>(exec, array);
  };
  const PackRows<Exec, T> functor{strided(inputs),
                                  strided(targets),
                                  strided(weights),
                                  view_of<T>(exec, packed.records),
                                  view_of<T>(exec, packed.largest_inputs),
                                  layout,
                                  loss};
  const Index items = layout.minibatches * layout.steps * divide_up(layout.stride, functor.share);
  const ProgressScope too_short_to_show(nullptr);
  Index flaw = 0;
  parallel_reduce(exec, "hotloop::neat::pack", items, functor, Kokkos::Min<Index>(flaw),
                  {.nanoseconds = 0.5 * static_cast<double>(layout.record)});
  if (flaw != std::numeric_limits<Index>::max()) refuse_row(flaw, rows, layout);
  return packed;
}

}  // namespace

PackedRows pack(const Executor& executor, const Rows& rows, int outputs, Loss loss) {
  return visit(executor, [&](const auto& exec) {
    return rows.precision() == DType::float32 ? pack_in<float>(exec, rows, outputs, loss)
                                              : pack_in<double>(exec, rows, outputs, loss);
  });
}

}  // namespace hotloop::neat::detail
