#include "hotloop/neat/detail/graph.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "hotloop/core/error.hpp"

namespace hotloop::neat::detail {
namespace {

struct Edge {
  std::int32_t from;
  std::int32_t to;
  double weight;
  bool enabled;
};

/// Edges grouped by one of their ends, and within a group in their given order.
class Adjacency {
 public:
  Adjacency(const std::vector<Edge>& edges, std::size_t vertices, std::int32_t Edge::*end)
      : first_(vertices + 2), edges_(edges.size()) {
    for (const Edge& edge : edges) ++first_[edge.*end + 2];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (const Edge& edge : edges) edges_[first_[edge.*end + 1]++] = edge;
  }

  std::span<const Edge> at(std::int32_t vertex) const {
    return std::span(edges_).subspan(first_[vertex], first_[vertex + 1] - first_[vertex]);
  }

  /// The vertices that `roots` lead to through the `next` end of each edge, deepest first. It does not
  /// recurse, as a long chain would overflow the call stack.
  std::vector<std::int32_t> post_order(std::span<const std::int32_t> roots, std::int32_t Edge::*next) const {
    std::vector<std::int32_t> order;
    std::vector<char> seen(first_.size());
    std::vector<std::pair<std::int32_t, std::size_t>> path;
    const auto enter = [&](std::int32_t vertex) {
      if (!std::exchange(seen[vertex], true)) path.emplace_back(vertex, first_[vertex]);
    };
    for (const std::int32_t root : roots) {
      for (enter(root); !path.empty();) {
        auto& [vertex, edge] = path.back();
        if (edge < first_[vertex + 1]) {
          enter(edges_[edge++].*next);
        } else {
          order.push_back(vertex);
          path.pop_back();
        }
      }
    }
    return order;
  }

 private:
  std::vector<std::size_t> first_;
  std::vector<Edge> edges_;
};

/// Turns a genome into a Graph. Its vertices are the inputs, the listed nodes, and keys that are used
/// unlisted.
class Expression {
 public:
  Expression(const Network& network, std::size_t position)
      : network_(network),
        position_(position),
        inputs_(static_cast<std::int32_t>(network.input_keys.size())),
        listed_(inputs_ + static_cast<std::int32_t>(network.nodes.size())) {
    vertex_of_.reserve(listed_);
    for (const auto key : network.input_keys) add_listed(key, "input_keys");
    for (const Node& node : network.nodes) add_listed(node.key, "nodes");
    if (network.input_keys.empty()) refuse("input_keys is empty");
    if (network.output_keys.empty()) refuse("output_keys is empty");
    for (const auto key : network.output_keys) {
      outputs_.push_back(vertex(key));
      if (outputs_.back() < inputs_) refuse("output_keys: ", key, " is an input");
    }
    const std::size_t declared = keys_.size();
    edges_.reserve(network.connections.size());
    for (const Connection& link : network.connections) add_edge(link, declared);
  }

  Graph graph() {
    const std::vector<char> evaluated = network_.recurrent ? prune_recurrent() : prune_feed_forward();
    std::erase_if(edges_, [&](const Edge& edge) { return !evaluated[edge.to]; });
    const Adjacency sources = incoming();
    auto order = sources.post_order(outputs_, &Edge::from);
    std::erase_if(order, [&](std::int32_t vertex) { return vertex < inputs_; });

    if (network_.recurrent) {
      std::ranges::stable_sort(order, {}, [&](std::int32_t vertex) {
        const Node node =
            vertex < listed_ ? network_.nodes[vertex - inputs_] : Node{.activation = Activation::identity};
        return std::tuple(node.activation, node.aggregation, -std::ssize(sources.at(vertex)));
      });
    }
    std::vector<std::int32_t> place(keys_.size());
    for (std::int32_t input = 0; input < inputs_; ++input) place[input] = ~input;
    for (std::size_t i = 0; i < order.size(); ++i) place[order[i]] = static_cast<std::int32_t>(i);

    Graph graph;
    graph.terms.reserve(edges_.size());
    for (const std::int32_t vertex : order) {
      if (evaluated[vertex] && vertex >= listed_)
        refuse("key ", keys_[vertex], " is used but is not in nodes");
      graph.nodes.push_back(evaluated[vertex]
                                ? network_.nodes[vertex - inputs_]
                                : Node{.key = keys_[vertex], .activation = Activation::identity});
      for (const Edge& edge : sources.at(vertex)) graph.terms.push_back({place[edge.from], edge.weight});
      graph.first_term.push_back(graph.terms.size());
    }
    for (const std::int32_t output : outputs_) graph.outputs.push_back(place[output]);
    return graph;
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::invalid_argument, network_label(position_, network_.name), ": ", parts...);
  }

  std::int32_t vertex(std::int64_t key) {
    const auto [found, added] = vertex_of_.try_emplace(key, static_cast<std::int32_t>(keys_.size()));
    if (added) keys_.push_back(key);
    return found->second;
  }

  void add_listed(std::int64_t key, const char* field) {
    const std::size_t before = keys_.size();
    vertex(key);
    if (keys_.size() == before) refuse(field, ": key ", key, " is used twice");
  }

  void add_edge(const Connection& link, std::size_t declared) {
    const Edge edge{vertex(link.from), vertex(link.to), link.weight, link.enabled};
    const auto refuse_link = [&](const char* reason) {
      refuse("connections: ", link.from, " -> ", link.to, ": ", reason);
    };
    if (edge.to < inputs_) refuse_link("'to' is an input");
    // As in neat-python, a genome's dangling key is an error only where it is evaluated.
    if (network_.pruning == Pruning::built && link.enabled) {
      if (edge.to >= listed_) refuse_link("'to' is not in nodes");
      if (!network_.recurrent && std::cmp_greater_equal(edge.from, declared)) {
        refuse_link("'from' is not in nodes");
      }
    }
    edges_.push_back(edge);
  }

  Adjacency incoming() const { return {edges_, keys_.size(), &Edge::to}; }

  void drop_disabled() {
    std::erase_if(edges_, [](const Edge& edge) { return !edge.enabled; });
  }

  std::vector<char> outputs_and_what_inputs_reach() const {
    std::vector<std::int32_t> inputs(inputs_);
    std::iota(inputs.begin(), inputs.end(), 0);
    std::vector<char> kept(keys_.size());
    const Adjacency consumers(edges_, keys_.size(), &Edge::from);
    for (const std::int32_t vertex : consumers.post_order(inputs, &Edge::to)) kept[vertex] = true;
    for (const std::int32_t output : outputs_) kept[output] = true;
    return kept;
  }

  /// Drops links and says which vertices are evaluated; the others stay 0.
  std::vector<char> prune_feed_forward() {
    drop_disabled();
    if (network_.pruning == Pruning::drop_orphans) {
      const auto kept = outputs_and_what_inputs_reach();
      std::erase_if(edges_, [&](const Edge& edge) { return !kept[edge.from]; });
    }
    const bool built = network_.pruning == Pruning::built;
    const bool orphans_count = built || network_.pruning == Pruning::keep_orphans;
    const Adjacency sources = incoming();
    // Sources are visited first. One that is still not ready is on a cycle, or depends on one or on an
    // orphan.
    std::vector<char> ready(keys_.size());
    for (const std::int32_t vertex : sources.post_order(outputs_, &Edge::from)) {
      const auto links = sources.at(vertex);
      ready[vertex] = links.empty()
                          ? vertex < inputs_ || orphans_count
                          : std::ranges::all_of(links, [&](const Edge& e) { return ready[e.from]; });
    }
    if (built) std::fill(ready.begin() + listed_, ready.end(), false);
    return ready;
  }

  std::vector<char> prune_recurrent() {
    std::vector<char> evaluated(keys_.size());
    if (network_.pruning == Pruning::built) std::fill_n(evaluated.begin(), listed_, true);
    for (const Edge& edge : edges_) evaluated[edge.to] = false;
    if (network_.pruning == Pruning::drop_orphans) {
      // neat-python 1.0 looks for the nodes it needs along disabled links too, and keeps links that touch
      // one.
      const auto kept = outputs_and_what_inputs_reach();
      std::erase_if(edges_, [&](const Edge& edge) { return !kept[edge.from] && !kept[edge.to]; });
    }
    drop_disabled();
    for (const Edge& edge : edges_) evaluated[edge.to] = true;
    return evaluated;
  }

  const Network& network_;
  std::size_t position_;
  std::int32_t inputs_;
  std::int32_t listed_;
  std::unordered_map<std::int64_t, std::int32_t> vertex_of_;
  std::vector<std::int64_t> keys_;
  std::vector<std::int32_t> outputs_;
  std::vector<Edge> edges_;
};

}  // namespace

Graph express(const Network& network, std::size_t position) { return Expression(network, position).graph(); }

}  // namespace hotloop::neat::detail

hotloop::neat::Network hotloop::neat::pruned(const Network& network) {
  const detail::Graph graph = detail::express(network, 0);
  Network built{network.name,       network.recurrent,   Pruning::built,
                network.input_keys, network.output_keys, graph.nodes};
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const auto& [source, weight] : graph.terms_of(i)) {
      const std::int64_t from = source < 0 ? network.input_keys[~source] : graph.nodes[source].key;
      built.connections.push_back({from, graph.nodes[i].key, weight});
    }
  }
  return built;
}
