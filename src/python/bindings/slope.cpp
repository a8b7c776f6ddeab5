#include "hotloop/slope/slope.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "hotloop/core/output_file.hpp"
#include "hotloop/io/section_file.hpp"
#include "hotloop/io/slope_results.hpp"
#include "hotloop/plot/slope_pictures.hpp"

namespace hotloop::python {
namespace {

using SlopeAxes = std::vector<std::pair<std::string, std::vector<double>>>;
using SlopePoints = std::vector<std::pair<double, double>>;
using SlopeRange = std::optional<std::pair<double, double>>;
using SlopeVariables = std::vector<std::tuple<std::string, std::string, double, double>>;

// A section with its options, and the work that can be done on them.
struct SlopeJob {
  slope::Section section;
  slope::Options options;
};

// A result that Python holds as plain values, made whole again for its picture or its slices.
struct SlopeFinding {
  slope::Section section;
  slope::Result result;
};

slope::Polyline slope_polyline(const SlopePoints& points) {
  slope::Polyline line;
  for (const auto& [x, y] : points) line.push_back({x, y});
  return line;
}

std::optional<slope::Range> slope_range(const SlopeRange& range) {
  return range ? std::optional<slope::Range>({range->first, range->second}) : std::nullopt;
}

std::vector<slope::Axis> slope_axes(const SlopeAxes& pairs) {
  std::vector<slope::Axis> axes;
  for (const auto& [name, values] : pairs) axes.push_back({name, values});
  return axes;
}

auto counts_tuple(const slope::Counts& counts) {
  return std::tuple(counts.valid, counts.low_m_alpha, counts.not_converged);
}

// Of shape (trials, points, 2), filled up with NaN.
Array polylines_array(const slope::Study& study) {
  std::size_t most = 0;
  for (const slope::Polyline& line : study.critical_polylines) most = std::max(most, line.size());
  std::vector<double> values;
  for (std::size_t trial = 0; trial < study.critical_polylines.size(); ++trial) {
    for (const slope::Point& point : study.critical_polylines[trial])
      values.insert(values.end(), {point.x, point.y});
    values.resize((trial + 1) * most * 2, slope::Slip::none);
  }
  return Array(std::move(values)).reshape({std::ssize(study.slips), static_cast<Index>(most), 2});
}

// The columns are those that hotloop.slope names.
auto study_tuple(const slope::Study& study) {
  const Index count = std::ssize(study.slips);
  const Array table = Array::empty(DType::float64, Shape{11, count});
  auto* cell = table.data<double>();
  for (const slope::Slip& slip : study.slips) {
    Index row = 0;
    for (const double value :
         {slip.factor_of_safety, slip.circle.xc, slip.circle.yc, slip.circle.radius, slip.entry.x,
          slip.exit.x, slip.bishop_factor, static_cast<double>(slip.status), slip.circle_factor,
          slip.polyline_factor, static_cast<double>(slip.shape)}) {
      cell[row++ * count] = value;
    }
    ++cell;
  }
  return std::tuple(io::method_of(study), table, polylines_array(study), counts_tuple(study.circles),
                    counts_tuple(study.polylines), study.warnings);
}

auto sample_slope(const SlopeJob& job, const Executor& executor, const SlopeVariables& tuples, Index samples,
                  std::uint64_t seed) {
  std::vector<slope::RandomVariable> variables;
  for (const auto& [name, law, a, b] : tuples)
    variables.push_back({name, slope::distribution_named(law), a, b});
  slope::Trials trials = slope::random_trials(variables, samples, seed);
  const slope::Study study = slope::analyze_trials(executor, job.section, trials, job.options);
  const std::string summary = io::to_json(slope::reliability_of(study.slips), study);
  return std::tuple(study_tuple(study), Array(std::move(trials.values)), summary);
}

void bind_slope_job(nb::module_& module) {
  nb::class_<SlopeJob>(module, "Job")
      .def(
          "__init__",
          [](SlopeJob* job, const nb::bytes& json, const std::optional<std::string>& method, int slices,
             double min_m_alpha, double min_depth, const SlopeRange& entry, const SlopeRange& exit,
             bool circles_only, const std::string& name) {
            new (job) SlopeJob{io::parse_section({json.c_str(), json.size()}, name),
                               {method ? std::optional(slope::method_named(*method)) : std::nullopt, slices,
                                min_m_alpha, min_depth, slope_range(entry), slope_range(exit), circles_only}};
          },
          "json"_a, "method"_a.none(), "slices"_a, "min_m_alpha"_a, "min_depth"_a, "entry"_a.none(),
          "exit"_a.none(), "circles_only"_a, "name"_a)
      .def("set_circle",
           [](SlopeJob& job, double xc, double yc, double radius) {
             job.section.circle = {xc, yc, radius};
             job.section.surface.clear();
           })
      .def("set_surface",
           [](SlopeJob& job, const SlopePoints& points) {
             job.section.circle.reset();
             job.section.surface = slope_polyline(points);
           })
      .def(
          "fix_circle",
          [](SlopeJob& job, const Executor& executor) {
            return slope::fix_critical_circle(executor, job.section, job.options);
          },
          Work())
      .def(
          "analyze",
          [](const SlopeJob& job, const Executor& executor) {
            slope::Result result = slope::analyze(executor, job.section, job.options);
            // The points of an arc would add a sixth to the time of a search, so they are made when asked
            // for.
            if (result.shape != slope::SlipShape::polyline) result.surface.clear();
            return io::to_json(result);
          },
          Work())
      .def(
          "factors",
          [](const SlopeJob& job, const Executor& executor, const Array& circles, const Array& factors) {
            slope::factors_of_safety(executor, job.section, circles, factors, job.options);
          },
          Work())
      .def(
          "sweep",
          [](const SlopeJob& job, const Executor& executor, const SlopeAxes& axes) {
            return study_tuple(slope::analyze_trials(executor, job.section,
                                                     slope::grid_trials(slope_axes(axes)), job.options));
          },
          Work())
      .def("sample", sample_slope, Work());
}

void make_slope_finding(SlopeFinding* finding, const nb::bytes& json, std::string_view method, int shape,
                        const std::array<double, 14>& n, const SlopePoints& polyline,
                        const SlopePoints& other, const std::vector<std::string>& warnings) {
  const slope::Slip slip{.factor_of_safety = n[0],
                         .circle = {n[1], n[2], n[3]},
                         .entry = {n[4], n[5]},
                         .exit = {n[6], n[7]},
                         .interslice_angle_deg = n[8],
                         .interslice_lambda = n[9],
                         .janbu_correction = n[10],
                         .crack_depth = n[11],
                         .circle_factor = n[12],
                         .polyline_factor = n[13],
                         .method = slope::method_named(method),
                         .shape = static_cast<slope::SlipShape>(shape),
                         .status = slope::Status::ok};
  slope::Section section = io::parse_section({json.c_str(), json.size()}, "section");
  section.surface.clear();
  slope::Result result{slip};
  result.surface = polyline.empty() ? slope::points_on_circle(section, slip) : slope_polyline(polyline);
  result.other_surface = slope_polyline(other);
  result.warnings = warnings;
  new (finding) SlopeFinding{std::move(section), std::move(result)};
}

auto slope_slices(const SlopeFinding& finding, const Executor& executor, int slices) {
  std::vector<std::tuple<std::string_view, int, std::array<double, io::slice_columns.size()>>> rows;
  for (const slope::SliceRow& row :
       slope::slice_table(executor, finding.section, finding.result, {.slices = slices}))
    rows.emplace_back(slope::name_of(row.kind), row.layer, io::numbers_of(row));
  return rows;
}

void bind_slope_finding(nb::module_& module) {
  module.attr("slice_columns") = io::slice_columns;
  nb::class_<SlopeFinding>(module, "Finding")
      .def("__init__", make_slope_finding)
      .def("surface",
           [](const SlopeFinding& finding) {
             SlopePoints points;
             for (const slope::Point& point : finding.result.surface) points.emplace_back(point.x, point.y);
             return points;
           })
      .def("svg",
           [](const SlopeFinding& finding) { return io::section_svg(finding.section, finding.result); })
      .def("slices", slope_slices, Work());
}

void bind_slope(nb::module_& module) {
  bind_slope_job(module);
  bind_slope_finding(module);
  module.attr("default_samples") = slope::default_samples;
  module.def("status_name", [](int status) { return slope::name_of(static_cast<slope::Status>(status)); });
  module.def("write_file", [](const nb::bytes& path, std::string_view text) {
    io::write_file({path.c_str(), path.size()}, text);
  });
  module.def("sweep_svg", [](const SlopeAxes& axes, const Array& factors, std::string_view method) {
    return io::sweep_svg(slope_axes(axes), factors.to_vector<double>(), method);
  });
  module.def("samples_svg", [](const Array& factors, std::string_view method) {
    return io::samples_svg(factors.to_vector<double>(), method);
  });
}

const Bindings slope_bindings("slope", bind_slope);

}  // namespace
}  // namespace hotloop::python
