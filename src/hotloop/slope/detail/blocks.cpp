// The search for blocks on a seam that is squeezed out. A mouth leaves three numbers to choose, and the
// factor is smooth in them. So it is enough to try random blocks in a box that shrinks round the best.

#include <algorithm>

#include "hotloop/core/random.hpp"
#include "hotloop/slope/detail/seeds.hpp"
#include "hotloop/slope/detail/squeezing.hpp"

namespace hotloop::slope::detail {
namespace {

struct BestBlock {
  double score = far;
  Point points[block_vertices];
};

/// The search at one mouth in one trial, with its samples across the lanes of a group.
template <class Exec>
struct SearchBlocks {
  using V = typename Model<Exec>::V;
  static constexpr int axes = 3, samples = 32, steps = 16, slices = 12;

  Model<Exec> model;
  ViewOf<Exec, const Mouth> mouths;
  ViewOf<Exec, const double> ceilings;
  ViewOf<Exec, BestBlock> found;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index item) const {
    const Trial trial{item / mouths.extent_int(0)};
    const Mouth& mouth = mouths(item % mouths.extent_int(0));
    double best[axes] = {0.5, 0.5, 0.5};
    double lowest = far;
    double spread = 0.55;
    V place[axes];
    for (int step = 0; step < steps; ++step, spread *= 0.75) {
      const auto sample = [&](int i, int axis) {
        const double offset = i == 0 ? 0 : Random(step, i * axes + axis).uniform(-spread, spread);
        return std::fmin(std::fmax(best[axis] + offset, 0.0), 1.0);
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
      lowest = group.min(own);
      at = group.min(own == lowest ? at : samples);
      for (int axis = 0; axis < axes; ++axis) best[axis] = sample(at, axis);
    }
    if (group.rank() != 0) return;
    for (int axis = 0; axis < axes; ++axis) place[axis] = best[axis];
    Place<V> points[block_vertices];
    draw(mouth, place, points);
    found(item).score = lowest;
    for (int i = 0; i < block_vertices; ++i) found(item).points[i] = {points[i].x[0], points[i].y[0]};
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
    const V heel = (roof.y - on(mouth.floor, roof.x).y) * (head.x - roof.x) / max(head.y - roof.y, V(1e-30));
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
std::vector<BestBlock> search_blocks(const Exec& exec, const Batch& batch, std::span<const Mouth> mouths,
                                     std::span<const double> ceilings) {
  using Search = SearchBlocks<Exec>;
  Workspace<Exec> memory(exec);
  std::vector<BestBlock> found(ceilings.size() * mouths.size());
  const Search search{{memory, batch, Method::squeezing},
                      memory.send(mouths),
                      memory.send(ceilings),
                      memory.template empty<BestBlock>(std::ssize(found))};
  for_each_group(exec, "hotloop::slope::search_blocks", std::ssize(found), search,
                 {.nanoseconds = 4 * Search::steps * nanoseconds_for(Method::spencer, Search::slices),
                  .gpu_threads = Search::samples});
  memory.fetch(search.found, std::span(found));
  return found;
}

}  // namespace

std::vector<Polyline> critical_blocks(const Executor& executor, const Batch& batch,
                                      std::span<const Mouth> mouths, std::span<const double> ceilings) {
  const std::vector<BestBlock> found =
      visit(executor, [&](const auto& exec) { return search_blocks(exec, batch, mouths, ceilings); });
  std::vector<Polyline> blocks(ceilings.size());
  for (std::size_t trial = 0; trial < blocks.size(); ++trial) {
    const auto own = std::span(found).subspan(trial * mouths.size(), mouths.size());
    const BestBlock best = std::ranges::min(own, {}, &BestBlock::score);
    if (best.score < ceilings[trial]) blocks[trial].assign(std::begin(best.points), std::end(best.points));
  }
  return blocks;
}

}  // namespace hotloop::slope::detail
