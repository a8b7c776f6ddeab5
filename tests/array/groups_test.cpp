// The kernels as a GPU runs them, with its plans and its groups, acted out by host threads. This checks
// their indexing and barriers on machines without a GPU.
#include <barrier>
#include <thread>

#include "array/functors.hpp"
#include "array/random_arrays.hpp"
#include "hotloop/array/reduce.hpp"
#include "hotloop/array/scan.hpp"

#ifndef __CUDACC__  // A build with CUDA runs the other tests on the real thing.
namespace hotloop::testing::patterns {

struct ActedGroup {
  int own_rank, threads;
  std::barrier<>* meeting;
  void* memory;
  const void** values;  // one from each thread

  [[nodiscard]] int rank() const { return own_rank; }
  [[nodiscard]] int size() const { return threads; }
  void barrier() const { meeting->arrive_and_wait(); }
  template <class T, class Join>
  T joined(const T& own, const Join& join) const {
    values[own_rank] = &own;
    barrier();
    T all = *static_cast<const T*>(values[0]);
    for (int rank = 1; rank < threads; ++rank) all = join(all, *static_cast<const T*>(values[rank]));
    barrier();
    return all;
  }
  template <class T>
  T sum(T own) const {
    return joined(own, [](T a, T b) { return a += b; });
  }
  template <class T>
  T min(T own) const {
    return joined(own, std::ranges::min);
  }
  template <class T>
  T max(T own) const {
    return joined(own, std::ranges::max);
  }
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
  std::vector<const void*> values(threads);
  std::vector<std::jthread> group;
  group.reserve(threads);
  for (int rank = 0; rank < threads; ++rank) {
    group.emplace_back([&, rank] {
      for (Index item = 0; item < items; ++item)
        kernel({rank, threads, &meeting, scratch.at(0, item).raw(), values.data()}, item);
    });
  }
}

template <class Kernel>
void act_out(const detail::Plan& plan, const Kernel& kernel) {
  act_out(plan.items, plan.threads, plan.scratch_bytes, kernel);
}

constexpr int acted_trials = 12;
constexpr detail::KernelTraits one_lane{Memory::host, true, 1, 0.5};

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
    act_out(plan, detail::MapKernel<Functor, 1, true>{detail::Layout<3>(plan), {}});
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
    act_out(steps, detail::ScanKernel<Bucket, 1, 0, true>{detail::Layout<5>(steps), {}, 0});
    ASSERT_EQ(out[0].to_vector<float>(), expected.to_vector<float>()) << shape << " axis " << axis;
    ASSERT_EQ(finals[0].to_vector<float>(), finals[1].to_vector<float>()) << shape << " axis " << axis;
  }
}

template <class Reducer>
void act_out_stored(const Executor& /*executor*/, const detail::ReductionJob& job, const void* /*functor*/) {
  act_out(job, detail::ReduceKernel<detail::StoredTerms<float>, Reducer>(job, {job.table, job.operands[0]}));
}

void act_out_computed(const Executor& /*executor*/, const detail::ReductionJob& job,
                      const void* /*functor*/) {
  using Map = detail::MapKernel<SumAndCount, 1, true>;
  act_out(job,
          detail::ReduceKernel<Map, detail::FloatSum<float, 1, false>, detail::IntegerSum<std::int8_t, 1>>(
              job, {detail::Layout<3>(job), {}}));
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
    const detail::Arguments read{in, SumAndCount::Inputs::dtypes};
    detail::run_reduction(
        host, Reduction::argmax,
        {one_lane, read, read.dtypes, nullptr, act_out_stored<detail::Extreme<float, 1, true>>},
        {&indices, 1}, options);
    ASSERT_EQ(indices.to_vector<Index>(), argmax(host, in[0], options).to_vector<Index>());

    const Arrays sums{Array::empty(DType::float32, indices.shape()),
                      Array::empty(DType::int64, indices.shape())};
    detail::run_reduction(host, Reduction::sum,
                          {one_lane, read, SumAndCount::Outputs::dtypes, &read, act_out_computed}, sums,
                          options);
    ASSERT_EQ(sums[0].to_vector<float>(), sum(host, in[0], options).to_vector<float>());
    ASSERT_EQ(sums[1].to_vector<Index>(), sum(host, in[0].as(DType::boolean), options).to_vector<Index>());
  }
}

}  // namespace hotloop::testing::patterns
#endif
