#include "hotloop/neat/detail/program.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace hotloop::neat::detail {
namespace {

double gain_of(Activation activation, Form form) {
  // sigmoid(z) is a ratio in e^5z, and so is tanh(2.5z).
  if (form == Form::squashed) return 5 * std::numbers::log2e;
  switch (activation) {
    case Activation::sigmoid:
    case Activation::sin:
    case Activation::softplus: return 5;
    case Activation::tanh: return 2.5;
    default: return 1;
  }
}

/// Whether one rounding error could grow into a wrong result: terms that cancel exactly in neat-python
/// leave a residue when fused, and 1/z or a term of 1e26 would show it.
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

/// Each node's slot. A slot is free again after its value's last use, even for the node that makes that use.
std::vector<std::int32_t> reuse_slots(const Graph& graph) {
  std::vector<std::int32_t> uses = count_uses(graph);
  std::vector<std::int32_t> slots(graph.nodes.size());
  std::vector<std::int32_t> vacant;
  std::int32_t count = 0;
  for (std::size_t node = 0; node < slots.size(); ++node) {
    for (const auto& term : graph.terms_of(node)) {
      if (term.source >= 0 && --uses[term.source] == 0) vacant.push_back(slots[term.source]);
    }
    if (vacant.empty()) vacant.push_back(count++);
    slots[node] = vacant.back();
    vacant.pop_back();
  }
  return slots;
}

std::vector<std::int32_t> own_slots(const Graph& graph) {
  std::vector<std::int32_t> slots(graph.nodes.size());
  std::iota(slots.begin(), slots.end(), 0);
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

/// The largest input that cannot push a feed-forward node's scaled sum out of range. Negative or NaN if none.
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
    const double gain = gain_of(node.activation, form);
    const double divisor = node.aggregation == Aggregation::mean ? static_cast<double>(terms.size()) : 1;
    const double scale = form == Form::literal ? 1 : gain * node.response / divisor;
    const double bias = form == Form::literal ? node.bias : gain * node.bias;
    code.steps.push_back({.bias = static_cast<T>(bias),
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

/// Lets each step of the feed-forward network that was emitted last start from the one before, where it can.
template <class T>
void hand_on_values(const Graph& graph, const Routine& routine, Code<T>& code) {
  const std::vector<std::int32_t> uses = count_uses(graph);
  Step<T>* const steps = &code.steps[routine.first_step];
  for (std::int32_t i = 1; i < routine.steps; ++i) {
    const auto terms = graph.terms_of(i);
    const auto from_last = std::ranges::find(terms, i - 1, &Graph::Term::source);
    if (from_last == terms.end() || steps[i].form == Form::literal || !steps[i - 1].is_fused()) continue;
    Link<T>* const links = &code.links[routine.first_link + graph.first_term[i]];
    std::swap(links[0], links[from_last - terms.begin()]);
    steps[i].takes_last = true;
    steps[i - 1].is_stored = uses[i - 1] > 1;
  }
}

template <class T>
void add_rows(std::span<const Step<T>> nodes, const Link<T>* links, std::int32_t inputs, Bundle& bundle,
              std::vector<BundleRow<T>>& rows) {
  bundle.first = std::ssize(rows);
  bundle.depth = std::ranges::max(nodes, {}, &Step<T>::links).links;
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
  const auto steps = std::span<const Step<T>>(code.steps).subspan(routine.first_step);
  std::int64_t link = routine.first_link;
  for (std::int32_t first = 0, end = 0; first < routine.steps; first = end) {
    const Step<T>& lead = steps[first];
    const auto joins = [&](const Step<T>& step) {
      return step.activation == lead.activation && step.form == lead.form;
    };
    Bundle bundle{.first = link, .first_node = first, .nodes = 0, .depth = 0};
    while (end < routine.steps && end - first < Bundles<T>::width && joins(steps[end]))
      link += steps[end++].links;
    bundle.nodes = end - first;
    if (lead.form != Form::literal)
      add_rows(steps.subspan(first, bundle.nodes), &code.links[bundle.first], inputs, bundle,
               code.bundles.rows);
    code.bundles.list.push_back(bundle);
  }
  code.bundles.first.push_back(std::ssize(code.bundles.list));
}

}  // namespace

void Program::append(const Graph& graph) {
  const auto slots = recurrent ? own_slots(graph) : reuse_slots(graph);
  const std::int32_t values = std::ranges::max(slots) + 1;
  std::int32_t widest_median = 0;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.aggregation == Aggregation::median) {
      widest_median = std::max(widest_median, static_cast<std::int32_t>(graph.terms_of(i).size()));
    }
    custom_activations = std::max(custom_activations, static_cast<int>(node.activation) -
                                                          static_cast<int>(Activation::first_custom) + 1);
  }
  routines.push_back({.first_step = std::ssize(in_double.steps),
                      .first_link = std::ssize(in_double.links),
                      .network = static_cast<std::int32_t>(routines.size()),
                      .steps = static_cast<std::int32_t>(slots.size()),
                      .values = values,
                      .slots = (recurrent ? 2 * values : values) + widest_median});
  for (const std::int32_t output : graph.outputs) output_slots.push_back(slots[output]);
  emit(graph, slots, recurrent, in_float);
  emit(graph, slots, recurrent, in_double);
  const auto complete = [&](auto& code) {
    recurrent ? add_bundles(routines.back(), inputs, code) : hand_on_values(graph, routines.back(), code);
  };
  complete(in_float);
  complete(in_double);
}

}  // namespace hotloop::neat::detail
