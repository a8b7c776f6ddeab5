#include "hotloop/table/table.hpp"

#include <algorithm>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/table/detail/table_body.hpp"
#include "hotloop/table/detail/totals.hpp"

namespace hotloop::io {

struct Table::State {
  State(FileContents file_contents, std::string file_name, TableOptions options)
      : contents(std::move(file_contents)),
        name(std::move(file_name)),
        layout{std::move(options)},
        body(contents, layout) {}

  [[noreturn]] void report(const detail::TableFault& fault) const {
    std::string place = name;
    if (fault.line > 0) place += ", line " + std::to_string(fault.line);
    if (fault.column < layout.columns()) {
      const std::string& column = layout.names[fault.column];
      place += ", column " + (column.empty() ? std::to_string(fault.column + 1) : quoted_text(column));
    }
    fail(ErrorKind::invalid_argument, place, ": ", fault.problem);
  }

  void check(std::span<const std::size_t> columns) const {
    for (const std::size_t column : columns) {
      if (column >= layout.columns()) {
        fail(ErrorKind::invalid_argument, name, " has ", layout.columns(), " columns, expected at least ",
             column + 1);
      }
    }
  }

  void read(detail::TableBody::Readers readers) {
    try {
      body.read(readers);
    } catch (const detail::TableFault& fault) {
      report(fault);
    }
    const auto note = std::exchange(layout.options.note, nullptr);
    std::string text;
    for (const std::string& remark : layout.remarks) text += "; " + remark;
    if (const auto [count, first_line] = body.left_out(); count > 0)
      text += concat("; left out ", count,
                     count == 1 ? " comment or empty row, on line " : " comments or empty rows, from line ",
                     first_line);
    if (note && !text.empty()) note(name + ":" + text.substr(1));
  }
  void read(const std::unique_ptr<detail::ColumnReader>& reader) { read({&reader, 1}); }

  const detail::TableBody& indexed_body() {
    if (!body.indexed()) read(detail::TableBody::Readers());
    return body;
  }

  FileContents contents;
  std::string name;
  detail::TableLayout layout;
  detail::TableBody body;
};

namespace {

template <class Result>
Result read_one_column(Table& table, std::size_t column) {
  Result result;
  table.read({{column, &result}});
  return result;
}

}  // namespace

Table::Table(const std::string& path, const TableOptions& options) : Table(InputFile(path), options) {}

Table::Table(InputFile file, const TableOptions& options)
    : Table(read_table_text(file, options), file.name(), options) {}

Table::Table(FileContents contents, std::string name, const TableOptions& options)
    : state_(std::make_unique<State>(std::move(contents), std::move(name), options)) {
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',') {
    fail(ErrorKind::invalid_argument, "the decimal mark is ", quoted_text({&options.decimal, 1}),
         ", expected '.' or ','");
  }
  try {
    detail::find_layout(state_->contents.text(), state_->layout);
    detail::leave_out_totals(state_->contents, state_->layout);
  } catch (const detail::TableFault& fault) {
    state_->report(fault);
  }
}

Table::Table(Table&&) noexcept = default;
Table& Table::operator=(Table&&) noexcept = default;
Table::~Table() = default;

const std::string& Table::name() const { return state_->name; }
bool Table::has_header() const { return state_->layout.has_header; }
std::size_t Table::columns() const { return state_->layout.columns(); }
const std::vector<std::string>& Table::names() const { return state_->layout.names; }
const std::vector<std::string>& Table::units() const { return state_->layout.units; }
bool Table::holds_numbers(std::size_t column) const { return state_->layout.holds_numbers.at(column); }

std::optional<std::size_t> Table::find(const std::vector<std::string>& candidates) const {
  for (const std::string& candidate : candidates) {
    const std::string key = name_key(candidate);
    std::vector<std::size_t> exact;
    std::vector<std::size_t> similar;
    for (std::size_t i = 0; i < columns() && !candidate.empty(); ++i) {
      if (names()[i] == candidate) exact.push_back(i);
      if (!key.empty() && name_key(names()[i]) == key) similar.push_back(i);
    }
    const std::vector<std::size_t>& matches = exact.empty() ? similar : exact;
    if (matches.size() > 1) {
      fail(ErrorKind::invalid_argument, name(), ": columns ", matches[0] + 1, " and ", matches[1] + 1,
           " both match ", quoted_text(candidate), "; choose one by its number");
    }
    if (!matches.empty()) return matches[0];
  }
  return std::nullopt;
}

std::size_t Table::column(std::string_view name_or_number) const {
  if (const std::optional<std::size_t> named = find({std::string(name_or_number)})) return *named;
  const std::int64_t number = detail::parse_integer(name_or_number).value_or(0);
  if (number < 1 || std::cmp_greater(number, columns())) {
    fail(ErrorKind::invalid_argument, name(), " has no column ", quoted_text(name_or_number),
         "; its columns are ", column_list());
  }
  return static_cast<std::size_t>(number - 1);
}

std::string Table::column_list() const {
  constexpr std::size_t max_listed = 20;
  if (!has_header()) return "1 to " + std::to_string(columns()) + ", without a header";
  std::string list;
  for (std::size_t i = 0; i < std::min(columns(), max_listed); ++i) {
    list += (i == 0 ? "" : ", ") + (names()[i].empty() ? std::to_string(i + 1) : quoted_text(names()[i]));
  }
  return columns() > max_listed ? list + " and " + std::to_string(columns() - max_listed) + " more" : list;
}

void Table::keep_part(TablePart part) {
  std::string_view& body = state_->layout.body;
  const auto start_of = [&](std::int64_t number) {
    if (number == 0) return std::size_t{0};
    const std::size_t line_end = body.find('\n', body.size() * number / part.count);
    return line_end == std::string_view::npos ? body.size() : line_end + 1;
  };
  const std::size_t begin = start_of(part.number);
  body = body.substr(begin, start_of(part.number + 1) - begin);
}

std::optional<char> Table::part_decimal() const {
  return state_->body.minds_quotes() ? std::nullopt : std::optional(state_->body.decimal_used());
}

void Table::read(const std::vector<ColumnTarget>& targets) {
  std::vector<std::unique_ptr<detail::ColumnReader>> readers;
  for (const ColumnTarget& target : targets) {
    state_->check({&target.column, 1});
    const auto make_reader = [&]<class Result>(Result* into) {
      if constexpr (std::is_same_v<Result, Labels>) {
        return detail::label_reader(target.column, *into);
      } else if constexpr (std::is_same_v<Result, Column<Date>>) {
        return detail::date_reader(target.column, state_->layout.options.date_order, *into);
      } else {
        return detail::number_reader({&target.column, 1}, *into);
      }
    };
    readers.push_back(std::visit(make_reader, target.into));
  }
  state_->read(readers);
}

Column<double> Table::numbers(std::size_t column) { return read_one_column<Column<double>>(*this, column); }
Column<std::int64_t> Table::integers(std::size_t column) {
  return read_one_column<Column<std::int64_t>>(*this, column);
}
Column<Date> Table::dates(std::size_t column) { return read_one_column<Column<Date>>(*this, column); }
Labels Table::labels(std::size_t column) { return read_one_column<Labels>(*this, column); }

Labels Table::texts(std::size_t column) {
  state_->check({&column, 1});
  Labels texts;
  state_->read(detail::label_reader(column, texts, true));
  return texts;
}

template <class T>
Column<T> Table::matrix(std::span<const std::size_t> columns) {
  state_->check(columns);
  Column<T> values;
  state_->read(detail::number_reader(columns, values));
  return values;
}
template Column<float> Table::matrix(std::span<const std::size_t>);
template Column<double> Table::matrix(std::span<const std::size_t>);

std::optional<Column<std::int64_t>> Table::matrix_if_integers(std::span<const std::size_t> columns) {
  state_->check(columns);
  try {
    Column<std::int64_t> values;
    state_->read(detail::plain_integer_reader(columns, values));
    return values;
  } catch (const detail::NotPlainIntegers&) {
    return std::nullopt;
  }
}

std::int64_t Table::rows() { return state_->indexed_body().rows(); }
std::int64_t Table::line_of(std::int64_t row) { return state_->indexed_body().line_of(row); }
const std::vector<RowGroup>& Table::groups() { return state_->indexed_body().groups(); }

void Table::fail_at(std::int64_t row, std::size_t column, std::string_view problem) {
  state_->report({line_of(row), std::string(problem), column});
}

}  // namespace hotloop::io
