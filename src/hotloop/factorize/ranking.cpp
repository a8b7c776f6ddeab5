// Fits who interacts with what: as the whole model of implicit feedback, or as the ranking of a model of
// ratings.
#include "hotloop/factorize/detail/ranking.hpp"

#include "hotloop/core/progress.hpp"
#include "hotloop/factorize/detail/columns.hpp"
#include "hotloop/factorize/detail/groups.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

void check_ranking_options(const RankingOptions& options) {
  const int rank = options.rank.value_or(1);
  require(rank >= 1 && rank <= max_rank, "rank is ", rank, "; expected 1 to ", max_rank);
  require(options.sweeps >= 1, "sweeps is ", options.sweeps, "; expected 1 or more");
  for (const auto& [name, value] : {std::pair{"confidence", options.confidence.value_or(0)},
                                    {"regularization", options.regularization.value_or(0)}})
    require(value >= 0 && value <= 1e6, name, " is ", value, "; expected 0 to 1e6");
}

/// The median of an evenly spaced sample.
double typical_of(std::span<const float> weights) {
  std::vector<float> some;
  for (std::size_t i = 0; i < weights.size(); i += weights.size() / 4096 + 1) some.push_back(weights[i]);
  const auto middle = some.begin() + std::ssize(some) / 2;
  std::ranges::nth_element(some, middle);
  return *middle;
}

Interactions interactions_of(const SparseRows& weights, double typical_weight) {
  SparseRows strengths = weights;
  strengths.values = Array::empty(DType::float32, {weights.size()});
  for_each_part("hotloop::factorize::strengths", weights.size(), parts_for(weights.size()),
                [=, from = weights.values.data<const float>(), to = strengths.values.data<float>()](
                    Index, Index begin, Index end) {
                  for (Index i = begin; i < end; ++i) to[i] = strength_of(from[i], typical_weight);
                });
  return {strengths, transposed(strengths)};
}

/// Returns the ranking and the sweeps that it took. `model` gives the ids.
std::pair<Ranking, int> rank_by(const Executor& executor, const SparseRows& weights, const Model& model,
                                DType precision, const RankingOptions& options) {
  Task task("factorize", 2);
  const double typical_weight = typical_of(weights.values.span<const float>());
  const Interactions interactions = [&] {
    const ProgressScope too_short_to_show(nullptr);
    return interactions_of(weights, typical_weight);
  }();
  const auto [settings, popularity] = search_settings(executor, interactions, options);
  task.advance();
  const AlsResult factors =
      alternate(executor, interactions, settings, options.sweeps, options.seed, Processes(options.exchange));
  task.advance();
  const double per_user = popularity / static_cast<double>(weights.rows());
  return {{settings.confidence, settings.regularization, per_user, typical_weight,
           Side{model.users.ids, factors.users.to(Memory::host).as(precision),
                Array::zeros(precision, {weights.rows()})},
           Side{model.items.ids, factors.items.to(Memory::host).as(precision),
                popularity_of(interactions.by_item, per_user).as(precision)}},
          factors.sweeps};
}

/// Leaves out the entries of weight 0.
void drop_weightless(Array& users, Array& items, Array& weights) {
  auto user = users.to_vector<std::int32_t>();
  auto item = items.to_vector<std::int32_t>();
  auto weight = weights.to_vector<float>();
  Index kept = 0;
  for (std::size_t i = 0; i < weight.size(); ++i) {
    user[kept] = user[i];
    item[kept] = item[i];
    weight[kept] = weight[i];
    kept += weight[i] > 0 ? 1 : 0;
  }
  users = Array(std::move(user)).slice(0, 0, kept);
  items = Array(std::move(item)).slice(0, 0, kept);
  weights = Array(std::move(weight)).slice(0, 0, kept);
}

/// Replaces the keys with positions among the ids that occur, and returns those ids.
Ids number_ids(Keys& keys) {
  const Groups numbering = deal_into_groups(count_keys(keys), 1);
  if (numbering.positions() < keys.count) {
    const Array positions = Array::empty(DType::int32, keys.values.shape());
    translate(keys.values, numbering.row_of_key, positions);
    keys.values = positions;
  }
  return keys.ids_of(numbering.key_of_position);
}

/// The summed weights of all processes by user, whose ids and those of the items go into `model`.
SparseRows weights_by_user(const Ratings& feedback, const Processes& holders, Model& model) {
  const ProgressScope too_short_to_show(nullptr);
  check_lengths(feedback, holders.size() > 1);
  require(holders.size() == 1 || (feedback.users.labels && feedback.items.labels),
          "own_ratings needs ids with labels");
  Array weights = weights_of(feedback, 1);
  Keys users = keys_of(feedback.users, "user");
  Keys items = keys_of(feedback.items, "item");
  if (holders.size() > 1) {
    for (Keys* keys : {&users, &items}) keys->values = holders.joined(keys->values.to_vector<std::int32_t>());
    weights = holders.joined(weights.to_vector<float>());
  }
  if (static_cast<float>(checked_range(weights)[0]) == 0)
    drop_weightless(users.values, items.values, weights);
  require(weights.size() > 0, "there are no interactions with a weight above 0");
  model.users.ids = number_ids(users);
  model.items.ids = number_ids(items);
  return compress(users.values, items.values, weights, model.users.ids.size(), model.items.ids.size());
}

Processes holders_of_parts(const Options& options) {
  return Processes(options.own_ratings ? options.exchange : nullptr);
}

/// The one value that all ratings have, or else NaN.
double common_rating(const Array& ratings, const Processes& holders) {
  constexpr Index stretch = 16384;
  std::vector<double> distinct;
  for (Index at = 0; at < ratings.size() && distinct.size() < 2; at += stretch) {
    for (const double value :
         ratings.slice(0, at, std::min(at + stretch, ratings.size())).to_vector<double>()) {
      if (distinct.empty() || (distinct.size() == 1 && value != distinct[0])) distinct.push_back(value);
    }
  }
  distinct = holders.joined(std::move(distinct));
  const bool is_one = !distinct.empty() && std::ranges::count(distinct, distinct[0]) == std::ssize(distinct);
  return is_one && std::abs(distinct[0]) < 1e30 ? distinct[0] : NAN;
}

}  // namespace

Array weights_of(const Ratings& feedback, double missing) {
  if (!feedback.values)
    return Array::scalar(static_cast<float>(missing)).broadcast_to(feedback.users.values.shape());
  Array weights = feedback.values.to(Memory::host);
  if (checked_range(weights)[0] >= 0) return weights;
  const std::vector<double> all = weights.to_vector<double>();
  const auto negative = std::ranges::find_if(all, [](double weight) { return weight < 0; });
  fail(ErrorKind::invalid_argument, "the weight at index ", negative - all.begin(), " is ", *negative,
       "; expected 0 or more");
}

Array popularity_of(const SparseRows& by_item, double per_user) {
  const auto offsets = by_item.offsets.span<const Index>();
  std::vector<float> biases(by_item.rows());
  for (std::size_t item = 0; item < biases.size(); ++item)
    biases[item] = static_cast<float>(per_user * static_cast<double>(offsets[item + 1] - offsets[item]));
  return biases;
}

bool is_implicit_feedback(const Ratings& ratings, const Options& options) {
  if (!ratings.values || ratings.are_weights) return true;
  return ratings.values.rank() == 1 && !std::isnan(common_rating(ratings.values, holders_of_parts(options)));
}

Fit fit_implicit(const Executor& executor, const Ratings& feedback, const Options& options) {
  require(!options.validation && options.validation_share == 0,
          "validation is for ratings that differ; a fit to implicit feedback holds back data of its own");
  const RankingOptions ranking{options.rank,   options.confidence, options.regularization,
                               options.epochs, options.seed,       options.exchange};
  check_ranking_options(ranking);
  const Processes holders = holders_of_parts(options);
  const double rating =
      !feedback.values || feedback.are_weights ? 1 : common_rating(feedback.values, holders);
  Ratings weighted = feedback;
  if (rating <= 0) {
    check_lengths(feedback, holders.size() > 1);
    weighted.values = {};
  }

  Fit fit;
  Model& model = fit.model;
  const SparseRows weights = weights_by_user(weighted, holders, model);
  auto [fitted, sweeps] = rank_by(executor, weights, model, options.precision, ranking);
  fit.epoch = sweeps;
  model.users = std::exchange(fitted.users, {});
  model.items = std::exchange(fitted.items, {});
  // Ones only mark interactions. Any other common rating is still the best prediction of a rating.
  model.lowest = rating == 1 ? -HUGE_VAL : rating;
  model.highest = rating == 1 ? HUGE_VAL : rating;
  model.penalties = {.bias = HUGE_VAL, .weights = std::vector(model.rank(), 1.0)};
  model.rated_offsets = weights.offsets;
  model.rated_items = weights.columns;
  const auto is_typical = [typical = fitted.typical_weight](float weight) { return weight == typical; };
  if (!std::ranges::all_of(weights.values.span<const float>(), is_typical))
    model.rated_weights = weights.values;
  model.ranking = std::move(fitted);
  return fit;
}

}  // namespace detail

Model fit_ranking(const Executor& executor, const Model& model, const RankingOptions& options) {
  const CallScope call(executor, "hotloop::factorize::fit_ranking");
  detail::check_ranking_options(options);
  require(!model.is_implicit(), "a model of implicit feedback is its own ranking");
  require(model.rated_offsets.size() == model.users.ids.size() + 1 && model.rated_items.size() > 0,
          "the model has no lists of rated items to fit a ranking to");
  const detail::SparseRows weights = [&] {
    const ProgressScope too_short_to_show(nullptr);
    const Ratings rated = ratings_of_rows(model.rated_offsets, model.rated_items, model.rated_items);
    return detail::compress(rated.users.values, model.rated_items.to(Memory::host),
                            Array::scalar(1.0F).broadcast_to(model.rated_items.shape()),
                            model.users.ids.size(), model.items.ids.size());
  }();
  Model result = model;
  result.ranking = detail::rank_by(executor, weights, model, model.users.factors.dtype(), options).first;
  return result;
}

}  // namespace hotloop::factorize
