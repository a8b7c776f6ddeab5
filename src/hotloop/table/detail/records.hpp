#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "hotloop/table/table.hpp"

namespace hotloop::io::detail {

static_assert(std::endian::native == std::endian::little, "text is scanned in little-endian words");

constexpr std::uint64_t each_byte(unsigned char value) { return 0x0101010101010101U * value; }

// May read past a cell or the file, into its padding.
inline std::uint64_t load_word(const char* text) {
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

// The lowest bit set marks the first byte under `limit`, which is at most 128.
constexpr std::uint64_t bytes_below(std::uint64_t word, unsigned char limit) {
  return (word - each_byte(limit)) & ~word & each_byte(0x80);
}

inline constexpr std::array<std::uint64_t, 9> first_bytes_mask = {0,
                                                                  0xFF,
                                                                  0xFFFF,
                                                                  0xFFFFFF,
                                                                  0xFFFFFFFF,
                                                                  0xFFFFFFFFFF,
                                                                  0xFFFFFFFFFFFF,
                                                                  0xFFFFFFFFFFFFFF,
                                                                  0xFFFFFFFFFFFFFFFF};

// A cell in the file, without its quotes and the spaces around it.
struct Cell {
  const char* data;
  std::uint32_t size;
  bool quoted;

  [[nodiscard]] std::string_view text() const { return {data, size}; }
  // With doubled quotes made single.
  [[nodiscard]] std::string unescaped() const;
};

struct Separator {
  static constexpr char none = '\n';
  static constexpr char blanks = ' ';

  char symbol = none;
  bool doubled = false;
};

constexpr bool may_open_comment(char first) { return first == '#' || first == '%' || first == '`'; }

// A fault in a table. The reader adds the name of the file and of the column.
struct TableFault {
  static constexpr std::size_t whole_line = SIZE_MAX;

  std::int64_t line;
  std::string problem;
  std::size_t column = whole_line;
};

// Splits text into records and cells. A record is a line, unless quotes hold line ends.
class RecordScanner {
 public:
  // `text` runs to the end of the padded file. `line` is the number of its first line.
  RecordScanner(std::string_view text, Separator separator, std::int64_t line)
      : at_(text.data()), end_(text.data() + text.size()), separator_(separator), line_(line) {}

  [[nodiscard]] const char* position() const { return at_; }
  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] bool done() const { return at_ >= end_; }

  struct Counts {
    std::size_t cells = 0;
    // Up to the last cell that is not empty.
    std::size_t used = 0;
  };

  // Stores as many cells of the next record as fit.
  Counts next(std::span<Cell> cells) {
    const char* at = at_;
    const char* const stop = end_ - at > max_table_line_bytes ? at + max_table_line_bytes : end_;
    const Separator separator = separator_;
    Counts counts;
    if (separator.symbol == Separator::blanks) at = skip_blanks(at, stop);
    while (true) {
      // Most cells have no line end, quote or outer space in them.
      Cell cell{at, 0, *at == '"'};
      const char* cell_end = nullptr;
      bool plain = true;
      if (cell.quoted) {
        cell_end = find_stop(++cell.data, stop, '"');
        plain = cell_end < stop && *cell_end == '"';
      } else {
        cell_end = find_stop(at, stop, separator.symbol);
        plain = cell_end <= stop;
      }
      cell.size = static_cast<std::uint32_t>(cell_end - cell.data);
      if (cell.quoted) ++cell_end;
      plain = plain && (*cell_end == '\n' || *cell_end == '\r' ||
                        (*cell_end == separator.symbol && (!separator.doubled || cell_end[1] == *cell_end)));
      if (!plain || (cell.size > 0 && (*cell.data == ' ' || cell.data[cell.size - 1] == ' '))) {
        const CarefulCell careful = scan_carefully(at, stop);
        cell = careful.cell;
        cell_end = careful.end;
      }
      if (counts.cells < cells.size()) cells[counts.cells] = cell;
      ++counts.cells;
      if (cell.size > 0) counts.used = counts.cells;
      at = cell_end;
      if (ends_record(at)) break;
      at += separator.doubled ? 2 : 1;
      if (separator.symbol == Separator::blanks && static_cast<unsigned char>(*at) <= ' ') {
        at = skip_blanks(at, stop);
        if (ends_record(at)) break;
      }
    }
    at_ = at == end_ ? at : at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1);
    ++line_;
    return counts;
  }

  // Passes a comment line or code fence, if one is next. Quotes mean nothing in it.
  bool skip_comment() { return may_open_comment(*at_) && skip_if_comment(); }
  // Returns the line without its end.
  std::string_view skip_line();

 private:
  struct CarefulCell {
    Cell cell;
    const char* end;
  };

  // The first separator or control character up to a carriage return, or some place past `stop`.
  static const char* find_stop(const char* at, const char* stop, char symbol) {
    for (; at <= stop; at += sizeof(std::uint64_t)) {
      const std::uint64_t word = load_word(at);
      const std::uint64_t found =
          bytes_below(word ^ each_byte(static_cast<unsigned char>(symbol)), 1) | bytes_below(word, '\r' + 1);
      if (found != 0) return at + std::countr_zero(found) / 8;
    }
    return at;
  }

  [[nodiscard]] bool ends_record(const char* at) const { return *at == '\n' || *at == '\r' || at == end_; }
  [[nodiscard]] bool ends_cell(const char* at) const;
  [[nodiscard]] const char* skip_blanks(const char* at, const char* stop) const;
  [[nodiscard]] const char* closing_quote(const char* opening, const char* stop) const;
  CarefulCell scan_carefully(const char* at, const char* stop);
  bool skip_if_comment();
  [[noreturn]] void fail_too_long() const;

  const char* at_;
  const char* end_;
  Separator separator_;
  std::int64_t line_;
};

// LF, CRLF and CR each count once. Reads one byte past the text.
std::int64_t count_line_ends(std::string_view text);

// "12" for a record that is only "12:", else nothing.
std::string_view group_name(const Cell& first, RecordScanner::Counts counts);

}  // namespace hotloop::io::detail
