#include <algorithm>
#include <array>
#include <cmath>

#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/weather/formats.hpp"

namespace hotloop::io {
namespace {

// Each step is a plain loop over a strip that stays in the first-level cache.
constexpr Index strip_values = 1024;
constexpr Index least_task_values = 64 * strip_values;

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

// An impossible minimum or maximum is passed on in place of the mean, so that the model reports it.
template <class T>
void average_strip(crop::Unit unit, Index count, const T* __restrict other, T* __restrict values) {
  const crop::ToCelsius convert = to_celsius(unit);
  const auto low = static_cast<T>((crop::coldest_air(unit) - convert.offset) / convert.scale);
  const auto high = static_cast<T>((crop::hottest_air(unit) - convert.offset) / convert.scale);
  for (Index i = 0; i < count; ++i) {
    const T a = values[i];
    const T b = other[i];
    const T mean = (a + b) / 2;
    const T unless_b = ((b < low) | (b > high)) ? b : mean;
    values[i] = ((a < low) | (a > high)) ? a : unless_b;
  }
}

template <class T>
void decode_range(const Weather& weather, const std::vector<Array>& stored, Index begin, Index end,
                  T* means) {
  const crop::Unit unit = weather.unit();
  for (Index first = begin; first < end; first += strip_values) {
    const Index count = std::min(strip_values, end - first);
    unpack_strip(stored[0], weather.fields[0].encoding, unit, first, count, means + first);
    if (stored.size() == 1) continue;
    std::array<T, strip_values> other;
    unpack_strip(stored[1], weather.fields[1].encoding, unit, first, count, other.data());
    average_strip(unit, count, other.data(), means + first);
  }
}

}  // namespace

Array unpacked(const Array& stored, const Encoding& encoding, crop::Unit unit, const Array& buffer) {
  if (stored.offset_range() != std::pair(Index{0}, stored.size()))
    return unpacked(stored.contiguous(), encoding, unit, buffer);
  visit_precision(buffer.dtype(), [&]<class T>(T) {
    for (Index first = 0; first < stored.size(); first += strip_values) {
      unpack_strip(stored, encoding, unit, first, std::min(strip_values, stored.size() - first),
                   buffer.data<T>() + first);
    }
  });
  return {buffer.raw(), buffer.dtype(), stored.shape(), stored.strides()};
}

Array daily_means(const Weather& weather, const std::vector<Array>& stored, const Array& buffer,
                  int threads) {
  const Encoding& encoding = weather.fields[0].encoding;
  if (stored.size() == 1 && stored[0].dtype() == weather.precision && !encoding.is_packed() &&
      encoding.missing.empty() && !has_valid_range(encoding)) {
    return stored[0];
  }
  std::vector<Array> flat;
  flat.reserve(stored.size());
  for (const Array& block : stored)
    flat.push_back((weather.order == Order::fortran ? block.transposed() : block).contiguous());
  const Array means = arrange(buffer, flat[0].shape(), Order::c);
  const Index task_values = std::max(divide_up(means.size(), threads), least_task_values);
  parallel_tasks("hotloop::io::daily_means", divide_up(means.size(), task_values), [&](Index task) {
    visit_precision(weather.precision, [&]<class T>(T) {
      const Index begin = task * task_values;
      decode_range(weather, flat, begin, std::min(begin + task_values, means.size()), means.data<T>());
    });
  });
  return weather.order == Order::fortran ? means.transposed() : means;
}

}  // namespace hotloop::io
