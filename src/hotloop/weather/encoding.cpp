#include "hotloop/weather/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::io {
namespace {

// Each step is a plain loop over a strip that stays in the first-level cache.
constexpr Index strip_values = 1024;
constexpr Index task_values = 64 * strip_values;

bool has_valid_range(const Encoding& encoding) {
  return std::isfinite(encoding.valid_min) || std::isfinite(encoding.valid_max);
}

template <class T>
void unpack_strip(const Array& stored, const Encoding& encoding, crop::Unit unit, Index first, Index count,
                  T* __restrict values) {
  constexpr T nan = std::numeric_limits<T>::quiet_NaN();
  visit_dtype(stored.dtype(), [&]<class Stored>(Stored) {
    const Stored* from = stored.data<const Stored>() + first;
    for (Index i = 0; i < count; ++i) values[i] = static_cast<T>(from[i]);
  });
  for (const double missing : encoding.missing) {
    const auto marker = static_cast<T>(missing);
    for (Index i = 0; i < count; ++i) values[i] = values[i] == marker ? nan : values[i];
  }
  if (has_valid_range(encoding)) {
    const auto low = static_cast<T>(encoding.valid_min);
    const auto high = static_cast<T>(encoding.valid_max);
    for (Index i = 0; i < count; ++i) values[i] = ((values[i] < low) | (values[i] > high)) ? nan : values[i];
  }
  const auto rescale = [&](T scale, T offset) {
    for (Index i = 0; i < count; ++i) values[i] = values[i] * scale + offset;
  };
  if (encoding.is_packed()) rescale(encoding.scale, encoding.offset);
  if (encoding.unit != unit) rescale(to_celsius(encoding.unit).scale, to_celsius(encoding.unit).offset);
}

}  // namespace

void Encoding::set_unit(StatedUnit stated) {
  scale *= stated.step;
  offset *= stated.step;
  unit = stated.unit;
}

void Encoding::add_missing(double marker, DType stored) {
  if (stored == DType::float32) marker = static_cast<float>(marker);
  if (!std::isnan(marker) && std::ranges::count(missing, marker) == 0) missing.push_back(marker);
}

double Encoding::take_fill_value() {
  if (is_packed() || missing.size() != 1 || !is_implausible(missing[0], unit)) return std::nan("");
  return std::exchange(missing, {})[0];
}

crop::Unit common_unit(crop::Unit a, crop::Unit b) {
  if (a == b) return a;
  return a == crop::Unit::unstated || b == crop::Unit::unstated ? crop::Unit::unstated : crop::Unit::celsius;
}

Array unpacked(const Array& stored, const Encoding& encoding, crop::Unit unit, const Array& buffer) {
  const bool has_repeats = std::ranges::count(stored.strides(), 0) > 0;
  if ((has_repeats || stored.offset_range() != std::pair(Index{0}, stored.size())) && !stored.is_contiguous())
    return unpacked(stored.contiguous(), encoding, unit, buffer);
  parallel_tasks("hotloop::io::unpack", divide_up(stored.size(), task_values), [&](Index task) {
    const Index end = std::min((task + 1) * task_values, stored.size());
    visit_precision(buffer.dtype(), [&]<class T>(T) {
      for (Index first = task * task_values; first < end; first += strip_values)
        unpack_strip(stored, encoding, unit, first, std::min(strip_values, end - first),
                     buffer.data<T>() + first);
    });
  });
  return {buffer.raw(), buffer.dtype(), stored.shape(), stored.strides(), Memory::host, buffer.owner()};
}

}  // namespace hotloop::io
