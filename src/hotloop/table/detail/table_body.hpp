#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hotloop/table/detail/column_readers.hpp"
#include "hotloop/table/detail/table_layout.hpp"

namespace hotloop::io::detail {

// The rows of a table, cut into chunks that threads parse independently. Throws TableFault.
class TableBody {
 public:
  using Readers = std::span<const std::unique_ptr<ColumnReader>>;

  TableBody(const FileContents& contents, const TableLayout& layout);

  void read(Readers readers);

  // Comments and empty rows.
  struct LeftOut {
    std::int64_t count = 0;
    std::int64_t first_line = INT64_MAX;

    void add(LeftOut more) { *this = {count + more.count, std::min(first_line, more.first_line)}; }
  };

  // These hold once `read` has succeeded.
  [[nodiscard]] bool indexed() const { return rows_ >= 0; }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t line_of(std::int64_t row) const;
  [[nodiscard]] const std::vector<RowGroup>& groups() const { return groups_; }
  [[nodiscard]] LeftOut left_out() const { return left_out_; }
  [[nodiscard]] char decimal_used() const { return decimal_used_; }
  [[nodiscard]] bool minds_quotes() const { return mind_quotes_; }

 private:
  // A row whose line is not the one after the previous row's.
  struct LineJump {
    std::int64_t row;
    std::int64_t line;
  };
  struct Chunk {
    const char* begin = nullptr;
    const char* end = nullptr;
    std::int64_t lines = 0;
    std::int64_t first_line = 0;
    std::size_t first_slot = 0;   // Where its rows go in the results, if every line before it is a row.
    bool ends_in_a_line = false;  // Whether its last line lacks a line end.

    [[nodiscard]] std::string_view text() const { return {begin, static_cast<std::size_t>(end - begin)}; }
  };
  struct ParsedChunk;

  void cut_into_chunks();
  void measure(Chunk& chunk) const;
  [[nodiscard]] const char* end_of_line(const char* inside) const;
  [[nodiscard]] ParsedChunk parse(const Chunk& chunk, Readers readers, char decimal) const;
  [[nodiscard]] ParsedChunk parse_text(std::string_view text, const char* file_end, const Chunk& chunk,
                                       Readers readers, char decimal) const;
  bool is_row(std::span<const CellText> cells, RecordScanner::Counts counts, std::int64_t line,
              ParsedChunk& parsed) const;
  [[nodiscard]] char find_decimal_mark(const Chunk& from, Readers readers) const;
  void join(std::span<const ParsedChunk> parsed, Readers readers);

  const FileContents& contents_;
  const TableLayout& layout_;
  char decimal_used_ = 0;
  // Whether a quoted line end has been met, so that not every line end can end a chunk.
  bool mind_quotes_ = false;
  std::vector<Chunk> chunks_;
  std::size_t slots_ = 0;
  std::int64_t rows_ = -1;
  std::vector<LineJump> jumps_;
  std::vector<RowGroup> groups_;
  LeftOut left_out_;
};

}  // namespace hotloop::io::detail
