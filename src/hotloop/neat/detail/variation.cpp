#include "hotloop/neat/detail/variation.hpp"

#include <algorithm>
#include <cmath>

namespace hotloop::neat::detail {
namespace {

using Ends = std::pair<std::int64_t, std::int64_t>;

/// Changes one genome, by the rules of a config.
class Breeder {
 public:
  Breeder(const Config& config, Genome& genome, std::int64_t first_new_node, Random& random)
      : config_(config),
        nodes_(genome.nodes),
        links_(genome.connections),
        next_node_(first_new_node),
        random_(random) {}

  void start() {
    for (std::int64_t key = 0; key < config_.num_outputs; ++key) create_node(key);
    for (std::int64_t i = 0; i < config_.num_hidden; ++i) create_node(next_node_++);
    std::vector<Ends> all = first_links();
    std::ranges::sort(all);
    links_.reserve(all.size());
    for (const Ends& ends : all) links_.push_back(new_link(ends));
  }

  /// The genome is a copy of the fitter parent. Genes that both have take each attribute from either.
  void cross(const Genome& other) {
    std::uint64_t coins = 0;
    const auto inherit = [&](auto& own, const auto& others) {
      own = ((coins >>= 1U) & 1U) != 0 ? others : own;
    };
    for_each_match(links_, other.connections, [&](ConnectionGene& gene, const ConnectionGene& match) {
      if (gene.innovation != match.innovation) return;
      const bool stays_disabled = !(gene.enabled && match.enabled) && happens(0.75);
      coins = random_.bits();
      inherit(gene.weight, match.weight);
      inherit(gene.enabled, match.enabled);
      gene.enabled = gene.enabled && !stays_disabled;
    });
    for_each_match(nodes_, other.nodes, [&](NodeGene& gene, const NodeGene& match) {
      coins = random_.bits();
      inherit(gene.bias, match.bias);
      inherit(gene.response, match.response);
      inherit(gene.time_constant, match.time_constant);
      inherit(gene.activation, match.activation);
      inherit(gene.aggregation, match.aggregation);
    });
  }

  void mutate() {
    mutate_structure();
    for (ConnectionGene& gene : links_) {
      mutate(config_.weight, gene.weight);
      mutate(config_.enabled, gene.enabled);
    }
    for (NodeGene& gene : nodes_) {
      mutate(config_.bias, gene.bias);
      mutate(config_.response, gene.response);
      mutate(config_.time_constant, gene.time_constant);
      mutate(config_.activation, gene.activation);
      mutate(config_.aggregation, gene.aggregation);
    }
  }

 private:
  bool happens(double probability) { return probability > 0 && random_.uniform() < probability; }
  template <class Items>
  auto& any_of(Items& items) {
    return items[random_.below(std::ssize(items))];
  }

  double initial(const NumberRules& rules) {
    if (rules.init_type == Distribution::gaussian)
      return within(rules, rules.init_mean + rules.init_stdev * random_.normal());
    const double low = std::max(rules.min_value, rules.init_mean - 2 * rules.init_stdev);
    return random_.uniform(low, std::min(rules.max_value, rules.init_mean + 2 * rules.init_stdev));
  }
  template <class Function>
  Function initial(const FunctionRules<Function>& rules) {
    return rules.initial ? *rules.initial : any_of(rules.options);
  }
  bool initial(const EnabledRules& rules) { return rules.initial ? *rules.initial : happens(0.5); }

  static double within(const NumberRules& rules, double value) {
    return std::clamp(value, rules.min_value, rules.max_value);
  }

  void mutate(const NumberRules& rules, double& value) {
    const double draw = random_.uniform();
    if (draw < rules.mutate_rate) {
      value = within(rules, value + rules.mutate_power * random_.normal());
    } else if (draw < rules.mutate_rate + rules.replace_rate) {
      value = initial(rules);
    }
  }
  template <class Function>
  void mutate(const FunctionRules<Function>& rules, Function& value) {
    if (happens(rules.mutate_rate)) value = any_of(rules.options);
  }
  void mutate(const EnabledRules& rules, bool& value) {
    if (happens(rules.mutate_rate + (value ? rules.rate_to_false_add : rules.rate_to_true_add)))
      value = happens(0.5);
  }

  NodeGene& create_node(std::int64_t key) {
    return nodes_.emplace_back(NodeGene{{key, initial(config_.bias), initial(config_.response),
                                         initial(config_.activation), initial(config_.aggregation)},
                                        initial(config_.time_constant)});
  }
  ConnectionGene new_link(const Ends& ends) {
    return {{ends.first, ends.second, initial(config_.weight), initial(config_.enabled)}};
  }
  auto place_of(const Ends& ends) {
    return std::ranges::lower_bound(links_, ends, {}, &ConnectionGene::ends);
  }
  void insert(const ConnectionGene& link) { links_.insert(place_of(link.ends()), link); }

  std::vector<Ends> first_links() {
    using Kind = InitialConnection::Kind;
    const Kind kind = config_.initial_connection.kind;
    const auto outputs = std::span(nodes_).first(config_.num_outputs);
    const auto hidden = std::span(nodes_).subspan(config_.num_outputs);
    std::vector<Ends> all;
    const auto connect = [&](std::int64_t from, std::span<const NodeGene> targets) {
      for (const NodeGene& target : targets) all.emplace_back(from, target.key);
    };
    if (kind == Kind::fs_neat_nohidden || kind == Kind::fs_neat_hidden)
      connect(-1 - random_.below(config_.num_inputs),
              kind == Kind::fs_neat_hidden ? std::span(nodes_) : outputs);
    if (kind < Kind::full_nodirect) return all;

    const bool is_direct = kind == Kind::full_direct || kind == Kind::partial_direct || hidden.empty();
    for (std::int64_t input = -config_.num_inputs; input < 0; ++input)
      connect(input, is_direct ? std::span(nodes_) : hidden);
    for (const NodeGene& node : hidden) connect(node.key, outputs);
    for (const NodeGene& node : nodes_) {
      if (!config_.feed_forward) all.emplace_back(node.key, node.key);
    }
    if (kind < Kind::partial_nodirect) return all;

    const std::int64_t kept =
        std::llrint(static_cast<double>(all.size()) * config_.initial_connection.fraction);
    for (std::int64_t i = 0; i < kept; ++i) std::swap(all[i], all[i + random_.below(std::ssize(all) - i)]);
    all.resize(kept);
    return all;
  }

  void mutate_structure() {
    const std::array<std::pair<double, void (Breeder::*)()>, 4> mutations{
        {{config_.node_add_prob, &Breeder::split_link},
         {config_.node_delete_prob, &Breeder::delete_node},
         {config_.conn_add_prob, &Breeder::add_link},
         {config_.conn_delete_prob, &Breeder::delete_link}}};
    if (!config_.single_structural_mutation) {
      for (const auto& [probability, mutation] : mutations) {
        if (happens(probability)) (this->*mutation)();
      }
      return;
    }
    double total = 0;
    for (const auto& mutation : mutations) total += mutation.first;
    double draw = random_.uniform() * std::max(total, 1.0);
    for (const auto& [probability, mutation] : mutations) {
      draw -= probability;
      if (draw < 0) return (this->*mutation)();
    }
  }

  /// Whether a mutation that cannot happen gives way to the nearest one that can.
  [[nodiscard]] bool is_surer() const {
    return config_.structural_mutation_surer.value_or(config_.single_structural_mutation);
  }

  void split_link() {
    if (links_.empty()) return is_surer() ? add_link() : void();
    ConnectionGene& split = any_of(links_);
    split.enabled = false;
    const Connection old = split;
    const std::int64_t key = next_node_++;
    create_node(key).bias = 0;
    insert({{old.from, key, 1}});
    insert({{key, old.to, old.weight}});
  }

  void delete_node() {
    const std::int64_t hidden = std::ssize(nodes_) - config_.num_outputs;
    if (hidden == 0) return;
    const auto node = nodes_.begin() + config_.num_outputs + random_.below(hidden);
    std::erase_if(links_,
                  [&](const Connection& link) { return link.from == node->key || link.to == node->key; });
    nodes_.erase(node);
  }

  /// From an input or a hidden node: neat-python starts no link at an output.
  void add_link() {
    const std::int64_t to = any_of(nodes_).key;
    const std::int64_t choice =
        random_.below(config_.num_inputs + std::ssize(nodes_) - config_.num_outputs) - config_.num_inputs;
    const Ends ends{choice < 0 ? choice : nodes_[config_.num_outputs + choice].key, to};
    if (const auto place = place_of(ends); place != links_.end() && place->ends() == ends) {
      place->enabled = place->enabled || is_surer();
    } else if (!config_.feed_forward || ends.first < 0 || !has_path(to, ends.first)) {
      insert(new_link(ends));
    }
  }

  void delete_link() {
    if (!links_.empty()) links_.erase(links_.begin() + random_.below(std::ssize(links_)));
  }

  /// Disabled links count, since a mutation may enable them.
  bool has_path(std::int64_t from, std::int64_t to) {
    std::vector<bool> followed(links_.size());
    for (std::vector pending{from}; !pending.empty();) {
      const std::int64_t node = pending.back();
      if (node == to) return true;
      pending.pop_back();
      for (auto link = place_of({node, 0}); link != links_.end() && link->from == node; ++link) {
        if (followed[link - links_.begin()]) break;
        followed[link - links_.begin()] = true;
        pending.push_back(link->to);
      }
    }
    return false;
  }

  const Config& config_;
  std::vector<NodeGene>& nodes_;
  std::vector<ConnectionGene>& links_;
  std::int64_t next_node_;
  Random& random_;
};

}  // namespace

Genome founder(const Config& config, std::int64_t first_new_node, Random& random) {
  Genome genome;
  Breeder(config, genome, first_new_node, random).start();
  return genome;
}

Genome child_of(const Config& config, const Genome& mother, const Genome& father, std::int64_t first_new_node,
                Random& random) {
  const bool takes_after_mother = mother.fitness > father.fitness;
  const Genome& fitter = takes_after_mother ? mother : father;
  Genome child{.parents = {mother.key, father.key}};
  // With room for the most that one mutation adds.
  child.nodes.reserve(fitter.nodes.size() + 1);
  child.connections.reserve(fitter.connections.size() + 3);
  child.nodes = fitter.nodes;
  child.connections = fitter.connections;
  Breeder breeder(config, child, first_new_node, random);
  breeder.cross(takes_after_mother ? father : mother);
  breeder.mutate();
  return child;
}

}  // namespace hotloop::neat::detail
