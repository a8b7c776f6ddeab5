#pragma once

#include "hotloop/neat/neat.hpp"
#include "reference.hpp"
#include "support/executors.hpp"
#include "synthetic.hpp"

namespace hotloop::neat {

using hotloop::testing::all_executors;
using hotloop::testing::fails_with;

inline Array normal_array(const Shape& shape, unsigned seed = 1) {
  return Array(synthetic::normal_values<double>(shape.product(), seed)).reshape(shape);
}

inline std::vector<double> outputs_of(const Population& population, const Array& inputs,
                                      const Options& options = {},
                                      const Executor& executor = Executor::fastest()) {
  const DType dtype = inputs.dtype() == DType::float32 ? DType::float32 : DType::float64;
  const Array outputs = Array::empty(dtype, output_shape(population, inputs));
  activate(executor, population, inputs, outputs, options);
  return outputs.to_vector<double>();
}

inline std::vector<double> losses_of(const Population& population, const Array& inputs, const Array& targets,
                                     const Options& options = {},
                                     const Executor& executor = Executor::fastest()) {
  std::vector<double> losses(population.size());
  loss(executor, population, inputs, targets, losses, options);
  return losses;
}

/// By the reference, for (rows, inputs) or (sequences, steps, inputs).
inline std::vector<double> expected_outputs(const std::vector<Network>& networks, const Array& inputs) {
  const auto values = inputs.to_vector<double>();
  const Index steps = inputs.extent(inputs.rank() - 2);
  const Index columns = inputs.extent(inputs.rank() - 1);
  std::vector<double> outputs;
  for (const Network& network : networks) {
    for (Index start = 0; start < inputs.size(); start += steps * columns) {
      reference::Evaluator evaluate(network);
      for (Index step = 0; step < steps; ++step) {
        for (const double output : evaluate(std::span(values).subspan(start + step * columns, columns)))
          outputs.push_back(output);
      }
    }
  }
  return outputs;
}

/// Within `tolerance` of max(1, |want|), with NaN and infinities in the same places.
inline ::testing::AssertionResult agree(const std::vector<double>& got, const std::vector<double>& want,
                                        double tolerance) {
  if (got.size() != want.size())
    return ::testing::AssertionFailure() << got.size() << " values, not " << want.size();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (!same && !(std::abs(got[i] - want[i]) / std::max(1.0, std::abs(want[i])) <= tolerance)) {
      return ::testing::AssertionFailure() << "value " << i << " is " << got[i] << ", not " << want[i];
    }
  }
  return ::testing::AssertionSuccess();
}

/// Each output is the input of the same number.
inline Network pass_through(int columns) {
  Network network = synthetic::unconnected(columns, columns);
  for (int j = 0; j < columns; ++j) {
    network.nodes.push_back({.key = j, .activation = Activation::identity});
    network.connections.push_back({-1 - j, j, 1});
  }
  return network;
}

/// Genomes of three inputs and two outputs, with every function, disabled links, orphans and some cycles.
inline std::vector<Network> tangled_genomes(int count, bool recurrent, unsigned seed = 5) {
  std::mt19937 random(seed);
  std::normal_distribution<double> normal(0, 0.6);
  const auto below = [&](int n) { return static_cast<int>(random() % n); };
  // Over many steps, the steep activations would turn rounding into chaos.
  constexpr std::array gentle{Activation::sigmoid, Activation::tanh, Activation::clamped, Activation::hat};
  std::vector<Network> genomes(count, synthetic::unconnected(3, 2));
  for (Network& genome : genomes) {
    genome.recurrent = recurrent;
    const int nodes = 2 + below(8);
    for (int key = 0; key < nodes; ++key) {
      genome.nodes.push_back({key, normal(random), normal(random),
                              recurrent ? gentle[below(4)] : static_cast<Activation>(below(18)),
                              static_cast<Aggregation>(below(2) * below(7))});
      for (int from = -3; from < nodes; ++from) {
        const bool forward = from < 0 || from > key;
        if (below(forward || recurrent ? 2 : 40) == 0)
          genome.connections.push_back({from, key, normal(random), below(6) > 0});
      }
    }
    std::ranges::shuffle(genome.connections, random);
  }
  return genomes;
}

}  // namespace hotloop::neat
