#include <algorithm>
#include <set>

#include "formula_arguments.hpp"

namespace hotloop::app {
namespace {

struct MapArguments {
  FormulaText formula;
  std::vector<std::string> inputs;
  std::optional<Index> accumulate;
  io::TableOptions table;
};

// Where each parameter's values come from.
struct MapInputs {
  formula::Arrays values;  // a number, or for a file an empty array of its type
  std::vector<io::ArrayFile> files;
  std::vector<std::size_t> parameter_of_file;

  void add(std::size_t parameter, io::ArrayFile file) {
    if (file.rank() == 0) {
      values[parameter] = file.read();
      return;
    }
    values[parameter] = Array::empty(file.dtype(), {0});
    files.push_back(std::move(file));
    parameter_of_file.push_back(parameter);
  }

  [[nodiscard]] formula::Arrays with(std::span<const Array> blocks) const {
    formula::Arrays all = values;
    for (std::size_t i = 0; i < blocks.size(); ++i) all[parameter_of_file[i]] = blocks[i];
    return all;
  }

  // The parameters that are still open are columns of the table, or, if it is one, all of the .npy file.
  void add_rest(const formula::Function& function, const std::string& path, const io::TableOptions& table) {
    std::vector<std::size_t> open;
    io::ArrayOptions options{.table = table};
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i]) continue;
      open.push_back(i);
      options.columns.push_back(function.parameters()[i]);
    }
    require(!open.empty(), path, " is not needed: every parameter has a value already");
    if (io::has_extension(path, ".npy")) {
      require(open.size() == 1, "say which parameter ", path, " is for, as in ", options.columns[0], "=",
              path);
      return add(open[0], io::ArrayFile(path));
    }
    options.table.known_names = options.columns;
    const Array columns = io::read_array(path, options);
    for (Index i = 0; i < std::ssize(open); ++i) {
      add(open[i], io::ArrayFile(open.size() == 1 ? columns : columns.at(1, i), path));
    }
  }
};

MapInputs open_map_inputs(const formula::Function& function, const MapArguments& arguments) {
  MapInputs inputs{formula::Arrays(function.parameters().size()), {}, {}};
  std::vector<Assignment> assignments;
  std::vector<std::string> unnamed;
  const auto is_file = [](const std::string& input) { return !number_in(input.substr(input.find('=') + 1)); };
  io::TableOptions table = arguments.table;
  table.is_paired = std::ranges::count_if(arguments.inputs, is_file) > 1;
  for (const std::string& argument : arguments.inputs) {
    const auto assignment = parse_assignment(function, argument, assignments);
    if (!assignment) {
      unnamed.push_back(argument);
      continue;
    }
    const auto& [parameter, value] = assignments.emplace_back(*assignment);
    inputs.values[parameter] = number_in(value);
    if (!inputs.values[parameter]) inputs.add(parameter, open_values(value, table));
  }
  require(unnamed.size() <= 1, "there are ", unnamed.size(), " files without a name; write NAME=FILE");
  if (!unnamed.empty()) inputs.add_rest(function, unnamed[0], table);
  for (std::size_t i = 0; i < inputs.values.size(); ++i) {
    const std::string& name = function.parameters()[i];
    require(static_cast<bool>(inputs.values[i]), "the formula needs ", name, "; give ", name, "=NUMBER or ",
            name, "=FILE");
  }
  return inputs;
}

// This rank's boxes for a running sum. Those with the same cells follow each other along the axis, so that
// the totals of only one box are ever kept.
std::vector<io::Box> own_series(const Shape& shape, Index elements, io::Order order, int axis) {
  std::vector<io::Box> boxes;
  for (const io::Box& region : own_boxes(shape, shape.product(), order, {axis})) {
    std::ranges::copy(io::cut_into_boxes(region, elements, order), std::back_inserter(boxes));
  }
  std::ranges::stable_sort(boxes, [&](const io::Box& a, const io::Box& b) {
    return std::ranges::lexicographical_compare(a.without_axis(axis).start, b.without_axis(axis).start);
  });
  return boxes;
}

// This rank's boxes for files in both memory orders: they are long in the first axis as well as in the last.
std::vector<io::Box> own_square_boxes(const Shape& shape, Index elements) {
  constexpr Index side = 1024;
  std::vector<io::Box> boxes;
  for (Index first = 0; first < shape[0];) {
    const Index end =
        std::min(first + std::max(side, elements / std::max<Index>(shape.product() / shape[0], 1)), shape[0]);
    std::ranges::copy(
        io::cut_into_boxes(io::Box::whole(shape).with_range(0, first, end), elements, io::Order::c, {0}),
        std::back_inserter(boxes));
    first = end;
  }
  return share_of(boxes);
}

io::Box part_before_broadcast(const io::ArrayFile& file, const io::Box& box) {
  return box.before_broadcast(file.shape());
}

// A formula and its files, from which the results go to an output block by block.
class MapJob {
 public:
  MapJob(const MapArguments& arguments, const Context& context)
      : executor_(context.executor()),
        function_(arguments.formula.function(context)),
        inputs_(open_map_inputs(function_, arguments)) {
    dtypes_ = formula::results_of(function_, inputs_.values).dtypes;
    if (arguments.accumulate) std::ranges::replace(dtypes_, DType::boolean, DType::int64);
    element_bytes_ = size_of(common_dtype(dtypes_)) * std::ssize(dtypes_);
    for (const io::ArrayFile& file : inputs_.files) shape_ = broadcast_shapes(shape_, file.shape());
    std::set<io::Order> orders;
    for (io::ArrayFile& file : inputs_.files) {
      if (file.shape() != shape_) continue;
      file.expect_one_pass();
      orders.insert(file.order());
      element_bytes_ += size_of(file.dtype());
    }
    note_missing_cells(context);
    // Text must come in the order of its rows.
    if (!io::has_extension(context.output, ".npy") || shape_.size() < 2) orders.clear();
    if (orders.size() == 1) order_ = *orders.begin();
    has_both_orders_ = orders.size() == 2;
  }

  [[nodiscard]] FormulaOutput open_output(const Context& context) const {
    const auto names = shape_.size() == 1 ? result_names(dtypes_.size()) : std::vector<std::string>();
    return {context,
            common_dtype(dtypes_),
            shape_,
            std::ssize(dtypes_),
            {.order = order_, .column_names = names}};
  }

  void map(FormulaOutput& output) {
    const auto use = [&](const io::Box& box, std::span<const Array> blocks) {
      output.fill(box, [&](const formula::Arrays& results) {
        formula::map(executor_, function_, inputs_.with(blocks), results, {box.start});
      });
    };
    const Index elements = io::block_bytes / element_bytes_;
    if (has_both_orders_)
      return io::for_each_block(inputs_.files, own_square_boxes(shape_, elements), part_before_broadcast,
                                use);
    constexpr Index fewest_boxes_a_thread = 8;
    const std::vector<io::Box> small = own_boxes(shape_, io::thread_block_bytes / element_bytes_, order_);
    if (executor_.is_device() || !output.takes_threads() ||
        std::ranges::any_of(inputs_.files, &io::ArrayFile::is_pipe) ||
        std::ssize(small) < fewest_boxes_a_thread * executor_.concurrency()) {
      return io::for_each_block(inputs_.files, own_boxes(shape_, elements, order_), part_before_broadcast,
                                use);
    }
    io::for_each_block_by_threads(inputs_.files, small, part_before_broadcast, use);
  }

  void accumulate(FormulaOutput& output, Index given_axis) {
    const int axis = normalize_axis(given_axis, shape_.size());
    formula::Arrays totals;
    const auto use = [&](const io::Box& box, std::span<const Array> blocks) {
      output.fill(box, [&](const formula::Arrays& results) {
        const bool goes_on = box.start[axis] + box.extents[axis] < shape_[axis];
        const formula::Arrays before = std::exchange(totals, {});
        formula::accumulate(executor_, function_, inputs_.with(blocks), results,
                            {axis, box.start, before, goes_on ? &totals : nullptr});
        executor_.fence();
      });
    };
    io::for_each_block(inputs_.files, own_series(shape_, 2 * io::block_bytes / element_bytes_, order_, axis),
                       part_before_broadcast, use);
  }

 private:
  void note_missing_cells(const Context& context) {
    Index missing = 0;
    for (io::ArrayFile& file : inputs_.files) missing += file.is_loaded() ? count_missing(file.read()) : 0;
    if (missing > 0) {
      context.note(concat(missing, " cells are missing and count as NaN, which maximum and minimum keep, ",
                          "but max, min and comparisons can turn into a number"));
    }
  }

  Executor executor_;
  formula::Function function_;
  MapInputs inputs_;
  std::vector<DType> dtypes_;
  Index element_bytes_ = 0;  // in all the files that are as large as the result
  Shape shape_;
  io::Order order_ = io::Order::c;
  bool has_both_orders_ = false;
};

void run_map(const MapArguments& arguments, const Context& context) {
  MapJob job(arguments, context);
  FormulaOutput output = job.open_output(context);
  arguments.accumulate ? job.accumulate(output, *arguments.accumulate) : job.map(output);
  output.finish({{"formula", arguments.formula.text}});
}

Action define_map(Command& command) {
  const auto arguments = std::make_shared<MapArguments>();
  arguments->formula.define(command, "maximum(0, t - base)");
  command
      .argument("INPUT", arguments->inputs,
                "NAME=NUMBER, NAME=FILE or NAME=FILE:COLUMN, or a table whose columns have the other names")
      .required(false);
  command.option("--accumulate", arguments->accumulate, "Give the running sum along this axis")
      .value_name("AXIS");
  command.table_options(arguments->table);
  command.output("Write the result to this .npy, .csv or .json file", {".npy"});
  command.example("hotloop map 'maximum(0, (tmin + tmax) / 2 - base)' weather.csv base=10");
  command.example("hotloop map 'maximum(0, 1/z/(1+exp(-x*(t-y))))' t=tmean.npy x=0.3 y=17 z=50 -o rate.npy");
  return without_carets([arguments](const Context& context) { run_map(*arguments, context); });
}

const Registration map_registration("map", "Compute a formula for each element of arrays or row of a table",
                                    define_map);

}  // namespace
}  // namespace hotloop::app
