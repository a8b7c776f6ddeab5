#include <cmath>

#include "hotloop/factorize/detail/dispatch.hpp"
#include "hotloop/factorize/detail/item_scores.hpp"
#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/kokkos_ext/staging.hpp"
#include "hotloop/kokkos_ext/thread_limit.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

template <class Exec, class T>
struct PredictPairs {
  using Lane = Pack<Exec, T, 1>;
  static constexpr Index run = tuned<Exec>(256, 1);

  ViewOf<Exec, const T, 2> p, q;
  ViewOf<Exec, const T> user_biases, item_biases;
  ViewOf<Exec, const std::int32_t> users, items;
  ViewOf<Exec, double> predictions;
  double mean, lowest, highest;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    constexpr Index ahead = 8;
    const auto rank = static_cast<Index>(p.extent(1));
    const auto pairs = static_cast<Index>(users.extent(0));
    const Index end = (task + 1) * run < pairs ? (task + 1) * run : pairs;
    const Index first = group.rank() * Lane::size;
    const Index step = group.size() * Lane::size;
    const T* const user_rows = p.data();
    const T* const item_rows = q.data();
    const double base = mean;  // No store can change these copies.
    const Lanes<double, 1> low = lowest;
    const Lanes<double, 1> high = highest;
    for (Index pair = task * run; pair < end; ++pair) {
      const Index user = users(pair);
      const Index item = items(pair);
      if (const Index next = pair + ahead < end ? users(pair + ahead) : user; next != user && next >= 0) {
        for (Index k = 0; k < rank; k += 64 / sizeof(T)) prefetch(user_rows + next * rank + k);
      }
      Lane products = 0;
      if ((user | item) >= 0) {
        const T* const a = user_rows + user * rank;
        const T* const b = item_rows + item * rank;
        Index k = first;
        for (; k + Lane::size <= rank; k += step)
          products = fma(Lane::load(a + k), Lane::load(b + k), products);
        if (k < rank) products = fma(Lane::load(a + k, rank - k), Lane::load(b + k, rank - k), products);
      }
      const Lanes<double, 1> value = base + (user >= 0 ? user_biases(user) : 0) +
                                     (item >= 0 ? item_biases(item) : 0) +
                                     group.sum(horizontal_sum(products));
      if (group.rank() == 0) predictions(pair) = clamp(value, low, high)[0];
    }
  }
};

/// `predictions` is contiguous float64 in the executor's memory.
void predict_placed(const Executor& executor, const Model& original, const Array& user_positions,
                    const Array& item_positions, const Array& predictions, bool clip) {
  const Model model = resident(original, executor.memory());
  const Array users = user_positions.to(executor.memory());
  const Array items = item_positions.to(executor.memory());
  visit_typed(executor, model.users.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    using Functor = PredictPairs<Exec, T>;
    const Functor functor{view_of<const T, 2>(exec, model.users.factors),
                          view_of<const T, 2>(exec, model.items.factors),
                          view_of<const T>(exec, model.users.biases),
                          view_of<const T>(exec, model.items.biases),
                          view_of<const std::int32_t>(exec, users),
                          view_of<const std::int32_t>(exec, items),
                          view_of<double>(exec, predictions),
                          model.mean,
                          clip ? model.lowest : -HUGE_VAL,
                          clip ? model.highest : HUGE_VAL};
    for_each_group(
        exec, "hotloop::factorize::predict", divide_up(users.size(), Functor::run), functor,
        {.nanoseconds = Functor::run * (4 + static_cast<double>(model.rank()) / 8), .gpu_threads = 8});
  });
  executor.fence();
}

/// From the scores of a batch of users to their rows of predictions.
template <class Exec, class T>
struct FinishRows {
  using Lane = Lanes<double, Target<Exec>::template lanes<T>>;

  ViewOf<Exec, const T, 2> scores;
  ViewOf<Exec, const T> user_biases;
  ViewOf<Exec, const std::int32_t> users;
  ViewOf<Exec, double, 2> predictions;
  double mean, lowest, highest;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index row) const {
    const double offset = mean + (users(row) >= 0 ? user_biases(users(row)) : 0);
    const auto items = static_cast<Index>(predictions.extent(1));
    for (Index item = group.rank() * Lane::size; item < items; item += group.size() * Lane::size) {
      const Lane values = cast<double>(Lanes<T, Lane::size>::load(&scores(row, item))) + offset;
      clamp(values, lowest, highest).store(&predictions(row, item), items - item);
    }
  }
};

/// Each of the users with each of the items is a matrix product, which is several times quicker than pairs.
void predict_grid(const Executor& executor, const Model& original, const Array& user_positions,
                  const Array& item_positions, const Array& predictions, bool clip) {
  const Model model = resident(original, executor.memory());
  const Array users = user_positions.to(executor.memory());
  const Array items = item_positions.to(executor.memory());
  const ItemScores scores(executor, model.users.factors, item_panels(executor, model.items, items),
                          users.size());
  Task task("predict", users.size());
  for (Index first = 0; first < users.size(); first += scores.batch()) {
    const Index end = std::min(first + scores.batch(), users.size());
    const Array chosen = users.slice(0, first, end);
    visit_typed(executor, model.users.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
      const FinishRows<Exec, T> functor{view_of<const T, 2>(exec, scores.of(chosen)),
                                        view_of<const T>(exec, model.users.biases),
                                        view_of<const std::int32_t>(exec, chosen),
                                        view_of<double, 2>(exec, predictions.slice(0, first, end)),
                                        model.mean,
                                        clip ? model.lowest : -HUGE_VAL,
                                        clip ? model.highest : HUGE_VAL};
      for_each_group(exec, "hotloop::factorize::finish_rows", end - first, functor,
                     {.nanoseconds = 0.3 * static_cast<double>(items.size())});
    });
    executor.fence();
    task.advance(end - first);
  }
}

/// Whether the ids broadcast to a row of all the items for each user, and are enough to repay a product.
bool is_large_grid(const Shape& users, const Shape& items) {
  Index row = 1;
  for (int from_end = 1; from_end <= items.size(); ++from_end) {
    if (from_end <= users.size() && users[users.size() - from_end] != 1) break;
    row *= items[items.size() - from_end];
  }
  return row == items.product() && row >= 16 && users.product() >= 8;
}

/// Of ids in any shape, in C order.
Array flat_positions(const Ids& known, const IdColumn& column, std::string_view role) {
  if (column.values.rank() == 1) return positions_in(known, column, role);
  IdColumn flat = column;
  flat.values = column.values.contiguous().reshape({column.values.size()});
  return positions_in(known, flat, role);
}

}  // namespace

Model resident(const Model& model, Memory memory) {
  Model result = model;
  const DType precision = model.users.factors.dtype();
  require(model.users.factors.rank() == 2 && is_floating(precision), "the model has no factors");
  for (Side* side : {&result.users, &result.items}) {
    require(side->factors.shape() == Shape{side->ids.size(), model.rank()} &&
                side->biases.shape() == Shape{side->ids.size()},
            "a model of rank ", model.rank(), " has ", side->ids.size(), " ids with factors of shape ",
            side->factors.shape(), " and biases of shape ", side->biases.shape());
    side->factors = side->factors.as(precision).contiguous().to(memory);
    side->biases = side->biases.as(precision).contiguous().to(memory);
  }
  return result;
}

Placed place(const Model& model, const Ratings& ratings) {
  check_lengths(ratings);
  const Array values = ratings.values.to(Memory::host);
  moments_of(values);
  return {positions_in(model.users.ids, ratings.users, "user"),
          positions_in(model.items.ids, ratings.items, "item"), values};
}

double rmse_of(const Executor& executor, const Model& model, const Placed& ratings) {
  const Index size = ratings.values.size();
  Array predictions = Array::empty(DType::float64, {size}, executor.memory());
  predict_placed(executor, model, ratings.users, ratings.items, predictions, true);
  predictions = predictions.to(Memory::host);
  const double* predicted = predictions.data<const double>();
  double sum = 0;
  Reader<double>(ratings.values).each(0, size, [&](Index at, auto values) {
    for (const double value : values) {
      const double error = value - predicted[at++];
      sum += error * error;
    }
  });
  return std::sqrt(sum / static_cast<double>(size));
}

}  // namespace detail

void predict(const Executor& executor, const Model& model, const IdColumn& users, const IdColumn& items,
             const Array& predictions, const PredictOptions& options) {
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  const Shape shape = broadcast_shapes(users.values.shape(), items.values.shape());
  require(predictions.shape() == shape && is_floating(predictions.dtype()), "the output is ",
          predictions.dtype(), " of shape ", predictions.shape(),
          "; expected floating-point numbers of shape ", shape);
  hotloop::detail::Staging staging;
  const Array target = predictions.is_contiguous()
                           ? staging.output(predictions, DType::float64, executor.memory())
                           : staging.dense_output(predictions, DType::float64, executor.memory());
  const Array rows = detail::flat_positions(model.users.ids, users, "user");
  const Array columns = detail::flat_positions(model.items.ids, items, "item");
  if (detail::is_large_grid(users.values.shape(), items.values.shape())) {
    detail::predict_grid(executor, model, rows, columns, target.reshape({rows.size(), columns.size()}),
                         options.clip);
  } else {
    const Shape flat{shape.product()};
    const auto for_each_pair = [&](const Array& positions, const IdColumn& ids) {
      if (positions.shape() == flat) return positions;
      return positions.reshape(ids.values.shape()).broadcast_to(shape).contiguous().reshape(flat);
    };
    detail::predict_placed(executor, model, for_each_pair(rows, users), for_each_pair(columns, items),
                           target.reshape(flat), options.clip);
  }
  staging.deliver();
}

double rmse(const Executor& executor, const Model& model, const Ratings& ratings) {
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  return detail::rmse_of(executor, model, detail::place(model, ratings));
}

}  // namespace hotloop::factorize
