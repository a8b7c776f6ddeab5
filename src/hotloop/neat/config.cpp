#include "hotloop/neat/config.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::neat {
namespace {

constexpr std::array<std::string_view, 2> distribution_names{"gaussian", "uniform"};
constexpr std::array<std::string_view, 5> statistic_names{"max", "min", "mean", "median", "median2"};
constexpr std::array<std::string_view, 7> connection_names{
    "unconnected", "fs_neat_nohidden", "fs_neat_hidden", "full_nodirect",
    "full_direct", "partial_nodirect", "partial_direct"};

/// What neat-python 2.1 added, with the value that changes nothing. An empty one stands for any.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> later_settings{
    {{"compatibility_excess_coefficient", "auto"},
     {"compatibility_include_node_genes", "true"},
     {"compatibility_enable_penalty", "1.0"},
     {"target_num_species", "none"},
     {"threshold_adjust_rate", ""},
     {"threshold_min", ""},
     {"threshold_max", ""},
     {"fitness_sharing", "normalized"},
     {"spawn_method", "smoothed"},
     {"interspecies_crossover_prob", "0.0"}}};

struct Demands {
  bool is_required = true;
  double least = -1e100;  // Sums of a few such numbers stay finite.
  double most = 1e100;
  const char* unset = "random";  ///< The word for an empty std::optional.
};

/// Calls visit(section, name, member, demands) for each setting.
template <class AnyConfig, class Visit>
void for_each_setting(AnyConfig& c, const Visit& visit) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr Demands optional{.is_required = false};
  std::string_view section;
  const auto item = [&](const std::string& name, auto& member, const Demands& demands = {}) {
    visit(section, name, member, demands);
  };
  const auto number = [&](const std::string& name, auto& rules, bool is_required = true) {
    item(name + "_init_mean", rules.init_mean, {is_required});
    item(name + "_init_stdev", rules.init_stdev, {is_required});
    item(name + "_init_type", rules.init_type, optional);
    item(name + "_min_value", rules.min_value, {is_required, -infinity});
    item(name + "_max_value", rules.max_value, {is_required, std::max(rules.min_value, -1e100), infinity});
    item(name + "_mutate_rate", rules.mutate_rate, {is_required});
    item(name + "_mutate_power", rules.mutate_power, {is_required});
    item(name + "_replace_rate", rules.replace_rate, {is_required});
  };
  const auto function = [&](const std::string& name, auto& rules) {
    item(name + "_default", rules.initial, optional);
    item(name + "_options", rules.options);
    item(name + "_mutate_rate", rules.mutate_rate);
  };

  section = config_sections[0];
  item("pop_size", c.pop_size, {true, 1, 1e8});
  item("fitness_criterion", c.fitness_criterion);
  item("fitness_threshold", c.fitness_threshold, {true, -infinity, infinity});
  item("no_fitness_termination", c.no_fitness_termination, optional);
  item("reset_on_extinction", c.reset_on_extinction);
  item("seed", c.seed, {.is_required = false, .unset = "none"});

  section = config_sections[1];
  item("num_inputs", c.num_inputs, {true, 1, 1e7});
  item("num_outputs", c.num_outputs, {true, 1, 1e7});
  item("num_hidden", c.num_hidden, {true, 0, 1e7});
  item("feed_forward", c.feed_forward);
  item("initial_connection", c.initial_connection, optional);
  item("conn_add_prob", c.conn_add_prob);
  item("conn_delete_prob", c.conn_delete_prob);
  item("node_add_prob", c.node_add_prob);
  item("node_delete_prob", c.node_delete_prob);
  item("single_structural_mutation", c.single_structural_mutation, optional);
  item("structural_mutation_surer", c.structural_mutation_surer, {.is_required = false, .unset = "default"});
  number("weight", c.weight);
  number("bias", c.bias);
  number("response", c.response);
  number("time_constant", c.time_constant, false);
  function("activation", c.activation);
  function("aggregation", c.aggregation);
  item("enabled_default", c.enabled.initial);
  item("enabled_mutate_rate", c.enabled.mutate_rate);
  item("enabled_rate_to_true_add", c.enabled.rate_to_true_add, optional);
  item("enabled_rate_to_false_add", c.enabled.rate_to_false_add, optional);
  item("compatibility_disjoint_coefficient", c.compatibility_disjoint_coefficient, {true, 0});
  item("compatibility_weight_coefficient", c.compatibility_weight_coefficient, {true, 0});

  section = config_sections[2];
  item("compatibility_threshold", c.compatibility_threshold, {true, -infinity, infinity});

  section = config_sections[3];
  item("species_fitness_func", c.species_fitness_func, optional);
  item("max_stagnation", c.max_stagnation, {false, 0});
  item("species_elitism", c.species_elitism, {false, 0});

  section = config_sections[4];
  item("elitism", c.elitism, {false, 0, 1e8});
  item("survival_threshold", c.survival_threshold, {false, 0});
  item("min_species_size", c.min_species_size, {false, c.elitism > 0 ? 0.0 : 1.0, 1e8});
}

template <class Names>
std::optional<std::size_t> position_in(const Names& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(" \t,", at)) != std::string_view::npos;) {
    words.push_back(text.substr(at, text.find_first_of(" \t,", at) - at));
    at += words.back().size();
  }
  return words;
}

template <class T>
std::optional<T> number_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool is_partial(InitialConnection::Kind kind) { return kind >= InitialConnection::partial_nodirect; }

/// Turns the text of a value into a member of a Config, and back. `read` throws what it expected.
struct ValueText {
  const Config& config;
  const Demands& demands;

  template <class T>
  requires std::is_arithmetic_v<T>
  void read(std::string_view text, T& value) const {
    const std::optional<T> number = number_in<T>(text);
    require(number.has_value(), std::is_integral_v<T> ? "a whole number" : "a number, such as 0.5");
    value = number.value();
    require(static_cast<double>(value) >= demands.least, demands.least, " or more");
    require(static_cast<double>(value) <= demands.most, demands.most, " or less");
  }
  static void read(std::string_view text, bool& value) {
    constexpr std::array<std::string_view, 8> words{"false", "true", "no", "yes", "off", "on", "0", "1"};
    const auto position = position_in(words, io::ascii_lower(text));
    require(position.has_value(), "True or False");
    value = position.value() % 2 == 1;
  }
  static void read(std::string_view text, Distribution& value) {
    const std::string name = io::ascii_lower(text);
    const bool is_normal =
        name.find("gauss") != std::string::npos || name.find("normal") != std::string::npos;
    value = is_normal ? Distribution::gaussian : named<Distribution>(distribution_names, name);
  }
  static void read(std::string_view text, Statistic& value) {
    value = named<Statistic>(statistic_names, text);
  }
  static void read(std::string_view text, Aggregation& value) {
    value = named<Aggregation>(aggregation_names, text);
  }
  void read(std::string_view text, Activation& value) const {
    const auto function = config.activation_named(text);
    value = function ? *function : named<Activation>(activation_names, text);
  }
  static void read(std::string_view text, InitialConnection& value) {
    const std::vector<std::string_view> words = words_of(text);
    std::string name = words.empty() ? "" : io::ascii_lower(words[0]);
    if (name == "full" || name == "partial") name += "_nodirect";
    if (name == "fs_neat") name += "_nohidden";
    value.kind = named<InitialConnection::Kind>(connection_names, name);
    if (!is_partial(value.kind)) return require(words.size() == 1, "nothing after ", name);
    value.fraction = words.size() == 2 ? number_in<double>(words[1]).value_or(-1) : -1;
    require(value.fraction >= 0 && value.fraction <= 1, "a fraction from 0 to 1 after ", name);
  }
  template <class T>
  void read(std::string_view text, std::optional<T>& value) const {
    const std::string word = io::ascii_lower(text);
    word == demands.unset || word == "none" ? value.reset() : read(text, value.emplace());
  }
  template <class T>
  void read(std::string_view text, std::vector<T>& values) const {
    values.clear();
    for (const std::string_view word : words_of(text)) read(word, values.emplace_back());
    require(!values.empty(), "one name or more");
  }

  template <class T>
  requires std::is_arithmetic_v<T>
  static std::string of(T value) { return io::number_text(value); }
  static std::string of(bool value) { return value ? "True" : "False"; }
  static std::string of(Distribution value) { return name_at(distribution_names, value); }
  static std::string of(Statistic value) { return name_at(statistic_names, value); }
  static std::string of(Aggregation value) { return name_at(aggregation_names, value); }
  [[nodiscard]] std::string of(Activation value) const { return std::string(config.name_of(value)); }
  static std::string of(const InitialConnection& value) {
    return name_at(connection_names, value.kind) + (is_partial(value.kind) ? " " + of(value.fraction) : "");
  }
  template <class T>
  [[nodiscard]] std::string of(const std::optional<T>& value) const {
    return value ? of(*value) : demands.unset;
  }
  template <class T>
  [[nodiscard]] std::string of(const std::vector<T>& values) const {
    std::string text;
    for (const T& value : values) text.append(text.empty() ? "" : " ").append(of(value));
    return text;
  }

 private:
  template <class Enum, class Names>
  static Enum named(const Names& names, std::string_view name) {
    const auto position = position_in(names, io::ascii_lower(name));
    if (!position) fail(ErrorKind::invalid_argument, "one of ", comma_separated(names));
    return static_cast<Enum>(*position);
  }
  template <class Names, class Enum>
  static std::string name_at(const Names& names, Enum value) {
    return std::string(names.at(static_cast<std::size_t>(value)));
  }
};

template <class... Parts>
[[noreturn]] void refuse_setting(std::string_view source, const Setting& setting, const Parts&... parts) {
  fail(ErrorKind::invalid_argument, source, setting.line > 0 ? concat(", line ", setting.line) : "", ": ",
       parts...);
}

void refuse_unless_harmless(std::string_view source, const Setting& setting) {
  const auto* const later = std::ranges::find_if(
      later_settings, [&](const auto& name_and_value) { return name_and_value.first == setting.name; });
  if (later == later_settings.end())
    refuse_setting(source, setting, io::quoted_text(setting.name), " is no setting of [", setting.section,
                   "]");
  const auto number = number_in<double>(setting.value);
  if (later->second.empty() || later->second == io::ascii_lower(setting.value) ||
      (number && number == number_in<double>(later->second)))
    return;
  refuse_setting(source, setting, setting.name, " is ", io::quoted_text(setting.value),
                 ", but evolution follows neat-python 2.0, where it is always ", later->second);
}

void check_together(const Config& config, std::string_view source) {
  const auto check_default = [&](const auto& rules, const char* name) {
    require(!rules.initial || std::ranges::count(rules.options, *rules.initial) > 0, source, ": ", name,
            "_default is not among the ", name, "_options");
  };
  check_default(config.activation, "activation");
  check_default(config.aggregation, "aggregation");
  require(config.fitness_criterion <= Statistic::mean, source,
          ": fitness_criterion must be max, min or mean");
  require(std::max(config.min_species_size, config.elitism) <= config.pop_size, source, ": pop_size is ",
          config.pop_size, ", which is less than elitism or min_species_size");
  constexpr double most_genes = 2e8;
  const std::int64_t nodes = config.num_outputs + config.num_hidden;
  const std::int64_t sources =
      config.initial_connection.kind < InitialConnection::full_nodirect ? 1 : config.num_inputs;
  const double genes = static_cast<double>(config.pop_size) *
                       static_cast<double>(nodes + sources * nodes + config.num_hidden * config.num_outputs);
  require(genes <= most_genes, source, ": pop_size, num_inputs, num_hidden and num_outputs make ", genes,
          " genes; the limit is ", most_genes);
}

}  // namespace

std::string_view Config::name_of(Activation function) const {
  const auto number = static_cast<std::size_t>(function);
  if (number < activation_names.size()) return activation_names[number];
  const std::size_t index = number - activation_names.size();
  require(index < custom_activations.size(), "custom_activations has no name for activation ", index);
  return custom_activations[index];
}

std::optional<Activation> Config::activation_named(std::string_view name) const {
  if (const auto index = position_in(custom_activations, name))
    return custom_activation(static_cast<int>(*index));
  if (const auto number = position_in(activation_names, name)) return static_cast<Activation>(*number);
  return {};
}

Config config_of(const std::vector<Setting>& settings, std::vector<std::string> custom_activations,
                 std::string_view source) {
  std::map<std::pair<std::string, std::string>, const Setting*> unread;
  for (const Setting& setting : settings) {
    if (!unread.try_emplace({setting.section, setting.name}, &setting).second)
      refuse_setting(source, setting, io::quoted_text(setting.name), " is set twice");
  }
  // neat-python's default for single_structural_mutation is the text "false", which Python takes for true.
  Config config{.initial_connection = {InitialConnection::unconnected},
                .single_structural_mutation = true,
                .custom_activations = std::move(custom_activations)};
  config.activation.initial.reset();
  config.aggregation.initial.reset();
  std::string missing;
  for_each_setting(
      config, [&](std::string_view section, const std::string& name, auto& member, const Demands& demands) {
        const auto found = unread.extract({std::string(section), name});
        if (!found) {
          if (demands.is_required && missing.empty()) missing = concat("[", section, "] lacks ", name);
          return;
        }
        const Setting& setting = *found.mapped();
        try {
          ValueText{config, demands}.read(setting.value, member);
        } catch (const Error& expected) {
          refuse_setting(source, setting, name, " is ", io::quoted_text(setting.value), "; expected ",
                         expected.what());
        }
      });
  // A misspelt setting is also a missing one, and its line says more.
  for (const auto& entry : unread) refuse_unless_harmless(source, *entry.second);
  require(missing.empty(), source, ": ", missing);
  check_together(config, source);
  return config;
}

std::vector<Setting> settings_of(const Config& config) {
  std::vector<Setting> settings;
  for_each_setting(config, [&](std::string_view section, const std::string& name, const auto& member,
                               const Demands& demands) {
    settings.push_back({std::string(section), name, ValueText{config, demands}.of(member)});
  });
  return settings;
}

}  // namespace hotloop::neat
