#pragma once

// The vectorised parts of the table reader against the plain ones, for the tests and the fuzzer. Texts lie in
// a padded file. Each check returns how much the fast path took on, or -1 if the two disagree.
#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "hotloop/table/detail/decimals.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/table/detail/plain_rows.hpp"

namespace hotloop::io::testing {

inline Index splits_as_the_scanner(std::string_view text, detail::Separator separator) try {
  using namespace detail;
  RecordScanner scanner(text, separator, 1);
  const std::size_t width = RecordScanner(scanner).next({}).cells;
  PlainRowSplitter splitter(separator, width, 40);
  std::vector<CellText> fast(splitter.capacity() * width);
  const auto [rows, end] = splitter.split(text, fast);
  const auto same = [](const CellText& a, const CellText& b) {
    return a.text() == b.text() && a.quoted == b.quoted;
  };
  std::vector<CellText> plain(width);
  for (std::size_t row = 0; row < rows; ++row) {
    try {
      if (scanner.skip_comment()) return -1;
      const auto [cells, used] = scanner.next(plain);
      if (cells != width || used == 0 || !std::equal(plain.begin(), plain.end(), &fast[row * width], same))
        return -1;
    } catch (const TableFault&) {
      return -1;
    }
  }
  const auto count = static_cast<Index>(rows);
  return rows == 0 || (end == scanner.position() && scanner.line() == count + 1) ? count : -1;
} catch (const detail::TableFault&) {
  return 0;  // In the first line, which gives the width.
}

inline Index splits_as_the_scanner(std::string_view text) {
  Index rows = 0;
  for (const auto separator : {detail::Separator{}, {','}, {'\t'}, {' '}, {':', true}}) {
    const Index more = splits_as_the_scanner(text, separator);
    if (more < 0) return more;
    rows += more;
  }
  return rows;
}

// Of the first lines, each taken as a cell.
inline Index converts_as_from_chars(std::string_view text, char mark) {
  std::vector<detail::CellText> cells;
  while (!text.empty() && cells.size() < detail::decimals_at_once) {
    const std::string_view line = text.substr(0, text.find('\n'));
    cells.push_back({line.data(), static_cast<std::uint32_t>(line.size()), false});
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  std::vector<double> values(cells.size() + 1);
  const bool all = detail::convert_decimals(cells, mark, values.data());
  Index converted = 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (std::isnan(values[i])) continue;
    const double expected = detail::parse_number(cells[i].text(), mark).value_or(NAN);
    if (std::bit_cast<std::uint64_t>(values[i]) != std::bit_cast<std::uint64_t>(expected)) return -1;
    ++converted;
  }
  return all == (converted == std::ssize(cells)) ? converted : -1;
}

}  // namespace hotloop::io::testing
