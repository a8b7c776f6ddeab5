#include "array/cancelling_terms.hpp"
#include "array/functors.hpp"
#include "array/random_arrays.hpp"
#include "hotloop/array/accumulate.hpp"
#include "hotloop/array/reduce.hpp"

namespace hotloop::testing::patterns {

#define ON_EACH_EXECUTOR(call) visit(executor, [&](const auto& exec) { call; })

template <class T>
std::vector<T> values_of(const Array& array, const Shape& shape) {
  return array.broadcast_to(shape).to_vector<T>();
}

TEST(Map, FollowsAnyShapeAndStrides) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(1);
    const SmallPieces pieces;
    for (int trial = 0; trial < 200; ++trial) {
      const bool copied = trial % 4 == 3;
      const Memory memory = copied ? Memory::host : executor.memory();
      const Shape shape = trial < 4 ? Shape{130, 150} : random.shape(trial % 5);
      const Array x = random.array(copied ? DType::float64 : DType::float32, random.narrowed(shape), memory);
      const Array k = random.array(DType::int16, random.narrowed(shape), memory);
      const Arrays out{random.array(DType::float64, shape, memory),
                       random.array(DType::boolean, shape, memory),
                       random.array(DType::int64, shape, memory)};
      ON_EACH_EXECUTOR(map(exec, Mixed{trial % 3 == 0 ? 1000.0 : 1.0}, {x, k}, out));
      const auto xs = values_of<double>(x, shape);
      const auto ks = values_of<double>(k, shape);
      std::vector<double> product;
      std::vector<int> negative;
      std::vector<Index> index;
      for (Index i = 0; i < shape.product(); ++i) {
        product.push_back(xs[i] * ks[i]);
        negative.push_back(xs[i] < 0 ? 1 : 0);
        index.push_back(i);
      }
      ASSERT_EQ(out[0].to_vector<double>(), product) << shape;
      ASSERT_EQ(out[1].to_vector<int>(), negative) << shape;
      ASSERT_EQ(out[2].to_vector<Index>(), index) << shape;
    }
  }
}

TEST(Map, ReadsAnOverlappedInputBeforeWriting) {
  for (const Executor& executor : all_executors()) {
    std::vector<float> squares(3000);
    for (int i = 0; i < 3000; ++i) squares[i] = static_cast<float>(i * i);
    const Array x = Array(squares).copy().to(executor.memory());
    const Array later = x.slice(0, 1, 3000);
    ON_EACH_EXECUTOR(map(exec, Difference<float>{}, {later, x.slice(0, 0, 2999)}, {later}));
    const auto result = x.to_vector<int>();
    for (int i = 1; i < 3000; ++i) ASSERT_EQ(result[i], 2 * i - 1);
  }
}

TEST(Map, TakesViewsAndConvertsOtherTypes) {
  const Executor executor = Executor::host();
  const Kokkos::View<float*, Kokkos::HostSpace> x("x", 3);
  x(1) = 5;
  std::vector<double> y(3);
  ON_EACH_EXECUTOR(map(exec, Difference<float>{}, {x, Array::scalar(2)}, {y}));
  EXPECT_THAT(y, ::testing::ElementsAre(-2, 3, -2));
}

TEST(Map, NamesWhatIsWrongWithItsArrays) {
  const Executor executor = Executor::host();
  const auto run = [&](const Arrays& in, const Arrays& out) {
    return [=] { ON_EACH_EXECUTOR(map(exec, Difference<float>{}, in, out)); };
  };
  const Array three = Array::zeros(DType::float32, {3});
  const Array one = Array::zeros(DType::float32, {1});
  EXPECT_THAT(run({three}, {three}), fails_with("has 2 inputs, but 1"));
  EXPECT_THAT(run({three, Array::zeros(DType::float32, {4})}, {three}), fails_with("(3,) and (4,)"));
  EXPECT_THAT(run({three, three}, {one}), fails_with("shape (1,); expected (3,)"));
  EXPECT_THAT(run({three, three}, {one.broadcast_to({3})}), fails_with("share their memory"));
  EXPECT_THAT(run({three, three}, {three.read_only()}), fails_with("read-only"));
  EXPECT_THAT(run({three, three}, {three.as(DType::int32)}), fails_with("from float32 to int32"));
  EXPECT_NO_THROW(run({one, three.slice(0, 0, 0)}, {three.slice(0, 0, 0)})());
}

TEST(Sweep, GivesEachListAnAxis) {
  for (const Executor& executor : all_executors()) {
    const Array out = Array::empty(DType::float32, {2, 3}, executor.memory());
    ON_EACH_EXECUTOR(sweep(exec, Difference<float>{}, {std::vector{10, 20}, std::vector{1, 2, 3}}, {out}));
    EXPECT_THAT(out.to_vector<int>(), ::testing::ElementsAre(9, 8, 7, 19, 18, 17));
    ON_EACH_EXECUTOR(
        sweep(exec, Difference<float>{}, {std::vector{1, 2, 3}, Array::scalar(1)}, {out.at(0, 0)}));
    EXPECT_THAT(out.at(0, 0).to_vector<int>(), ::testing::ElementsAre(0, 1, 2));
  }
}

TEST(Scan, CarriesStateAlongAnyAxisAndAcrossBlocks) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(2);
    const SmallPieces pieces;
    for (int trial = 0; trial < 200; ++trial) {
      const bool copied = trial % 3 == 2;
      const Memory memory = copied ? Memory::host : executor.memory();
      const Shape shape = random.shape(1 + trial % 4, 100000);
      const int axis = static_cast<int>(random.below(shape.size()));
      const Index steps = shape[axis];
      Shape cells = shape;
      cells.erase(axis);
      const Array level = random.array(DType::float32, cells, memory);
      const Array capacity = random.array(DType::float32, random.narrowed(cells), memory);
      const Array rain = random.array(DType::float32, random.narrowed(shape), memory).broadcast_to(shape);
      const Array out = random.array(copied ? DType::float64 : DType::float32, shape, memory);

      auto levels = level.to_vector<float>();
      const auto capacities = values_of<float>(capacity, cells);
      auto expected = rain.move_axis(axis, 0).to_vector<float>();
      for (Index i = 0; i < shape.product(); ++i) {
        const Index cell = i % cells.product();
        const auto extra = static_cast<float>(i / cells.product() % 3);
        expected[i] = levels[cell] = std::min(levels[cell] + expected[i] + extra, capacities[cell]);
      }

      const Index split = random.below(steps + 1);
      for (const auto& range : {std::pair(Index{0}, split), std::pair(split, steps)}) {
        const ScanArrays arrays{
            .cells = {level, capacity},
            .inputs = {rain.slice(axis, range.first, range.second)},
            .outputs = {trial % 5 == 0 ? Array() : out.slice(axis, range.first, range.second)},
            .finals = {level}};
        ON_EACH_EXECUTOR(scan(exec, Bucket{}, arrays, {axis, range.first}));
      }
      ASSERT_EQ(level.to_vector<float>(), levels) << shape << " axis " << axis;
      if (trial % 5 == 0) continue;
      ASSERT_EQ(out.move_axis(axis, 0).to_vector<float>(), expected) << shape << " axis " << axis;
    }
  }
}

// A running sum of whole numbers into `sums`, which lies within the zeros of `memory`.
template <class T = float>
void expect_streamed_sums(const Array& memory, const Array& sums, int axis) {
  const Executor executor = Executor::host();
  Shape cell_shape = sums.shape();
  const Index steps = std::exchange(cell_shape[axis], 1);
  std::vector<T> terms(cell_shape.product());
  for (std::size_t cell = 0; cell < terms.size(); ++cell) terms[cell] = static_cast<T>(cell % 1001);
  const Arrays inputs{Array(terms).reshape(cell_shape), Array::scalar(T{-1})};
  ON_EACH_EXECUTOR(accumulate(exec, Difference<T>{}, inputs, {sums}, {axis}));

  const auto values = sums.move_axis(axis, 0).to_vector<T>();
  const T* value = values.data();
  Index wrong = 0;
  for (Index step = 1; step <= steps; ++step) {
    for (const T term : terms) wrong += *value++ != (term + 1) * static_cast<T>(step) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0) << sums.shape() << " by " << sums.strides();
  sums.assign(Array::scalar(0));
  EXPECT_EQ(max(executor, memory.span<const T>()), 0) << "written outside " << sums.shape();
}

TEST(Accumulate, StreamsAnOutputLargerThanTheCacheInAnyLayout) {
  const Array memory = Array::zeros(DType::float32, {9'000'000});
  const auto part = [&](Index offset, const Shape& shape) {
    return memory.slice(0, offset, offset + shape.product()).reshape(shape);
  };
  for (const Index offset : {0, 15}) expect_streamed_sums(memory, part(offset, {3, 2'800'000}), 0);
  expect_streamed_sums(memory, part(4, {85, 100'003}), 0);
  expect_streamed_sums(memory, part(0, {86, 100'000}).slice(1, 1, 99'991), 0);
  expect_streamed_sums(memory, part(4, {23'333, 365}), 1);
  expect_streamed_sums(memory, part(0, {33'001, 259}).slice(1, 1, 258), 1);
  expect_streamed_sums(memory, part(1, {233, 365, 101}), 1);
  const Array words = Array::zeros(DType::int64, {11'601, 365});
  expect_streamed_sums<Index>(words, words.slice(0, 1, 11'600), 1);
}

TEST(Map, StreamsAnOutputLargerThanTheCache) {
  const Executor executor = Executor::host();
  const Array memory = Array::zeros(DType::int64, {4'300'000});
  const Array out = memory.slice(0, 3, 4'299'990);
  ON_EACH_EXECUTOR(map(exec, Difference<Index>{}, {Array::scalar(Index{5}), Array::scalar(Index{2})}, {out}));
  EXPECT_THAT(min(executor, out).to_vector<Index>(), ::testing::ElementsAre(3));
  EXPECT_THAT(sum(executor, memory).to_vector<Index>(), ::testing::ElementsAre(3 * out.size()));
}

TEST(Accumulate, AddsInOrderInFloat64WithFewCellsOrManyAndAcrossBlocks) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(3);
    const Memory memory = executor.memory();
    for (int trial = 0; trial < 90; ++trial) {
      const Shape shape = random.shape(1 + trial % 3);
      const int axis = static_cast<int>(random.below(shape.size()));
      Shape cells = shape;
      cells.erase(axis);
      const Array x = random.array(DType::float32, shape, memory);
      const Array carried = random.array(DType::float64, cells, memory);
      auto totals = carried.to_vector<double>();
      auto expected = x.move_axis(axis, 0).to_vector<float>();
      // These totals are exact in float64, so a GPU's order gives them too.
      for (Index i = 0; i < shape.product(); ++i)
        expected[i] = static_cast<float>(totals[i % cells.product()] += expected[i] - 0.1F);
      const Index split = random.below(shape[axis] + 1);
      for (const Array& block : {x.slice(axis, 0, split), x.slice(axis, split, shape[axis])}) {
        ON_EACH_EXECUTOR(accumulate(exec, Difference<float>{}, {block, Array::scalar(0.1F)}, {block},
                                    {axis, {carried}, {carried}}));
      }
      ASSERT_EQ(x.move_axis(axis, 0).to_vector<float>(), expected) << shape << " axis " << axis;
      ASSERT_EQ(carried.to_vector<double>(), totals) << shape << " axis " << axis;
    }
  }
}

TEST(Scan, KeepsAFloat64StateBehindFloat32Outputs) {
  for (const Executor& executor : all_executors()) {
    const Array level = Array::scalar(0x1p24).broadcast_to({70}).copy().to(executor.memory());
    const Array stored = Array::empty(DType::float32, {101, 70}, executor.memory());
    ON_EACH_EXECUTOR(scan(exec, Reservoir{}, {{level}, {Array::scalar(1.0F)}, {stored}, {level}}));
    EXPECT_EQ(stored.at(0, 99).to_vector<float>(), std::vector<float>(70, 0x1p24F + 100));
    EXPECT_EQ(level.to_vector<double>(), std::vector<double>(70, 0x1p24 + 101));
  }
}

TEST(Accumulate, RefusesToWrap) {
  for (const Executor& executor : all_executors()) {
    for (const Shape& shape : {Shape{40}, Shape{40, 100}}) {
      const Array out = Array::empty(DType::int64, shape, executor.memory());
      const auto run = [&](int bits) {
        const Arrays terms{Array::scalar(Index{1} << bits), Array::scalar(0)};
        ON_EACH_EXECUTOR(accumulate(exec, Difference<Index>{}, terms, {out}));
      };
      run(57);
      EXPECT_EQ(out.to_vector<Index>().back(), Index{40} << 57);
      EXPECT_THAT([&] { run(58); }, fails_with("does not fit in int64"));
    }
  }
}

TEST(Reduce, SumsEachOutputOverAnyAxes) {
  for (const Executor& executor : all_executors()) {
    RandomArrays random(4);
    const SmallPieces pieces;
    for (int trial = 0; trial < 150; ++trial) {
      const bool copied = trial % 5 == 4;
      const Memory memory = copied ? Memory::host : executor.memory();
      const Shape shape = random.shape(trial % 4, 100000);
      const ReductionOptions options{random.axes(shape.size()), trial % 2 == 0};
      const Arrays in{random.array(copied ? DType::float64 : DType::float32, shape, memory),
                      random.array(DType::int16, random.narrowed(shape), memory)};
      Arrays terms;
      Arrays sums;
      for (const DType dtype : Mixed::Outputs::dtypes) {
        terms.push_back(Array::empty(dtype, shape, memory));
        sums.push_back(
            random.array(result_dtype(Reduction::sum, dtype), reduced_shape(shape, options), memory));
      }
      const Mixed functor{trial % 3 == 0 ? 300.0 : 1.0};
      ON_EACH_EXECUTOR(map(exec, functor, in, terms));
      ON_EACH_EXECUTOR(reduce(exec, functor, in, sums, options));
      for (int i = 0; i < 3; ++i) {
        ASSERT_EQ(sums[i].to_vector<double>(), sum(executor, terms[i], options).to_vector<double>())
            << shape << " over " << *options.axes;
      }
    }
  }
}

TEST(Reduce, KeepsItsBitsInPieces) {
  for (const Executor& executor : all_executors()) {
    for (const auto& [shape, axes] :
         {std::pair<Shape, Shape>{{200001}, {0}}, {{1100, 130}, {0}}, {{130, 1100}, {1}}}) {
      const Array x = cancelling_terms(DType::float32, shape, axes);
      const ReductionOptions options{axes};
      const auto summed = [&](const Array& terms) {
        const Array sums = Array::empty(DType::float32, reduced_shape(x.shape(), options));
        ON_EACH_EXECUTOR(reduce(exec, SumAndCount{}, {terms}, {sums, Array()}, options));
        return sums.to_vector<float>();
      };
      const auto at_once = summed(x.to(executor.memory()));
      const SmallPieces pieces;
      EXPECT_EQ(summed(x.as(DType::float64)), at_once) << shape;
    }
  }
}

TEST(Reduce, RunsTheFunctorOnceForAllOutputs) {
  const Executor executor = Executor::host(1);
  const Array x = Array::scalar(2.0F).broadcast_to({300, 700}).copy();
  const Arrays sums{Array::empty(DType::float32, {700}), Array::empty(DType::int64, {700})};
  Index seen = 0;
  ON_EACH_EXECUTOR(reduce(exec, SumAndCount{&seen}, {x}, sums, {Shape{0}}));
  EXPECT_EQ(seen, x.size());
  EXPECT_EQ(sums[0].to_vector<Index>(), std::vector<Index>(700, 600));
  const Array count = Array::scalar(Index{0});
  ON_EACH_EXECUTOR(reduce(exec, SumAndCount{}, {x}, {Array(), count}));
  EXPECT_EQ(*count.data<Index>(), x.size());
}

TEST(Reduce, GivesATypedNumberForAView) {
  const Kokkos::View<std::int32_t**> x("x", 300, 7);
  Kokkos::deep_copy(x, 1 << 30);
  const auto total = sum(DeviceExec(), x);
  static_assert(std::is_same_v<decltype(total), const std::int64_t>);
  EXPECT_EQ(total, Index{2100} << 30);
  EXPECT_EQ(mean(DeviceExec(), x, {.axes = Shape{0}}).to_vector<double>(), std::vector<double>(7, 1 << 30));
}

}  // namespace hotloop::testing::patterns
