#include <cmath>

#include "hotloop/core/lane_shuffles.hpp"
#include "hotloop/factorize/detail/dispatch.hpp"
#include "hotloop/factorize/detail/scoring.hpp"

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
    for (Index pair = task * run; pair < end; ++pair) {
      if (pair + ahead < end && users(pair + ahead) >= 0) {
        for (Index k = 0; k < rank; k += 64 / sizeof(T)) prefetch(&p(Index{users(pair + ahead)}, k));
      }
      const Index user = users(pair);
      const Index item = items(pair);
      Lane products = 0;
      if (user >= 0 && item >= 0) {
        for (Index k = group.rank() * Lane::size; k < rank; k += group.size() * Lane::size) {
          products = fma(Lane::load(&p(user, k), rank - k), Lane::load(&q(item, k), rank - k), products);
        }
      }
      const double value = mean + (user >= 0 ? user_biases(user) : 0) + (item >= 0 ? item_biases(item) : 0) +
                           group.sum(horizontal_sum(products));
      if (group.rank() == 0)
        predictions(pair) = value < lowest ? lowest : (value > highest ? highest : value);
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
  const Index size = users.values.size();
  require(items.values.size() == size, "there are ", size, " user ids and ", items.values.size(),
          " item ids; expected as many of each");
  require(predictions.shape() == Shape{size} && is_floating(predictions.dtype()), "the output is ",
          predictions.dtype(), " of shape ", predictions.shape(), "; expected ", size,
          " floating-point numbers");
  const bool in_place = predictions.dtype() == DType::float64 && predictions.is_contiguous() &&
                        predictions.memory() == executor.memory();
  const Array target = in_place ? predictions : Array::empty(DType::float64, {size}, executor.memory());
  const Array user_positions = detail::positions_in(model.users.ids, users, "user");
  detail::predict_placed(executor, model, user_positions,
                         detail::positions_in(model.items.ids, items, "item"), target, options.clip);
  if (!in_place) predictions.assign(target);
}

double rmse(const Executor& executor, const Model& model, const Ratings& ratings) {
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  return detail::rmse_of(executor, model, detail::place(model, ratings));
}

}  // namespace hotloop::factorize
