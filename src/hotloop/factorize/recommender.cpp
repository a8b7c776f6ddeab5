#include <mutex>
#include <numeric>

#include "hotloop/core/progress.hpp"
#include "hotloop/factorize/detail/ranking.hpp"
#include "hotloop/factorize/detail/resident.hpp"
#include "hotloop/factorize/detail/update.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

void check_outputs(const Array& items, const Array& scores, Index lists) {
  require(items.rank() == 2 && items.extent(0) == lists && scores.shape() == items.shape(),
          "the outputs have the shapes ", items.shape(), " and ", scores.shape(), "; expected ", lists,
          " x n for both");
  require((items.dtype() == DType::int32 || items.dtype() == DType::int64) && is_floating(scores.dtype()),
          "the outputs are ", items.dtype(), " and ", scores.dtype(),
          "; expected int32 or int64, and floats");
}

std::string id_at(const IdColumn& column, Index index) {
  const Index value = column.values.slice(0, index, index + 1).to_vector<Index>()[0];
  return column.labels ? column.labels->spell(value) : std::to_string(value);
}

/// The side with its factors scaled to length 1, and no biases.
Side directions_of(const Side& side) {
  const Array factors = side.factors.copy();
  visit_precision(factors.dtype(), [&]<class T>(T) {
    const auto scale_rows = [all = factors.span<T>(), rank = factors.extent(1)](Index, Index begin,
                                                                                Index end) {
      for (Index position = begin; position < end; ++position) {
        const std::span<T> row = all.subspan(position * rank, rank);
        double squared = 0;
        for (const double factor : row) squared += factor * factor;
        const double scale = squared > 0 ? 1 / std::sqrt(squared) : 0;
        for (T& factor : row) factor = static_cast<T>(factor * scale);
      }
    };
    for_each_part("hotloop::factorize::directions", factors.extent(0), parts_for(factors.size()), scale_rows);
  });
  return {side.ids, factors, Array::zeros(factors.dtype(), side.biases.shape())};
}

/// For each user with any, the sorted positions of the relevant items, with -1 for each unseen one.
struct Relevance {
  std::vector<std::int32_t> users;
  std::vector<std::vector<std::int32_t>> items;
};

Relevance relevance_of(const LiveModel& live, const Ratings& held_out, std::optional<double> liked) {
  const Model& model = live.model();
  check_lengths(held_out);
  const bool are_ratings = held_out.values && !held_out.are_weights && !model.is_implicit();
  const double least =
      liked.value_or(are_ratings ? std::min(model.mean, model.highest) : std::numeric_limits<float>::min());
  if (held_out.values) checked_range(held_out.values.to(Memory::host));
  const std::vector<double> values =
      held_out.values ? held_out.values.to_vector<double>() : std::vector<double>();
  std::vector<float> is_liked(held_out.users.values.size(), 1);
  std::ranges::transform(values, is_liked.begin(), [&](double value) { return value >= least; });

  // Unseen ids have no positions, so the pairs are grouped by their keys.
  const auto keys_and_positions = [](const IdColumn& column, const Ids& known, std::string_view role) {
    Keys keys = keys_of(column, role);
    const Array positions = positions_in(known, column, role);
    std::vector<std::int32_t> position_of_key(keys.count);
    const auto* position = positions.data<const std::int32_t>();
    for (const std::int32_t key : keys.values.to_vector<std::int32_t>()) position_of_key[key] = *position++;
    return std::pair(keys.values, position_of_key);
  };
  const auto [user_keys, users] = keys_and_positions(held_out.users, model.users.ids, "user");
  const auto [item_keys, items] = keys_and_positions(held_out.items, model.items.ids, "item");
  const SparseRows pairs = compress(user_keys, item_keys, is_liked, std::ssize(users), std::ssize(items));

  Relevance result;
  std::vector<Index> last_rater(model.items.ids.size(), -1);
  for (Index row = 0; row < pairs.rows(); ++row) {
    const auto keys = row_of<std::int32_t>(pairs.offsets, pairs.columns, row);
    const auto likes = row_of<float>(pairs.offsets, pairs.values, row);
    if (!keys.empty() && users[row] != Ids::absent) {
      for (const Interaction& rated : live.history_of(users[row])) last_rater[rated.item] = row;
    }
    std::vector<std::int32_t> relevant;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const std::int32_t item = items[keys[i]];
      if (likes[i] > 0 && (item == Ids::absent || last_rater[item] != row)) relevant.push_back(item);
    }
    if (relevant.empty()) continue;
    std::ranges::sort(relevant);
    result.users.push_back(users[row]);
    result.items.push_back(std::move(relevant));
  }
  require(!result.users.empty(), "there is nothing to evaluate: no held-out pair is new to the model",
          values.empty() ? "" : concat(" and has a value of at least ", least));
  return result;
}

}  // namespace
}  // namespace detail

/// Calls work on handles that they copy under the lock, and an update never writes to arrays that they hold.
struct Recommender::State {
  State(Executor where, const Model& model) : executor(std::move(where)), live(model) {}

  /// A model of implicit feedback has one order.
  Order settled(Order by) {
    if (by == Order::ranking && !live.model().ranking) {
      live.settle();
      live = detail::LiveModel(fit_ranking(executor, live.model()));
      of_users = {};
    }
    return live.model().is_implicit() ? Order::rating : by;
  }

  [[nodiscard]] std::pair<const Side&, const Side&> sides(Order by) const {
    const Model& model = live.model();
    if (by == Order::ranking && model.ranking) return {model.ranking->users, model.ranking->items};
    return {model.users, model.items};
  }

  [[nodiscard]] Side placed(const Side& side) const {
    return detail::resident(side, side.factors, executor.memory());
  }

  detail::Scorer scorer(Order by) {
    const auto [users, items] = sides(by);
    Side& placed_users = of_users.sides[static_cast<int>(by)];
    Array& panels = of_items.panels[static_cast<int>(by)];
    if (!placed_users.factors) placed_users = placed(users);
    if (!panels) panels = detail::pack_items(executor, placed(items));
    return {placed_users, panels, by == Order::rating ? live.model().mean : 0};
  }

  detail::Listing recommendations(const RecommendOptions& options) {
    const Order by = settled(options.by);
    const Model& model = live.model();
    detail::Listing listing{scorer(by)};
    if (by == Order::ranking && model.lowest < model.highest)
      listing.liking = {scorer(Order::rating), model.lowest, model.highest};
    if (options.include_rated) return listing;
    if (!of_users.rated) {
      const Memory memory = executor.memory();
      const std::span recent(reinterpret_cast<const std::uint8_t*>(live.recent().data()),
                             live.recent().size() * sizeof(detail::Interaction));
      of_users.rated = {model.rated_offsets.to(memory), model.rated_items.to(memory),
                        recent.empty() ? Array() : Array(recent).copy().to(memory)};
    }
    listing.excluded = *of_users.rated;
    return listing;
  }

  /// The items stand in for users, and each is excluded from its own list.
  detail::Listing similarities(Order asked) {
    const Order by = settled(asked);
    std::optional<detail::Listing>& listing = of_items.similarities[static_cast<int>(by)];
    if (!listing) {
      const Side directions = placed(detail::directions_of(sides(by).second));
      std::vector<Index> counting(directions.ids.size() + 1);
      std::iota(counting.begin(), counting.end(), 0);
      const Array offsets = Array(std::move(counting)).to(executor.memory());
      listing = {{directions, detail::pack_items(executor, directions)}, {offsets, offsets.as(DType::int32)}};
    }
    return *listing;
  }

  const Executor executor;
  /// Recursive, as an observer of the work may look at the model.
  std::recursive_mutex mutex;
  detail::LiveModel live;

  // What calls need in the executor's memory, by Order. Each is made on first use.
  struct {
    std::array<Side, 2> sides;
    std::optional<detail::Exclusions> rated;
  } of_users;
  struct {
    std::array<Array, 2> panels;
    std::array<std::optional<detail::Listing>, 2> similarities;
  } of_items;
};

Recommender::Recommender(const Executor& executor, const Model& model) {
  const CallScope call(executor, "hotloop::factorize::Recommender");
  state_ = std::make_shared<State>(executor, model);
}

Model Recommender::model() const {
  const CallScope call(state_->executor, "hotloop::factorize::Recommender::model");
  const std::lock_guard lock(state_->mutex);
  state_->live.settle();
  return state_->live.model();
}

Model Recommender::predictor() const {
  const std::lock_guard lock(state_->mutex);
  const Model& model = state_->live.model();
  return {model.users, model.items, model.mean, model.lowest, model.highest, {}, {}, {}};
}

Index Recommender::recommend(const IdColumn& users, const Array& items, const Array& scores,
                             const RecommendOptions& options) const {
  const Executor& executor = state_->executor;
  const CallScope call(executor, "hotloop::factorize::recommend");
  std::unique_lock lock(state_->mutex);
  const Array positions = detail::positions_in(state_->live.model().users.ids, users, "user");
  detail::check_outputs(items, scores, positions.size());
  const detail::Listing listing = state_->recommendations(options);
  lock.unlock();
  detail::list_best(executor, listing, positions.to(executor.memory()), items, scores);
  return std::ranges::count(positions.span<const std::int32_t>(), Ids::absent);
}

void Recommender::similar_items(const IdColumn& items, const Array& similar, const Array& scores,
                                Order by) const {
  const Executor& executor = state_->executor;
  const CallScope call(executor, "hotloop::factorize::similar_items");
  std::unique_lock lock(state_->mutex);
  const Array positions = detail::positions_in(state_->live.model().items.ids, items, "item");
  const auto found = positions.span<const std::int32_t>();
  if (const auto unseen = std::ranges::find(found, Ids::absent); unseen != found.end())
    fail(ErrorKind::invalid_argument, "the model has no item ", detail::id_at(items, unseen - found.begin()));
  detail::check_outputs(similar, scores, positions.size());
  const detail::Listing listing = state_->similarities(by);
  lock.unlock();
  detail::list_best(executor, listing, positions.to(executor.memory()), similar, scores);
}

Evaluation Recommender::evaluate(const Ratings& held_out, const EvaluateOptions& options) const {
  const Executor& executor = state_->executor;
  const CallScope call(executor, "hotloop::factorize::evaluate");
  require(options.n >= 1, "n is ", options.n, "; expected 1 or more");
  require(!std::isnan(options.liked.value_or(0)), "liked is NaN");
  std::unique_lock lock(state_->mutex);
  const detail::Relevance relevance = detail::relevance_of(state_->live, held_out, options.liked);
  const detail::Listing listing = state_->recommendations({.by = options.by});
  const Index places = std::min(options.n, state_->live.model().items.ids.size());
  lock.unlock();

  const Index total = std::ssize(relevance.users);
  const Index batch = (Index{1} << 20) / places + 1;
  detail::ListJudge judge(options.n);
  Task task("evaluate", divide_up(total, batch));
  for (Index first = 0; first < total; first += batch) {
    const Array users = Array(relevance.users).slice(0, first, std::min(first + batch, total));
    const Array lists = Array::empty(DType::int32, {users.size(), places});
    detail::list_best(executor, listing, users.to(executor.memory()), lists,
                      Array::empty(DType::float64, lists.shape()));
    for (Index i = 0; i < users.size(); ++i)
      judge.add(lists.span<const std::int32_t>().subspan(i * places, places), relevance.items[first + i]);
    task.advance();
  }
  return judge.result();
}

void Recommender::partial_fit(const Ratings& ratings) {
  const CallScope call(state_->executor, "hotloop::factorize::partial_fit");
  const std::lock_guard lock(state_->mutex);
  const Index items = state_->live.model().items.ids.size();
  state_->of_users = {};
  state_->live.learn(state_->executor, ratings, true);
  state_->of_users = {};  // An observer may have filled it again.
  if (state_->live.model().items.ids.size() != items) state_->of_items = {};
}

void recommend(const Executor& executor, const Model& model, const IdColumn& users, const Array& items,
               const Array& scores, const RecommendOptions& options) {
  const CallScope call(executor, "hotloop::factorize::recommend");
  Recommender(executor, model).recommend(users, items, scores, options);
}

Model fold_in(const Executor& executor, const Model& model, const Ratings& ratings) {
  const CallScope call(executor, "hotloop::factorize::fold_in");
  const Array positions = detail::positions_in(model.users.ids, ratings.users, "user");
  for (const std::int32_t position : positions.span<const std::int32_t>()) {
    if (position == Ids::absent) continue;
    fail(ErrorKind::invalid_argument, "the model already has the user ", model.users.ids.spell(position),
         "; only new users fold in, and partial_fit takes any");
  }
  detail::LiveModel live(model);
  live.learn(executor, ratings, false);
  live.settle();
  return live.model();
}

}  // namespace hotloop::factorize
