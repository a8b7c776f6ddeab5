// The search for blocks on a seam that is squeezed out. A mouth leaves three numbers to choose, and the
// factor is smooth in them. So it is enough to try random blocks in a box that shrinks round the best.

#include <algorithm>
#include <utility>

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/seeds.hpp"
#include "hotloop/slope/detail/squeezing.hpp"

namespace hotloop::slope::detail {
namespace {

constexpr int block_axes = 3;
// Every mouth gets a few steps, and the most promising ones get the rest.
constexpr int first_steps = 2, all_steps = 16;
constexpr std::size_t promising_mouths = 6;

struct BestBlock {
  Index trial;
  int mouth;
  double score = far;
  double place[block_axes] = {0.5, 0.5, 0.5};
  Point points[block_vertices] = {};
};

/// The search at one mouth in one trial, with its samples across the lanes of a group.
template <class Exec>
struct SearchBlocks {
  using V = typename Model<Exec>::V;
  static constexpr int axes = block_axes, samples = 32, slices = 12;

  Model<Exec> model;
  ViewOf<Exec, const Mouth> mouths;
  ViewOf<Exec, const double> ceilings;
  ViewOf<Exec, const BestBlock> starts = {};
  ViewOf<Exec, BestBlock> found = {};
  int first_step = 0, end_step = 0;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    BestBlock best = starts(item);
    const Trial trial{best.trial};
    const Mouth& mouth = mouths(best.mouth);
    const int end = is_a_seam(trial, mouth) ? end_step : 0;
    V place[axes];
    for (int step = first_step; step < end; ++step) {
      const double spread = 0.55 * std::pow(0.75, step);
      const auto sample = [&](int i, int axis) {
        const double offset = i == 0 ? 0 : Random(step, i * axes + axis).uniform(-spread, spread);
        return std::fmin(std::fmax(best.place[axis] + offset, 0.0), 1.0);
      };
      double own = far;
      int at = 0;
      for (int first = group.rank() * V::size; first < samples; first += group.size() * V::size) {
        for (int axis = 0; axis < axes; ++axis)
          place[axis] = V::generate([&](int lane) { return sample(first + lane, axis); });
        const V scores = score(trial, mouth, place);
        for (int lane = 0; lane < V::size; ++lane) {
          if (scores[lane] < own) at = first + lane;
          own = std::fmin(own, scores[lane]);
        }
      }
      best.score = group.min(own);
      at = group.min(own == best.score ? at : samples);
      for (int axis = 0; axis < axes; ++axis) best.place[axis] = sample(at, axis);
    }
    if (group.rank() != 0) return;
    for (int axis = 0; axis < axes; ++axis) place[axis] = best.place[axis];
    Place<V> points[block_vertices];
    draw(mouth, place, points);
    for (int i = 0; i < block_vertices; ++i) best.points[i] = {points[i].x[0], points[i].y[0]};
    found(item) = best;
  }

  /// Its top layer must in some way be weaker than one above, and its floor stronger than its lowest layer.
  [[nodiscard]] HOTLOOP_INLINE bool is_a_seam(const Trial& trial, const Mouth& mouth) const {
    bool has_cover = false;
    for (int layer = 0; layer < mouth.roof; ++layer)
      has_cover = has_cover || any(model.is_stronger_in_part(trial, layer, mouth.roof));
    return has_cover && (mouth.floor == model.rows.layers ||
                         any(model.is_stronger_in_part(trial, mouth.floor, mouth.floor - 1)));
  }

  /// The axes are the length of the block, the lean of its back and the place of its exit.
  __attribute__((noinline)) HOTLOOP_FUNCTION void draw(const Mouth& mouth, const V (&place)[axes],
                                                       Place<V> (&points)[block_vertices]) const {
    const auto on = [&](int line, const V& x) {
      return Place<V>{x, max(height_of(model, line, x), V(model.base))};
    };
    const Place<V> roof = on(mouth.roof, mouth.on_floor.x + mouth.reach * place[0] * place[0] * place[0]);
    const V cover = on(0, roof.x).y - roof.y;
    const Place<V> head = on(0, within(fma(cover, fma(place[1], V(1.6), V(0.02)), roof.x), mouth.entry));
    const Place<V> under = on(mouth.floor, roof.x);
    const V dip = (under.y - mouth.on_floor.y) / max(under.x - mouth.on_floor.x, V(1e-30));
    const V heel =
        (roof.y - under.y) / max((head.y - roof.y) / max(head.x - roof.x, V(1e-30)) - dip, V(1e-9));
    points[0] = on(0, fma(place[2], V(mouth.exit.to - mouth.exit.from), V(mouth.exit.from)));
    points[1] = {mouth.on_floor.x, mouth.on_floor.y};
    points[2] = on(mouth.floor, roof.x - heel);
    points[3] = roof;
    points[4] = head;
  }

  /// The factor. Most blocks stand at the ceiling, and need only be ranked by their overload there.
  [[nodiscard]] HOTLOOP_INLINE V score(const Trial& trial, const Mouth& mouth, const V (&place)[axes]) const {
    Place<V> points[block_vertices];
    draw(mouth, place, points);
    // The theory is that of a thin layer, so the run must be longer than the seam is thick.
    MaskOf<V> admissible = points[2].x - points[1].x > points[3].y - points[2].y &&
                           points[0].y - points[1].y < steepest_exit * (points[1].x - points[0].x) &&
                           is_long_enough(model, trial, Chord<V>(points[0], points[block_vertices - 1]));
    for (int i = 1; i < block_vertices; ++i) admissible = admissible && points[i].x > points[i - 1].x;
    Chain<V> block = only(Chain<V>(points, nullptr, block_vertices, model.rows.layers), admissible);
    const Squeezing<Model<Exec>> squeezing(model, trial, block, slices);
    const V ceiling = ceilings(trial.first);
    const V overload = squeezing.overload(ceiling);
    const V standing = select(overload > -far, min(ceiling * (1.0 - overload), V(far)), V(far));
    if (none(overload > 0.0)) return standing;
    return select(overload > 0.0, squeezing.factor_within({ceiling / 16.0, ceiling}, overload, 8), standing);
  }
};

template <class Exec>
std::vector<Polyline> search_blocks(const Exec& exec, const Batch& batch, std::span<const Mouth> mouths,
                                    std::span<const double> ceilings) {
  using Search = SearchBlocks<Exec>;
  Workspace<Exec> memory(exec);
  Search search{{memory, batch, Method::squeezing}, memory.send(mouths), memory.send(ceilings)};
  std::vector<BestBlock> blocks;
  for (Index trial = 0; trial < std::ssize(ceilings); ++trial) {
    for (int mouth = 0; mouth < std::ssize(mouths); ++mouth) blocks.push_back(BestBlock{trial, mouth});
  }
  const auto advance = [&](int end_step, std::size_t kept) {
    search.starts = memory.send(blocks);
    search.found = memory.template empty<BestBlock>(std::ssize(blocks));
    search.first_step = std::exchange(search.end_step, end_step);
    for_each_group(exec, "hotloop::slope::search_blocks", std::ssize(blocks), search,
                   {.nanoseconds = 4 * end_step * nanoseconds_for(Method::spencer, Search::slices),
                    .gpu_threads = Search::samples});
    std::vector<BestBlock> found(blocks.size());
    memory.fetch(search.found, std::span(found));
    std::ranges::stable_sort(found, {},
                             [](const BestBlock& block) { return std::pair(block.trial, block.score); });
    blocks.clear();
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (i % (found.size() / ceilings.size()) < kept) blocks.push_back(found[i]);
    }
  };
  advance(first_steps, promising_mouths);
  advance(all_steps, 1);
  std::vector<Polyline> critical(blocks.size());
  for (const BestBlock& best : blocks) {
    if (best.score < ceilings[best.trial])
      critical[best.trial].assign(std::begin(best.points), std::end(best.points));
  }
  return critical;
}

}  // namespace

std::vector<Polyline> critical_blocks(const Executor& executor, const Batch& batch,
                                      std::span<const Mouth> mouths, std::span<const double> ceilings) {
  return visit(executor, [&](const auto& exec) { return search_blocks(exec, batch, mouths, ceilings); });
}

}  // namespace hotloop::slope::detail
