#include "hotloop/factorize/detail/schedule.hpp"

#include <cmath>
#include <set>

#include "hotloop/factorize/detail/descent.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"
#include "reference.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::testing {
namespace {

namespace steps = factorize::detail;

std::span<const steps::Entry<float>> block_of(const steps::Schedule& schedule, Index group, Index round) {
  const auto* entries = static_cast<const steps::Entry<float>*>(schedule.entries.raw());
  const Index block = group * schedule.groups + round;
  return {entries + schedule.block_begin[block], entries + schedule.block_begin[block + 1]};
}

TEST(Schedule, HoldsEveryRatingOnceAndNoRoundSharesARow) {
  for (const int blocks : {1, 2, 5, 16}) {
    const Triples data = Planted{.busy_user = 0.2, .busy_item = 0.1}.draw(5000, blocks);
    const steps::Schedule schedule = steps::make_schedule(data.ratings(), {.blocks = blocks});
    std::multiset<std::pair<Index, Index>> pairs;
    for (int round = 0; round < blocks; ++round) {
      std::vector<int> user_owner(schedule.users.rows(), -1);
      std::vector<int> item_owner(schedule.items.rows(), -1);
      for (int group = 0; group < blocks; ++group) {
        for (const auto& entry : block_of(schedule, group, round)) {
          for (int* owner : {&user_owner[entry.user], &item_owner[entry.item]}) {
            ASSERT_TRUE(*owner == -1 || *owner == group);
            *owner = group;
          }
          pairs.emplace(
              schedule.partial_model.users.ids.integers()[schedule.users.position_of_row[entry.user]],
              schedule.partial_model.items.ids.integers()[schedule.items.position_of_row[entry.item]]);
        }
      }
    }
    std::multiset<std::pair<Index, Index>> expected;
    for (std::size_t i = 0; i < data.users.size(); ++i) expected.emplace(data.users[i], data.items[i]);
    EXPECT_TRUE(pairs == expected);
  }
}

TEST(Schedule, OneUserOrItemWithHalfTheRatingsLeavesTheBlocksEven) {
  constexpr int blocks = 8;
  constexpr Index count = 64000;
  for (const Planted planted : {Planted{3000, 2000, 0.3, 0.5, 0}, Planted{3000, 2000, 0.3, 0, 0.5}}) {
    const Triples data = planted.draw(count);
    const steps::Schedule schedule = steps::make_schedule(data.ratings(), {.blocks = blocks});
    for (int block = 0; block < blocks * blocks; ++block) {
      EXPECT_LT(block_of(schedule, block / blocks, block % blocks).size(), 1.15 * count / blocks / blocks);
    }
  }
}

// One update as the paper writes it. A state is bias, bias step, bias keep, step and shrink.
double plain_update(double value, const std::vector<double>& weights, std::vector<double>& p,
                    std::vector<double>& q, std::vector<double>& user, std::vector<double>& item) {
  const double error = value - user[0] - item[0] - plain_dot(p, q);
  const double pull = std::clamp(error, -3.0, 3.0);
  for (std::size_t k = 0; k < p.size(); ++k) {
    const double old_p = p[k];
    p[k] += user[3] * pull * q[k] - user[4] * weights[k] * old_p;
    q[k] += item[3] * pull * old_p - item[4] * weights[k] * q[k];
  }
  user[0] = user[2] * user[0] + user[1] * error;
  item[0] = item[2] * item[0] + item[1] * error;
  return error * error;
}

Array uniform_array(const Shape& shape, double low, double high, Memory memory) {
  Random random(shape.product());
  std::vector<float> values(shape.product());
  for (float& value : values) value = static_cast<float>(random.uniform(low, high));
  return Array(std::move(values)).reshape(shape).to(memory);
}

template <class Exec>
void expect_a_plain_round(const Exec& exec, const steps::Schedule& schedule) {
  constexpr Memory memory = memory_of<Exec>;
  const int groups = schedule.groups;
  const CallScope call(exec);
  Workspace<Exec> workspace(exec);
  struct Side {
    Array factors, states;
  };
  const auto views_of = [&](const Side& side) {
    using States = ViewOf<Exec, steps::RowState<float>>;
    return steps::FactorRows<Exec, float>{
        view_of<float, 2>(exec, side.factors),
        States(static_cast<steps::RowState<float>*>(side.states.raw()), side.states.extent(0)),
        {},
        {},
        {}};
  };
  for (const Index rank : {1, 16, 32, 40, 64, 128, 256}) {
    const Index width = round_up(rank, steps::span_of<Exec, float>);
    const auto rows_of = [&](Index count) {
      return Side{uniform_array(Shape{count, width}, -0.2, 0.2, memory),
                  uniform_array(Shape{count, 5}, 0, 0.1, memory)};
    };
    const Side users = rows_of(schedule.users.rows());
    const Side items = rows_of(schedule.items.rows());
    const Array weights = uniform_array(Shape{width}, 0.5, 2, memory);
    Matrix p = matrix_of(users.factors);
    Matrix q = matrix_of(items.factors);
    Matrix user_states = matrix_of(users.states);
    Matrix item_states = matrix_of(items.states);
    const steps::Round<Exec, float> round{
        .users = views_of(users),
        .items = views_of(items),
        .entries = workspace.send(steps::entries_in<float>(schedule.entries)),
        .block_begin = workspace.send(schedule.block_begin),
        .block_end = workspace.send(schedule.block_end),
        .weights = view_of<const float>(exec, weights),
        .errors = workspace.template zeros<steps::ErrorSums>(groups),
        .first_entry = 0,
        .first_group = 0,
        .end_group = groups,
        .groups = groups,
        .slices = 1,
        .number = 1};
    steps::descend(exec, round);
    std::vector<steps::ErrorSums> errors(groups);
    workspace.fetch(round.errors, std::span(errors));

    for (int group = 0; group < groups; ++group) {
      double squared = 0;
      for (const auto& [user, item, value] : block_of(schedule, group, 1)) {
        squared += plain_update(value, weights.to_vector<double>(), p[user], q[item], user_states[user],
                                item_states[item]);
      }
      EXPECT_NEAR(errors[group].squared_error, squared, 1e-4 * squared);
    }
    double worst = 0;
    for (const auto& [ours, plain] : {std::pair{users.factors, p},
                                      {items.factors, q},
                                      {users.states, user_states},
                                      {items.states, item_states}}) {
      const Matrix got = matrix_of(ours);
      for (std::size_t i = 0; i < got.size(); ++i) {
        for (std::size_t k = 0; k < got[i].size(); ++k)
          worst = std::max(worst, std::abs(got[i][k] - plain[i][k]));
      }
    }
    EXPECT_LT(worst, 1e-5) << "rank " << rank;
  }
}

TEST(Descent, ARoundEqualsThePlainLoopAtEveryWidth) {
  const Triples data = Planted{40, 30}.draw(900);
  const steps::Schedule schedule = steps::make_schedule(data.ratings(), {.blocks = 3});
  for (const Executor& executor : all_executors())
    visit(executor, [&](const auto& exec) { expect_a_plain_round(exec, schedule); });
}

// A user's own kernel: one step on each pair of factors (p, q), with as many pairs at a time as V holds.
template <class V, class Exec>
void step_in_own_kernel(const Exec& exec, const ViewOf<Exec, float, 2>& pairs) {
  using L = AsLanes<V>;
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Exec>(exec, 0, pairs.extent(1) / L::size), KOKKOS_LAMBDA(int pack) {
        V p = from_lanes<V>(L::load(&pairs(0, pack * L::size)));
        V q = from_lanes<V>(L::load(&pairs(1, pack * L::size)));
        factorize::sgd_step(p, q, 1.5, {.rate = 0.1, .decay = 0.02}, {.rate = 0.3, .decay = 0.05});
        L(p).store(&pairs(0, pack * L::size));
        L(q).store(&pairs(1, pack * L::size));
      });
  exec.fence();
}

TEST(SgdStep, WorksInAUsersKernelOnScalarsAndOnLanes) {
  initialize();
  const Array scalars = uniform_array({2, 32}, -1, 1, memory_of<DeviceExec>);
  const Array lanes = scalars.copy();
  const Matrix before = matrix_of(scalars);
  step_in_own_kernel<float>(DeviceExec(), view_of<float, 2>(DeviceExec(), scalars));
  step_in_own_kernel<Lanes<float, 16>>(DeviceExec(), view_of<float, 2>(DeviceExec(), lanes));
  const Matrix after = matrix_of(scalars);
  EXPECT_EQ(matrix_of(lanes), after);
  for (std::size_t k = 0; k < 32; ++k) {
    EXPECT_NEAR(after[0][k], 0.98 * before[0][k] + 0.15 * before[1][k], 2e-7);
    EXPECT_NEAR(after[1][k], 0.95 * before[1][k] + 0.45 * before[0][k], 2e-7);
  }
}

TEST(Textbook, TilesAndThreadsGiveThePlainLoopsNumbers) {
  for (const auto [rows, columns, rank] : {std::array<Index, 3>{1, 1, 1}, {7, 300, 3}, {270, 261, 9}}) {
    std::vector<double> cells = uniform_array({rows, columns}, -3, 5, Memory::host).to_vector<double>();
    for (double& cell : cells) cell = cell > -2.5 && cell < 1 ? 0 : cell;
    const Array ratings = Array(cells).reshape({rows, columns});
    const Array p = uniform_array({rows, rank}, 0, 1, Memory::host).as(DType::float64);
    const Array q = uniform_array({rank, columns}, 0, 0.9, Memory::host).as(DType::float64);
    Matrix plain_p = matrix_of(p);
    Matrix plain_q = matrix_of(q.transposed());
    const double expected = plain_textbook(matrix_of(ratings), plain_p, plain_q, 3, 0.002, 0.02);
    EXPECT_NEAR(factorize::factorize_dense(Executor::host(), ratings, p, q, {3, 0, 0.002, 0.02}), expected,
                1e-11 * expected);
    EXPECT_NEAR(matrix_of(p).back().back(), plain_p.back().back(), 1e-12);
    EXPECT_NEAR(matrix_of(q.transposed())[0][0], plain_q[0][0], 1e-12);
  }
}

}  // namespace
}  // namespace hotloop::testing
