// A tiled matrix product, written on lanes because KokkosBlas::gemm, without a vendor BLAS, is ten times
// slower.
#include "hotloop/factorize/detail/item_scores.hpp"

#include <cmath>

#include "hotloop/factorize/detail/dispatch.hpp"

namespace hotloop::factorize::detail {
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
    to[rank * width] =
        biases.extent(0) == 0 ? 1 : (row >= 0 ? biases(row) : static_cast<T>(slot < count ? 0 : -HUGE_VAL));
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

}  // namespace

Array item_panels(const Executor& executor, const Side& items, const Array& chosen) {
  return visit_typed(executor, items.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    constexpr Index width = Tile<Exec, T>::items;
    const Index count = chosen ? chosen.size() : items.factors.extent(0);
    Array panels = Array::empty(
        dtype_of<T>, Shape{divide_up(count, width), items.factors.extent(1) + 1, width}, memory_of<Exec>);
    fill_panels<T>(exec, items.factors, items.biases, chosen, panels);
    return panels;
  });
}

ItemScores::ItemScores(const Executor& executor, const Array& user_factors, const Array& item_panels,
                       Index users)
    : executor_(executor), user_factors_(user_factors), item_panels_(item_panels) {
  visit_typed(executor, item_panels.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    const Index depth = item_panels.extent(1);
    // An odd number of panels keeps the rows of a tile from competing for one set of the cache.
    const Index columns = (item_panels.extent(0) | 1) * Tile<Exec, T>::items;
    const Index budget = tuned<Exec>(std::min<Index>(exec.concurrency(), 128) << 21, Index{1} << 30);
    const Index fitting = std::max<Index>(budget / (std::max(columns, depth) * Index{sizeof(T)}), 1);
    const Index batch = round_up(std::min(fitting, users), Tile<Exec, T>::users);
    user_panels_ = Array::empty(dtype_of<T>, Shape{batch, depth}, memory_of<Exec>);
    scores_ = Array::empty(dtype_of<T>, Shape{batch, columns}, memory_of<Exec>);
  });
}

const Array& ItemScores::of(const Array& users) const {
  visit_typed(executor_, scores_.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    constexpr int tile = Tile<Exec, T>::users;
    // Both add the products in one order, so a user's scores do not depend on the company.
    const auto score = 3 * users.size() < tile ? score_items<1, T, Exec> : score_items<tile, T, Exec>;
    score(exec, user_factors_, users, item_panels_, user_panels_, scores_);
  });
  return scores_;
}

}  // namespace hotloop::factorize::detail
