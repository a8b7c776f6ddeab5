#include "hotloop/slope/slice_table.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/core/error.hpp"
#include "hotloop/slope/detail/given_surface.hpp"
#include "hotloop/slope/detail/solver.hpp"

namespace hotloop::slope {
namespace {

// Rounding leaves slivers where a surface has a vertex on a line.
bool is_sliver(const SliceRow& row, double scale, double unit_weight) {
  return row.length < 1e-6 * scale && row.kind == SliceKind::soil &&
         std::abs(row.horizontal) < 1e-6 * unit_weight * scale * scale;
}

// Balances each slice in turn, from the toe, as one would by hand.
void add_forces(const Result& result, std::vector<SliceRow>& rows) {
  const double factor =
      result.factor_of_safety / (std::isnan(result.janbu_correction) ? 1 : result.janbu_correction);
  const bool is_ordinary =
      result.method == Method::ordinary || result.method == Method::ordinary_effective_weight;
  const double width = std::abs(result.entry.x - result.exit.x);
  double normal_before = 0;
  double shear_before = 0;
  double from_toe = 0;
  for (SliceRow& row : rows) {
    if (row.kind == SliceKind::passive_reinforcement) {
      for (double* load : {&row.vertical, &row.horizontal, &row.couple, &row.normal}) *load /= factor;
    }
    if (row.kind == SliceKind::soil) from_toe = std::abs(row.x - result.exit.x) + row.width / 2;
    double tan_theta = 0;
    if (result.method == Method::spencer) tan_theta = std::tan(result.interslice_angle_deg * degree);
    if (result.method == Method::morgenstern_price)
      tan_theta = result.interslice_lambda * std::sin(std::numbers::pi * from_toe / width);
    if (std::isnan(tan_theta)) tan_theta = 0;

    const double sin = std::sin(row.alpha_deg * degree);
    const double cos = std::cos(row.alpha_deg * degree);
    const double friction = std::tan(row.friction_angle_deg * degree) / factor;
    const double cohesion = row.cohesion * row.length / factor;
    const double weight = row.vertical + tan_theta * normal_before - shear_before;
    const double unaided = weight * cos - row.horizontal * sin - row.pore_pressure * row.length;
    row.m_alpha = cos + sin * friction;
    const double net = (cohesion + unaided * friction - weight * sin - row.horizontal * cos) /
                       (row.m_alpha + tan_theta * (sin - cos * friction));
    row.normal = is_ordinary ? row.normal : unaided + net * (tan_theta * cos - sin);
    row.shear = cohesion + row.normal * friction;
    normal_before = row.interslice_normal = is_ordinary ? 0 : normal_before + net;
    shear_before = row.interslice_shear = tan_theta * row.interslice_normal;
  }
}

// Each base has its reaction. What that leaves of the loads falls evenly on the back of the block.
void add_block_forces(const Result& result, std::vector<SliceRow>& rows) {
  const auto net_load = [](const SliceRow& row) {
    const double sin = std::sin(row.alpha_deg * degree);
    const double cos = std::cos(row.alpha_deg * degree);
    const double normal = row.normal + row.pore_pressure * row.length;
    return Point{row.horizontal + normal * sin - row.shear * cos,
                 row.vertical - normal * cos - row.shear * sin};
  };
  const double roof = result.surface[result.exit.x < result.entry.x ? 3 : 1].x;
  const auto back_length = [&](const SliceRow& row) {
    return (row.x < roof) == (result.entry.x < roof) ? row.length : 0;
  };
  Point rest;
  double length = 0;
  for (const SliceRow& row : rows) {
    rest = {rest.x + net_load(row).x, rest.y + net_load(row).y};
    length += back_length(row);
  }
  Point held;
  for (SliceRow& row : rows) {
    const double sin = std::sin(row.alpha_deg * degree);
    const double cos = std::cos(row.alpha_deg * degree);
    row.m_alpha = cos + sin * std::tan(row.friction_angle_deg * degree) / result.factor_of_safety;
    row.normal += (rest.y * cos - rest.x * sin) * back_length(row) / length;
    row.shear += (rest.y * sin + rest.x * cos) * back_length(row) / length;
    held = {held.x - net_load(row).x, held.y - net_load(row).y};
    row.interslice_normal = held.x;
    row.interslice_shear = held.y;
  }
}

}  // namespace

std::string_view name_of(SliceKind kind) {
  constexpr std::array<std::string_view, 5> names{"soil", "line_load", "active_reinforcement",
                                                  "passive_reinforcement", "crack_water"};
  return names.at(static_cast<std::size_t>(kind));
}

std::vector<SliceRow> slice_table(const Executor& executor, const Section& section, const Result& result,
                                  const Options& options) {
  const CallScope call(executor, "hotloop::slope::slice_table");
  detail::validate(section, options);
  require(result.status == Status::ok && result.surface.size() >= 2,
          "a slip without a factor of safety has no slices");
  const detail::Geometry geometry = detail::geometry_for(section, result.method, result.surface);
  std::vector<SliceRow> rows = detail::cut_slices(executor, {geometry, {}, {section, 1}, options}, result,
                                                  geometry.frame.in(result.surface));
  std::erase_if(rows, [&](const SliceRow& row) {
    return is_sliver(row, geometry.scale, section.layers[0].unit_weight);
  });
  for (SliceRow& row : rows) {
    row.cohesion = row.kind == SliceKind::soil ? section.layers[row.layer].cohesion : 0;
    row.friction_angle_deg = section.layers[row.layer].friction_angle_deg;
  }
  result.method == Method::squeezing ? add_block_forces(result, rows) : add_forces(result, rows);
  return rows;
}

}  // namespace hotloop::slope
