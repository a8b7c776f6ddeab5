#include "hotloop/table/detail/column_readers.hpp"

#include <fast_float/fast_float.h>

#include <array>
#include <cmath>
#include <limits>
#include <mutex>
#include <optional>
#include <type_traits>

#include "hotloop/core/text.hpp"
#include "hotloop/table/detail/decimals.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io::detail {
namespace {

[[noreturn]] void fail_cell(const RowBatch& batch, std::size_t row, std::size_t column,
                            const std::string& expected) {
  const CellText& cell = batch.at(row, column);
  const std::string found = cell.size == 0 ? "an empty cell" : quoted_text(cell.text());
  throw TableFault{batch.lines[row], "found " + found + ", expected " + expected, column};
}

[[gnu::noinline]] double unusual_number(const RowBatch& batch, std::size_t row, std::size_t column) {
  const std::string_view text = batch.at(row, column).text();
  if (is_missing(text)) return std::numeric_limits<double>::quiet_NaN();
  if (batch.decimal == 0 && text.find_first_of(".,") != std::string_view::npos && is_number(text)) {
    throw DecimalMarkNeeded{};
  }
  if (const std::optional<double> value = parse_number(text, batch.decimal == 0 ? '.' : batch.decimal))
    return *value;
  if (!is_number(text)) fail_cell(batch, row, column, "a number");
  fail_cell(batch, row, column,
            std::string("a number with a decimal ") + (batch.decimal == ',' ? "comma" : "point"));
}

[[gnu::noinline, gnu::flatten]] double any_number(const RowBatch& batch, std::size_t row,
                                                  std::size_t column) {
  const CellText& cell = batch.at(row, column);
  if (cell.size == 0) return std::numeric_limits<double>::quiet_NaN();
  const fast_float::parse_options options(fast_float::chars_format::general, batch.decimal);
  double value = 0;
  const auto [end, error] = fast_float::from_chars_advanced(cell.data, cell.data + cell.size, value, options);
  // Its releases differ on overflow and underflow.
  const bool usual = error == std::errc() && end == cell.data + cell.size && std::isnormal(value);
  return usual ? value : unusual_number(batch, row, column);
}

// Up to 16 digits and a minus sign, with no branch on their number.
std::optional<std::int64_t> short_integer(const CellText& cell) {
  const std::size_t negative = *cell.data == '-' ? 1 : 0;
  const std::size_t size = cell.size - negative;
  if (size - 1 >= 16) return std::nullopt;
  const std::size_t split = size > 8 ? size - 8 : 0;
  const std::uint64_t high = split == 0 ? 0 : digits_value(load_word(cell.data + negative), split);
  const std::uint64_t low = digits_value(load_word(cell.data + negative + split), size - split);
  if (high == not_digits || low == not_digits) return std::nullopt;
  return static_cast<std::int64_t>(high * 100'000'000 + low) * (1 - 2 * static_cast<std::int64_t>(negative));
}

template <class T>
class NumberReader : public StoringReader<T> {
 public:
  NumberReader(std::span<const std::size_t> columns, Column<T>& into)
      : StoringReader<T>(into, columns.size()), columns_(columns.begin(), columns.end()) {}

  [[nodiscard]] std::span<const std::size_t> number_columns() const final { return columns_; }

 private:
  std::vector<std::size_t> columns_;
};

class IntegerReader final : public NumberReader<std::int64_t> {
 public:
  IntegerReader(std::span<const std::size_t> columns, Column<std::int64_t>& into, bool plain_only)
      : NumberReader(columns, into), plain_only_(plain_only) {}

  void convert(const RowBatch& batch) override {
    std::int64_t* next = slot(batch.slot);
    const std::span<const std::size_t> columns = number_columns();
    const CellText* cells = batch.cells.data();
    for (std::size_t row = 0; row < batch.rows(); ++row, cells += batch.width) {
      for (const std::size_t column : columns) {
        const std::optional<std::int64_t> value = short_integer(cells[column]);
        *next++ = value ? *value : any_integer(batch, row, column);
      }
    }
  }

 private:
  [[nodiscard, gnu::noinline]] std::int64_t any_integer(const RowBatch& batch, std::size_t row,
                                                        std::size_t column) const {
    if (const std::optional<std::int64_t> exact = parse_integer(batch.at(row, column).text())) return *exact;
    if (plain_only_) throw NotPlainIntegers{};
    const double value = any_number(batch, row, column);
    // Past 2^53 a double may have lost digits.
    if (!(std::abs(value) < 0x1p53) || value != std::trunc(value))
      fail_cell(batch, row, column, "an integer");
    return static_cast<std::int64_t>(value);
  }

  bool plain_only_;
};

template <class T>
class RealReader final : public NumberReader<T> {
 public:
  RealReader(std::span<const std::size_t> columns, Column<T>& into)
      : NumberReader<T>(columns, into),
        in_order_(std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end()) {}

  void convert(const RowBatch& batch) override {
    const std::span<const std::size_t> columns = this->number_columns();
    const std::size_t count = batch.rows() * columns.size();
    std::array<CellText, decimals_at_once> chosen;
    std::array<double, decimals_at_once> doubles;
    const CellText* row = batch.cells.data();
    std::size_t next_column = 0;
    for (std::size_t first = 0; first < count; first += decimals_at_once) {
      std::span<const CellText> cells = batch.cells.subspan(first, std::min(decimals_at_once, count - first));
      if (!in_order_ || columns.size() != batch.width) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          chosen[i] = row[columns[next_column]];
          if (++next_column == columns.size()) next_column = 0, row += batch.width;
        }
        cells = std::span(chosen).first(cells.size());
      }
      T* const into = this->slot(batch.slot) + first;
      double* values = doubles.data();
      if constexpr (std::is_same_v<T, double>) values = into;
      if (!convert_decimals(cells, batch.decimal, values)) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          if (std::isnan(values[i]))
            values[i] =
                any_number(batch, (first + i) / columns.size(), columns[(first + i) % columns.size()]);
        }
      }
      if constexpr (std::is_same_v<T, float>) narrow(batch, first, {values, cells.size()}, into);
    }
  }

 private:
  void narrow(const RowBatch& batch, std::size_t first, std::span<const double> values, float* into) const {
    int infinities = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      into[i] = static_cast<float>(values[i]);
      infinities += std::isinf(into[i]) ? 1 : 0;
    }
    const std::span<const std::size_t> columns = this->number_columns();
    for (std::size_t i = 0; infinities > 0 && i < values.size(); ++i) {
      if (std::isfinite(values[i]) && std::isinf(into[i])) {
        fail_cell(batch, (first + i) / columns.size(), columns[(first + i) % columns.size()],
                  "a number within the range of float32");
      }
    }
  }

  bool in_order_;
};

// Takes a date such as 2024-01-31, unless it is a leap day, with no search for its parts.
bool read_iso_date(const CellText& cell, Date& date) {
  static constexpr std::array<std::uint8_t, 13> month_lengths = {0,  31, 28, 31, 30, 31, 30,
                                                                 31, 31, 30, 31, 30, 31};
  if (cell.size != 10 || cell.data[4] != '-' || cell.data[7] != '-') return false;
  const std::uint64_t front = load_word(cell.data);
  const std::uint64_t digits =
      digits_value((front & 0xFFFFFFFF) | (front >> 8 & 0xFFFF00000000) | load_word(cell.data + 8) << 48, 8);
  const std::uint64_t month = digits / 100 % 100;
  const std::uint64_t day = digits % 100;
  date = {static_cast<int>(digits / 10000), static_cast<int>(month), static_cast<int>(day)};
  return digits != not_digits && month <= 12 && day - 1 < month_lengths[month];
}

// Stores an ambiguous date day first with its day negated, until the whole column has settled the order.
class DateReader final : public StoringReader<Date> {
 public:
  DateReader(std::size_t column, DateOrder order, Column<Date>& into)
      : StoringReader(into, 1), column_(column), order_(order) {}

  void start(std::size_t slots) override {
    StoringReader::start(slots);
    evidence_ = {};
  }

  void convert(const RowBatch& batch) override {
    Evidence found;
    Date* const dates = slot(batch.slot);
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      if (!read_iso_date(batch.at(row, column_), dates[row])) dates[row] = date_of(batch, row, found);
    }
    const std::scoped_lock lock(mutex_);
    for (const auto kind : {&Evidence::day_first, &Evidence::month_first, &Evidence::ambiguous}) {
      if ((found.*kind).line < (evidence_.*kind).line) evidence_.*kind = found.*kind;
    }
  }

  void finish(std::size_t rows) override {
    StoringReader::finish(rows);
    const auto& [day_first, month_first, ambiguous] = evidence_;
    if (day_first.seen() && month_first.seen()) {
      throw TableFault{month_first.line,
                       quoted_text(month_first.text) + " has the month first, but " +
                           quoted_text(day_first.text) + " on line " + std::to_string(day_first.line) +
                           " has the day first",
                       column_};
    }
    if (!ambiguous.seen()) return;
    if (!day_first.seen() && !month_first.seen()) {
      throw TableFault{ambiguous.line,
                       quoted_text(ambiguous.text) +
                           " may have the day or the month first, and no other date "
                           "tells which; pass --dates day-first or --dates month-first",
                       column_};
    }
    for (Date& date : std::span(slot(0), rows)) {
      if (date.day > 0) continue;
      date = month_first.seen() ? Date{date.year, -date.day, date.month}
                                : Date{date.year, date.month, -date.day};
    }
  }

 private:
  struct Example {
    std::int64_t line = INT64_MAX;
    std::string text;

    [[nodiscard]] bool seen() const { return line != INT64_MAX; }
  };
  struct Evidence {
    Example day_first, month_first, ambiguous;
  };

  Date date_of(const RowBatch& batch, std::size_t row, Evidence& found) const {
    const std::string_view text = batch.at(row, column_).text();
    const DateReadings readings = parse_date(text);
    const auto& [day_first, month_first, depends_on_order] = readings;
    const auto note = [&](Example& example) {
      if (readings.depends_on_order && !example.seen()) example = {batch.lines[row], std::string(text)};
    };
    if (order_ == DateOrder::detect && day_first && month_first) {
      if (day_first == month_first) return *day_first;
      note(found.ambiguous);
      return {day_first->year, day_first->month, -day_first->day};
    }
    if (day_first && order_ != DateOrder::month_first) {
      note(found.day_first);
      return *day_first;
    }
    if (month_first && order_ != DateOrder::day_first) {
      note(found.month_first);
      return *month_first;
    }
    if (day_first || month_first) {
      fail_cell(batch, row, column_, day_first ? "a date with the month first" : "a date with the day first");
    }
    fail_cell(batch, row, column_,
              text.size() == 5 && is_number(text)
                  ? "a date such as 2024-01-31, not a spreadsheet's serial number"
                  : "a real date with a four-digit year, such as 2024-01-31");
  }

  std::size_t column_;
  DateOrder order_;
  std::mutex mutex_;
  Evidence evidence_;
};

}  // namespace

template <class T>
std::unique_ptr<ColumnReader> number_reader(std::span<const std::size_t> columns, Column<T>& into) {
  if constexpr (std::is_integral_v<T>) {
    return std::make_unique<IntegerReader>(columns, into, false);
  } else {
    return std::make_unique<RealReader<T>>(columns, into);
  }
}
template std::unique_ptr<ColumnReader> number_reader(std::span<const std::size_t>, Column<float>&);
template std::unique_ptr<ColumnReader> number_reader(std::span<const std::size_t>, Column<double>&);
template std::unique_ptr<ColumnReader> number_reader(std::span<const std::size_t>, Column<std::int64_t>&);

std::unique_ptr<ColumnReader> plain_integer_reader(std::span<const std::size_t> columns,
                                                   Column<std::int64_t>& into) {
  return std::make_unique<IntegerReader>(columns, into, true);
}

std::unique_ptr<ColumnReader> date_reader(std::size_t column, DateOrder order, Column<Date>& into) {
  return std::make_unique<DateReader>(column, order, into);
}

}  // namespace hotloop::io::detail
