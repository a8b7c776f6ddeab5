#include "hotloop/table/detail/ambiguities.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io::detail {
namespace {

using SampleRows = std::span<const SampleRow>;

bool is_year(double number) { return number >= 1800 && number <= 2300 && number == static_cast<int>(number); }

double number_in(const CellText& cell) {
  return parse_number(cell.text(), '.').value_or(parse_number(cell.text(), ',').value_or(0));
}

// The numbers of a row that stand above numbers, beside those below them.
class NumberedRow {
 public:
  NumberedRow(const SampleRow& row, SampleRows below) : row_(row), below_(below) {
    for (std::size_t column = 0; column < row.used; ++column) {
      const auto has_number = [&](const SampleRow& other) { return other.kind(column) == CellKind::number; };
      if (has_number(row) && std::ranges::any_of(below, has_number)) columns_.push_back(column);
    }
    for (const std::size_t column : columns_) numbers_.push_back(number_in(row.cells[column]));
  }

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }
  [[nodiscard]] double front() const { return numbers_.front(); }
  // The difference of each number from the one before, or 0 unless it is the same for all.
  [[nodiscard]] double step() const { return step_in(row_); }
  [[nodiscard]] bool rises() const {
    return std::ranges::adjacent_find(numbers_, std::greater_equal()) == numbers_.end();
  }
  [[nodiscard]] bool is_of_years() const {
    return std::ranges::all_of(numbers_, is_year) && (rises() || step() < 0);
  }
  [[nodiscard]] bool alone_has_even_steps() const {
    const auto is_even = [&](const SampleRow& row) { return step_in(row) != 0; };
    return is_even(row_) && 2 * std::ranges::count_if(below_, is_even) < std::ssize(below_);
  }

  template <class Test>
  [[nodiscard]] bool all_cells(const Test& test) const {
    return std::ranges::all_of(columns_, [&](std::size_t column) { return test(row_.cells[column]); });
  }
  template <class Test>
  [[nodiscard]] double share_below(const Test& test) const {
    double passed = 0;
    double all = 0;
    for (const SampleRow& row : below_) {
      for (const std::size_t column : columns_) {
        if (row.kind(column) != CellKind::number) continue;
        passed += test(row.cells[column]) ? 1 : 0;
        ++all;
      }
    }
    return passed / all;
  }

 private:
  [[nodiscard]] double step_in(const SampleRow& row) const {
    if (size() < 2 || columns_.back() >= row.used) return 0;
    const auto step_to = [&](std::size_t i) {
      return number_in(row.cells[columns_[i]]) - number_in(row.cells[columns_[i - 1]]);
    };
    for (std::size_t i = 2; i < size(); ++i) {
      if (step_to(i) != step_to(1)) return 0;
    }
    return step_to(1);
  }

  const SampleRow& row_;
  SampleRows below_;
  std::vector<std::size_t> columns_;
  std::vector<double> numbers_;
};

// Whether the row has a cell of this kind where the rows below have only numbers.
bool stands_above_numbers(CellKind kind, const SampleRow& row, SampleRows below) {
  for (std::size_t column = 0; column < row.used; ++column) {
    const auto holds = [&](CellKind held) {
      return std::ranges::any_of(below, [&](const SampleRow& other) { return other.kind(column) == held; });
    };
    if (row.kind(column) == kind && holds(CellKind::number) && !holds(kind)) return true;
  }
  return false;
}

bool holds_flags(const SampleRow& row) {
  return std::ranges::all_of(row.cells,
                             [](const CellText& cell) { return cell.text() == "0" || cell.text() == "1"; });
}

// A writer of decimals either gives all the same number of places, or drops zeros from their end. Integers
// have no leading zeros, unless all are padded to one width.
struct CommaEvidence {
  bool one_number = false;
  bool two_columns = false;

  explicit CommaEvidence(SampleRows rows) {
    std::set<std::size_t> widths;
    std::set<std::string_view> long_ends;
    std::size_t bare = 0;
    std::size_t counting = 0;
    bool leading_zero = false;
    bool trailing_zero = false;
    bool varies = false;
    for (const SampleRow& row : rows) {
      bare += row.cells.size() == 1 ? 1 : 0;
      two_columns = two_columns || row.count(CellKind::empty) > 0;
      if (row.used < 2) continue;
      const std::string_view end = row.cells[1].text();
      one_number = one_number || row.cells[0].text() == "-0";
      if (&row != rows.data()) {
        const SampleRow& above = (&row)[-1];
        counting += number_in(row.cells[0]) == number_in(above.cells[0]) + 1 ? 1 : 0;
        varies = varies || (above.used > 1 && above.cells[1].text() != end);
      }
      if (!parse_integer(end)) continue;
      widths.insert(end.size());
      if (end.size() == 1) continue;
      long_ends.insert(end);
      leading_zero = leading_zero || end.front() == '0';
      trailing_zero = trailing_zero || end.back() == '0';
    }
    // One line without a comma may be a damaged row of two columns.
    one_number = one_number || (leading_zero && widths.size() > 1) || (bare > 1 && 20 * bare > rows.size());
    // A tenth of all fractions begin with 0.
    constexpr std::size_t too_many_for_chance = 60;
    two_columns = two_columns || (rows.size() >= 3 && std::ranges::all_of(rows, holds_flags)) ||
                  (trailing_zero && widths.size() > 1 && bare == 0) ||
                  (!leading_zero && long_ends.size() >= too_many_for_chance) ||
                  (rows.size() >= 8 && counting + 1 == rows.size() && varies);
  }
};

bool has_padded_group(const SampleRow& row) {
  return std::any_of(row.cells.begin() + 1, row.cells.end(),
                     [](const CellText& cell) { return cell.text().starts_with('0'); });
}

}  // namespace

bool numbers_are_names(const TableSample& sample, const SampleRow& row) {
  const SampleRows below(&row + 1, sample.rows.data() + sample.rows.size());
  if (stands_above_numbers(CellKind::date, row, below)) return true;
  const NumberedRow numbers(row, below);
  if (numbers.size() == 0) return false;
  // R and Python's csv module quote names, and not numbers.
  const auto is_quoted = [](const CellText& cell) { return cell.quoted; };
  const auto is_integer = [](const CellText& cell) { return parse_integer(cell.text()).has_value(); };
  const auto is_quoted_name = [](const CellText& cell) { return cell.quoted && parse_integer(cell.text()); };
  if (numbers.all_cells(is_quoted_name) && numbers.size() > 1 && numbers.share_below(is_quoted) == 0)
    return true;

  const auto names_a_year = [](const CellText& cell) { return is_year(number_in(cell)); };
  const bool years = numbers.is_of_years() && numbers.share_below(names_a_year) < 0.25;
  const bool above_fractions = numbers.all_cells(is_integer) && numbers.share_below(is_integer) < 0.25;
  // As pandas names columns.
  const bool from_zero = numbers.front() == 0 && (numbers.size() == 1 || numbers.step() == 1);
  const bool is_scale = numbers.size() >= 3 && numbers.alone_has_even_steps();
  const bool is_long_scale = is_scale && numbers.size() >= 5;
  const auto lacks_label = [](const SampleRow& other) { return other.cells[0].size == 0; };
  const bool has_corner = stands_above_numbers(CellKind::text, row, below) ||
                          stands_above_numbers(CellKind::empty, row, below) ||
                          (lacks_label(row) && std::ranges::none_of(below, lacks_label));
  if (has_corner && (from_zero || is_scale || (years && numbers.size() > 1))) return true;
  if (years && (numbers.size() >= 3 ? numbers.step() != 0 : numbers.step() == 1)) return true;
  if (is_long_scale && above_fractions && below.size() >= 3) return true;

  // Data that starts with 0 is often sorted by an id or a count, or has more zeros below.
  const auto first_number = [](const SampleRow& other) { return number_in(other.cells[0]); };
  const double second = first_number(below.front());
  const bool goes_on = std::ranges::is_sorted(below, {}, first_number) &&
                       (second <= 1 || (below.size() > 1 && first_number(below[1]) == 2 * second));
  const bool is_zero_alone =
      from_zero && numbers.size() < 3 && numbers.size() == row.filled() && numbers.all_cells(is_integer) &&
      std::ranges::none_of(below, [](const SampleRow& other) { return other.cells[0].text() == "0"; });
  const bool unlike_the_rest =
      is_long_scale || (years && numbers.size() > 1) || (is_scale && numbers.is_of_years()) ||
      (((is_scale && from_zero) || is_zero_alone) && !goes_on) ||
      (above_fractions && (years || is_zero_alone || (from_zero && numbers.size() > 1) ||
                           (numbers.rises() && numbers.size() >= 3)));
  if (!unlike_the_rest) return false;
  throw TableFault{row.line, "these numbers may be column names or data; pass --header or --no-header"};
}

bool numbers_are_split(const TableSample& sample, std::size_t first_data_row, const TableOptions& options) {
  const SampleRows data = std::span(sample.rows).subspan(first_data_row);
  const auto is_one_number = [](const SampleRow& row) { return is_number(trimmed({row.begin, row.end})); };
  if (sample.width < 2 || options.least_columns > 1 || !std::ranges::all_of(data, is_one_number))
    return false;
  if (sample.separator.symbol != ',' || sample.width > 2) {
    if (first_data_row == 0 && std::ranges::none_of(data, has_padded_group)) return false;
    throw TableFault{data.front().line,
                     "this may be one number in groups of thousands or several columns; pass --separator tab "
                     "for one number, or else the separator"};
  }
  if (options.decimal == '.') return false;
  const CommaEvidence evidence(data);
  if (evidence.one_number != evidence.two_columns) return evidence.one_number;
  throw TableFault{
      data.front().line,
      "the comma may be a decimal mark or separate two columns; pass --decimal , or --separator ,"};
}

}  // namespace hotloop::io::detail
