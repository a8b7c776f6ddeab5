#include "hotloop/slope/detail/solver.hpp"

#include "hotloop/slope/detail/circles.hpp"
#include "hotloop/slope/detail/random_search.hpp"

namespace hotloop::slope::detail {
namespace {

// Many seeds get a few generations, which shows which of them lead to low minima. The best are then polished.
constexpr Stage sifting{
    .seeds = seeds_per_trial, .spread = 0.1, .generations = 8, .flatness = 1e-3, .alike = 0.1};
constexpr Stage closing{.seeds = 10, .spread = 0.04, .generations = 24, .flatness = 1e-4};
constexpr Stage polishing{.seeds = 3, .spread = 0.02, .generations = 60, .flatness = 1e-6, .runs = 6};

// Spencer's minimum often lies in a long, narrow valley on the edge of the circles that have a solution. A
// strategy stalls there, so the best start again for as long as they gain.
constexpr Stage restarting{.seeds = 4, .spread = 0.08, .generations = 40, .flatness = 1e-4, .runs = 12};
constexpr Stage closing_both{2 * closing.seeds, closing.spread, closing.generations, closing.flatness};

// Every search uses the same draws, so that it is repeatable. They come in pairs of opposite sign.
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

// Gives a search its seeds, in all trials at once.
template <class Exec>
LocalSearch<Exec> surveyed(const Exec& exec, Workspace<Exec>& memory, Model<Exec> model, const Survey& survey,
                           Method method) {
  model.method = method;
  const SurveyWindows<Exec> tables{survey_tables<Circles>(memory, model, survey)};
  for_each(exec, "hotloop::slope::survey", model.trials * tables.per_trial() / Model<Exec>::lanes, tables,
           {.nanoseconds = nanoseconds_for(method, survey_slices)});
  return {choose_seeds<Circles>(exec, tables), memory.send(normal_samples())};
}

template <class Exec>
Counts find_critical(const Exec& exec, Workspace<Exec>& memory, const Model<Exec>& model,
                     const Survey& survey, const ViewOf<Exec, Slip>& slips) {
  const bool rigorous = is_rigorous(model.method);
  Task task("slope", rigorous ? 9 : 4);
  const auto run_groups = [&](const char* label, int per_trial, int generations, const auto& functor) {
    for_each_group(exec, label, model.trials * per_trial, functor,
                   {.nanoseconds = generations * nanoseconds_for(functor.model.method, model.slices),
                    .scratch_bytes = sizeof(Generation),
                    .gpu_threads = Strategy::population});
  };
  const auto refine = [&](const LocalSearch<Exec>& search, const Stage& stage) {
    run_groups("hotloop::slope::refine", stage.seeds, stage.generations, Refine<Exec>{search, stage});
    rank_seeds(exec, search.seeds, stage.seeds, stage.alike);
    task.advance();
  };
  const auto write = [&](const LocalSearch<Exec>& search,
                         const ViewOf<Exec, const CircleSeed, 2>& bishop_seeds) {
    Counts total;
    parallel_reduce(exec, "hotloop::slope::write_critical", model.trials,
                    WriteCritical<Exec>{search, bishop_seeds, slips}, Combine<Counts>(total));
    return total;
  };

  const LocalSearch<Exec> first =
      surveyed(exec, memory, model, survey, rigorous ? Method::bishop : model.method);
  task.advance();
  for (const Stage& stage : {sifting, closing, polishing}) refine(first, stage);
  if (!rigorous) return write(first, {});

  // On steep or layered slopes few circles have a solution by a rigorous method, and its own survey can miss
  // a whole region of low factors. So it also starts from Bishop's minima.
  const LocalSearch<Exec> second = surveyed(exec, memory, model, survey, model.method);
  task.advance();
  refine(second, sifting);
  adopt_seeds(exec, second, first, closing.seeds);
  for (const Stage& stage : {closing_both, restarting}) refine(second, stage);
  using Walk = RandomSearch<Exec>;
  run_groups("hotloop::slope::random_search", Walk::groups, Walk::steps,
             Walk{second, first.seeds, restarting.seeds});
  rank_seeds(exec, second.seeds, restarting.seeds + Walk::groups, restarting.alike);
  refine(second, polishing);
  return write(second, first.seeds);
}

template <class Exec>
Counts solve_on(const Exec& exec, const Batch& batch, Method method, std::span<Slip> slips) {
  Workspace<Exec> memory(exec);
  const Model<Exec> model(memory, batch, method);
  const auto answers = memory.template empty<Slip>(model.trials);
  Counts counts;
  if (const std::optional<Circle>& circle = batch.geometry.local.circle) {
    parallel_reduce(exec, "hotloop::slope::trials", divide_up(model.trials, Model<Exec>::lanes),
                    SolveTrials<Exec>{model, *circle, answers}, Combine<Counts>(counts),
                    {.nanoseconds = nanoseconds_for(model.method, model.slices)});
  } else {
    counts = find_critical(exec, memory, model, batch.survey, answers);
  }
  memory.fetch(answers, slips);
  return counts;
}

template <class Exec>
Counts solve_circles_on(const Exec& exec, const Batch& batch, const Array& circles, const Array& factors) {
  using Solve = SolveCircles<Exec>;
  const Method method = batch.options.method.value_or(Method::bishop);
  const Array input = circles.as(DType::float64).contiguous().to(memory_of<Exec>);
  const bool direct = factors.memory() == memory_of<Exec> && factors.is_contiguous() &&
                      factors.dtype() == DType::float64 && !factors.may_overlap(input);
  const Array output = direct ? factors : Array::empty(DType::float64, factors.shape(), memory_of<Exec>);
  Workspace<Exec> memory(exec);
  const Index groups = divide_up(factors.size(), Solve::per_group);
  const ViewOf<Exec, Counts> by_group = memory.template empty<Counts>(groups);
  constexpr Index packs = Solve::per_group / Solve::lanes;
  for_each_group(exec, "hotloop::slope::circles", groups,
                 Solve{{memory, batch, method},
                       view_of<const double, 2>(exec, input),
                       view_of<double>(exec, output),
                       by_group},
                 {.nanoseconds = packs * nanoseconds_for(method, batch.options.slices),
                  .scratch_bytes = sizeof(typename Solve::Order),
                  .gpu_threads = 32});
  const Counts counts = total_of(exec, by_group.data(), groups);
  if (!direct) factors.assign(output);
  return counts;
}

}  // namespace

// A GPU needs many more trials to fill it.
std::size_t table_budget(const Executor& executor) {
  return visit(executor, []<class Exec>(const Exec&) { return tuned<Exec>(20'000'000, 600'000'000); });
}

Counts solve_on_circle(const Executor& executor, const Batch& batch, Method method, std::span<Slip> slips) {
  return visit(executor, [&](const auto& exec) { return solve_on(exec, batch, method, slips); });
}

Counts solve_circles(const Executor& executor, const Batch& batch, const Array& circles,
                     const Array& factors) {
  return visit(executor, [&](const auto& exec) { return solve_circles_on(exec, batch, circles, factors); });
}

}  // namespace hotloop::slope::detail
