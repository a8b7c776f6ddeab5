#include <cmath>

#include "array/cancelling_terms.hpp"
#include "array/random_arrays.hpp"
#include "hotloop/array/half_reductions.hpp"
#include "hotloop/array/running_reduction.hpp"
#include "hotloop/core/box.hpp"

namespace hotloop::testing::reductions {

using ::testing::ElementsAre;
using ::testing::IsNan;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

// One result, the slow and obvious way. The terms are small whole numbers, so sums are exact.
double plainly(Reduction reduction, std::span<const double> terms) {
  const Reduction plain = plain_form(reduction);
  const double sign = plain == Reduction::min || plain == Reduction::argmin ? -1 : 1;
  double total = 0;
  double count = 0;
  Index best = -1;
  for (Index i = 0; i < std::ssize(terms); ++i) {
    if (skips_nan(reduction) && std::isnan(terms[i])) continue;
    total += terms[i];
    ++count;
    if (best < 0 || (!std::isnan(terms[best]) && !(sign * terms[i] <= sign * terms[best]))) best = i;
  }
  if (plain == Reduction::sum) return total;
  if (plain == Reduction::mean) return total / count;
  if (gives_index(reduction)) return static_cast<double>(best);
  return best < 0 ? not_a_number : terms[best];
}

std::vector<double> expected_of(Reduction reduction, Array x, const Shape& axes) {
  const Shape kept = reduced_shape(x.shape(), {axes, true});
  int moved = 0;
  for (int axis = 0; axis < kept.size(); ++axis) {
    if (kept[axis] == 1) x = x.move_axis(axis - moved++, -1);
  }
  const auto terms = x.to_vector<double>();
  const Index each = x.size() / kept.product();
  std::vector<double> results;
  for (Index i = 0; i < x.size(); i += each)
    results.push_back(plainly(reduction, {&terms[i], std::size_t(each)}));
  return Array(results)
      .as(gives_index(reduction) || x.dtype() != DType::float32 ? DType::float64 : x.dtype())
      .to_vector<double>();
}

Array random_input(RandomArrays& random, DType dtype, const Shape& shape, Memory memory) {
  Array x = random.array(dtype, shape, memory);
  auto values = x.to_vector<double>();
  for (double& value : values) {
    if (dtype == DType::uint64 && value > 100) value = 1000;
    if (is_floating(dtype) && random.below(500) == 0) value = not_a_number;
  }
  x.assign(Array(values).reshape(shape));
  return x;
}

// The same reduction, cut in two along one axis, with each half added in another place and out of order.
Array in_two_blocks(const Executor& executor, Reduction reduction, const Array& x, const Shape& axes,
                    int axis, Index split) {
  RunningReduction here(reduction, x.dtype(), x.shape(), {axes});
  RunningReduction elsewhere(reduction, x.dtype(), x.shape(), {axes});
  Shape origin = x.shape();
  std::fill(origin.begin(), origin.end(), 0);
  elsewhere.add(executor, x.slice(axis, 0, split), origin);
  origin[axis] = split;
  here.add(executor, x.slice(axis, split, x.extent(axis)), origin);
  here.merge(elsewhere.state());
  return here.result(executor);
}

TEST(Reductions, MatchAPlainLoopWholeAndInBlocks) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(5);
    for (int trial = 0; trial < 11 * 12 * 6; ++trial) {
      const auto dtype = static_cast<DType>(trial % 11);
      const auto reduction = static_cast<Reduction>(trial % 12);
      const Shape shape =
          random.shape(1 + static_cast<int>(random.below(3)), trial % 7 == 0 ? 200000 : 10000);
      const Shape axes = random.axes(shape.size());
      const Array x = random_input(random, dtype, shape, executor.memory());
      SCOPED_TRACE(concat(name_of(reduction), " of ", dtype, shape, " by ", x.strides(), " over ", axes));
      const auto expected = expected_of(reduction, x, axes);
      const Array out =
          random.array(result_dtype(reduction, dtype), reduced_shape(shape, {axes}), executor.memory());
      const auto whole = [&] { reduce(executor, reduction, x, out, {axes}); };
      if (gives_index(reduction) && std::count(expected.begin(), expected.end(), -1) > 0) {
        EXPECT_THAT(whole, fails_with("all NaN"));
        continue;
      }
      whole();
      const int axis = static_cast<int>(random.below(shape.size()));
      const Array in_blocks =
          in_two_blocks(executor, reduction, x, axes, axis, random.below(shape[axis] + 1));
      for (const Array& result : {out, in_blocks}) {
        const auto values = result.to_vector<double>();
        ASSERT_TRUE(
            std::equal(values.begin(), values.end(), expected.begin(), expected.end(),
                       [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
      }
    }
  }
}

TEST(Reductions, TakeALargeInputInPieces) {
  const SmallPieces pieces;
  for (const Executor& executor : all_executors()) {
    RandomArrays random(7);
    for (int trial = 0; trial < 60; ++trial) {
      const Reduction reduction = trial % 2 == 0 ? Reduction::sum : Reduction::argmin;
      const Array x = random.array(DType::int32, trial < 4 ? Shape{200001} : random.shape(3), Memory::host);
      const ReductionOptions options{random.axes(x.rank()), trial % 3 == 0};
      const Array out = Array::empty(DType::int64, reduced_shape(x.shape(), options));
      if (x.size() == 1) continue;
      reduce(executor, reduction, x, out, options);  // a GPU takes the host's array in pieces
      ASSERT_EQ(out.to_vector<double>(), expected_of(reduction, x, *options.axes)) << x.shape();
    }
  }
}

TEST(Reductions, SumsManyTenthsToTheLastBit) {
  for (const Executor& executor : all_executors()) {
    const Array row = Array::scalar(0.1F).broadcast_to({1 << 16}).copy().to(executor.memory());
    const Array tenths = row.broadcast_to({1 << 12, 1 << 16});
    EXPECT_THAT(sum(executor, tenths).to_vector<float>(), ElementsAre(0.1F * 0x1p28F));
  }
}

TEST(Reductions, MergeVeryManyChunksOfFewResults) {
  for (const Executor& executor : all_executors()) {
    // Each row makes two chunks.
    std::vector<double> values(65537, 1);
    values.back() = 0x1p60;
    const Array rows = Array(values).to(executor.memory()).broadcast_to({700, 65537});
    EXPECT_THAT(sum(executor, rows).to_vector<double>(), ElementsAre(700 * (0x1p60 + 65536)));
    EXPECT_THAT(argmax(executor, rows).to_vector<Index>(), ElementsAre(65536));
  }
}

TEST(Reductions, KeepWhatRoundingWouldLose) {
  std::vector<double> values;
  for (int i = 0; i < 100000; ++i) values.insert(values.end(), {1e17, 1, -1e17});
  for (const Executor& executor : all_executors()) {
    EXPECT_EQ(sum(executor, values), 100000);
    const Array rows = Array(values).reshape({3000, 100});
    EXPECT_EQ(sum(executor, rows, {Shape{0}}).to_vector<double>(), std::vector<double>(100, 1000));
  }
}

TEST(Reductions, GiveTheSameBitsOnAnyThreads) {
  for (const Shape& shape : {Shape{328001}, Shape{4101, 80}, Shape{164001, 2}}) {
    const Array x = cancelling_terms(DType::float64, shape, {0});
    const auto on = [&](int threads) {
      return sum(Executor::host(threads), x, {Shape{0}}).to_vector<double>();
    };
    EXPECT_THAT(on(1), ::testing::Contains(::testing::Ne(0))) << shape;
    EXPECT_EQ(on(2), on(1));
    EXPECT_EQ(on(3), on(1));
  }
}

// The boxes come out of order, and go to three processes in turn.
std::vector<double> summed_in_boxes(const Executor& executor, const Array& x, const ReductionOptions& options,
                                    std::vector<io::Box> boxes) {
  std::vector<RunningReduction> ranks;
  ranks.reserve(3);
  for (int i = 0; i < 3; ++i) ranks.emplace_back(Reduction::sum, x.dtype(), x.shape(), options);
  std::shuffle(boxes.begin(), boxes.end(), std::mt19937(1));
  for (std::size_t i = 0; i < boxes.size(); ++i)
    ranks[i % 3].add(executor, boxes[i].of(x).copy(), boxes[i].start);
  for (const int other : {2, 1}) ranks[0].merge(ranks[other].state());
  return ranks[0].result(executor).to_vector<double>();
}

TEST(Reductions, KeepTheirBitsWhenCutAtTheGrain) {
  const std::array<std::pair<Shape, Shape>, 10> cases{{{{330001}, {0}},
                                                       {{700, 501}, {0, 1}},
                                                       {{3, 140001}, {1}},
                                                       {{2100, 211}, {0}},
                                                       {{401, 331, 3}, {0, 1}},
                                                       {{301, 5, 333}, {0, 2}},
                                                       {{2, 2, 70001}, {0, 2}},
                                                       {{3, 1500, 90}, {1}},
                                                       {{41, 2, 53, 101}, {0, 2}},
                                                       {{5000, 71}, {1}}}};
  for (const Executor& executor : all_executors()) {
    int changed_without_grain = 0;
    for (std::size_t i = 0; i < 2 * cases.size(); ++i) {
      const auto& [shape, axes] = cases[i / 2];
      const Array x = cancelling_terms(i % 2 == 0 ? DType::float32 : DType::float64, shape, axes);
      const auto expected = sum(executor, x, {axes}).to_vector<double>();
      const ReductionOptions options{axes, false, WholeArray{shape, x.strides()}};
      const Shape grain = sum_grain(executor, Reduction::sum, x.dtype(), options);
      const auto boxes = io::cut_at_grain(io::Box::whole(shape), 20000, io::Order::c, grain);
      EXPECT_GT(boxes.size(), 1) << shape;
      EXPECT_EQ(summed_in_boxes(executor, x, options, boxes), expected) << shape;

      auto anyhow = io::cut_into_boxes(io::Box::whole(shape), 7001, io::Order::c);
      const auto sums = summed_in_boxes(executor, x, {axes}, anyhow);
      changed_without_grain += sums != expected ? 1 : 0;
      std::ranges::reverse(anyhow);
      EXPECT_EQ(summed_in_boxes(executor, x, {axes}, anyhow), sums) << shape;
    }
    EXPECT_GT(changed_without_grain, 4);
  }
}

TEST(Reductions, AreStillRightWhenCutAgainstTheGrain) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(6);
    for (const Shape& shape : {Shape{70001, 1}, Shape{9000, 5}, Shape{1100, 130}}) {
      const Array x = random.array(DType::float32, shape, Memory::host).copy();
      const auto boxes = io::cut_into_boxes(io::Box::whole(shape), 7001, io::Order::fortran);
      EXPECT_EQ(summed_in_boxes(executor, x, {Shape{0}, false, WholeArray{shape, x.strides()}}, boxes),
                expected_of(Reduction::sum, x, {0}));
    }
  }
}

TEST(Reductions, FindTheLastPlaceThatNarrowIndicesCanCount) {
  for (const Executor& executor : all_executors()) {
    for (const Shape& shape : {Shape{65536, 1}, Shape{65537, 1}, Shape{70000, 9}, Shape{1 << 22, 2}}) {
      const Array x = Array::zeros(DType::uint8, shape, executor.memory());
      x.at(0, shape[0] - 1).assign(Array::scalar(200));
      EXPECT_EQ(argmax(executor, x, {Shape{0}}).to_vector<Index>(),
                std::vector<Index>(shape[1], shape[0] - 1));
    }
  }
}

TEST(Reductions, TakeAnyByteButZeroForTrueAndFindTheFirst) {
  for (const Executor& executor : all_executors()) {
    for (const Index place : {0, 4095, 4096, 40000, 299'999, -1}) {
      std::vector<std::uint8_t> bytes(300'000);
      const Array flags(bytes.data(), DType::boolean, {600, 500}, {500, 1});
      const auto result = [&](Reduction reduction) {
        return reduce(executor, reduction, flags).to_vector<Index>()[0];
      };
      if (place >= 0) std::tie(bytes[place], bytes.back()) = std::pair(2, 255);
      EXPECT_EQ(result(Reduction::argmax), std::max<Index>(place, 0));
      EXPECT_EQ(result(Reduction::max), place >= 0 ? 1 : 0);
      EXPECT_EQ(result(Reduction::sum), std::ranges::count_if(bytes, std::identity()));
      for (std::uint8_t& byte : bytes) byte = byte == 0 ? 130 : 0;
      EXPECT_EQ(result(Reduction::argmin), std::max<Index>(place, 0));
      EXPECT_EQ(result(Reduction::min), place >= 0 ? 0 : 1);
    }
  }
}

TEST(Reductions, SumIntegersExactlyOrThrow) {
  for (const Executor& executor : all_executors()) {
    std::vector<std::int64_t> values(200000, INT64_MAX);
    std::fill(values.begin() + 100000, values.end(), -INT64_MAX);
    EXPECT_EQ(sum(executor, values), 0);
    values.push_back(INT64_MIN);
    EXPECT_EQ(sum(executor, values), INT64_MIN);
    values.push_back(-1);
    EXPECT_THAT([&] { sum(executor, values); }, fails_with("does not fit in int64"));
    EXPECT_DOUBLE_EQ(mean(executor, values), -0x1p63 / 200002);
    EXPECT_EQ(sum(executor, std::vector<std::uint64_t>{UINT64_MAX - 1, 1}), UINT64_MAX);
    const auto too_much = [&] { sum(executor, std::vector<std::uint64_t>{UINT64_MAX, 1}); };
    EXPECT_THAT(too_much, fails_with("does not fit in uint64"));
    const Array tall =
        Array::scalar<std::uint16_t>(65535).broadcast_to({100}).copy().broadcast_to({200000, 100});
    EXPECT_EQ(sum(executor, tall.to(executor.memory()), {Shape{0}}).to_vector<Index>()[99],
              Index{65535} * 200000);
  }
}

TEST(Reductions, FollowNumPyOnInfinitiesZerosAndNothing) {
  for (const Executor& executor : all_executors()) {
    EXPECT_EQ(sum(executor, std::vector{1.0, infinity, 2.0}), infinity);
    EXPECT_THAT(sum(executor, std::vector{-infinity, infinity}), IsNan());
    EXPECT_EQ(nanargmax(executor, std::vector{not_a_number, -infinity}), 1);
    EXPECT_EQ(argmax(executor, std::vector{-0.0, 0.0}), 0);
    EXPECT_TRUE(std::signbit(max(executor, std::vector{-0.0, -1.0})));
    EXPECT_EQ(argmax(executor, std::vector<std::int64_t>(999, INT64_MIN)), 0);
    EXPECT_EQ(sum(executor, std::vector<float>()), 0);
    EXPECT_THAT(mean(executor, std::vector<int>()), IsNan());
    EXPECT_THAT([&] { min(executor, std::vector<int>()); }, fails_with("no min of zero elements"));
    const Array none = Array::empty(DType::int8, {0, 3});
    EXPECT_EQ(max(executor, none, {Shape{1}}).shape(), Shape{0});
    EXPECT_THAT([&] { sum(executor, none, {Shape{1, -1}}); }, fails_with("one axis twice"));
    EXPECT_THAT([&] { sum(executor, none, {Shape{2}}); }, fails_with("axis 2 is out of range"));
  }
}

// IEEE 754's definition, for a format with that many bits of fraction.
double value_of_half(std::uint16_t bits, int fraction_bits) {
  const int highest = 0x7fff >> fraction_bits;
  const int exponent = (bits & 0x7fff) >> fraction_bits;
  const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
  const double sign = bits < 0x8000 ? 1 : -1;
  if (exponent == highest) return fraction == 0 ? sign * infinity : not_a_number;
  return sign * std::ldexp(fraction + (exponent > 0 ? 1 : 0), std::max(exponent, 1) - highest / 2);
}

TEST(Reductions, ReadEveryHalfFloat) {
  for (const auto& [format, fraction_bits] :
       {std::pair{HalfFormat::float16, 10}, {HalfFormat::bfloat16, 7}}) {
    std::vector<std::int16_t> bits;
    std::vector<double> values;
    for (int pattern = 0; pattern < 1 << 16; ++pattern) {
      bits.push_back(static_cast<std::int16_t>(pattern));
      values.push_back(value_of_half(pattern, fraction_bits));
    }
    for (const Executor& executor : all_executors()) {
      const Array read =
          reduce(executor, Reduction::max, format, Array(bits).reshape({1, 1 << 16}), {Shape{0}});
      EXPECT_THAT(read.to_vector<double>(), ::testing::Pointwise(::testing::NanSensitiveDoubleEq(), values));
    }
  }
}

TEST(Reductions, MayWriteOverTheirInput) {
  const Array x = Array(std::vector<double>(6000, 1)).reshape({2, 3000});
  reduce(Executor::host(), Reduction::sum, x, x.reshape({6000}).slice(0, 2999, 5999), {Shape{0}});
  EXPECT_EQ(sum(Executor::host(), x).to_vector<double>()[0], 9000);
}

TEST(RunningReduction, RefusesMissingOrMisplacedBlocks) {
  RunningReduction running(Reduction::sum, DType::int32, {5});
  const Array block = std::vector{1, 2, 3};
  running.add(Executor::host(), block, {0});
  EXPECT_THAT([&] { running.add(Executor::host(), block, {3}); }, fails_with("not within the shape (5,)"));
  EXPECT_THAT([&] { (void)running.result(Executor::host()); }, fails_with("held 3 elements; expected 5"));
}

}  // namespace hotloop::testing::reductions
