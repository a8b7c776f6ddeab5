#include "hotloop/slope/detail/solver.hpp"

#include <initializer_list>

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/wander.hpp"

namespace hotloop::slope::detail {
namespace {

// Many seeds get a few generations, to tell their basins apart, and the best few are then polished.
constexpr Round sifting{.seeds = 48, .spread = 0.1, .generations = 8, .flatness = 1e-3, .alike = 0.1};
constexpr Round closing{.seeds = 10, .spread = 0.04, .generations = 24, .flatness = 1e-4};
constexpr Round polishing{.seeds = 3, .spread = 0.02, .generations = 60, .flatness = 1e-6, .runs = 6};

// Spencer's minimum often lies in a long, narrow valley on the edge of the circles that have a solution. A
// strategy stalls there, so the best start again for as long as they gain.
constexpr Round restarting{.seeds = 4, .spread = 0.08, .generations = 40, .flatness = 1e-4, .runs = 12};
constexpr Round closing_both{2 * closing.seeds, closing.spread, closing.generations, closing.flatness};

constexpr int per_search = sifting.seeds;

// The same for every search, so that it is repeatable. Samples come in opposite pairs.
const std::vector<double>& normal_samples() {
  static const std::vector<double> samples = [] {
    Random random(0);
    std::vector<double> values;
    for (int pair = 0; pair < polishing.generations * 3 * Strategy::population / 2; ++pair) {
      values.push_back(random.normal());
      values.push_back(-values.back());
    }
    return values;
  }();
  return samples;
}

// The cost of one pack of circles.
double nanoseconds_for(Method method, int slices) {
  return (method == Method::spencer ? 60.0 : 15.0) * (slices + 10);
}

template <class Exec>
Counts total_of(const Workspace<Exec>& workspace, const ViewOf<Exec, Counts>& view) {
  std::vector<Counts> parts(view.extent(0));
  workspace.fetch(view, std::span(parts));
  Counts total;
  for (const Counts& part : parts) total += part;
  return total;
}

// The steps of a search by one method, in all trials at once.
template <class Exec>
class Search {
 public:
  Search(const Exec& exec, Workspace<Exec>& workspace, const Model<Exec>& model, const Survey& survey)
      : exec_(exec),
        workspace_(workspace),
        windows_(workspace.send(survey.windows)),
        state_{model,
               workspace.send(survey.stops),
               workspace.send(normal_samples()),
               workspace.template make<Seed>(model.trials * per_search),
               workspace.template make<Counts>(model.trials * per_search),
               survey.entry,
               survey.exit,
               per_search} {}

  void survey() {
    const Sheets sheets(model().rows.layers);
    const Index windows = model().trials * static_cast<Index>(windows_.extent(0));
    const Index surveyed = windows * sheets.count;
    const auto minima = workspace_.template make<float>(surveyed);
    const SearchState<Exec> tables{model(),
                                   windows_,
                                   sheets,
                                   workspace_.template make<float>(surveyed),
                                   workspace_.template make<Status>(surveyed),
                                   state_.counts};
    for_each(exec_, "hotloop::slope::survey", surveyed / Model<Exec>::lanes, SurveyWindows<Exec>{tables},
             {.nanoseconds = nanoseconds_for(model().method, survey_slices)});
    for_each(exec_, "hotloop::slope::mark_minima", windows, MarkMinima<Exec>{tables, minima},
             {.nanoseconds = 50});
    using Choose = ChooseSeeds<Exec>;
    for_each_group(
        exec_, "hotloop::slope::choose_seeds", model().trials,
        Choose{tables, minima, state_.seeds, per_search},
        {.nanoseconds = static_cast<double>(tables.per_trial()),
         .scratch_bytes = Index{Choose::threads} * (per_search + 1) * Index{sizeof(typename Choose::Key)},
         .gpu_threads = Choose::threads});
  }

  void refine(const Round& round) {
    run_groups("hotloop::slope::refine", round.seeds, round.generations, Refine<Exec>{state_, round});
    rank_seeds(round.seeds, round.alike);
  }

  void wander(const Search& bishop, const Round& before) {
    using Walk = Wander<Exec>;
    run_groups("hotloop::slope::wander", Walk::groups, Walk::steps,
               Walk{state_, bishop.state_.seeds, before.seeds});
    rank_seeds(before.seeds + Walk::groups, before.alike);
  }

  void adopt_seeds(const Search& other, int count) {
    for_each(exec_, "hotloop::slope::adopt_seeds", model().trials,
             AdoptSeeds<Exec>{state_.seeds, other.state_.seeds, per_search, count});
  }

  Counts write(const ViewOf<Exec, Slip>& slips) {
    const auto totals = workspace_.template make<Counts>(model().trials);
    for_each(exec_, "hotloop::slope::write_critical", model().trials,
             WriteCritical<Exec>{model(), state_.seeds, state_.counts, totals, slips, per_search});
    return total_of(workspace_, totals);
  }

  void compare_with(const Search& bishop, const ViewOf<Exec, Slip>& slips) {
    for_each(exec_, "hotloop::slope::compare_with_bishop", model().trials,
             CompareWithBishop<Exec>{model(), bishop.state_.seeds, slips, per_search},
             {.nanoseconds = nanoseconds_for(model().method, model().slices)});
  }

 private:
  [[nodiscard]] const Model<Exec>& model() const { return state_.model; }

  template <class Functor>
  void run_groups(const char* label, int per_trial, int generations, const Functor& functor) {
    for_each_group(exec_, label, model().trials * per_trial, functor,
                   {.nanoseconds = generations * nanoseconds_for(model().method, model().slices),
                    .scratch_bytes = sizeof(Generation),
                    .gpu_threads = Strategy::population});
  }

  void rank_seeds(int count, double alike) {
    for_each(exec_, "hotloop::slope::rank_seeds", model().trials,
             RankSeeds<Exec>{state_.seeds, per_search, count, alike});
  }

  const Exec& exec_;
  Workspace<Exec>& workspace_;
  ViewOf<Exec, const Window> windows_;
  Refinement<Exec> state_;
};

template <class Exec>
Counts search(const Exec& exec, Workspace<Exec>& workspace, const Model<Exec>& model, const Survey& survey,
              const ViewOf<Exec, Slip>& slips) {
  const bool is_spencer = model.method == Method::spencer;
  Task task("slope", is_spencer ? 9 : 4);
  const auto refine = [&](Search<Exec>& search, std::initializer_list<Round> rounds) {
    for (const Round& round : rounds) {
      search.refine(round);
      task.advance();
    }
  };
  Model<Exec> first_model = model;
  if (is_spencer) first_model.method = Method::bishop;
  Search<Exec> first(exec, workspace, first_model, survey);
  first.survey();
  task.advance();
  refine(first, {sifting, closing, polishing});
  if (!is_spencer) return first.write(slips);

  // On steep or layered slopes few circles have a solution by Spencer's method, and its own survey can miss
  // a whole basin. So it also sets out from Bishop's minima.
  Search<Exec> spencer(exec, workspace, model, survey);
  spencer.survey();
  task.advance();
  refine(spencer, {sifting});
  spencer.adopt_seeds(first, closing.seeds);
  refine(spencer, {closing_both, restarting});
  spencer.wander(first, restarting);
  refine(spencer, {polishing});
  const Counts counts = spencer.write(slips);
  spencer.compare_with(first, slips);
  return counts;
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
             {.nanoseconds = nanoseconds_for(batch.options.method, batch.options.slices)});
  } else {
    counts = search(exec, workspace, model, batch.survey, answers);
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
                 {.nanoseconds = packs * nanoseconds_for(batch.options.method, batch.options.slices),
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
