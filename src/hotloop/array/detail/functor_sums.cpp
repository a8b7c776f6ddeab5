#include "hotloop/array/detail/functor_sums.hpp"

#include "hotloop/array/detail/pieces.hpp"
#include "hotloop/array/running_reduction.hpp"

namespace hotloop::detail {
namespace {

struct SumsTurn {
  Piece piece;
  Staging staging{};
  Arrays inputs{};
  std::unique_ptr<ReductionJob> job{};
};

}  // namespace

void sum_functor(const Executor& executor, const KernelTraits& traits, const SumsKernel& kernel,
                 const Arguments& inputs, std::span<const DType> terms, std::span<const Array> outputs,
                 const ReductionOptions& options) {
  const Shape whole = common_shape(inputs.arrays);
  const auto piece_at = [&](Index begin) { return Piece(traits.memory, whole, begin, {inputs}, {}); };
  if (piece_at(0).is_whole()) {
    ReductionJob job(traits, inputs, terms, outputs, options);
    if (job.plan.items > 0) kernel.launch(kernel.launcher, job);
    return job.finish(executor);
  }

  check_outputs(outputs, reduced_shape(whole, options));
  const ReductionOptions unordered{options.axes, options.keep_dims};
  std::vector<RunningReduction> sums;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (outputs[i]) sums.emplace_back(Reduction::sum, terms[i], whole, unordered);
  }
  const auto prepare = [&, begin = Index{0}, more = true]() mutable -> std::optional<SumsTurn> {
    if (!more) return {};
    SumsTurn turn{piece_at(begin)};
    turn.inputs = admit_inputs(turn.staging, traits.memory, turn.piece.of(inputs.arrays), inputs.dtypes);
    begin = turn.piece.next();
    more = begin != 0;
    return turn;
  };
  const auto launch = [&](SumsTurn& turn) {
    const Arrays read = std::exchange(turn.inputs, {});
    turn.job = std::make_unique<ReductionJob>(traits, Arguments{read, inputs.dtypes}, terms, outputs,
                                              unordered, &turn.piece);
    kernel.launch(kernel.launcher, *turn.job);
  };
  run_pipeline(executor, prepare, launch, [&](const SumsTurn& turn) {
    turn.job->finish(executor);
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i].add_partials(executor, *turn.job, i, turn.piece.shape(), turn.piece.origin());
  });

  auto sum = sums.begin();
  for (const Array& output : outputs) {
    if (!output) continue;
    Staging staging;
    const Array result = sum++->result(Executor::host());
    admit_output(staging, Memory::host, output, result.dtype()).assign(result);
    staging.deliver();
  }
}

}  // namespace hotloop::detail
