#include "hotloop/table/detail/totals.hpp"

#include <cmath>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/table_body.hpp"

namespace hotloop::io::detail {
namespace {

std::optional<SampleRow> last_row(const TableLayout& layout) {
  constexpr std::size_t max_search_bytes = std::size_t{1} << 20;
  std::string_view rest =
      layout.body.substr(layout.body.size() - std::min(layout.body.size(), max_search_bytes));
  for (std::size_t end = 0; (end = rest.find_last_of("\r\n")) != std::string_view::npos;
       rest = rest.substr(0, end)) {
    const std::string_view line = rest.substr(end + 1);
    if (line.empty()) continue;
    if (std::count(line.begin(), line.end(), '"') % 2 != 0) break;
    RecordScanner scanner = layout.scanner(&line.front(), 0);
    try {
      if (layout.skip_comment(scanner)) continue;
      if (SampleRow row = read_sample_row(scanner, layout.options); row.used > 0) return row;
    } catch (const TableFault&) {
      break;  // Reading the rows will report it, with its line.
    }
  }
  return std::nullopt;
}

// 0.01 for "12.25".
double last_place_of(std::string_view number) {
  const std::size_t mark = number.find_last_of(".,");
  return mark == std::string_view::npos ? 1 : std::pow(0.1, number.size() - mark - 1);
}

}  // namespace

void leave_out_totals(const FileContents& contents, TableLayout& layout) {
  const std::optional<SampleRow> row = last_row(layout);
  if (!row || row->count(CellKind::number) == 0 || row->count(CellKind::text) != 1) return;
  const std::string_view label =
      row->cells[std::ranges::find(row->kinds, CellKind::text) - row->kinds.begin()].text();
  constexpr std::array labels{"total", "totals", "grandtotal", "sum"};
  if (std::ranges::count(labels, name_key(label)) == 0) return;

  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < layout.columns(); ++column) {
    if (row->kind(column) == CellKind::number && layout.holds_numbers[column]) columns.push_back(column);
  }
  if (columns.empty()) return;
  Column<double> values;
  const auto reader = number_reader(columns, values);
  TableBody body(contents, layout);
  body.read({&reader, 1});
  const std::int64_t terms = body.rows() - 1;

  bool all_match = terms > 0;
  bool any_is_near = false;
  for (std::size_t i = 0; i < columns.size() && terms > 0; ++i) {
    double sum = 0;
    for (std::size_t at = i; at < terms * columns.size(); at += columns.size())
      sum += std::isnan(values[at]) ? 0 : values[at];
    // A spreadsheet rounds the terms that it shows, and those errors add up as random ones do.
    const double place = last_place_of(row->cells[columns[i]].text());
    const double error = std::abs(values[terms * columns.size() + i] - sum) - 1e-12 * std::abs(sum);
    all_match = all_match && error <= (place < 1 ? place * std::sqrt(terms) : 0.5);
    any_is_near = any_is_near || error <= place * static_cast<double>(terms + 1) / 2;
  }
  const std::int64_t line = body.line_of(terms);
  if (all_match) {
    layout.body = layout.body.substr(0, row->begin - layout.body.data());
    layout.drop_final_empty_rows();
    layout.remarks.push_back(concat("left out the totals on line ", line));
  } else if (any_is_near) {
    throw TableFault{
        line,
        quoted_text(label) + " may be data or a row of totals; delete the row, or move it up if it is data"};
  } else {
    layout.remarks.push_back(
        concat(quoted_text(label), " on line ", line, " is data, since it holds no totals"));
  }
}

}  // namespace hotloop::io::detail
