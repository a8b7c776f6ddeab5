#include "hotloop/neat/neat.hpp"

#include <algorithm>
#include <bit>

#include "hotloop/core/progress.hpp"
#include "hotloop/kokkos_ext/staging.hpp"
#include "hotloop/neat/detail/job.hpp"

namespace hotloop::neat {
namespace {

using detail::check_result, detail::is_for_classes, detail::Rows, detail::span_rows;

static_assert(LossSum::part_rows == span_rows);

/// Gives an array the axes (lanes, steps, columns). It must start with the `leading` axes of the inputs.
Array with_three_axes(const Shape& leading, const Array& array, const char* name, bool recurrent) {
  Array columns = array.rank() == leading.size() ? array.with_new_axis(array.rank()) : array;
  require(columns.rank() == leading.size() + 1 &&
              std::equal(leading.begin(), leading.end(), columns.shape().begin()),
          name, " have the shape ", array.shape(), "; expected ", leading,
          " to match the inputs, or that and columns");
  return columns.rank() == 3 ? columns : columns.with_new_axis(recurrent ? 0 : 1);
}

Shape leading_axes(const Array& inputs) {
  Shape leading = inputs.shape();
  if (leading.size() > 1) leading.erase(leading.size() - 1);
  return leading;
}

/// Checks the inputs against the population, and gives them three axes.
Rows arrange(const Population& population, const Array& inputs) {
  const bool recurrent = population.recurrent();
  const Index columns = population.inputs();
  require(inputs.rank() == 2 || (inputs.rank() == 1 && columns == 1) || (inputs.rank() == 3 && recurrent),
          "inputs have the shape ", inputs.shape(), "; expected (rows, ", columns, ")",
          recurrent ? concat(" or (sequences, steps, ", columns, ")") : "");
  Rows rows{.inputs = with_three_axes(leading_axes(inputs), inputs, "inputs", recurrent),
            .recurrent = recurrent};
  require(rows.inputs.extent(2) == columns, "inputs have ", rows.inputs.extent(2), " columns, but ",
          network_label(0, population.networks().front().name), " has ", columns, " input_keys");
  return rows;
}

Rows arrange(const Population& population, const Array& inputs, const Array& targets, const Array& weights,
             Loss loss) {
  Rows rows = arrange(population, inputs);
  require(static_cast<bool>(targets), "a loss needs targets");
  rows.targets = with_three_axes(leading_axes(inputs), targets, "targets", rows.recurrent);
  const Index columns = rows.targets.extent(2);
  require(columns == population.outputs() || (is_for_classes(loss) && columns == 1), "targets have ", columns,
          " columns, but ", network_label(0, population.networks().front().name), " has ",
          population.outputs(), " output_keys");
  if (weights) {
    rows.weights = with_three_axes(leading_axes(inputs), weights, "weights", rows.recurrent);
    require(rows.weights.extent(2) == 1, "weights have the shape ", weights.shape(), "; expected one a row");
  }
  return rows;
}

/// As many rows as are staged at a time, if each takes `extra_columns` beside its inputs.
Index rows_per_piece(const Rows& rows, Memory memory, Index extra_columns) {
  const Index bytes = hotloop::detail::piece_bytes(memory);
  const Index row_bytes = (rows.inputs.extent(2) + extra_columns) * size_of(rows.precision());
  return rows.recurrent ? span_rows : std::max<Index>(bytes / row_bytes / span_rows, 1) * span_rows;
}

/// Consecutive parts of `length` rows.
std::vector<Rows> split(const Rows& rows, Index length) {
  std::vector<Rows> parts;
  for (Index begin = 0; begin < rows.count() && rows.inputs.extent(0) > 0; begin += length) {
    Rows& part = parts.emplace_back(rows);
    part.first_row += begin;
    for (Array* array : {&part.inputs, &part.targets, &part.weights}) {
      if (*array) *array = array->slice(rows.axis(), begin, std::min(begin + length, rows.count()));
    }
  }
  return parts;
}

std::vector<Rows> parts_for_loss(const Executor& executor, const Population& population, const Rows& rows) {
  if (!rows.recurrent) return split(rows, rows_per_piece(rows, executor.memory(), population.outputs() + 1));
  return split(rows, LossSum::part_steps(population, rows.first_sequence + rows.inputs.extent(0)));
}

struct StagedPiece {
  Rows rows;  ///< In the executor's memory.
  hotloop::detail::Staging staging{};
  detail::RecordLayout layout{};
  Array sums{};
};

}  // namespace

/// A population in an executor's memory, with its recurrent state, while rows pass through it.
struct detail::Evaluation {
  Executor executor;
  Population population;
  Options options;
  Job job{};
  void (*launch)(const Executor&, const Job&) = nullptr;
  DType precision_of_rows = DType::float64;

  Evaluation(Executor where, Population networks, Options given)
      : executor(std::move(where)), population(std::move(networks)), options(std::move(given)) {
    check_options(population.program(), options);
  }

  /// The first rows decide the precision and the number of sequences.
  void prepare(DType precision, Index lanes) {
    const Program& program = population.program();
    launch = kernels_for(program, options, precision).evaluate;
    const Binary& binary = program.binary(precision);
    job = {&program, &binary, binary_in(binary, executor.memory()), options.loss};
    precision_of_rows = precision;
    if (program.recurrent) job.state = Array::zeros(precision, {program.nodes, lanes}, executor.memory());
    if (!options.state) return;
    check_state(options.state, job.state.shape());
    job.state.assign(options.state);
  }

  /// Writes `outputs`, or without them returns the sums of the losses. Job has the shapes of both.
  Array run(const PackedRows& rows, const Array& outputs = {}) {
    if (launch == nullptr) prepare(rows.records.dtype(), rows.layout.lanes);
    require(rows.records.dtype() == precision_of_rows, "these rows are ", rows.records.dtype(),
            ", but earlier ones ", precision_of_rows);
    require(!job.state || job.state.extent(1) == rows.layout.lanes, "the number of sequences has changed");
    Job now = job;
    now.rows = rows;
    now.outputs = outputs;
    if (!outputs)
      now.sums =
          Array::empty(DType::float64, {rows.layout.spans(), population.size() + 1}, executor.memory());
    launch(executor, now);
    return now.sums;
  }

  /// Runs the parts as a pipeline, into `outputs` if there are any, and calls collect(piece) in their order.
  template <class Collect>
  void run_all(const std::vector<Rows>& parts, const Array& outputs, const Collect& collect) {
    const auto stage = [&, part = parts.begin()]() mutable -> std::optional<StagedPiece> {
      if (part == parts.end()) return {};
      StagedPiece piece{*part++};
      for (Array* array : {&piece.rows.inputs, &piece.rows.targets, &piece.rows.weights})
        *array = piece.staging.input(*array, array->dtype(), executor.memory());
      return piece;
    };
    Task task("neat", std::ssize(parts));
    const auto pack_and_run = [&](StagedPiece& piece) {
      const Rows rows = std::exchange(piece.rows, {});
      const PackedRows packed =
          pack(executor, rows, outputs ? 0 : static_cast<int>(population.outputs()), options.loss);
      Array share = outputs;
      if (outputs) {
        share = outputs.slice(1 + rows.axis(), rows.first_row, rows.first_row + rows.count());
        share = std::ranges::min(share.strides()) < 0
                    ? piece.staging.dense_output(share, rows.precision(), executor.memory())
                    : piece.staging.output(share, rows.precision(), executor.memory());
      }
      piece.layout = packed.layout;
      piece.sums = run(packed, share);
      task.advance();
    };
    hotloop::detail::run_pipeline(executor, stage, pack_and_run, collect);
  }

  /// Until this is called, a failed or cancelled call leaves the caller's state as it was.
  void save_state() const {
    if (options.state && job.state) options.state.assign(job.state);
  }
};

Shape output_shape(const Population& population, const Array& inputs) {
  const Rows rows = arrange(population, inputs);
  Shape shape{population.size(), rows.count(), population.outputs()};
  if (inputs.rank() == 3) shape.insert(1, inputs.extent(0));
  return shape;
}

void activate(const Executor& executor, const Population& population, const Array& inputs,
              const Array& outputs, const Options& options) {
  const CallScope call(executor, "hotloop::neat::activate");
  check_result(outputs, output_shape(population, inputs), "outputs");
  const Rows rows = arrange(population, outputs.may_overlap(inputs) ? inputs.copy() : inputs);
  const Array results = outputs.rank() == 4 ? outputs : outputs.with_new_axis(rows.recurrent ? 1 : 2);
  const bool copied_back = outputs.memory() != executor.memory() || outputs.dtype() != rows.precision();
  const Index extra_columns = 1 + (copied_back ? population.size() * population.outputs() : 0);
  const auto parts = split(rows, rows_per_piece(rows, executor.memory(), extra_columns));

  detail::Evaluation evaluation(executor, population, options);
  evaluation.run_all(parts, results, [](const StagedPiece& /*piece*/) {});
  evaluation.save_state();
}

void loss(const Executor& executor, const Population& population, const Array& inputs, const Array& targets,
          const Array& losses, const Options& options) {
  const CallScope call(executor, "hotloop::neat::loss");
  check_result(losses, {population.size()}, "losses");
  LossSum sum(executor, population, options);
  sum.add(inputs, targets, options.weights);
  losses.assign(sum.finish());
}

Dataset::Dataset(const Executor& executor, const Population& like, const Array& inputs, const Array& targets,
                 const Options& options)
    : loss_(options.loss) {
  const CallScope call(executor, "hotloop::neat::Dataset");
  auto parts = std::make_shared<std::vector<detail::PackedRows>>();
  const Rows rows = arrange(like, inputs, targets, options.weights, loss_);
  for (const Rows& part : parts_for_loss(executor, like, rows)) {
    parts->push_back(pack(executor, part, static_cast<int>(like.outputs()), loss_));
  }
  parts_ = std::move(parts);
}

void loss(const Executor& executor, const Population& population, const Dataset& data, const Array& losses,
          const Options& options) {
  const CallScope call(executor, "hotloop::neat::loss");
  check_result(losses, {population.size()}, "losses");
  LossSum sum(executor, population, {.loss = data.loss_, .state = options.state, .custom = options.custom});
  sum.add(data);
  losses.assign(sum.finish());
}

LossSum::LossSum(const Executor& executor, const Population& population, const Options& options, Index first)
    : evaluation_(std::make_shared<detail::Evaluation>(executor, population, options)),
      first_(first),
      next_row_(population.recurrent() ? 0 : first) {
  const Index grain = population.recurrent() ? share_sequences : share_rows;
  require(first % grain == 0, "a share starts at ", first, "; expected a multiple of ", grain);
}

Index LossSum::part_steps(const Population& population, Index sequences) {
  constexpr Index most_values = Index{1} << 22;
  const Index per_step =
      std::clamp<Index>(sequences, 1, share_sequences) * (population.inputs() + population.outputs() + 1);
  const auto steps = static_cast<std::uint64_t>(std::clamp<Index>(most_values / per_step, 1, part_rows));
  return static_cast<Index>(std::bit_floor(steps));
}

void LossSum::add(const Array& inputs, const Array& targets, const Array& weights) {
  const CallScope call(evaluation_->executor, "hotloop::neat::LossSum::add");
  const Population& population = evaluation_->population;
  Rows rows = arrange(population, inputs, targets, weights, evaluation_->options.loss);
  rows.first_row = next_row_;
  rows.first_sequence = rows.recurrent ? first_ : 0;
  evaluation_->run_all(
      parts_for_loss(evaluation_->executor, population, rows), {},
      [&](const StagedPiece& piece) { add_spans(piece.layout, piece.sums.to(Memory::host)); });
}

void LossSum::add(const Dataset& data) {
  const CallScope call(evaluation_->executor, "hotloop::neat::LossSum::add");
  const Population& population = evaluation_->population;
  require(data.loss_ == evaluation_->options.loss, "the dataset was made for another loss");
  Task task("neat", std::ssize(*data.parts_));
  for (const detail::PackedRows& packed : *data.parts_) {
    const detail::RecordLayout& layout = packed.layout;
    require(layout.inputs == population.inputs() && layout.targets == population.outputs() &&
                layout.recurrent == population.recurrent(),
            "the dataset was made for ", layout.recurrent ? "recurrent" : "feed-forward", " networks with ",
            layout.inputs, " inputs and ", layout.targets, " outputs; these differ");
    require(packed.records.memory() == evaluation_->executor.memory(),
            "the dataset was made for another device");
    add_spans(layout, evaluation_->run(packed).to(Memory::host));
    task.advance();
  }
}

// The order of the additions is fixed, whatever the parts and processes: the spans of each share of the rows
// are added in order here, and the shares in means().
void LossSum::add_spans(const detail::RecordLayout& layout, const Array& spans) {
  const Index grain =
      layout.recurrent ? part_steps(evaluation_->population, first_ + layout.lanes) : part_rows;
  require(next_row_ % grain == 0, "rows follow a part that is not a multiple of ", grain, " rows");
  const Index columns = spans.extent(1);
  const double* span = spans.data<const double>();
  for (Index i = 0; i < spans.extent(0); ++i, span += columns) {
    const Index share = layout.recurrent ? i * layout.width / share_sequences
                                         : (next_row_ - first_ + i * part_rows) / share_rows;
    sums_.resize(std::max(std::ssize(sums_), (share + 1) * columns));
    double* const sums = &sums_[share * columns];
    std::transform(span, span + columns, sums, sums, std::plus());
  }
  next_row_ += layout.rows();
}

std::vector<double> LossSum::means(std::span<const double> partial_sums, Index networks) {
  std::vector<double> totals(networks + 1);
  for (std::size_t i = 0; i < partial_sums.size(); ++i) totals[i % totals.size()] += partial_sums[i];
  const double weight = totals.back();
  require(weight > 0, "a loss needs at least one row", partial_sums.empty() ? "" : " with a weight above 0");
  totals.pop_back();
  for (double& total : totals) total /= weight;
  return totals;
}

std::vector<double> LossSum::finish() const {
  const CallScope call(evaluation_->executor, "hotloop::neat::LossSum::finish");
  auto losses = means(sums_, evaluation_->population.size());
  evaluation_->save_state();
  return losses;
}

}  // namespace hotloop::neat
