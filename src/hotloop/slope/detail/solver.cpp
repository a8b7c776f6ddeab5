#include "hotloop/slope/detail/solver.hpp"

#include <array>

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/search.hpp"

namespace hotloop::slope::detail {
namespace {

// Many seeds get a few generations, to tell their basins apart, and the best few are then polished.
constexpr std::array<Round, 3> rounds{{{32, 0.1, 8, 1e-3}, {8, 0.04, 24, 1e-4}, {3, 0.02, 60, 1e-6}}};

// The same for every search, so that it is repeatable. Samples come in opposite pairs.
const std::vector<double>& normal_samples() {
  static const std::vector<double> samples = [] {
    Random random(0);
    std::vector<double> values;
    for (int pair = 0; pair < rounds.back().generations * 3 * Strategy::population / 2; ++pair) {
      values.push_back(random.normal());
      values.push_back(-values.back());
    }
    return values;
  }();
  return samples;
}

// The cost of one pack of circles.
double nanoseconds_for(const Options& options, int slices) {
  return (options.method == Method::spencer ? 60.0 : 15.0) * (slices + 10);
}

template <class Exec>
Counts total_of(const Workspace<Exec>& workspace, const ViewOf<Exec, Counts>& view) {
  std::vector<Counts> parts(view.extent(0));
  workspace.fetch(view, std::span(parts));
  Counts total;
  for (const Counts& part : parts) total += part;
  return total;
}

template <class Exec>
Counts search(const Exec& exec, Workspace<Exec>& workspace, const Model<Exec>& model, const Survey& survey,
              const Options& options, const ViewOf<Exec, Slip>& slips) {
  const Index trials = model.trials;
  const Sheets sheets(model.rows.layers);
  const Index windows = trials * std::ssize(survey.windows);
  const Index surveyed = windows * sheets.count;
  const int per_search = rounds.front().seeds;
  const auto minima = workspace.template make<float>(surveyed);
  const auto seeds = workspace.template make<Seed>(trials * per_search);
  const auto totals = workspace.template make<Counts>(trials);
  const SearchState<Exec> state{model,
                                workspace.send(survey.windows),
                                sheets,
                                workspace.template make<float>(surveyed),
                                workspace.template make<Status>(surveyed),
                                workspace.template make<Counts>(trials * per_search)};
  Refine<Exec> refine{model,
                      workspace.send(survey.stops),
                      workspace.send(normal_samples()),
                      seeds,
                      state.counts,
                      survey.entry,
                      survey.exit,
                      per_search,
                      {}};

  Task task("slope", 1 + rounds.size());
  for_each(exec, "hotloop::slope::survey", surveyed / Model<Exec>::lanes, SurveyWindows<Exec>{state},
           {.nanoseconds = nanoseconds_for(options, survey_slices)});
  task.advance();
  for_each(exec, "hotloop::slope::mark_minima", windows, MarkMinima<Exec>{state, minima},
           {.nanoseconds = 50});
  for_each(exec, "hotloop::slope::choose_seeds", trials, ChooseSeeds<Exec>{state, minima, seeds, per_search},
           {.nanoseconds = static_cast<double>(state.per_trial())});
  for (const Round& round : rounds) {
    refine.round = round;
    for_each_group(exec, "hotloop::slope::refine", trials * round.seeds, refine,
                   {.nanoseconds = round.generations * nanoseconds_for(options, options.slices),
                    .scratch_bytes = sizeof(typename Refine<Exec>::Generation),
                    .gpu_threads = Strategy::population});
    task.advance();
    for_each(exec, "hotloop::slope::rank_seeds", trials, RankSeeds<Exec>{seeds, per_search, round.seeds});
  }
  for_each(exec, "hotloop::slope::write_critical", trials,
           WriteCritical<Exec>{model, seeds, state.counts, totals, slips, per_search});
  return total_of(workspace, totals);
}

template <class Exec>
Counts solve_on(const Exec& exec, const Batch& batch, std::span<Slip> slips) {
  Workspace<Exec> workspace(exec);
  const Model<Exec> model = workspace.send(batch.geometry, batch.parameters, batch.options);
  const auto answers = workspace.template make<Slip>(model.trials);
  const std::optional<Circle>& circle = batch.geometry.local.circle;
  Counts counts;
  if (circle) {
    for_each(exec, "hotloop::slope::trials", divide_up(model.trials, Model<Exec>::lanes),
             SolveTrials<Exec>{model, *circle, answers},
             {.nanoseconds = nanoseconds_for(batch.options, batch.options.slices)});
  } else {
    counts = search(exec, workspace, model, batch.survey, batch.options, answers);
  }
  workspace.fetch(answers, slips);
  if (circle) {
    for (const Slip& slip : slips) count(slip.status, counts);
  }
  return counts;
}

template <class Exec>
Counts solve_circles_on(const Exec& exec, const Batch& batch, const Array& circles, const Array& factors) {
  constexpr Memory memory = memory_of<Exec>;
  const Array input = circles.as(DType::float64).contiguous().to(memory);
  const bool direct = factors.memory() == memory && factors.is_contiguous() &&
                      factors.dtype() == DType::float64 && !factors.may_overlap(input);
  const Array output = direct ? factors : Array::empty(DType::float64, factors.shape(), memory);
  Workspace<Exec> workspace(exec);
  const Index groups = divide_up(factors.size(), SolveCircles<Exec>::per_group);
  const SolveCircles<Exec> functor{workspace.send(batch.geometry, batch.parameters, batch.options),
                                   view_of<const double, 2>(exec, input), view_of<double>(exec, output),
                                   workspace.template make<Counts>(groups)};
  constexpr Index packs = SolveCircles<Exec>::per_group / Model<Exec>::lanes;
  for_each_group(exec, "hotloop::slope::circles", groups, functor,
                 {.nanoseconds = packs * nanoseconds_for(batch.options, batch.options.slices),
                  .scratch_bytes = sizeof(typename SolveCircles<Exec>::Order),
                  .gpu_threads = 32});
  const Counts counts = total_of(workspace, functor.counts);
  if (!direct) factors.assign(output);
  return counts;
}

}  // namespace

Counts solve(const Executor& executor, const Batch& batch, std::span<Slip> slips) {
  return visit(executor, [&](const auto& exec) { return solve_on(exec, batch, slips); });
}

Counts solve_circles(const Executor& executor, const Batch& batch, const Array& circles,
                     const Array& factors) {
  return visit(executor, [&](const auto& exec) { return solve_circles_on(exec, batch, circles, factors); });
}

}  // namespace hotloop::slope::detail
