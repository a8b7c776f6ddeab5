#pragma once

#include "hotloop/array/reductions.hpp"
#include "hotloop/factorize/detail/descent.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"

namespace hotloop::factorize::detail {

/// The factors during training, and this process's part in updating them.
///
/// Each process owns a range of user groups throughout. Between epochs it holds the item groups with the same
/// numbers, and after each round it passes its first item group to the process before it.
template <class Exec, class T>
class Trainer {
 public:
  Trainer(const Exec& exec, const Schedule& schedule, const Options& options)
      : exec_(exec),
        schedule_(schedule),
        options_(options),
        rank_(rank_of(options)),
        memory_(exec),
        tuner_(options, schedule),
        round_{.users = new_rows(user_side),
               .items = new_rows(item_side),
               .entries = memory_.send(entries_in<T>(schedule.entries)),
               .block_begin = memory_.send(schedule.block_begin),
               .block_end = memory_.send(schedule.block_end),
               .weights = {},
               .errors = {},
               .first_entry = schedule.first_entry(),
               .first_group = schedule.first_group(),
               .end_group = schedule.end_group(),
               .groups = schedule.groups,
               .slices = slices_per_block()} {}

  /// Returns the mean squared error of the epoch, in standard units.
  double run_epoch() {
    std::vector<T> weights(tuner_.weights().begin(), tuner_.weights().end());
    weights.resize(width());
    Workspace<Exec> memory(exec_);
    round_.weights = memory.send(weights);
    round_.errors = memory.template zeros<ErrorSums>(round_.groups * round_.slices);
    round_.probe_share = tuner_.probe_share();

    Task task("epoch", round_.groups + 1);
    const auto unobserved = [](const auto& short_work) {
      const ProgressScope scope(nullptr);
      short_work();
    };
    for (const SideIndex side : both_sides)
      unobserved([&] { set_step_sizes(exec_, rows(side), tuner_.hyperparameters(side)); });
    for (round_.number = 0; round_.number < round_.groups; ++round_.number) {
      descend(exec_, round_);
      unobserved([&] { pass_items(); });
      task.advance();
    }

    const ProgressScope too_short_to_show(nullptr);
    ErrorSums errors;
    const Array by_slice = completed(table_of<double>(round_.errors, round_.groups));
    constexpr Index members = sizeof(ErrorSums) / sizeof(double);
    reduce(current_executor(Memory::host), Reduction::sum,
           by_slice.reshape(Shape{by_slice.size() / members, members}),
           Array(reinterpret_cast<double*>(&errors), Shape{members}), {.axes = Shape{0}});
    for (const SideIndex side : both_sides) average_shared_rows(side);
    tuner_.finish_epoch(errors, {factor_sums(user_side), factor_sums(item_side)});
    return (errors.squared_error + errors.probe_squared_error) / (errors.trained + errors.probed);
  }

  /// The model as it stands, on the host and in the units of the ratings.
  [[nodiscard]] Model model() const {
    Model model = schedule_.partial_model;
    collect(user_side, model.users);
    collect(item_side, model.items);
    model.penalties = tuner_.penalties(schedule_.scale);
    return model;
  }

 private:
  static constexpr std::array both_sides{user_side, item_side};

  [[nodiscard]] Index width() const { return round_up(rank_, span_of<Exec, T>); }
  [[nodiscard]] const Groups& groups(SideIndex side) const {
    return side == user_side ? schedule_.users : schedule_.items;
  }
  [[nodiscard]] const FactorRows<Exec, T>& rows(SideIndex side) const {
    return side == user_side ? round_.users : round_.items;
  }

  /// A GPU needs enough warps to fill it, but fewer than a block has rows, or most updates would be lost.
  [[nodiscard]] Index slices_per_block() const {
    const Index warps = exec_.concurrency() / Target<Exec>::coalescing / schedule_.shares[1];
    const Index rows = std::min(schedule_.users.rows(), schedule_.items.rows()) / schedule_.groups;
    return tuned<Exec, Index>(1, std::max<Index>(std::min(warps, rows / 4), 1));
  }

  FactorRows<Exec, T> new_rows(SideIndex side) {
    const Groups& of = groups(side);
    const FactorRows<Exec, T> rows{
        ViewOf<Exec, T, 2>(memory_.template empty<T>(of.rows() * width()).data(), of.rows(), width()),
        memory_.template zeros<RowState<T>>(of.rows()), memory_.send(of.ratings_of_row),
        memory_.send(of.visits_of_row), memory_.send(of.first_row)};
    randomize(exec_, rows, memory_.send(of.position_of_row), rank_, Random::mix(options_.seed) + side + 1);
    return rows;
  }

  /// The numbers in a View of structs, as an array with that many rows.
  template <class Number, class Structs>
  static Array table_of(const Structs& structs, Index rows) {
    const auto columns = static_cast<Index>(structs.size() * sizeof(*structs.data()) / sizeof(Number)) / rows;
    return {structs.data(), dtype_of<Number>, Shape{rows, columns}, Shape{columns, 1}, memory_of<Exec>};
  }

  /// The factors and the states of a side.
  [[nodiscard]] std::array<Array, 2> tables(SideIndex side) const {
    return {rows(side).factors, table_of<T>(rows(side).states, groups(side).rows())};
  }

  static std::span<std::byte> bytes_of(const Array& array) {
    return {static_cast<std::byte*>(array.raw()), static_cast<std::size_t>(array.bytes())};
  }

  /// The array on the host, with the parts that other processes hold filled in. Its first axis counts
  /// groups, or rows if `first_row` says where each group starts.
  [[nodiscard]] Array completed(const Array& array, std::span<const std::int32_t> first_row = {}) const {
    Array whole = array.to(Memory::host);
    std::vector<Index> offsets = schedule_.shares;
    for (Index& at : offsets)
      at = (first_row.empty() ? at : first_row[at]) * (whole.bytes() / whole.extent(0));
    schedule_.processes.complete(bytes_of(whole), offsets);
    return whole;
  }

  void pass_items() const {
    if (schedule_.shares[1] == schedule_.groups) return;
    Exchange& exchange = *options_.exchange;
    const int active = std::min(exchange.size(), schedule_.groups);
    const int process = exchange.rank();
    for (const Array& table : tables(item_side)) {
      const auto items_met_by = [&](Index user_group) {
        const auto first = schedule_.items.first_row.begin() + (user_group + round_.number) % round_.groups;
        return table.slice(0, first[0], first[1]);
      };
      if (process >= active) {
        exchange.pass({}, Exchange::nobody, {}, Exchange::nobody);
        continue;
      }
      const Array incoming = Array::empty(dtype_of<T>, items_met_by(round_.end_group).shape());
      exchange.pass(bytes_of(items_met_by(round_.first_group).to(Memory::host)),
                    (process + active - 1) % active, bytes_of(incoming), (process + 1) % active);
      items_met_by(round_.end_group).assign(incoming);
    }
  }

  void average_shared_rows(SideIndex side) const {
    const Groups& of = groups(side);
    if (of.shared == 0) return;
    for (const Array& table : tables(side)) {
      const auto copy_in = [&](Index group) {
        return table.slice(0, of.first_row[group], of.first_row[group] + of.shared);
      };
      const Array copies =
          Array::zeros(dtype_of<T>, Shape{round_.groups, of.shared, table.extent(1)}, table.memory());
      for (Index group = round_.first_group; group < round_.end_group; ++group)
        copies.at(0, group).assign(copy_in(group));
      const Array average =
          mean(current_executor(Memory::host), completed(copies), {.axes = Shape{0}}).to(table.memory());
      for (Index group = round_.first_group; group < round_.end_group; ++group)
        copy_in(group).assign(average);
    }
  }

  [[nodiscard]] FactorSums factor_sums(SideIndex side) const {
    const Array by_group = Array::zeros(DType::float64, Shape{round_.groups, width() + 2}, memory_of<Exec>);
    sum_factors(exec_, rows(side), round_.first_group, round_.end_group,
                tuner_.hyperparameters(side).bias_penalty, view_of<double, 2>(exec_, by_group));
    const Array total = sum(current_executor(Memory::host), completed(by_group), {.axes = Shape{0}});
    const auto sums = total.span<const double>();
    return {{sums.begin(), sums.begin() + rank_}, sums[width()], sums[width() + 1]};
  }

  /// Puts the rows in the order of the ids, and back into the units of the ratings.
  void collect(SideIndex side, Side& into) const {
    const Groups& of = groups(side);
    const Array factors = completed(tables(side)[0], of.first_row);
    const Array states = completed(tables(side)[1], of.first_row);
    into.factors = Array::empty(dtype_of<T>, Shape{of.positions(), rank_});
    into.biases = Array::empty(dtype_of<T>, Shape{of.positions()});
    const double scale = schedule_.scale;
    parallel_tasks("hotloop::factorize::collect", schedule_.groups, [&](Index group) {
      const auto root = static_cast<T>(std::sqrt(scale));
      const auto from = view_of<const T, 2>(HostExec(), factors);
      const auto to = view_of<T, 2>(HostExec(), into.factors);
      const auto biases_from = view_of<const T, 2>(HostExec(), states);
      const auto biases = view_of<T>(HostExec(), into.biases);
      for (Index row = of.first_row[group] + (group == 0 ? 0 : of.shared); row < of.first_row[group + 1];
           ++row) {
        const Index position = of.position_of_row[row];
        for (Index k = 0; k < rank_; ++k) to(position, k) = from(row, k) * root;
        biases(position) = static_cast<T>(biases_from(row, 0) * scale);
      }
    });
  }

  Exec exec_;
  const Schedule& schedule_;
  const Options& options_;
  Index rank_;
  Workspace<Exec> memory_;
  Tuner tuner_;
  Round<Exec, T> round_;
};

}  // namespace hotloop::factorize::detail
