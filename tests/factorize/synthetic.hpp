#pragma once

#include <cmath>
#include <vector>

#include "hotloop/core/random.hpp"
#include "hotloop/factorize/factorize.hpp"

namespace hotloop::testing {

struct Triples {
  std::vector<std::int32_t> users;
  std::vector<std::int32_t> items;
  std::vector<float> values;

  [[nodiscard]] factorize::Ratings ratings() const { return {users, items, values}; }
  [[nodiscard]] factorize::Ratings weights() const { return {users, items, values, true}; }
};

// Ratings of 3 + user bias + item bias + <p, q> + noise, where the low ids are the busy ones.
struct Planted {
  static constexpr int rank = 4;
  Index users = 300;
  Index items = 200;
  double noise = 0.3;
  // The shares of the ratings that user 0, and item 0, take on top of their own.
  double busy_user = 0;
  double busy_item = 0;

  [[nodiscard]] static double truth(Index user, Index item) {
    Random p(1, user);
    Random q(2, item);
    double value = 3 + p.uniform(-0.7, 0.7) + q.uniform(-0.7, 0.7);
    for (int k = 0; k < rank; ++k) value += p.uniform(-1, 1) * q.uniform(-1, 1);
    return value;
  }

  [[nodiscard]] Triples draw(Index count, std::uint64_t seed = 0) const {
    constexpr Index part_size = 65536;
    Triples result{std::vector<std::int32_t>(count), std::vector<std::int32_t>(count),
                   std::vector<float>(count)};
    parallel_tasks("planted", count / part_size + 1, [&](Index part) {
      Random random(seed + 3, part);
      const auto skewed = [&](Index size, double busy) {
        const double x = random.uniform() < busy ? 0 : random.uniform();
        return static_cast<std::int32_t>(x * (0.2 + 0.8 * x) * static_cast<double>(size));
      };
      for (Index i = part * part_size; i < std::min(count, (part + 1) * part_size); ++i) {
        result.users[i] = skewed(users, busy_user);
        result.items[i] = skewed(items, busy_item);
        result.values[i] = static_cast<float>(truth(result.users[i], result.items[i]) +
                                              std::sqrt(3.0) * random.uniform(-noise, noise));
      }
    });
    return result;
  }
};

// Interactions with weights of 1 to 3, in which a user picks only items with the same id modulo 4.
struct Clustered {
  Index users, items;

  [[nodiscard]] Triples draw(Index count, std::uint64_t seed = 0) const {
    Random random(seed);
    Triples result;
    for (Index i = 0; i < count; ++i) {
      const Index user = i % users;
      result.users.push_back(static_cast<std::int32_t>(user));
      result.items.push_back(
          static_cast<std::int32_t>(random.below((items + 3 - user % 4) / 4) * 4 + user % 4));
      result.values.push_back(static_cast<float>(1 + random.below(3)));
    }
    return result;
  }
};

}  // namespace hotloop::testing
