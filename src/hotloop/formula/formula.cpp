#include "hotloop/formula/formula.hpp"

#include <atomic>
#include <bit>
#include <list>
#include <mutex>

#include "hotloop/array/detail/plan.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/formula/compiler.hpp"
#include "hotloop/formula/detail/analysis.hpp"
#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/interrupt.hpp"
#include "hotloop/formula/detail/launch.hpp"
#include "hotloop/formula/detail/stragglers.hpp"
#include "hotloop/formula/detail/unit.hpp"
#include "hotloop/formula/parse.hpp"

namespace hotloop::formula {

using detail::Pattern;
using detail::Signature;
using hotloop::detail::common_shape;

/// A function for one signature. It is compiled when it first runs.
struct Kernel {
  Signature signature;
  Results results;
  std::string source;
  std::vector<detail::Fault> faults;
  bool has_loops = false;
  bool gives_up = false;
  std::vector<std::int64_t> table_words;
  std::atomic<detail::Entry*> entry = nullptr;

  Kernel(const Program& program, Signature wanted) : signature(std::move(wanted)) {
    const detail::Code code = detail::lower(program, signature);
    if (code.faults.size() >> detail::fault_bits != 0)
      fail(ErrorKind::unsupported, "the function is too large");
    for (const detail::Table& table : code.tables)
      require(table.loan < std::ssize(signature.loans), "the function was not lent its table ", table.loan);
    results = {output_dtypes(code, signature), code.returns_tuple};
    source = translation_unit(code, signature);
    if (has_action(code.body, detail::Action::check)) faults = code.faults;
    has_loops = has_action(code.body, detail::Action::loop);
    gives_up = has_action(code.body, detail::Action::give_up);
    table_words = packed_tables(code);
  }
};

class Function::Kernels {
 public:
  explicit Kernels(Program program) : program_(std::move(program)) {}

  const Program& program() const { return program_; }

  Kernel& find(Signature signature) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(kernels_, signature, &Kernel::signature);
    return found != kernels_.end() ? *found : kernels_.emplace_back(program_, std::move(signature));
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

DType precision_of(const std::vector<Signature::Input>& inputs) {
  for (const bool arrays_only : {true, false}) {
    for (const DType dtype : {DType::float64, DType::float32}) {
      const auto decides = [&](const Signature::Input& x) {
        return x.dtype == dtype && (x.varying || !arrays_only);
      };
      if (std::ranges::any_of(inputs, decides)) return dtype;
    }
  }
  return DType::float64;
}

Kernel& kernel_for(const Function& function, Pattern pattern, Memory memory, const Arrays& inputs,
                   const Arrays& initial = {}, int most_lanes = 64) {
  const std::vector<std::string>& names = function.parameters();
  require(initial.size() + inputs.size() == names.size(), "the function has ", names.size(),
          " parameters, but there are ", initial.size() + inputs.size(), " inputs");
  Signature signature{pattern, memory, {}, initial.size(), most_lanes, {}, {}};
  signature.inputs.reserve(names.size());
  for (const Arrays* arguments : {&initial, &inputs}) {
    for (const Array& argument : *arguments) {
      require(static_cast<bool>(argument), "there is no array for ", names[signature.inputs.size()]);
      signature.inputs.push_back({argument.dtype(), argument.rank() > 0});
    }
  }
  signature.precision = precision_of(signature.inputs);
  for (std::size_t i = 0; i < initial.size(); ++i) signature.inputs[i].varying = true;
  for (const Array& loan : function.loans()) {
    require(loan.size() > 0, "a table that is lent to a function is empty");
    signature.loans.push_back({loan.dtype(), loan.size()});
  }
  return function.kernels().find(std::move(signature));
}

// As in NumPy, a new output has the memory order of the first of `models` that has its shape.
Arrays outputs_for(const Kernel& kernel, const Arrays& given, const Shape& shape, const Arrays& models = {}) {
  const auto model = std::ranges::find(models, shape, &Array::shape);
  const Memory memory = kernel.signature.memory;
  const std::vector<DType>& dtypes = kernel.results.dtypes;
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

[[noreturn]] void report_fault(const Kernel& kernel, std::int64_t key, const Shape& shape,
                               const Shape& origin) {
  const detail::Fault& fault = kernel.faults.at(key & ((1 << detail::fault_bits) - 1));
  if (shape.empty()) fail(fault.kind, fault.message);
  std::string element;
  Index rest = key >> detail::fault_bits;
  for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
    element.insert(
        0, concat(axis > 0 ? ", " : "", rest % shape[axis] + (axis < origin.size() ? origin[axis] : 0)));
  }
  fail(fault.kind, "element [", element, "]: ", fault.message);
}

void call_entry(Kernel& kernel, detail::Launch& launch, const Shape& shape) {
  if (kernel.entry == nullptr) {
    const Uses uses = kernel.signature.memory == Memory::host ? Uses::host_only : Uses::kokkos;
    kernel.entry =
        reinterpret_cast<detail::Entry*>(compile_symbol(kernel.source, detail::entry_symbol, uses));
  }
  launch.interrupted = detail::InterruptWatch::flag();
  if (!kernel.has_loops) return kernel.entry.load()(launch);
  const detail::InterruptWatch watch;
  if (kernel.gives_up) {
    detail::map_in_passes(kernel.entry, launch, shape);
  } else {
    kernel.entry.load()(launch);
  }
  if (*launch.interrupted == 0) return;
  Task("formula", 1).note("interrupted");  // gives the observer the chance to throw its own exception
  fail(ErrorKind::cancelled, "interrupted");
}

/// The one element of an array: an integer, or the bits of a double.
std::int64_t word_of(const Array& number) {
  if (number.memory() != Memory::host) return word_of(number.to(Memory::host));
  return visit_dtype(number.dtype(), [&]<class T>(T) {
    const T value = *static_cast<const T*>(number.raw());
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<std::int64_t>(double{value});
    } else {
      return static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number
    }
  });
}

/// A loan as the kernel reads it: in C order, and safe from what the kernel writes.
Array readable(const Array& loan, const Arrays& outputs, Memory memory) {
  const auto overwrites = [&](const Array& output) { return output.may_overlap(loan); };
  return (std::ranges::any_of(outputs, overwrites) ? loan.copy() : loan.contiguous()).to(memory);
}

/// `shape` is that of the elements, by which a fault is named.
Arrays run(const Function& function, Kernel& kernel, detail::Launch&& launch, const Arrays& inputs,
           const Shape& shape, const Shape& origin = {}) {
  const auto numbers = static_cast<std::size_t>(std::ranges::count(inputs, 0, &Array::rank));
  launch.inputs.reserve(inputs.size() - numbers);
  launch.numbers.reserve(numbers);
  for (const Array& input : inputs) {
    if (input.rank() > 0) {
      launch.inputs.push_back(input);
    } else {
      launch.numbers.push_back(word_of(input));
    }
  }
  const Memory memory = kernel.signature.memory;
  Arrays loans;
  for (const Array& loan : function.loans()) {
    const void* const address = loans.emplace_back(readable(loan, launch.outputs, memory)).raw();
    launch.numbers.push_back(reinterpret_cast<std::intptr_t>(address));
  }
  const Array tables = kernel.table_words.empty() ? Array() : Array(kernel.table_words).to(memory);
  const Array first_fault = kernel.faults.empty() ? Array() : Array::scalar(detail::no_fault).to(memory);
  launch.tables = static_cast<const std::int64_t*>(tables.raw());
  launch.first_fault = static_cast<std::int64_t*>(first_fault.raw());

  // A fault leaves any number behind, which can make a sum overflow: then the fault is the cause.
  const auto check_elements = [&] {
    if (launch.executor->is_device() && (tables || first_fault || !loans.empty())) launch.executor->fence();
    const std::int64_t key = first_fault ? word_of(first_fault) : detail::no_fault;
    if (key != detail::no_fault) report_fault(kernel, key, shape, origin);
  };
  try {
    call_entry(kernel, launch, shape);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::overflow) check_elements();
    throw;
  }
  check_elements();
  return std::move(launch.outputs);
}

detail::Launch launch_of(const Executor& executor, Arrays outputs, const Shape& axes = {}) {
  detail::Launch launch;
  launch.executor = &executor;
  launch.outputs = std::move(outputs);
  launch.axes = axes;
  return launch;
}

}  // namespace

Function::Function(std::string_view text) : Function(parse(text)) {}
Function::Function(Program program) : kernels_(std::make_shared<Kernels>(std::move(program))) {}

const Program& Function::program() const { return kernels_->program(); }
bool Function::has_loops() const { return kernels_->have_loops(); }

Function Function::lending(Arrays loans) const {
  Function lender = *this;
  lender.loans_ = std::move(loans);
  return lender;
}

Results results_of(const Function& function, const Arrays& inputs) {
  return kernel_for(function, Pattern::map, Memory::host, inputs).results;
}

Arrays map(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
           const MapOptions& options) {
  Kernel& kernel = kernel_for(function, Pattern::map, executor.memory(), inputs);
  const Shape shape = common_shape(outputs, common_shape(inputs));
  return run(function, kernel, launch_of(executor, outputs_for(kernel, outputs, shape, inputs)), inputs,
             shape, options.origin);
}

Arrays sweep(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
             const MapOptions& options) {
  return map(executor, function, hotloop::detail::spread_over_grid(inputs), outputs, options);
}

Arrays accumulate(const Executor& executor, const Function& function, const Arrays& inputs,
                  const Arrays& outputs, const AxisOptions& options) {
  Kernel& kernel = kernel_for(function, Pattern::accumulate, executor.memory(), inputs);
  const Shape shape = common_shape(outputs, common_shape(inputs));
  const Shape axes{normalize_axis(options.axis, shape.size())};
  detail::Launch launch = launch_of(executor, outputs_for(kernel, outputs, shape, inputs), axes);
  launch.initial = options.totals;
  if (options.final_totals != nullptr) {
    Shape cells = shape;
    cells.erase(static_cast<int>(axes[0]));
    for (const DType dtype : kernel.results.dtypes)
      launch.finals.push_back(
          Array::empty(is_floating(dtype) ? DType::float64 : dtype, cells, executor.memory()));
    *options.final_totals = launch.finals;
  }
  return run(function, kernel, std::move(launch), inputs, shape, options.origin);
}

Arrays scan(const Executor& executor, const Function& function, const Arrays& initial, const Arrays& inputs,
            const Arrays& outputs, const AxisOptions& options) {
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
  Kernel& kernel = kernel_for(function, Pattern::scan, executor.memory(), inputs, initial, most_lanes);
  detail::Launch launch = launch_of(executor, outputs_for(kernel, outputs, shape, inputs), {axis});
  launch.initial = initial;
  return run(function, kernel, std::move(launch), inputs, shape, options.origin);
}

Arrays sum(const Executor& executor, const Function& function, const Arrays& inputs, const Arrays& outputs,
           const SumOptions& options) {
  Kernel& kernel = kernel_for(function, Pattern::sum, executor.memory(), inputs);
  const Shape shape = common_shape(inputs);
  Shape summed;
  Shape kept;
  for (const Index axis : options.axes.value_or(Shape{}))
    summed.push_back(normalize_axis(axis, shape.size()));
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!options.axes) summed.push_back(axis);
    if (std::ranges::find(summed, axis) == summed.end()) kept.push_back(shape[axis]);
  }
  return run(function, kernel, launch_of(executor, outputs_for(kernel, outputs, kept), summed), inputs,
             shape);
}

}  // namespace hotloop::formula
