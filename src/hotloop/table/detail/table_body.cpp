#include "hotloop/table/detail/table_body.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>

#include "hotloop/core/text.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/detail/numbers.hpp"
#include "hotloop/table/detail/plain_rows.hpp"

namespace hotloop::io::detail {
namespace {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr std::ptrdiff_t chunk_bytes = 48;  // So that small inputs cross chunks.
#else
constexpr std::ptrdiff_t chunk_bytes = std::ptrdiff_t{1} << 18;
#endif
constexpr std::size_t batch_cells = 1024;  // 16 kB, which stays in the first-level cache.

// Thrown when a record runs past the end of its chunk.
struct ChunkEndsInQuotes {};

// A padded copy of a part of the file. It is made and read by one core, and so stays in its cache.
class PrivateCopy {
 public:
  PrivateCopy(const FileContents& contents, std::string_view part)
      : bytes_(part.size() + FileContents::padding) {
    contents.copy(part, bytes_.data());
    std::fill_n(&bytes_[part.size()], FileContents::padding, '\0');
  }

  [[nodiscard]] std::string_view text() const {
    return {bytes_.data(), bytes_.size() - FileContents::padding};
  }

 private:
  Column<char> bytes_;
};

// What the numbers seen so far say about the decimal mark.
struct MarkEvidence {
  char mark = 0;
  std::optional<TableFault> ambiguity;
  bool point_seen = false;

  void note(std::string_view text, std::int64_t line, std::size_t column) {
    if (mark != 0 || text.find_first_of(".,") == std::string_view::npos) return;
    const bool as_point = parse_number(text, '.').has_value();
    const bool as_comma = parse_number(text, ',').has_value();
    if (as_point != as_comma) mark = as_point ? '.' : ',';
    if (!as_point || !as_comma) return;
    point_seen = point_seen || text.find('.') != std::string_view::npos;
    if (ambiguity) return;
    ambiguity = TableFault{line,
                           quoted_text(text) +
                               " may have a decimal mark or a thousands separator, and no other "
                               "number tells which; pass --decimal . or --decimal ,",
                           column};
  }
};

// Empties the cells that the user calls missing, in columns of numbers. -9999 stands for -9999.0 too.
void blank_missing(std::span<CellText> cells, std::size_t width, const ColumnReader& reader,
                   const std::string& marker, char decimal) {
  const std::optional<double> number = parse_number(marker, '.');
  const char mark = decimal == 0 ? '.' : decimal;
  for (std::size_t first = 0; first < cells.size(); first += width) {
    for (const std::size_t column : reader.number_columns()) {
      CellText& cell = cells[first + column];
      if (cell.text() == marker || (number && parse_number(cell.text(), mark) == number))
        cell = {cell.data + cell.size, 0, false};
    }
  }
}

}  // namespace

struct TableBody::ParsedChunk {
  std::int64_t rows = 0;
  std::vector<LineJump> jumps;
  std::vector<RowGroup> groups;
  LeftOut left_out;
};

TableBody::TableBody(const FileContents& contents, const TableLayout& layout)
    : contents_(contents), layout_(layout) {}

// Counts the lines of a chunk. If its end lies within quotes, this moves the end to that of the record. That
// assumes that the chunk starts outside quotes, which the caller checks afterwards.
void TableBody::measure(Chunk& chunk) const {
  const char* const body_end = layout_.body.data() + layout_.body.size();
  chunk.end = std::max(chunk.begin, chunk.end);
  if (mind_quotes_ && chunk.text().find('"') != std::string_view::npos) {
    RecordScanner scanner = layout_.scanner(chunk.begin, 0);
    try {
      while (scanner.position() < chunk.end) {
        if (!scanner.skip_comment()) scanner.next({});
      }
      chunk.end = std::min(scanner.position(), body_end);
    } catch (const TableFault&) {  // NOLINT(bugprone-empty-catch)
      // Either the assumption is wrong and the chunk is measured again, or parsing meets the fault too.
    }
  }
  if (mind_quotes_) contents_.release(chunk.text());
  const PrivateCopy copy(contents_, chunk.text());
  chunk.lines = count_line_ends(copy.text());
  chunk.ends_in_a_line = !copy.text().empty() && copy.text().back() != '\n' && copy.text().back() != '\r';
}

// Where the next line starts, or nothing if this one is past the limit.
const char* TableBody::end_of_line(const char* inside) const {
  const std::string_view rest(inside, layout_.body.data() + layout_.body.size());
  for (std::size_t reach = 256; reach <= 2 * max_table_line_bytes; reach *= 2) {
    const PrivateCopy copy(contents_, rest.substr(0, reach));
    const std::string_view text = copy.text();
    const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
    if (text.end() - end >= 2)
      return inside + (end - text.begin()) + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    if (text.size() == rest.size()) return inside + rest.size();
  }
  return nullptr;
}

void TableBody::cut_into_chunks() {
  chunks_.clear();
  slots_ = 0;
  const char* const body_end = layout_.body.data() + layout_.body.size();
  for (const char* begin = layout_.body.data(); begin < body_end; begin = chunks_.back().end) {
    const char* const end = body_end - begin <= chunk_bytes ? body_end : end_of_line(begin + chunk_bytes);
    // Parsing meets an overlong line and knows its number, so the rest need not be looked at.
    chunks_.push_back({begin, end != nullptr ? end : begin + chunk_bytes + 1});
    if (end == nullptr) break;
  }
  const std::vector<Chunk> guessed = chunks_;
  parallel_tasks("hotloop::io::count_lines", std::ssize(chunks_),
                 [&](std::int64_t index) { measure(chunks_[static_cast<std::size_t>(index)]); });

  std::int64_t line = layout_.first_line;
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    Chunk& chunk = chunks_[i];
    if (i > 0 && chunk.begin != chunks_[i - 1].end) {  // A quoted line end was taken for the end of a record.
      chunk = {chunks_[i - 1].end, guessed[i].end};
      measure(chunk);
    }
    chunk.first_line = line;
    chunk.first_slot = slots_;
    line += chunk.lines;
    // Room for its rows. Each takes at least a byte a column, which bounds the room for a wide header over
    // empty lines.
    slots_ += std::min(static_cast<std::size_t>(chunk.lines) + (chunk.ends_in_a_line ? 1 : 0),
                       chunk.text().size() / layout_.columns() + 1);
  }
}

bool TableBody::is_row(std::span<const CellText> cells, RecordScanner::Counts counts, std::int64_t line,
                       ParsedChunk& parsed) const {
  if (counts.used == 0) {
    if (counts.cells < cells.size()) return false;
    // In a single column, "" is how a missing value is told from an empty line.
    if (layout_.options.keep_empty_rows == true || (counts.cells == 1 && cells[0].quoted)) return true;
    if (layout_.options.is_paired && !layout_.options.keep_empty_rows)
      throw TableFault{line,
                       "this empty row decides which rows meet those of the other file; pass "
                       "--keep-empty-rows or --skip-empty-rows"};
    parsed.left_out.add({1, line});
    return false;
  }
  if (const std::string_view name = layout_.options.group_lines ? group_name(cells[0], counts) : "";
      !name.empty()) {
    parsed.groups.push_back({parsed.rows, std::string(name)});
    return false;
  }
  if (counts.cells >= cells.size() && counts.used <= cells.size()) return true;
  const std::string_view first = cells[0].text();
  if (!cells[0].quoted && counts.used == 1 && (first.starts_with('#') || first.starts_with('%'))) {
    parsed.left_out.add({1, line});
    return false;
  }
  const std::size_t found = counts.used > cells.size() ? counts.used : counts.cells;
  throw TableFault{line, "found " + std::to_string(found) + (found == 1 ? " cell" : " cells") +
                             ", expected " + std::to_string(cells.size()) +
                             (layout_.has_header ? " as in the header" : " as in the other rows")};
}

TableBody::ParsedChunk TableBody::parse(const Chunk& chunk, Readers readers, char decimal) const {
  if (!chunk.ends_in_a_line || chunk.end == layout_.file_end) {
    try {
      const PrivateCopy copy(contents_, chunk.text());
      return parse_text(copy.text(), copy.text().data() + copy.text().size(), chunk, readers, decimal);
    } catch (const TableFault&) {  // NOLINT(bugprone-empty-catch)
      // A quote that is open at the end of the copy may close in the file.
    }
  }
  ParsedChunk parsed = parse_text(chunk.text(), layout_.file_end, chunk, readers, decimal);
  contents_.release(chunk.text());
  return parsed;
}

// `text` is that of the chunk. A record may run on from it as far as `file_end`.
TableBody::ParsedChunk TableBody::parse_text(std::string_view text, const char* file_end, const Chunk& chunk,
                                             Readers readers, char decimal) const {
  ParsedChunk parsed;
  const char* const text_begin = text.data();
  const char* const text_end = text_begin + text.size();
  const std::size_t width = layout_.columns();
  const std::size_t batch_rows = std::max<std::size_t>(1, batch_cells / width);
  PlainRowSplitter splitter(layout_.separator, width, batch_rows);
  Column<CellText> cells(splitter.capacity() * width);
  Column<std::int64_t> lines(splitter.capacity());
  RecordScanner scanner({text_begin, file_end}, layout_.separator, chunk.first_line);
  std::int64_t expected_line = -1;
  while (scanner.position() < text_end) {
    const std::size_t slot = chunk.first_slot + static_cast<std::size_t>(parsed.rows);
    std::size_t rows = 0;
    const auto add_rows = [&](std::int64_t line, std::size_t count) {
      if (line != expected_line) parsed.jumps.push_back({parsed.rows, line});
      expected_line = line + static_cast<std::int64_t>(count);
      std::iota(lines.data() + rows, lines.data() + rows + count, line);
      rows += count;
      parsed.rows += static_cast<std::int64_t>(count);
    };
    const char* const start = scanner.position();
    const auto [count, end] = splitter.split({start, text_end}, cells);
    // Every line that opens a group has a colon, and may be as wide as a row.
    if (count > 0 &&
        (!layout_.options.group_lines || std::string_view(start, end).find(':') == std::string_view::npos)) {
      add_rows(scanner.line(), count);
      scanner = RecordScanner({end, file_end}, layout_.separator, expected_line);
    }
    while (rows < batch_rows && scanner.position() < text_end) {
      const std::int64_t line = scanner.line();
      if (layout_.skip_comment(scanner)) {
        parsed.left_out.add({1, line});
        continue;
      }
      const std::span<CellText> row(cells.data() + rows * width, width);
      const RecordScanner::Counts counts = scanner.next(row);
      if ((counts.used == width && width > 1) || is_row(row, counts, line, parsed)) add_rows(line, 1);
    }
    const RowBatch batch{cells, {lines.data(), rows}, width, slot, decimal};
    for (const auto& reader : readers) {
      for (const std::string& marker : layout_.options.missing)
        blank_missing(std::span(cells).first(rows * width), width, *reader, marker, decimal);
      reader->convert(batch);
    }
  }
  if (scanner.position() > text_end && !mind_quotes_) throw ChunkEndsInQuotes{};
  return parsed;
}

// The mark is that of the first number that has only one reading: in the wanted columns, or else in any.
char TableBody::find_decimal_mark(const Chunk& from, Readers readers) const {
  constexpr std::int64_t patience_lines = 10'000;
  // Semicolons suggest a locale where 1.234 is over a thousand. Elsewhere a point is the rule.
  const bool point_by_default = layout_.separator.symbol != ';';
  std::vector<CellText> cells(layout_.columns());
  const auto gather = [&](const Chunk& start, std::span<const std::size_t> columns, bool to_the_end) {
    MarkEvidence evidence;
    RecordScanner scanner = layout_.scanner(start.begin, start.first_line);
    while (scanner.position() < chunks_.back().end && evidence.mark == 0) {
      const std::int64_t line = scanner.line();
      const bool enough = !to_the_end || (point_by_default && evidence.point_seen);
      if (enough && line > start.first_line + patience_lines) break;
      if (layout_.skip_comment(scanner) || scanner.next(cells).cells < cells.size()) continue;
      for (const std::size_t column : columns) evidence.note(cells[column].text(), line, column);
    }
    return evidence;
  };
  std::vector<std::size_t> wanted;
  for (const auto& reader : readers) {
    wanted.insert(wanted.end(), reader->number_columns().begin(), reader->number_columns().end());
  }
  const MarkEvidence own = gather(from, wanted, true);
  if (own.mark != 0) return own.mark;
  if (!own.ambiguity || (own.point_seen && layout_.separator.symbol == ',')) return '.';
  wanted.clear();
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (layout_.holds_numbers[column]) wanted.push_back(column);
  }
  if (const char mark = gather(chunks_.front(), wanted, false).mark; mark != 0) return mark;
  if (point_by_default && own.point_seen) return '.';
  throw TableFault(*own.ambiguity);
}

// Each chunk stored its rows from its own first slot. This closes the gaps and numbers the rows of the file.
void TableBody::join(std::span<const ParsedChunk> parsed, Readers readers) {
  jumps_.clear();
  groups_.clear();
  left_out_ = {};
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < parsed.size(); ++i) {
    for (const LineJump& jump : parsed[i].jumps) jumps_.push_back({rows + jump.row, jump.line});
    for (const RowGroup& group : parsed[i].groups) groups_.push_back({rows + group.first_row, group.name});
    if (const auto to = static_cast<std::size_t>(rows); to != chunks_[i].first_slot) {
      for (const auto& reader : readers) {
        reader->move_rows(chunks_[i].first_slot, to, static_cast<std::size_t>(parsed[i].rows));
      }
    }
    rows += parsed[i].rows;
    left_out_.add(parsed[i].left_out);
  }
  rows_ = rows;
  for (const auto& reader : readers) reader->finish(static_cast<std::size_t>(rows));
}

void TableBody::read(Readers readers) {
  if (chunks_.empty()) cut_into_chunks();
  for (const auto& reader : readers) reader->start(slots_);
  std::vector<ParsedChunk> parsed(chunks_.size());
  char decimal = layout_.options.decimal;
  for (Index first = 0; first < std::ssize(chunks_);) {
    // The first chunk's failure is the one thrown, so later ones need not be parsed.
    std::atomic<Index> failed = std::ssize(chunks_);
    try {
      parallel_tasks("hotloop::io::parse_table", std::ssize(chunks_) - first, [&](Index task) {
        const Index index = first + task;
        try {
          if (index < failed) parsed[index] = parse(chunks_[index], readers, decimal);
        } catch (...) {
          for (Index least = failed; index < least && !failed.compare_exchange_weak(least, index);) {
          }
          throw;
        }
      });
      break;
    } catch (const DecimalMarkNeeded&) {
      first = failed;
      decimal = find_decimal_mark(chunks_[first], readers);
    } catch (const ChunkEndsInQuotes&) {
      mind_quotes_ = true;
      cut_into_chunks();
      return read(readers);
    }
  }
  decimal_used_ = decimal;
  join(parsed, readers);
}

std::int64_t TableBody::line_of(std::int64_t row) const {
  const auto after =
      std::upper_bound(jumps_.begin(), jumps_.end(), row,
                       [](std::int64_t wanted, const LineJump& jump) { return wanted < jump.row; });
  return after == jumps_.begin() ? layout_.first_line : after[-1].line + (row - after[-1].row);
}

}  // namespace hotloop::io::detail
