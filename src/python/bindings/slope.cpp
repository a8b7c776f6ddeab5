#include "hotloop/slope/slope.hpp"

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
using SlopeRange = std::optional<std::pair<double, double>>;
using SlopeVariables = std::vector<std::tuple<std::string, std::string, double, double>>;

// A section with its options, and the work that can be done on them.
struct SlopeJob {
  slope::Section section;
  slope::Options options;
};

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

// The columns are those that hotloop.slope names.
auto study_tuple(const slope::Study& study) {
  const Index count = std::ssize(study.slips);
  const Array table = Array::empty(DType::float64, Shape{8, count});
  auto* cell = table.data<double>();
  for (const slope::Slip& slip : study.slips) {
    Index row = 0;
    for (const double value :
         {slip.factor_of_safety, slip.circle.xc, slip.circle.yc, slip.circle.radius, slip.entry.x,
          slip.exit.x, slip.bishop_factor, static_cast<double>(slip.status)}) {
      cell[row++ * count] = value;
    }
    ++cell;
  }
  return std::tuple(table, counts_tuple(study.circles), study.warnings);
}

auto sample_slope(const SlopeJob& job, const Executor& executor, const SlopeVariables& tuples, Index samples,
                  std::uint64_t seed) {
  std::vector<slope::RandomVariable> variables;
  for (const auto& [name, law, a, b] : tuples)
    variables.push_back({name, slope::distribution_named(law), a, b});
  slope::Trials trials = slope::random_trials(variables, samples, seed);
  const slope::Study study = slope::analyze_trials(executor, job.section, trials, job.options);
  const std::string summary = io::to_json(slope::reliability_of(study.slips), study, job.options.method);
  return std::tuple(study_tuple(study), Array(std::move(trials.values)), summary);
}

void bind_slope_job(nb::module_& module) {
  nb::class_<SlopeJob>(module, "Job")
      .def(
          "__init__",
          [](SlopeJob* job, const nb::bytes& json, std::string_view method, int slices, double min_m_alpha,
             double min_depth, const SlopeRange& entry, const SlopeRange& exit, const std::string& name) {
            new (job) SlopeJob{io::parse_section({json.c_str(), json.size()}, name),
                               {slope::method_named(method), slices, min_m_alpha, min_depth,
                                slope_range(entry), slope_range(exit)}};
          },
          "json"_a, "method"_a, "slices"_a, "min_m_alpha"_a, "min_depth"_a, "entry"_a.none(), "exit"_a.none(),
          "name"_a)
      .def("set_circle",
           [](SlopeJob& job, double xc, double yc, double radius) {
             job.section.circle = {xc, yc, radius};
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
            return io::to_json(slope::analyze(executor, job.section, job.options));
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

void bind_slope(nb::module_& module) {
  bind_slope_job(module);
  module.attr("default_samples") = slope::default_samples;
  module.def("status_name", [](int status) { return slope::name_of(static_cast<slope::Status>(status)); });
  module.def("write_file", [](const nb::bytes& path, std::string_view text) {
    io::write_file({path.c_str(), path.size()}, text);
  });
  module.def("section_svg", [](const nb::bytes& json, std::string_view method, const std::vector<double>& n) {
    const slope::Slip slip{.factor_of_safety = n.at(0),
                           .circle = {n.at(1), n.at(2), n.at(3)},
                           .entry = {n.at(4), n.at(5)},
                           .exit = {n.at(6), n.at(7)},
                           .status = slope::Status::ok};
    return io::section_svg(io::parse_section({json.c_str(), json.size()}, "section"), slip,
                           slope::method_named(method));
  });
  module.def("sweep_svg", [](const SlopeAxes& axes, const Array& factors, std::string_view method) {
    return io::sweep_svg(slope_axes(axes), factors.to_vector<double>(), slope::method_named(method));
  });
  module.def("samples_svg", [](const Array& factors, std::string_view method) {
    return io::samples_svg(factors.to_vector<double>(), slope::method_named(method));
  });
}

const Bindings slope_bindings("slope", bind_slope);

}  // namespace
}  // namespace hotloop::python
