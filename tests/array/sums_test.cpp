#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "hotloop/array/binned_sum.hpp"
#include "hotloop/array/compensated_sum.hpp"

namespace hotloop::testing::sums {

double binned(const std::vector<double>& terms) {
  BinnedSum sum;
  for (const double term : terms) sum += BinnedSum(term);
  return sum.value();
}

// Of either sign, with up to 53 bits, times 2^lowest to 2^(lowest + spread).
double random_term(std::mt19937_64& random, int lowest, int spread) {
  const auto mantissa = static_cast<std::int64_t>(random()) >> (11 + random() % 53);
  return std::ldexp(static_cast<double>(mantissa), lowest + static_cast<int>(random() % spread));
}

TEST(CompensatedSum, KeepsWhatRoundingTakes) {
  double sum = 1e17;
  double error = 0;
  for (const double term : {1.0, 0.25, -1e17}) add_compensated(sum, error, term);
  EXPECT_EQ(sum, 0);
  EXPECT_EQ(error, 1.25);
}

TEST(BinnedSum, RoundsTheExactSumOnce) {
  __extension__ using Exact = __int128;
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const int lowest = static_cast<int>(random() % 1950) - 1074;
    std::vector<double> terms(1 + random() % 6);
    Exact exact = 0;
    for (double& term : terms) {
      term = random_term(random, lowest, 60);
      exact += static_cast<Exact>(std::ldexp(term, -lowest));
    }
    ASSERT_EQ(binned(terms), std::ldexp(static_cast<double>(exact), lowest)) << trial;
    ASSERT_EQ(binned({terms[0], terms.back()}), terms[0] + terms.back()) << trial;
  }
  EXPECT_EQ(binned({1, 0x1p-53}), 1);
  EXPECT_EQ(binned({1, 0x1p-53, 0x1p-115}), 1 + 0x1p-52);
  EXPECT_EQ(binned({-1, -0x1p-53, -0x1p-115}), -1 - 0x1p-52);
}

TEST(BinnedSum, HasTheSameBitsInAnyOrderAndGrouping) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    // The large terms cancel, so that what is left depends on which digits were dropped.
    std::vector<double> terms;
    for (int i = 0; i < 10; ++i) {
      const double term = random_term(random, -200, 400);
      terms.insert(terms.end(), {term, -term, random_term(random, -200, 300)});
    }
    const double expected = binned(terms);
    std::shuffle(terms.begin(), terms.end(), random);
    std::array<BinnedSum, 3> parts;
    for (const double term : terms) parts[random() % 3] += BinnedSum(term);
    ASSERT_EQ((parts[2] += parts[0] += parts[1]).value(), expected);
  }
}

TEST(BinnedSum, FollowsIeeeOnInfinities) {
  constexpr double most = std::numeric_limits<double>::max();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(binned({}), 0);
  EXPECT_EQ(binned({most, most, -most}), most);
  EXPECT_EQ(binned({-most, -most}), -infinity);
  EXPECT_EQ(binned({1, infinity}), infinity);
  EXPECT_THAT(binned({infinity, 1, -infinity}), ::testing::IsNan());
}

}  // namespace hotloop::testing::sums
