#include "hotloop/slope/analysis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "hotloop/core/error.hpp"
#include "hotloop/slope/detail/solver.hpp"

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
       "min_depth, "
       "entry, exit and base_elevation");
}

// Under each straight piece of ground, the mass is thickest where the arc runs parallel to it.
double depth_of(const Polyline& ground, const Slip& slip) {
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const Circle& circle = slip.circle;
  double depth = 0;
  for (std::size_t i = 1; i < ground.size(); ++i) {
    const Point& a = ground[i - 1];
    const Point& b = ground[i];
    if (b.x <= left || a.x >= right) continue;
    const double parallel = circle.xc + circle.radius * (b.y - a.y) / std::hypot(b.x - a.x, b.y - a.y);
    const double x = std::clamp(parallel, std::max(a.x, left), std::min(b.x, right));
    const double drop =
        std::sqrt(std::max(0.0, (circle.radius - x + circle.xc) * (circle.radius + x - circle.xc)));
    depth = std::max(depth, height_at(ground, x) - circle.yc + drop);
  }
  return depth;
}

bool is_under_water(const Section& section, const Slip& slip) {
  const auto drowned = [&](const Point& end) {
    return height_at(section.piezometric_line, end.x) > end.y + 1e-9;
  };
  return !section.piezometric_line.empty() && (drowned(slip.entry) || drowned(slip.exit));
}

// Spencer's equations have no solution on many circles through steep or layered slopes, which leaves its
// minimum too high. Bishop's method shows by how much.
void compare_with_bishop(const Executor& executor, const detail::Batch& spencer, Result& result) {
  Options options = spencer.options;
  options.method = Method::bishop;
  Slip bishop;
  detail::solve(executor, {spencer.geometry, spencer.survey, spencer.parameters, options}, {&bishop, 1});
  if (!(bishop.factor_of_safety < 0.97 * result.factor_of_safety)) return;
  result.warnings.push_back(
      concat("bishop finds a lower factor, ", std::round(1000 * bishop.factor_of_safety) / 1000,
             "; spencer has no solution on some circles, and its minimum may be too high"));
}

std::vector<std::string> warnings_for(const Section& section, const Options& options, double scale,
                                      const Result& result) {
  std::vector<std::string> warnings;
  const auto warn_if = [&](bool condition, const char* text) {
    if (condition) warnings.emplace_back(text);
  };
  warn_if(result.factor_of_safety == 0, "the soil on this circle has no strength left");
  warn_if(options.method == Method::ordinary && is_under_water(section, result),
          "under ponded water the ordinary method gives factors that are far too low; see "
          "ordinary_effective_weight");
  warn_if(
      options.method == Method::spencer && std::isnan(result.interslice_angle_deg),
      "no interslice angle balances the forces; without friction, the factor follows from the moments alone");
  warn_if(result.one_of_several,
          "the circle passes underground more than once; this is the least safe mass that is closed at both "
          "ends");
  if (section.circle) return warnings;
  const bool shallow = options.min_depth == 0 && result.depth < 0.02 * scale;
  warn_if(shallow,
          "the critical slide is very shallow, as in soil without cohesion; min_depth finds deeper ones");
  warn_if(detail::reaches_an_end(section, result) && !shallow,
          "the critical circle reaches an end of the section; a wider one may be less safe");
  const bool iterated =
      options.method != Method::ordinary && options.method != Method::ordinary_effective_weight;
  warn_if(iterated && std::abs(result.min_m_alpha - options.min_m_alpha) < 0.005 &&
              result.circles.low_m_alpha > 0,
          "the critical circle is at the limit min_m_alpha; steeper exits may be less safe, so compare the "
          "ordinary method");
  return warnings;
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
  detail::validate(section, options);
  const detail::Geometry geometry(section);
  const detail::Survey survey = detail::plan_survey(geometry, options);
  const detail::ParameterTable parameters(section, 1);
  const detail::Batch batch{geometry, survey, parameters, options};
  Slip slip;
  const Counts circles = detail::solve(executor, batch, {&slip, 1});
  Result result{slip, options.method, Slip::none, circles};
  require_answer(section, result);
  result.depth = depth_of(section.ground, result);
  result.warnings = warnings_for(section, options, geometry.scale, result);
  if (options.method == Method::spencer && !section.circle) compare_with_bishop(executor, batch, result);
  return result;
}

Counts factors_of_safety(const Executor& executor, const Section& section, const Array& circles,
                         const Array& factors, const Options& options) {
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

bool reaches_an_end(const Section& section, const Slip& slip) {
  const auto [left, right] = std::minmax(slip.entry.x, slip.exit.x);
  const double margin = 1e-3 * (right - left);
  return left < section.ground.front().x + margin || right > section.ground.back().x - margin;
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
