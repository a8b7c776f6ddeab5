#include "hotloop/table/detail/table_layout.hpp"

#include <algorithm>
#include <optional>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/ambiguities.hpp"
#include "hotloop/table/detail/table_sample.hpp"

namespace hotloop::io::detail {
namespace {

bool is_listed(std::string_view list, std::string_view word) {
  return word.size() < 16 && list.find("|" + ascii_lower(word) + "|") != std::string_view::npos;
}

bool is_unit(std::string_view text) {
  constexpr std::string_view units =
      "|-|%|c|f|k|°c|°f|°|deg|degc|degf|deg c|deg f|deg_c|deg_f|celsius|fahrenheit|kelvin|mm|cm|m|km|in|ft|"
      "mm/d|mm/day|m/s|km/h|mph|s|ms|min|h|d|day|days|g|kg|t|l|ml|pa|hpa|kpa|w/m2|mj/m2|yyyy-mm-dd|";
  const bool bracketed =
      (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
  return bracketed ||
         is_listed(units, trimmed(text.substr(text.starts_with("0.1") && text.size() > 3 ? 3 : 0)));
}

// Tells header, title and data apart by how each row agrees with the columns further down.
class HeaderSearch {
 public:
  HeaderSearch(const TableSample& sample, const TableOptions& options) : sample_(sample), options_(options) {
    for (std::size_t column = 0; column < sample.width; ++column) {
      std::size_t values = 0;
      std::size_t texts = 0;
      for (const SampleRow& row : sample.tail()) {
        values += is_value(row.kind(column)) ? 1 : 0;
        texts += row.kind(column) == CellKind::text ? 1 : 0;
      }
      if (values > 0 && values >= texts) value_columns_.push_back(column);
    }
  }

  struct Result {
    const SampleRow* header;
    std::size_t first_data_row;
  };

  [[nodiscard]] Result find() const {
    const auto& rows = sample_.rows;
    const auto index = [&](auto row) { return static_cast<std::size_t>(row - rows.begin()); };
    const auto first_wide =
        std::find_if(rows.begin(), rows.end(), [&](const SampleRow& row) { return !is_title(row); });
    if (first_wide == rows.end()) return {nullptr, 0};
    if (options_.header == false) return {nullptr, index(first_wide)};

    if (starts_with_metadata()) return {&rows[2], 3};

    const auto data =
        std::find_if(rows.begin(), rows.end(), [&](const SampleRow& row) { return is_data(row); });
    auto header = rows.end();
    for (auto row = rows.begin(); row != data && !value_columns_.empty(); ++row) {
      if (!is_header(*row)) continue;
      const bool after_title = header != rows.end() && header->filled() == 1 && row->line > header->next_line;
      if (header == rows.end() || after_title || (row->filled() > header->filled() && row->values() == 0))
        header = row;
    }
    // Numbers as names pass for data, and whatever stands above them for their header.
    const auto is_remark = [&](const SampleRow& row) { return !fits(row) || row.values() == 0; };
    const bool is_sparse = header == rows.end() || header->filled() + 1 < sample_.width;
    if (is_sparse && data != rows.end() && data > first_wide && std::all_of(rows.begin(), data, is_remark) &&
        !options_.header && numbers_are_names(sample_, *data))
      header = data;
    if (header == rows.end() && (options_.header == true || is_unusual_header(*first_wide)))
      header = first_wide;
    return header == rows.end() ? Result{nullptr, index(first_wide)} : Result{&*header, index(header) + 1};
  }

  [[nodiscard]] bool is_value_column(std::size_t column) const {
    return std::binary_search(value_columns_.begin(), value_columns_.end(), column);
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

  // pandas and R leave the name of the first column out.
  [[nodiscard]] bool is_header(const SampleRow& row) const {
    return fits(row) && std::all_of(value_columns_.begin(), value_columns_.end(), [&](std::size_t column) {
             return row.kind(column) == CellKind::text || (column == 0 && row.cells[0].size == 0);
           });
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

  const TableSample& sample_;
  const TableOptions& options_;
  std::vector<std::size_t> value_columns_;
};

void take_names(const SampleRow& row, std::vector<std::string>& names) {
  for (std::size_t i = 0; i < std::min(names.size(), row.used); ++i) names[i] = row.cells[i].unescaped();
}

// numpy.savetxt writes its header as a comment.
void take_names_from_comment(const SampleRow& first_row, TableLayout& layout) {
  if (first_row.comment.size() < 3 || first_row.comment.find_first_of(":=\"") != std::string_view::npos)
    return;
  RecordScanner scanner = layout.scanner(first_row.comment.data() + 1, first_row.line - 1);
  const SampleRow row = read_sample_row(scanner);
  if (row.used != layout.columns() || row.count(CellKind::text) != row.used) return;
  take_names(row, layout.names);
  layout.has_header = true;
}

std::optional<SampleRow> last_row(const TableLayout& layout) {
  constexpr std::size_t max_search_bytes = std::size_t{1} << 20;
  std::string_view rest =
      layout.body.substr(layout.body.size() - std::min(layout.body.size(), max_search_bytes));
  for (std::size_t end = 0; (end = rest.find_last_of("\r\n")) != std::string_view::npos;
       rest = rest.substr(0, end)) {
    const std::string_view line = rest.substr(end + 1);
    if (line.empty()) continue;
    if (std::count(line.begin(), line.end(), '"') % 2 != 0) break;
    RecordScanner scanner = layout.scanner(&line.front(), 0);
    try {
      if (scanner.skip_comment()) continue;
      if (SampleRow row = read_sample_row(scanner); row.used > 0) return row;
    } catch (const TableFault&) {
      break;  // Reading the rows will report it, with its line.
    }
  }
  return std::nullopt;
}

void cut_totals_row(const TableSample& sample, const HeaderSearch& search, TableLayout& layout) {
  const std::optional<SampleRow> row = last_row(layout);
  if (!row || row->values() == 0 || row->count(CellKind::text) != 1) return;
  const auto column = static_cast<std::size_t>(
      std::find(row->kinds.begin(), row->kinds.end(), CellKind::text) - row->kinds.begin());
  const std::string_view label = row->cells[column].text();
  if (!is_listed("|total|total:|totals|totals:|grand total|sum|sum:|", label)) return;
  const bool is_ordinary_label =
      std::any_of(sample.rows.begin(), sample.rows.end(), [&](const SampleRow& other) {
        return other.begin >= layout.body.data() && other.begin != row->begin && column < other.used &&
               other.cells[column].text() == label;
      });
  if (is_ordinary_label) return;
  const std::string_view before =
      layout.body.substr(0, static_cast<std::size_t>(row->begin - layout.body.data()));
  if (!search.is_value_column(column) && row->filled() >= layout.columns()) {
    throw TableFault{
        layout.first_line + count_line_ends(before),
        quoted_text(label) + " may be data or a row of totals; delete the row, or move it up if it is data"};
  }
  layout.body = before;
}

std::size_t table_width(const TableSample& sample, const SampleRow* header, std::span<const SampleRow> data) {
  // Separators at the end of every line make no column.
  std::size_t width = header != nullptr ? header->used : 1;
  for (const SampleRow& row : data) width = std::max(width, std::min(row.used, sample.width));
  return header != nullptr ? std::min(width, header->cells.size()) : width;
}

}  // namespace

TableLayout find_layout(std::string_view text, const TableOptions& options) {
  TableLayout layout;
  layout.file_end = text.data() + text.size();
  layout.group_lines = options.group_lines;
  if (text.starts_with("PK\3\4")) {
    throw TableFault{1, "this is a spreadsheet or a zip archive, expected text such as CSV"};
  }
  RecordScanner start(without_byte_order_mark(text), {}, 1);
  while (start.line() <= options.skip_lines && !start.done()) start.skip_line();
  TableOptions chosen = options;
  if (const std::string_view hint = RecordScanner(start).skip_line();
      hint.size() == 5 && hint.starts_with("sep=")) {
    if (chosen.separator.empty()) chosen.separator = hint.substr(4);
    start.skip_line();
  }
  text.remove_prefix(static_cast<std::size_t>(start.position() - text.data()));

  TableSample sample = sample_table(text, start.line(), chosen);
  if (sample.rows.empty()) throw TableFault{0, "the file is empty, expected a table"};
  if (const auto [header, first_data_row] = HeaderSearch(sample, chosen).find();
      header == nullptr && chosen.separator.empty() && numbers_are_split(sample, first_data_row, chosen)) {
    sample = sample_with(text, start.line(), {}, chosen.group_lines);
  }
  const HeaderSearch search(sample, chosen);
  const auto [header, first_data_row] = search.find();
  const auto data = std::span(sample.rows).subspan(first_data_row);
  layout.separator = sample.separator;
  layout.names.resize(table_width(sample, header, data));
  layout.units.resize(layout.columns());
  layout.has_header = header != nullptr;

  const SampleRow* above = first_data_row > 0 ? &sample.rows[first_data_row - 1] : nullptr;
  if (header != nullptr) {
    take_names(*header, layout.names);
    const auto unit_or_empty = [](const CellText& cell) { return cell.size == 0 || is_unit(cell.text()); };
    if (data.size() > 1 && data[1].values() > 0 &&
        std::all_of(data[0].cells.begin(), data[0].cells.end(), unit_or_empty)) {
      take_names(data[0], layout.units);
      above = data.data();
    }
  } else if (options.header != false) {
    take_names_from_comment(data.front(), layout);
  }
  layout.body = above != nullptr ? text.substr(static_cast<std::size_t>(above->end - text.data())) : text;
  layout.first_line = above != nullptr ? above->next_line : start.line();

  for (std::size_t column = 0; column < layout.columns(); ++column) {
    const auto count = [&](CellKind kind) {
      return std::count_if(data.begin(), data.end(),
                           [&](const SampleRow& row) { return row.kind(column) == kind; });
    };
    layout.holds_numbers.push_back(count(CellKind::number) >= count(CellKind::text) + count(CellKind::date));
  }
  cut_totals_row(sample, search, layout);
  return layout;
}

}  // namespace hotloop::io::detail
