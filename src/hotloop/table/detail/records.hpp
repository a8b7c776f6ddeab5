#pragma once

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

// Eight characters as one integer. It may read past the cell, and past the file into its padding.
inline std::uint64_t load_word(const char* text) {
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

// A cell in the file, without its quotes and the spaces around it.
struct CellText {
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

// Splits text into records and cells. A record is a line, unless quotes hold line ends. This takes any text;
// PlainRowSplitter is the quick way through regular rows.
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
  Counts next(std::span<CellText> cells);

  // Passes a comment line or code fence, if one is next. Quotes mean nothing in it.
  bool skip_comment() { return may_open_comment(*at_) && skip_if_comment(); }
  // Returns the line without its end.
  std::string_view skip_line();

 private:
  [[nodiscard]] bool ends_record(const char* at) const { return *at == '\n' || *at == '\r' || at == end_; }
  [[nodiscard]] bool ends_cell(const char* at) const;
  [[nodiscard]] const char* skip_blanks(const char* at, const char* stop) const;
  [[nodiscard]] const char* closing_quote(const char* opening, const char* stop) const;
  CellText take_cell(const char*& at, const char* stop);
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
std::string_view group_name(const CellText& first, RecordScanner::Counts counts);

}  // namespace hotloop::io::detail
