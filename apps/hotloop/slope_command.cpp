#include <algorithm>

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
  std::string method = "bishop";
  slope::Options options;
  std::string entry, exit, circle;
  bool search = false;
  bool fixed_circle = false;
  std::vector<std::string> sweeps, randoms;
  std::optional<Index> samples;
  std::optional<std::uint64_t> seed;
  std::string plot;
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
    require(arguments.plot.empty() || io::has_extension(arguments.plot, ".svg"), "--plot is ", arguments.plot,
            "; expected a name that ends in .svg");
    options_.method = slope::method_named(arguments.method);
    options_.entry = range_from("--entry", arguments.entry);
    options_.exit = range_from("--exit", arguments.exit);
    if (arguments.search) section_.circle.reset();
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
  }

  void analyze() {
    if (!mpi::is_root()) return;
    const slope::Result result = slope::analyze(context_.executor(), section_, options_);
    if (picture_) picture_->write(io::section_svg(section_, result, options_.method));
    report(std::vector<slope::Slip>{result}, {}, result.warnings, io::to_json(result), io::to_text(result));
  }

  void sweep() {
    std::vector<slope::Axis> axes(arguments_.sweeps.size());
    std::ranges::transform(arguments_.sweeps, axes.begin(), axis_from);
    if (picture_) io::check_drawable(axes);
    const slope::Trials trials = slope::grid_trials(axes);
    const slope::Study study = study_of(trials);
    if (!mpi::is_root()) return;
    if (picture_) picture_->write(io::sweep_svg(axes, study.factors(), options_.method));
    report(study.slips, trials, study.warnings,
           context_.json ? io::sweep_to_json(axes, study, options_.method) : "", "");
  }

  void sample() {
    std::vector<slope::RandomVariable> variables(arguments_.randoms.size());
    std::ranges::transform(arguments_.randoms, variables.begin(), variable_from);
    const slope::Trials trials = slope::random_trials(
        variables, arguments_.samples.value_or(slope::default_samples), arguments_.seed.value_or(0));
    const slope::Study study = study_of(trials);
    if (!mpi::is_root()) return;
    const slope::Reliability reliability = slope::reliability_of(study.slips);
    if (picture_) picture_->write(io::samples_svg(study.factors(), options_.method));
    report(study.slips, trials, study.warnings, io::to_json(reliability, study, options_.method),
           io::to_text(reliability));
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
};

Action define_slope(Command& command) {
  auto a = std::make_shared<SlopeArguments>();
  command.argument("SECTION", a->section, "A JSON file with the ground, layers, water and loads");
  command.option("-m,--method", a->method,
                 "bishop, spencer, janbu_simplified, janbu_corrected, ordinary or ordinary_effective_weight");
  command.option("--slices", a->options.slices, "Slices, before those that corners and layers add");
  command.option("--min-m-alpha", a->options.min_m_alpha,
                 "Reject circles whose m_alpha falls under this near the exit");
  command.option("--min-depth", a->options.min_depth, "Search only slides at least this deep");
  command.option("--entry", a->entry, "Search only slides whose head is in this range of x")
      .value_name("FROM:TO");
  command.option("--exit", a->exit, "Search only slides whose toe is in this range of x")
      .value_name("FROM:TO");
  const Option circle =
      command.option("--circle", a->circle, "Analyse this circle, whatever the section's task")
          .value_name("XC,YC,RADIUS");
  command.flag("--search", a->search, "Search, whatever the section's task").excludes(circle);
  const Option sweep =
      command
          .option(
              "--sweep", a->sweeps,
              "Vary a parameter such as layers[1].cohesion over START:STOP:STEP or A,B,C; repeat for a grid")
          .value_name("NAME=VALUES");
  command
      .option("--random", a->randoms,
              "Draw a parameter from normal:MEAN:SD, lognormal:MEAN:SD or uniform:LOW:HIGH; may repeat")
      .value_name("NAME=LAW")
      .excludes(sweep);
  command.option("--samples", a->samples,
                 concat("Monte Carlo samples (default ", slope::default_samples, ")"));
  command.option("--seed", a->seed, "Seed of those samples (default 0)");
  command.flag("--fixed-circle", a->fixed_circle,
               "Keep the section's critical circle in all trials: quick, but on the unsafe side");
  command.option("--plot", a->plot, "Draw the section, the sweep or the samples").value_name("FILE.svg");
  command.output("Write the result to this .json or .svg file, or a row for each trial to this .csv file",
                 {".csv", ".tsv", ".svg"});
  command.example("hotloop slope levee.json --method spencer --plot levee.svg");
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
