#pragma once

// A station or two would leave nearly all lanes of a scan empty. So here the lanes are days: their rates are
// found together and then added in order, which gives the bits of the scan. The rate must not need the index.
#include "hotloop/array/scan.hpp"
#include "hotloop/crop/detail/development.hpp"

namespace hotloop::crop::detail {

inline constexpr int most_cells_by_days = 2;

template <class T, class Rate, class Cells = typename Development<T, Rate>::Cells>
struct DaysInLanes;

template <class T, class Rate, class... Cell>
struct DaysInLanes<T, Rate, Types<Cell...>> {
  using Model = Development<T, Rate>;
  using Day = typename Model::Day;
  static constexpr int N = 2 * register_lanes<T>;
  using L = Lanes<T, N>;
  static constexpr int gpu_blocks = 1;
  // The operands after those of the cells.
  enum Place : std::uint8_t { temperatures = sizeof...(Cell), indices, finals, first_days, places };

  hotloop::detail::Layout<places> layout;
  Model model;

  // Null for an output that is not wanted.
  template <class Element>
  [[nodiscard]] Element* address(int place, Index cell) const {
    const hotloop::detail::Operand& operand = layout.operands[place];
    if (operand.data == nullptr) return nullptr;
    return static_cast<Element*>(operand.data) + operand.offset(layout.table, 0, cell);
  }

  template <int Count, std::size_t... Places>
  [[nodiscard]] auto started(Index cell, std::index_sequence<Places...> /*places*/) const {
    typename Model::template State<Count> state;
    model.start(state, Lanes<Cell, Count>(*address<const Cell>(Places, cell))...);
    return state;
  }

  void develop(Index cell) const {
    const Model local = model;  // no store can change a copy, so its members stay in registers
    auto wide = started<N>(cell, std::index_sequence_for<Cell...>());
    auto one = started<1>(cell, std::index_sequence_for<Cell...>());
    const T* const from = address<const T>(temperatures, cell);
    T* const to = address<T>(indices, cell);
    const Index from_stride = layout.operands[temperatures].down.stride;
    const Index to_stride = layout.operands[indices].down.stride;
    const Index steps = layout.table.rows;
    T index = one.index[0];
    for (Index step = 0; step < steps; step += N) {
      const Index count = std::min<Index>(steps - step, N);
      const L temperature = from_stride == 1 ? L::load(from + step, count)
                                             : L::load_strided(from + step * from_stride, from_stride, count);
      const auto days = Lanes<Day, N>::iota() + static_cast<Day>(local.first + step);
      const Mask<T, N> growing = Mask<T, N>::first(count) & (wide.start <= days);
      T sums[N];
      select(growing, local.rates(wide, growing, step, temperature), -T{0}).store(sums);
      HOTLOOP_UNROLL for (T& sum : sums) sum = index += sum;
      if (to != nullptr) {
        for (Index i = 0; i < count; ++i) to[(step + i) * to_stride] = sums[i];
      }
      wide.first_day =
          select(growing & (L::load(sums) >= wide.threshold), min(wide.first_day, days), wide.first_day);
    }
    one.index = index;
    one.first_day = horizontal_min(wide.first_day);
    Lanes<T, 1> final;
    Lanes<std::int32_t, 1> first_day;
    local.finish(one, final, first_day);
    if (T* const result = address<T>(finals, cell)) *result = final[0];
    if (auto* const result = address<std::int32_t>(first_days, cell)) *result = first_day[0];
  }

  void operator()(const HostGroup& /*group*/, Index item) const {
    const hotloop::detail::Tile tile = layout.tiling.tile(layout.table, 0, item);
    for (Index cell = tile.column; cell < tile.column + tile.columns; ++cell) develop(cell);
  }
};

template <class T, class Rate>
void scan_by_days(const Executor& executor, const Development<T, Rate>& model, const ScanArrays& arrays,
                  const ScanOptions& options) {
  using Model = Development<T, Rate>;
  const hotloop::detail::KernelTraits traits{Memory::host, false, most_cells_by_days, 1};
  const auto plan_from = [&](Index start) {
    return hotloop::detail::plan_scan<Model>(traits, arrays, options.axis, start);
  };
  hotloop::detail::run_plans<DaysInLanes<T, Rate>>(HostThreads{executor}, options.label, plan_from, model);
}

}  // namespace hotloop::crop::detail
