#include "hotloop/weather/season_days.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "hotloop/core/text.hpp"
#include "hotloop/io/npy.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/weather/station_columns.hpp"

namespace hotloop::io {
namespace {

// Numbers of eight digits are dates, of which a first axis may give each cell several.
SeasonDay days_from_npy(const std::string& path, const Shape& cells) {
  const Array values = read_npy(path).as(DType::float64).contiguous();
  const bool are_dates =
      std::ranges::any_of(values.span<const double>(), [](double day) { return day >= 1e7; });
  return {are_dates ? SeasonDay::Form::date : SeasonDay::Form::day_of_year,
          values.rank() > cells.size() ? values : values.with_new_axis(0)};
}

SeasonDay days_from_table(const std::string& name, const std::string& path, const Weather& weather,
                          const TableOptions& options) {
  Table table(path, options);
  const auto column =
      table.find({name, name == "start" ? "sowing" : "harvest", name == "start" ? "planting" : "", "date"});
  if (!column)
    fail(ErrorKind::invalid_argument, path, " has no column '", name, "' or 'date' among ",
         table.column_list());
  const Column<Date> dates = table.dates(*column);
  const auto named_in = station_column(table, {});
  const bool by_station = named_in && !weather.cell_axes.empty();
  require(!by_station || weather.cell_axes.size() == 1, path, " names stations, and ", weather.source,
          " is a grid");
  const Labels stations = by_station ? table.labels(*named_in) : Labels();
  require(by_station || !named_in || table.labels(*named_in).names.size() == 1, path,
          " names several stations, and ", weather.source, " has one");

  const Index cells = by_station ? weather.cells()[0] : 1;
  std::vector<std::vector<double>> by_cell(cells);
  std::vector<std::string> known;
  for (Index cell = 0; by_station && cell < cells; ++cell) known.push_back(weather.label(0, cell));
  std::size_t rows = 1;
  for (Index row = 0; row < std::ssize(dates); ++row) {
    const Index cell = by_station ? std::ranges::find(known, stations.of_row(row)) - known.begin() : 0;
    if (named_in && cell == cells)
      table.fail_at(row, *named_in, concat("the weather has no station ", quoted_text(stations.of_row(row))));
    by_cell[cell].push_back(10'000.0 * dates[row].year + 100 * dates[row].month + dates[row].day);
    rows = std::max(rows, by_cell[cell].size());
  }
  std::vector<double> values(rows * cells, std::nan(""));
  for (Index cell = 0; cell < cells; ++cell) {
    for (std::size_t row = 0; row < by_cell[cell].size(); ++row)
      values[row * cells + cell] = by_cell[cell][row];
  }
  const Array matrix = Array(std::move(values)).reshape({static_cast<Index>(rows), cells});
  return {SeasonDay::Form::date, by_station ? matrix : matrix.at(1, 0)};
}

}  // namespace

SeasonDay read_season_day(const std::string& name, const std::string& text, const Weather& weather,
                          const TableOptions& options) {
  if (text.empty()) return {};
  if (has_extension(text, ".npy")) return days_from_npy(text, weather.cells());
  if (const auto number = detail::parse_number(text, '.')) return {.values = std::vector{*number}};
  if (text.find_first_not_of("0123456789-/, ") != std::string::npos)
    return days_from_table(name, text, weather, options);
  SeasonDay day;
  std::vector<double> values;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, ',');) {
    day = parse_season_day(std::string(trimmed(part)));
    require(day.form == SeasonDay::Form::date || part == text, "--", name, " is ", quoted_text(text),
            "; expected one month and day, or dates with their years");
    values.push_back(day.values.to_vector<double>()[0]);
  }
  return {day.form, std::move(values)};
}

}  // namespace hotloop::io
