#pragma once

#include <cmath>

#include "hotloop/array/detail/flag.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/crop/units.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::crop::detail {

inline constexpr double hottest_usual_mean = 40;

// Draws one daily mean for each item, at random among the days that have one.
struct DrawMeans {
  struct Series {
    const void* data;
    DType dtype;
    Index stride[max_rank];

    template <class... T>
    [[nodiscard]] HOTLOOP_FUNCTION double among(Index offset) const {
      return ((dtype == dtype_of<T> ? static_cast<double>(static_cast<const T*>(data)[offset]) : 0) + ...);
    }
    [[nodiscard]] HOTLOOP_FUNCTION double at(Index offset) const {
      return among<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t>(offset);
    }
  };

  Series low, high;
  Index extent[max_rank];
  int rank;
  int* any_is_hot;
  double* means;  // or null

  HOTLOOP_FUNCTION void operator()(Index item) const {
    constexpr int most_draws = 32;
    constexpr double coldest = coldest_air(Unit::plain), hottest = hottest_air(Unit::plain);
    Random random(item);
    for (int draw = 0; draw < most_draws; ++draw) {
      Index of_low = 0, of_high = 0;
      for (int axis = 0; axis < rank; ++axis) {
        const Index position = random.below(extent[axis]);
        of_low += position * low.stride[axis];
        of_high += position * high.stride[axis];
      }
      const double mean = (low.at(of_low) + high.at(of_high)) / 2;
      if (!(mean >= coldest && mean <= hottest)) continue;
      if (mean > hottest_usual_mean) *any_is_hot = 1;
      if (means != nullptr) means[item] = mean;
      return;
    }
    if (means != nullptr) means[item] = std::numeric_limits<double>::quiet_NaN();
  }
};

// Refuses data in an assumed unit if a fifth of its daily means are above 40. In Fahrenheit that holds
// wherever a crop grows, and in Celsius only for the hottest weeks of a desert. A small sample settles most
// calls. It is drawn at once and judged later, so that a GPU is waited for only at the end of the call.
class FahrenheitCheck {
 public:
  FahrenheitCheck(const Array& low, const Array& high, Unit unit) : low_(low), high_(high) {
    if (is_assumed(unit) && low.size() > 0) draw(24, nullptr);
  }

  void finish() {
    if (std::exchange(is_finished_, true) || !any_is_hot_.is_set()) return;
    const Array sample = Array::empty(DType::float64, Shape{1024}, low_.memory());
    draw(sample.size(), sample.data<double>());
    double days = 0, hot = 0;
    for (const double mean : sample.to_vector<double>()) {
      days += std::isnan(mean) ? 0 : 1;
      hot += mean > hottest_usual_mean ? 1 : 0;
    }
    require(hot <= days / 5, "about ", std::lround(100 * hot / days), "% of the daily means are above ",
            hottest_usual_mean, ", ", too_hot_for_celsius);
  }

 private:
  void draw(Index count, double* means) {
    DrawMeans kernel{{low_.raw(), low_.dtype(), {}},
                     {high_.raw(), high_.dtype(), {}},
                     {},
                     low_.rank(),
                     any_is_hot_.address_in(low_.memory()),
                     means};
    std::ranges::copy(low_.strides(), kernel.low.stride);
    std::ranges::copy(high_.strides(), kernel.high.stride);
    std::ranges::copy(low_.shape(), kernel.extent);
    visit(current_executor(low_.memory()), [&](const auto& exec) {
      for_each(exec, "hotloop::crop::sample", count, kernel, LaunchOptions{.nanoseconds = 10});
    });
  }

  const Array& low_;
  const Array& high_;
  hotloop::detail::Flag any_is_hot_;
  bool is_finished_ = false;
};

}  // namespace hotloop::crop::detail
