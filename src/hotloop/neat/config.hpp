#pragma once

// The settings of neat-python's config file, under the same names.
#include <optional>

#include "hotloop/neat/network.hpp"

namespace hotloop::neat {

enum class Distribution : std::uint8_t { gaussian, uniform };
enum class Statistic : std::uint8_t { max, min, mean, median, median2 };

/// How a bias, a response or a weight starts and mutates.
struct NumberRules {
  double init_mean = 0;
  double init_stdev = 0;
  Distribution init_type = Distribution::gaussian;
  double min_value = -30;
  double max_value = 30;
  double mutate_rate = 0;
  double mutate_power = 0;
  double replace_rate = 0;
};

/// The same for an activation or an aggregation.
template <class Function>
struct FunctionRules {
  std::optional<Function> initial;  ///< Unset for any of the options.
  std::vector<Function> options;
  double mutate_rate = 0;
};

struct EnabledRules {
  std::optional<bool> initial = true;  ///< Unset for either.
  double mutate_rate = 0.01;
  double rate_to_true_add = 0;
  double rate_to_false_add = 0;
};

struct InitialConnection {
  enum Kind : std::uint8_t {
    unconnected,
    fs_neat_nohidden,
    fs_neat_hidden,
    full_nodirect,
    full_direct,
    partial_nodirect,
    partial_direct
  };
  Kind kind = full_direct;
  double fraction = 1;  ///< Of the links, for the two partial kinds.
};

struct Config {
  std::int64_t num_inputs = 1;
  std::int64_t num_outputs = 1;
  std::int64_t num_hidden = 0;
  bool feed_forward = true;
  InitialConnection initial_connection{};

  std::int64_t pop_size = 150;
  Statistic fitness_criterion = Statistic::max;  ///< Of a generation's fitnesses. Higher is always better.
  double fitness_threshold = 0;
  bool no_fitness_termination = false;
  bool reset_on_extinction = false;
  std::optional<std::int64_t> seed{};

  double conn_add_prob = 0.5;
  double conn_delete_prob = 0.2;
  double node_add_prob = 0.2;
  double node_delete_prob = 0.1;
  bool single_structural_mutation = false;
  std::optional<bool> structural_mutation_surer{};  ///< Unset to follow single_structural_mutation.

  NumberRules weight{.init_stdev = 1, .mutate_rate = 0.8, .mutate_power = 0.5, .replace_rate = 0.1};
  NumberRules bias = weight;
  NumberRules response{.init_mean = 1};
  /// It counts in the distance between genomes, though these networks do not use it.
  NumberRules time_constant{.init_mean = 1, .min_value = 0.01, .max_value = 10};
  FunctionRules<Activation> activation{Activation::sigmoid, {Activation::sigmoid}};
  FunctionRules<Aggregation> aggregation{Aggregation::sum, {Aggregation::sum}};
  EnabledRules enabled{};

  double compatibility_disjoint_coefficient = 1;
  double compatibility_weight_coefficient = 0.5;
  double compatibility_threshold = 3;

  Statistic species_fitness_func = Statistic::mean;
  std::int64_t max_stagnation = 15;
  std::int64_t species_elitism = 0;
  std::int64_t elitism = 0;
  double survival_threshold = 0.2;
  std::int64_t min_species_size = 1;

  /// The name of each custom_activation(index). It hides a built-in of that name.
  std::vector<std::string> custom_activations{};
  Pruning pruning = Pruning::keep_orphans;

  [[nodiscard]] std::string_view name_of(Activation function) const;
  [[nodiscard]] std::optional<Activation> activation_named(std::string_view name) const;
};

/// One `name = value` of a config file.
struct Setting {
  std::string section, name, value;
  std::int64_t line = 0;  ///< For messages; 0 if it is not from a file.
};

inline constexpr std::array<std::string_view, 5> config_sections{"NEAT", "DefaultGenome", "DefaultSpeciesSet",
                                                                 "DefaultStagnation", "DefaultReproduction"};

/// Refuses, by name, a setting that is missing, unknown, out of range or not supported. Messages start with
/// `source`.
Config config_of(const std::vector<Setting>& settings, std::vector<std::string> custom_activations = {},
                 std::string_view source = "the config");

/// Every setting, in the order of the sections, as neat-python reads it.
std::vector<Setting> settings_of(const Config& config);

}  // namespace hotloop::neat
