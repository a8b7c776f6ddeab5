#include "hotloop/array/reductions.hpp"
#include "hotloop/factorize/detail/item_scores.hpp"
#include "hotloop/kokkos_ext/staging.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

/// prediction = mean + user's bias + item's bias + <user's factors, item's factors>, clipped to a range.
template <class Exec, class T>
struct Predictor {
  SideViews<Exec, T> users, items;
  double mean, lowest, highest;
};

/// A group of threads predicts a run of pairs, one after another.
template <class Exec, class T>
struct PredictPairs {
  using Lane = Pack<Exec, T, 1>;
  static constexpr Index run = tuned<Exec>(256, 1);

  Predictor<Exec, T> predictor;
  ViewOf<Exec, const std::int32_t> users, items;
  ViewOf<Exec, double> predictions;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    constexpr Index ahead = 8;
    const Predictor<Exec, T> model = predictor;  // No store can change a copy.
    const Index rank = model.users.factors.extent_int(1);
    const Index end = std::min(task * run + run, static_cast<Index>(users.size()));
    for (Index pair = task * run; pair < end; ++pair) {
      const Index user = users(pair);
      const Index item = items(pair);
      if (const Index next = pair + ahead < end ? users(pair + ahead) : user; next != user && next >= 0) {
        for (Index k = 0; k < rank; k += 64 / sizeof(T)) prefetch(&model.users.factors(next, k));
      }
      Lane products = 0;
      if ((user | item) >= 0) {
        const T* const p = &model.users.factors(user, 0);
        const T* const q = &model.items.factors(item, 0);
        Index k = group.rank() * Lane::size;
        for (; k + Lane::size <= rank; k += group.size() * Lane::size)
          products = fma(Lane::load(p + k), Lane::load(q + k), products);
        if (k < rank) products = fma(Lane::load(p + k, rank - k), Lane::load(q + k, rank - k), products);
      }
      const Lanes<double, 1> value =
          model.mean + model.users.bias(user) + model.items.bias(item) + group.sum(horizontal_sum(products));
      if (group.rank() == 0) predictions(pair) = clamp(value, model.lowest, model.highest)[0];
    }
  }
};

/// A group of threads turns one user's scores into predictions.
template <class Exec, class T>
struct PredictFromScores {
  using Lane = Pack<Exec, T, 1>;

  Predictor<Exec, T> model;
  ViewOf<Exec, const std::int32_t> users;
  ViewOf<Exec, const T, 2> scores;
  ViewOf<Exec, double, 2> predictions;

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index row) const {
    const double offset = model.mean + model.users.bias(users(row));
    const Index items = predictions.extent_int(1);
    for (Index item = group.rank() * Lane::size; item < items; item += group.size() * Lane::size) {
      clamp(cast<double>(Lane::load(&scores(row, item))) + offset, model.lowest, model.highest)
          .store(&predictions(row, item), items - item);
    }
  }
};

/// Replaces each prediction with its squared error.
template <class Exec>
void square_errors(const Exec& exec, const ViewOf<Exec, double>& predictions,
                   const ViewOf<Exec, const double>& ratings) {
  const auto square = KOKKOS_LAMBDA(Index i) {
    predictions(i) = (ratings(i) - predictions(i)) * (ratings(i) - predictions(i));
  };
  for_each(exec, "hotloop::factorize::square_errors", static_cast<Index>(ratings.size()), square,
           {.nanoseconds = 1});
}

/// Whether the ids broadcast to every user with every item, and are so many that a matrix product is quicker.
bool is_large_grid(const Shape& users, const Shape& items) {
  Index row = 1;
  for (int from_end = 1; from_end <= items.size(); ++from_end) {
    if (from_end <= users.size() && users[users.size() - from_end] != 1) break;
    row *= items[items.size() - from_end];
  }
  return row == items.product() && row >= 16 && users.product() >= 8;
}

/// The positions of ids of any shape, listed in C order.
Array flat_positions(const Ids& known, const IdColumn& column, std::string_view role) {
  if (column.values.rank() == 1) return positions_in(known, column, role);
  IdColumn flat = column;
  flat.values = column.values.contiguous().reshape({column.values.size()});
  return positions_in(known, flat, role);
}

}  // namespace

Side resident(const Side& side, const Array& like, Memory memory) {
  require(like.rank() == 2 && is_floating(like.dtype()), "the model has no factors");
  const Index count = side.ids.size();
  require(side.factors.shape() == Shape{count, like.extent(1)} && side.biases.shape() == Shape{count},
          "a model of rank ", like.extent(1), " has ", count, " ids with factors of shape ",
          side.factors.shape(), " and biases of shape ", side.biases.shape());
  const auto placed = [&](const Array& array) {
    const bool is_ready = array.dtype() == like.dtype() && array.memory() == memory && array.is_contiguous();
    return is_ready ? array : array.as(like.dtype()).contiguous().to(memory);
  };
  return {side.ids, placed(side.factors), placed(side.biases)};
}

void predict_at(const Executor& executor, const Model& model, const Array& user_positions,
                const Array& item_positions, const Array& predictions, bool clip) {
  const Side known_users = resident(model.users, model.users.factors, executor.memory());
  const Side known_items = resident(model.items, model.users.factors, executor.memory());
  const Array users = user_positions.to(executor.memory());
  const Array items = item_positions.to(executor.memory());
  visit_typed(executor, model.users.factors.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    const Predictor<Exec, T> predictor{{exec, known_users},
                                       {exec, known_items},
                                       model.mean,
                                       clip ? model.lowest : -HUGE_VAL,
                                       clip ? model.highest : HUGE_VAL};
    if (predictions.rank() == 1) {
      using Pairs = PredictPairs<Exec, T>;
      const Pairs pairs{predictor, view_of<const std::int32_t>(exec, users),
                        view_of<const std::int32_t>(exec, items), view_of<double>(exec, predictions)};
      return for_each_group(
          exec, "hotloop::factorize::predict_pairs", divide_up(users.size(), Pairs::run), pairs,
          {.nanoseconds = Pairs::run * (4 + static_cast<double>(model.rank()) / 8), .gpu_threads = 8});
    }
    const auto finish = [&](Index first, Index end, const Array& scores) {
      const PredictFromScores<Exec, T> rows{
          predictor, view_of<const std::int32_t>(exec, users.slice(0, first, end)),
          view_of<const T, 2>(exec, scores), view_of<double, 2>(exec, predictions.slice(0, first, end))};
      for_each_group(exec, "hotloop::factorize::predict_rows", end - first, rows,
                     {.nanoseconds = 0.3 * static_cast<double>(items.size())});
    };
    score_in_batches(exec, "predict", predictor.users, users, item_panels<T>(exec, known_items, items),
                     finish);
  });
}

IndexedRatings look_up(const Model& model, const Ratings& ratings) {
  check_lengths(ratings);
  require(ratings.values && !ratings.are_weights, "expected ratings, but these are ",
          ratings.values ? "weights of interactions" : "pairs without any");
  const Array values = ratings.values.to(Memory::host);
  checked_range(values);
  return {positions_in(model.users.ids, ratings.users, "user"),
          positions_in(model.items.ids, ratings.items, "item"), values};
}

double rmse_of(const Executor& executor, const Model& model, const IndexedRatings& ratings) {
  const Array errors = Array::empty(DType::float64, ratings.values.shape(), executor.memory());
  const Array values = ratings.values.to(executor.memory()).as(DType::float64).contiguous();
  predict_at(executor, model, ratings.users, ratings.items, errors, true);
  visit(executor, [&](const auto& exec) {
    square_errors(exec, view_of<double>(exec, errors), view_of<const double>(exec, values));
  });
  return std::sqrt(mean(executor, errors).to_vector<double>()[0]);
}

}  // namespace detail

void predict(const Executor& executor, const Model& model, const IdColumn& users, const IdColumn& items,
             const Array& predictions, const PredictOptions& options) {
  const CallScope call(executor, "hotloop::factorize::predict");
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
    detail::predict_at(executor, model, rows, columns, target.reshape({rows.size(), columns.size()}),
                       options.clip);
  } else {
    const Shape flat{shape.product()};
    const auto for_each_pair = [&](const Array& positions, const IdColumn& ids) {
      if (positions.shape() == flat) return positions;
      return positions.reshape(ids.values.shape()).broadcast_to(shape).contiguous().reshape(flat);
    };
    detail::predict_at(executor, model, for_each_pair(rows, users), for_each_pair(columns, items),
                       target.reshape(flat), options.clip);
  }
  staging.deliver();
}

double rmse(const Executor& executor, const Model& model, const Ratings& ratings) {
  const CallScope call(executor, "hotloop::factorize::rmse");
  require(std::isfinite(model.highest),
          "a model of implicit feedback predicts no ratings; evaluate its ranking");
  return detail::rmse_of(executor, model, detail::look_up(model, ratings));
}

}  // namespace hotloop::factorize
