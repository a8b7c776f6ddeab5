// The kernels as a GPU runs them, with its plans and its groups, acted out by host threads. This checks
// their indexing and barriers on machines without a GPU.
#include <barrier>
#include <thread>

#include "array/functors.hpp"
#include "array/random_arrays.hpp"
#include "hotloop/array/detail/adder.hpp"
#include "hotloop/array/detail/merge_kernel.hpp"
#include "hotloop/array/detail/prefix_sum.hpp"
#include "hotloop/array/reduce.hpp"
#include "hotloop/array/scan.hpp"

#ifndef __CUDACC__  // A build with CUDA runs the other tests on the real thing.
namespace hotloop::testing::patterns {

struct ActedGroup {
  int own_rank, threads;
  std::barrier<>* meeting;
  void* memory;

  [[nodiscard]] int rank() const { return own_rank; }
  [[nodiscard]] int size() const { return threads; }
  void barrier() const { meeting->arrive_and_wait(); }
  template <class T>
  [[nodiscard]] T* scratch() const {
    return static_cast<T*>(memory);
  }
};

void act_out(Index items, int threads, Index scratch_bytes,
             const std::function<void(const ActedGroup&, Index)>& kernel) {
  ASSERT_LE(scratch_bytes, 46 * 1024);
  const Array scratch = Array::empty(DType::uint8, {items, round_up(scratch_bytes, 64)});
  std::barrier meeting(threads);
  std::vector<std::jthread> group;
  group.reserve(threads);
  for (int rank = 0; rank < threads; ++rank) {
    group.emplace_back([&, rank] {
      for (Index item = 0; item < items; ++item)
        kernel({rank, threads, &meeting, scratch.at(0, item).raw()}, item);
    });
  }
}

template <class Kernel>
void act_out(const detail::Plan& plan, const Kernel& kernel) {
  act_out(plan.items, plan.threads, plan.scratch_bytes, kernel);
}

constexpr int acted_trials = 12;
constexpr detail::KernelTraits one_lane{Memory::host, true, 1, 0.5};
constexpr detail::KernelTraits four_lanes{Memory::host, true, 4, 0.5};

TEST(ActedGpu, MapsAndScansAsTheHostDoes) {
  initialize();
  RandomArrays random(8);
  for (int trial = 0; trial < acted_trials; ++trial) {
    const Shape shape = trial % 8 == 0 ? Shape{140, 130} : random.shape(1 + trial % 3, 8000);
    const auto array = [&](const Shape& extents) {
      return random.array(DType::float32, extents, Memory::host);
    };
    const Arrays in{array(shape), array(random.narrowed(shape))};
    const Arrays out{array(shape)};
    const Array expected = array(shape);
    using Functor = Difference<float>;
    map(HostExec(), Functor{}, in, {expected});
    const auto plan =
        detail::plan_map(one_lane, {in, Functor::Inputs::dtypes}, {out, Functor::Outputs::dtypes}, 0);
    act_out(plan, detail::MapKernel<Functor, 1>{detail::Layout<3>(plan), {}});
    ASSERT_EQ(out[0].to_vector<float>(), expected.to_vector<float>()) << shape;

    const Index axis = random.below(shape.size());
    Shape cell_shape = shape;
    cell_shape.erase(static_cast<int>(axis));
    const Arrays cells{array(cell_shape), array(random.narrowed(cell_shape))};
    const Arrays finals{array(cell_shape), array(cell_shape)};
    scan(HostExec(), Bucket{}, {cells, {in[1]}, {expected}, {finals[1]}}, {axis});
    constexpr auto& one = Bucket::Inputs::dtypes;
    const auto steps = detail::plan_scan(one_lane, {cells, Bucket::Cells::dtypes}, {{&in[1], 1}, one},
                                         {out, one}, {{finals.data(), 1}, one}, axis, 0);
    act_out(steps, detail::ScanKernel<Bucket, 1, true>{detail::Layout<5>(steps), {}, 0});
    ASSERT_EQ(out[0].to_vector<float>(), expected.to_vector<float>()) << shape << " axis " << axis;
    ASSERT_EQ(finals[0].to_vector<float>(), finals[1].to_vector<float>()) << shape << " axis " << axis;
  }
}

TEST(ActedGpu, ReducesAsTheHostDoes) {
  RandomArrays random(9);
  const Executor host = Executor::host();
  const std::array<Shape, 4> chosen{{{70000, 1}, {5000, 3}, {200, 600}, {300, 40}}};
  for (int trial = 0; trial < acted_trials; ++trial) {
    const Shape shape = trial < 4 ? chosen[trial] : random.shape(1 + trial % 3, 20000);
    const ReductionOptions options{trial < 4 ? Shape{trial / 3} : random.axes(shape.size())};
    Arrays in{random.array(DType::float32, shape, Memory::host)};
    if (trial < 4) in[0] = in[0].copy();
    SCOPED_TRACE(concat(shape, " by ", in[0].strides(), " over ", *options.axes));

    const Array indices = random.array(DType::int64, reduced_shape(shape, options), Memory::host);
    detail::ReductionJob search(four_lanes, Reduction::argmax, in[0], indices, options);
    using Finder = detail::GpuAdder<detail::Extreme<float, 4, true>>;
    act_out(search.plan, detail::ReduceKernel<detail::StoredTerms<float>, Finder>(search, {}));
    search.finish(host);
    ASSERT_EQ(indices.to_vector<Index>(), argmax(host, in[0], options).to_vector<Index>());

    const Arrays sums{Array::empty(DType::float32, indices.shape()),
                      Array::empty(DType::int64, indices.shape())};
    detail::ReductionJob job(four_lanes, {in, SumAndCount::Inputs::dtypes}, SumAndCount::Outputs::dtypes,
                             sums, options);
    using Source = detail::ComputedTerms<SumAndCount, 1>;
    act_out(job.plan, detail::ReduceKernel<Source, detail::GpuAdder<detail::SumOf<float, true>>,
                                           detail::GpuAdder<detail::SumOf<bool, true>>>(
                          job, {{detail::Layout<3>(job.plan), {}}}));
    job.finish(host);
    ASSERT_EQ(sums[0].to_vector<float>(), sum(host, in[0], options).to_vector<float>());
    ASSERT_EQ(sums[1].to_vector<Index>(), sum(host, in[0].as(DType::boolean), options).to_vector<Index>());
  }
}

TEST(ActedGpu, MergesManyPieces) {
  const Array partials = Array::zeros(DType::int64, {3, 100, 2});
  partials.at(0, 0).assign(std::vector{3, 5});
  std::vector<std::int64_t> sums(2);
  const detail::Outcome outcome(Reduction::sum, DType::int32, 100);
  act_out(2, 32, 32 * 24,
          detail::MergeKernel<1>{outcome, partials.data<Index>(), 100, 2, 2048, sums.data(), true});
  EXPECT_THAT(sums, ::testing::ElementsAre(300, 500));
}

TEST(ActedGpu, SumsOneSeriesInParallel) {
  initialize();
  std::vector<Index> terms(1000, 2);
  int overflow = 0;
  std::uint64_t last = 0;
  detail::prefix_sum(HostExec(), detail::PrefixSum<Index>{terms.data(), 2, 7, &last, 500, &overflow});
  EXPECT_EQ(last, 1007);
  EXPECT_EQ(terms[998], 1007);
  EXPECT_EQ(terms[999] + overflow, 2);
  detail::prefix_sum(HostExec(),
                     detail::PrefixSum<Index>{&terms[1], 2, INT64_MAX - 999, &last, 500, &overflow});
  EXPECT_EQ(overflow, 1);
}

}  // namespace hotloop::testing::patterns
#endif
