#include "hotloop/crop/crop.hpp"

#include "hotloop/array/map.hpp"
#include "hotloop/array/scan.hpp"
#include "hotloop/crop/detail/arguments.hpp"
#include "hotloop/crop/detail/development.hpp"
#include "hotloop/crop/detail/fahrenheit_check.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"

namespace hotloop::crop {
namespace {

using detail::Call;

// The tables of detail::Stages, in the memory of the kernel.
class StageTables {
 public:
  StageTables(const Call& call, Memory memory) : call_(call) {
    const std::vector<PerCell>& stages = call.options.stages;
    const Array& wanted = call.outputs.first_day;
    if (stages.empty() || !wanted) return;
    const bool vary =
        std::ranges::any_of(stages, [](const PerCell& stage) { return stage.values().rank() > 0; });
    const Array table = Array::empty(call.precision, vary ? wanted.shape() : Shape{std::ssize(stages)},
                                     vary ? memory : Memory::host);
    for (Index stage = 0; stage < std::ssize(stages); ++stage)
      table.at(0, stage).assign(stages[stage].values());
    thresholds_ = table.to(memory);
    first_days_ = wanted.memory() == memory && wanted.is_contiguous()
                      ? wanted
                      : Array::empty(DType::int32, wanted.shape(), memory);
    if (!call.options.resume) first_days_.assign(Array::scalar(never_reached));
    if (call.options.resume && is_copy()) first_days_.assign(wanted);
  }

  template <class T>
  [[nodiscard]] detail::Stages<T> for_kernel() const {
    if (!thresholds_) return {};
    return {static_cast<int>(thresholds_.extent(0)),
            thresholds_.data<const T>(),
            thresholds_.rank() > 1,
            first_days_.data<std::int32_t>(),
            call_.cells.product(),
            Shape(call_.cells.begin() + call_.axis, call_.cells.end()).product(),
            std::max<Index>(call_.steps, 1)};
  }

  void deliver() const {
    if (is_copy()) call_.outputs.first_day.assign(first_days_);
  }

 private:
  [[nodiscard]] bool is_copy() const {
    return first_days_ && first_days_.raw() != call_.outputs.first_day.raw();
  }

  const Call& call_;
  Array thresholds_, first_days_;
};

template <class T, class Exec, class Rate>
void run_scan(const Exec& exec, const Rate& rate, Arrays temperatures, const Call& call) {
  constexpr Memory memory = memory_of<Exec>;
  const Options& options = call.options;
  hotloop::detail::Flag refused;
  const StageTables stages(call, memory);
  const detail::Thermometer<T> thermometer(options.unit, options.fill_value);
  const detail::Tally<T> tally{options.day, options.resume ? 0 : options.day, refused.address_in(memory),
                               stages.for_kernel<T>()};
  Array numbers;
  ScanArrays arrays{call.cell_values(memory, numbers),
                    std::move(temperatures),
                    {call.outputs.index},
                    {call.outputs.final, options.stages.empty() ? call.outputs.first_day : Array()}};
  const ScanOptions scan_options{call.axis, 0, "hotloop::crop::scan"};

  // A scan is parallel only over cells. If they are too few to fill the lanes of a CPU or the threads of a
  // GPU, a map finds the rates of all days first, and leaves the scan just the additions.
  const Index size = arrays.inputs[0].size();
  const bool has_few_cells = !detail::rate_needs_index<Rate> && size > 0 && size <= Index{1} << 26 &&
                             size <= call.steps * tuned<Exec>(4, exec.concurrency() / 4);
  if (!has_few_cells) {
    scan(exec, detail::Development<T, Rate>{rate, thermometer, tally}, arrays, scan_options);
  } else if constexpr (!detail::rate_needs_index<Rate>) {
    Arrays inputs = std::move(arrays.inputs);
    for (const Array& values : std::span(arrays.cells).last(Rate::Parameters::size))
      inputs.push_back(values.rank() == 0 ? values
                                          : values.broadcast_to(call.cells).with_new_axis(call.axis));
    arrays.cells.resize(detail::Tally<T>::Cells::size);
    arrays.inputs = {Array::empty_like(inputs[0], dtype_of<T>, memory)};
    map(exec, detail::DailyRates<T, Rate>{rate, thermometer, tally.refused}, inputs, arrays.inputs,
        "hotloop::crop::rates");
    scan(exec, tally, arrays, scan_options);
  }
  stages.deliver();
  if (refused.is_set()) call.explain_refusal();
}

template <class T, class Exec>
void run_model(const Exec& exec, const Call& call) {
  const Options& options = call.options;
  Arrays temperatures(call.temperatures.begin(), call.temperatures.end());
  const auto run = [&](const auto& rate) { run_scan<T>(exec, rate, std::move(temperatures), call); };
  if (needs_extremes(options.model))
    return run(detail::DegreeDaysOfExtremes<T>{{}, options.model == Model::single_sine});
  if (temperatures.size() == 2) {
    const Array means = Array::empty_like(temperatures[0], dtype_of<T>, temperatures[0].memory());
    map(exec, detail::MeanOfExtremes<T>{detail::Thermometer<T>(options.unit)}, temperatures, {means},
        "hotloop::crop::means");
    temperatures = {means};
  }
  if (options.model == Model::logistic) return run(detail::Logistic<T>{});
  if (options.model == Model::degree_days) return run(detail::DegreeDays<T>{});
  std::vector<Sun<T>> suns;
  suns.reserve(call.steps);
  for (Index step = 0; step < call.steps; ++step) suns.push_back(Sun<T>::on(options.day + step));
  Workspace<Exec> memory(exec);
  run(detail::Staged<T, Exec>{memory.send(suns)});
}

void run_call(const Executor& executor, const Call& call) {
  const Array& low = call.temperatures.front();
  const Array& high = call.temperatures.back();
  detail::FahrenheitCheck fahrenheit(low, high, call.options.unit);
  if (call.outputs.index.may_overlap(low) || call.outputs.index.may_overlap(high)) fahrenheit.finish();
  visit(executor, [&](const auto& exec) {
    visit_precision(call.precision, [&]<class T>(T) { run_model<T>(exec, call); });
  });
  fahrenheit.finish();
}

}  // namespace

void develop(const Executor& executor, const Array& temperature, const Outputs& outputs,
             const Options& options) {
  const CallScope scope(executor, "hotloop::crop::develop");
  run_call(executor, Call({&temperature, 1}, outputs, options));
}

void develop_from_extremes(const Executor& executor, const Array& minimum, const Array& maximum,
                           const Outputs& outputs, const Options& options) {
  const CallScope scope(executor, "hotloop::crop::develop_from_extremes");
  const std::array extremes{minimum, maximum.to(minimum.memory())};
  run_call(executor, Call(extremes, outputs, options));
}

}  // namespace hotloop::crop
