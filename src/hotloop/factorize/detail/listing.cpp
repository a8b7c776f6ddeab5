// For a batch of users at a time, every item is scored and then each user's best are picked.
#include "hotloop/factorize/detail/listing.hpp"

#include "hotloop/factorize/detail/top_n.hpp"

namespace hotloop::factorize::detail {
namespace {

/// A group of threads multiplies one user's scores by the user's liking for the items.
template <class Exec, class T>
struct WeighByLiking {
  using Lane = Pack<Exec, T, 1>;

  SideViews<Exec, T> users;
  ViewOf<Exec, const std::int32_t> positions;
  ViewOf<Exec, const T, 2> ratings;
  ViewOf<Exec, T, 2> scores;
  double above_lowest, per_unit;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index row, Index items) const {
    const Lane start = (above_lowest + users.bias(positions(row))) * per_unit;
    const Lane slope = per_unit;
    const T* const rating = &ratings(row, 0);
    T* const score = &scores(row, 0);
    for (Index item = group.rank() * Lane::size; item < items; item += group.size() * Lane::size) {
      // Items predicted at the bottom of the scale keep their order.
      const Lane liking = max(fma(Lane::load(rating + item), slope, start), T(0.001));
      (Lane::load(score + item) * liking).store(score + item);
    }
  }
};

template <class Exec, class T>
struct PickBest {
  SideViews<Exec, T> users;
  ViewOf<Exec, const std::int32_t> positions, excluded_items;
  ViewOf<Exec, const Index> excluded_offsets;
  ViewOf<Exec, const Interaction> also_excluded;
  WeighByLiking<Exec, T> weigh;  ///< Skipped if it has no ratings.
  ViewOf<Exec, T, 2> scores;
  ViewOf<Exec, std::int32_t, 2> best_items;
  ViewOf<Exec, double, 2> best_scores;
  Index padded_items;
  double offset;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index row) const {
    const Index user = positions(row);
    if (weigh.ratings.size() > 0) weigh(group, row, padded_items);
    group.barrier();
    if (user >= 0) exclude(group, row, user);
    group.barrier();
    TopN<Exec, T>{Kokkos::subview(scores, row, Kokkos::pair<Index, Index>(0, padded_items)),
                  Kokkos::subview(best_items, row, Kokkos::ALL),
                  Kokkos::subview(best_scores, row, Kokkos::ALL)}
        .fill(group);
    for (Index i = 0; group.rank() == 0 && i < best_items.extent_int(1); ++i)
      best_scores(row, i) = best_items(row, i) < 0 ? NAN : best_scores(row, i) + (offset + users.bias(user));
  }

  template <class Group>
  HOTLOOP_INLINE void exclude(const Group& group, Index row, Index user) const {
    if (excluded_offsets.size() > 0) {
      for (Index i = excluded_offsets(user) + group.rank(); i < excluded_offsets(user + 1);
           i += group.size()) {
        // The search for settings scores only the first items.
        if (excluded_items(i) < padded_items) scores(row, excluded_items(i)) = TopN<Exec, T>::excluded;
      }
    }
    const Index count = also_excluded.extent_int(0);
    Index first = 0;
    for (Index end = count; first < end;) {
      const Index middle = (first + end) / 2;
      also_excluded(middle).user < user ? first = middle + 1 : end = middle;
    }
    for (Index i = first + group.rank(); i < count && also_excluded(i).user == user; i += group.size())
      scores(row, also_excluded(i).item) = TopN<Exec, T>::excluded;
  }
};

template <class T, class Exec>
void list_best_in(const Exec& exec, const Listing& listing, const Array& positions, const Array& items,
                  const Array& scores) {
  const Scorer& scorer = listing.scorer;
  const Exclusions& excluded = listing.excluded;
  const Liking* const liking = listing.liking ? &*listing.liking : nullptr;
  const SideViews<Exec, T> users(exec, scorer.users);
  const SideViews<Exec, T> raters(exec, liking != nullptr ? liking->ratings.users : scorer.users);
  const Index padded_items = scorer.item_panels.extent(0) * scorer.item_panels.extent(2);
  const Index places = items.extent(1);
  Array ratings;
  const auto pick_best = [&](Index first, Index end, const Array& all_scores) {
    const Array batch = positions.slice(0, first, end);
    const auto chosen = view_of<const std::int32_t>(exec, batch);
    WeighByLiking<Exec, T> weigh{raters, chosen, {}, view_of<T, 2>(exec, all_scores), 0, 0};
    if (liking != nullptr) {
      if (!ratings) ratings = Array::empty(dtype_of<T>, all_scores.shape(), memory_of<Exec>);
      score_batch(exec, raters, batch, liking->ratings.item_panels, ratings);
      weigh.ratings = view_of<const T, 2>(exec, ratings);
      weigh.above_lowest = liking->ratings.offset - liking->lowest;
      weigh.per_unit = 1 / (liking->highest - liking->lowest);
    }
    const Array best_items = Array::empty(DType::int32, Shape{end - first, places}, memory_of<Exec>);
    const Array best_scores = Array::empty(DType::float64, best_items.shape(), memory_of<Exec>);
    const PickBest<Exec, T> pick{
        users,
        chosen,
        view_of<const std::int32_t>(exec, excluded.items),
        view_of<const Index>(exec, excluded.offsets),
        ViewOf<Exec, const Interaction>(static_cast<const Interaction*>(excluded.further.raw()),
                                        excluded.further.size() / sizeof(Interaction)),
        weigh,
        weigh.scores,
        view_of<std::int32_t, 2>(exec, best_items),
        view_of<double, 2>(exec, best_scores),
        padded_items,
        scorer.offset};
    for_each_group(exec, "hotloop::factorize::pick_best", end - first, pick,
                   {.nanoseconds = 0.1 * static_cast<double>(padded_items + 200 * places),
                    .scratch_bytes = TopN<Exec, T>::scratch_bytes(padded_items, places),
                    .gpu_threads = TopN<Exec, T>::threads});
    items.slice(0, first, end).assign(best_items);
    scores.slice(0, first, end).assign(best_scores);
  };
  score_in_batches(exec, "recommend", users, positions, scorer.item_panels, pick_best);
}

}  // namespace

Array pack_items(const Executor& executor, const Side& items) {
  return visit_typed(executor, items.factors.dtype(),
                     [&]<class T>(const auto& exec, T) { return item_panels<T>(exec, items); });
}

void list_best(const Executor& executor, const Listing& listing, const Array& positions, const Array& items,
               const Array& scores) {
  if (items.size() == 0) return;
  visit_typed(executor, listing.scorer.item_panels.dtype(), [&]<class T>(const auto& exec, T) {
    list_best_in<T>(exec, listing, positions, items, scores);
  });
}

}  // namespace hotloop::factorize::detail
