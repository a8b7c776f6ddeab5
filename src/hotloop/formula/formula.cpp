#include "hotloop/formula/formula.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "hotloop/array/detail/plan.hpp"
#include "hotloop/formula/detail/kernel.hpp"
#include "hotloop/formula/detail/knowns.hpp"
#include "hotloop/formula/parse.hpp"

namespace hotloop::formula {

using detail::Kernel;
using detail::Pattern;
using detail::Signature;
using hotloop::detail::common_shape;

/// A kernel whose guards hold for a call, with the values of its knowns.
struct Match {
  Kernel& kernel;
  std::vector<long double> known_values;
};

class Function::Kernels {
 public:
  explicit Kernels(Program program) : program_(std::move(program)) {}

  const Program& program() const { return program_; }

  Match find(Signature signature, const Captures& captures, const Arrays& initial, const Arrays& inputs) {
    const std::lock_guard lock(mutex_);
    for (Kernel& kernel : kernels_) {
      if (kernel.signature() != signature) continue;
      if (auto values = values_of(kernel.knowns(), captures)) return {kernel, std::move(*values)};
    }
    std::vector<Shape> shapes(initial.size());
    for (const Array& input : inputs) shapes.push_back(input.shape());
    Kernel& kernel = kernels_.emplace_back(program_, std::move(signature), captures, shapes);
    return {kernel, values_of(kernel.knowns(), captures).value()};
  }

  bool have_loops() {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(kernels_, &Kernel::has_loops);
  }

 private:
  Program program_;
  std::mutex mutex_;
  std::list<Kernel> kernels_;
};

namespace {

/// float32 if that is the data's only float type. Single numbers count only where there is no array.
DType stored_floats(const std::vector<Signature::Input>& inputs) {
  const bool has_arrays = std::ranges::any_of(inputs, &Signature::Input::varying);
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(inputs, [&](const Signature::Input& x) {
      return x.dtype == dtype && !x.is_weak && x.varying == has_arrays;
    });
  };
  return has(DType::float32) && !has(DType::float64) ? DType::float32 : DType::float64;
}

/// Whether it is broadcast along an axis, which counts from the end.
bool is_per_cell(const Array& input, Index axis) {
  const int own = static_cast<int>(input.rank() + axis);
  return input.rank() > 0 && (own < 0 || input.extent(own) == 1);
}

/// `signature` has the pattern's own settings.
Match match_for(const Function& function, Signature signature, const Arrays& inputs,
                const Array& missing = {}, const Arrays& initial = {}, std::optional<Index> axis = {}) {
  const std::vector<std::string>& names = function.parameters();
  const Options& options = function.options();
  require(initial.size() + inputs.size() == names.size(), "the function has ", names.size(),
          " parameters, but there are ", initial.size() + inputs.size(), " inputs");
  signature.inputs.reserve(names.size());
  for (const Arrays* arguments : {&initial, &inputs}) {
    for (const Array& argument : *arguments) {
      const std::size_t i = signature.inputs.size();
      require(static_cast<bool>(argument), "there is no array for ", names[i]);
      const DType dtype = argument.dtype();
      const bool is_typed = argument.rank() > 0 || (dtype != DType::float64 && dtype != DType::int64) ||
                            (i < options.typed_numbers.size() && options.typed_numbers[i]);
      signature.inputs.push_back({dtype, argument.rank() > 0, !is_typed,
                                  axis && arguments == &inputs && is_per_cell(argument, *axis)});
    }
  }
  signature.precision = options.precision;
  signature.stored_floats = options.precision.value_or(stored_floats(signature.inputs));
  signature.result_dtypes = options.result_dtypes;
  signature.carried = initial.size();
  for (std::size_t i = 0; i < initial.size(); ++i) signature.inputs[i].varying = true;
  signature.has_missing = static_cast<bool>(missing);
  if (missing) signature.inputs.push_back({DType::boolean, missing.rank() > 0});
  for (const Array& loan : function.captures().arrays) {
    require(loan.size() > 0, "a table that is lent to a function is empty");
    signature.loans.push_back(loan.dtype());
  }
  return function.kernels().find(std::move(signature), function.captures(), initial, inputs);
}

// As in NumPy, a new output has the memory order of the first of `models` that has its shape.
Arrays outputs_for(const Kernel& kernel, const Arrays& given, const Shape& shape, const Arrays& models = {}) {
  const auto model = std::ranges::find(models, shape, &Array::shape);
  const Memory memory = kernel.signature().memory;
  const std::vector<DType>& dtypes = kernel.results().dtypes;
  require(given.empty() || given.size() == dtypes.size(), "the function has ", dtypes.size(),
          " results, but there are ", given.size(), " outputs");
  Arrays outputs;
  outputs.reserve(dtypes.size());
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    outputs.push_back(!given.empty() && given[i] ? given[i]
                      : model == models.end()    ? Array::empty(dtypes[i], shape, memory)
                                                 : Array::empty_like(*model, dtypes[i], memory));
    const DType dtype = outputs[i].dtype();
    if (dtype != dtypes[i] && dtypes[i] != DType::boolean && !is_floating(dtype)) {
      fail(ErrorKind::wrong_type, "an output holds ", dtype, ", which cannot take a result of ", dtypes[i]);
    }
  }
  return outputs;
}

/// `shape` is that of the elements.
Arrays run(const Function& function, const Match& match, detail::Launch&& launch, const Arrays& inputs,
           const Shape& shape, const MapOptions& options = {}) {
  Arrays with_missing;
  if (options.missing) {
    with_missing = inputs;
    with_missing.push_back(options.missing);
  }
  match.kernel.run(function, match.known_values, launch, options.missing ? with_missing : inputs, shape,
                   options.origin);
  return std::move(launch.outputs);
}

detail::Launch launch_of(const Executor& executor, Arrays outputs, const Shape& axes = {}) {
  detail::Launch launch;
  launch.executor = &executor;
  launch.outputs = std::move(outputs);
  launch.axes = axes;
  return launch;
}

/// A running sum or a scan that starts from `initial`.
Arrays run_along(const Executor& executor, const Function& function, const Match& match,
                 const Arrays& initial, const Arrays& inputs, const Arrays& outputs, const Shape& shape,
                 const AxisOptions& options) {
  const int axis = normalize_axis(options.axis, shape.size());
  detail::Launch launch = launch_of(executor, outputs_for(match.kernel, outputs, shape, inputs), {axis});
  launch.initial = initial;
  if (options.final_totals != nullptr) {
    Shape cells = shape;
    cells.erase(axis);
    for (const DType dtype : match.kernel.final_dtypes())
      launch.finals.push_back(Array::empty(dtype, cells, executor.memory()));
    *options.final_totals = launch.finals;
  }
  return run(function, match, std::move(launch), inputs, shape, {options.origin, options.missing});
}

}  // namespace

Function::Function(std::string_view text, Options options) : Function(parse(text), std::move(options)) {}
Function::Function(Program program, Options options)
    : kernels_(std::make_shared<Kernels>(std::move(program))) {
  *this = with(std::move(options));
}

const Program& Function::program() const { return kernels_->program(); }
bool Function::has_loops() const { return kernels_->have_loops(); }

Function Function::with(Options options) const {
  require(is_floating(options.precision.value_or(DType::float64)), "precision is ",
          options.precision.value_or(DType::float64), "; expected float32 or float64");
  Function other = *this;
  other.options_ = std::make_shared<const Options>(std::move(options));
  return other;
}

Function Function::lending(Captures captures) const {
  Function lender = *this;
  lender.captures_ = std::move(captures);
  return lender;
}

Results results_of(const Function& function, const Arrays& inputs) {
  return match_for(function, {}, inputs).kernel.results();
}

Arrays map(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
           const MapOptions& options) {
  const CallScope call(executor, "hotloop::formula::map");
  const Match match = match_for(function, {Pattern::map, executor.memory()}, inputs, options.missing);
  const Shape shape = common_shape(outputs, common_shape(inputs));
  return run(function, match, launch_of(executor, outputs_for(match.kernel, outputs, shape, inputs)), inputs,
             shape, options);
}

Arrays sweep(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
             const MapOptions& options) {
  const CallScope call(executor, "hotloop::formula::sweep");
  return map(executor, function, hotloop::detail::spread_over_grid(inputs), outputs, options);
}

Arrays accumulate(const Executor& executor, const Function& function, const Arrays& inputs,
                  const Arrays& outputs, const AxisOptions& options) {
  const CallScope call(executor, "hotloop::formula::accumulate");
  const Shape shape = common_shape(outputs, common_shape(inputs));
  const Index from_end = normalize_axis(options.axis, shape.size()) - shape.size();
  const Match match =
      match_for(function, {Pattern::accumulate, executor.memory()}, inputs, options.missing, {}, from_end);
  return run_along(executor, function, match, options.totals, inputs, outputs, shape, options);
}

Arrays scan(const Executor& executor, const Function& function, const Arrays& initial, const Arrays& inputs,
            const Arrays& outputs, const AxisOptions& options) {
  const CallScope call(executor, "hotloop::formula::scan");
  require(!initial.empty(), "a scan needs an initial state");
  Shape shape = common_shape(outputs, common_shape(inputs));
  const int axis = normalize_axis(options.axis, shape.size());
  const Index steps = shape[axis];
  shape.erase(axis);
  const Shape cells = common_shape(initial, shape);
  require(cells.size() == shape.size(), "the initial state has the shape ", common_shape(initial),
          "; expected one that broadcasts with ", shape, ", the inputs' shape without the axis");
  shape = cells;
  shape.insert(axis, steps);
  const int most_lanes = cells.product() <= 1    ? 1
                         : cells.product() <= 4  ? 4
                         : cells.product() <= 16 ? 16
                                                 : 64;
  const Signature signature{.pattern = Pattern::scan, .memory = executor.memory(), .most_lanes = most_lanes};
  const Match match = match_for(function, signature, inputs, options.missing, initial, axis - shape.size());
  return run_along(executor, function, match, options.totals.empty() ? initial : options.totals, inputs,
                   outputs, shape, options);
}

Arrays sum(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
           const SumOptions& options) {
  const CallScope call(executor, "hotloop::formula::sum");
  return reduce(executor, Reduction::sum, function, inputs, outputs, options);
}

Arrays reduce(const Executor& executor, Reduction reduction, const Function& function, const Arrays& inputs,
              const Arrays& outputs, const SumOptions& options) {
  const CallScope call(executor, "hotloop::formula::reduce");
  const Match match = match_for(function, {Pattern::reduce, executor.memory(), reduction}, inputs);
  const Shape shape = common_shape(inputs);
  Shape summed;
  Shape kept;
  for (const Index axis : options.axes.value_or(Shape{}))
    summed.push_back(normalize_axis(axis, shape.size()));
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!options.axes) summed.push_back(axis);
    if (std::ranges::find(summed, axis) == summed.end()) kept.push_back(shape[axis]);
  }
  return run(function, match, launch_of(executor, outputs_for(match.kernel, outputs, kept), summed), inputs,
             shape);
}

}  // namespace hotloop::formula
