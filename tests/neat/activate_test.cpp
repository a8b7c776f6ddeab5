#include "hotloop/neat/detail/program.hpp"
#include "support.hpp"

namespace hotloop::neat {
namespace {

Network one_node(Aggregation aggregation, int inputs, Activation activation = Activation::identity) {
  Network network = synthetic::unconnected(inputs, 1);
  network.nodes = {{0, 0, 1, activation, aggregation}};
  for (int j = 0; j < inputs; ++j) network.connections.push_back({-1 - j, 0, 1});
  return network;
}

double one_output(const Network& network, const std::vector<double>& row) {
  return outputs_of(Population({network}), Array(row).with_new_axis(0))[0];
}

TEST(NeatActivate, AHandWorkedNetwork) {
  Network network = synthetic::unconnected(2, 1);
  network.nodes = {{0, 0.5, 2, Activation::identity, Aggregation::product}, {7, -1, 1, Activation::relu}};
  network.connections = {{-1, 7, 3}, {-2, 7, 1}, {7, 0, 0.5}, {-2, 0, -1}, {-1, 0, 9, false}};
  // relu(-1 + 3 + 4) = 6, then 0.5 + 2 * (3 * -4).
  EXPECT_EQ(one_output(network, {1, 4}), -23.5);
  EXPECT_EQ(expected_outputs({network}, Array(std::vector{1.0, 4.0}).with_new_axis(0))[0], -23.5);
}

TEST(NeatActivate, APopulationWithoutAnyLink) {
  Network network = synthetic::unconnected(1, 1);
  network.nodes = {{.key = 0}};
  EXPECT_EQ(one_output(network, {3}), 0.5);
}

TEST(NeatActivate, RandomGenomesMatchTheReference) {
  const auto genomes = tangled_genomes(120, false);
  const Array inputs = normal_array({141, 3});
  for (const Executor& executor : all_executors()) {
    EXPECT_TRUE(agree(outputs_of(Population(genomes), inputs, {}, executor),
                      expected_outputs(genomes, inputs), 1e-11));
  }
}

TEST(NeatActivate, AnyNumberOfRowsInBothPrecisions) {
  const auto networks = synthetic::population(2, 3, 6, 14);
  for (const Index rows : {0, 1, 17, 129, 257, 2049}) {
    const Array inputs = normal_array({rows, 3});
    const auto expected = expected_outputs(networks, inputs);
    EXPECT_TRUE(agree(outputs_of(Population(networks), inputs), expected, 1e-14)) << rows;
    EXPECT_TRUE(agree(outputs_of(Population(networks), inputs.as(DType::float32)), expected, 1e-5)) << rows;
  }
}

TEST(NeatActivate, LayoutAndPositionChangeNoBit) {
  const Population population(tangled_genomes(5, false));
  const Array inputs = normal_array({300, 3});
  const auto expected = outputs_of(population, inputs);
  EXPECT_EQ(outputs_of(population, inputs.transposed().copy().transposed()), expected);

  const Array reversed(inputs.data<double>() + inputs.size() - 3, DType::float64, {300, 3}, {-3, 1});
  const Array outputs = Array::empty(DType::float64, {5, 300, 2});
  activate(Executor::fastest(), population, reversed,
           Array(outputs.data<double>() + 598, DType::float64, {5, 300, 2}, {600, -2, 1}));
  EXPECT_EQ(outputs.to_vector<double>(), expected);
}

TEST(NeatActivate, EachInputArrivesHoweverManyThereAre) {
  for (int columns = 1; columns < 20; ++columns) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const Array inputs = normal_array({539, columns + 1}).as(dtype).slice(1, 0, columns);
      EXPECT_EQ(outputs_of(Population({pass_through(columns)}), inputs), inputs.to_vector<double>())
          << columns;
    }
  }
}

TEST(NeatActivate, AnOutlierChangesNoOtherRow) {
  const auto networks = synthetic::population(3, 3, 6, 14);
  const Array inputs = normal_array({600, 3});
  const auto before = outputs_of(Population(networks), inputs);
  for (const double outlier : {40.0, -1e3, 1e300, double{INFINITY}, double{NAN}}) {
    *inputs.data<double>() = outlier;
    auto after = outputs_of(Population(networks), inputs);
    EXPECT_TRUE(
        agree({after[0], after[600], after[1200]}, expected_outputs(networks, inputs.slice(0, 0, 1)), 1e-13));
    for (const int row : {0, 600, 1200}) after[row] = before[row];
    EXPECT_EQ(after, before);
  }
}

TEST(NeatActivate, TermsThatCancelLeaveNothingForInv) {
  Network network = one_node(Aggregation::sum, 2, Activation::inv);
  network.connections = {{-1, 0, 0.3}, {-2, 0, -0.3}};
  EXPECT_EQ(one_output(network, {0.7, 0.7}), 0);
}

TEST(NeatActivate, NaNAndTiesGoAsInPython) {
  EXPECT_EQ(one_output(one_node(Aggregation::sum, 1, Activation::tanh), {-NAN}), 1);
  EXPECT_EQ(one_output(one_node(Aggregation::sum, 1, Activation::sigmoid), {NAN}), 1);
  EXPECT_EQ(one_output(one_node(Aggregation::max, 3), {1, NAN, 2}), 2);
  EXPECT_TRUE(std::isnan(one_output(one_node(Aggregation::min, 3), {NAN, 1, 2})));
  EXPECT_EQ(one_output(one_node(Aggregation::maxabs, 3), {1, -2, 2}), -2);
  EXPECT_EQ(one_output(one_node(Aggregation::median, 3), {NAN, 2, 1}), 1);
}

TEST(NeatActivate, MediansOfEveryLength) {
  for (int n = 1; n <= 40; ++n) {
    const std::vector networks{one_node(Aggregation::median, n)};
    const Array inputs = normal_array({70, n});
    EXPECT_EQ(outputs_of(Population(networks), inputs), expected_outputs(networks, inputs)) << n;
  }
}

TEST(NeatActivate, EachReleaseHasItsRuleForOrphans) {
  Network genome = one_node(Aggregation::sum, 1);
  genome.nodes.push_back({.key = 5, .bias = 10, .activation = Activation::identity});
  genome.connections.push_back({5, 0, 1});
  for (const auto& [rule, expected] :
       {std::pair(Pruning::keep_orphans, 13), std::pair(Pruning::drop_orphans, 3),
        std::pair(Pruning::spread_orphans, 0)}) {
    genome.pruning = rule;
    EXPECT_EQ(one_output(genome, {3}), expected);
  }
}

TEST(NeatActivate, AGiantGenomeAmongSmallOnes) {
  auto networks = synthetic::population(2, 4, 5, 12);
  networks.insert(networks.begin() + 1, synthetic::connected(4, 10'000, 30'000));
  const Array inputs = normal_array({2, 4});
  for (const Executor& executor : all_executors()) {
    EXPECT_TRUE(agree(outputs_of(Population(networks), inputs, {}, executor),
                      expected_outputs(networks, inputs), 1e-11));
  }
}

TEST(NeatActivate, ALongChainLivesInOneSlot) {
  constexpr int length = 20'000;
  Network chain = synthetic::unconnected(1, 1);
  for (int key = 0; key < length; ++key) {
    chain.nodes.push_back({.key = key, .bias = 1, .activation = Activation::identity});
    chain.connections.push_back({key + 1 < length ? key + 1 : -1, key, 1});
  }
  EXPECT_EQ(Population({chain}).program().routines[0].slots, 1);
  EXPECT_EQ(one_output(chain, {0.5}), length + 0.5);
}

TEST(NeatRecurrent, SequencesAndBatchesMatchTheReference) {
  const auto genomes = tangled_genomes(6, true);
  for (const Shape& shape : {Shape{30, 3}, Shape{3, 9, 3}, Shape{270, 4, 3}}) {
    const Array inputs = normal_array(shape);
    const auto expected = expected_outputs(genomes, inputs);
    for (const Executor& executor : all_executors()) {
      EXPECT_TRUE(agree(outputs_of(Population(genomes), inputs, {}, executor), expected, 1e-11)) << shape;
      EXPECT_TRUE(
          agree(outputs_of(Population(genomes), inputs.as(DType::float32), {}, executor), expected, 1e-3))
          << shape;
    }
  }
}

TEST(NeatRecurrent, ASequenceAloneHasTheBitsThatItHasInABatch) {
  auto genomes = tangled_genomes(40, false);
  genomes.push_back(synthetic::population(1, 3, 40, 100)[0]);
  genomes.back().output_keys.push_back(1);
  for (Network& genome : genomes) genome.recurrent = true;
  const Population population(genomes);
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array inputs = normal_array({2, 12, 3}).as(dtype);
    const Array batch = Array(outputs_of(population, inputs)).reshape({41, 2, 12, 2});
    EXPECT_TRUE(agree(outputs_of(population, inputs.at(0, 1)), batch.at(1, 1).to_vector<double>(), 0));
  }
}

// The sizes straddle those up to which a step's values are looked up in two registers, in four, and in
// memory.
TEST(NeatRecurrent, ALoneSequenceOfAnyWidthHasItsLossAndKeepsItsState) {
  std::vector<Network> genomes;
  for (int nodes = 1; nodes < 70; ++nodes) {
    Network& genome = genomes.emplace_back(synthetic::connected(3, nodes, 3 * nodes, nodes));
    genome.recurrent = true;
    genome.connections.push_back({0, genome.nodes.front().key, 0.1});
    for (Node& node : genome.nodes)
      node.activation = std::array{Activation::tanh, Activation::tanh, Activation::relu,
                                   Activation::hat}[node.key % (1 + nodes % 4)];
  }
  const Population population(genomes);
  constexpr Index steps = 150;
  const Array targets = normal_array({steps}, 2);
  const auto wanted = targets.to_vector<double>();
  for (const Executor& executor : all_executors()) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const Array inputs = normal_array({2, steps, 3}).as(dtype);
      const Array sequence = inputs.at(0, 0);
      const Array batch =
          Array(outputs_of(population, inputs, {}, executor)).reshape({69, 2, steps}).at(1, 0);
      const Options kept{.state = Array::zeros(dtype, {population.nodes(), 1})};
      EXPECT_EQ(outputs_of(population, sequence.slice(0, 0, 7), kept, executor),
                batch.slice(1, 0, 7).to_vector<double>());
      EXPECT_EQ(outputs_of(population, sequence.slice(0, 7, steps), kept, executor),
                batch.slice(1, 7, steps).to_vector<double>());

      const auto outputs = batch.to_vector<double>();
      std::vector<double> errors(genomes.size());
      for (std::size_t i = 0; i < outputs.size(); ++i)
        errors[i / steps] += std::pow(outputs[i] - wanted[i % steps], 2) / steps;
      EXPECT_TRUE(agree(losses_of(population, sequence, targets, {}, executor), errors,
                        dtype == DType::float32 ? 1e-5 : 1e-13));
    }
  }
}

TEST(NeatRecurrent, StateIsKeptBetweenCallsAndReset) {
  const Population population(tangled_genomes(4, true));
  const Array inputs = normal_array({2, 2101, 3});
  const Array whole = Array(outputs_of(population, inputs)).reshape({4, 2, 2101, 2});
  const Options options{.state = Array::zeros(DType::float64, {population.nodes(), 2})};
  const auto first = outputs_of(population, inputs.slice(1, 0, 101), options);
  EXPECT_EQ(first, whole.slice(2, 0, 101).to_vector<double>());
  EXPECT_EQ(outputs_of(population, inputs.slice(1, 101, 2101), options),
            whole.slice(2, 101, 2101).to_vector<double>());
  options.state.assign(Array::scalar(0.0));
  EXPECT_EQ(outputs_of(population, inputs.slice(1, 0, 101), options), first);
  EXPECT_THAT([&] { outputs_of(population, inputs.at(0, 0), options); }, fails_with("(nodes, sequences)"));
}

TEST(NeatPopulation, ErrorsNameTheNetworkAndTheField) {
  const auto refusal = [](const std::function<void(Network&)>& spoil) {
    return [spoil] {
      std::vector networks(2, pass_through(2));
      networks[1].name = "second";
      spoil(networks[1]);
      outputs_of(Population(networks), normal_array({1, 2}));
    };
  };
  EXPECT_THAT(refusal([](Network& n) {
                n.connections.push_back({9, 0, 1});
              }),
              fails_with("network 1 (second): key 9 is used but is not in nodes"));
  EXPECT_THAT(refusal([](Network& n) {
                n.connections.push_back({0, -1, 1});
              }),
              fails_with("connections: 0 -> -1: 'to' is an input"));
  EXPECT_THAT(refusal([](Network& n) { n.nodes.push_back({.key = 1}); }),
              fails_with("nodes: key 1 is used twice"));
  EXPECT_THAT(refusal([](Network& n) { n.input_keys.push_back(-3); }),
              fails_with("has 3 input_keys, but network 0 has 2"));
  EXPECT_THAT(refusal([](Network& n) { n.recurrent = true; }),
              fails_with("is recurrent, but network 0 is feed-forward"));
  EXPECT_THAT(refusal([](Network& n) { n.nodes[0].activation = custom_activation(0); }),
              fails_with("custom activation 0"));
  EXPECT_THAT(
      [] {
        outputs_of(Population({pass_through(2)}), normal_array({4, 3}));
      },
      fails_with("inputs have 3 columns, but network 0 has 2 input_keys"));
}

}  // namespace
}  // namespace hotloop::neat
