#include "hotloop/io/slope_results.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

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

}  // namespace

std::string fixed_text(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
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
  if (result.method == slope::Method::janbu_corrected) json["janbu_correction"] = result.janbu_correction;
  json.update({{"circles", counts_json(result.circles)}, {"warnings", result.warnings}});
  return json_text(json);
}

std::string sweep_to_json(std::span<const slope::Axis> axes, const slope::Study& study,
                          slope::Method method) {
  OrderedJson json{{"method", name_of(method)}, {"parameters", OrderedJson::object()}};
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
  if (std::ranges::any_of(study.slips, has_bishop_factor))
    json["bishop_factor"] = grid_of([](const slope::Slip& slip) { return slip.bishop_factor; });
  return json_text(json);
}

std::string to_json(const slope::Reliability& reliability, const slope::Study& study, slope::Method method) {
  return json_text({
      {"method", name_of(method)},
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
  });
}

std::string to_text(const slope::Result& result) {
  const slope::Circle& circle = result.circle;
  const slope::Counts& counts = result.circles;
  std::string text = labelled(
      "factor of safety", concat(fixed_text(result.factor_of_safety, 3), " (", name_of(result.method), ")"));
  if (has_bishop_factor(result)) text += labelled("minimum by bishop", fixed_text(result.bishop_factor, 3));
  text += labelled("circle", concat("centre ", point_text(circle.xc, circle.yc), ", radius ",
                                    fixed_text(circle.radius, 3)));
  text += labelled(
      "slide", concat("from ", point_text(result.entry.x, result.entry.y), " to ",
                      point_text(result.exit.x, result.exit.y), ", ", fixed_text(result.depth, 3), " deep"));
  text += labelled("lowest m_alpha", fixed_text(result.min_m_alpha, 3));
  if (result.method == slope::Method::spencer) {
    text += labelled("interslice angle", fixed_text(result.interslice_angle_deg, 2) + " degrees");
  }
  if (result.method == slope::Method::janbu_corrected)
    text += labelled("correction f0", fixed_text(result.janbu_correction, 3));
  return text +
         labelled("circles", concat(counts.valid, " valid, ", counts.low_m_alpha,
                                    " with too low an m_alpha, ", counts.not_converged, " not converged"));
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
  csv.row("xc", "yc", "radius", "entry_x", "exit_x", "min_m_alpha", "status");
  for (std::size_t trial = 0; trial < slips.size(); ++trial) {
    const slope::Slip& slip = slips[trial];
    for (const double value : trials.row(trial)) csv.cell(value);
    csv.cell(slip.factor_of_safety);
    if (compared) csv.cell(slip.bishop_factor);
    csv.row(slip.circle.xc, slip.circle.yc, slip.circle.radius, slip.entry.x, slip.exit.x, slip.min_m_alpha,
            name_of(slip.status));
  }
}

}  // namespace hotloop::io
