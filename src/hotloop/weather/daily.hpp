#pragma once

// What stands between stored numbers and a temperature for each day. Results are new arrays, in the memory
// of the input and its precision, with NaN on missing days.
#include "hotloop/core/array.hpp"
#include "hotloop/crop/units.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/weather/temperature_names.hpp"
#include "hotloop/weather/timeline.hpp"

namespace hotloop::io {

// The mean, minimum or maximum of each day's readings, or NaN if fewer than `fewest` are numbers. A reading
// that no air has is passed on in place of the result, so that the model reports it.
Array daily_values(const Executor& executor, const Array& readings, int axis, std::span<const Readings> days,
                   Index fewest, Statistic statistic, crop::Unit unit);

// Fills each run of up to `most_days` missing days with a straight line between its two neighbours.
Array fill_gaps(const Executor& executor, const Array& temperature, int axis, Index most_days,
                crop::Unit unit);

}  // namespace hotloop::io
