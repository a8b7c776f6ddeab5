#include "hotloop/factorize/detail/descent.hpp"

#include <cmath>

#include "hotloop/simd/lane_shuffles.hpp"

#include "hotloop/core/random.hpp"
#include "hotloop/factorize/detail/dispatch.hpp"

namespace hotloop::factorize::detail {
namespace {

/// The factors that a group of threads covers at once: one register of a CPU, or one scalar of each thread
/// of a warp.
template <class Exec, class T>
constexpr int span_of = Target<Exec>::template lanes<T>* Target<Exec>::coalescing;

template <class T>
HOTLOOP_INLINE T three_quarter_power(T x) {
  return std::sqrt(x * std::sqrt(x));
}

template <class Exec, class T>
struct RowViews {
  RowViews(const Exec& exec, const Rows& rows)
      : factors(view_of<T, 2>(exec, rows.factors)),
        counts(view_of<const T, 2>(exec, rows.counts)),
        states(static_cast<RowState<T>*>(rows.states.raw()), rows.states.extent(0)) {}

  ViewOf<Exec, T, 2> factors;
  ViewOf<Exec, const T, 2> counts;
  ViewOf<Exec, RowState<T>> states;
};

template <class Exec, class T>
struct StartRows {
  RowViews<Exec, T> rows;
  ViewOf<Exec, const std::int32_t> position_of_row;
  Index first, rank;
  std::uint64_t seed;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    constexpr double length = 0.15;
    const Index row = first + item;
    const double reach = length * std::sqrt(3.0 / static_cast<double>(rank));
    Random random(seed, position_of_row(row));
    for (Index k = 0; k < static_cast<Index>(rows.factors.extent(1)); ++k) {
      rows.factors(row, k) = k < rank ? static_cast<T>(random.uniform(-reach, reach)) : 0;
    }
    rows.states(row).bias = 0;
  }
};

/// A row that is updated often takes short steps, as under AdaGrad, but at no cost for each rating.
template <class Exec, class T>
struct SetSteps {
  RowViews<Exec, T> rows;
  Index first;
  Pace pace;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    constexpr double few_ratings = 80;
    constexpr double largest_bias_step = 0.4;
    const double ratings = rows.counts(first + item, 0);
    const double visits = rows.counts(first + item, 1);
    RowState<T>& state = rows.states(first + item);

    const double penalty = pace.factor_penalty / std::sqrt(std::sqrt(ratings)) + pace.penalty_per_rating;
    // The last term keeps any penalty from shrinking a factor past zero.
    const double step = pace.factor_step / (std::sqrt(1 + visits / few_ratings) +
                                            pace.factor_step * penalty * pace.largest_weight);
    state.step = static_cast<T>(step);
    state.shrink = static_cast<T>(step * penalty);

    const double bias_gain =
        std::fmin(pace.bias_step / visits, largest_bias_step) / (ratings + pace.bias_penalty);
    state.bias_step = static_cast<T>(bias_gain * ratings);
    state.bias_keep = static_cast<T>(1 - bias_gain * pace.bias_penalty);
  }
};

/// With `Spans` above 0 the padded rank is that many spans, and a row stays in registers during its update.
///
/// On a GPU the slices of a block run at once and may meet on a row. One update then overwrites another,
/// which descent tolerates as it does its own noise (Niu, Recht, Re and Wright, "Hogwild!", 2011).
template <class Exec, class T, int Spans>
struct Descend {
  using Lane = Pack<Exec, T, 1>;
  static constexpr int span = span_of<Exec, T>;

  RowViews<Exec, T> users, items;
  ViewOf<Exec, const Entry<T>> entries;
  ViewOf<Exec, const Index> block_begin, block_end;
  ViewOf<Exec, const T> weights;
  ViewOf<Exec, double, 3> tallies;
  Index first_entry, first_group, groups, round, slices;
  double probe_share;

  HOTLOOP_INLINE static T partial_dot(const T* p, const T* q, Index width) {
    Lane sum = Lane::load(p) * Lane::load(q);
    for (Index k = span; k < width; k += span) sum = fma(Lane::load(p + k), Lane::load(q + k), sum);
    return horizontal_sum(sum);
  }

  HOTLOOP_INLINE static void update(T* __restrict__ p, T* __restrict__ q, const T* __restrict__ weight,
                                    const RowState<T> user, const RowState<T> item, T error, Index width) {
    // One wild rating must not throw its rows so far that the errors feed on each other.
    constexpr T largest_error = 3;
    const Lane pull = min(max(Lane(error), -largest_error), largest_error);
    const Lane user_pull = pull * user.step;
    const Lane item_pull = pull * item.step;
    for (Index k = 0; k < width; k += span) {
      const Lane p_k = Lane::load(p + k);
      const Lane q_k = Lane::load(q + k);
      const Lane minus_weight = -Lane::load(weight + k);
      fma(user_pull, q_k, p_k * fma(minus_weight, user.shrink, 1)).store(p + k);
      fma(item_pull, p_k, q_k * fma(minus_weight, item.shrink, 1)).store(q + k);
    }
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Index user_group = first_group + task / slices;
    const Index slice = task % slices;
    const Index block = user_group * groups + round;
    const Index length = block_end(block) - block_begin(block);
    const Index begin = block_begin(block) + length * slice / slices;
    const Index end = block_begin(block) + length * (slice + 1) / slices;
    const Index probed = static_cast<Index>(static_cast<double>(end) * probe_share) -
                         static_cast<Index>(static_cast<double>(begin) * probe_share);

    const Index width = Spans > 0 ? Index{Spans} * span : static_cast<Index>(users.factors.extent(1));
    const int mine = group.rank() * Lane::size;
    T* const all_p = users.factors.data() + mine;
    T* const all_q = items.factors.data() + mine;
    const T* const weight = weights.data() + mine;
    RowState<T>* const user_states = users.states.data();
    RowState<T>* const item_states = items.states.data();
    const Entry<T>* next = entries.data() + (begin - first_entry);
    const Entry<T>* const last = entries.data() + (end - first_entry);

    // Far enough to hide main memory, where the user rows of a large set lie.
    const Index ahead = width <= 32 ? 48 : 24;
    Tally tally{.trained = static_cast<double>(end - begin - probed), .probed = static_cast<double>(probed)};
    for (const Entry<T>* const probe = last - probed; next < probe; ++next) {
      if (last - next > ahead) {
        const Index user = next[ahead].user;
        for (Index k = 0; k < width; k += 64 / sizeof(T)) prefetch(all_p + user * width + k);
        prefetch(user_states + user);
      }
      const Entry<T> entry = *next;
      const RowState<T> user = user_states[entry.user];
      const RowState<T> item = item_states[entry.item];
      T* const p = all_p + entry.user * width;
      T* const q = all_q + entry.item * width;
      const T error = entry.value - user.bias - item.bias - group.sum(partial_dot(p, q, width));
      update(p, q, weight, user, item, error, width);
      if (group.rank() == 0) {
        user_states[entry.user].bias = user.bias * user.bias_keep + user.bias_step * error;
        item_states[entry.item].bias = item.bias * item.bias_keep + item.bias_step * error;
      }
      group.barrier();
      tally.squared_error += error * error;
    }
    for (; next < last; ++next) {
      const T dot = group.sum(partial_dot(all_p + next->user * width, all_q + next->item * width, width));
      const T error = next->value - user_states[next->user].bias - item_states[next->item].bias - dot;
      tally.probe_squared_error += error * error;
      tally.probe_alignment += error * dot;
      tally.probe_energy += dot * dot;
    }
    if (group.rank() == 0) *reinterpret_cast<Tally*>(&tallies(user_group, slice, 0)) += tally;
  }
};

/// One item for each group and each register's worth of factors, and one more for the group's biases.
template <class Exec, class T>
struct SurveyRows {
  using Lane = Pack<Exec, T, 1>;

  RowViews<Exec, T> rows;
  ViewOf<Exec, const std::int32_t> first_row;
  ViewOf<Exec, double, 2> sums;
  Index first_group, items_per_group;
  double bias_penalty;

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const Index group = first_group + item / items_per_group;
    const Index k = item % items_per_group * Lane::size;
    if (k < static_cast<Index>(rows.factors.extent(1))) {
      Lane energy = 0;
      for (Index row = first_row(group); row < first_row(group + 1); ++row) {
        const Lane factor = Lane::load(&rows.factors(row, k));
        energy = fma(factor * factor, three_quarter_power(rows.counts(row, 0)) * share(row), energy);
      }
      cast<double>(energy).store(&sums(group, k));
      return;
    }
    double squared = 0;
    double determined = 0;
    for (Index row = first_row(group); row < first_row(group + 1); ++row) {
      squared += share(row) * rows.states(row).bias * rows.states(row).bias;
      determined += rows.counts(row, 1) / (rows.counts(row, 0) + bias_penalty);
    }
    sums(group, k) = squared;
    sums(group, k + 1) = determined;
  }

  /// The copies of a shared row count as one.
  [[nodiscard]] HOTLOOP_INLINE T share(Index row) const { return rows.counts(row, 1) / rows.counts(row, 0); }
};

template <int Spans, class T, class Exec>
void launch_round(const Exec& exec, const Blocks& blocks, int round, const Rows& users, const Rows& items,
                  const Array& weights, double probe_share, const Array& tallies) {
  const Index entries = blocks.entries.size() / Index{sizeof(Entry<T>)};
  const Index tasks = blocks.own.size() * blocks.slices;
  const Descend<Exec, T, Spans> functor{
      {exec, users},
      {exec, items},
      ViewOf<Exec, const Entry<T>>(static_cast<const Entry<T>*>(blocks.entries.raw()), entries),
      view_of<const Index>(exec, blocks.begin),
      view_of<const Index>(exec, blocks.end),
      view_of<const T>(exec, weights),
      view_of<double, 3>(exec, tallies),
      blocks.first_entry,
      blocks.own.begin,
      blocks.groups,
      round,
      blocks.slices,
      probe_share};
  const Index each = entries * (2 + weights.size() / 16) / std::max<Index>(tasks * blocks.groups, 1);
  for_each_group(exec, "hotloop::factorize::descend", tasks, functor,
                 {.nanoseconds = static_cast<double>(each), .gpu_threads = Target<Exec>::coalescing});
}

}  // namespace

Index padded_rank(const Executor& executor, DType precision, Index rank) {
  return visit_typed(executor, precision,
                     [&]<class Exec, class T>(const Exec&, T) { return round_up(rank, span_of<Exec, T>); });
}

Index slices_per_block(const Executor& executor, Index rows, Index groups, Index own_groups) {
  if (!executor.is_device()) return 1;
  // Enough warps to fill the device, but fewer than rows, or most updates would be overwritten.
  const Index warps = executor.concurrency() / Target<DeviceExec>::coalescing;
  return std::max<Index>(std::min(warps / own_groups, rows / groups / 4), 1);
}

void start_rows(const Executor& executor, const Rows& rows, Range range, const Array& position_of_row,
                Index rank, std::uint64_t seed) {
  visit_typed(executor, rows.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    const auto positions = view_of<const std::int32_t>(exec, position_of_row);
    for_each(exec, "hotloop::factorize::start", range.size(),
             StartRows<Exec, T>{{exec, rows}, positions, range.begin, rank, seed},
             {.nanoseconds = static_cast<double>(rank)});
  });
}

void set_steps(const Executor& executor, const Rows& rows, Range range, const Pace& pace) {
  visit_typed(executor, rows.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    for_each(exec, "hotloop::factorize::set_steps", range.size(),
             SetSteps<Exec, T>{{exec, rows}, range.begin, pace}, {.nanoseconds = 10});
  });
}

void descend(const Executor& executor, const Blocks& blocks, int round, const Rows& users, const Rows& items,
             const Array& weights, double probe_share, const Array& tallies) {
  visit_typed(executor, weights.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    auto launch = launch_round<0, T, Exec>;
    if constexpr (std::is_same_v<T, float>) {
      switch (weights.size() / span_of<Exec, T>) {
        case 1: launch = launch_round<1, T, Exec>; break;
        case 2: launch = launch_round<2, T, Exec>; break;
        case 4: launch = launch_round<4, T, Exec>; break;
        case 8: launch = launch_round<8, T, Exec>; break;
        default: break;
      }
    }
    launch(exec, blocks, round, users, items, weights, probe_share, tallies);
  });
}

void survey(const Executor& executor, const Rows& rows, Range groups, double bias_penalty,
            const Array& sums) {
  visit_typed(executor, rows.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    const Index items_per_group = rows.factors.extent(1) / Pack<Exec, T, 1>::size + 1;
    const Index rows_per_group = rows.factors.extent(0) / sums.extent(0);
    for_each(exec, "hotloop::factorize::survey", groups.size() * items_per_group,
             SurveyRows<Exec, T>{{exec, rows},
                                 view_of<const std::int32_t>(exec, rows.first_row),
                                 view_of<double, 2>(exec, sums),
                                 groups.begin,
                                 items_per_group,
                                 bias_penalty},
             {.nanoseconds = 4.0 * static_cast<double>(rows_per_group)});
  });
}

}  // namespace hotloop::factorize::detail
