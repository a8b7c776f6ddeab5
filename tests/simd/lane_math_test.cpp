#include "hotloop/simd/lane_math.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "hotloop/core/random.hpp"
#include "hotloop/simd/lane_power.hpp"
#include "hotloop/simd/lane_special.hpp"

namespace hotloop {
namespace {

// Random bit patterns, which cover every exponent, then the range where results vary, then the edges.
template <class T>
std::vector<T> math_arguments() {
  using Limits = std::numeric_limits<T>;
  const double overflow = std::log(static_cast<double>(Limits::max()));
  std::vector<T> values{
      0,   Limits::infinity(),      Limits::quiet_NaN(), Limits::max(), Limits::denorm_min(), 0.5,
      1.5, static_cast<T>(overflow)};
  for (int i = 0; i < 8; ++i) values.push_back(-values[i]);
  Random random(7);
  for (int i = 0; i < 1 << 15; ++i) {
    values.push_back(detail::reinterpret<T>(static_cast<detail::Unsigned<sizeof(T)>>(random.bits())));
    values.push_back(static_cast<T>(random.uniform(-1.2, 1.2) * overflow));
    values.push_back(static_cast<T>(random.uniform(-20, 20)));
    values.push_back(static_cast<T>(random.uniform(-1, 1)));
  }
  return values;
}

template <class T>
double error_in_ulps(T got, long double exact) {
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(got)) return std::isnan(rounded) == std::isnan(got) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(rounded)) return INFINITY;
  if (got == rounded) return 0;
  const T size = std::min(std::abs(rounded), std::nextafter(std::numeric_limits<T>::max(), T{0}));
  return static_cast<double>(std::abs(got - exact) / (std::nextafter(size, T{INFINITY}) - size));
}

template <class T, class OnLanes>
void expect_within(double ulps, const OnLanes& on_lanes, long double (*exact)(long double)) {
  static const std::vector<T> arguments = math_arguments<T>();
  for (std::size_t start = 0; start < arguments.size(); start += 16) {
    const auto results = on_lanes(Lanes<T, 16>::load(&arguments[start]));
    for (int lane = 0; lane < 16; ++lane) {
      const T x = arguments[start + lane];
      ASSERT_LE(error_in_ulps(results[lane], exact(x)), ulps) << x << " gave " << results[lane];
    }
    const T alone = on_lanes(Lanes<T, 1>(arguments[start]))[0];
    ASSERT_EQ(error_in_ulps(alone, results[0]), 0)
        << "the lane count changed the result for " << arguments[start];
  }
}

#define TEST_LANE_FUNCTION(name, ulps)                           \
  TEST(LaneMath, name) {                                         \
    const auto on_lanes = [](const auto& x) { return name(x); }; \
    expect_within<float>(ulps, on_lanes, name##l);               \
    expect_within<double>(ulps, on_lanes, name##l);              \
  }

TEST_LANE_FUNCTION(exp, 1.5)
TEST_LANE_FUNCTION(tanh, 3.5)
TEST_LANE_FUNCTION(log, 4)
TEST_LANE_FUNCTION(sin, 4)
TEST_LANE_FUNCTION(sqrt, 0.501)
TEST_LANE_FUNCTION(rint, 0)
TEST_LANE_FUNCTION(floor, 0)
TEST_LANE_FUNCTION(ceil, 0)
TEST_LANE_FUNCTION(trunc, 0)

TEST_LANE_FUNCTION(tgamma, 4)

TEST(LaneMath, lgamma) {
  const auto of_size = [](const auto& x) { return lgamma(abs(x)); };
  const auto exact = [](long double x) { return lgammal(std::abs(x)); };
  expect_within<float>(5, of_size, exact);
  expect_within<double>(5, of_size, exact);
  for (const double x : math_arguments<double>()) {
    if (!(x < 0)) continue;
    const double got = lgamma(Lanes<double, 1>(x))[0];
    const auto wanted = static_cast<double>(lgammal(x));
    const double larger_term = std::max({1.0, std::abs(wanted), static_cast<double>(lgammal(-x))});
    ASSERT_TRUE(got == wanted || std::abs(got - wanted) <= 5 * 0x1p-52 * larger_term) << x << " gave " << got;
  }
}

TEST(LaneMath, GammaOfAWholeNumberIsTheExactFactorial) {
  double factorial = 1;
  for (int n = 1; n <= 23; factorial *= n++) EXPECT_EQ(tgamma(Lanes<double, 1>(n))[0], factorial);
}

// Each edge meets every other, and then the arguments meet at random.
template <class T>
void expect_exact_pairs() {
  const std::vector<T> values = math_arguments<T>();
  for (std::size_t round = 0; round < 2000; ++round) {
    const auto a = Lanes<T, 16>::load(&values[round < 16 ? 0 : 16 * round]);
    const auto b = round < 16 ? Lanes<T, 16>(values[round]) : Lanes<T, 16>::load(&values[16 * round + 7]);
    const std::array results{fmod(a, b), remainder(a, b), nextafter(a, b)};
    for (int i = 0; i < 16; ++i) {
      const std::array wanted{std::fmod(a[i], b[i]), std::remainder(a[i], b[i]), std::nextafter(a[i], b[i])};
      const Lanes<T, 1> x = a[i];  // One huge quotient sends all lanes to the C library.
      const Lanes<T, 1> y = b[i];
      const std::array alone{fmod(x, y), remainder(x, y), nextafter(x, y)};
      for (std::size_t k = 0; k < wanted.size(); ++k) {
        ASSERT_EQ(error_in_ulps(results[k][i], wanted[k]) + error_in_ulps(alone[k][0], wanted[k]), 0)
            << "function " << k << " of " << a[i] << " and " << b[i];
      }
    }
  }
}

TEST(LaneMath, RemaindersAndNeighboursAreExact) {
  expect_exact_pairs<float>();
  expect_exact_pairs<double>();
  const auto ties = remainder(Lanes<double, 4>::iota() * 2 + 1, Lanes<double, 4>(2));
  EXPECT_EQ(ties[0] + 10 * ties[1] + 100 * ties[2] + 1000 * ties[3], 1 - 10 + 100 - 1000);
}

TEST(LaneMath, PowTakesLanesOrANumber) {
  const auto x = Lanes<double, 8>::iota();
  EXPECT_NEAR(pow(x, 1.5)[4], 8, 1e-14);
  EXPECT_NEAR(pow(x, x)[3], 27, 1e-13);
}

template <class T>
void expect_powers_within(double ulps) {
  const std::vector<T> any = math_arguments<T>();
  Random random(11);
  for (std::size_t start = 0; start < any.size(); start += 16) {
    // Bases near root two and large exponents magnify the logarithm's error most.
    const auto x = Lanes<T, 16>::generate([&](int lane) {
      const std::array bases{any[start + lane], std::abs(any[start + lane]), T(random.uniform(0.65, 1.5))};
      return bases[start < 256 ? 0 : start / 16 % 3];
    });
    const auto y = Lanes<T, 16>::generate([&](int lane) {
      const std::array exponents{any[start < 256 ? start / 16 : start + 15 - lane],
                                 T(random.uniform(-33, 33)), T(random.uniform(-1.2, 1.2))};
      return exponents[start < 256 ? 0 : start / 48 % 3];
    });
    const auto check = [&](const Lanes<T, 16>& bases) {
      const auto powers = pow(bases, y);
      for (int lane = 0; lane < 16; ++lane) {
        ASSERT_LE(error_in_ulps(powers[lane], powl(bases[lane], y[lane])), ulps)
            << bases[lane] << " ^ " << y[lane] << " gave " << powers[lane];
      }
      ASSERT_EQ(error_in_ulps(pow(Lanes<T, 1>(bases[3]), y[3])[0], powers[3]), 0);
    };
    check(x);
    check(select(Mask<T, 16>::first(1), Lanes<T, 16>::load(any.data() + start / 16 % 16), x));
    if (start < 256) check(Lanes<T, 16>::load(any.data()));
  }
}

TEST(LaneMath, pow) {
  expect_powers_within<float>(2);
  expect_powers_within<double>(2);
}

TEST(LaneMath, PowersThatAreWholeNumbersAreExact) {
  const auto steps = Lanes<double, 16>::iota();
  const auto tens = pow(Lanes<double, 16>(10), steps);
  const auto roots = pow(steps * steps * steps * steps, 0.25);
  for (int lane = 0; lane < 16; ++lane) {
    EXPECT_EQ(tens[lane], std::pow(10.0, lane));
    EXPECT_EQ(roots[lane], lane);
  }
  EXPECT_TRUE(all(pow(Lanes<double, 16>(1), steps + 0.1) == 1));
}

TEST(Random, StreamsAreRepeatableDistinctAndNormal) {
  EXPECT_EQ(Random(1, 2).bits(), Random(1, 2).bits());
  EXPECT_NE(Random(1, 2).bits(), Random(2, 1).bits());
  constexpr int count = 100000;
  double mean = 0;
  double variance = 0;
  for (int stream = 0; stream < count; ++stream) {
    const double value = Random(3, stream).normal();
    mean += value / count;
    variance += value * value / count;
  }
  EXPECT_NEAR(mean, 0, 0.015);
  EXPECT_NEAR(variance, 1, 0.02);
}

}  // namespace
}  // namespace hotloop
