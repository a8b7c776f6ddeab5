#include <algorithm>

#include "hotloop/slope/detail/evolution.hpp"
#include "hotloop/slope/detail/slips.hpp"
#include "hotloop/slope/detail/squeezing.hpp"

namespace hotloop::slope::detail {
namespace {

// Many trapezoids show which seeds lead to low minima. Fewer and fewer are then rounded off, with more
// slices. The last rounds are long, since a minimum often lies far along a crease.
constexpr int rounds_without_roots = 2;
constexpr Round rounds[]{{.seeds = 40,
                          .spread = 0.12,
                          .generations = 10,
                          .slices = 6,
                          .alike = 0.1,
                          .axes = Outline::trapezoid_axes},
                         {.seeds = 14, .spread = 0.07, .generations = 50, .slices = 10, .alike = 0.05},
                         {.seeds = 8, .spread = 0.07, .generations = 60, .slices = 10, .alike = 0.03},
                         {.seeds = 4, .spread = 0.05, .generations = 100, .slices = 16, .alike = 0.03},
                         {.seeds = 2, .spread = 0.03, .generations = 300, .slices = 20, .alike = 0},
                         {.seeds = 2, .spread = 0.02, .generations = 200, .slices = 50, .alike = 0}};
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
    const MaskOf<V> fits = V::generate([&](int lane) { return seeds[lane].factor; }) < far;
    const Outcome<V> outcome =
        Outline::solve(this->model, trial, place, this->depths.floor(level), fits, outline_survey_slices);
    for (int lane = 0; lane < V::size && lane < rest; ++lane) {
      this->record(trial.first * this->per_trial() + Index{first + lane} * levels + level,
                   score_of(outcome, seeds[lane].direction)[lane], outcome.status_of(lane));
    }
  }
};

/// The best outline of a trial.
struct Drawing {
  Point points[Outline::vertices];
  int floor = 0;  ///< 0 if there is none with a factor.
};

template <class Exec>
struct DrawBest : Search<Exec, Outline::axes> {
  ViewOf<Exec, Drawing> drawings;

  HOTLOOP_FUNCTION void operator()(Index trial, Counts& total) const {
    using One = Lanes<double, 1>;
    for (int i = 0; i < seeds_per_trial; ++i) total += this->counts(trial, i);
    const Seed<Outline::axes>& best = this->seeds(trial, 0);
    Drawing& drawing = drawings(trial) = Drawing();
    if (best.factor == far) return;
    One place[Outline::axes];
    for (int axis = 0; axis < Outline::axes; ++axis) place[axis] = best.place[axis];
    Place<One> points[Outline::vertices];
    Outline::draw(this->model, place, best.floor, points);
    for (int i = 0; i < Outline::vertices; ++i) drawing.points[i] = {points[i].x[0], points[i].y[0]};
    drawing.floor = Outline::line_of(this->model, best.floor);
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
      const Place<V> end = chain.vertex(vertex);
      return height_of(model, 0, end.x) - end.y > 2 * contact_tolerance * model.scale &&
             !(outcome.direction == way && outcome.crack_depth > 0.0);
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

template <class Exec>
std::vector<Drawing> search_outlines(const Exec& exec, const Batch& batch, Method method, Counts& counts) {
  Workspace<Exec> memory(exec);
  Model<Exec> model(memory, batch, method);
  // A minimum often lies on the edge of the surfaces that have a solution. This margin keeps it inside when
  // it is sliced anew.
  model.min_m_alpha += 0.005;
  // At first its stand-in serves, which is cheaper, and has no holes where roots are missing.
  if (is_rigorous(method)) model.method = Method::janbu_sheared;
  Task task("slope", std::ssize(rounds) + 1);
  const SurveyOutlines<Exec> survey{survey_tables<Outline>(memory, model, batch.survey)};
  for_each(exec, "hotloop::slope::survey_outlines", model.trials * survey.packs() * survey.depths.count,
           survey, {.nanoseconds = nanoseconds_for(model.method, outline_survey_slices)});
  Search<Exec, Outline::axes> search = choose_seeds<Outline>(exec, survey);
  task.advance();

  for (const Round& round : rounds) {
    if (&round == rounds + rounds_without_roots) search.model.method = method;
    for_each_group(exec, "hotloop::slope::evolve", model.trials * round.seeds, Evolve<Exec>{search, round},
                   {.nanoseconds = 4 * round.generations * nanoseconds_for(search.model.method, round.slices),
                    .scratch_bytes = 2 * sizeof(Population),
                    .gpu_threads = Population::size});
    rank_seeds(exec, search.seeds, round.seeds, round.alike);
    task.advance();
  }
  const ViewOf<Exec, Drawing> best = memory.template empty<Drawing>(model.trials);
  parallel_reduce(exec, "hotloop::slope::draw_best", model.trials, DrawBest<Exec>{search, best},
                  Combine<Counts>(counts));
  std::vector<Drawing> drawings(model.trials);
  memory.fetch(best, std::span(drawings));
  return drawings;
}

// What a search finds is solved again as a given polyline, with all its slices.
template <class Exec>
Counts solve_critical_on(const Exec& exec, const Batch& batch, Method method, std::span<Polyline> found,
                         std::span<Slip> slips) {
  Counts counts;
  const std::vector<Drawing> drawings = search_outlines(exec, batch, method, counts);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (drawings[i].floor > 0) found[i] = above(drawings[i].points, batch.geometry.line(drawings[i].floor));
  }
  solve_polylines_on(exec, batch, method, found, slips);
  if (!is_rigorous(method)) return counts;

  std::vector<Slip> sheared(slips.size());
  solve_polylines_on(exec, batch, Method::janbu_sheared, found, sheared);
  for (std::size_t i = 0; i < slips.size(); ++i) {
    const double by_root = root_score(slips[i].factor_of_safety, slips[i].shortfall);
    if (sheared[i].status != Status::ok || by_root <= sheared_handicap * sheared[i].factor_of_safety)
      continue;
    slips[i] = sheared[i];
    slips[i].fell_back = true;
  }
  return counts;
}

}  // namespace

Counts solve_on_critical_polylines(const Executor& executor, const Batch& batch, Method method,
                                   std::span<Polyline> found, std::span<Slip> slips) {
  return visit(executor,
               [&](const auto& exec) { return solve_critical_on(exec, batch, method, found, slips); });
}

Counts solve_on_polylines(const Executor& executor, const Batch& batch, Method method,
                          std::span<const Polyline> polylines, std::span<Slip> slips) {
  return visit(executor,
               [&](const auto& exec) { return solve_polylines_on(exec, batch, method, polylines, slips); });
}

}  // namespace hotloop::slope::detail
