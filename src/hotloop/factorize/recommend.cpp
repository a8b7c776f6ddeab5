// For a batch of users at a time: a tiled matrix product scores every item, then each user picks the best.
// The product is written on lanes because KokkosBlas::gemm, without a vendor BLAS, is ten times slower.
#include <cmath>

#include "hotloop/factorize/detail/dispatch.hpp"
#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/factorize/detail/shortlist.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

/// The part of the scores that stays in registers while the factors go by.
template <class Exec, class T>
struct Tile {
  using Lane = Pack<Exec, T, 1>;
  static constexpr int users = Target<Exec>::registers == 2 ? 6 : 12;
  static constexpr int spans = 2;
  static constexpr int span = Lane::size * Target<Exec>::coalescing;
  static constexpr int items = spans * span;
  /// Tiles of users that one group multiplies by a panel of items while that is in the cache.
  static constexpr int stack = tuned<Exec>(4, 1);
  static constexpr int panels_per_group = tuned<Exec>(16, 1);
};

/// Copies rows of factors into panels, panel x factor x row, the order in which the product reads them. An
/// extra factor is the bias for items and 1 for users. Padding and unseen ids get zeros.
template <class Exec, class T>
struct FillPanels {
  ViewOf<Exec, const T, 2> factors;
  ViewOf<Exec, const T> biases;
  ViewOf<Exec, const std::int32_t> chosen;
  ViewOf<Exec, T, 3> panels;
  Index count;

  HOTLOOP_FUNCTION void operator()(Index slot) const {
    const auto rank = static_cast<Index>(factors.extent(1));
    const auto width = static_cast<Index>(panels.extent(2));
    const Index row = slot >= count ? -1 : (chosen.extent(0) > 0 ? chosen(slot) : slot);
    T* to = &panels(slot / width, 0, slot % width);
    for (Index k = 0; k < rank; ++k) to[k * width] = row < 0 ? 0 : factors(row, k);
    // A padded item can never be picked.
    to[rank * width] = biases.extent(0) == 0 ? 1 : (row < 0 ? static_cast<T>(-HUGE_VAL) : biases(row));
  }
};

template <class Exec, class T, int Users>
struct Gemm {
  using Shape = Tile<Exec, T>;
  using Lane = typename Shape::Lane;

  ViewOf<Exec, const T, 3> users, items;
  ViewOf<Exec, T, 2> scores;
  Index user_tiles, strips;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Index first_tile = task / strips * Shape::stack;
    const Index first_panel = task % strips * Shape::panels_per_group;
    const auto panels = static_cast<Index>(items.extent(0));
    for (Index panel = first_panel; panel < first_panel + Shape::panels_per_group && panel < panels;
         ++panel) {
      for (Index tile = first_tile; tile < first_tile + Shape::stack && tile < user_tiles; ++tile) {
        multiply(tile, panel, group.rank() * Lane::size);
      }
    }
  }

  HOTLOOP_INLINE void multiply(Index tile, Index panel, int mine) const {
    Lane sums[Users][Shape::spans];
    HOTLOOP_UNROLL for (int user = 0; user < Users; ++user) {
      HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) sums[user][part] = 0;
    }
    const T* p = &users(tile, 0, 0);
    const T* q = &items(panel, 0, mine);
    for (auto left = static_cast<Index>(items.extent(1)); left > 0; --left, p += Users, q += Shape::items) {
      HOTLOOP_UNROLL for (int user = 0; user < Users; ++user) {
        HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) {
          sums[user][part] = fma(Lane::load(q + part * Shape::span), p[user], sums[user][part]);
        }
      }
    }
    T* const corner = &scores(tile * Users, panel * Shape::items + mine);
    const auto stride = static_cast<Index>(scores.extent(1));
    HOTLOOP_UNROLL for (int user = 0; user < Users; ++user) {
      HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) {
        sums[user][part].store(corner + user * stride + part * Shape::span);
      }
    }
  }
};

template <class Exec, class T>
struct PickBest {
  using List = Shortlist<Exec, T>;

  ViewOf<Exec, T, 2> scores;
  ViewOf<Exec, const std::int32_t> users, rated_items;
  ViewOf<Exec, const Index> rated_offsets;
  ViewOf<Exec, const T> user_biases;
  ViewOf<Exec, std::int32_t, 2> best_items, workspace;
  ViewOf<Exec, double, 2> best_scores;
  Index items;
  double mean;

  HOTLOOP_FUNCTION void operator()(Index row) const {
    const Index user = users(row);
    T* const score = &scores(row, 0);
    if (user >= 0 && rated_offsets.extent(0) > 0) {
      for (Index i = rated_offsets(user); i < rated_offsets(user + 1); ++i)
        score[rated_items(i)] = List::excluded;
    }
    const List list{score, items, &best_items(row, 0), &best_scores(row, 0),
                    static_cast<Index>(best_items.extent(1))};
    list.fill(workspace.data() + row * workspace.extent(1));
    const double offset = mean + (user >= 0 ? user_biases(user) : 0);
    for (Index i = 0; i < list.places; ++i)
      list.best_scores[i] = list.best_items[i] < 0 ? NAN : list.best_scores[i] + offset;
  }
};

template <class T, class Exec>
void fill_panels(const Exec& exec, const Array& factors, const Array& biases, const Array& chosen,
                 const Array& panels) {
  const Index count = chosen ? chosen.size() : factors.extent(0);
  for_each(exec, "hotloop::factorize::fill_panels", round_up(count, panels.extent(2)),
           FillPanels<Exec, T>{view_of<const T, 2>(exec, factors), view_of<const T>(exec, biases),
                               view_of<const std::int32_t>(exec, chosen), view_of<T, 3>(exec, panels), count},
           {.nanoseconds = static_cast<double>(factors.extent(1))});
}

/// Writes a row of `scores` for each of the chosen users, and pads them to whole tiles.
template <int Users, class T, class Exec>
void score_items(const Exec& exec, const Array& user_factors, const Array& chosen, const Array& item_panels,
                 const Array& user_panels, const Array& scores) {
  using Shape = Tile<Exec, T>;
  const Index depth = item_panels.extent(1);
  const Index tiles = divide_up(chosen.size(), Users);
  const Array panels = user_panels.reshape({user_panels.size() / (depth * Users), depth, Users});
  fill_panels<T>(exec, user_factors, {}, chosen, panels);
  const Index strips = divide_up(item_panels.extent(0), Shape::panels_per_group);
  const Index work = std::min<Index>(tiles, Shape::stack) * Shape::panels_per_group * depth;
  for_each_group(
      exec, "hotloop::factorize::gemm", divide_up(tiles, Shape::stack) * strips,
      Gemm<Exec, T, Users>{view_of<const T, 3>(exec, panels), view_of<const T, 3>(exec, item_panels),
                           view_of<T, 2>(exec, scores), tiles, strips},
      {.nanoseconds = (1 + Users / 4.0) * static_cast<double>(work),
       .gpu_threads = Target<Exec>::coalescing});
}

template <class T, class Exec>
void recommend_in_batches(const Exec& exec, const Model& model, const Array& item_panels, bool include_rated,
                          const Array& users, const Array& items, const Array& scores) {
  using Shape = Tile<Exec, T>;
  constexpr Memory memory = memory_of<Exec>;
  const Index depth = item_panels.extent(1);
  const Index item_count = model.items.ids.size();
  const Index places = items.extent(1);
  // An odd number of panels keeps the rows of a tile from competing for one set of the cache.
  const Index columns = (item_panels.extent(0) | 1) * Shape::items;
  const Index budget = tuned<Exec>(std::min<Index>(exec.concurrency(), 128) << 21, Index{1} << 30);
  const Index fitting = std::max<Index>(budget / (std::max(columns, depth) * Index{sizeof(T)}), 1);
  const Index batch = round_up(std::min(fitting, users.size()), Shape::users);

  const Array user_panels = Array::empty(dtype_of<T>, {batch, depth}, memory);
  const Array all_scores = Array::empty(dtype_of<T>, {batch, columns}, memory);
  const Array best_items = Array::empty(DType::int32, {batch, places}, memory);
  const Array best_scores = Array::empty(DType::float64, {batch, places}, memory);
  const Array workspace =
      Array::empty(DType::int32, {batch, Shortlist<Exec, T>::workspace_size(item_count, places)}, memory);
  const Array rated_offsets = include_rated ? Array() : model.rated_offsets;

  Task task("recommend", users.size());
  for (Index first = 0; first < users.size(); first += batch) {
    const Index count = std::min(batch, users.size() - first);
    const Array chosen = users.slice(0, first, first + count);
    // Both add the products in one order, so a user's scores do not depend on the company.
    const auto score =
        3 * count < Shape::users ? score_items<1, T, Exec> : score_items<Shape::users, T, Exec>;
    score(exec, model.users.factors, chosen, item_panels, user_panels, all_scores);
    for_each(exec, "hotloop::factorize::pick_best", count,
             PickBest<Exec, T>{
                 view_of<T, 2>(exec, all_scores), view_of<const std::int32_t>(exec, chosen),
                 view_of<const std::int32_t>(exec, model.rated_items),
                 view_of<const Index>(exec, rated_offsets), view_of<const T>(exec, model.users.biases),
                 view_of<std::int32_t, 2>(exec, best_items), view_of<std::int32_t, 2>(exec, workspace),
                 view_of<double, 2>(exec, best_scores), item_count, model.mean},
             {.nanoseconds = 0.1 * static_cast<double>(columns) + 20 * static_cast<double>(places)});
    exec.fence();
    items.slice(0, first, first + count).assign(best_items.slice(0, 0, count));
    scores.slice(0, first, first + count).assign(best_scores.slice(0, 0, count));
    task.advance(count);
  }
}

}  // namespace
}  // namespace detail

Recommender::Recommender(const Executor& executor, const Model& model) : executor_(executor) {
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  model_ = detail::resident(model, executor.memory());
  model_.rated_offsets = model.rated_offsets.to(executor.memory());
  model_.rated_items = model.rated_items.to(executor.memory());
  const Side& side = model_.items;
  detail::visit_typed(executor, side.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    constexpr Index width = detail::Tile<Exec, T>::items;
    item_panels_ = Array::empty(
        dtype_of<T>, Shape{divide_up(side.ids.size(), width), model.rank() + 1, width}, memory_of<Exec>);
    detail::fill_panels<T>(exec, side.factors, side.biases, {}, item_panels_);
  });
  executor.fence();
}

void Recommender::recommend(const IdColumn& users, const Array& items, const Array& scores,
                            const RecommendOptions& options) const {
  const hotloop::detail::ThreadLimitScope limit(executor_.thread_limit());
  const Array positions = detail::positions_in(model_.users.ids, users, "user").to(executor_.memory());
  require(items.rank() == 2 && items.extent(0) == positions.size() && scores.shape() == items.shape(),
          "the outputs have the shapes ", items.shape(), " and ", scores.shape(), "; expected ",
          positions.size(), " x n for both");
  require((items.dtype() == DType::int32 || items.dtype() == DType::int64) && is_floating(scores.dtype()),
          "the outputs are ", items.dtype(), " and ", scores.dtype(),
          "; expected int32 or int64, and floats");
  if (items.size() == 0) return;
  detail::visit_typed(executor_, item_panels_.dtype(), [&]<class T>(const auto& exec, T) {
    detail::recommend_in_batches<T>(exec, model_, item_panels_, options.include_rated, positions, items,
                                    scores);
  });
}

void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options) {
  Recommender(executor, model).recommend(users, items, scores, options);
}

}  // namespace hotloop::factorize
