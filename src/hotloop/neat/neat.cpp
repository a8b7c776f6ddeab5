#include "hotloop/neat/neat.hpp"

#include <algorithm>
#include <bit>

#include "hotloop/core/progress.hpp"
#include "hotloop/neat/detail/evaluation.hpp"

namespace hotloop::neat {
namespace {

static_assert(LossSum::part_rows == detail::span_rows);

void check_result(const Array& result, const Shape& shape, const char* name) {
  require(result.shape() == shape, name, " have the shape ", result.shape(), "; expected ", shape);
  require(result.writable() && is_floating(result.dtype()), name, " must be a writable array of floats");
}

std::vector<detail::Rows> parts_for_loss(const Executor& executor, const Population& population,
                                         const detail::Rows& rows) {
  if (!rows.recurrent) return split(rows, rows_per_piece(rows, executor.memory(), population.outputs() + 1));
  return split(rows, LossSum::part_steps(population, rows.first_sequence + rows.inputs.extent(0)));
}

}  // namespace

Shape output_shape(const Population& population, const Array& inputs) {
  const detail::Rows rows = detail::arrange(population, inputs);
  Shape shape{population.size(), rows.count(), population.outputs()};
  if (inputs.rank() == 3) shape.insert(1, inputs.extent(0));
  return shape;
}

void activate(const Executor& executor, const Population& population, const Array& inputs,
              const Array& outputs, const Options& options) {
  check_result(outputs, output_shape(population, inputs), "outputs");
  const detail::Rows rows = detail::arrange(population, outputs.may_overlap(inputs) ? inputs.copy() : inputs);
  const Array results = outputs.rank() == 4 ? outputs : outputs.with_new_axis(rows.recurrent ? 1 : 2);
  const bool copied_back = outputs.memory() != executor.memory() || outputs.dtype() != rows.precision();
  const Index extra_columns = 1 + (copied_back ? population.size() * population.outputs() : 0);
  const auto parts = split(rows, rows_per_piece(rows, executor.memory(), extra_columns));

  detail::Evaluation evaluation(executor, population, options);
  evaluation.activate(parts, results);
  evaluation.save_state();
}

void loss(const Executor& executor, const Population& population, const Array& inputs, const Array& targets,
          const Array& losses, const Options& options) {
  check_result(losses, {population.size()}, "losses");
  LossSum sum(executor, population, options);
  sum.add(inputs, targets, options.weights);
  losses.assign(sum.finish());
}

Dataset::Dataset(const Executor& executor, const Population& like, const Array& inputs, const Array& targets,
                 const Options& options)
    : loss_(options.loss) {
  auto pieces = std::make_shared<std::vector<detail::Piece>>();
  const detail::Rows rows = detail::arrange(like, inputs, targets, options.weights, loss_);
  for (const detail::Rows& part : parts_for_loss(executor, like, rows)) {
    pieces->push_back(pack(executor, part, static_cast<int>(like.outputs()), loss_));
  }
  pieces_ = std::move(pieces);
}

void loss(const Executor& executor, const Population& population, const Dataset& data, const Array& losses,
          const Options& options) {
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
  const Population& population = evaluation_->population();
  detail::Rows rows = detail::arrange(population, inputs, targets, weights, evaluation_->loss());
  rows.first_row = next_row_;
  rows.first_sequence = rows.recurrent ? first_ : 0;
  evaluation_->sum_losses(parts_for_loss(evaluation_->executor(), population, rows),
                          std::bind_front(&LossSum::add_spans, this));
}

void LossSum::add(const Dataset& data) {
  const Population& population = evaluation_->population();
  require(data.loss_ == evaluation_->loss(), "the dataset was made for another loss");
  Task task("neat", std::ssize(*data.pieces_));
  for (const detail::Piece& piece : *data.pieces_) {
    const detail::Tiling& tiling = piece.tiling;
    require(tiling.inputs == population.inputs() && tiling.targets == population.outputs() &&
                tiling.recurrent == population.recurrent(),
            "the dataset was made for ", tiling.recurrent ? "recurrent" : "feed-forward", " networks with ",
            tiling.inputs, " inputs and ", tiling.targets, " outputs; these differ");
    require(piece.records.memory() == evaluation_->executor().memory(),
            "the dataset was made for another device");
    evaluation_->sum_losses(piece, std::bind_front(&LossSum::add_spans, this));
    task.advance();
  }
}

// Spans are added in order into one row of sums for each share, and at the end those rows in order.
void LossSum::add_spans(const detail::Tiling& tiling, const Array& spans) {
  const Index grain =
      tiling.recurrent ? part_steps(evaluation_->population(), first_ + tiling.lanes) : part_rows;
  require(next_row_ % grain == 0, "rows follow a part that is not a multiple of ", grain, " rows");
  const Index columns = spans.extent(1);
  const double* span = spans.data<const double>();
  for (Index i = 0; i < spans.extent(0); ++i, span += columns) {
    const Index share = tiling.recurrent ? i * tiling.width / share_sequences
                                         : (next_row_ - first_ + i * part_rows) / share_rows;
    sums_.resize(std::max(std::ssize(sums_), (share + 1) * columns));
    double* const sums = &sums_[share * columns];
    std::transform(span, span + columns, sums, sums, std::plus());
  }
  next_row_ += tiling.rows();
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
  auto losses = means(sums_, evaluation_->population().size());
  evaluation_->save_state();
  return losses;
}

}  // namespace hotloop::neat
