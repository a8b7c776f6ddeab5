#pragma once

// The slow and obvious forms, in double, that the kernels are checked against.
#include <algorithm>
#include <numeric>
#include <vector>

#include "hotloop/factorize/model.hpp"

namespace hotloop::testing {

using Matrix = std::vector<std::vector<double>>;

inline Matrix matrix_of(const Array& array) {
  Matrix rows;
  for (Index i = 0; i < array.extent(0); ++i) rows.push_back(array.at(0, i).to_vector<double>());
  return rows;
}

inline double plain_dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The textbook loop. `q` has a row for each item. Returns the loss.
inline double plain_textbook(const Matrix& ratings, Matrix& p, Matrix& q, int steps, double alpha,
                             double beta) {
  const auto each_rating = [&](const auto& body) {
    for (std::size_t i = 0; i < p.size(); ++i) {
      for (std::size_t j = 0; j < q.size(); ++j) {
        if (ratings[i][j] != 0) body(p[i], q[j], ratings[i][j] - plain_dot(p[i], q[j]));
      }
    }
  };
  for (int step = 0; step < steps; ++step) {
    each_rating([&](auto& p_i, auto& q_j, double error) {
      for (std::size_t k = 0; k < p_i.size(); ++k) {
        const double old_p = p_i[k];
        p_i[k] += alpha * (2 * error * q_j[k] - beta * old_p);
        q_j[k] += alpha * (2 * error * old_p - beta * q_j[k]);
      }
    });
  }
  double loss = 0;
  each_rating([&](auto& p_i, auto& q_j, double error) {
    loss += error * error + beta / 2 * (plain_dot(p_i, p_i) + plain_dot(q_j, q_j));
  });
  return loss;
}

struct PlainModel {
  explicit PlainModel(const factorize::Model& model)
      : mean(model.mean),
        p(matrix_of(model.users.factors)),
        q(matrix_of(model.items.factors)),
        user_biases(model.users.biases.to_vector<double>()),
        item_biases(model.items.biases.to_vector<double>()) {}

  // By position, with -1 for unseen.
  [[nodiscard]] double predict(Index user, Index item) const {
    return mean + (user < 0 ? 0 : user_biases[user]) + (item < 0 ? 0 : item_biases[item]) +
           (user < 0 || item < 0 ? 0 : plain_dot(p[user], q[item]));
  }

  double mean;
  Matrix p, q;
  std::vector<double> user_biases, item_biases;
};

}  // namespace hotloop::testing
