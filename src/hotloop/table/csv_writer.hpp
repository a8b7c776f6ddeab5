#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/core/output_file.hpp"

namespace hotloop::io {

// The ending of `path`, such as ".xlsx", if it promises a format that plain text is not.
std::string_view non_text_extension(std::string_view path);

// Writes rows that the table reader, pandas and spreadsheets read back: numbers with all their digits, NaN
// as "nan", and text quoted where it must be. A file named *.tsv gets tabs.
//
//     CsvWriter csv(file);
//     csv.row("station", "day");
//     csv.row(name, 212);
//
// Text that a spreadsheet would run as a formula, such as "=A1", gets an apostrophe in front.
class CsvWriter {
 public:
  explicit CsvWriter(OutputFile& file);

  CsvWriter& cell(std::string_view text);
  CsvWriter& cell(double value);
  CsvWriter& cell(float value);
  template <std::integral T>
  CsvWriter& cell(T value) {
    return raw_cell(std::to_string(value));
  }
  void end_row();

  template <class... Cells>
  void row(const Cells&... cells) {
    (cell(cells), ...);
    end_row();
  }
  void header(const std::vector<std::string>& names);
  // A row for each index of the first axis, with the other axes flattened. Formats in parallel.
  void rows(const Array& array);

 private:
  CsvWriter& raw_cell(std::string_view text);

  OutputFile& file_;
  char separator_;
  bool row_started_ = false;
};

}  // namespace hotloop::io
