#include "hotloop/table/detail/table_sample.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/table/date.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io::detail {
namespace {

constexpr std::size_t sample_rows = 256;
constexpr std::size_t least_sample_rows = 4;
constexpr std::size_t sample_cells = std::size_t{1} << 14;

CellKind kind_of_cell(std::string_view text, const TableOptions& options) {
  if (text.empty()) return CellKind::empty;
  if (is_missing(text) || std::ranges::count(options.missing, text) > 0) return CellKind::missing;
  if (is_number(text)) return CellKind::number;
  const DateReadings date = parse_date(text);
  return date.day_first || date.month_first ? CellKind::date : CellKind::text;
}

std::size_t usual_width(std::span<const SampleRow> rows) {
  std::map<std::size_t, std::size_t> votes;
  std::size_t width = 0;
  // A tie goes to the later row, as titles come first.
  for (const SampleRow& row : rows) {
    if (++votes[row.cells.size()] >= votes[width]) width = row.cells.size();
  }
  return width;
}

// Rows that agree in width, then rows of nothing but values.
std::pair<std::size_t, std::size_t> fit_of(const TableSample& sample) {
  std::pair<std::size_t, std::size_t> fit;
  for (const SampleRow& row : sample.rows) {
    if (sample.width < 2 || row.used > sample.width || row.cells.size() + 1 < sample.width) continue;
    if (row.cells.size() < 2) continue;
    ++fit.first;
    if (row.cells.size() >= sample.width && row.count(CellKind::text) == 0) ++fit.second;
  }
  return fit;
}

Separator separator_named(const std::string& name) {
  const bool plain = name.size() == 1 && name != "\"" && (name == "\t" || (name[0] >= ' ' && name[0] <= '~'));
  if (!plain && name != "::") {
    fail(ErrorKind::invalid_argument, "the separator is ", quoted_text(name),
         ", expected one character or '::'");
  }
  return {name[0], name.size() == 2};
}

// Spaces also occur inside cells, so they separate only what no other separator explains as well.
bool blanks_fit_better(const TableSample& blanks, const TableSample& other) {
  const auto [rows, all_values] = fit_of(blanks);
  const auto [other_rows, other_values] = fit_of(other);
  if (other_rows > 0) return all_values > other_values && rows >= other_rows;
  const auto has = [](const TableSample& sample, CellKind kind) {
    const auto tail = sample.tail();
    return std::any_of(tail.begin(), tail.end(), [&](const SampleRow& row) { return row.count(kind) > 0; });
  };
  return rows > 0 &&
         (!has(other, CellKind::date) || !has(blanks, CellKind::text) || has(other, CellKind::text));
}

}  // namespace

std::size_t SampleRow::count(CellKind wanted) const {
  return static_cast<std::size_t>(std::count(kinds.begin(), kinds.end(), wanted));
}

SampleRow read_sample_row(RecordScanner& scanner, const TableOptions& options) {
  SampleRow row;
  row.begin = scanner.position();
  row.line = scanner.line();
  const std::size_t cells = RecordScanner(scanner).next({}).cells;
  if (cells > max_table_columns) {
    throw TableFault{row.line, "found " + std::to_string(cells) + " columns, the limit is " +
                                   std::to_string(max_table_columns)};
  }
  row.cells.resize(cells);
  row.used = scanner.next(row.cells).used;
  row.end = scanner.position();
  row.next_line = scanner.line();
  for (const CellText& cell : row.cells) row.kinds.push_back(kind_of_cell(cell.text(), options));
  return row;
}

TableSample sample_with(std::string_view text, std::int64_t line, Separator separator,
                        const TableOptions& options) {
  TableSample sample{separator, {}, 0, {}};
  RecordScanner scanner(text, separator, line);
  std::string_view comment;
  for (std::size_t cells = 0; !scanner.done() && sample.rows.size() < sample_rows;) {
    if (cells > sample_cells && sample.rows.size() >= least_sample_rows) break;
    if (const char* start = scanner.position(); scanner.skip_comment()) {
      comment = {start, static_cast<std::size_t>(scanner.position() - start)};
      continue;
    }
    SampleRow row = read_sample_row(scanner, options);
    if (row.used == 0 ||
        (options.group_lines && !group_name(row.cells[0], {row.cells.size(), row.used}).empty()))
      continue;
    // Among wider rows, "#gap" is a comment too.
    if (row.cells.size() == 1 && may_open_comment(*row.begin) && cells > sample.rows.size()) continue;
    row.comment = std::exchange(comment, {});
    cells += row.cells.size();
    sample.rows.push_back(std::move(row));
  }
  sample.width = usual_width(sample.tail());
  for (std::size_t column = 0; column < sample.width; ++column) {
    const auto values =
        std::ranges::count_if(sample.tail(), [&](const auto& row) { return is_value(row.kind(column)); });
    const auto texts =
        std::ranges::count(sample.tail(), CellKind::text, [&](const auto& row) { return row.kind(column); });
    if (values > 0 && values >= texts) sample.value_columns.push_back(column);
  }
  return sample;
}

TableSample sample_table(std::string_view text, std::int64_t line, const TableOptions& options) {
  const auto sample = [&](Separator separator) { return sample_with(text, line, separator, options); };
  if (!options.separator.empty()) return sample(separator_named(options.separator));

  TableSample best = sample({});
  if (best.rows.empty()) return best;
  const std::string_view seen = text.substr(0, static_cast<std::size_t>(best.rows.back().end - text.data()));
  // A separator that is not the file's can trip over quotes, which says nothing unless all others do too.
  std::optional<TableFault> fault;
  for (const Separator separator : {Separator{':', true}, {'\t'}, {';'}, {','}, {'|'}, {Separator::blanks}}) {
    const bool blanks = separator.symbol == Separator::blanks;
    if (separator.symbol == options.decimal || seen.find(separator.symbol) == std::string_view::npos)
      continue;
    try {
      TableSample candidate = sample(separator);
      const bool better = blanks ? blanks_fit_better(candidate, best) : fit_of(candidate) > fit_of(best);
      if (better) best = std::move(candidate);
    } catch (const TableFault& found) {
      if (!fault && (!blanks || best.width < 2)) fault = found;
    }
  }
  if (fault && (best.width < 2 || best.separator.symbol == Separator::blanks)) throw TableFault(*fault);
  return best;
}

}  // namespace hotloop::io::detail
