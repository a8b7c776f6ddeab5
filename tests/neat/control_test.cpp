#include "homing.hpp"
#include "support.hpp"

namespace hotloop::neat {

TEST(NeatControl, StepsHaveTheBitsOfActivate) {
  constexpr Index networks = 7, steps = 3;
  for (const Executor& executor : all_executors()) {
    for (const bool recurrent : {false, true}) {
      const std::vector<Network> genomes = tangled_genomes(networks, recurrent);
      const Population population(genomes);
      for (const auto& [rows, dtype] : {std::pair<Index, DType>{1, DType::float64}, {19, DType::float32}}) {
        const Array seen = normal_array({networks, rows, steps, 3}).as(dtype);
        const Array actions = Array::empty(dtype, {networks, rows, steps, 2});
        const Array state = recurrent ? Array::zeros(DType::float64, {population.nodes(), rows}) : Array();
        for (Index i = 0; i < steps; ++i)
          step(executor, population, seen.at(2, i), actions.at(2, i), {.state = state});
        for (Index n = 0; n < networks; ++n) {
          const Array own = recurrent ? seen.at(0, n) : seen.at(0, n).reshape({rows * steps, 3});
          EXPECT_TRUE(agree(actions.at(0, n).to_vector<double>(),
                            outputs_of(Population({genomes[n]}), own, {}, executor), 0));
        }
      }
    }
  }
}

double homing_reward(const Network& network, std::array<double, 2> state, Index steps) {
  reference::Evaluator evaluate(network);
  double total = 0;
  for (bool is_over = false; !is_over && steps-- > 0;) {
    std::array<double, 3> seen{};
    double reward = 0;
    Homing().observe(state.data(), seen.data());
    is_over = Homing().step(state.data(), evaluate(seen).data(), reward);
    total += reward;
  }
  return total;
}

TEST(NeatControl, EpisodesAreThoseOfAPlainLoop) {
  const Environment environment = environment_of(Homing());
  for (const Executor& executor : all_executors()) {
    for (const bool recurrent : {false, true}) {
      const std::vector<Network> genomes = tangled_genomes(13, recurrent);
      for (const Index episodes : {1, 3, 21}) {
        const Array starts = normal_array({episodes, 2});
        const std::vector<double> first = starts.to_vector<double>();
        std::vector<double> expected;
        for (const Network& genome : genomes) {
          for (Index i = 0; i < episodes; ++i)
            expected.push_back(homing_reward(genome, {first[2 * i], first[2 * i + 1]}, 6));
        }
        const Array rewards = Array::empty(DType::float64, {13, episodes});
        play(executor, Population(genomes), environment, starts, rewards, {.steps = 6});
        EXPECT_TRUE(agree(rewards.to_vector<double>(), expected, 1e-9));
      }
    }
  }
}

TEST(NeatControl, EvolutionTakesAnEnvironment) {
  const Config config{.num_inputs = 3,
                      .num_outputs = 2,
                      .pop_size = 40,
                      .fitness_threshold = 15,
                      .activation = {Activation::tanh, {Activation::tanh}}};
  const Array starts = Array(std::vector{0.9, 0.0, -0.9, 0.1}).reshape({2, 2});
  const Executor executor = Executor::fastest();
  neat::Run run;
  const Environment environment = environment_of(Homing());
  EXPECT_EQ(evolve(executor, config, reward_fitness(executor, config, environment, starts, {20}), run),
            Ending::solved);
  const Network best = network_of(config, run.best);
  EXPECT_NEAR(run.best.fitness,
              (homing_reward(best, {0.9, 0}, 20) + homing_reward(best, {-0.9, 0.1}, 20)) / 2, 1e-6);
  EXPECT_THAT([&] { play(executor, Population({pass_through(3)}), environment, starts, starts); },
              fails_with("3 observations and 2 actions"));
}

}  // namespace hotloop::neat
