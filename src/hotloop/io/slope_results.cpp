#include "hotloop/io/slope_results.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>

#include "hotloop/core/error.hpp"
#include "hotloop/io/json.hpp"
#include "hotloop/table/csv_writer.hpp"

namespace hotloop::io {
namespace {

OrderedJson counts_json(const slope::Counts& counts) {
  return {
      {"valid", counts.valid}, {"low_m_alpha", counts.low_m_alpha}, {"not_converged", counts.not_converged}};
}

std::string labelled(std::string_view label, const std::string& value) {
  return concat(std::left, std::setw(24), label, value, "\n");
}

std::string point_text(double x, double y) {
  return concat("(", fixed_text(x, 3), ", ", fixed_text(y, 3), ")");
}

bool has_bishop_factor(const slope::Slip& slip) { return !std::isnan(slip.bishop_factor); }

bool has_both_kinds(const slope::Slip& slip) {
  return !std::isnan(slip.polyline_factor) || slip.polylines_unsolved;
}

OrderedJson points_json(const slope::Polyline& line) {
  OrderedJson points = OrderedJson::array();
  for (const slope::Point& point : line) points.push_back({point.x, point.y});
  return points;
}

std::string counts_text(const slope::Counts& counts) {
  return concat(counts.valid, " valid, ", counts.low_m_alpha, " with too low an m_alpha, ",
                counts.not_converged, " not converged");
}

}  // namespace

std::string fixed_text(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string method_of(const slope::Study& study) {
  if (study.slips.empty()) return "bishop";
  std::set<slope::Method> methods;
  for (const slope::Slip& slip : study.slips) methods.insert(slip.method);
  std::string names;
  for (const slope::Method method : methods) names += concat(names.empty() ? "" : "+", name_of(method));
  return names;
}

std::string to_json(const slope::Result& result) {
  const auto [left, right] = std::minmax(result.entry.x, result.exit.x);
  const slope::Circle& circle = result.circle;
  OrderedJson json{
      {"method", name_of(result.method)},
      {"factor_of_safety", result.factor_of_safety},
      {"circle", {{"xc", circle.xc}, {"yc", circle.yc}, {"radius", circle.radius}}},
      {"entry", {result.entry.x, result.entry.y}},
      {"exit", {result.exit.x, result.exit.y}},
      {"ends_x", {left, right}},
      {"depth", result.depth},
      {"min_m_alpha", result.min_m_alpha},
  };
  if (result.method == slope::Method::spencer) json["interslice_angle_deg"] = result.interslice_angle_deg;
  if (has_bishop_factor(result)) json["bishop_factor"] = result.bishop_factor;
  if (!std::isnan(result.squeezing_factor)) json["squeezing_factor"] = result.squeezing_factor;
  if (!std::isnan(result.janbu_correction)) json["janbu_correction"] = result.janbu_correction;
  if (result.method == slope::Method::morgenstern_price) json["interslice_lambda"] = result.interslice_lambda;
  if (result.crack_depth > 0) json["crack_depth"] = result.crack_depth;
  if (std::isnan(circle.radius)) json["circle"] = nullptr;
  json.update({{"circles", counts_json(result.circles)},
               {"warnings", result.warnings},
               {"shape", name_of(result.shape)},
               {"surface", points_json(result.surface)},
               {"circle_factor", result.circle_factor},
               {"polyline_factor", result.polyline_factor},
               {"other_surface", points_json(result.other_surface)},
               {"polylines", counts_json(result.polylines)}});
  return json_text(json);
}

std::string sweep_to_json(std::span<const slope::Axis> axes, const slope::Study& study) {
  OrderedJson json{{"method", method_of(study)}, {"parameters", OrderedJson::object()}};
  Shape shape;
  for (const slope::Axis& axis : axes) {
    json["parameters"][axis.parameter] = axis.values;
    shape.push_back(std::ssize(axis.values));
  }
  const auto grid_of = [&](double (*value)(const slope::Slip&)) {
    std::vector<double> values(study.slips.size());
    std::ranges::transform(study.slips, values.begin(), value);
    return json_of(Array(values.data(), shape));
  };
  json["factor_of_safety"] = grid_of([](const slope::Slip& slip) { return slip.factor_of_safety; });
  json["circle"] = {{"xc", grid_of([](const slope::Slip& slip) { return slip.circle.xc; })},
                    {"yc", grid_of([](const slope::Slip& slip) { return slip.circle.yc; })},
                    {"radius", grid_of([](const slope::Slip& slip) { return slip.circle.radius; })}};
  json.update({{"circles", counts_json(study.circles)}, {"warnings", study.warnings}});
  json["circle_factor"] = grid_of([](const slope::Slip& slip) { return slip.circle_factor; });
  json["polyline_factor"] = grid_of([](const slope::Slip& slip) { return slip.polyline_factor; });
  json["polylines"] = counts_json(study.polylines);
  if (std::ranges::any_of(study.slips, has_bishop_factor))
    json["bishop_factor"] = grid_of([](const slope::Slip& slip) { return slip.bishop_factor; });
  return json_text(json);
}

std::string to_json(const slope::Reliability& reliability, const slope::Study& study) {
  return json_text({
      {"method", method_of(study)},
      {"probability_of_failure", reliability.probability_of_failure},
      {"standard_error", reliability.standard_error},
      {"samples", reliability.samples},
      {"failures", reliability.failures},
      {"unresolved", reliability.unresolved},
      {"mean", reliability.mean},
      {"standard_deviation", reliability.standard_deviation},
      {"reliability_index", reliability.reliability_index},
      {"circles", counts_json(study.circles)},
      {"warnings", study.warnings},
      {"polylines", counts_json(study.polylines)},
  });
}

std::string to_text(const slope::Result& result) {
  const slope::Circle& circle = result.circle;
  std::string text = labelled(
      "factor of safety", concat(fixed_text(result.factor_of_safety, 3), " (", name_of(result.method), ")"));
  if (has_bishop_factor(result)) text += labelled("minimum by bishop", fixed_text(result.bishop_factor, 3));
  if (has_both_kinds(result)) {
    text += labelled("critical circle", fixed_text(result.circle_factor, 3));
    text += labelled("critical polyline", fixed_text(result.polyline_factor, 3));
  }
  if (result.squeezing_factor < result.factor_of_safety)
    text += labelled("squeezed seam", fixed_text(result.squeezing_factor, 3));
  if (!std::isnan(circle.radius)) {
    text += labelled("circle", concat("centre ", point_text(circle.xc, circle.yc), ", radius ",
                                      fixed_text(circle.radius, 3)));
  }
  for (std::size_t i = 0; result.shape == slope::SlipShape::polyline && i < result.surface.size(); ++i)
    text += labelled(i == 0 ? "polyline" : "", point_text(result.surface[i].x, result.surface[i].y));
  text += labelled(
      "slide", concat("from ", point_text(result.entry.x, result.entry.y), " to ",
                      point_text(result.exit.x, result.exit.y), ", ", fixed_text(result.depth, 3), " deep"));
  if (result.crack_depth > 0) text += labelled("tension crack", fixed_text(result.crack_depth, 3) + " deep");
  text += labelled("lowest m_alpha", fixed_text(result.min_m_alpha, 3));
  if (result.method == slope::Method::spencer) {
    text += labelled("interslice angle", fixed_text(result.interslice_angle_deg, 2) + " degrees");
  }
  if (!std::isnan(result.janbu_correction))
    text += labelled("correction f0", fixed_text(result.janbu_correction, 3));
  if (result.method == slope::Method::morgenstern_price)
    text += labelled("lambda", fixed_text(result.interslice_lambda, 3));
  if (result.circles.valid > 0) text += labelled("circles", counts_text(result.circles));
  if (has_both_kinds(result)) text += labelled("polylines", counts_text(result.polylines));
  return text;
}

std::string to_text(const slope::Reliability& reliability) {
  return labelled("probability of failure",
                  concat(std::setprecision(4), reliability.probability_of_failure, ", standard error ",
                         std::setprecision(2), reliability.standard_error)) +
         labelled("failures", concat(reliability.failures, " of ", reliability.samples, " samples, counting ",
                                     reliability.unresolved, " unresolved")) +
         labelled("factor of safety",
                  concat("mean ", fixed_text(reliability.mean, 3), ", standard deviation ",
                         fixed_text(reliability.standard_deviation, 3))) +
         labelled("reliability index", fixed_text(reliability.reliability_index, 2));
}

void write_slips_csv(OutputFile& file, std::span<const slope::Slip> slips, const slope::Trials& trials) {
  CsvWriter csv(file);
  for (const std::string& parameter : trials.parameters) csv.cell(parameter);
  const bool compared = std::ranges::any_of(slips, has_bishop_factor);
  csv.cell("factor_of_safety");
  if (compared) csv.cell("bishop_factor");
  for (const char* name : {"xc", "yc", "radius", "entry_x", "exit_x", "min_m_alpha", "status"})
    csv.cell(name);
  const bool both = std::ranges::any_of(slips, has_both_kinds);
  both ? csv.row("shape", "circle_factor", "polyline_factor", "method") : csv.end_row();
  for (std::size_t trial = 0; trial < slips.size(); ++trial) {
    const slope::Slip& slip = slips[trial];
    for (const double value : trials.row(trial)) csv.cell(value);
    csv.cell(slip.factor_of_safety);
    if (compared) csv.cell(slip.bishop_factor);
    for (const double value :
         {slip.circle.xc, slip.circle.yc, slip.circle.radius, slip.entry.x, slip.exit.x, slip.min_m_alpha})
      csv.cell(value);
    csv.cell(name_of(slip.status));
    both ? csv.row(name_of(slip.shape), slip.circle_factor, slip.polyline_factor, name_of(slip.method))
         : csv.end_row();
  }
}

std::array<double, slice_columns.size()> numbers_of(const slope::SliceRow& row) {
  return {row.x,
          row.y,
          row.width,
          row.length,
          row.alpha_deg,
          row.cohesion,
          row.friction_angle_deg,
          row.pore_pressure,
          row.vertical,
          row.horizontal,
          row.couple,
          row.m_alpha,
          row.normal,
          row.shear,
          row.interslice_normal,
          row.interslice_shear};
}

void write_slices_csv(OutputFile& file, std::span<const slope::SliceRow> rows) {
  CsvWriter csv(file);
  csv.cell("kind").cell("layer");
  for (const std::string_view name : slice_columns) csv.cell(name);
  csv.end_row();
  for (const slope::SliceRow& row : rows) {
    csv.cell(name_of(row.kind)).cell(row.layer);
    for (const double value : numbers_of(row)) csv.cell(value);
    csv.end_row();
  }
}

}  // namespace hotloop::io
