#include "command.hpp"
#include "hotloop/array/running_reduction.hpp"
#include "shared_writer.hpp"

namespace hotloop::app {
namespace {

struct SumArguments {
  std::string file;
  std::string reduction = "sum";
  std::vector<Index> axes;
  io::ArrayOptions reading{.keep_integers = true};
};

// Reduces a file block by block, and hands over the result in parts, each on one rank.
class FileReduction {
 public:
  using Sink = std::function<void(const io::Box&, const Array&)>;

  // `axes` are sorted.
  FileReduction(Executor executor, Reduction reduction, io::ArrayFile& file, const Shape& axes)
      : executor_(std::move(executor)),
        reduction_(reduction),
        file_(file),
        axes_(axes),
        block_elements_(io::block_bytes / size_of(file.dtype())),
        options_{axes, false, WholeArray{file.shape(), io::strides_in_order(file.shape(), file.order())}} {}

  [[nodiscard]] Shape result_shape() const { return without_axes(io::Box::whole(file_.shape())).extents; }

  void run(const Sink& sink) {
    Index terms = 1;
    for (const Index axis : axes_) terms *= file_.shape()[static_cast<int>(axis)];
    const std::vector<io::Box> boxes = boxes_of_whole_results(terms, block_elements_);
    if (boxes[0].size() <= block_elements_ && (boxes.size() == 1 || has_long_runs(boxes[0]))) {
      io::for_each_block(file_, share_of(boxes), [&](const io::Box& box, const Array& block) {
        sink(without_axes(box), reduce(executor_, reduction_, block, options_));
      });
      return;
    }
    for (const io::Box& region : boxes_of_whole_results(terms, terms * running_totals)) {
      const Array part = reduce_in_pieces(region);
      if (mpi::is_root()) sink(without_axes(region), part);
    }
  }

 private:
  // How many totals may be under way at once, at up to 64 bytes each.
  static constexpr Index running_totals = Index{1} << 18;
  static constexpr Index long_run_bytes = Index{16} << 10;

  [[nodiscard]] std::vector<io::Box> boxes_of_whole_results(Index terms, Index elements) const {
    // A result can be eight times as large as its one term.
    return io::cut_into_boxes(io::Box::whole(file_.shape()),
                              std::min(elements, terms * (io::block_bytes / 8)), file_.order(), axes_);
  }

  [[nodiscard]] bool has_long_runs(const io::Box& box) const {
    return io::run_length(file_.shape(), file_.order(), box) * size_of(file_.dtype()) >= long_run_bytes;
  }

  [[nodiscard]] io::Box without_axes(io::Box box) const {
    for (int i = axes_.size() - 1; i >= 0; --i) box = box.without_axis(static_cast<int>(axes_[i]));
    return box;
  }

  [[nodiscard]] std::vector<io::Box> blocks_of(const io::Box& region) const {
    const Shape grain = sum_grain(executor_, reduction_, file_.dtype(), options_);
    auto boxes = io::cut_at_grain(region, block_elements_, file_.order(), grain);
    if (has_long_runs(boxes[0])) return boxes;
    return io::cut_at_grain(region, 4 * block_elements_, file_.order(), grain);
  }

  Array reduce_in_pieces(const io::Box& region) {
    RunningReduction own(reduction_, file_.dtype(), region.extents, options_);
    const std::vector<io::Box> boxes = blocks_of(region);
    io::for_each_block(file_, share_of(boxes), [&](const io::Box& box, const Array& block) {
      Shape origin = box.start;
      for (int axis = 0; axis < origin.size(); ++axis) origin[axis] -= region.start[axis];
      own.add(executor_, block, origin);
    });
    const std::vector<std::int64_t> state = mpi::is_root() ? std::vector<std::int64_t>() : own.state();
    const Index length = std::ssize(state);
    const std::vector<std::int64_t> states = mpi::gather<std::int64_t>(state);
    std::span<const std::int64_t> rest = states;
    for (const Index next : mpi::gather<Index>({&length, 1})) {
      if (next > 0) own.merge(rest.first(next));
      rest = rest.subspan(next);
    }
    return mpi::is_root() ? own.result(executor_) : Array();
  }

  Executor executor_;
  Reduction reduction_;
  io::ArrayFile& file_;
  Shape axes_;
  Index block_elements_;
  ReductionOptions options_;  // They name the whole array, so that a float sum has its bits in memory.
};

Shape axes_to_reduce(const std::vector<Index>& given, int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    const auto uses =
        std::count_if(given.begin(), given.end(), [&](Index a) { return a == axis || a == axis - rank; });
    require(uses <= 1, "--axis names axis ", axis, " twice");
    if (uses == 1 || given.empty()) axes.push_back(axis);
  }
  for (const Index axis : given) normalize_axis(axis, rank);
  return axes;
}

// NumPy orders complex numbers by their real parts first, which nobody means by a minimum.
io::ComplexNumbers complex_numbers_for(std::string_view reduction) {
  if (reduction == "sum" || reduction == "mean") return io::ComplexNumbers::as_parts;
  return reduction == "nansum" || reduction == "nanmean" ? io::ComplexNumbers::missing_together
                                                         : io::ComplexNumbers::refused;
}

// The whole result, on the root.
Array gathered_result(FileReduction& job, DType dtype) {
  GatheredBlocks parts(dtype);
  job.run([&](const io::Box& box, const Array& part) { parts.add(box, part); });
  return parts.joined(io::Box::whole(job.result_shape()));
}

// A sum or mean of complex numbers is that of their real parts and that of their imaginary parts.
void run_complex_sum(io::ArrayFile& file, Reduction reduction, const std::vector<Index>& given_axes,
                     const Context& context) {
  const bool parts_first = file.order() == io::Order::fortran;
  Shape shape = file.shape();
  shape.erase(parts_first ? 0 : shape.size() - 1);
  Shape axes = axes_to_reduce(given_axes, shape.size());
  for (Index& axis : axes) axis += parts_first ? 1 : 0;
  FileReduction job(context.executor(), reduction, file, axes);
  Array result = gathered_result(job, file.dtype());
  if (!mpi::is_root()) return;
  const int last = result.rank() - 1;
  if (parts_first) result = result.move_axis(0, last);

  io::OrderedJson description{{"shape", io::json_of(shape)},
                              {"dtype", concat("complex", 16 * size_of(file.dtype()))}};
  if (io::has_extension(context.output, ".npy")) {
    io::write_complex_npy(context.output, result);
    context.describe_output(description);
  } else if (context.json) {
    description[name_of(reduction)] = {{"real", io::json_of(result.at(last, 0))},
                                       {"imag", io::json_of(result.at(last, 1))}};
    context.deliver(io::json_text(description));
  } else {
    io::write_array(context.output, result.contiguous().reshape({result.size() / 2, 2}), {"real", "imag"});
  }
}

void run_sum(const SumArguments& arguments, const Context& context) {
  const Reduction reduction = reduction_named(arguments.reduction);
  io::ArrayOptions reading = arguments.reading;
  if (std::ranges::count(arguments.axes, 1) > 0) reading.table.least_columns = 2;
  reading.complex_numbers = complex_numbers_for(arguments.reduction);
  io::ArrayFile file(arguments.file, reading);
  file.expect_one_pass();
  if (file.is_complex()) return run_complex_sum(file, reduction, arguments.axes, context);
  io::OrderedJson description{{"shape", io::json_of(file.shape())}, {"dtype", name_of(file.dtype())}};
  const Shape axes = axes_to_reduce(arguments.axes, file.rank());
  const bool by_column = axes == Shape{0} && file.rank() == 2;
  FileReduction job(context.executor(), reduction, file, axes);
  const DType dtype = result_dtype(reduction, file.dtype());
  const std::vector<std::string>& names = file.column_names();
  if (!names.empty()) description["columns"] = names;
  if (names.size() > 1 && arguments.reading.columns.empty() && arguments.axes.empty() && !context.json) {
    context.note(concat("This is over all ", names.size(),
                        " columns; --column picks one, and --axis 0 keeps them apart."));
  }

  const bool to_npy = io::has_extension(context.output, ".npy");
  if (context.json && !to_npy) {
    const Array result = gathered_result(job, dtype);
    if (mpi::is_root()) description[name_of(reduction)] = io::json_of(result);
    return context.deliver(io::json_text(description));
  }
  // As text, the results of named columns make one row under their names.
  const bool as_row = by_column && !names.empty() && !to_npy;
  SharedWriter writer(context.output, dtype, as_row ? Shape{1, std::ssize(names)} : job.result_shape(),
                      {.order = file.order(), .column_names = as_row ? names : std::vector<std::string>()});
  job.run([&](const io::Box& box, const Array& part) {
    writer.write(as_row ? io::Box{{0, box.start[0]}, {1, box.extents[0]}} : box, part);
    if (part.rank() == 0) description[name_of(reduction)] = io::json_of(part);
  });
  writer.commit();
  context.describe_output(description);
}

Action define_sum(Command& command) {
  const auto arguments = std::make_shared<SumArguments>();
  command.argument("FILE", arguments->file, "A .npy file or a table; - is standard input");
  command
      .option("-c,--column", arguments->reading.columns,
              "A column by name or by number from 1; repeat for more")
      .value_name("NAME");
  command.option("--axis", arguments->axes, "Reduce only these axes, such as 0 or 1,2").split_at(',');
  command
      .option("--op", arguments->reduction,
              "sum, mean, min, max, argmin or argmax; nansum and so on skip NaN")
      .choices({reduction_names.begin(), reduction_names.end()})
      .value_name("NAME");
  command.table_options(arguments->reading.table);
  command.output("Write the result to this .npy, .csv or .json file", {".npy"});
  command.example("hotloop sum weather.csv --column rain --json");
  command.example("hotloop sum grid.npy --op nanmean --axis 0 -o mean.npy");
  return [arguments](const Context& context) { run_sum(*arguments, context); };
}

const Registration sum_registration("sum", "Sum, mean, minimum or maximum of an array or table of any size",
                                    define_sum);

}  // namespace
}  // namespace hotloop::app
