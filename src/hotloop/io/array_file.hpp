#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hotloop/io/npy.hpp"
#include "hotloop/table/table.hpp"

namespace hotloop::io {

struct ArrayOptions {
  // The columns to read from a table or a matrix, by name or by number from 1. None means all.
  std::vector<std::string> columns{};
  // If set, `columns` applies only to tables: the caller picks the columns of a .npy file itself.
  bool whole_npy = false;
  // Whether a table of plain integers gives int64. Any other table gives float64.
  bool keep_integers = false;
  ComplexNumbers complex_numbers = ComplexNumbers::refused;
  TableOptions table{};
};

// An array in a .npy file, which is read as needed, or in a table, which is read on opening. The contents
// tell which it is. A table gives (rows, columns), or (rows,) if it has or is asked for one column.
class ArrayFile {
 public:
  explicit ArrayFile(const std::string& path, const ArrayOptions& options = {});
  // An array in memory that stands in for a file.
  ArrayFile(Array array, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] DType dtype() const { return npy_ ? npy_->header().dtype : loaded_.dtype(); }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape().size(); }
  [[nodiscard]] Order order() const { return npy_ && columns_.empty() ? npy_->header().order : Order::c; }
  // The shape of a complex array has one more axis, for the two parts, as NpyHeader says.
  [[nodiscard]] bool is_complex() const { return npy_ && npy_->header().is_complex; }
  // Whether all of it is in memory, as a table is.
  [[nodiscard]] bool is_loaded() const { return !npy_; }
  [[nodiscard]] bool is_pipe() const { return npy_ && npy_->is_pipe(); }
  // The names of the columns that were read, if the table has a header.
  [[nodiscard]] const std::vector<std::string>& column_names() const { return column_names_; }

  // In the file's memory order.
  Array read();
  // A part. `storage` grows if it must, and the result may live in it. Any thread may call this.
  Array read(const Box& box, Array& storage, Threads threads = Threads::one);
  // See NpyFile.
  void expect_one_pass();

 private:
  void load_table(InputFile file, const ArrayOptions& options);
  void choose_npy_columns(const std::vector<std::string>& columns);

  std::string name_;
  Shape shape_;
  std::optional<NpyFile> npy_;
  std::vector<Index> columns_;  // those of the .npy matrix that were chosen, if any were
  Array loaded_;
  std::vector<std::string> column_names_;
};

Array read_array(const std::string& path, const ArrayOptions& options = {});

// Writes .npy if the name ends so, and otherwise CSV, with a header if there are names. The path "" or "-"
// is standard output.
void write_array(OutputFile& file, const Array& array, const std::vector<std::string>& column_names = {});
void write_array(const std::string& path, const Array& array,
                 const std::vector<std::string>& column_names = {});

}  // namespace hotloop::io
