#include "hotloop/io/array_file.hpp"

#include <utility>

#include "hotloop/core/progress.hpp"
#include "hotloop/core/runtime.hpp"
#include "hotloop/io/blocks.hpp"
#include "hotloop/io/csv_writer.hpp"
#include "hotloop/io/detail/numbers.hpp"
#include "hotloop/io/text.hpp"

namespace hotloop::io {
namespace {

std::vector<std::size_t> chosen_columns(const Table& table, const std::vector<std::string>& wanted) {
  std::vector<std::size_t> columns;
  columns.reserve(wanted.size());
  for (const std::string& name : wanted) columns.push_back(table.column(name));
  if (!wanted.empty()) return columns;
  // A first column without a name holds the row labels of pandas or R.
  const bool labelled = table.has_header() && table.columns() > 1 && table.names()[0].empty();
  for (std::size_t column = labelled ? 1 : 0; column < table.columns(); ++column) columns.push_back(column);
  return columns;
}

}  // namespace

ArrayFile::ArrayFile(const std::string& path, const ArrayOptions& options) {
  InputFile file(path);
  name_ = file.name();
  if (!is_npy(file) && !has_extension(path, ".npy") && !has_extension(path, ".npz")) {
    load_table(std::move(file), options);
  } else if (options.columns.empty()) {
    npy_.emplace(std::move(file), options.complex_numbers);
  } else {
    load_npy_columns(NpyFile(std::move(file)), options.columns);
  }
}

ArrayFile::ArrayFile(Array array, std::string name) : name_(std::move(name)), loaded_(std::move(array)) {}

void ArrayFile::load_table(InputFile file, const ArrayOptions& options) {
  TableOptions table_options = options.table;
  if (std::ranges::count(options.columns, "2") > 0) table_options.least_columns = 2;
  Table table(std::move(file), table_options);
  const std::vector<std::size_t> columns = chosen_columns(table, options.columns);
  for (const std::size_t column : columns) {
    if (table.has_header()) column_names_.push_back(table.names()[column]);
  }
  const auto shape = [&] {
    return columns.size() == 1 ? Shape{table.rows()} : Shape{table.rows(), std::ssize(columns)};
  };
  try {
    if (auto integers = options.keep_integers ? table.matrix_if_integers(columns) : std::nullopt) {
      loaded_ = to_array(std::move(*integers), shape());
    } else {
      Column<double> numbers = table.matrix<double>(columns);
      loaded_ = to_array(std::move(numbers), shape());
    }
  } catch (const Error& error) {
    const auto holds_numbers = [&](std::size_t column) { return table.holds_numbers(column); };
    if (!options.columns.empty() || columns.size() == 1 ||
        std::all_of(columns.begin(), columns.end(), holds_numbers))
      throw;
    fail(error.kind(), error.what(), "; choose among the columns ", table.column_list());
  }
}

void ArrayFile::load_npy_columns(NpyFile file, const std::vector<std::string>& columns) {
  const Shape shape = file.header().shape;
  require(shape.size() == 2, name_, " has shape ", shape, ", expected a matrix to choose columns from");
  std::vector<Index> numbers;
  for (const std::string& column : columns) {
    numbers.push_back(detail::parse_integer(column).value_or(0));
    require(numbers.back() >= 1 && numbers.back() <= shape[1], name_, " has no column ", quoted_text(column),
            "; its columns are 1 to ", shape[1], ", without a header");
  }
  npy_.emplace(std::move(file));
  const Array chosen = Array::empty(dtype(), {shape[0], std::ssize(columns)});
  const auto boxes = cut_into_boxes(Box::whole(shape), block_bytes / size_of(dtype()), order(), {1});
  for_each_block(*this, boxes, [&](const Box& box, const Array& block) {
    const Array rows = chosen.slice(0, box.start[0], box.start[0] + box.extents[0]);
    for (Index i = 0; i < std::ssize(numbers); ++i) rows.at(1, i).assign(block.at(1, numbers[i] - 1));
  });
  npy_.reset();
  loaded_ = columns.size() == 1 ? chosen.at(1, 0) : chosen;
}

Array ArrayFile::read() { return npy_ ? npy_->read() : loaded_; }

void ArrayFile::make_room(const Box& box, Array& storage) const {
  if (!storage || storage.dtype() != dtype() || storage.size() < box.size()) {
    storage = Array::empty(dtype(), {box.size()});
  }
}

Array ArrayFile::read(const Box& box, Array& storage) {
  if (!npy_) return box.of(loaded_);
  make_room(box, storage);
  return npy_->read(box, storage);
}

// A GPU leaves the cores idle, so there the copy is better made while it computes.
bool ArrayFile::reads_late() const { return npy_ && !npy_->is_pipe() && !has_device(); }

Array ArrayFile::prepare(const Box& box, Array& storage) {
  if (!npy_ || !reads_late()) return read(box, storage);
  npy_->prefetch(box);
  return {};
}

Array ArrayFile::finish(const Box& box, const Array& prepared) {
  if (!npy_ || !reads_late()) return prepared;
  make_room(box, late_storage_);
  const ProgressScope part_of_the_block(nullptr);
  return npy_->read_in_parallel(box, late_storage_);
}

void ArrayFile::flatten() {
  if (npy_) return npy_->flatten();
  loaded_ = loaded_.contiguous().reshape({loaded_.size()});
}

void ArrayFile::expect_one_pass() {
  if (npy_) npy_->expect_one_pass();
}

Array read_array(const std::string& path, const ArrayOptions& options) {
  return ArrayFile(path, options).read();
}

void write_array(OutputFile& file, const Array& array, const std::vector<std::string>& column_names) {
  if (has_extension(file.name(), ".npy")) return write_npy(file, array);
  CsvWriter csv(file);
  if (!column_names.empty()) csv.header(column_names);
  csv.rows(array);
}

void write_array(const std::string& path, const Array& array, const std::vector<std::string>& column_names) {
  OutputFile file(path);
  write_array(file, array, column_names);
  file.commit();
}

}  // namespace hotloop::io
