#include "formula_arguments.hpp"
#include "hotloop/core/progress.hpp"

namespace hotloop::app {
namespace {

struct SweepArguments {
  FormulaText formula;
  std::vector<std::string> parameters;
  io::TableOptions table;
};

constexpr double most_points = 1e14;

// The parameters, and the axes that the lists among them make, in the order of the command line.
struct Grid {
  formula::Arrays values;
  std::vector<std::size_t> parameter_of_axis;
  Shape shape;

  // Each list's part for a box, on its own axis.
  [[nodiscard]] formula::Arrays within(const io::Box& box) const {
    formula::Arrays parts = values;
    for (int axis = 0; axis < shape.size(); ++axis) {
      Array& part = parts[parameter_of_axis[axis]];
      part = part.slice(0, box.start[axis], box.start[axis] + box.extents[axis]);
      for (int later = axis + 1; later < shape.size(); ++later) part = part.with_new_axis(-1);
    }
    return parts;
  }
};

Grid read_grid(const formula::Function& function, const SweepArguments& arguments) {
  const std::vector<std::string>& names = function.parameters();
  Grid grid{formula::Arrays(names.size()), {}, {}};
  std::vector<Assignment> assignments;
  double points = 1;
  for (const std::string& argument : arguments.parameters) {
    const auto assignment = parse_assignment(function, argument, assignments);
    if (!assignment)
      fail(ErrorKind::invalid_argument, "expected NAME=VALUES, but got ", io::quoted_text(argument));
    const auto& [parameter, text] = assignments.emplace_back(*assignment);
    const Array& values = grid.values[parameter] = swept_values(names[parameter], text, arguments.table);
    if (values.rank() == 0) continue;
    grid.parameter_of_axis.push_back(parameter);
    grid.shape.push_back(values.size());
    points *= static_cast<double>(values.size());
  }
  require(points <= most_points, "the grid has ", points, " points; at most ", most_points, " are supported");
  for (std::size_t i = 0; i < names.size(); ++i) {
    require(static_cast<bool>(grid.values[i]), "the formula needs ", names[i], "; give ", names[i],
            "=NUMBER or ", names[i], "=START:STOP:STEP");
  }
  return grid;
}

// The boxes are in C order, so each is a run of rows of a table that has one for every point.
io::Box rows_of(const io::Box& box, const Shape& shape) {
  Index first = 0;
  for (int axis = 0; axis < shape.size(); ++axis) first = first * shape[axis] + box.start[axis];
  return {{first}, {box.size()}};
}

Array column_as_grid(const Array& column, const Shape& shape) {
  Shape strides = contiguous_strides(shape);
  for (Index& stride : strides) stride *= column.stride(0);
  return {column.raw(), column.dtype(), shape, strides, column.memory(), column.owner()};
}

void run_sweep(const SweepArguments& arguments, const Context& context) {
  const formula::Function function = arguments.formula.function(context);
  const Grid grid = read_grid(function, arguments);
  const bool as_table = !context.json && !io::has_extension(context.output, ".npy");
  const std::vector<std::size_t> listed = as_table ? grid.parameter_of_axis : std::vector<std::size_t>();
  std::vector<DType> dtypes = formula::results_of(function, grid.values).dtypes;
  std::vector<std::string> names = result_names(dtypes.size());
  for (auto parameter = listed.rbegin(); parameter != listed.rend(); ++parameter) {
    names.insert(names.begin(), function.parameters()[*parameter]);
    dtypes.push_back(grid.values[*parameter].dtype());
  }

  FormulaOutput output(context, common_dtype(dtypes), as_table ? Shape{grid.shape.product()} : grid.shape,
                       std::ssize(names), {.column_names = names});
  const auto boxes = own_boxes(grid.shape, io::block_bytes / 8 / std::ssize(names), io::Order::c);
  Task task("sweep", std::ssize(boxes));
  for (const io::Box& box : boxes) {
    const formula::Arrays inputs = grid.within(box);
    output.fill(as_table ? rows_of(box, grid.shape) : box, [&](formula::Arrays columns) {
      for (Array& column : columns) column = as_table ? column_as_grid(column, box.extents) : column;
      for (std::size_t i = 0; i < listed.size(); ++i) columns[i].assign(inputs[listed[i]]);
      formula::map(context.executor(), function, inputs,
                   {columns.begin() + std::ssize(listed), columns.end()}, {box.start});
    });
    task.advance();
  }

  auto axes = io::OrderedJson::object();
  for (const std::size_t parameter : context.json ? grid.parameter_of_axis : std::vector<std::size_t>()) {
    axes[function.parameters()[parameter]] = io::json_of(grid.values[parameter]);
  }
  output.finish({{"formula", arguments.formula.text}, {"parameters", axes}});
}

Action define_sweep(Command& command) {
  const auto arguments = std::make_shared<SweepArguments>();
  arguments->formula.define(command, "c / (1 + exp(-k))");
  command.argument(
      "PARAMETER", arguments->parameters,
      "NAME=START:STOP:STEP (with the stop), NAME=1,2,5, NAME=FILE[:COLUMN], or a fixed NAME=NUMBER");
  command.table_options(arguments->table);
  command.output("Write the grid to this .npy or .json file, or a row for each point to this .csv file",
                 {".npy"});
  command.example("hotloop sweep 'c + w * tan(radians(phi))' c=4:6:0.5 phi=30,35 w=18");
  return without_carets([arguments](const Context& context) { run_sweep(*arguments, context); });
}

const Registration sweep_registration("sweep", "Compute a formula at every point of a parameter grid",
                                      define_sweep);

}  // namespace
}  // namespace hotloop::app
