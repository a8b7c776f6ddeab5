#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "hotloop/table/detail/records.hpp"

namespace hotloop::io::detail {

enum class CellKind : std::uint8_t { empty, missing, number, date, text };

inline bool is_value(CellKind kind) { return kind == CellKind::number || kind == CellKind::date; }

struct SampleRow {
  std::vector<CellText> cells;
  std::vector<CellKind> kinds;
  // Cells up to the last that is not empty.
  std::size_t used = 0;
  const char* begin = nullptr;
  const char* end = nullptr;
  std::int64_t line = 0;
  std::int64_t next_line = 0;
  // The comment line just above, if there is one.
  std::string_view comment;

  [[nodiscard]] CellKind kind(std::size_t column) const {
    return column < kinds.size() ? kinds[column] : CellKind::empty;
  }
  [[nodiscard]] std::size_t count(CellKind wanted) const;
  [[nodiscard]] std::size_t values() const { return count(CellKind::number) + count(CellKind::date); }
  [[nodiscard]] std::size_t filled() const { return cells.size() - count(CellKind::empty); }
};

// The first rows of a file that are not empty, split at one separator.
struct TableSample {
  Separator separator;
  std::vector<SampleRow> rows;
  // The usual number of cells in a row.
  std::size_t width = 0;
  // The columns that hold mostly numbers or dates.
  std::vector<std::size_t> value_columns;

  // The later half, which titles and headers seldom reach.
  [[nodiscard]] std::span<const SampleRow> tail() const { return std::span(rows).subspan(rows.size() / 2); }
};

// Reads the next record whole.
SampleRow read_sample_row(RecordScanner& scanner, const TableOptions& options);

// Samples `text`, whose first line is `line`.
TableSample sample_with(std::string_view text, std::int64_t line, Separator separator,
                        const TableOptions& options);
// The same with the separator that the options name or that fits best.
TableSample sample_table(std::string_view text, std::int64_t line, const TableOptions& options);

}  // namespace hotloop::io::detail
