#include "hotloop/slope/analysis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/core/error.hpp"
#include "hotloop/slope/detail/given_surface.hpp"
#include "hotloop/slope/detail/plan.hpp"
#include "hotloop/slope/detail/warnings.hpp"

namespace hotloop::slope {
namespace {

constexpr std::array<std::string_view, 9> method_names{
    "ordinary", "ordinary_effective_weight", "bishop",        "janbu_simplified", "janbu_corrected",
    "spencer",  "morgenstern_price",         "janbu_sheared", "squeezing"};

constexpr std::array<std::string_view, 8> status_names{
    "ok",         "misses_ground", "open_ended",    "below_base",
    "not_driven", "low_m_alpha",   "not_converged", "locked"};

const char* why_invalid(const Slip& slip, bool is_circle) {
  switch (slip.status) {
    case Status::open_ended:
      return is_circle ? "its lower half does not come out of the ground at both ends within the section"
                       : "it ends underground, and not at a tension crack at its head";
    case Status::locked:
      return slip.method == Method::squeezing
                 ? "it must lie underground and run along a seam, with a back that is steeper by 35 degrees"
                 : "its base rises at over 60 degrees towards the exit, so the mass cannot move";
    case Status::not_driven: return "nothing drives the mass that it cuts off";
    case Status::low_m_alpha:
      return "m_alpha is under min_m_alpha on a steep part of its base, so the factor would mean nothing";
    case Status::not_converged:
      return "the iteration did not converge. If no interslice forces balance it, a Janbu method or a "
             "tension_crack may serve. The surface of a result needs the method of that result";
    default: return "it does not cut the ground";
  }
}

void require_answer(const Section& section, const Result& result) {
  if (result.status == Status::ok) return;
  require(section.is_searched(), section.circle ? "circle" : "surface", " has no factor of safety by ",
          name_of(result.method), ": ", why_invalid(result, section.circle.has_value()));
  require(result.status == Status::not_driven, "no circle has a valid factor of safety by ",
          name_of(result.method), ": ", result.circles.low_m_alpha, " had too low an m_alpha and ",
          result.circles.not_converged, " did not converge");
  fail(ErrorKind::invalid_argument,
       "the search found no mass that can slide: the ground is level and unloaded, or no circle fits "
       "min_depth, entry, exit and base_elevation");
}

}  // namespace

std::string_view name_of(Method method) { return method_names.at(static_cast<std::size_t>(method)); }

std::string_view name_of(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

std::string_view name_of(SlipShape shape) {
  constexpr std::array<std::string_view, 3> names{"circle", "cut_circle", "polyline"};
  return names.at(static_cast<std::size_t>(shape));
}

Method method_named(std::string_view name) {
  const auto* found = std::ranges::find(method_names, name);
  require(found != method_names.end(), "method is '", name,
          "'; expected ordinary, ordinary_effective_weight, bishop, janbu_simplified, janbu_corrected, "
          "janbu_sheared, spencer, morgenstern_price or squeezing");
  return static_cast<Method>(found - method_names.begin());
}

Result analyze(const Executor& executor, const Section& section, const Options& options) {
  const CallScope call(executor, "hotloop::slope::analyze");
  detail::validate(section, options);
  detail::Findings found = detail::Plan(section, options).run(executor, {section, 1});
  Result result{found.slips[0], Slip::none, found.circle_counts, {}, found.polyline_counts};
  require_answer(section, result);
  const Slip& circle = found.circle_slips.empty() ? result : found.circle_slips[0];
  if (circle.status == Status::ok && circle.shape != SlipShape::polyline)
    result.surface = points_on_circle(section, circle);
  if (!found.polylines.empty()) result.other_surface = std::move(found.polylines[0]);
  if (result.shape == SlipShape::polyline) std::swap(result.surface, result.other_surface);

  const Section drawn = leaned(section);
  result.depth = detail::depth_of(drawn, result, result.surface);
  for (const detail::Warning& warning : detail::possible_warnings(drawn, options)) {
    if (warning.applies(result, result.surface)) result.warnings.emplace_back(warning.text);
  }
  return result;
}

Polyline points_on_circle(const Section& section, const Slip& slip) {
  constexpr int steps = 90;
  const auto [xc, yc, radius] = slip.circle;
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const double first = std::asin(std::clamp((left - xc) / radius, -1.0, 1.0));
  const double last = std::asin(std::clamp((right - xc) / radius, -1.0, 1.0));
  Polyline points;
  for (int i = 0; i <= steps; ++i) {
    const double angle = std::lerp(first, last, 1.0 * i / steps);
    points.push_back({xc + radius * std::sin(angle), yc - radius * std::cos(angle)});
  }
  if (slip.shape != SlipShape::cut_circle) return points;
  const double base = section.base_elevation.value_or(points.front().y - 2 * radius);
  return detail::above(points, {{left, base}, {right, base}});
}

Counts factors_of_safety(const Executor& executor, const Section& section, const Array& circles,
                         const Array& factors, const Options& options) {
  const CallScope call(executor, "hotloop::slope::factors_of_safety");
  Section given = section;
  given.circle = Circle{0, 0, 1};
  given.surface.clear();
  detail::validate(given, options);
  require(circles.rank() == 2 && circles.extent(1) == 3,
          "circles must have the shape (n, 3): xc, yc and radius");
  require(factors.rank() == 1 && factors.extent(0) == circles.extent(0), "factors must have the shape (",
          circles.extent(0), "), one for each circle");
  return detail::solve_circles(executor, {detail::Geometry(section), {}, {section, 1}, options}, circles,
                               factors);
}

namespace detail {

void validate(const Section& section, const Options& options) {
  slope::validate(section);
  require(options.slices >= 10 && options.slices <= 100'000, "slices is ", options.slices,
          "; expected 10 to 100000");
  require(options.min_m_alpha >= 0 && options.min_m_alpha < 1, "min_m_alpha is ", options.min_m_alpha,
          "; expected 0 or more and less than 1");
  require(options.min_depth >= 0 && std::isfinite(options.min_depth), "min_depth is ", options.min_depth,
          "; expected a finite depth of 0 or more");
  require(section.is_searched() || (options.min_depth == 0 && !options.entry && !options.exit),
          "min_depth, entry and exit limit a search, but a ", section.circle ? "circle" : "surface",
          " is given");
  for (const Method method : {Method::janbu_sheared, Method::squeezing}) {
    require(!section.surface.empty() || options.method != method, "method is ", name_of(method),
            ", which holds only for a given surface; a search with no method uses it where needed");
  }
  if (section.surface.empty()) return;
  require(!options.circles_only, "circles_only limits a search, but a surface is given");
  const Method method = options.method.value_or(Method::spencer);
  require(!needs_a_circle(method), "method is ", name_of(method),
          ", which holds only for circles; for a surface use spencer, morgenstern_price or a Janbu method");
  underground_part(section, method, geometry_for(section, method, section.surface));
}

}  // namespace detail
}  // namespace hotloop::slope
