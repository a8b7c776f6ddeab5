#include <gtest/gtest.h>

#include "hotloop/core/random.hpp"
#include "hotloop/simd/lane_squash.hpp"

namespace hotloop {
namespace {

template <class T, int N>
void check_squashing() {
  using L = Lanes<T, N>;
  constexpr long double ulp_of_one = std::numeric_limits<T>::epsilon();
  Random random(3);
  for (int i = 0; i < 40'000; ++i) {
    const auto x = static_cast<T>(random.uniform(-1, 1) * std::array{1e-3, 1.0, 8.0, 86.0}[i % 4]);
    const long double power = std::exp2(static_cast<long double>(x));
    ASSERT_LE(std::abs(tanh_base2(squash_range(L(x)))[0] - (power - 1) / (power + 1)), 1.5 * ulp_of_one) << x;
    ASSERT_LE(std::abs(tanh_base2(squash_range(L(x)))[0]), 1) << x;
    ASSERT_LE(std::abs(logistic_base2(squash_range(L(x)))[0] * (power + 1) / power - 1), 2 * ulp_of_one) << x;
  }
  for (const T x : {T(87), std::numeric_limits<T>::max(), T(INFINITY)}) {
    EXPECT_EQ(tanh_base2(squash_range(L(x)))[0], 1);
    EXPECT_EQ(tanh_base2(squash_range(L(-x)))[0], -1);
    EXPECT_EQ(logistic_base2(squash_range(L(x)))[0], 1);
    EXPECT_NEAR(logistic_base2(squash_range(L(-x)))[0] / std::exp(-60), 1, 1e-5);
  }
  EXPECT_EQ(tanh_base2(L(0))[0], 0);
  EXPECT_EQ(logistic_base2(L(0))[0], 0.5);
  EXPECT_EQ(tanh_base2(squash_range(L(NAN)))[0], 1);
  EXPECT_EQ(logistic_base2(squash_range(L(-NAN)))[0], 1);
}

TEST(Squashing, IsWithinItsStatedError) {
  check_squashing<float, 16>();
  check_squashing<float, 1>();
  check_squashing<double, 8>();
  check_squashing<double, 1>();
}

}  // namespace
}  // namespace hotloop
