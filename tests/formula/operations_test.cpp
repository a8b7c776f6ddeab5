#include "hotloop/formula/operations.hpp"

#include <gtest/gtest.h>

#include <array>

#include "hotloop/core/random.hpp"

namespace hotloop::formula::op {
namespace {

// Of either sign and up to `bits` bits, and often beside a power of two.
Integers<8> integers_of(Random& random, int bits) {
  return Integers<8>::generate([&](int lane) {
    const std::uint64_t edge = random.bits() % 2 == 0 ? INT64_MAX - random.bits() % 3 : INT64_MIN;
    return static_cast<Integer>(lane < 6 ? random.bits() : edge) >> (64 - bits);
  });
}

TEST(Operations, DivisionFloorsExactlyAtEverySize) {
  Random random(3);
  for (int round = 0; round < 64 * 64 * 4; ++round) {
    const Integers<8> a = integers_of(random, 1 + round % 64);
    const Integers<8> b = integers_of(random, 1 + round / 64 % 64);
    const Integers<8> quotient = floor_divide(a, b);
    const Integers<8> rest = modulo(a, b);
    for (int i = 0; i < 8; ++i) {
      if (b[i] == 0 || (b[i] == -1 && a[i] == INT64_MIN)) continue;
      const bool rounds_up = a[i] % b[i] != 0 && (a[i] < 0) != (b[i] < 0);
      ASSERT_EQ(quotient[i], a[i] / b[i] - (rounds_up ? 1 : 0)) << a[i] << " // " << b[i];
      ASSERT_EQ(rest[i], a[i] % b[i] + (rounds_up ? b[i] : 0)) << a[i] << " % " << b[i];
    }
  }
}

template <class T>
void expect_whole_powers() {
  Random random(5);
  for (int n = -63; n <= 63; n += n == -2 ? 4 : 1) {
    for (int round = 0; round < 50; ++round) {
      const auto x = Lanes<T, 16>::generate([&](int lane) {
        const double edge = std::array{0.0, -0.0, HUGE_VAL, -1e30, 1e-30}[round % 5];
        return lane == 0 && round < 10 ? edge : random.uniform(-4, 4);
      });
      const auto got = whole_power(x, Lanes<T, 16>(n));
      for (int i = 0; i < 16; ++i) {
        const auto wanted = static_cast<T>(std::pow(static_cast<long double>(x[i]), n));
        const T slack =
            2 * std::numeric_limits<T>::epsilon() * std::abs(wanted) + std::numeric_limits<T>::denorm_min();
        ASSERT_TRUE(std::isinf(wanted) ? got[i] == wanted : std::abs(got[i] - wanted) <= slack)
            << x[i] << " ** " << n << " gave " << got[i];
        ASSERT_EQ(std::signbit(got[i]), std::signbit(wanted)) << x[i] << " ** " << n;
      }
    }
  }
}

TEST(Operations, WholePowersAreAsCloseAsPow) {
  expect_whole_powers<float>();
  expect_whole_powers<double>();
}

TEST(Operations, ALogarithmBesideAWholeNumberIsTheCLibrarys) {
  for (const double base : {2.0, 3.0, 10.0}) {
    for (int power = -30; power <= 30; ++power) {
      const auto x = std::pow(base, power) * (1 + (Lanes<double, 8>::iota() - 3) * 0x1p-51);
      const auto got = log_to_base(x, Lanes<double, 8>(base));
      for (int i = 0; i < 8; ++i) ASSERT_EQ(std::floor(got[i]), std::floor(std::log(x[i]) / std::log(base)));
    }
  }
}

}  // namespace
}  // namespace hotloop::formula::op
