#include "hotloop/neat/detail/program.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/neat/detail/graph.hpp"
#include "hotloop/neat/node.hpp"

namespace hotloop::neat::detail {
namespace {

/// The tables of a Binary while they grow.
template <class T>
struct Code {
  std::vector<Instruction<T>> nodes;
  std::vector<Link<T>> links;
  std::vector<Index> first_bundles{0};  ///< For each recurrent network, and then the end.
  std::vector<Bundle> bundles;
  std::vector<BundleRow<T>> bundle_rows;
};

/// Whether a node could turn a rounding error into a wrong result. Terms that cancel exactly in neat-python
/// leave a tiny residue in a fused sum, which 1/z would blow up, as would a huge term from `exp` or `cube`.
bool magnifies_rounding(const Node& node) {
  using enum Activation;
  const Activation f = node.activation;
  return f == inv || f == log || f == exp || f == square || f == cube || f >= first_custom;
}

std::vector<std::int32_t> count_uses(const Graph& graph) {
  std::vector<std::int32_t> uses(graph.nodes.size());
  for (const auto& term : graph.terms) {
    if (term.source >= 0) ++uses[term.source];
  }
  for (const std::int32_t output : graph.outputs) ++uses[output];
  return uses;
}

/// Gives each node a slot. A slot is free again at the last node that reads it, which may itself write there.
/// The values of a recurrent network are its state, so they all keep their slots.
std::vector<std::int32_t> assign_slots(const Graph& graph, bool recurrent) {
  std::vector<std::int32_t> uses = count_uses(graph);
  std::vector<std::int32_t> slots(graph.nodes.size());
  std::vector<std::int32_t> vacant;
  std::int32_t count = 0;
  for (std::size_t node = 0; node < slots.size(); ++node) {
    for (const auto& term : graph.terms_of(node)) {
      if (!recurrent && term.source >= 0 && --uses[term.source] == 0) vacant.push_back(slots[term.source]);
    }
    if (vacant.empty()) vacant.push_back(count++);
    slots[node] = vacant.back();
    vacant.pop_back();
  }
  return slots;
}

bool squashes(const Node& node) {
  return node.activation == Activation::tanh || node.activation == Activation::sigmoid;
}

Form form_of(const Node& node, std::size_t terms) {
  const bool is_sum = node.aggregation == Aggregation::sum || node.aggregation == Aggregation::mean;
  if (!is_sum || terms == 0 || !std::isfinite(node.response)) return Form::literal;
  return squashes(node) ? Form::squashed : Form::folded;
}

/// The largest input that keeps a feed-forward node's sum within squash_limit. Negative or NaN if none does.
double safe_input_of(const Graph& graph, std::size_t node, double bias, double scale) {
  constexpr double limit = 86;  // Leaves room for rounding below squash_limit.
  double from_nodes = std::abs(bias);
  double from_inputs = 1e-6;  // Not 0, so that the answer is finite.
  for (const auto& [source, weight] : graph.terms_of(node)) {
    if (source >= 0 && !squashes(graph.nodes[source])) return -1;
    (source < 0 ? from_inputs : from_nodes) += std::abs(scale * weight);
  }
  return from_inputs < 1e30 ? (limit - from_nodes) / from_inputs : -1;
}

template <class T>
void emit(const Graph& graph, const std::vector<std::int32_t>& slots, bool recurrent, Code<T>& code) {
  const bool may_fold = std::ranges::none_of(graph.nodes, magnifies_rounding);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Node& node = graph.nodes[i];
    const auto terms = graph.terms_of(i);
    const Form form = may_fold ? form_of(node, terms.size()) : Form::literal;
    // neat-python's sigmoid and tanh are both ratios in e^5z, which is 2^(5 z log2(e)).
    const double gain = form == Form::squashed ? 5 * std::numbers::log2e : gain_of(node.activation);
    const double divisor = node.aggregation == Aggregation::mean ? static_cast<double>(terms.size()) : 1;
    const double scale = form == Form::literal ? 1 : gain * node.response / divisor;
    const double bias = form == Form::literal ? node.bias : gain * node.bias;
    code.nodes.push_back({.bias = static_cast<T>(bias),
                          .response = static_cast<T>(node.response),
                          .gain = static_cast<T>(gain),
                          .safe_input = static_cast<T>(recurrent ? -1 : safe_input_of(graph, i, bias, scale)),
                          .links = static_cast<std::int32_t>(terms.size()),
                          .slot = slots[i],
                          .activation = node.activation,
                          .aggregation = node.aggregation,
                          .form = form});
    for (const auto& [source, weight] : terms) {
      code.links.push_back({source < 0 ? source : slots[source], static_cast<T>(scale * weight)});
    }
  }
}

/// Where a feed-forward node reads the node just before it, lets it take that value from registers.
template <class T>
void hand_on_values(const Graph& graph, const Routine& routine, Code<T>& code) {
  const std::vector<std::int32_t> uses = count_uses(graph);
  Instruction<T>* const nodes = &code.nodes[routine.first_node];
  for (std::int32_t i = 1; i < routine.nodes; ++i) {
    const auto terms = graph.terms_of(i);
    const auto from_last = std::ranges::find(terms, i - 1, &Graph::Term::source);
    if (from_last == terms.end() || nodes[i].form == Form::literal || !nodes[i - 1].is_fused()) continue;
    Link<T>* const links = &code.links[routine.first_link + graph.first_term[i]];
    std::swap(links[0], links[from_last - terms.begin()]);
    nodes[i].takes_last = true;
    nodes[i - 1].is_stored = uses[i - 1] > 1;
  }
}

template <class T>
void add_rows(std::span<const Instruction<T>> nodes, const Link<T>* links, std::int32_t inputs,
              Bundle& bundle, std::vector<BundleRow<T>>& rows) {
  bundle.first = std::ssize(rows);
  bundle.depth = std::ranges::max(nodes, {}, &Instruction<T>::links).links;
  BundleRow<T> no_links{};
  std::ranges::fill(no_links.weights, -T{0});
  rows.resize(rows.size() + 1 + bundle.depth, no_links);
  BundleRow<T>* const row = &rows[bundle.first];
  for (std::size_t lane = 0; lane < nodes.size(); ++lane) {
    row->weights[lane] = nodes[lane].bias;
    for (int k = 1; k <= nodes[lane].links; ++k, ++links) {
      row[k].weights[lane] = links->weight;
      row[k].places[lane] = 1 + (links->source < 0 ? ~links->source : inputs + links->source);
    }
  }
}

template <class T>
void add_bundles(const Routine& routine, std::int32_t inputs, Code<T>& code) {
  const auto nodes = std::span<const Instruction<T>>(code.nodes).subspan(routine.first_node);
  std::int64_t link = routine.first_link;
  for (std::int32_t first = 0, end = 0; first < routine.nodes; first = end) {
    const Instruction<T>& lead = nodes[first];
    const auto joins = [&](const Instruction<T>& node) {
      return node.activation == lead.activation && node.form == lead.form;
    };
    Bundle bundle{.first = link, .first_node = first, .nodes = 0, .depth = 0};
    while (end < routine.nodes && end - first < BundleRow<T>::width && joins(nodes[end]))
      link += nodes[end++].links;
    bundle.nodes = end - first;
    if (lead.form != Form::literal)
      add_rows(nodes.subspan(first, bundle.nodes), &code.links[bundle.first], inputs, bundle,
               code.bundle_rows);
    code.bundles.push_back(bundle);
  }
  code.first_bundles.push_back(std::ssize(code.bundles));
}

template <class... Tables>
Binary join(const Tables&... tables) {
  const auto bytes_of = [](const auto& table) { return std::ssize(table) * Index{sizeof(table[0])}; };
  Binary binary{
      std::vector<Binary::CacheLine>((divide_up(bytes_of(tables), 64) + ...)), {}, {std::ssize(tables)...}};
  Index line = 0;
  auto first_line = binary.first_line.begin();
  const auto append = [&](const auto& table) {
    if (!table.empty()) std::memcpy(&binary.lines[line], table.data(), bytes_of(table));
    *first_line++ = std::exchange(line, line + divide_up(bytes_of(table), 64));
  };
  (append(tables), ...);
  return binary;
}

void check_alike(const Network& network, std::size_t position, const Network& first) {
  const auto kind_of = [](const Network& one) { return one.recurrent ? "recurrent" : "feed-forward"; };
  const auto check = [&](bool alike, const auto&... parts) {
    if (!alike) fail(ErrorKind::invalid_argument, network_label(position, network.name), parts...);
  };
  check(network.recurrent == first.recurrent, " is ", kind_of(network), ", but network 0 is ",
        kind_of(first));
  check(network.input_keys.size() == first.input_keys.size(), " has ", network.input_keys.size(),
        " input_keys, but network 0 has ", first.input_keys.size());
  check(network.output_keys.size() == first.output_keys.size(), " has ", network.output_keys.size(),
        " output_keys, but network 0 has ", first.output_keys.size());
}

}  // namespace

Program::Program(const std::vector<Network>& networks)
    : recurrent(networks.at(0).recurrent),
      inputs(static_cast<std::int32_t>(networks[0].input_keys.size())),
      outputs(static_cast<std::int32_t>(networks[0].output_keys.size())) {
  Code<float> floats;
  Code<double> doubles;
  std::vector<std::int32_t> output_slots;
  for (const Network& network : networks) {
    check_alike(network, routines.size(), networks[0]);
    const Graph graph = express(network, routines.size());
    const std::vector<std::int32_t> slots = assign_slots(graph, recurrent);
    const std::int32_t values = std::ranges::max(slots) + 1;
    std::int32_t widest_median = 0;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const Node& node = graph.nodes[i];
      if (node.aggregation == Aggregation::median)
        widest_median = std::max(widest_median, static_cast<std::int32_t>(graph.terms_of(i).size()));
      custom_activations = std::max(custom_activations, static_cast<int>(node.activation) -
                                                            static_cast<int>(Activation::first_custom) + 1);
    }
    routines.push_back({.first_node = std::exchange(nodes, nodes + std::ssize(slots)),
                        .first_link = std::exchange(links, links + std::ssize(graph.terms)),
                        .network = static_cast<std::int32_t>(routines.size()),
                        .nodes = static_cast<std::int32_t>(slots.size()),
                        .values = values,
                        .slots = (recurrent ? 2 * values : values) + widest_median});
    for (const std::int32_t output : graph.outputs) output_slots.push_back(slots[output]);
    const auto compile = [&](auto& code) {
      emit(graph, slots, recurrent, code);
      recurrent ? add_bundles(routines.back(), inputs, code) : hand_on_values(graph, routines.back(), code);
    };
    compile(floats);
    compile(doubles);
  }
  std::ranges::stable_sort(routines, {}, &Routine::slots);
  const auto binary_of = [&](const auto& code) {
    return join(routines, code.nodes, code.links, output_slots, code.first_bundles, code.bundles,
                code.bundle_rows);
  };
  in_float = binary_of(floats);
  in_double = binary_of(doubles);
}

}  // namespace hotloop::neat::detail
