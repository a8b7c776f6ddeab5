#include "hotloop/slope/analysis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/core/error.hpp"
#include "hotloop/slope/detail/solver.hpp"
#include "hotloop/slope/detail/warnings.hpp"

namespace hotloop::slope {
namespace {

constexpr std::array<std::string_view, 6> method_names{
    "ordinary", "ordinary_effective_weight", "bishop", "janbu_simplified", "janbu_corrected", "spencer"};

constexpr std::array<std::string_view, 7> status_names{
    "ok", "misses_ground", "open_ended", "below_base", "not_driven", "low_m_alpha", "not_converged"};

const char* why_invalid(Status status) {
  switch (status) {
    case Status::open_ended:
      return "its lower half does not come out of the ground at both ends within the section";
    case Status::below_base: return "it passes below base_elevation";
    case Status::not_driven: return "nothing drives the mass that it cuts off";
    case Status::low_m_alpha:
      return "m_alpha is under min_m_alpha where its base rises to the exit, so the factor would mean "
             "nothing";
    case Status::not_converged: return "the iteration did not converge";
    default: return "it does not cut the ground";
  }
}

void require_answer(const Section& section, const Result& result) {
  if (result.status == Status::ok) return;
  require(!section.circle, "circle has no factor of safety by ", name_of(result.method), ": ",
          why_invalid(result.status));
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

Method method_named(std::string_view name) {
  const auto* found = std::ranges::find(method_names, name);
  require(found != method_names.end(), "method is '", name,
          "'; expected ordinary, ordinary_effective_weight, bishop, janbu_simplified, janbu_corrected or "
          "spencer");
  return static_cast<Method>(found - method_names.begin());
}

Result analyze(const Executor& executor, const Section& section, const Options& options) {
  const CallScope call(executor, "hotloop::slope::analyze");
  detail::validate(section, options);
  const detail::Geometry geometry(section);
  const detail::Survey survey = detail::plan_survey(geometry, options);
  const detail::ParameterTable parameters(section, 1);
  const detail::Batch batch{geometry, survey, parameters, options};
  Slip slip;
  const Counts circles = detail::solve(executor, batch, {&slip, 1});
  Result result{slip, options.method, Slip::none, circles};
  require_answer(section, result);
  result.depth = detail::depth_of(section.ground, result);
  for (const detail::Warning& warning : detail::possible_warnings(section, options)) {
    if (warning.applies(result)) result.warnings.emplace_back(warning.text);
  }
  return result;
}

Counts factors_of_safety(const Executor& executor, const Section& section, const Array& circles,
                         const Array& factors, const Options& options) {
  const CallScope call(executor, "hotloop::slope::factors_of_safety");
  Section given = section;
  given.circle = Circle{0, 0, 1};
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
  require(!section.circle || (options.min_depth == 0 && !options.entry && !options.exit),
          "min_depth, entry and exit limit a search, but a circle is given");
}

ParameterTable::ParameterTable(const Section& section, std::size_t trials)
    : trials_(trials), values_((3 + 3 * section.layers.size() + section.strip_loads.size()) * trials) {
  set(0, section);
}

void ParameterTable::set(std::size_t trial, const Section& section) {
  const auto at = [&](std::size_t row) -> double& { return values_[row * trials_ + trial]; };
  const ParameterRows rows{static_cast<int>(section.layers.size())};
  at(ParameterRows::ru) = section.ru;
  at(ParameterRows::seismic_kh) = section.seismic_kh;
  at(ParameterRows::water_unit_weight) = section.piezometric_line.empty() ? 0 : section.water_unit_weight;
  for (int i = 0; const Layer& layer : section.layers) {
    at(ParameterRows::unit_weight(i)) = layer.unit_weight;
    at(ParameterRows::cohesion(i)) = layer.cohesion;
    at(ParameterRows::tan_phi(i++)) = std::tan(layer.friction_angle_deg * (std::numbers::pi / 180));
  }
  for (int i = 0; const StripLoad& load : section.strip_loads) at(rows.pressure(i++)) = load.pressure;
}

}  // namespace detail
}  // namespace hotloop::slope
