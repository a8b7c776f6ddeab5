#pragma once

// A user's own scalar function, compiled to a functor at run time and run through the patterns of array/.
//
//   const formula::Function rate("maximum(0, 1/z/(1+exp(-x*(t-y))))");  // parameters z, x, t, y
//   formula::accumulate(exec, rate, {z, x, t, y}, {index});
//
// There is one input for each parameter, and they broadcast as in NumPy. One of rank 0 stays scalar.
// Each float operation has NumPy's result type, a float that a loop carries is float64, and ints are int64.
// Floats are stored as float32 if there is a float32 array and no float64 one, and else as float64.
// Each call returns its outputs, and makes them in the executor's memory if none are given.
#include <functional>
#include <memory>
#include <optional>

#include "hotloop/array/reductions.hpp"
#include "hotloop/core/array.hpp"
#include "hotloop/formula/captures.hpp"
#include "hotloop/formula/float_error.hpp"
#include "hotloop/formula/tree.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::formula {

using hotloop::Arrays;

struct Options {
  /// float32 for all arithmetic and results, however much that loses; or float64 for all inputs and results.
  std::optional<DType> precision = {};
  /// One for each result, which is converted to it.
  std::vector<DType> result_dtypes = {};
  /// A float64 or int64 input of rank 0 is like a Python number: it takes the type of a float32 that it
  /// meets. For each parameter, true makes it like a NumPy scalar, which makes that float32 a float64.
  std::vector<bool> typed_numbers = {};
  /// Hears of each kind of error once, after a call whose results are complete. It may throw.
  std::function<void(const FloatError&)> on_float_error = {};
};

/// A cheap handle, safe to share between threads. It compiles once for each mix of types that it meets.
class Function {
 public:
  /// From text, as parse.hpp describes it.
  explicit Function(std::string_view text, Options options = {});
  explicit Function(Program program, Options options = {});

  const Program& program() const;
  const std::vector<std::string>& parameters() const { return program().parameters; }

  /// Whether it has needed a loop for some types that it has met, so that an element may take any time.
  bool has_loops() const;

  /// These share the compiled code.
  Function with(Options options) const;
  Function lending(Captures captures) const;
  const Options& options() const { return *options_; }
  const Captures& captures() const { return captures_; }

  class Kernels;
  Kernels& kernels() const { return *kernels_; }

 private:
  std::shared_ptr<Kernels> kernels_;
  std::shared_ptr<const Options> options_;
  Captures captures_;
};

struct Results {
  std::vector<DType> dtypes;
  bool is_tuple = false;
};

/// What `map` gives for inputs of these types and ranks. It throws if the function cannot be compiled.
Results results_of(const Function& function, const Arrays& inputs);

struct MapOptions {
  /// Where these elements lie in a larger array, for naming one that fails.
  Shape origin = {};
  /// Bools that broadcast to the results. Where one is true the function is not run, and gives 0.
  Array missing = {};
};

Arrays map(const Executor& executor, const Function& function, const Arrays& inputs,
           const Arrays& outputs = {}, const MapOptions& options = {});

/// At every point of a grid: each input of rank 1 is an axis, in order, and one of rank 0 is held fixed.
Arrays sweep(const Executor& executor, const Function& function, const Arrays& inputs,
             const Arrays& outputs = {}, const MapOptions& options = {});

struct AxisOptions {
  Index axis = 0;
  Shape origin = {};               // as in MapOptions
  Arrays totals = {};              // to go on from: the `final_totals` of an earlier block of steps
  Arrays* final_totals = nullptr;  // receives the last sums, or a scan's last state, unrounded
  Array missing = {};              // as in MapOptions
};

/// The running sum of the function along an axis. Floats are added in float64.
Arrays accumulate(const Executor& executor, const Function& function, const Arrays& inputs,
                  const Arrays& outputs = {}, const AxisOptions& options = {});

/// state = function(state..., inputs...) at each step along an axis; the outputs are the states after each.
/// The first parameters take the state, which starts as `initial`. That broadcasts without the axis.
Arrays scan(const Executor& executor, const Function& function, const Arrays& initial, const Arrays& inputs,
            const Arrays& outputs = {}, const AxisOptions& options = {});

struct SumOptions {
  std::optional<Shape> axes = {};  // all, if none are named
};

/// The compensated sum of the function, whose values are never stored.
Arrays sum(const Executor& executor, const Function& function, const Arrays& inputs,
           const Arrays& outputs = {}, const SumOptions& options = {});

/// The same for any reduction.
Arrays reduce(const Executor& executor, Reduction reduction, const Function& function, const Arrays& inputs,
              const Arrays& outputs = {}, const SumOptions& options = {});

/// C++ text that defines `struct name`, for use in a kernel that compiler.hpp then compiles. Its call
/// operator takes Lanes<T, N> for each parameter and returns Lanes<T, N>, where T is `precision` and N is up
/// to 64. The function must return one number. An element that would raise an error gives NaN.
/// With `results` it must return a tuple of that many, and the operator takes two pointers to lanes: the
/// arguments and the results.
std::string functor_source(const Program& program, const std::string& name, DType precision,
                           std::optional<std::size_t> results = {});

}  // namespace hotloop::formula
