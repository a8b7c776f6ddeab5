#pragma once

// sum, mean, min, max, argmin, argmax and their nan forms, with NumPy's conventions.
//
//   double total = hotloop::sum(exec, view);                    // a number, from a View, vector or span
//   Array means = hotloop::mean(exec, view, {.axes = Shape{0}});  // an Array in the executor's memory
//
// Float sums are compensated, and integer sums are exact or throw. No result depends on the thread count.
#include <optional>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop {

enum class Reduction : std::uint8_t {
  sum,
  mean,
  min,
  max,
  argmin,
  argmax,
  nansum,
  nanmean,
  nanmin,
  nanmax,
  nanargmin,
  nanargmax
};

inline constexpr std::array<std::string_view, 12> reduction_names{
    "sum",    "mean",    "min",    "max",    "argmin",    "argmax",
    "nansum", "nanmean", "nanmin", "nanmax", "nanargmin", "nanargmax"};

constexpr std::string_view name_of(Reduction reduction) {
  return reduction_names[static_cast<int>(reduction)];
}
// Throws if there is none.
Reduction reduction_named(std::string_view name);

constexpr bool skips_nan(Reduction reduction) { return reduction >= Reduction::nansum; }
// sum for nansum, and so on.
constexpr Reduction plain_form(Reduction reduction) { return Reduction(static_cast<int>(reduction) % 6); }
constexpr bool gives_index(Reduction reduction) { return plain_form(reduction) >= Reduction::argmin; }

constexpr DType result_dtype(Reduction reduction, DType input) {
  if (gives_index(reduction)) return DType::int64;
  if (is_floating(input) || plain_form(reduction) > Reduction::mean) return input;
  if (plain_form(reduction) == Reduction::mean) return DType::float64;
  return is_unsigned(input) ? DType::uint64 : DType::int64;
}

struct WholeArray {
  Shape shape, strides;
};

struct ReductionOptions {
  // All of them if not given. An index counts through the reduced axes in C order.
  std::optional<Shape> axes = std::nullopt;
  bool keep_dims = false;
  // The larger array of which the input is a dense block. If that is cut at multiples of its sum_grain(), a
  // float sum has the bits that the whole array's has.
  std::optional<WholeArray> block_of = std::nullopt;
};

// For each axis of `options.block_of`. All ones for a reduction that does not round.
Shape sum_grain(const Executor& executor, Reduction reduction, DType dtype, const ReductionOptions& options);

Shape reduced_shape(const Shape& shape, const ReductionOptions& options);

// An input in another memory than the executor's is copied there, in pieces if it is large.
Array reduce(const Executor& executor, Reduction reduction, const Array& input,
             const ReductionOptions& options = {});
void reduce(const Executor& executor, Reduction reduction, const Array& input, const Array& output,
            const ReductionOptions& options = {});

namespace detail {

template <Reduction R, class Values>
auto reduce_to_number(const Executor& executor, const Values& values) {
  using T = std::remove_const_t<typename Values::value_type>;
  constexpr DType dtype = result_dtype(R, dtype_of<T>);
  using Integer = std::conditional_t<dtype == DType::uint64, std::uint64_t, std::int64_t>;
  std::conditional_t<dtype == dtype_of<T>, T, std::conditional_t<dtype == DType::float64, double, Integer>>
      result{};
  reduce(executor, R, values, Array(&result, Shape()));
  return result;
}

}  // namespace detail

#define HOTLOOP_NAMED_REDUCTION(name)                                                                      \
  template <class Values>                                                                                  \
  requires(std::is_arithmetic_v<typename Values::value_type> && std::is_convertible_v<Values, Array>) auto \
  name(const Executor& executor, const Values& values) {                                                   \
    return detail::reduce_to_number<Reduction::name>(executor, values);                                    \
  }                                                                                                        \
  inline Array name(const Executor& executor, const Array& input, const ReductionOptions& options = {}) {  \
    return reduce(executor, Reduction::name, input, options);                                              \
  }
HOTLOOP_NAMED_REDUCTION(sum)
HOTLOOP_NAMED_REDUCTION(mean)
HOTLOOP_NAMED_REDUCTION(min)
HOTLOOP_NAMED_REDUCTION(max)
HOTLOOP_NAMED_REDUCTION(argmin)
HOTLOOP_NAMED_REDUCTION(argmax)
HOTLOOP_NAMED_REDUCTION(nansum)
HOTLOOP_NAMED_REDUCTION(nanmean)
HOTLOOP_NAMED_REDUCTION(nanmin)
HOTLOOP_NAMED_REDUCTION(nanmax)
HOTLOOP_NAMED_REDUCTION(nanargmin)
HOTLOOP_NAMED_REDUCTION(nanargmax)
#undef HOTLOOP_NAMED_REDUCTION

}  // namespace hotloop
