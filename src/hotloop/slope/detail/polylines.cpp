#include <algorithm>

#include "hotloop/slope/detail/polish.hpp"
#include "hotloop/slope/detail/slips.hpp"
#include "hotloop/slope/detail/squeezing.hpp"

namespace hotloop::slope::detail {
namespace {

// Many trapezoids show which seeds lead to low minima. Fewer and fewer are then rounded off, with more
// slices.
constexpr int rounds_without_roots = 2;
constexpr Round rounds[]{
    {.seeds = 40,
     .spread = 0.12,
     .generations = 10,
     .slices = 6,
     .alike = 0.1,
     .axes = Outline::trapezoid_axes},
    {.seeds = 14, .spread = 0.07, .generations = 50, .slices = 10, .alike = 0.05},
    {.seeds = 8, .spread = 0.1, .generations = 70, .slices = 10, .alike = 0.02, .has_twins = true},
    {.seeds = 4, .spread = 0.05, .generations = 100, .slices = 16, .alike = 0},
    {.seeds = 2, .spread = 0.03, .generations = 150, .slices = 20, .alike = 0}};
constexpr int outline_survey_slices = 6;

/// Solves one level of a pack of windows, since the lanes of a pack share their floor.
template <class Exec>
struct SurveyOutlines : SurveyTables<Exec, Outline::axes> {
  using V = typename Model<Exec>::V;

  [[nodiscard]] HOTLOOP_INLINE Index packs() const {
    return (this->windows.extent_int(0) + V::size - 1) / V::size;
  }

  HOTLOOP_FUNCTION void operator()(Index item) const {
    const int levels = this->depths.count;
    const int level = static_cast<int>(item % levels);
    const int first = static_cast<int>(item / levels % packs()) * V::size;
    const Trial trial{item / levels / packs()};
    const int rest = this->windows.extent_int(0) - first;
    Seed<Outline::axes> seeds[V::size];
    for (int lane = 0; lane < V::size && lane < rest; ++lane)
      seeds[lane] = Outline::seed(this->model, this->windows(first + lane), this->depths, level);
    V place[Outline::axes];
    for (int axis = 0; axis < Outline::axes; ++axis)
      place[axis] = V::generate([&](int lane) { return seeds[lane].place[axis]; });
    const MaskOf<V> fits = V::generate([&](int lane) { return seeds[lane].factor; }) < far &&
                           !Outline::is_on_a_roof(this->model, trial, place, this->depths.floor(level));
    const Outcome<V> outcome =
        Outline::solve(this->model, trial, place, this->depths.floor(level), fits, outline_survey_slices);
    for (int lane = 0; lane < V::size && lane < rest; ++lane) {
      this->record(trial.first * this->per_trial() + Index{first + lane} * levels + level,
                   score_of(outcome, seeds[lane].direction)[lane], outcome.status_of(lane));
    }
  }
};

/// One polyline in many trials, with a trial in each lane, or a polyline for each trial.
template <class Exec>
struct SolvePolylines {
  using V = typename Model<Exec>::V;

  Model<Exec> model;
  ViewOf<Exec, const Point> points;
  ViewOf<Exec, const Index> starts;
  ViewOf<Exec, Slip> slips;

  [[nodiscard]] HOTLOOP_INLINE int trials_per_item() const { return starts.extent(0) == 2 ? V::size : 1; }

  HOTLOOP_FUNCTION void operator()(Index item, Counts& tried) const {
    const Index first = item * trials_per_item();
    const Index rest = model.trials - first;
    const Trial trial{first, rest < trials_per_item() ? static_cast<int>(rest) : trials_per_item()};
    const Index line = starts.extent(0) == 2 ? 0 : item;
    const int vertices = static_cast<int>(starts(line + 1) - starts(line));
    if (vertices == 0) {
      slips(first) = Slip();
      return;
    }
    Chain<V> chain(nullptr, &points(starts(line)), vertices, model.rows.layers);
    Outcome<V> outcome = model.method == Method::squeezing
                             ? Squeezing<Model<Exec>>(model, trial, chain, model.slices).solve()
                             : solve_surface(model, trial, chain, model.slices);
    // Only a crack lets a surface end underground.
    const auto is_open = [&](int vertex, double way) {
      return chain.is_buried(model, vertex) && !(outcome.direction == way && outcome.crack_depth > 0.0);
    };
    outcome.reject(is_open(0, -1) || is_open(vertices - 1, 1), Status::open_ended);
    write_slips(model, trial, chain, outcome, MaskOf<V>(true), &slips(first));
    count(outcome, trial.count, tried);
  }
};

template <class Exec>
Counts solve_polylines_on(const Exec& exec, const Batch& batch, Method method,
                          std::span<const Polyline> polylines, std::span<Slip> slips) {
  std::vector<Point> points;
  std::vector<Index> starts{0};
  for (const Polyline& polyline : polylines) {
    points.insert(points.end(), polyline.begin(), polyline.end());
    starts.push_back(std::ssize(points));
  }
  Workspace<Exec> memory(exec);
  const SolvePolylines<Exec> solve{{memory, batch, method},
                                   memory.send(points),
                                   memory.send(starts),
                                   memory.template empty<Slip>(std::ssize(slips))};
  Counts counts;
  parallel_reduce(exec, "hotloop::slope::polylines", divide_up(solve.model.trials, solve.trials_per_item()),
                  solve, Combine<Counts>(counts),
                  {.nanoseconds = nanoseconds_for(method, batch.options.slices)});
  memory.fetch(solve.slips, slips);
  return counts;
}

// The best drawing of each trial, or none.
template <class Exec>
Counts polish(const Exec& exec, Workspace<Exec>& memory, const Batch& batch,
              const Search<Exec, Outline::axes>& search, std::span<Polyline> found) {
  using Walk = Polish<Exec>;
  std::vector<Polished> results(found.size() * Walk::walks);
  // A root may hang on the exact slices, so these are the ones of the answer, unless those are very many.
  const Walk walk{search, std::min(batch.options.slices, 100),
                  memory.template empty<Polished>(std::ssize(results))};
  for_each_group(exec, "hotloop::slope::polish", std::ssize(results), walk,
                 {.nanoseconds = 2 * Walk::steps * nanoseconds_for(search.model.method, walk.slices),
                  .scratch_bytes = 2 * Walk::tries * Index{sizeof(double)},
                  .gpu_threads = Walk::tries});
  memory.fetch(walk.results, std::span(results));
  for (std::size_t trial = 0; trial < found.size(); ++trial) {
    const Polished best =
        std::ranges::min(std::span(results).subspan(trial * Walk::walks, Walk::walks), {}, &Polished::score);
    if (best.score < far) found[trial] = above(best.drawing.points, batch.geometry.line(best.floor));
  }
  return total_of(exec, search.counts.data(), search.counts.size());
}

template <class Exec>
Counts search_outlines(const Exec& exec, const Batch& batch, Method method, std::span<Polyline> found) {
  Workspace<Exec> memory(exec);
  Model<Exec> model(memory, batch, method);
  // A minimum often lies on the edge of the surfaces that have a solution. This margin keeps it inside when
  // it is sliced anew.
  model.min_m_alpha += 0.005;
  // At first its stand-in serves, which is cheaper, and has no holes where roots are missing.
  if (is_rigorous(method)) model.method = Method::janbu_sheared;
  Task task("slope", std::ssize(rounds) + 2);
  const SurveyOutlines<Exec> survey{survey_tables<Outline>(memory, model, batch.survey)};
  for_each(exec, "hotloop::slope::survey_outlines", model.trials * survey.packs() * survey.depths.count,
           survey, {.nanoseconds = nanoseconds_for(model.method, outline_survey_slices)});
  Search<Exec, Outline::axes> search = choose_seeds<Outline>(exec, survey);
  task.advance();

  for (const Round& round : rounds) {
    if (&round == rounds + rounds_without_roots) search.model.method = method;
    if (round.has_twins) make_twins(exec, search.seeds, round.seeds);
    for_each_group(exec, "hotloop::slope::evolve", model.trials * round.seeds, Evolve<Exec>{search, round},
                   {.nanoseconds = 4 * round.generations * nanoseconds_for(search.model.method, round.slices),
                    .scratch_bytes = 2 * sizeof(Population),
                    .gpu_threads = Population::size});
    rank_seeds(exec, search.seeds, round.seeds, round.alike);
    task.advance();
  }
  return polish(exec, memory, batch, search, found);
}

}  // namespace

void solve_on_found_polylines(const Executor& executor, const Batch& batch, Method method,
                              std::span<const Polyline> found, std::span<Slip> slips) {
  solve_on_polylines(executor, batch, method, found, slips);
  if (!is_rigorous(method)) return;

  std::vector<Slip> sheared(slips.size());
  solve_on_polylines(executor, batch, Method::janbu_sheared, found, sheared);
  for (std::size_t i = 0; i < slips.size(); ++i) {
    const double by_root = root_score(slips[i].factor_of_safety, slips[i].shortfall);
    if (sheared[i].status != Status::ok || by_root <= sheared_handicap * sheared[i].factor_of_safety)
      continue;
    slips[i] = sheared[i];
    slips[i].fell_back = true;
  }
}

// What a search finds is solved again as a given polyline, with all its slices.
Counts solve_on_critical_polylines(const Executor& executor, const Batch& batch, Method method,
                                   std::span<Polyline> found, std::span<Slip> slips) {
  const Counts counts =
      visit(executor, [&](const auto& exec) { return search_outlines(exec, batch, method, found); });
  solve_on_found_polylines(executor, batch, method, found, slips);
  return counts;
}

Counts solve_on_polylines(const Executor& executor, const Batch& batch, Method method,
                          std::span<const Polyline> polylines, std::span<Slip> slips) {
  return visit(executor,
               [&](const auto& exec) { return solve_polylines_on(exec, batch, method, polylines, slips); });
}

}  // namespace hotloop::slope::detail
