#include "hotloop/crop/detail/kernels.hpp"

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/crop/detail/days_in_lanes.hpp"
#include "hotloop/crop/detail/rates.hpp"

namespace hotloop::crop::detail {
namespace {

template <class T, class Rate>
bool run_rate(const Executor& executor, const Rate& rate, const ScanArrays& arrays, const Options& options) {
  hotloop::detail::Flag refused;
  const ToCelsius convert = to_celsius(options.unit);
  const double middle = (coldest_air(options.unit) + hottest_air(options.unit)) / 2;
  const Development<T, Rate> development{rate,
                                         static_cast<T>(convert.scale),
                                         static_cast<T>(convert.offset),
                                         static_cast<T>(middle),
                                         static_cast<T>(hottest_air(options.unit) - middle),
                                         static_cast<T>(options.fill_value),
                                         options.day,
                                         options.resume ? 0 : options.day,
                                         refused.address_in(executor.memory())};
  const ScanOptions scan_options{.axis = options.axis, .label = "hotloop::crop::develop"};
  const Array& temperature = arrays.inputs[0];
  const Index days = temperature.extent(normalize_axis(options.axis, temperature.rank()));
  const auto has_at_most = [&](Index cells) {
    return !executor.is_device() && temperature.size() <= days * cells;
  };
  if (!Rate::needs_index && has_at_most(most_cells_by_days)) {
    if constexpr (!Rate::needs_index) scan_by_days(executor, development, arrays, scan_options);
  } else if (has_at_most(2 * register_lanes<T>)) {
    scan(HostThreads{executor}, StationDevelopment<T, Rate>{development}, arrays, scan_options);
  } else {
    visit(executor, [&](const auto& exec) { scan(exec, development, arrays, scan_options); });
  }
  return !refused.is_set();
}

template <class T>
bool run_in_precision(const Executor& executor, const ScanArrays& arrays, const Options& options) {
  if (options.model == Model::logistic) return run_rate<T>(executor, LogisticRate<T>{}, arrays, options);
  if (options.model == Model::degree_days) return run_rate<T>(executor, DegreeDayRate<T>{}, arrays, options);

  const Array& temperature = arrays.inputs[0];
  std::vector<T> table;
  for (Index step = 0; step < temperature.extent(normalize_axis(options.axis, temperature.rank())); ++step) {
    const auto sun = Sun<T>::on(options.day + step);
    table.insert(table.end(), {sun.secant, sun.tangent});
  }
  const Array suns = Array(table).to(executor.memory());
  return run_rate<T>(executor, StagedRate<T>{static_cast<const Sun<T>*>(suns.raw())}, arrays, options);
}

}  // namespace

bool run_model(const Executor& executor, const Array& temperature, std::vector<Array> cells,
               const Outputs& outputs, const Options& options) {
  const ScanArrays arrays{
      std::move(cells), {temperature}, {outputs.index}, {outputs.final, outputs.first_day}};
  return temperature.dtype() == DType::float32 ? run_in_precision<float>(executor, arrays, options)
                                               : run_in_precision<double>(executor, arrays, options);
}

}  // namespace hotloop::crop::detail
