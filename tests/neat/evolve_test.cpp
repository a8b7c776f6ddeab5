#include "hotloop/neat/evolve.hpp"

#include <map>

#include "hotloop/io/checkpoint.hpp"
#include "hotloop/io/neat_config.hpp"
#include "hotloop/io/networks.hpp"
#include "support.hpp"

namespace hotloop::neat {
namespace {

Config lively_config(bool feed_forward) {
  return {.num_inputs = 3,
          .num_outputs = 2,
          .num_hidden = 1,
          .feed_forward = feed_forward,
          .pop_size = 60,
          .no_fitness_termination = true,
          .conn_add_prob = 0.9,
          .node_add_prob = 0.5,
          .activation = {std::nullopt, {Activation::tanh, Activation::hat}, 0.1},
          .compatibility_threshold = 4,
          .max_stagnation = 4,
          .species_elitism = 1,
          .elitism = 1};
}

Run evolved(const Config& config, const Executor& executor, const EvolveOptions& options, Run run = {}) {
  evolve(executor, config, loss_fitness(executor, config, normal_array({9, 3}), normal_array({9, 2}, 2)), run,
         options);
  return run;
}

bool has_cycle(std::vector<ConnectionGene> links) {
  const auto leads_nowhere = [](const Connection& link, const std::vector<ConnectionGene>& all) {
    return std::ranges::count(all, link.to, &Connection::from) == 0;
  };
  while (std::erase_if(links, [&, all = links](const Connection& link) { return leads_nowhere(link, all); }) >
         0) {
  }
  return !links.empty();
}

TEST(NeatEvolve, EveryGenerationIsSoundAndElitesKeepTheBest) {
  for (const bool feed_forward : {true, false}) {
    const Config config = lively_config(feed_forward);
    std::map<Index, std::pair<Index, Index>> innovations;
    bool any_cycle = false;
    const auto check = [&](const neat::Run& run) {
      // The reader checks the order of the genes, their ends, and that the species divide the genomes.
      const std::string text = io::checkpoint_text(config, run);
      EXPECT_EQ(io::checkpoint_text(config, io::parse_checkpoint(text, "text", config)), text);
      EXPECT_EQ(std::ssize(run.last.genomes), config.pop_size);
      EXPECT_EQ(run.history.back().best, run.best.fitness);
      for (const Genome& genome : run.last.genomes) {
        any_cycle = any_cycle || has_cycle(genome.connections);
        for (const ConnectionGene& link : genome.connections)
          EXPECT_EQ(innovations.try_emplace(link.innovation, link.ends()).first->second, link.ends());
      }
    };
    Config keeps_the_best = config;
    keeps_the_best.species_fitness_func = Statistic::max;
    const neat::Run run = evolved(keeps_the_best, Executor::fastest(), {12, {.after_scoring = check}});
    EXPECT_GT(run.best.fitness, run.history[0].best);
    EXPECT_EQ(any_cycle, !feed_forward);
  }
}

TEST(NeatEvolve, ThreadsAndStopsChangeNothing) {
  const Config config = lively_config(true);
  const std::string expected = io::checkpoint_text(config, evolved(config, Executor::host(1), {8}));
  neat::Run run;
  int calls = 0;
  const Fitness on_data =
      loss_fitness(Executor::host(), config, normal_array({9, 3}), normal_array({9, 2}, 2));
  const Fitness failing = [&](std::span<const Genome> genomes) {
    require(++calls != 4, "stop");
    return on_data(genomes);
  };
  EXPECT_THAT([&] { evolve(Executor::host(), config, failing, run, {8}); }, fails_with("stop"));
  EXPECT_EQ(run.history.size(), 3);
  EXPECT_EQ(evolve(Executor::host(), config, failing, run, {8}), Ending::generations);
  EXPECT_EQ(io::checkpoint_text(config, run), expected);
}

TEST(NeatEvolve, AnExportKeepsTheBits) {
  for (const bool recurrent : {false, true}) {
    const std::vector<Network> genomes = tangled_genomes(20, recurrent);
    std::string text;
    for (const Network& genome : genomes) text += io::network_text(genome);
    const Array inputs = normal_array({5, 3});
    EXPECT_TRUE(agree(outputs_of(Population(io::parse_networks(text, "text")), inputs),
                      outputs_of(Population(genomes), inputs), 0));
  }
}

TEST(NeatEvolve, DistanceByHand) {
  const Genome a{.nodes = {{{0, 0.5}}, {{3}}}, .connections = {{{-1, 0, 1.0}}, {{3, 0, 1.0}}}};
  const Genome b{.nodes = {{{0, -0.5, 1, Activation::relu}}},
                 .connections = {{{-2, 0}}, {{-1, 0, 3.0, false}}}};
  EXPECT_EQ(distance({}, a, b), (0.5 * (1 + 1) + 1) / 2 + (0.5 * (2 + 1) + 2) / 2);
}

std::string config_with(std::string_view old, std::string_view replacement) {
  std::string text = io::neat_config_text(lively_config(true));
  return text.replace(text.find(old), old.size(), replacement);
}

TEST(NeatConfig, TakesAFileAsPeopleWriteIt) {
  const std::string clean = config_with("", "");
  const std::vector<std::pair<std::string, std::string>> changes{
      {"[NEAT]\n", "\xEF\xBB\xBF; A comment\r\n[Mine]\rwhatever\n\n  [ neat ] \nseed = None\n"},
      {"pop_size = 60", "\tPop_Size:+60   # a comment"},
      {"tanh hat", "\n  tanh,\n  hat"},
      {"feed_forward = True", "feed_forward =\xC2\xA0yes"},
      {"init_type = gaussian", "init_type = Normal"},
      {"[DefaultReproduction]\n",
       "[DefaultReproduction]\nspawn_method = smoothed\ninterspecies_crossover_prob=0\n"}};
  for (const auto& [old, replacement] : changes)
    EXPECT_EQ(io::neat_config_text(io::parse_neat_config(config_with(old, replacement), "text")), clean);
}

TEST(NeatConfig, NamesWhatItRefuses) {
  const std::vector<std::array<std::string, 3>> cases{
      {"pop_size = 60", "pop_size = 6.5", "text, line 2: pop_size is '6.5'; expected a whole number"},
      {"pop_size = 60", "popsize = 60", "line 2: 'popsize' is no setting of [NEAT]"},
      {"pop_size = 60", "", "[NEAT] lacks pop_size"},
      {"pop_size = 60", "pop_size 60", "expected name = value"},
      {"pop_size = 60", "pop_size = 60\npop_size = 70", "line 3: 'pop_size' is set twice"},
      {"pop_size = 60", "pop_size = 99999999", "genes; the limit is"},
      {"conn_add_prob = 0.9", "conn_add_prob = 0,9", "expected a number"},
      {"conn_add_prob = 0.9", "conn_add_prob = nan", "conn_add_prob"},
      {"full_direct", "partial 2", "a fraction from 0 to 1"},
      {"activation_default = random", "activation_default = relu", "not among the activation_options"},
      {"[DefaultGenome]", "[IZGenome]", "no section [DefaultGenome]"},
      {"[NEAT]", "[DEFAULT]\nelitism = 3\n[NEAT]", "no setting of [DEFAULT]"},
      {"survival_threshold", "spawn_method = proportional\nsurvival_threshold", "spawn_method is"}};
  for (const auto& [old, replacement, message] : cases) {
    EXPECT_THAT([text = config_with(old, replacement)] { io::parse_neat_config(text, "text"); },
                fails_with(message));
  }
  Config config;
  config.activation.options.clear();
  neat::Run run;
  EXPECT_THAT([&] { evolve(Executor::host(), config, {}, run); }, fails_with("activation_options"));
}

}  // namespace
}  // namespace hotloop::neat
