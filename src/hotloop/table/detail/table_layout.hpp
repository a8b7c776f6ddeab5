#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/table/detail/records.hpp"
#include "hotloop/table/table.hpp"

namespace hotloop::io::detail {

// What the first and last lines of a file say about the table in it.
struct TableLayout {
  Separator separator;
  bool has_header = false;
  bool group_lines = false;
  // One for each column.
  std::vector<std::string> names;
  std::vector<std::string> units;
  std::vector<bool> holds_numbers;
  // The rows, without title, header or totals.
  std::string_view body;
  std::int64_t first_line = 1;
  // Where the padded file ends.
  const char* file_end = nullptr;

  [[nodiscard]] std::size_t columns() const { return names.size(); }
  [[nodiscard]] RecordScanner scanner(const char* start, std::int64_t line) const {
    return {{start, static_cast<std::size_t>(file_end - start)}, separator, line};
  }
};

// Throws TableFault.
TableLayout find_layout(std::string_view text, const TableOptions& options);

}  // namespace hotloop::io::detail
