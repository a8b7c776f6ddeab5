#include "hotloop/factorize/detail/trainer.hpp"

#include <cmath>

#include "hotloop/core/progress.hpp"
#include "hotloop/core/random.hpp"

namespace hotloop::factorize::detail {
namespace {

constexpr double largest_probe_share = 0.05;
constexpr double largest_probe = 100'000;

Blocks own_blocks(const Executor& executor, const Schedule& schedule) {
  const Index fewest_rows = std::min(schedule.users.rows(), schedule.items.rows());
  return {schedule.groups,
          {schedule.first_group(), schedule.end_group()},
          schedule.entries.to(executor.memory()),
          schedule.first_entry(),
          Array(schedule.block_begin).to(executor.memory()),
          Array(schedule.block_end).to(executor.memory()),
          slices_per_block(executor, fewest_rows, schedule.groups, schedule.shares[1])};
}

double visits_of(const Groups& side, Index group, Index row) {
  const bool shared = row - side.first_row[group] < side.shared;
  return static_cast<double>(side.ratings_of_row[row]) /
         static_cast<double>(shared ? side.first_row.size() - 1 : 1);
}

/// The largest singular value of unit noise on the rated pairs, once each row and column is divided by the
/// root of its n^(3/4). A penalty of this size lets noise support no factor, whatever the shape of the data.
double noise_edge(const Schedule& schedule) {
  double variance = 1 / static_cast<double>(schedule.block_begin.back());
  double inverse_roots = 0;
  for (const Groups* side : {&schedule.users, &schedule.items}) {
    double sum = 0;
    for (Index group = 0; group < schedule.groups; ++group) {
      for (Index row = side->first_row[group]; row < side->first_row[group + 1]; ++row) {
        const auto ratings = static_cast<double>(side->ratings_of_row[row]);
        sum += visits_of(*side, group, row) / std::sqrt(ratings * std::sqrt(ratings));
      }
    }
    variance *= sum;
    inverse_roots += 1 / std::sqrt(static_cast<double>(side->positions()));
  }
  return std::sqrt(variance) * inverse_roots;
}

std::span<std::byte> bytes_of(const Array& array) {
  return {static_cast<std::byte*>(array.raw()), static_cast<std::size_t>(array.bytes())};
}

/// Rows side by side with their states, as one message.
void pack_rows(const Rows& rows, Index first, const Array& packed) {
  const Index width = rows.factors.extent(1);
  packed.slice(1, 0, width).assign(rows.factors.slice(0, first, first + packed.extent(0)));
  packed.slice(1, width, packed.extent(1)).assign(rows.states.slice(0, first, first + packed.extent(0)));
}

void unpack_rows(const Array& packed, const Rows& rows, Index first) {
  const Index width = rows.factors.extent(1);
  rows.factors.slice(0, first, first + packed.extent(0)).assign(packed.slice(1, 0, width));
  rows.states.slice(0, first, first + packed.extent(0)).assign(packed.slice(1, width, packed.extent(1)));
}

}  // namespace

Trainer::Trainer(const Executor& executor, const Schedule& schedule, const Options& options)
    : executor_(executor),
      schedule_(schedule),
      options_(options),
      width_(padded_rank(executor, options.precision, options.rank)),
      blocks_(own_blocks(executor, schedule)),
      rows_{new_rows(user_side), new_rows(item_side)},
      tuner_({options.rank, options.epochs, options.learning_rate, options.regularization, options.biases,
              noise_edge(schedule)}) {}

Trainer::~Trainer() { executor_.fence(); }

const Groups& Trainer::groups_of(SideIndex side) const {
  return side == user_side ? schedule_.users : schedule_.items;
}

Range Trainer::own_rows(SideIndex side) const {
  return {groups_of(side).first_row[blocks_.own.begin], groups_of(side).first_row[blocks_.own.end]};
}

/// The array on the host, with the parts that other processes hold. Its first axis counts groups, or rows
/// if `first_of_group` is given.
Array Trainer::completed(const Array& array, std::span<const std::int32_t> first_of_group) const {
  executor_.fence();
  Array whole = array.to(Memory::host);
  if (schedule_.shares.size() == 2) return whole;
  std::vector<Index> offsets;
  offsets.reserve(schedule_.shares.size());
  for (const Index group : schedule_.shares) {
    offsets.push_back((first_of_group.empty() ? group : first_of_group[group]) *
                      (whole.bytes() / whole.extent(0)));
  }
  options_.exchange->complete(bytes_of(whole), offsets);
  return whole;
}

Rows Trainer::new_rows(SideIndex side) const {
  const Groups& groups = groups_of(side);
  std::vector<double> counts;
  counts.reserve(2 * groups.ratings_of_row.size());
  for (Index group = 0; group < schedule_.groups; ++group) {
    for (Index row = groups.first_row[group]; row < groups.first_row[group + 1]; ++row) {
      counts.push_back(static_cast<double>(groups.ratings_of_row[row]));
      counts.push_back(visits_of(groups, group, row));
    }
  }
  const Memory memory = executor_.memory();
  Rows rows{Array::empty(options_.precision, {groups.rows(), width_}, memory),
            Array::zeros(options_.precision, {groups.rows(), row_state_size}, memory),
            Array(std::move(counts)).reshape({groups.rows(), 2}).as(options_.precision).to(memory),
            Array(groups.first_row).to(memory)};
  const Array positions = Array(groups.position_of_row).to(memory);
  start_rows(executor_, rows, own_rows(side), positions, options_.rank,
             Random::mix(options_.seed) + side + 1);
  executor_.fence();
  return rows;
}

double Trainer::run_epoch() {
  std::vector<double> padded_weights = tuner_.weights();
  padded_weights.resize(width_);
  const Array weights = Array(padded_weights).as(options_.precision).to(executor_.memory());
  const Array tallies =
      Array::zeros(DType::float64, {schedule_.groups, blocks_.slices, tally_size}, executor_.memory());
  const auto size = static_cast<double>(schedule_.block_begin.back());
  const double probe_share = tuner_.probing() ? std::min(largest_probe_share, largest_probe / size) : 0;

  Task task("epoch", schedule_.groups + 1);
  const auto unobserved = [](const auto& work) {
    const ProgressScope scope(nullptr);
    work();
  };
  unobserved([&] {
    for (const SideIndex side : {user_side, item_side}) {
      set_steps(executor_, rows_[side], own_rows(side), tuner_.pace(side));
    }
  });
  for (int round = 0; round < schedule_.groups; ++round) {
    descend(executor_, blocks_, round, rows_[user_side], rows_[item_side], weights, probe_share, tallies);
    unobserved([&] { pass_items(round); });
    task.advance();
  }

  Tally total;
  unobserved([&] {
    const Array all = completed(tallies);
    for (const Tally& tally : std::span(static_cast<const Tally*>(all.raw()), all.size() / tally_size)) {
      total += tally;
    }
    average_shared(user_side);
    average_shared(item_side);
    const Survey users = survey_side(user_side);
    tuner_.finish_epoch(total, {users, survey_side(item_side)});
  });
  return (total.squared_error + total.probe_squared_error) / (total.trained + total.probed);
}

void Trainer::pass_items(int round) const {
  if (schedule_.shares[1] == schedule_.groups) return;
  const int active = std::min(options_.exchange->size(), schedule_.groups);
  const int process = options_.exchange->rank();
  const auto rows_of = [&](const Array& array, Index group) {
    const auto first = schedule_.items.first_row.begin() + (group + round) % schedule_.groups;
    return array.slice(0, first[0], first[1]);
  };
  executor_.fence();
  for (const Array& array : {rows_[item_side].factors, rows_[item_side].states}) {
    if (process >= active) {
      options_.exchange->pass({}, Exchange::nobody, {}, Exchange::nobody);
      continue;
    }
    const Array outgoing = rows_of(array, blocks_.own.begin).to(Memory::host);
    const Array target = rows_of(array, blocks_.own.end);
    const Array incoming = executor_.is_device() ? Array::empty(target.dtype(), target.shape()) : target;
    options_.exchange->pass(bytes_of(outgoing), (process + active - 1) % active, bytes_of(incoming),
                            (process + 1) % active);
    if (executor_.is_device()) target.assign(incoming);
  }
}

void Trainer::average_shared(SideIndex side) const {
  const Groups& groups = groups_of(side);
  if (groups.shared == 0) return;
  const Shape shape{groups.shared, width_ + row_state_size};
  const Array copies =
      Array::zeros(DType::float64, {schedule_.groups, shape[0], shape[1]}, executor_.memory());
  for (Index group = blocks_.own.begin; group < blocks_.own.end; ++group) {
    pack_rows(rows_[side], groups.first_row[group], copies.at(0, group));
  }
  const Array all = completed(copies);
  std::vector<double> mean(shape.product());
  for (Index group = 0; group < schedule_.groups; ++group) {
    const double* copy = all.at(0, group).data<const double>();
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += copy[i] / schedule_.groups;
  }
  const Array averaged = Array(std::move(mean)).reshape(shape).to(executor_.memory());
  for (Index group = blocks_.own.begin; group < blocks_.own.end; ++group) {
    unpack_rows(averaged, rows_[side], groups.first_row[group]);
  }
}

Survey Trainer::survey_side(SideIndex side) const {
  const Array sums = Array::zeros(DType::float64, {schedule_.groups, width_ + 2}, executor_.memory());
  survey(executor_, rows_[side], blocks_.own, tuner_.pace(side).bias_penalty, sums);
  const Array all = completed(sums);
  Survey total{.energy = std::vector<double>(options_.rank)};
  for (Index group = 0; group < schedule_.groups; ++group) {
    const double* row = all.at(0, group).data<const double>();
    for (int k = 0; k < options_.rank; ++k) total.energy[k] += row[k];
    total.squared_biases += row[width_];
    total.determined_biases += row[width_ + 1];
  }
  return total;
}

void Trainer::collect(SideIndex side, Side& into) const {
  const Groups& groups = groups_of(side);
  const Array factors = completed(rows_[side].factors, groups.first_row);
  const Array states = completed(rows_[side].states, groups.first_row);
  const Index rank = options_.rank;
  into.factors = Array::empty(options_.precision, {groups.positions(), rank});
  into.biases = Array::empty(options_.precision, {groups.positions()});
  // Ratings that are all alike leave the random start nothing to fit.
  const double scale = schedule_.frame.lowest == schedule_.frame.highest ? 0 : schedule_.scale;
  visit_precision(options_.precision, [&]<class T>(T) {
    parallel_tasks("hotloop::factorize::collect", schedule_.groups, [&](Index group) {
      const auto root = static_cast<T>(std::sqrt(scale));
      const T* from = factors.data<const T>();
      const T* biases_from = states.data<const T>();
      T* to = into.factors.data<T>();
      T* biases = into.biases.data<T>();
      const Index first = groups.first_row[group] + (group == 0 ? 0 : groups.shared);
      for (Index row = first; row < groups.first_row[group + 1]; ++row) {
        const Index position = groups.position_of_row[row];
        for (Index k = 0; k < rank; ++k) to[position * rank + k] = from[row * width_ + k] * root;
        biases[position] = static_cast<T>(biases_from[row * row_state_size] * scale);
      }
    });
  });
}

Model Trainer::model() const {
  Model model = schedule_.frame;
  collect(user_side, model.users);
  collect(item_side, model.items);
  model.penalties = tuner_.penalties(schedule_.scale);
  return model;
}

}  // namespace hotloop::factorize::detail
