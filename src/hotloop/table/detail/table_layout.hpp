#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/table/detail/table_sample.hpp"

namespace hotloop::io::detail {

// What the first lines of a file say about the table in it.
struct TableLayout {
  TableOptions options;
  Separator separator{};
  bool has_header = false;
  // One for each column.
  std::vector<std::string> names{};
  std::vector<std::string> units{};
  std::vector<bool> holds_numbers{};
  // The columns that hold mostly numbers or dates.
  std::vector<std::size_t> value_columns{};
  // What was left out, for a note to the user.
  std::vector<std::string> remarks{};
  // The rows, without title, header or totals.
  std::string_view body{};
  std::int64_t first_line = 1;
  // Where the padded file ends.
  const char* file_end = nullptr;

  [[nodiscard]] std::size_t columns() const { return names.size(); }
  [[nodiscard]] RecordScanner scanner(const char* start, std::int64_t line) const {
    return {{start, static_cast<std::size_t>(file_end - start)}, separator, line};
  }
  // Whether a row has the table's width, and no text where the table has numbers or dates.
  [[nodiscard]] bool has_shape(const SampleRow& row) const;
  // Passes a comment, if one is next. A line that starts like one but has the shape of the data is a row.
  bool skip_comment(RecordScanner& scanner) const;
  void drop_final_empty_rows();
};

// Completes a layout that has only its options. Throws TableFault.
void find_layout(std::string_view text, TableLayout& layout);

}  // namespace hotloop::io::detail
