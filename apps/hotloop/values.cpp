#include "values.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "command.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::app {
namespace {

constexpr double most_values_in_a_range = 1e8;

// Nothing unless every part is a number.
std::vector<Array> numbers_between(char separator, const std::string& text) {
  std::vector<Array> numbers;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, separator);) {
    if (!numbers.emplace_back(number_in(io::trimmed(part)))) return {};
  }
  return numbers;
}

Array as_list(const std::vector<Array>& numbers) {
  std::vector<DType> dtypes(numbers.size());
  std::ranges::transform(numbers, dtypes.begin(), &Array::dtype);
  Array list = Array::empty(common_dtype(dtypes), {std::ssize(numbers)});
  for (Index i = 0; i < list.size(); ++i) list.at(0, i).assign(numbers[i]);
  return list;
}

// Counted in whole units of the last decimal, so that 0:1:0.1 has 0.3 and not 0.30000000000000004.
Array values_in_range(const std::string& name, const Array& start_stop_step) {
  const std::vector<double> bounds = start_stop_step.to_vector<double>();
  const double steps = std::floor((bounds[1] - bounds[0]) / bounds[2] + 1e-9);
  require(steps >= 0 && steps < most_values_in_a_range, "the range of ", name,
          " must lead from its start to its stop in at most ", most_values_in_a_range, " steps");
  require(steps > 0 || bounds[0] == bounds[1], "the step of ", name, ", ", bounds[2],
          ", is longer than its range; expected START:STOP:STEP");
  if (start_stop_step.dtype() == DType::int64) {
    const std::vector<Index> whole = start_stop_step.to_vector<Index>();
    std::vector<Index> values{whole[0]};
    while (std::ssize(values) <= static_cast<Index>(steps)) values.push_back(values.back() + whole[2]);
    return values;
  }
  double scale = 1;
  const auto is_whole = [&](double bound) { return std::round(bound * scale) / scale == bound; };
  while (scale < 1e15 && !(is_whole(bounds[0]) && is_whole(bounds[2]))) scale *= 10;
  const bool is_decimal = is_whole(bounds[0]) && is_whole(bounds[2]);
  std::vector<double> values;
  for (Index step = 0; step <= static_cast<Index>(steps); ++step) {
    const auto i = static_cast<double>(step);
    values.push_back(is_decimal ? (std::round(bounds[0] * scale) + i * std::round(bounds[2] * scale)) / scale
                                : bounds[0] + i * bounds[2]);
  }
  return values;
}

}  // namespace

Array number_in(std::string_view text) {
  if (const auto whole = parse_argument<std::int64_t>(text)) return Array::scalar(*whole);
  if (const auto real = parse_argument<double>(text)) return Array::scalar(*real);
  return {};
}

io::ArrayFile open_values(const std::string& text, const io::TableOptions& table) {
  const std::size_t colon = text.rfind(':');
  std::error_code unreadable;
  if (colon == std::string::npos || std::filesystem::exists(text, unreadable))
    return io::ArrayFile(text, {.table = table});
  return io::ArrayFile(text.substr(0, colon), {.columns = {text.substr(colon + 1)}, .table = table});
}

Index count_missing(const Array& values) {
  const Array numbers = values.as(DType::float64).contiguous();
  return std::ranges::count_if(numbers.span<const double>(), [](double value) { return std::isnan(value); });
}

DType common_dtype(const std::vector<DType>& dtypes) {
  if (std::ranges::count(dtypes, dtypes.front()) == std::ssize(dtypes)) return dtypes.front();
  return std::ranges::any_of(dtypes, is_floating) ? DType::float64 : DType::int64;
}

Array swept_values(const std::string& name, const std::string& text, const io::TableOptions& table) {
  if (Array number = number_in(text)) return number;
  if (const std::vector<Array> list = numbers_between(',', text); !list.empty()) return as_list(list);
  if (const std::vector<Array> range = numbers_between(':', text); !range.empty()) {
    require(range.size() == 3, name, " is ", io::quoted_text(text), "; expected START:STOP:STEP");
    return values_in_range(name, as_list(range));
  }
  Array values = open_values(text, table).read();
  require(values.rank() <= 1, text, " has the shape ", values.shape(),
          "; expected one column, as in FILE:COLUMN");
  return values;
}

}  // namespace hotloop::app
