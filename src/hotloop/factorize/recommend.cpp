// For a batch of users at a time: a tiled matrix product scores every item, then each user picks the best.
// The product is written on lanes because KokkosBlas::gemm, without a vendor BLAS, is ten times slower.
#include <bit>
#include <cmath>

#include "hotloop/factorize/detail/dispatch.hpp"
#include "hotloop/factorize/detail/scoring.hpp"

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

template <class Exec, class T>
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
    Lane sums[Shape::users][Shape::spans];
    HOTLOOP_UNROLL for (int user = 0; user < Shape::users; ++user) {
      HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) sums[user][part] = 0;
    }
    const T* p = &users(tile, 0, 0);
    const T* q = &items(panel, 0, mine);
    for (auto left = static_cast<Index>(items.extent(1)); left > 0;
         --left, p += Shape::users, q += Shape::items) {
      HOTLOOP_UNROLL for (int user = 0; user < Shape::users; ++user) {
        HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) {
          sums[user][part] = fma(Lane::load(q + part * Shape::span), p[user], sums[user][part]);
        }
      }
    }
    T* const corner = &scores(tile * Shape::users, panel * Shape::items + mine);
    const auto stride = static_cast<Index>(scores.extent(1));
    HOTLOOP_UNROLL for (int user = 0; user < Shape::users; ++user) {
      HOTLOOP_UNROLL for (int part = 0; part < Shape::spans; ++part) {
        sums[user][part].store(corner + user * stride + part * Shape::span);
      }
    }
  }
};

/// The best items so far, as a heap with the worst on top. Of equal scores the earlier item is the better.
struct Shortlist {
  std::int32_t* items;
  double* scores;

  HOTLOOP_FUNCTION static bool worse(double score, std::int32_t item, double other_score,
                                     std::int32_t other_item) {
    return score < other_score || (score == other_score && item > other_item);
  }

  HOTLOOP_FUNCTION void replace_worst(Index size, std::int32_t item, double score) const {
    Index at = 0;
    for (Index child = 1; child < size; at = child, child = 2 * at + 1) {
      if (child + 1 < size && worse(scores[child + 1], items[child + 1], scores[child], items[child]))
        ++child;
      if (!worse(scores[child], items[child], score, item)) break;
      items[at] = items[child];
      scores[at] = scores[child];
    }
    items[at] = item;
    scores[at] = score;
  }

  HOTLOOP_FUNCTION void sort_best_first(Index size) const {
    for (Index last = size - 1; last > 0; --last) {
      const std::int32_t item = items[0];
      const double score = scores[0];
      replace_worst(last, items[last], scores[last]);
      items[last] = item;
      scores[last] = score;
    }
  }
};

template <class Exec, class T>
struct PickBest {
  using Lane = Pack<Exec, T, Tile<Exec, T>::spans>;

  ViewOf<Exec, T, 2> scores;
  ViewOf<Exec, const std::int32_t> users, rated_items;
  ViewOf<Exec, const Index> rated_offsets;
  ViewOf<Exec, const T> user_biases;
  ViewOf<Exec, std::int32_t, 2> best_items;
  ViewOf<Exec, double, 2> best_scores;
  Index items;
  double mean;

  HOTLOOP_FUNCTION void operator()(Index row) const {
    constexpr auto excluded = static_cast<T>(-HUGE_VAL);
    const Index user = users(row);
    T* const score = &scores(row, 0);
    if (user >= 0 && rated_offsets.extent(0) > 0) {
      for (Index i = rated_offsets(user); i < rated_offsets(user + 1); ++i) score[rated_items(i)] = excluded;
    }

    const auto size = static_cast<Index>(best_items.extent(1));
    const Shortlist best{&best_items(row, 0), &best_scores(row, 0)};
    for (Index i = 0; i < size; ++i) {
      best.items[i] = -1;
      best.scores[i] = excluded;
    }
    T bar = excluded;
    for (Index first = 0; first < items; first += Lane::size) {
      Index item = first;
      for (std::uint64_t above = (Lane::load(score + first) > bar).bits(); above != 0; above >>= 1, ++item) {
        const int gap = trailing_zeros(above);
        above >>= gap;
        item += gap;
        if (score[item] <= bar) continue;
        best.replace_worst(size, static_cast<std::int32_t>(item), score[item]);
        bar = static_cast<T>(best.scores[0]);
      }
    }
    best.sort_best_first(size);
    const double offset = mean + (user >= 0 ? user_biases(user) : 0);
    for (Index i = 0; i < size; ++i) best.scores[i] = best.items[i] < 0 ? NAN : best.scores[i] + offset;
  }

  /// Of a mask that is not empty. A GPU has no std::countr_zero, and only two lanes here.
  HOTLOOP_INLINE static int trailing_zeros(std::uint64_t bits) {
    if constexpr (Target<Exec>::is_gpu) {
      return (bits & 1) == 0 ? 1 : 0;
    } else {
      return std::countr_zero(bits);
    }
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

template <class T, class Exec>
void recommend_in_batches(const Exec& exec, const Model& model, const Array& users, const Array& items,
                          const Array& scores) {
  using Shape = Tile<Exec, T>;
  constexpr Memory memory = memory_of<Exec>;
  constexpr Index stacked_users = Shape::users * Shape::stack;
  const Index depth = model.rank() + 1;
  const Index item_count = model.items.ids.size();
  const Index panels = divide_up(item_count, Shape::items);
  // An odd number of panels keeps the rows of a tile from competing for one set of the cache.
  const Index columns = (panels | 1) * Shape::items;
  const Index budget = tuned<Exec>(std::min<Index>(exec.concurrency(), 128) << 21, Index{1} << 30);
  const Index fitting = std::max<Index>(budget / (std::max(columns, depth) * Index{sizeof(T)}), 1);
  const Index batch = std::min(round_up(fitting, Shape::users), round_up(users.size(), Shape::users));

  const Array item_panels = Array::empty(dtype_of<T>, {panels, depth, Shape::items}, memory);
  const Array user_panels = Array::empty(dtype_of<T>, {batch / Shape::users, depth, Shape::users}, memory);
  const Array all_scores = Array::empty(dtype_of<T>, {batch, columns}, memory);
  const Array best_items = Array::empty(DType::int32, {batch, items.extent(1)}, memory);
  const Array best_scores = Array::empty(DType::float64, {batch, items.extent(1)}, memory);
  fill_panels<T>(exec, model.items.factors, model.items.biases, {}, item_panels);

  Task task("recommend", users.size());
  for (Index first = 0; first < users.size(); first += batch) {
    const Index count = std::min(batch, users.size() - first);
    const Array chosen = users.slice(0, first, first + count);
    fill_panels<T>(exec, model.users.factors, {}, chosen, user_panels);
    const Index strips = divide_up(panels, Shape::panels_per_group);
    for_each_group(
        exec, "hotloop::factorize::gemm", divide_up(count, stacked_users) * strips,
        Gemm<Exec, T>{view_of<const T, 3>(exec, user_panels), view_of<const T, 3>(exec, item_panels),
                      view_of<T, 2>(exec, all_scores), divide_up(count, Shape::users), strips},
        {.nanoseconds = 4.0 * Shape::stack * Shape::panels_per_group * static_cast<double>(depth),
         .gpu_threads = Target<Exec>::coalescing});
    for_each(
        exec, "hotloop::factorize::pick_best", count,
        PickBest<Exec, T>{view_of<T, 2>(exec, all_scores), view_of<const std::int32_t>(exec, chosen),
                          view_of<const std::int32_t>(exec, model.rated_items),
                          view_of<const Index>(exec, model.rated_offsets),
                          view_of<const T>(exec, model.users.biases),
                          view_of<std::int32_t, 2>(exec, best_items), view_of<double, 2>(exec, best_scores),
                          item_count, model.mean},
        {.nanoseconds = 0.1 * static_cast<double>(columns) + 100 * static_cast<double>(items.extent(1))});
    exec.fence();
    items.slice(0, first, first + count).assign(best_items.slice(0, 0, count));
    scores.slice(0, first, first + count).assign(best_scores.slice(0, 0, count));
    task.advance(count);
  }
}

}  // namespace
}  // namespace detail

void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options) {
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  const Array positions = detail::positions_in(model.users.ids, users, "user").to(executor.memory());
  require(items.rank() == 2 && items.extent(0) == positions.size() && scores.shape() == items.shape(),
          "the outputs have the shapes ", items.shape(), " and ", scores.shape(), "; expected ",
          positions.size(), " x n for both");
  require((items.dtype() == DType::int32 || items.dtype() == DType::int64) && is_floating(scores.dtype()),
          "the outputs are ", items.dtype(), " and ", scores.dtype(),
          "; expected int32 or int64, and floats");
  if (items.size() == 0) return;

  Model local = detail::resident(model, executor.memory());
  const bool exclude = !options.include_rated && model.rated_offsets;
  local.rated_offsets = exclude ? model.rated_offsets.to(executor.memory()) : Array();
  local.rated_items = exclude ? model.rated_items.to(executor.memory()) : Array();
  detail::visit_typed(executor, local.users.factors.dtype(), [&]<class T>(const auto& exec, T) {
    detail::recommend_in_batches<T>(exec, local, positions, items, scores);
  });
}

}  // namespace hotloop::factorize
