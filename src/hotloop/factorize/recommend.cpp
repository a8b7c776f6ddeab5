// For a batch of users at a time, every item is scored and then each user picks the best.
#include <cmath>

#include "hotloop/factorize/detail/dispatch.hpp"
#include "hotloop/factorize/detail/item_scores.hpp"
#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/factorize/detail/shortlist.hpp"
#include "hotloop/kokkos_ext/thread_limit.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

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
void recommend_in_batches(const Exec& exec, const Model& model, const ItemScores& all_scores,
                          bool include_rated, const Array& users, const Array& items, const Array& scores) {
  constexpr Memory memory = memory_of<Exec>;
  const Index item_count = model.items.ids.size();
  const Index places = items.extent(1);
  const Index batch = all_scores.batch();
  const Array best_items = Array::empty(DType::int32, {batch, places}, memory);
  const Array best_scores = Array::empty(DType::float64, {batch, places}, memory);
  const Array workspace =
      Array::empty(DType::int32, {batch, Shortlist<Exec, T>::workspace_size(item_count, places)}, memory);
  const Array rated_offsets = include_rated ? Array() : model.rated_offsets;

  Task task("recommend", users.size());
  for (Index first = 0; first < users.size(); first += batch) {
    const Index count = std::min(batch, users.size() - first);
    const Array chosen = users.slice(0, first, first + count);
    for_each(exec, "hotloop::factorize::pick_best", count,
             PickBest<Exec, T>{
                 view_of<T, 2>(exec, all_scores.of(chosen)), view_of<const std::int32_t>(exec, chosen),
                 view_of<const std::int32_t>(exec, model.rated_items),
                 view_of<const Index>(exec, rated_offsets), view_of<const T>(exec, model.users.biases),
                 view_of<std::int32_t, 2>(exec, best_items), view_of<std::int32_t, 2>(exec, workspace),
                 view_of<double, 2>(exec, best_scores), item_count, model.mean},
             {.nanoseconds = 0.1 * static_cast<double>(item_count) + 20 * static_cast<double>(places)});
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
  item_panels_ = detail::item_panels(executor, model_.items);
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
  const detail::ItemScores all_scores(executor_, model_.users.factors, item_panels_, positions.size());
  detail::visit_typed(executor_, item_panels_.dtype(), [&]<class T>(const auto& exec, T) {
    detail::recommend_in_batches<T>(exec, model_, all_scores, options.include_rated, positions, items,
                                    scores);
  });
}

void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options) {
  Recommender(executor, model).recommend(users, items, scores, options);
}

}  // namespace hotloop::factorize
