#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hotloop/table/detail/records.hpp"
#include "hotloop/table/table.hpp"

namespace hotloop::io::detail {

// Some rows of a table, split into cells. Their text lasts no longer than the batch.
struct RowBatch {
  std::span<const CellText> cells;  // Rows by `width`.
  std::span<const std::int64_t> lines;
  std::size_t width;
  // Where the first row goes in the result.
  std::size_t slot;
  // '.', ',' or 0 while no number has shown it.
  char decimal;

  [[nodiscard]] std::size_t rows() const { return lines.size(); }
  [[nodiscard]] const CellText& at(std::size_t row, std::size_t column) const {
    return cells[row * width + column];
  }
};

// Thrown at the first number that has a point or comma, while the decimal mark is not known.
struct DecimalMarkNeeded {};
// Thrown by the reader of plain integers at any other cell.
struct NotPlainIntegers {};

// Turns cells into the values of a result. Threads call `convert` at once, on different slots.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  // Makes room for at most this many rows, and forgets any earlier attempt.
  virtual void start(std::size_t slots) = 0;
  virtual void convert(const RowBatch& batch) = 0;
  // Closes a gap left by lines that were not rows.
  virtual void move_rows(std::size_t from, std::size_t to, std::size_t count) = 0;
  virtual void finish(std::size_t rows) = 0;
  // The columns that it reads as numbers.
  [[nodiscard]] virtual std::span<const std::size_t> number_columns() const { return {}; }
};

// A reader that stores `per_row` values for each row.
template <class T>
class StoringReader : public ColumnReader {
 public:
  StoringReader(Column<T>& values, std::size_t per_row) : values_(values), per_row_(per_row) {}

  void start(std::size_t slots) override { values_.resize(slots * per_row_); }
  void move_rows(std::size_t from, std::size_t to, std::size_t count) override {
    std::copy_n(slot(from), count * per_row_, slot(to));
  }
  void finish(std::size_t rows) override { values_.resize(rows * per_row_); }

 protected:
  T* slot(std::size_t index) { return values_.data() + index * per_row_; }

 private:
  Column<T>& values_;
  std::size_t per_row_;
};

// T is float, double or int64, which here takes "12.0" too.
template <class T>
std::unique_ptr<ColumnReader> number_reader(std::span<const std::size_t> columns, Column<T>& into);
std::unique_ptr<ColumnReader> plain_integer_reader(std::span<const std::size_t> columns,
                                                   Column<std::int64_t>& into);
std::unique_ptr<ColumnReader> date_reader(std::size_t column, DateOrder order, Column<Date>& into);
std::unique_ptr<ColumnReader> label_reader(std::size_t column, Labels& into, bool takes_empty = false);

}  // namespace hotloop::io::detail
