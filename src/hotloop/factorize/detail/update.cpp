#include "hotloop/factorize/detail/update.hpp"

#include <numeric>

#include "hotloop/factorize/detail/ranking.hpp"
#include "hotloop/factorize/detail/resident.hpp"
#include "hotloop/factorize/detail/ridge.hpp"

namespace hotloop::factorize::detail {
namespace {

/// The distinct ids of the column that are not `known`.
Ids unseen_ids(const Ids& known, const IdColumn& column, std::string_view role) {
  const Array positions = positions_in(known, column, role);
  if (std::ranges::count(positions.span<const std::int32_t>(), Ids::absent) == 0) return {};
  const Keys keys = keys_of(column, role);
  std::vector<std::int32_t> unseen;
  Reader<std::int32_t>(keys.values).each(0, positions.size(), [&](Index at, auto stretch) {
    const auto* position = positions.data<const std::int32_t>() + at;
    for (const std::int32_t key : stretch) {
      if (*position++ == Ids::absent) unseen.push_back(key);
    }
  });
  std::ranges::sort(unseen);
  unseen.erase(std::unique(unseen.begin(), unseen.end()), unseen.end());
  return keys.ids_of(unseen);
}

/// With further rows of zeros, up to `count`.
Array lengthened(const Array& array, Index count) {
  Shape shape = array.shape();
  shape[0] = count;
  Array longer = Array::empty(array.dtype(), shape);
  longer.slice(0, 0, array.extent(0)).assign(array);
  longer.slice(0, array.extent(0), count).assign(Array::scalar(0));
  return longer;
}

void add_ids(Model& model, bool are_items, const Ids& more) {
  if (more.size() == 0) return;
  Side& side = are_items ? model.items : model.users;
  const Ids ids = side.ids.followed_by(more);
  const auto grow = [&](Side& grown) {
    grown = {ids, lengthened(grown.factors, ids.size()), lengthened(grown.biases, ids.size())};
  };
  grow(side);
  if (model.ranking && !model.is_implicit()) grow(are_items ? model.ranking->items : model.ranking->users);
  if (are_items || !model.rated_offsets) return;
  std::vector<Index> offsets = model.rated_offsets.to_vector<Index>();
  offsets.resize(ids.size() + 1, model.rated_items.size());
  model.rated_offsets = std::move(offsets);
}

std::size_t row_bytes(const Array& array) { return array.bytes() / array.extent(0); }

Array rows_at(const Array& array, std::span<const std::int32_t> positions) {
  Shape shape = array.shape();
  shape[0] = std::ssize(positions);
  Array rows = Array::empty(array.dtype(), shape);
  const std::size_t bytes = row_bytes(array);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    std::copy_n(static_cast<const std::byte*>(array.raw()) + positions[i] * bytes, bytes,
                static_cast<std::byte*>(rows.raw()) + i * bytes);
  }
  return rows;
}

/// New values for some rows of an array of the model. Making one takes all the memory that applying it needs.
class Patch {
 public:
  Patch(Array& target, const Array& rows)
      : target_(&target), rows_(rows.to(Memory::host).as(target.dtype()).contiguous()) {
    if (target.owner().use_count() != 1 || !target.writable()) target = target.copy();
  }

  void apply(std::span<const std::int32_t> positions) const {
    const std::size_t bytes = row_bytes(rows_);
    for (std::size_t i = 0; i < positions.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(rows_.raw()) + i * bytes, bytes,
                  static_cast<std::byte*>(target_->raw()) + positions[i] * bytes);
    }
  }

 private:
  Array* target_;
  Array rows_;
};

/// Further feedback for an implicit model, with its weights as the values.
Ratings weighted_for(const Model& model, Ratings feedback) {
  if (model.lowest == model.highest && feedback.values && !feedback.are_weights) {
    const auto range = checked_range(feedback.values.to(Memory::host));
    require(range[0] == model.lowest && range[1] == model.lowest, "the model's ratings were all ",
            model.lowest,
            ", so it is one of implicit feedback and cannot learn others; fit it again to all the ratings");
    feedback.values = {};
  }
  return {feedback.users, feedback.items, weights_of(feedback, model.usual_weight())};
}

}  // namespace

/// All the ratings of the users, or of the items, that are to be fitted again.
struct LiveModel::Batch {
  struct Rating {
    std::int32_t row, column;
    float weight;
    bool is_new;
    double residual;
  };

  std::vector<Rating> ratings;
  std::vector<std::int32_t> positions;
  std::vector<Index> offsets;

  void sort() {
    std::ranges::stable_sort(ratings, {}, [](const Rating& r) { return std::pair(r.row, r.column); });
    positions.clear();
    offsets.clear();
    for (Index i = 0; i < std::ssize(ratings); ++i) {
      if (i > 0 && ratings[i].row == ratings[i - 1].row) continue;
      positions.push_back(ratings[i].row);
      offsets.push_back(i);
    }
    offsets.push_back(std::ssize(ratings));
  }

  /// `residual` holds the rating until this takes the prediction from it.
  void subtract_predictions(const Model& model, bool are_items) {
    std::vector<std::int32_t> rows, columns;
    for (const Rating& rating : ratings) {
      rows.push_back(rating.row);
      columns.push_back(rating.column);
    }
    std::vector<double> predictions(ratings.size());
    predict_at(current_executor(Memory::host), model, are_items ? columns : rows, are_items ? rows : columns,
               predictions, false);
    for (std::size_t i = 0; i < ratings.size(); ++i)
      ratings[i].residual = ratings[i].is_new ? ratings[i].residual - predictions[i] : 0;
  }

  [[nodiscard]] Residuals residuals() const {
    Residuals result{offsets, {}, {}, std::vector<Index>(positions.size())};
    for (std::size_t row = 0; row < positions.size(); ++row) {
      for (Index i = offsets[row]; i < offsets[row + 1]; ++i) {
        result.columns.push_back(ratings[i].column);
        result.values.push_back(ratings[i].residual);
        result.fitted[row] += ratings[i].is_new ? 0 : 1;
      }
    }
    return result;
  }

  [[nodiscard]] SparseRows strengths(Index column_count, double typical_weight) const {
    std::vector<std::int32_t> columns;
    std::vector<float> weights;
    for (const Rating& rating : ratings) {
      columns.push_back(rating.column);
      weights.push_back(rating.weight);
    }
    SparseRows rows =
        merge_repeats({std::vector(offsets), std::move(columns), std::move(weights), column_count});
    for (float& value : rows.values.span<float>()) value = strength_of(value, typical_weight);
    return rows;
  }
};

LiveModel::LiveModel(const Model& model) : model_(model) {
  const auto check = [](Side& users, Side& items, const Array& like) {
    users = resident(users, like, Memory::host);
    items = resident(items, like, Memory::host);
  };
  check(model_.users, model_.items, model.users.factors);
  if (model.ranking && !model.is_implicit()) {
    Ranking& ranking = model_.ranking.value();
    ranking.users.ids = model.users.ids;
    ranking.items.ids = model.items.ids;
    check(ranking.users, ranking.items, ranking.users.factors.as(model.users.factors.dtype()));
  }
  for (Array* list : {&model_.rated_offsets, &model_.rated_items, &model_.rated_weights}) {
    if (*list) *list = list->to(Memory::host).contiguous();
  }
}

std::vector<Interaction> LiveModel::history_of(std::int32_t user) const {
  const auto later = std::ranges::equal_range(recent_, user, {}, &Interaction::user);
  std::vector<Interaction> history;
  if (model_.rated_offsets) {
    const auto items = row_of<std::int32_t>(model_.rated_offsets, model_.rated_items, user);
    const auto weights = model_.rated_weights
                             ? row_of<float>(model_.rated_offsets, model_.rated_weights, user)
                             : std::span<const float>();
    const auto usual = static_cast<float>(model_.usual_weight());
    history.reserve(items.size() + later.size());
    for (std::size_t i = 0; i < items.size(); ++i)
      history.push_back({user, items[i], weights.empty() ? usual : weights[i]});
  }
  history.insert(history.end(), later.begin(), later.end());
  return history;
}

void LiveModel::settle() {
  if (recent_.empty()) return;
  const auto is_unusual = [&](const Interaction& added) { return added.weight != model_.usual_weight(); };
  const bool has_weights = model_.rated_weights || std::ranges::any_of(recent_, is_unusual);
  const Index size = model_.rated_items.size() + std::ssize(recent_);
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> items;
  std::vector<float> weights;
  items.reserve(size);
  weights.reserve(has_weights ? size : 0);
  for (std::int32_t user = 0; user < model_.users.ids.size(); ++user) {
    for (const Interaction& rated : history_of(user)) {
      items.push_back(rated.item);
      if (has_weights) weights.push_back(rated.weight);
    }
    offsets.push_back(std::ssize(items));
  }
  std::tie(model_.rated_offsets, model_.rated_items, model_.rated_weights) = std::tuple<Array, Array, Array>(
      std::move(offsets), std::move(items), has_weights ? Array(std::move(weights)) : Array());
  recent_.clear();
}

void LiveModel::learn(const Executor& executor, const Ratings& ratings, bool adds_items) {
  check_lengths(ratings);
  // A long list of recent ratings slows each update, and settling takes time for every rating.
  const Index recent = std::ssize(recent_);
  if (recent * recent > 16 * model_.rated_items.size()) settle();

  const Index trained_items = model_.items.ids.size();
  const Ids users = unseen_ids(model_.users.ids, ratings.users, "user");
  const Ids items = adds_items ? unseen_ids(model_.items.ids, ratings.items, "item") : Ids();
  if (users.size() + items.size() == 0) return learn_known(executor, ratings, trained_items);

  LiveModel grown = *this;
  add_ids(grown.model_, false, users);
  add_ids(grown.model_, true, items);
  grown.learn_known(executor, ratings, trained_items);
  *this = std::move(grown);
}

/// Users learn from their ratings of trained items. Then the other items learn from their users, and those
/// users from them, since they may have no others.
void LiveModel::learn_known(const Executor& executor, const Ratings& ratings, Index trained_items) {
  const bool is_implicit = model_.is_implicit();
  const IndexedRatings indexed = look_up(model_, is_implicit ? weighted_for(model_, ratings) : ratings);
  const auto users = indexed.users.span<const std::int32_t>();
  const auto items = indexed.items.span<const std::int32_t>();
  const std::vector<double> values = indexed.values.to_vector<double>();

  Batch of_trained_items, of_new_items, by_new_item;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float weight = is_implicit ? static_cast<float>(values[i]) : 1;
    if (items[i] == Ids::absent || weight == 0) continue;
    const bool is_new = items[i] >= trained_items;
    (is_new ? of_new_items : of_trained_items)
        .ratings.push_back({users[i], items[i], weight, true, values[i]});
    if (is_new) by_new_item.ratings.push_back({items[i], users[i], weight, true, values[i]});
  }
  teach_users(executor, of_trained_items);
  if (model_.items.ids.size() == trained_items) return;
  refit(executor, by_new_item, true);
  item_basis_ = {};
  teach_users(executor, of_new_items);
}

void LiveModel::teach_users(const Executor& executor, Batch& batch) {
  batch.sort();
  std::vector<Interaction> added;
  added.reserve(batch.ratings.size());
  for (const Batch::Rating& rating : batch.ratings)
    added.push_back({rating.row, rating.column, rating.weight});
  std::vector<Interaction> recent(recent_.size() + added.size());
  std::ranges::merge(recent_, added, recent.begin(), {}, &Interaction::user, &Interaction::user);
  for (const std::int32_t user : batch.positions) {
    for (const Interaction& rated : history_of(user))
      batch.ratings.push_back({user, rated.item, rated.weight, false, 0});
  }
  refit(executor, batch, false);
  recent_ = std::move(recent);
}

void LiveModel::refit(const Executor& executor, Batch& batch, bool are_items) {
  if (batch.ratings.empty()) return;
  batch.sort();
  std::vector<Patch> patches;
  if (!model_.is_implicit()) {
    Side& side = are_items ? model_.items : model_.users;
    Side rows{{}, rows_at(side.factors, batch.positions), rows_at(side.biases, batch.positions)};
    batch.subtract_predictions(model_, are_items);
    refit_rows(executor, batch.residuals(), (are_items ? model_.users : model_.items).factors,
               model_.penalties, rows);
    patches.emplace_back(side.factors, rows.factors);
    patches.emplace_back(side.biases, rows.biases);
  }
  if (model_.ranking) {
    Ranking& ranking = *model_.ranking;
    Side& users = model_.is_implicit() ? model_.users : ranking.users;
    Side& items = model_.is_implicit() ? model_.items : ranking.items;
    Side& side = are_items ? items : users;
    const auto basis_of = [&](const Side& fixed) {
      return Basis(executor, padded_factors(executor, fixed.factors));
    };
    if (!are_items && !item_basis_.gram) item_basis_ = basis_of(items);
    const Basis basis = are_items ? basis_of(users) : item_basis_;
    const Index rank = side.factors.extent(1);
    const SparseRows strengths = batch.strengths(basis.factors.extent(0), ranking.typical_weight);
    const Array factors = padded_factors(executor, rows_at(side.factors, batch.positions));
    solve_rows(executor, strengths, are_items, basis, {rank, ranking.confidence, ranking.regularization},
               factors);
    patches.emplace_back(side.factors, factors.slice(1, 0, rank));
    if (are_items) patches.emplace_back(side.biases, popularity_of(strengths, ranking.popularity));
  }
  for (const Patch& patch : patches) patch.apply(batch.positions);
}

}  // namespace hotloop::factorize::detail
