#include <algorithm>
#include <filesystem>

#include "command.hpp"
#include "hotloop/io/section_file.hpp"
#include "hotloop/io/slope_results.hpp"
#include "hotloop/mpi/slope_trials.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/plot/slope_pictures.hpp"
#include "values.hpp"

namespace hotloop::app {
namespace {

struct SlopeArguments {
  std::string section;
  std::string method;
  slope::Options options;
  std::string entry, exit, circle, surface;
  bool search = false;
  bool fixed_circle = false;
  std::vector<std::string> sweeps, randoms;
  std::optional<Index> samples;
  std::optional<std::uint64_t> seed;
  std::string plot, slice_table;
};

std::vector<std::string_view> split_at_any(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  }
  return parts;
}

// As many numbers as `form` has parts.
std::vector<double> numbers_like(std::string_view form, std::string_view option, std::string_view text) {
  const std::vector<std::string_view> parts = split_at_any(text, ",:");
  require(parts.size() == split_at_any(form, ",:").size(), option, " has ", io::quoted_text(text),
          "; expected ", form);
  std::vector<double> numbers;
  numbers.reserve(parts.size());
  for (const std::string_view part : parts) numbers.push_back(parse_real(option, io::trimmed(part)));
  return numbers;
}

std::optional<slope::Range> range_from(std::string_view option, std::string_view text) {
  if (text.empty()) return {};
  const std::vector<double> ends = numbers_like("FROM:TO", option, text);
  return slope::Range{ends[0], ends[1]};
}

slope::Polyline surface_from(std::string_view text) {
  const std::vector<std::string_view> parts = split_at_any(text, ",:");
  require(parts.size() >= 4 && parts.size() % 2 == 0, "--surface has ", io::quoted_text(text),
          "; expected X,Y:X,Y:...");
  const auto number = [&](std::size_t i) { return parse_real("--surface", io::trimmed(parts[i])); };
  slope::Polyline surface;
  for (std::size_t i = 0; i < parts.size(); i += 2) surface.push_back({number(i), number(i + 1)});
  return surface;
}

slope::Axis axis_from(const std::string& text) {
  const std::size_t equals = text.find('=');
  require(equals != std::string::npos, "--sweep is ", io::quoted_text(text),
          "; expected NAME=START:STOP:STEP or NAME=A,B,C");
  const std::string name = text.substr(0, equals);
  return {name, swept_values(name, text.substr(equals + 1)).to_vector<double>()};
}

slope::RandomVariable variable_from(std::string_view text) {
  const std::vector<std::string_view> sides = split_at_any(text, "=");
  const std::size_t colon = sides.back().find(':');
  require(sides.size() == 2 && colon != std::string_view::npos, "--random is ", io::quoted_text(text),
          "; expected NAME=normal:MEAN:SD, NAME=lognormal:MEAN:SD or NAME=uniform:LOW:HIGH");
  const slope::Distribution distribution = slope::distribution_named(sides[1].substr(0, colon));
  const std::vector<double> numbers =
      numbers_like(distribution == slope::Distribution::uniform ? "LOW:HIGH" : "MEAN:SD", "--random",
                   sides[1].substr(colon + 1));
  return {std::string(sides[0]), distribution, numbers[0], numbers[1]};
}

// One run of the command. Outputs are opened before the work and take their names after it, on the root.
class SlopeRun {
 public:
  SlopeRun(const SlopeArguments& arguments, const Context& context)
      : arguments_(arguments),
        context_(context),
        section_(io::read_section(arguments.section)),
        options_(arguments.options) {
    require(!arguments.fixed_circle || !arguments.randoms.empty() || !arguments.sweeps.empty(),
            "--fixed-circle needs --sweep or --random");
    require(!arguments.randoms.empty() || !(arguments.samples || arguments.seed),
            "--samples and --seed need --random");
    const std::string& table = arguments.slice_table;
    require(table.empty() || io::has_extension(table, ".csv") || io::has_extension(table, ".tsv"),
            "--slice-table is ", table, "; expected a name that ends in .csv or .tsv");
    require(table.empty() ||
                std::filesystem::weakly_canonical(std::filesystem::absolute(table)) !=
                    std::filesystem::weakly_canonical(std::filesystem::current_path() / context.output),
            "-o and --slice-table both name ", table);
    require(arguments.plot.empty() || io::has_extension(arguments.plot, ".svg"), "--plot is ", arguments.plot,
            "; expected a name that ends in .svg");
    if (!arguments.method.empty()) options_.method = slope::method_named(arguments.method);
    options_.entry = range_from("--entry", arguments.entry);
    options_.exit = range_from("--exit", arguments.exit);
    if (arguments.search || !arguments.circle.empty() || !arguments.surface.empty()) {
      section_.circle.reset();
      section_.surface = arguments.surface.empty() ? slope::Polyline() : surface_from(arguments.surface);
    }
    if (!arguments.circle.empty()) {
      const std::vector<double> circle = numbers_like("XC,YC,RADIUS", "--circle", arguments.circle);
      section_.circle = slope::Circle{circle[0], circle[1], circle[2]};
    }
    if (arguments.fixed_circle)
      search_warnings_ = slope::fix_critical_circle(context.executor(), section_, options_);
    if (!mpi::is_root()) return;
    const bool draws = io::has_extension(context.output, ".svg");
    require(!draws || arguments.plot.empty(),
            "-o and --plot both name a picture; give -o a .csv or .json file");
    output_ = std::make_unique<io::OutputFile>(draws ? "" : context.output);
    if (draws || !arguments.plot.empty())
      picture_ = std::make_unique<io::OutputFile>(draws ? context.output : arguments.plot);
    if (!table.empty()) slices_ = std::make_unique<io::OutputFile>(table);
  }

  void analyze() {
    if (!mpi::is_root()) return;
    const slope::Result result = slope::analyze(context_.executor(), section_, options_);
    if (picture_) picture_->write(io::section_svg(section_, result));
    if (slices_)
      io::write_slices_csv(*slices_, slope::slice_table(context_.executor(), section_, result, options_));
    report(std::vector<slope::Slip>{result}, {}, result.warnings, io::to_json(result), io::to_text(result));
  }

  void sweep() {
    std::vector<slope::Axis> axes(arguments_.sweeps.size());
    std::ranges::transform(arguments_.sweeps, axes.begin(), axis_from);
    if (picture_) io::check_drawable(axes);
    const slope::Trials trials = slope::grid_trials(axes);
    const slope::Study study = study_of(trials);
    if (!mpi::is_root()) return;
    if (picture_) picture_->write(io::sweep_svg(axes, study.factors(), io::method_of(study)));
    report(study.slips, trials, study.warnings, context_.json ? io::sweep_to_json(axes, study) : "", "");
  }

  void sample() {
    std::vector<slope::RandomVariable> variables(arguments_.randoms.size());
    std::ranges::transform(arguments_.randoms, variables.begin(), variable_from);
    const slope::Trials trials = slope::random_trials(
        variables, arguments_.samples.value_or(slope::default_samples), arguments_.seed.value_or(0));
    const slope::Study study = study_of(trials);
    if (!mpi::is_root()) return;
    const slope::Reliability reliability = slope::reliability_of(study.slips);
    if (picture_) picture_->write(io::samples_svg(study.factors(), io::method_of(study)));
    report(study.slips, trials, study.warnings, io::to_json(reliability, study), io::to_text(reliability));
  }

 private:
  [[nodiscard]] slope::Study study_of(const slope::Trials& trials) const {
    slope::Study study =
        mpi::analyze_trials(context_.executor(faster_for_slope_study(static_cast<Index>(trials.size()))),
                            section_, trials, options_);
    study.warnings.insert(study.warnings.begin(), search_warnings_.begin(), search_warnings_.end());
    return study;
  }

  // Writes a table of the slips if -o names one, or if there is no other text to give.
  void report(std::span<const slope::Slip> slips, const slope::Trials& trials,
              const std::vector<std::string>& warnings, const std::string& json, const std::string& text) {
    const bool to_table =
        io::has_extension(context_.output, ".csv") || io::has_extension(context_.output, ".tsv");
    const std::string summary = context_.json ? json + "\n" : text;
    to_table || summary.empty() ? io::write_slips_csv(*output_, slips, trials) : output_->write(summary);
    if (picture_) picture_->commit();
    if (slices_) slices_->commit();
    output_->commit();
    for (const std::string& warning : warnings) context_.note("warning: " + warning);
    if (to_table && (context_.json || !arguments_.randoms.empty())) context_.summarize(json, text);
  }

  const SlopeArguments& arguments_;
  const Context& context_;
  slope::Section section_;
  slope::Options options_;
  std::vector<std::string> search_warnings_;  // About a fixed circle.
  std::unique_ptr<io::OutputFile> output_;
  std::unique_ptr<io::OutputFile> picture_;
  std::unique_ptr<io::OutputFile> slices_;
};

Action define_slope(Command& command) {
  auto a = std::make_shared<SlopeArguments>();
  command.argument("SECTION", a->section, "A JSON file with the ground, layers, water and loads");
  command.option(
      "-m,--method", a->method,
      "bishop, spencer, morgenstern_price, janbu_simplified, janbu_corrected, janbu_sheared, squeezing, "
      "ordinary or ordinary_effective_weight (default: bishop for circles, spencer for the rest)");
  command.flag("--circles-only", a->options.circles_only,
               "Search no other surfaces: quick, but unsafe where there is a weak layer");
  command.option("--slices", a->options.slices, "Slices, before those that corners and layers add");
  command.option("--min-m-alpha", a->options.min_m_alpha,
                 "Reject surfaces whose m_alpha falls under this near the exit");
  command.option("--min-depth", a->options.min_depth, "Search only slides at least this deep");
  command.option("--entry", a->entry, "Search only slides whose head is in this range of x")
      .value_name("FROM:TO");
  command.option("--exit", a->exit, "Search only slides whose toe is in this range of x")
      .value_name("FROM:TO");
  const Option circle =
      command.option("--circle", a->circle, "Analyse this circle, whatever the section's task")
          .value_name("XC,YC,RADIUS");
  const Option surface =
      command.option("--surface", a->surface, "Analyse this polyline, whatever the section's task")
          .value_name("X,Y:X,Y:...")
          .excludes(circle);
  command.flag("--search", a->search, "Search, even if the section gives a circle or a surface")
      .excludes(circle)
      .excludes(surface);
  const Option sweep =
      command
          .option(
              "--sweep", a->sweeps,
              "Vary a parameter such as layers[1].cohesion over START:STOP:STEP or A,B,C; repeat for a grid")
          .value_name("NAME=VALUES");
  const Option random =
      command
          .option("--random", a->randoms,
                  "Draw a parameter from normal:MEAN:SD, lognormal:MEAN:SD or uniform:LOW:HIGH; may repeat")
          .value_name("NAME=LAW")
          .excludes(sweep);
  command.option("--samples", a->samples,
                 concat("Monte Carlo samples (default ", slope::default_samples, ")"));
  command.option("--seed", a->seed, "Seed of those samples (default 0)");
  command.flag("--fixed-circle", a->fixed_circle,
               "Keep the section's critical circle or polyline in all trials: quick, but on the unsafe side");
  command.option("--plot", a->plot, "Draw the section, the sweep or the samples").value_name("FILE.svg");
  command.option("--slice-table", a->slice_table, "Write the slices and their forces")
      .value_name("FILE.csv")
      .excludes(sweep)
      .excludes(random);
  command.output("Write the result to this .json or .svg file, or a row for each trial to this .csv file",
                 {".csv", ".tsv", ".svg"});
  command.example("hotloop slope levee.json --plot levee.svg --slice-table slices.csv");
  command.example(
      "hotloop slope levee.json --sweep 'layers[0].cohesion=0:20:1' --sweep seismic_kh=0,0.1,0.2 -o "
      "grid.csv");
  command.example("hotloop slope levee.json --random 'layers[1].cohesion=lognormal:28:7' --samples 5000");
  return [a](const Context& context) {
    SlopeRun run(*a, context);
    if (!a->sweeps.empty()) return run.sweep();
    if (!a->randoms.empty()) return run.sample();
    run.analyze();
  };
}

const Registration slope_registration("slope", "Find the factor of safety of a slope", define_slope);

}  // namespace
}  // namespace hotloop::app
