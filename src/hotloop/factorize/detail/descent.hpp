#pragma once

// The kernels of training. A row holds the factors of one user or item, padded with zeros to whole spans.
#include <cmath>

#include "hotloop/core/random.hpp"
#include "hotloop/factorize/detail/schedule.hpp"
#include "hotloop/factorize/detail/tuner.hpp"
#include "hotloop/factorize/sgd_step.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::factorize::detail {

/// The factors that a group of threads covers at once: one register of a CPU, or one number for each thread
/// of a warp.
template <class Exec, class T>
inline constexpr int span_of = Target<Exec>::coalescing* Pack<Exec, T, 1>::size;

/// One thread's share of <p, q>, where `p` and `q` point at its first factor in two rows.
template <class Exec, class T>
HOTLOOP_INLINE T partial_dot(const T* p, const T* q, Index width) {
  using Lane = Pack<Exec, T, 1>;
  Lane sum = Lane::load(p) * Lane::load(q);
  for (Index k = span_of<Exec, T>; k < width; k += span_of<Exec, T>)
    sum = fma(Lane::load(p + k), Lane::load(q + k), sum);
  return horizontal_sum(sum);
}

/// A row's bias and its step sizes for this epoch. An update sets bias to bias_keep bias + bias_rate error.
template <class T>
struct RowState {
  T bias, bias_rate, bias_keep, rate, decay;
};

/// The rows of all users, or of all items. The last three members are those of Groups.
template <class Exec, class T>
struct FactorRows {
  ViewOf<Exec, T, 2> factors;
  ViewOf<Exec, RowState<T>> states;
  ViewOf<Exec, const Index> ratings;
  ViewOf<Exec, const double> visits;
  ViewOf<Exec, const std::int32_t> first_row;
};

/// Gives the rows small random factors, which depend only on the seed and on the position of the row's id.
template <class Exec, class T>
void randomize(const Exec& exec, const FactorRows<Exec, T>& rows,
               const ViewOf<Exec, const std::int32_t>& positions, Index rank, std::uint64_t seed) {
  const double reach = 0.15 * std::sqrt(3.0 / static_cast<double>(rank));  // A row is then about 0.15 long.
  const auto randomize_row = KOKKOS_LAMBDA(Index row) {
    Random random(seed, positions(row));
    for (Index k = 0; k < rows.factors.extent_int(1); ++k)
      rows.factors(row, k) = k < rank ? static_cast<T>(random.uniform(-reach, reach)) : 0;
  };
  for_each(exec, "hotloop::factorize::randomize", rows.factors.extent_int(0), randomize_row,
           {.nanoseconds = static_cast<double>(rank)});
}

/// A row that is updated often takes short steps, as under AdaGrad, but with no work for each rating.
template <class Exec, class T>
void set_step_sizes(const Exec& exec, const FactorRows<Exec, T>& rows, const Hyperparameters& now) {
  const auto set_row = KOKKOS_LAMBDA(Index row) {
    constexpr double few_ratings = 80;
    constexpr double largest_bias_rate = 0.4;
    const auto ratings = static_cast<double>(rows.ratings(row));
    const double visits = rows.visits(row);
    const double penalty = now.factor_penalty / std::sqrt(std::sqrt(ratings)) + now.penalty_per_rating;
    // The last term keeps any penalty from shrinking a factor past zero.
    const double rate = now.factor_rate / (std::sqrt(1 + visits / few_ratings) +
                                           now.factor_rate * penalty * now.largest_weight);
    const double gain = std::fmin(now.bias_rate / visits, largest_bias_rate) / (ratings + now.bias_penalty);
    rows.states(row) = {rows.states(row).bias, T(gain * ratings), T(1 - gain * now.bias_penalty), T(rate),
                        T(rate * penalty)};
  };
  for_each(exec, "hotloop::factorize::set_step_sizes", rows.states.extent_int(0), set_row,
           {.nanoseconds = 10});
}

/// What one round of the block schedule works on. The members that Schedule also has are explained there.
template <class Exec, class T>
struct Round {
  FactorRows<Exec, T> users, items;
  ViewOf<Exec, const Entry<T>> entries;
  ViewOf<Exec, const Index> block_begin, block_end;
  ViewOf<Exec, const T> weights;   ///< Multiplies the penalty of each factor.
  ViewOf<Exec, ErrorSums> errors;  ///< One for each slice of each user group. A round adds to them.
  Index first_entry, first_group, end_group, groups;
  Index slices;            ///< A block is cut into this many parts, which run at the same time.
  Index number = 0;        ///< Of the round within its epoch.
  double probe_share = 0;  ///< This share of the entries, at the end of each slice, is only scored.
};

/// A group of threads trains on one slice of a block. If `Spans` is above 0, a row is that many spans long,
/// and stays in registers during its update.
///
/// Only a GPU has several slices to a block. Two of them may meet on a row, and one update then overwrites
/// the other. Descent tolerates that like its own noise (Niu, Recht, Re and Wright, "Hogwild!", 2011).
template <class Exec, class T, int Spans>
struct Descend {
  using Lane = Pack<Exec, T, 1>;

  Round<Exec, T> round;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Round<Exec, T> r = round;  // No store can change a copy, so its members stay in registers.
    const Index block = (r.first_group + task / r.slices) * r.groups + r.number;
    const Index length = r.block_end(block) - r.block_begin(block);
    const Index begin = r.block_begin(block) + length * (task % r.slices) / r.slices;
    const Index end = r.block_begin(block) + length * (task % r.slices + 1) / r.slices;
    const Index probed = share_between(begin, end, r.probe_share);
    const Index width = Spans > 0 ? Spans * span_of<Exec, T> : r.users.factors.extent_int(1);
    const int mine = group.rank() * Lane::size;
    const Index ahead = width <= 32 ? 48 : 24;  // The user rows of a large set come from main memory.

    ErrorSums sums{.trained = static_cast<double>(end - begin - probed),
                   .probed = static_cast<double>(probed)};
    const Index last = end - r.first_entry;
    Index i = begin - r.first_entry;
    for (; i < last - probed; ++i) {
      if (i + ahead < last) {
        const Index user = r.entries(i + ahead).user;
        for (Index k = 0; k < width; k += 64 / sizeof(T)) prefetch(&r.users.factors(user, k));
        prefetch(&r.users.states(user));
      }
      const Entry<T> entry = r.entries(i);
      const RowState<T> user = r.users.states(entry.user);
      const RowState<T> item = r.items.states(entry.item);
      T* const p = &r.users.factors(entry.user, mine);
      T* const q = &r.items.factors(entry.item, mine);
      const T error = entry.value - user.bias - item.bias - group.sum(partial_dot<Exec>(p, q, width));
      update(p, q, &r.weights(mine), user, item, error, width);
      if (group.rank() == 0) {
        r.users.states(entry.user).bias = user.bias * user.bias_keep + user.bias_rate * error;
        r.items.states(entry.item).bias = item.bias * item.bias_keep + item.bias_rate * error;
      }
      group.barrier();
      sums.squared_error += error * error;
    }
    for (; i < last; ++i) {
      const auto [user, item, value] = r.entries(i);
      const T dot =
          group.sum(partial_dot<Exec>(&r.users.factors(user, mine), &r.items.factors(item, mine), width));
      const T error = value - r.users.states(user).bias - r.items.states(item).bias - dot;
      sums.probe_squared_error += error * error;
      sums.probe_error_times_dot += error * dot;
      sums.probe_squared_dot += dot * dot;
    }
    if (group.rank() == 0) r.errors(r.first_group * r.slices + task) += sums;
  }

  HOTLOOP_INLINE static void update(T* __restrict__ p, T* __restrict__ q, const T* __restrict__ weights,
                                    const RowState<T> user, const RowState<T> item, T error, Index width) {
    // The error is clipped, or one wild rating could start a chain of ever larger errors.
    constexpr T largest_error = 3;
    const Lane clipped = min(max(Lane(error), -largest_error), largest_error);
    for (Index k = 0; k < width; k += span_of<Exec, T>) {
      Lane p_k = Lane::load(p + k);
      Lane q_k = Lane::load(q + k);
      const Lane weight = Lane::load(weights + k);
      sgd_step(p_k, q_k, clipped, {user.rate, weight * user.decay}, {item.rate, weight * item.decay});
      p_k.store(p + k);
      q_k.store(q + k);
    }
  }
};

/// Runs a round with the kernel that is compiled for the length of its rows, if there is one.
template <int Spans = 8, class Exec, class T>
void descend(const Exec& exec, const Round<Exec, T>& round) {
  const Index width = round.weights.extent_int(0);
  if constexpr (Spans > 0) {
    if (sizeof(T) > 4 || width != Index{Spans} * span_of<Exec, T>) return descend<Spans / 2>(exec, round);
  }
  const Index tasks = (round.end_group - round.first_group) * round.slices;
  const Index work = static_cast<Index>(round.entries.size()) * (2 + width / 16);
  for_each_group(exec, "hotloop::factorize::descend", tasks, Descend < Exec, T,
                 sizeof(T) == 4 ? Spans : 0 > {round},
                 {.nanoseconds = static_cast<double>(work) / static_cast<double>(tasks * round.groups + 1),
                  .gpu_threads = Target<Exec>::coalescing});
}

/// Writes a row of `sums` for each group from `first_group` on: its share of the energy of each factor, and
/// then of the two other members of FactorSums. The copies of a shared row together count as one row.
template <class Exec, class T>
void sum_factors(const Exec& exec, const FactorRows<Exec, T>& rows, Index first_group, Index end_group,
                 double bias_penalty, const ViewOf<Exec, double, 2>& sums) {
  constexpr int lanes = Pack<Exec, T, 1>::size;
  const Index per_group = rows.factors.extent_int(1) / lanes + 1;  // The last item takes the biases.
  const auto sum_columns = KOKKOS_LAMBDA(Index item) {
    const Index group = first_group + item / per_group;
    const Index k = item % per_group * lanes;
    const bool takes_biases = k == rows.factors.extent_int(1);
    Lanes<T, lanes> energy = 0;
    for (Index row = rows.first_row(group); row < rows.first_row(group + 1); ++row) {
      const auto n = static_cast<T>(rows.ratings(row));
      const auto visits = static_cast<T>(rows.visits(row));
      if (takes_biases) {
        sums(group, k) += visits / n * rows.states(row).bias * rows.states(row).bias;
        sums(group, k + 1) += visits / (n + bias_penalty);
      } else {
        const auto factor = Lanes<T, lanes>::load(&rows.factors(row, k));
        energy = fma(factor * factor, visits / std::sqrt(std::sqrt(n)), energy);
      }
    }
    if (!takes_biases) cast<double>(energy).store(&sums(group, k));
  };
  for_each(exec, "hotloop::factorize::sum_factors", (end_group - first_group) * per_group, sum_columns,
           {.nanoseconds = 4.0 * rows.factors.extent_int(0) / sums.extent_int(0)});
}

}  // namespace hotloop::factorize::detail
