#include "hotloop/weather/services.hpp"

#include <algorithm>
#include <array>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io {
namespace {

using Rows = Service::Rows;
constexpr StatedUnit celsius{crop::Unit::celsius}, tenths{crop::Unit::celsius, 0.1};

constexpr auto services = std::to_array<Service>({
    {.name = "KNMI", .header = "# STN,YYYYMMDD", .unit = tenths},
    {.name = "KNMI", .header = "STN,YYYYMMDD", .unit = tenths},
    {.name = "DWD", .header = "STATIONS_ID;MESS_DATUM", .unit = celsius, .missing = -999},
    {.name = "DSSAT",
     .header = "@DATE",
     .rows = Rows::aligned,
     .unit = celsius,
     .missing = -99,
     .has_ordinal_dates = true,
     .latitude_after = "INSI @Latitude"},
    {.name = "GHCN-Daily",
     .header = "STATION,DATE,LATITUDE,LONGITUDE,ELEVATION,NAME",
     .header_has = "_ATTRIBUTES",
     .unit = tenths,
     .missing = -9999},
    {.name = "GHCN-Daily",
     .header = "ID,DATE,ELEMENT,DATA_VALUE,M_FLAG,Q_FLAG",
     .rows = Rows::by_element,
     .unit = tenths,
     .missing = -9999},
    {.name = "GHCN-Daily",
     .first_row = "AAAAAAAAAAA,99999999,AAAA,",
     .rows = Rows::by_element,
     .unit = tenths,
     .missing = -9999},
    {.name = "GHCN-Daily",
     .first_row = "AAAAAAAAAAA999999AAAA",
     .rows = Rows::fixed_month,
     .unit = tenths,
     .missing = -9999},
    {.name = "Daymet", .header = "year,yday", .latitude_after = "Latitude"},
    {.name = "PCSE",
     .header = "DAY,IRRAD,TMIN,TMAX",
     .unit = celsius,
     .missing = -999,
     .latitude_after = "Latitude"},
    {.name = "CABO",
     .header = "** WCCFORMAT",
     .rows = Rows::by_position,
     .names = "number year doy irrad tmin tmax vap wind rain",
     .unit = celsius,
     .missing = -99},
});

constexpr std::string_view header_marks = "#@";

bool starts_like(std::string_view line, std::string_view pattern) {
  return line.size() >= pattern.size() &&
         std::ranges::equal(line.substr(0, pattern.size()), pattern, [](char c, char wanted) {
           const bool is_digit = c >= '0' && c <= '9';
           return wanted == '9' ? is_digit : wanted == 'A' ? is_digit || (c >= 'A' && c <= 'Z') : c == wanted;
         });
}

char mark_of(std::string_view line) { return line.find_first_of(header_marks) == 0 ? line[0] : ' '; }

bool opens_table(const Service& service, std::string_view line, bool is_first) {
  if (service.header.empty()) return is_first && starts_like(line, service.first_row);
  return mark_of(line) == mark_of(service.header) &&
         line.find(service.header_has) != std::string_view::npos &&
         name_key(line.substr(0, 200)).starts_with(name_key(service.header));
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

std::vector<std::string_view> words_in(std::string_view text, std::string_view between = " \t") {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; (at = text.find_first_not_of(between, at)) != std::string_view::npos;
       at += words.back().size())
    words.push_back(text.substr(at, text.find_first_of(between, at) - at));
  return words;
}

std::string_view part_of(std::string_view line, std::size_t begin, std::size_t size) {
  return trimmed(line.substr(std::min(begin, line.size()), size));
}

// Programs that write DSSAT's files do not all keep to its columns, so those decide only where values run
// together or are left out.
std::string aligned_as_csv(std::string_view text) {
  const std::string_view header = take_line(text);
  const auto names = words_in(header.substr(1));
  std::string csv;
  const auto add_row = [&](const std::vector<std::string_view>& cells) {
    for (const std::string_view cell : cells) csv.append(cell).push_back(',');
    csv.back() = '\n';
  };
  add_row(names);
  while (!text.empty()) {
    std::string_view line = take_line(text);
    line = line.substr(0, line.find_first_of("!\x1A"));
    auto cells = words_in(line);
    if (cells.empty()) {
      csv += '\n';
      continue;
    }
    // A letter may follow a value as its flag.
    for (std::string_view& cell : cells) cell.remove_suffix(cell.back() >= 'A' ? 1 : 0);
    if (cells.size() != names.size()) {
      cells.clear();
      for (std::size_t begin = 0, end = 0; cells.size() < names.size(); begin = end) {
        end = names[cells.size()].end() - header.begin();
        const bool has_flag = begin > 0 && begin < line.size() && line[begin] >= 'A';
        cells.push_back(part_of(line, begin + (has_flag ? 1 : 0), end - begin - (has_flag ? 1 : 0)));
      }
    }
    add_row(cells);
  }
  return csv;
}

// The names take the place of the site's line. Comments start with *, and lines of quality codes with -999.
std::string with_names(std::string_view text, std::string_view names, std::optional<double>& latitude) {
  std::string table;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const auto cells = words_in(line);
    if (!cells.empty() && cells[0][0] != '*' && cells[0] != "-999") {
      if (!names.empty() && cells.size() > 1) latitude = detail::parse_number(cells[1], '.');
      table += names.empty() ? line : std::exchange(names, {});
    }
    table += '\n';
  }
  return table;
}

// The temperatures of GHCN-Daily's .dly, in its other form.
std::string months_as_csv(std::string_view text) {
  std::string csv;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::string_view element = part_of(line, 17, 4);
    for (std::size_t day = 1, at = 21; day <= 31 && statistic_named(element) != Statistic::none;
         ++day, at += 8) {
      if (part_of(line, at, 5) == "-9999") continue;
      csv += concat(part_of(line, 0, 11), ",", part_of(line, 11, 6), day / 10, day % 10, ",", element, ",",
                    part_of(line, at, 5), ",,", part_of(line, at + 6, 1), ",,\n");
    }
  }
  return csv;
}

// DSSAT's code for a station, which comes first, may be a number too. Its latitude has a point.
std::optional<double> latitude_in(std::string_view text, const Service& service) {
  std::size_t at = std::string_view::npos;
  for (const std::string_view word : words_in(service.latitude_after)) at = std::min(at, text.find(word));
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at);
  // Below a row of names, the first number may be the longitude.
  if (service.rows != Rows::aligned) text = take_line(text);
  for (const std::string_view word : words_in(text, " \t\r\n:=;,")) {
    const auto number = detail::parse_number(word, '.');
    if (number && (service.rows != Rows::aligned || word.find('.') != std::string_view::npos))
      return std::abs(*number) <= 90 ? number : std::nullopt;
  }
  return {};
}

StationFile open_as(const Service& service, FileContents contents, std::string_view table, Index lines_above,
                    std::string name, TableOptions options) {
  auto latitude = latitude_in({contents.text().begin(), table.begin()}, service);
  const std::string above(lines_above, '\n');
  if (service.rows == Rows::fixed_month) {
    name += " (as a row for each day)";
    contents = FileContents(months_as_csv(table));
  } else if (service.rows == Rows::aligned) {
    contents = FileContents(above + aligned_as_csv(table));
  } else if (service.rows == Rows::by_position) {
    contents = FileContents(above + with_names(table, service.names, latitude));
  } else if (mark_of(table) != ' ') {
    contents = FileContents(above + std::string(table.substr(1)));
  }
  if (service.rows == Rows::aligned || service.header.empty()) options.separator = ",";
  options.header = !service.header.empty();
  options.least_columns = service.header.empty() ? 8 : 2;
  options.skip_lines = lines_above;
  return {Table(std::move(contents), std::move(name), options), service, latitude};
}

}  // namespace

StationFile open_station_file(InputFile file, TableOptions options) {
  constexpr Index most_lines_above = 200;
  constexpr std::size_t most_bytes_above = std::size_t{1} << 16;
  FileContents contents = read_table_text(file, options);
  const std::string_view text = without_byte_order_mark(contents.text());
  std::string_view rest = text.substr(0, most_bytes_above);
  for (Index line = 0; line < most_lines_above && !rest.empty(); ++line) {
    const std::string_view words = take_line(rest);
    for (const Service& service : services) {
      if (line < options.skip_lines || !opens_table(service, words, line == 0)) continue;
      return open_as(service, contents, text.substr(words.data() - text.data()), line, file.name(),
                     std::move(options));
    }
  }
  return {Table(std::move(contents), file.name(), options), {}, {}};
}

}  // namespace hotloop::io
