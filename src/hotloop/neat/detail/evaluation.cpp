#include "hotloop/neat/detail/evaluation.hpp"

#include <algorithm>

#include "hotloop/core/progress.hpp"
#include "hotloop/kokkos_ext/staging.hpp"

namespace hotloop::neat::detail {
namespace {

template <class T>
Array bytes_in(Memory memory, const std::vector<T>& values) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
  return Array(bytes, {std::ssize(values) * Index{sizeof(T)}}).to(memory);
}

/// Targets or weights for inputs with the `leading` axes, as (lanes, steps, columns).
Array beside(const Shape& leading, const Array& array, const char* name, bool recurrent) {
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

}  // namespace

Rows arrange(const Population& population, const Array& inputs) {
  const bool recurrent = population.recurrent();
  const Index columns = population.inputs();
  require(inputs.rank() == 2 || (inputs.rank() == 1 && columns == 1) || (inputs.rank() == 3 && recurrent),
          "inputs have the shape ", inputs.shape(), "; expected (rows, ", columns, ")",
          recurrent ? concat(" or (sequences, steps, ", columns, ")") : "");
  Rows rows{.inputs = beside(leading_axes(inputs), inputs, "inputs", recurrent), .recurrent = recurrent};
  require(rows.inputs.extent(2) == columns, "inputs have ", rows.inputs.extent(2), " columns, but ",
          network_label(0, population.networks().front().name), " has ", columns, " input_keys");
  return rows;
}

Rows arrange(const Population& population, const Array& inputs, const Array& targets, const Array& weights,
             Loss loss) {
  Rows rows = arrange(population, inputs);
  require(static_cast<bool>(targets), "a loss needs targets");
  rows.targets = beside(leading_axes(inputs), targets, "targets", rows.recurrent);
  const Index columns = rows.targets.extent(2);
  const bool classes = loss == Loss::cross_entropy || loss == Loss::accuracy;
  require(columns == population.outputs() || (classes && columns == 1), "targets have ", columns,
          " columns, but ", network_label(0, population.networks().front().name), " has ",
          population.outputs(), " output_keys");
  if (weights) {
    rows.weights = beside(leading_axes(inputs), weights, "weights", rows.recurrent);
    require(rows.weights.extent(2) == 1, "weights have the shape ", weights.shape(), "; expected one a row");
  }
  return rows;
}

Index rows_per_piece(const Rows& rows, Memory memory, Index extra_columns) {
  const Index bytes = hotloop::detail::piece_bytes(memory);
  const Index row_bytes = (rows.inputs.extent(2) + extra_columns) * size_of(rows.precision());
  return rows.recurrent ? span_rows : std::max<Index>(bytes / row_bytes / span_rows, 1) * span_rows;
}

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

Evaluation::Evaluation(Executor executor, Population population, Options options)
    : executor_(std::move(executor)), population_(std::move(population)), options_(std::move(options)) {
  const int needed = population_.program().custom_activations;
  require(needed <= options_.custom.activations, "the networks use custom activation ", needed - 1,
          ", but the options bring ", options_.custom.activations);
  require(options_.loss != Loss::custom || options_.custom.has_loss, "the options bring no custom loss");
  require(!options_.state || population_.recurrent(), "feed-forward networks have no state");
  require(!options_.state || (options_.state.writable() && is_floating(options_.state.dtype())),
          "the state must be a writable array of floats");
}

void Evaluation::prepare(const Piece& piece) {
  const Program& program = population_.program();
  const Memory memory = executor_.memory();
  const DType precision = precision_ = piece.records.dtype();
  const bool custom = program.custom_activations > 0 || options_.loss == Loss::custom;
  const CustomKernel kernel = custom ? options_.custom : built_in_kernel();
  launch_ = precision == DType::float32 ? kernel.in_float : kernel.in_double;
  require(launch_ != nullptr, "the custom functions were not compiled for ", precision);

  routines_ = program.routines;
  std::ranges::stable_sort(routines_, {}, &Routine::slots);
  job_.routines = routines_;
  job_.routine_bytes = bytes_in(memory, routines_);
  job_.output_slots = Array(program.output_slots.data(), {population_.size(), program.outputs}).to(memory);
  visit_precision(precision, [&]<class T>(T) {
    job_.step_bytes = bytes_in(memory, program.code<T>().steps);
    job_.link_bytes = bytes_in(memory, program.code<T>().links);
    if (!program.recurrent || piece.tiling.lanes > 1) return;
    const Bundles<T>& bundles = program.code<T>().bundles;
    job_.first_bundle_bytes = bytes_in(memory, bundles.first);
    job_.bundle_bytes = bytes_in(memory, bundles.list);
    job_.bundle_row_bytes = bytes_in(memory, bundles.rows);
  });
  constexpr Index links_per_node = 8;  // What an activation costs.
  job_.cost = population_.links() + links_per_node * population_.nodes();
  job_.loss = options_.loss;

  if (!program.recurrent) return;
  job_.state = Array::zeros(precision, {population_.nodes(), piece.tiling.lanes}, memory);
  if (!options_.state) return;
  require(options_.state.shape() == job_.state.shape(), "the state has the shape ", options_.state.shape(),
          "; expected ", job_.state.shape(), ", which is (nodes, sequences)");
  job_.state.assign(options_.state);
}

void Evaluation::run(const Piece& piece, const Array& outputs, const Array& sums) {
  if (launch_ == nullptr) prepare(piece);
  require(piece.records.dtype() == precision_, "these rows are ", piece.records.dtype(),
          ", but earlier ones ", precision_);
  require(!job_.state || job_.state.extent(1) == piece.tiling.lanes, "the number of sequences has changed");
  Job job = job_;
  job.piece = piece;
  job.outputs = outputs;
  job.sums = sums;
  launch_(executor_, job);
}

struct Evaluation::Turn {
  hotloop::detail::Staging staging{};
  Rows rows{};  ///< In the executor's memory.
  Tiling tiling{};
  Array sums{};
};

template <class Launch, class Collect>
void Evaluation::run_parts(std::span<const Rows> parts, const Launch& launch, const Collect& collect) {
  const auto next_turn = [&, part = parts.begin()]() mutable -> std::optional<Turn> {
    if (part == parts.end()) return {};
    Turn turn{.rows = *part++};
    for (Array* array : {&turn.rows.inputs, &turn.rows.targets, &turn.rows.weights})
      *array = turn.staging.input(*array, array->dtype(), executor_.memory());
    return turn;
  };
  Task task("neat", std::ssize(parts));
  const auto pack_and_launch = [&](Turn& turn) {
    const Rows rows = std::exchange(turn.rows, {});
    const int targets = rows.targets ? static_cast<int>(population_.outputs()) : 0;
    const Piece piece = pack(executor_, rows, targets, options_.loss);
    turn.staging.keep(piece.records);
    turn.staging.keep(piece.largest_inputs);
    launch(rows, piece, turn);
    task.advance();
  };
  hotloop::detail::run_pipeline(executor_, next_turn, pack_and_launch, collect);
}

void Evaluation::activate(std::span<const Rows> parts, const Array& outputs) {
  const auto launch = [&](const Rows& rows, const Piece& piece, Turn& turn) {
    const Array share = outputs.slice(1 + rows.axis(), rows.first_row, rows.first_row + rows.count());
    run(piece,
        std::ranges::min(share.strides()) < 0
            ? turn.staging.dense_output(share, rows.precision(), executor_.memory())
            : turn.staging.output(share, rows.precision(), executor_.memory()),
        {});
  };
  run_parts(parts, launch, [](const Turn& /*turn*/) {});
}

void Evaluation::launch_sums(const Piece& piece, Turn& turn) {
  turn.tiling = piece.tiling;
  turn.sums = Array::empty(DType::float64, {piece.tiling.spans(), population_.size() + 1});
  run(piece, {}, turn.staging.output(turn.sums, DType::float64, executor_.memory()));
}

void Evaluation::sum_losses(std::span<const Rows> parts, const TakeSums& take) {
  run_parts(
      parts, [&](const Rows& /*rows*/, const Piece& piece, Turn& turn) { launch_sums(piece, turn); },
      [&](const Turn& turn) { take(turn.tiling, turn.sums); });
}

void Evaluation::sum_losses(const Piece& piece, const TakeSums& take) {
  Turn turn;
  launch_sums(piece, turn);
  executor_.fence();
  turn.staging.deliver();
  take(turn.tiling, turn.sums);
}

void Evaluation::save_state() const {
  if (options_.state && job_.state) options_.state.assign(job_.state);
}

}  // namespace hotloop::neat::detail
