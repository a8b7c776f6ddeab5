// Items are links on rows. The share of the limit counts one multiply-add a link, and none for activations.
#include "hotloop/neat/neat.hpp"

#include "../../tests/neat/reference.hpp"
#include "../../tests/neat/synthetic.hpp"
#include "support/measure.hpp"

namespace hotloop::perf {
namespace {

constexpr int neat_inputs = 8;

template <class T>
Work neat_work(const neat::Population& population, Index rows) {
  const Index links = population.links() * rows;
  return {
      .items = links, .limit = sizeof(T) == 4 ? Limit::fma_float : Limit::fma_double, .multiply_adds = links};
}

/// Times the mse of sequences of `steps` rows, then checks a few rows of the last network against the
/// reference.
template <class T>
void measure_mse(benchmark::State& state, const std::vector<neat::Network>& networks, Index sequences,
                 Index steps) {
  const neat::Population population(networks);
  const auto x = neat::synthetic::normal_values<T>(sequences * steps * neat_inputs, 1);
  const auto y = neat::synthetic::normal_values<T>(sequences * steps, 2);
  const auto rows_of = [&](const std::vector<T>& values, Index columns) {
    const Array batch = Array(values).reshape({sequences, steps, columns});
    return (population.recurrent() ? batch : batch.at(0, 0)).to(executor().memory());
  };
  const Array inputs = rows_of(x, neat_inputs);
  const Array targets = rows_of(y, 1);
  std::vector<double> losses(networks.size());
  measure(state, neat_work<T>(population, sequences * steps),
          [&] { neat::loss(executor(), population, inputs, targets, losses); });

  const Index few = std::min<Index>(steps, 16);
  std::vector<T> weights(y.size());
  std::fill_n(weights.begin(), few, 1);
  neat::loss(executor(), population, inputs, targets, losses, {.weights = rows_of(weights, 1)});
  neat::reference::Evaluator evaluate(networks.back());
  double expected = 0;
  for (Index row = 0; row < few; ++row) {
    const std::vector<double> values(&x[row * neat_inputs], &x[row * neat_inputs] + neat_inputs);
    expected += std::pow(evaluate(values)[0] - y[row], 2) / static_cast<double>(few);
  }
  check(state, std::abs(losses.back() / expected - 1) < 1e-4, "the loss differs from the reference");
}

template <class T>
void neat_mse(benchmark::State& state) {
  measure_mse<T>(state, neat::synthetic::population(static_cast<int>(state.range(0)), neat_inputs, 21, 80), 1,
                 state.range(1));
}
HOTLOOP_BENCHMARK(neat_mse<float>)->Args({150, 100'000})->Args({150, 333})->Args({1, 2'000'000});
HOTLOOP_BENCHMARK(neat_mse<double>)->Args({150, 100'000});

void neat_all_functions(benchmark::State& state) {
  auto networks = neat::synthetic::population(150, neat_inputs, 21, 80);
  std::size_t turn = 0;
  for (neat::Network& network : networks) {
    for (neat::Node& node : std::span(network.nodes).first(network.nodes.size() - 1)) {
      node.activation = static_cast<neat::Activation>(++turn % neat::activation_names.size());
      node.aggregation = static_cast<neat::Aggregation>(turn % neat::aggregation_names.size());
    }
  }
  measure_mse<float>(state, networks, 1, 100'000);
}
HOTLOOP_BENCHMARK(neat_all_functions);

void neat_giant(benchmark::State& state) {
  measure_mse<float>(state, {neat::synthetic::connected(neat_inputs, 10'000, 40'000)}, 1, 16'384);
}
HOTLOOP_BENCHMARK(neat_giant);

void neat_recurrent(benchmark::State& state) {
  auto networks = neat::synthetic::population(150, neat_inputs, 21, 80);
  for (neat::Network& network : networks) {
    network.recurrent = true;
    network.connections.push_back({0, network.nodes.front().key, 0.5});
  }
  measure_mse<float>(state, networks, state.range(0), state.range(1));
}
HOTLOOP_BENCHMARK(neat_recurrent)->Args({1, 2000})->Args({1000, 100});

void neat_flatten(benchmark::State& state) {
  const auto networks = neat::synthetic::population(150, neat_inputs, 21, 80);
  Index links = 0;
  for (const neat::Network& network : networks) links += std::ssize(network.connections);
  measure(state, {.items = links}, [&] { benchmark::DoNotOptimize(neat::Population(networks)); });
  check(state, neat::Population(networks).links() == links, "links were lost");
}
HOTLOOP_BENCHMARK(neat_flatten);

}  // namespace
}  // namespace hotloop::perf
