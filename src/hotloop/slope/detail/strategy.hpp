#pragma once

#include <cmath>

#include "hotloop/core/annotations.hpp"

namespace hotloop::slope::detail {

/// A normal distribution in three dimensions that moves towards its best samples and takes on their shape:
/// the rank-mu update of CMA-ES (Hansen, Mueller and Koumoutsakos, 2003). It needs only the order of the
/// values. It can follow a crease or the edge of the valid region, where a pattern search would stall.
struct Strategy {
  static constexpr int population = 16;
  static constexpr int parents = 4;
  static constexpr double learning_rate = 0.55;

  double mean[3];
  double shape[3][3];  ///< The lower Cholesky factor of the covariance.

  template <class V>
  HOTLOOP_INLINE V coordinate(int axis, const V (&normal)[3]) const {
    return mean[axis] + shape[axis][0] * normal[0] + shape[axis][1] * normal[1] + shape[axis][2] * normal[2];
  }

  HOTLOOP_INLINE void widen(double by) {
    for (auto& row : shape) {
      for (double& element : row) element *= by;
    }
  }

  /// `best` holds the best `count` samples, in order. With none, the distribution only shrinks.
  HOTLOOP_FUNCTION void learn(const double (&best)[parents][3], int count) {
    double next[3][3];
    double shift[3] = {0, 0, 0};
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j <= i; ++j) next[i][j] = (1 - learning_rate) * covariance(i, j);
      for (int k = 0; k < count; ++k) {
        const double step = (best[k][i] - mean[i]) * (count - k) * 2 / (count * (count + 1));
        shift[i] += step;
        for (int j = 0; j <= i; ++j) next[i][j] += learning_rate * step * (best[k][j] - mean[j]);
      }
    }
    for (int i = 0; i < 3; ++i) {
      mean[i] += shift[i];
      for (int j = 0; j <= i; ++j) {
        double rest = next[i][j] * (i == j ? 1 + 1e-9 : 1);
        for (int k = 0; k < j; ++k) rest -= shape[i][k] * shape[j][k];
        shape[i][j] = i == j ? std::sqrt(rest > 1e-60 ? rest : 1e-60) : rest / shape[j][j];
      }
    }
  }

 private:
  [[nodiscard]] HOTLOOP_INLINE double covariance(int i, int j) const {
    return shape[i][0] * shape[j][0] + shape[i][1] * shape[j][1] + shape[i][2] * shape[j][2];
  }
};

}  // namespace hotloop::slope::detail
