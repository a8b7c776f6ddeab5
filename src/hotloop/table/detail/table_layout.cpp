// The data is found first, as rows of one shape. The header is the line above them that fits that shape.
#include "hotloop/table/detail/table_layout.hpp"

#include <algorithm>
#include <optional>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/ambiguities.hpp"

namespace hotloop::io::detail {
namespace {

bool is_unit(std::string_view text) {
  constexpr std::string_view units =
      "|%|c|f|k|°c|°f|°|deg|degc|degf|deg c|deg f|deg_c|deg_f|celsius|fahrenheit|kelvin|mm|cm|m|km|in|ft|"
      "mph|s|ms|min|h|d|day|days|g|kg|t|l|ml|pa|hpa|kpa|w|j|kj|mj|yyyy-mm-dd|";
  if ((text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']')))
    return true;
  text = text.substr(0, text.find('/'));  // So much in an hour, or on a square metre.
  const std::string_view word = trimmed(text.substr(text.starts_with("0.1") && text.size() > 3 ? 3 : 0));
  // Weather services write M for a missing value and T for a trace of rain.
  return word != "M" && word != "T" && units.find("|" + ascii_lower(word) + "|") != std::string_view::npos;
}

bool holds_units(const SampleRow& row, const SampleRow& below) {
  bool has_unit = false;
  for (std::size_t column = 0; column < row.used; ++column) {
    const std::string_view text = row.cells[column].text();
    const bool above_dates = below.kind(column) == CellKind::date && row.kind(column) == CellKind::text;
    if (!is_unit(text) && !text.empty() && text != "-" && !above_dates) return false;
    has_unit = has_unit || is_unit(text) || (above_dates && text == "-");
  }
  return has_unit && below.values() > 0;
}

std::size_t table_width(const TableSample& sample, std::size_t first_data_row,
                        const std::optional<SampleRow>& header) {
  // Separators at the end of every line make no column.
  std::size_t width = header ? header->used : 1;
  for (const SampleRow& row : std::span(sample.rows).subspan(first_data_row))
    width = std::max(width, std::min(row.used, sample.width));
  return header ? std::min(width, header->cells.size()) : width;
}

// Tells header, title and data apart by how each row agrees with the columns further down.
class HeaderSearch {
 public:
  HeaderSearch(const TableSample& sample, const TableOptions& options)
      : sample_(sample), options_(options), value_columns_(sample.value_columns) {}

  struct Result {
    std::optional<SampleRow> header;
    std::size_t first_data_row;
  };

  [[nodiscard]] Result find() const {
    const auto& rows = sample_.rows;
    const auto index = [&](auto row) { return static_cast<std::size_t>(row - rows.begin()); };
    const auto first_wide = std::ranges::find_if(rows, [&](const SampleRow& row) { return !is_title(row); });
    if (first_wide == rows.end()) return {{}, 0};
    if (options_.header == false) return {{}, index(first_wide)};
    if (starts_with_metadata()) return {rows[2], 3};

    const auto data = std::ranges::find_if(rows, [&](const SampleRow& row) { return is_data(row); });
    auto header = rows.end();
    for (auto row = rows.begin(); row != data && !value_columns_.empty(); ++row) {
      if (!is_header(*row)) continue;
      const bool after_title = header != rows.end() && header->filled() == 1 && row->line > header->next_line;
      if (header == rows.end() || after_title || (row->filled() > header->filled() && row->values() == 0))
        header = row;
    }
    const auto is_remark = [&](const SampleRow& row) { return !fits(row) || row.values() == 0; };
    if (data != rows.end() && data != rows.begin() && std::all_of(rows.begin(), data, is_remark)) {
      if (const auto names = header_from_r(data[-1], *data)) return {names, index(data)};
      // Numbers as names pass for data, and whatever stands above them for their header.
      const bool is_sparse = header == rows.end() || header->filled() + 1 < sample_.width;
      if (is_sparse && data > first_wide && !options_.header && numbers_are_names(sample_, *data))
        header = data;
      if (const auto names = header_in_comment(index(data)); names && header == rows.end())
        return {names, index(data)};
    }
    if (header == rows.end() && (options_.header == true || is_unusual_header(*first_wide)))
      header = first_wide;
    if (header == rows.end()) return {header_in_comment(index(first_wide)), index(first_wide)};
    return {*header, index(header) + 1};
  }

  // pandas and R leave the name of the first column out.
  [[nodiscard]] bool is_header(const SampleRow& row) const {
    return fits(row) && std::ranges::all_of(value_columns_, [&](std::size_t column) {
             return row.kind(column) == CellKind::text || (column == 0 && row.cells[0].size == 0);
           });
  }

 private:
  [[nodiscard]] bool fits(const SampleRow& row) const {
    return row.used <= sample_.width && (row.cells.size() >= sample_.width || value_columns_.empty() ||
                                         row.cells.size() > value_columns_.back());
  }

  // Names, one row of values and an empty line, as Open-Meteo puts the place above its weather.
  [[nodiscard]] bool starts_with_metadata() const {
    const auto& rows = sample_.rows;
    return rows.size() > 3 && rows[0].values() == 0 && rows[2].line > rows[1].next_line &&
           rows[2].values() == 0 && !value_columns_.empty() && is_header(rows[2]) && is_data(rows[3]) &&
           rows[1].values() > 0 && rows[2].cells[0].text() != rows[0].cells[0].text();
  }

  [[nodiscard]] bool is_title(const SampleRow& row) const {
    if (sample_.width < 2 || row.values() > 0) return false;
    return row.cells.size() == 1 || (row.filled() == 1 && !value_columns_.empty());
  }

  [[nodiscard]] bool is_data(const SampleRow& row) const {
    const auto values = std::count_if(value_columns_.begin(), value_columns_.end(),
                                      [&](std::size_t column) { return is_value(row.kind(column)); });
    return fits(row) && 2 * static_cast<std::size_t>(values) > value_columns_.size();
  }

  [[nodiscard]] bool is_unusual_header(const SampleRow& row) const {
    if (row.values() > 0) return numbers_are_names(sample_, row);
    if (row.count(CellKind::text) == 0) return false;
    if (!value_columns_.empty()) return row.count(CellKind::missing) == 0;
    const auto& known = options_.known_names;
    return known.empty() || std::any_of(row.cells.begin(), row.cells.end(), [&](const CellText& cell) {
             return std::any_of(known.begin(), known.end(), [&](const std::string& name) {
               return name_key(name) == name_key(cell.text());
             });
           });
  }

  // R's write.table quotes its names, and gives the column of row names no cell in the header.
  [[nodiscard]] std::optional<SampleRow> header_from_r(SampleRow row, const SampleRow& below) const {
    if (row.cells.size() + 1 != sample_.width || !below.cells[0].quoted ||
        !std::ranges::all_of(row.cells, &CellText::quoted))
      return {};
    row.cells.insert(row.cells.begin(), {row.begin, 0, false});
    ++row.used;
    return row;
  }

  // numpy.savetxt and some weather services write the header as a comment.
  [[nodiscard]] std::optional<SampleRow> header_in_comment(std::size_t first_data_row) const {
    const std::string_view comment = sample_.rows[first_data_row].comment;
    if (comment.size() < 3 || comment.find_first_of(":=\"") != std::string_view::npos) return {};
    RecordScanner scanner(comment.substr(1), sample_.separator, 0);
    SampleRow row = read_sample_row(scanner, options_);
    if (row.used != table_width(sample_, first_data_row, {}) || row.count(CellKind::text) != row.used)
      return {};
    row.begin = comment.data();
    return row;
  }

  const TableSample& sample_;
  const TableOptions& options_;
  const std::vector<std::size_t>& value_columns_;
};

void take_names(const SampleRow& row, std::vector<std::string>& names) {
  for (std::size_t i = 0; i < std::min(names.size(), row.used); ++i) names[i] = row.cells[i].unescaped();
}

// Passes over the byte-order mark, the lines that the options skip, and Excel's hint at the separator.
RecordScanner start_of_table(std::string_view text, TableOptions& options) {
  if (text.starts_with("PK\3\4"))
    throw TableFault{1, "this is a spreadsheet or a zip archive, expected text such as CSV"};
  RecordScanner start(without_byte_order_mark(text), {}, 1);
  while (start.line() <= options.skip_lines && !start.done()) start.skip_line();
  if (const std::string_view hint = RecordScanner(start).skip_line();
      hint.size() == 5 && hint.starts_with("sep=")) {
    if (options.separator.empty()) options.separator = hint.substr(4);
    start.skip_line();
  }
  return start;
}

// Takes any row of units, and returns where the body starts.
const char* body_below(const SampleRow& header, std::span<const SampleRow> data, const HeaderSearch& search,
                       TableLayout& layout) {
  // A dash is the unit of a plain number. In a row of several it is likelier to stand for missing values.
  const auto is_dash = [](const SampleRow& row) {
    return row.kind(0) == CellKind::text && row.cells[0].text() == "-";
  };
  const bool is_lone_dash = layout.columns() == 1 && !layout.options.is_paired && !data.empty() &&
                            is_dash(data[0]) && !layout.value_columns.empty() &&
                            std::ranges::count_if(data, is_dash) == 1;
  if (data.size() > 1 && (is_lone_dash || holds_units(data[0], data[1]))) {
    take_names(data[0], layout.units);
    layout.remarks.push_back(concat("line ", data[0].line, " holds units"));
    return data[0].end;
  }
  if (!data.empty() && !layout.options.header && !layout.value_columns.empty() && data[0].values() == 0 &&
      search.is_header(data[0])) {
    throw TableFault{
        data[0].line,
        concat("found ", quoted_text(data[0].cells[layout.value_columns.back()].text()),
               ", so this line and the one above may both be the header; pass --skip-lines ",
               data[0].line - 1,
               " if it is this one, --missing TEXT if its values are missing, or else --header")};
  }
  return header.end;
}

// Without a header, titles and comments just above the data may be rows, if they have its shape.
const char* body_without_header(const TableSample& sample, std::size_t first_data_row, RecordScanner start,
                                const TableLayout& layout) {
  const auto& rows = sample.rows;
  std::size_t first = first_data_row;
  const auto follows_a_gap = [&](std::size_t row) {
    return rows[row - 1].next_line < rows[row].line && rows[row].comment.empty();
  };
  while (first > 0 && !follows_a_gap(first) && layout.has_shape(rows[first - 1])) --first;
  RecordScanner scanner = first > 0 ? layout.scanner(rows[first - 1].end, rows[first - 1].next_line)
                                    : layout.scanner(start.position(), start.line());
  const char* const body = scanner.position();
  while (!layout.options.header && scanner.position() < rows[first_data_row].begin) {
    if (const std::int64_t line = scanner.line(); !layout.skip_comment(scanner) && scanner.next({}).used > 0)
      throw TableFault{line,
                       concat("this may be a remark or a row; pass --skip-lines ", line, " or --no-header")};
  }
  return body;
}

}  // namespace

bool TableLayout::has_shape(const SampleRow& row) const {
  const auto holds_text = [&](std::size_t column) { return row.kind(column) == CellKind::text; };
  return row.cells.size() >= columns() && row.used <= columns() &&
         std::ranges::none_of(value_columns, holds_text);
}

bool TableLayout::skip_comment(RecordScanner& scanner) const {
  RecordScanner after = scanner;
  if (!after.skip_comment()) return false;
  try {
    RecordScanner line({scanner.position(), after.position()}, separator, 0);
    if (*scanner.position() != '`' && has_shape(read_sample_row(line, options))) return false;
  } catch (const TableFault&) {  // NOLINT(bugprone-empty-catch): a comment may leave a quote open
  }
  scanner = after;
  return true;
}

void TableLayout::drop_final_empty_rows() {
  if (options.keep_empty_rows == true) return;
  // DOS ends a file with Ctrl-Z.
  const std::size_t last = body.find_last_not_of(std::string(" \t\r\n\x1A") + separator.symbol);
  const std::size_t end = last == std::string_view::npos ? 0 : body.find_first_of("\r\n", last);
  if (end < body.size()) body = body.substr(0, end + (body.substr(end, 2) == "\r\n" ? 2 : end > 0 ? 1 : 0));
}

void find_layout(std::string_view text, TableLayout& layout) {
  TableOptions& options = layout.options;
  layout.file_end = text.data() + text.size();
  const RecordScanner start = start_of_table(text, options);
  text = {start.position(), layout.file_end};

  TableSample sample = sample_table(text, start.line(), options);
  if (sample.rows.empty()) throw TableFault{0, "the file is empty, expected a table"};
  if (const auto [header, first_data_row] = HeaderSearch(sample, options).find();
      !header && options.separator.empty() && numbers_are_split(sample, first_data_row, options)) {
    sample = sample_with(text, start.line(), {}, options);
  }
  const HeaderSearch search(sample, options);
  const auto [header, first_data_row] = search.find();
  const auto data = std::span(sample.rows).subspan(first_data_row);
  layout.separator = sample.separator;
  layout.value_columns = sample.value_columns;
  layout.has_header = header.has_value();
  layout.names.resize(std::max(table_width(sample, first_data_row, header),
                               header ? 0 : std::min(options.least_columns, sample.width)));
  layout.units.resize(layout.columns());
  if (header) take_names(*header, layout.names);
  const char* const body = header ? body_below(*header, data, search, layout)
                                  : body_without_header(sample, first_data_row, start, layout);
  layout.body = {body, layout.file_end};
  layout.first_line = start.line() + count_line_ends({start.position(), body});
  layout.drop_final_empty_rows();
  if (const std::string_view above(start.position(), header ? header->begin : body); !trimmed(above).empty())
    layout.remarks.insert(layout.remarks.begin(),
                          concat("left out what stands above line ", start.line() + count_line_ends(above)));

  for (std::size_t column = 0; column < layout.columns(); ++column) {
    const auto count = [&](CellKind kind) {
      return std::ranges::count_if(data, [&](const SampleRow& row) { return row.kind(column) == kind; });
    };
    layout.holds_numbers.push_back(count(CellKind::number) >= count(CellKind::text) + count(CellKind::date));
  }
}

}  // namespace hotloop::io::detail
