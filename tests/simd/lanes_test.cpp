#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "hotloop/core/random.hpp"
#include "hotloop/simd/lane_math.hpp"

namespace hotloop {
namespace {

template <class L>
class LanesTest : public ::testing::Test {
 protected:
  using T = typename L::value_type;
  using Values = std::vector<T>;

  Values draw() {
    Values values(L::size);
    for (T& value : values) value = static_cast<T>(random_.below(11) - (std::is_signed_v<T> ? 5 : 0));
    return values;
  }

  static Values unpack(const L& lanes) {
    Values values(L::size);
    lanes.store(values.data());
    return values;
  }

 private:
  Random random_{1};
};

using LaneTypes = ::testing::Types<Lanes<float, 1>, Lanes<float, 8>, Lanes<float, 48>, Lanes<double, 16>,
                                   Lanes<std::int64_t, 16>, Lanes<std::uint8_t, 64>, Lanes<std::int16_t, 32>>;
TYPED_TEST_SUITE(LanesTest, LaneTypes);

TYPED_TEST(LanesTest, EachLaneActsAsAScalar) {
  using T = typename TypeParam::value_type;
  const auto a = this->draw();
  const auto b = this->draw();
  const auto x = TypeParam::load(a.data());
  const auto y = TypeParam::load(b.data());
  const auto mask = ((x < y) & !(x == 0)) | (y >= 4);
  auto expected = a;
  std::uint64_t bits = 0;
  for (int i = 0; i < TypeParam::size; ++i) {
    const bool chosen = (a[i] < b[i] && a[i] != 0) || b[i] >= 4;
    expected[i] = static_cast<T>(chosen ? a[i] * b[i] + 3 : std::max(a[i], b[i]) - std::min(a[i], b[i]));
    bits |= std::uint64_t{chosen} << i;
  }
  EXPECT_EQ(this->unpack(select(mask, fma(x, y, 3), max(x, y) - min(x, y))), expected);
  EXPECT_EQ(mask.bits(), bits);
  EXPECT_EQ((Mask<double, TypeParam::size>(mask).bits()), bits);
  EXPECT_EQ((Mask<std::int8_t, TypeParam::size>(mask).bits()), bits);
  EXPECT_EQ(this->unpack(cast<T>(cast<double>(x) * 2 - cast<double>(cast<std::int32_t>(x)))), a);
  EXPECT_EQ(horizontal_sum(x), static_cast<T>(std::accumulate(a.begin(), a.end(), 0.0)));
  EXPECT_EQ(horizontal_min(x), *std::min_element(a.begin(), a.end()));
  EXPECT_EQ(horizontal_max(x), *std::max_element(a.begin(), a.end()));
}

TYPED_TEST(LanesTest, TailsTouchOnlyTheirElements) {
  for (int count = 0; count <= TypeParam::size; ++count) {
    auto source = this->draw();
    std::fill(source.begin() + count, source.end(), 0);
    auto written = this->unpack(99);
    auto expected = written;
    std::copy_n(source.begin(), count, expected.begin());
    const auto lanes = TypeParam::load(expected.data(), count);
    lanes.store(written.data(), count);
    const auto tail = TypeParam::mask_type::first(count);
    ASSERT_TRUE(this->unpack(lanes) == source && written == expected) << count;
    ASSERT_TRUE(this->unpack(select(tail, lanes, 99)) == expected) << count;
    ASSERT_TRUE(any(tail) == (count > 0) && all(tail) == (count == TypeParam::size)) << count;
  }
}

TEST(Lanes, StridesAndGathersFindTheirElements) {
  using L = Lanes<float, 16>;
  std::vector<float> values(48);
  std::iota(values.begin(), values.end(), 0.0F);
  EXPECT_TRUE(all(L::load_strided(&values[47], -3) == 47 - 3 * L::iota()));
  EXPECT_TRUE(all(L::gather(values.data(), 2 * Lanes<int, 16>::iota()) == 2 * L::iota()));
}

template <class T>
void check_transpose() {
  constexpr int n = register_lanes<T>;
  Lanes<T, n> rows[n];
  for (int row = 0; row < n; ++row) rows[row] = Lanes<T, n>::iota() + 100 * row;
  transpose(rows);
  for (int row = 0; row < n; ++row) EXPECT_TRUE(all(rows[row] == Lanes<T, n>::iota() * 100 + row));
}

TEST(Lanes, Transpose) {
  check_transpose<float>();
  check_transpose<double>();
}

TEST(Lanes, Int64AndDoubleConvertAsScalarsDo) {
  std::vector<std::int64_t> integers{INT64_MIN, INT64_MAX - 512, INT32_MIN, INT32_MAX, (1LL << 53) + 1, 0,
                                     -1};
  std::mt19937_64 bits(1);
  while (integers.size() < 4096) integers.push_back(static_cast<std::int64_t>(bits()) >> bits() % 64);
  for (std::size_t at = 0; at < integers.size(); at += 8) {
    const auto doubles = cast<double>(Lanes<std::int64_t, 8>::load(&integers[at]));
    for (const double scale : {1.0, 0.37}) {
      const auto back = cast<std::int64_t>(doubles * scale);
      for (int lane = 0; lane < 8; ++lane) {
        ASSERT_EQ(doubles[lane], static_cast<double>(integers[at + lane]));
        ASSERT_EQ(back[lane], static_cast<std::int64_t>(doubles[lane] * scale));
      }
    }
  }
}

template <class T, class I>
void check_lookup() {
  constexpr int n = register_lanes<T>;
  std::vector<T> table(lookup_room<T> + 3);
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = static_cast<T>(100 + i);
  for (int size = 1; size <= std::ssize(table); ++size) {
    I at[n];
    for (int lane = 0; lane < n; ++lane) at[lane] = size - 1 - 7 * lane % size;
    EXPECT_TRUE(all(lookup<n>(table.data(), size, at) == 100 + cast<T>(Lanes<I, n>::load(at)))) << size;
  }
}

TEST(Lanes, LookupInTablesOfEverySize) {
  check_lookup<float, std::int32_t>();
  check_lookup<double, std::int64_t>();
}

TEST(Lanes, NanFollowsTheSecondArgumentOfMinAndMax) {
  const Lanes<double, 8> nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(all(isnan(max(0, nan)) & isnan(min(0, nan)) & isnan(clamp(nan, 0, 1))));
  EXPECT_TRUE(all((max(nan, 0) == 0) & (min(nan, 0) == 0) & (nan != 1)));
  EXPECT_TRUE(none((nan < 1) | (nan >= 1) | isfinite(nan) | isinf(nan)));
}

}  // namespace
}  // namespace hotloop
