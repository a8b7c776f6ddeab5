// Searches one setting at a time. Each trial is a fit to a sample of the users, from the same start.
#include <numeric>

#include "hotloop/core/progress.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/factorize/detail/listing.hpp"
#include "hotloop/factorize/detail/ranking.hpp"

namespace hotloop::factorize::detail {
namespace {

constexpr Index list_length = 20;

/// The first users of the sample are its *probe*: some of their interactions are held back.
struct Sample {
  Interactions kept;
  std::vector<std::vector<std::int32_t>> held_back;
  Index held_count = 0;
};

/// The position of each item among those that occur, the most frequent first.
std::vector<std::int32_t> places_by_frequency(const std::vector<std::int32_t>& items, Index count) {
  std::vector<Index> frequency(count);
  for (const std::int32_t item : items) ++frequency[item];
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::int32_t item) { return frequency[item]; });
  std::vector<std::int32_t> places(count);
  for (std::int32_t place = 0; place < count; ++place) places[order[place]] = place;
  return places;
}

Sample draw_sample(const SparseRows& by_user, std::uint64_t seed) {
  constexpr double held_share = 0.2;
  const Index wanted = std::max<Index>(by_user.size() / 20, 400'000);
  Random random(seed, 1);
  std::vector<std::int32_t> order(by_user.rows());
  std::iota(order.begin(), order.end(), 0);
  for (Index i = 0; i < std::ssize(order); ++i) std::swap(order[i], order[random.below(i + 1)]);

  Sample sample;
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> items;
  std::vector<float> strengths;
  for (const std::int32_t user : order) {
    if (std::ssize(items) >= wanted) break;
    const auto its_items = row_of<std::int32_t>(by_user.offsets, by_user.columns, user);
    const auto its_strengths = row_of<float>(by_user.offsets, by_user.values, user);
    // Users with many interactions tell more, so fewer of them will do.
    const Index probe = std::ssize(sample.held_back);
    const bool is_probed = probe < 1000 || (probe < 12'000 && sample.held_count < 12'000);
    if (is_probed) sample.held_back.emplace_back();
    for (std::size_t i = 0; i < its_items.size(); ++i) {
      if (is_probed && its_items.size() > 1 && random.uniform() < held_share) {
        sample.held_back.back().push_back(its_items[i]);
        ++sample.held_count;
      } else {
        items.push_back(its_items[i]);
        strengths.push_back(its_strengths[i]);
      }
    }
    offsets.push_back(std::ssize(items));
  }

  const std::vector<std::int32_t> places = places_by_frequency(items, by_user.column_count);
  Index item_count = 1;
  for (std::int32_t& item : items) item_count = std::max<Index>(item_count, (item = places[item]) + 1);
  for (std::vector<std::int32_t>& held : sample.held_back) {
    for (std::int32_t& item : held) item = places[item];
    std::ranges::sort(held);
  }
  sample.kept.by_user = {std::move(offsets), std::move(items), std::move(strengths), item_count};
  sample.kept.by_item = transposed(sample.kept.by_user);
  return sample;
}

/// About the penalty at which random interactions can no longer form a factor, without confidence. Penalties
/// are searched in this unit, so that they carry over from the sample to the whole.
double noise_penalty(const Interactions& interactions) {
  const auto size = static_cast<double>(interactions.by_user.size());
  const auto offsets = interactions.by_item.offsets.span<const Index>();
  double item_weights = 0;
  for (std::size_t item = 0; item + 1 < offsets.size(); ++item) {
    const auto users = static_cast<double>(offsets[item + 1] - offsets[item]);
    item_weights += users * std::sqrt(std::sqrt(users + 1));
  }
  const auto root_of_length = [&](const SparseRows& rows) {
    return std::sqrt(size / static_cast<double>(rows.rows()));
  };
  return (root_of_length(interactions.by_user) + root_of_length(interactions.by_item)) /
         std::sqrt(item_weights / size);
}

struct Choice {
  double rank, confidence;
  double penalty;     ///< In units of the noise penalty.
  double popularity;  ///< In units of the confidence.
};

class Search {
 public:
  Search(const Executor& executor, const Interactions& all, const RankingOptions& options)
      : executor_(executor), options_(options), whole_unit_(noise_penalty(all)) {
    const auto users = static_cast<double>(all.by_user.rows());
    const auto items = static_cast<double>(all.by_item.rows());
    const double density = static_cast<double>(all.by_user.size()) / (users * items);
    most_factors_ = std::min({users, items, 256.0});
    best_ = {options.rank ? *options.rank : std::min(64.0, most_factors_),
             options.confidence.value_or(std::clamp(0.05 / std::pow(density, 0.8), 0.5, 40.0)), 0.6, 0.003};
    if (options.rank && options.confidence && options.regularization) return;
    sample_ = draw_sample(all.by_user, options.seed);
    if (sample_.held_count >= 100) {
      run();
    } else {
      best_.penalty /= 2;  // The noise penalty of a tiny matrix is not far below its strongest factor.
    }
  }

  [[nodiscard]] RankingSettings result() const { return settings_of(best_, whole_unit_); }

 private:
  /// The most steps each way.
  struct Reach {
    int up = 0, down = 0;
  };

  static constexpr Index most_attempts = 16;
  /// A choice replaces the best if its NDCG is this many times as high.
  static constexpr double clear = 1.003;

  [[nodiscard]] RankingSettings settings_of(const Choice& choice, double unit) const {
    const double regularization = options_.regularization
                                      ? *options_.regularization * (unit / whole_unit_)
                                      : choice.penalty * unit * std::pow(1 + choice.confidence, 0.8);
    return {{static_cast<Index>(choice.rank), choice.confidence, regularization},
            choice.popularity * (1 + choice.confidence)};
  }

  void run() {
    unit_ = noise_penalty(sample_.kept);
    for (std::int32_t user = 0; user < std::ssize(sample_.held_back); ++user) {
      if (!sample_.held_back[user].empty()) judged_.push_back(user);
    }
    attempt(best_);
    if (!options_.regularization) walk(&Choice::penalty, 2, {.up = 4, .down = 2});
    if (!options_.confidence) walk(&Choice::confidence, 3, {.up = 2, .down = 2});
    if (!options_.regularization) walk(&Choice::penalty, std::sqrt(2.0), {.up = 1, .down = 1});
    while (!options_.rank && 2 * best_.rank <= most_factors_) {
      Choice next = best_;
      next.rank *= 2;
      attempt(next, 1.01);  // A higher rank costs time and memory, so it has to earn them.
      if (best_.rank != next.rank) break;
      if (!options_.confidence && 2 * best_.rank <= most_factors_) walk(&Choice::confidence, 2, {.up = 1});
    }
    // The last of these is all but popularity alone.
    for (const double popularity : {0.03, 0.1, 0.3, 1.0, 30.0}) {
      Choice next = best_;
      next.popularity = popularity;
      consider(next, best_factors_, clear);
    }
  }

  /// Multiplies one setting by `step` until the lists are clearly worse. If that gains nothing, divides it.
  void walk(double Choice::*setting, double step, Reach reach) {
    const Choice start = best_;
    for (const auto& [factor, steps] : {std::pair{step, reach.up}, {1 / step, reach.down}}) {
      if (best_.*setting != start.*setting) break;
      Choice next = start;
      for (int taken = 0; taken < steps; ++taken) {
        next.*setting *= factor;
        if (attempt(next) < 0.985 * best_ndcg_) break;
      }
    }
  }

  /// A trial runs as long as the final fit. Factors that a penalty wipes out still rank well while they fade.
  double attempt(const Choice& choice, double margin = clear) {
    const AlsSettings settings = settings_of(choice, unit_).als;
    const double ndcg = consider(choice,
                                 alternate(executor_, sample_.kept, settings, options_.sweeps, options_.seed,
                                           Processes(options_.exchange)),
                                 margin);
    task_.advance();
    task_.note(concat("trying rank ", settings.rank, ", confidence ", choice.confidence, ", regularization ",
                      settings_of(choice, whole_unit_).als.regularization, ": NDCG ", ndcg));
    return ndcg;
  }

  /// Returns the NDCG of the choice, and keeps it if that is `margin` times the best so far.
  double consider(const Choice& choice, const AlsResult& factors, double margin) {
    const double ndcg = ndcg_of(factors, settings_of(choice, unit_).popularity);
    if (ndcg > margin * best_ndcg_) {
      best_ = choice;
      best_ndcg_ = std::max(best_ndcg_, ndcg);
      best_factors_ = factors;
    }
    return ndcg;
  }

  [[nodiscard]] double ndcg_of(const AlsResult& factors, double popularity) const {
    const ProgressScope too_short_to_show(nullptr);
    const Memory memory = executor_.memory();
    const SparseRows& by_user = sample_.kept.by_user;
    // Scoring would take longer than fitting, and items beyond these seldom reach a list.
    const Index candidates = std::min<Index>(by_user.column_count, 8192);
    const Array biases =
        popularity_of(sample_.kept.by_item, popularity / static_cast<double>(by_user.rows()));
    const Side items{{}, factors.items.slice(0, 0, candidates), biases.slice(0, 0, candidates).to(memory)};
    const Side users{{}, factors.users, Array::zeros(DType::float32, {by_user.rows()}, memory)};
    const Array lists = Array::empty(DType::int32, {std::ssize(judged_), list_length});
    list_best(
        executor_,
        {{users, pack_items(executor_, items)}, {by_user.offsets.to(memory), by_user.columns.to(memory)}},
        Array(judged_).to(memory), lists, Array::empty(DType::float64, lists.shape()));
    ListJudge judge(list_length);
    for (std::size_t i = 0; i < judged_.size(); ++i) {
      judge.add(lists.span<const std::int32_t>().subspan(i * list_length, list_length),
                sample_.held_back[judged_[i]]);
    }
    return judge.result().ndcg;
  }

  const Executor& executor_;
  const RankingOptions& options_;
  Task task_{"search", most_attempts};
  Sample sample_;
  std::vector<std::int32_t> judged_;
  double whole_unit_;
  double unit_ = 0;
  double most_factors_;
  Choice best_{};
  double best_ndcg_ = -1;
  AlsResult best_factors_;
};

}  // namespace

RankingSettings search_settings(const Executor& executor, const Interactions& interactions,
                                const RankingOptions& options) {
  return Search(executor, interactions, options).result();
}

}  // namespace hotloop::factorize::detail
