#pragma once

// The models as they are published, one cell and one day at a time, in double precision.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "hotloop/crop/crop.hpp"

namespace hotloop::crop::reference {

struct Cell {
  Model model = Model::logistic;
  Cultivar cultivar = cultivars[0];
  double latitude = 0;
  double base = 10;
  int start = 0;
  double threshold = 1;
  double cutoff = INFINITY;
  int end = most_days;
};

inline double day_length(double latitude, int day) {
  constexpr double radians = std::numbers::pi / 180;
  const double p = std::asin(
      0.39795 * std::cos(0.2163108 + 2 * std::atan(0.9671396 * std::tan(0.0086 * (day + 1 - 186)))));
  const double q = (std::sin(0.8333 * radians) + std::sin(latitude * radians) * std::sin(p)) /
                   (std::cos(latitude * radians) * std::cos(p));
  return 24 - 24 / std::numbers::pi * std::acos(std::clamp(q, -1.0, 1.0));
}

inline double rate(const Cell& cell, double t, double index, int day) {
  const Cultivar& c = cell.cultivar;
  if (std::isnan(t)) return t;
  if (cell.model == Model::degree_days) return std::max(std::min(t, cell.cutoff) - cell.base, 0.0);
  const double logistic = std::max(1 / c.g / (1 + std::exp(-c.a * (t - c.th))), 0.0);
  if (cell.model == Model::logistic || index < c.dvi_star) return logistic;
  if (index <= 1)
    return logistic * (1 - std::exp(c.b * std::min(day_length(cell.latitude, day) - c.lc, 0.0)));
  return (1 - std::exp(-0.071 * std::max(t - 6.4, 0.0))) / 30.7;
}

struct Result {
  std::vector<double> index;
  double final = 0;
  int first_day = never_reached;
};

inline Result develop(const Cell& cell, const std::vector<double>& temperatures) {
  Result result;
  double index = 0;
  for (int day = 0; day < std::ssize(temperatures); ++day) {
    if (day >= cell.start && day <= cell.end) {
      index += rate(cell, temperatures[day], index, day);
      if (result.first_day == never_reached && std::isnan(index)) result.first_day = missing_day_first;
      if (result.first_day == never_reached && index >= cell.threshold) result.first_day = day;
    }
    result.index.push_back(day <= cell.end ? index : 0);
  }
  result.final = index;
  return result;
}

}  // namespace hotloop::crop::reference
