// For a batch of users at a time, every item is scored and then each user's best are picked.
#include "hotloop/factorize/detail/top_n.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

template <class Exec, class T>
struct PickBest {
  SideViews<Exec, T> users;
  ViewOf<Exec, const std::int32_t> positions, rated_items;
  ViewOf<Exec, const Index> rated_offsets;  ///< Empty if rated items may be recommended.
  ViewOf<Exec, T, 2> scores;
  ViewOf<Exec, std::int32_t, 2> best_items;
  ViewOf<Exec, double, 2> best_scores;
  Index padded_items;
  double mean;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index row) const {
    const Index user = positions(row);
    if (user >= 0 && rated_offsets.size() > 0) {
      for (Index i = rated_offsets(user) + group.rank(); i < rated_offsets(user + 1); i += group.size())
        scores(row, rated_items(i)) = TopN<Exec, T>::excluded;
    }
    group.barrier();
    TopN<Exec, T>{Kokkos::subview(scores, row, Kokkos::pair<Index, Index>(0, padded_items)),
                  Kokkos::subview(best_items, row, Kokkos::ALL),
                  Kokkos::subview(best_scores, row, Kokkos::ALL)}
        .fill(group);
    for (Index i = 0; group.rank() == 0 && i < best_items.extent_int(1); ++i)
      best_scores(row, i) = best_items(row, i) < 0 ? NAN : best_scores(row, i) + (mean + users.bias(user));
  }
};

template <class T, class Exec>
void recommend_in(const Exec& exec, const Model& model, const Array& item_panels, bool include_rated,
                  const Array& positions, const Array& items, const Array& scores) {
  const SideViews<Exec, T> users(exec, model.users);
  const Index padded_items = round_up(model.items.ids.size(), score_padding);
  const Index places = items.extent(1);
  score_in_batches(
      exec, "recommend", users, positions, item_panels, [&](Index first, Index end, const auto& all_scores) {
        const Array best_items = Array::empty(DType::int32, Shape{end - first, places}, memory_of<Exec>);
        const Array best_scores = Array::empty(DType::float64, best_items.shape(), memory_of<Exec>);
        const PickBest<Exec, T> pick{
            users,
            view_of<const std::int32_t>(exec, positions.slice(0, first, end)),
            view_of<const std::int32_t>(exec, model.rated_items),
            view_of<const Index>(exec, include_rated ? Array() : model.rated_offsets),
            all_scores,
            view_of<std::int32_t, 2>(exec, best_items),
            view_of<double, 2>(exec, best_scores),
            padded_items,
            model.mean};
        for_each_group(exec, "hotloop::factorize::pick_best", end - first, pick,
                       {.nanoseconds = 0.1 * static_cast<double>(padded_items + 200 * places),
                        .scratch_bytes = TopN<Exec, T>::scratch_bytes(padded_items, places),
                        .gpu_threads = TopN<Exec, T>::threads});
        items.slice(0, first, end).assign(best_items);
        scores.slice(0, first, end).assign(best_scores);
      });
}

}  // namespace
}  // namespace detail

Recommender::Recommender(const Executor& executor, const Model& model) : executor_(executor) {
  const CallScope call(executor, "hotloop::factorize::Recommender");
  model_ = detail::resident(model, executor.memory());
  model_.rated_offsets = model.rated_offsets.to(executor.memory());
  model_.rated_items = model.rated_items.to(executor.memory());
  item_panels_ = detail::visit_typed(
      executor, model_.items.factors.dtype(),
      [&]<class T>(const auto& exec, T) { return detail::item_panels<T>(exec, model_.items); });
}

void Recommender::recommend(const IdColumn& users, const Array& items, const Array& scores,
                            const RecommendOptions& options) const {
  const CallScope call(executor_, "hotloop::factorize::recommend");
  const Array positions = detail::positions_in(model_.users.ids, users, "user").to(executor_.memory());
  require(items.rank() == 2 && items.extent(0) == positions.size() && scores.shape() == items.shape(),
          "the outputs have the shapes ", items.shape(), " and ", scores.shape(), "; expected ",
          positions.size(), " x n for both");
  require((items.dtype() == DType::int32 || items.dtype() == DType::int64) && is_floating(scores.dtype()),
          "the outputs are ", items.dtype(), " and ", scores.dtype(),
          "; expected int32 or int64, and floats");
  if (items.size() == 0) return;
  detail::visit_typed(executor_, item_panels_.dtype(), [&]<class T>(const auto& exec, T) {
    detail::recommend_in<T>(exec, model_, item_panels_, options.include_rated, positions, items, scores);
  });
}

void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options) {
  const CallScope call(executor, "hotloop::factorize::recommend");
  Recommender(executor, model).recommend(users, items, scores, options);
}

}  // namespace hotloop::factorize
