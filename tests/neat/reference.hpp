#pragma once

// neat-python's evaluation, one row and one node at a time. It shares no code with the library.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "hotloop/neat/network.hpp"

namespace hotloop::neat::reference {

inline double limit(double v, double a) { return v < a ? std::max(v, -a) : a; }

inline double activation(Activation f, double z) {
  constexpr double lambda = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  switch (f) {
    case Activation::sigmoid: return 1 / (1 + std::exp(-limit(5 * z, 60)));
    case Activation::tanh: return std::tanh(limit(2.5 * z, 60));
    case Activation::sin: return std::sin(limit(5 * z, 60));
    case Activation::gauss: return std::exp(-5 * limit(z, 3.4) * limit(z, 3.4));
    case Activation::relu: return z > 0 ? z : 0;
    case Activation::elu: return z > 0 ? z : std::exp(z) - 1;
    case Activation::lelu: return z > 0 ? z : 0.005 * z;
    case Activation::selu: return z > 0 ? lambda * z : lambda * alpha * (std::exp(z) - 1);
    case Activation::softplus: return 0.2 * std::log(1 + std::exp(limit(5 * z, 60)));
    case Activation::clamped: return limit(z, 1);
    case Activation::inv: return z == 0 ? 0 : 1 / z;
    case Activation::log: return std::log(z > 1e-7 ? z : 1e-7);
    case Activation::exp: return std::exp(limit(z, 60));
    case Activation::abs: return std::abs(z);
    case Activation::hat: return std::abs(z) < 1 ? 1 - std::abs(z) : 0;
    case Activation::square: return z * z;
    case Activation::cube: return z * z * z;
    default: return z;
  }
}

inline double aggregation(Aggregation g, std::vector<double> terms) {
  const std::size_t n = terms.size();
  if (n == 0) return g == Aggregation::product ? 1 : 0;
  const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  switch (g) {
    case Aggregation::product: return std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies());
    case Aggregation::max: return *std::ranges::max_element(terms);
    case Aggregation::min: return *std::ranges::min_element(terms);
    case Aggregation::maxabs:
      return *std::ranges::max_element(terms, {}, [](double v) { return std::abs(v); });
    case Aggregation::median:
      std::ranges::sort(terms);
      return n % 2 == 1 ? terms[n / 2] : (terms[n / 2 - 1] + terms[n / 2]) / 2;
    case Aggregation::mean: return sum / static_cast<double>(n);
    default: return sum;
  }
}

/// A genome under the current releases' rule. Each call of a recurrent one is a step.
class Evaluator {
 public:
  explicit Evaluator(Network network) : network_(std::move(network)) {
    for (const Connection& link : network_.connections) {
      if (link.enabled) links_[link.to].push_back(link);
    }
  }

  std::vector<double> operator()(std::span<const double> row) {
    if (!network_.recurrent) values_.clear();
    for (std::size_t j = 0; j < row.size(); ++j) values_[network_.input_keys[j]] = row[j];
    network_.recurrent ? update_all_at_once() : evaluate_what_is_ready();
    std::vector<double> outputs;
    outputs.reserve(network_.output_keys.size());
    for (const auto key : network_.output_keys) outputs.push_back(values_[key]);
    return outputs;
  }

 private:
  double value_of(const Node& node) {
    std::vector<double> terms;
    for (const Connection& link : links_[node.key]) terms.push_back(values_[link.from] * link.weight);
    return activation(node.activation, node.bias + node.response * aggregation(node.aggregation, terms));
  }

  void update_all_at_once() {
    auto next = values_;
    for (const Node& node : network_.nodes) {
      if (!links_[node.key].empty()) next[node.key] = value_of(node);
    }
    values_ = next;
  }

  void evaluate_what_is_ready() {
    const auto known = [&](const Connection& link) { return values_.contains(link.from); };
    for (std::size_t before = 0; std::exchange(before, values_.size() + 1) != values_.size() + 1;) {
      for (const Node& node : network_.nodes) {
        if (!values_.contains(node.key) && std::ranges::all_of(links_[node.key], known)) {
          values_[node.key] = value_of(node);
        }
      }
    }
  }

  Network network_;
  std::map<std::int64_t, std::vector<Connection>> links_;
  std::map<std::int64_t, double> values_;
};

}  // namespace hotloop::neat::reference
