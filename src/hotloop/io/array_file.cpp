#include "hotloop/io/array_file.hpp"

#include <utility>

#include "hotloop/core/text.hpp"
#include "hotloop/io/blocks.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io {
namespace {

std::vector<std::size_t> chosen_columns(const Table& table, const std::vector<std::string>& wanted) {
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    columns.push_back(table.column(name));
    const std::string& first = wanted[std::ranges::find(columns, columns.back()) - columns.begin()];
    require(first == name || name_key(first) != name_key(name), table.name(), " has only one column for ",
            quoted_text(first), " and ", quoted_text(name), "; its columns are ", table.column_list());
  }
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
    shape_ = loaded_.shape();
    return;
  }
  require(options.table.missing.empty(), "--missing is for tables, and ", name_, " is a .npy file");
  npy_.emplace(std::move(file), options.columns.empty() ? options.complex_numbers : ComplexNumbers::refused);
  shape_ = npy_->header().shape;
  if (!options.columns.empty() && !options.whole_npy) choose_npy_columns(options.columns);
}

ArrayFile::ArrayFile(Array array, std::string name)
    : name_(std::move(name)), shape_(array.shape()), loaded_(std::move(array)) {}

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

void ArrayFile::choose_npy_columns(const std::vector<std::string>& columns) {
  require(rank() == 2, name_, " has shape ", shape_, ", expected a matrix to choose columns from");
  for (const std::string& column : columns) {
    const Index number = detail::parse_integer(column).value_or(0);
    require(number >= 1 && number <= shape_[1], name_, " has no column ", quoted_text(column),
            "; its columns are 1 to ", shape_[1], ", without a header");
    columns_.push_back(number - 1);
  }
  shape_ = columns.size() == 1 ? Shape{shape_[0]} : Shape{shape_[0], std::ssize(columns)};
}

Array ArrayFile::read() {
  if (!npy_) return loaded_;
  Array storage;
  return columns_.empty() ? npy_->read() : read(Box::whole(shape_), storage, Threads::all);
}

Array ArrayFile::read(const Box& box, Array& storage, Threads threads) {
  if (!npy_) return box.of(loaded_);
  const auto read_stored = [&](const Box& part, Array& room) {
    make_room(room, dtype(), part.size());
    return npy_->read(part, room, threads);
  };
  if (columns_.empty()) return read_stored(box, storage);

  const CallScope call(threads == Threads::one ? Executor::host(1) : current_executor(Memory::host));
  const Box rows =
      Box::whole(npy_->header().shape).with_range(0, box.start[0], box.start[0] + box.extents[0]);
  const Shape extents{rows.extents[0], std::ssize(columns_)};
  make_room(storage, dtype(), extents.product());
  const Array chosen = arrange(storage, extents, Order::c);
  // In Fortran order a column can be read without its neighbours.
  const bool apart = npy_->header().order == Order::fortran;
  Array room;
  for (const Box& part : cut_into_boxes(apart ? rows.with_range(1, 0, 1) : rows,
                                        thread_block_bytes / size_of(dtype()), Order::c, {1})) {
    const Index first = part.start[0] - rows.start[0];
    const Array all = apart ? Array() : read_stored(part, room);
    for (Index i = 0; i < extents[1]; ++i) {
      const Index column = columns_[i];
      chosen.slice(0, first, first + part.extents[0])
          .slice(1, i, i + 1)
          .assign(apart ? read_stored(part.with_range(1, column, column + 1), room)
                        : all.slice(1, column, column + 1));
    }
  }
  return rank() == 1 ? chosen.reshape(box.extents) : box.with_range(0, 0, extents[0]).of(chosen);
}

void ArrayFile::expect_one_pass() {
  // With several columns, two blocks may need the same rows.
  if (npy_ && columns_.size() <= 1) npy_->expect_one_pass();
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
