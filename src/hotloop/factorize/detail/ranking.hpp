#pragma once

#include <cmath>

#include "hotloop/factorize/detail/als.hpp"
#include "hotloop/factorize/factorize.hpp"

namespace hotloop::factorize::detail {

/// Whether these are pairs, weights, or ratings that are all equal, over all processes.
bool is_implicit_feedback(const Ratings& ratings, const Options& options);

Fit fit_implicit(const Executor& executor, const Ratings& feedback, const Options& options);

/// The weights on the host, checked, with `missing` for each if there are none.
Array weights_of(const Ratings& feedback, double missing);

/// Play counts and the like span many orders of magnitude, so they enter by their logarithm.
inline float strength_of(float weight, double typical_weight) {
  return weight == typical_weight ? 1 : static_cast<float>(std::log2(1 + weight / typical_weight));
}

struct RankingSettings {
  AlsSettings als;
  /// The bias that an item gets if all users have it.
  double popularity;
};

/// Chooses what the options leave open, by how well each choice ranks interactions that are held back.
RankingSettings search_settings(const Executor& executor, const Interactions& interactions,
                                const RankingOptions& options);

/// The items' biases: `per_user` for each user that an item has.
Array popularity_of(const SparseRows& by_item, double per_user);

/// Averages the precision, recall and NDCG of lists of n items.
class ListJudge {
 public:
  explicit ListJudge(Index n) : n_(n) {}

  /// `relevant` is sorted and not empty.
  void add(std::span<const std::int32_t> list, std::span<const std::int32_t> relevant) {
    double hits = 0;
    double gain = 0;
    double ideal_gain = 0;
    const auto discount = [](Index place) { return 1 / std::log2(static_cast<double>(place + 2)); };
    for (Index place = 0; place < std::min(n_, std::ssize(relevant)); ++place) ideal_gain += discount(place);
    for (Index place = 0; place < std::ssize(list) && list[place] >= 0; ++place) {
      if (!std::ranges::binary_search(relevant, list[place])) continue;
      ++hits;
      gain += discount(place);
    }
    sums_.precision += hits / static_cast<double>(n_);
    sums_.recall += hits / static_cast<double>(relevant.size());
    sums_.ndcg += gain / ideal_gain;
    ++sums_.users;
  }

  [[nodiscard]] Evaluation result() const {
    const auto users = static_cast<double>(sums_.users);
    return {sums_.precision / users, sums_.recall / users, sums_.ndcg / users, sums_.users};
  }

 private:
  Index n_;
  Evaluation sums_;
};

}  // namespace hotloop::factorize::detail
