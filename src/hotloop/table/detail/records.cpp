#include "hotloop/table/detail/records.hpp"

#include <algorithm>
#include <utility>

#include "hotloop/core/text.hpp"
#include "hotloop/simd/byte_block.hpp"

namespace hotloop::io::detail {
namespace {

// The lowest bit set marks the first byte under `limit`, which is at most 128.
constexpr std::uint64_t bytes_below(std::uint64_t word, unsigned char limit) {
  return (word - each_byte(limit)) & ~word & each_byte(0x80);
}

// The first separator or control character up to a carriage return, or some place past `stop`.
const char* find_stop(const char* at, const char* stop, char symbol) {
  for (; at <= stop; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = load_word(at);
    const std::uint64_t found =
        bytes_below(word ^ each_byte(static_cast<unsigned char>(symbol)), 1) | bytes_below(word, '\r' + 1);
    if (found != 0) return at + std::countr_zero(found) / 8;
  }
  return at;
}

CellText trimmed_cell(const char* begin, const char* end, bool quoted) {
  const std::string_view text = trimmed({begin, static_cast<std::size_t>(end - begin)});
  return {text.data(), static_cast<std::uint32_t>(text.size()), quoted};
}

}  // namespace

std::string CellText::unescaped() const {
  if (!quoted) return std::string(text());
  std::string result;
  for (std::size_t i = 0; i < size; i += data[i] == '"' ? 2 : 1) result += data[i];
  return result;
}

void RecordScanner::fail_too_long() const {
  throw TableFault{line_,
                   "the line is longer than the limit of " + std::to_string(max_table_line_bytes) + " bytes"};
}

bool RecordScanner::ends_cell(const char* at) const {
  if (ends_record(at)) return true;
  if (*at == '\t' && separator_.symbol == Separator::blanks) return true;
  return *at == separator_.symbol && (!separator_.doubled || at[1] == *at);
}

const char* RecordScanner::skip_blanks(const char* at, const char* stop) const {
  while (at < stop && (*at == ' ' || (*at == '\t' && separator_.symbol != '\t'))) ++at;
  return at;
}

const char* RecordScanner::closing_quote(const char* opening, const char* stop) const {
  for (const char* at = opening + 1; at < stop; at += 2) {
    at = static_cast<const char*>(std::memchr(at, '"', static_cast<std::size_t>(stop - at)));
    if (at == nullptr) break;
    if (at[1] != '"') return at;
  }
  throw TableFault{line_, "a quote opens here and is never closed"};
}

// Leaves `at` on the separator or line end after the cell.
CellText RecordScanner::take_cell(const char*& at, const char* stop) {
  at = skip_blanks(at, stop);
  if (*at == '"') {
    const char* closing = closing_quote(at, stop);
    const char* after = ends_cell(closing + 1) ? closing + 1 : skip_blanks(closing + 1, stop);
    // With more text after the closing quote, as in `"Big" Apple`, the quotes are part of the text.
    if (ends_cell(after)) {
      line_ += count_line_ends({at, static_cast<std::size_t>(closing - at)});
      return trimmed_cell(std::exchange(at, after) + 1, closing, true);
    }
  }
  for (const char* end = at;; ++end) {
    end = find_stop(end, stop, separator_.symbol);
    if (end > stop) fail_too_long();
    if (ends_cell(end)) return trimmed_cell(std::exchange(at, end), end, false);
    if (*end == '\0')
      throw TableFault{line_,
                       "found a NUL byte: the file is binary or UTF-16, expected UTF-8 text or --encoding"};
  }
}

[[gnu::flatten]] RecordScanner::Counts RecordScanner::next(std::span<CellText> cells) {
  const char* at = at_;
  const char* const stop = at + std::min(end_ - at, max_table_line_bytes);
  Counts counts;
  do {
    const CellText cell = take_cell(at, stop);
    if (counts.cells < cells.size()) cells[counts.cells] = cell;
    ++counts.cells;
    if (cell.size > 0) counts.used = counts.cells;
    if (ends_record(at)) break;
    at = skip_blanks(at + (separator_.doubled ? 2 : 1), stop);
  } while (separator_.symbol != Separator::blanks || !ends_record(at));
  at_ = at == end_ ? at : at + (at[0] == '\r' && at[1] == '\n' ? 2 : 1);
  ++line_;
  return counts;
}

std::string_view RecordScanner::skip_line() {
  const char* const start = at_;
  const char* const stop = start + std::min(end_ - start, max_table_line_bytes);
  const char* const end = std::find_if(start, stop, [](char c) { return c == '\n' || c == '\r'; });
  if (!ends_record(end)) fail_too_long();
  at_ = end == end_ ? end : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
  ++line_;
  return {start, static_cast<std::size_t>(end - start)};
}

// "#12" and "#N/A" are cells, so a comment's mark must stand alone or be repeated.
bool RecordScanner::skip_if_comment() {
  const bool comment = *at_ == '`' ? at_[1] == '`' && at_[2] == '`'
                                   : at_[1] == ' ' || at_[1] == at_[0] || ends_record(at_ + 1);
  if (comment) skip_line();
  return comment;
}

std::int64_t count_line_ends(std::string_view text) {
  std::int64_t total = 0;
  for (; text.size() >= ByteBlock::size; text.remove_prefix(ByteBlock::size)) {
    const ByteBlock block(&text.front());
    const std::uint64_t feeds = block.equal_to('\n');
    const std::uint64_t before_feeds = ByteBlock(&text[1]).equal_to('\n');
    total += std::popcount(feeds | (block.equal_to('\r') & ~before_feeds));
  }
  for (const char& c : text) total += c == '\n' || (c == '\r' && (&c)[1] != '\n') ? 1 : 0;
  return total;
}

std::string_view group_name(const CellText& first, RecordScanner::Counts counts) {
  const std::string_view text = first.text();
  const bool is_group = counts.used == 1 && text.size() > 1 &&
                        text.find_first_not_of("0123456789") == text.size() - 1 && text.back() == ':';
  return is_group ? text.substr(0, text.size() - 1) : std::string_view();
}

}  // namespace hotloop::io::detail
