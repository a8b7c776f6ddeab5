#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hotloop/core/input_file.hpp"
#include "hotloop/table/column.hpp"
#include "hotloop/table/date.hpp"

namespace hotloop::io {

inline constexpr std::int64_t max_table_line_bytes = std::int64_t{16} << 20;
inline constexpr std::size_t max_table_columns = 1'000'000;

// What is left unset is found from the file, which is refused where it is ambiguous.
struct TableOptions {
  // One character or "::". A space stands for any run of spaces and tabs.
  std::string separator{};
  // '.' or ','.
  char decimal = 0;
  DateOrder date_order = DateOrder::detect;
  std::optional<bool> header{};
  // In a table of nothing but text, the first row is a header only if it has one of these, when given.
  std::vector<std::string> known_names{};
  // How many columns the caller needs. With two, a line such as "1,5" cannot be one number. They count
  // even if the first rows leave them empty.
  std::size_t least_columns = 1;
  // Whether a line such as "12:" opens a group of rows, as in the Netflix Prize files.
  bool group_lines = false;
  // Lines to pass over unread.
  std::int64_t skip_lines = 0;
  // As iconv names it. The default is UTF-8, or UTF-16 if the file starts with its byte-order mark.
  std::string encoding{};
  // More spellings of a missing value, such as "M" or "-9999".
  std::vector<std::string> missing{};
  // Whether a row of empty cells, which in a single column is an empty line, is a row of missing values.
  // Unset, it is left out; but if the rows are paired with those of another file, it is an error.
  std::optional<bool> keep_empty_rows{};
  bool is_paired = false;
  // Is told what was left out, after the first read.
  std::function<void(const std::string&)> note{};
};

// The rest of a file as UTF-8, unpacked if it is gzipped.
FileContents read_table_text(InputFile& file, const TableOptions& options);

// A column to read, and where to put it. The type of `into` decides how the cells are parsed.
struct ColumnTarget {
  std::size_t column;
  std::variant<Column<double>*, Column<float>*, Column<std::int64_t>*, Column<Date>*, Labels*> into;
};

struct TablePart {
  std::int64_t number = 0;
  std::int64_t count = 1;
};

struct RowGroup {
  std::int64_t first_row;
  std::string name;
};

// The one reader of delimited text; docs/files.md has its rules. Opening finds the separator and header.
// Columns are then parsed in parallel, only as asked for.
//
//     Table table("weather.csv");
//     const Column<double> low = table.numbers(table.column("tmin"));
//
// A missing value is NaN among floating-point numbers, and an error in any other kind of column.
class Table {
 public:
  explicit Table(const std::string& path, const TableOptions& options = {});
  explicit Table(InputFile file, const TableOptions& options = {});
  Table(FileContents contents, std::string name, const TableOptions& options = {});
  Table(Table&&) noexcept;
  Table& operator=(Table&&) noexcept;
  ~Table();

  // What messages call the file.
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] bool has_header() const;
  [[nodiscard]] std::size_t columns() const;
  // One for each column: empty where there is no header or it has a gap.
  [[nodiscard]] const std::vector<std::string>& names() const;
  // One for each column, from a row of units below the header: empty where there is none.
  [[nodiscard]] const std::vector<std::string>& units() const;
  // Whether the first rows of the column are mostly numbers.
  [[nodiscard]] bool holds_numbers(std::size_t column) const;

  // The column with the first of these names that occurs, ignoring letter case, spaces and punctuation.
  [[nodiscard]] std::optional<std::size_t> find(const std::vector<std::string>& candidates) const;
  // The column that a user means by a name, or by a number from 1. The error lists those that exist.
  [[nodiscard]] std::size_t column(std::string_view name_or_number) const;
  // "'date', 'tmin', 'tmax'", for messages.
  [[nodiscard]] std::string column_list() const;

  // For MPI: cuts the rows into `count` parts at line ends and keeps one. Call it before reading. Line
  // numbers in errors are then wrong.
  void keep_part(TablePart part);
  // After reading a part: its decimal mark, or 0 if no number had one. Nothing if a quoted cell held a line
  // end, since the part may then have been cut within quotes.
  [[nodiscard]] std::optional<char> part_decimal() const;

  // Reads several columns in one pass.
  void read(const std::vector<ColumnTarget>& targets);
  Column<double> numbers(std::size_t column);
  Column<std::int64_t> integers(std::size_t column);
  Column<Date> dates(std::size_t column);
  Labels labels(std::size_t column);
  // The same, but an empty cell is a label too.
  Labels texts(std::size_t column);
  // Rows by `columns`, in C order. T is float or double.
  template <class T>
  Column<T> matrix(std::span<const std::size_t> columns);
  // The same, or nothing unless every cell is an int64 written in plain digits.
  std::optional<Column<std::int64_t>> matrix_if_integers(std::span<const std::size_t> columns);

  // These take a pass over the file if nothing has been read yet.
  std::int64_t rows();
  // The line of the file, from 1, on which a row starts.
  std::int64_t line_of(std::int64_t row);
  const std::vector<RowGroup>& groups();
  // Throws "weather.csv, line 12, column 'tmin': problem".
  [[noreturn]] void fail_at(std::int64_t row, std::size_t column, std::string_view problem);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hotloop::io
