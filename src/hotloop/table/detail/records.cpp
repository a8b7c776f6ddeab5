#include "hotloop/table/detail/records.hpp"

#include <algorithm>

#include "hotloop/core/text.hpp"
#include "hotloop/simd/byte_block.hpp"

namespace hotloop::io::detail {
namespace {

Cell trimmed_cell(const char* begin, const char* end, bool quoted) {
  const std::string_view text = trimmed({begin, static_cast<std::size_t>(end - begin)});
  return {text.data(), static_cast<std::uint32_t>(text.size()), quoted};
}

}  // namespace

std::string Cell::unescaped() const {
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

RecordScanner::CarefulCell RecordScanner::scan_carefully(const char* at, const char* stop) {
  at = skip_blanks(at, stop);
  if (*at == '"') {
    const char* closing = closing_quote(at, stop);
    const char* after = ends_cell(closing + 1) ? closing + 1 : skip_blanks(closing + 1, stop);
    // With more text after the closing quote, as in `"Big" Apple`, the quotes are part of the text.
    if (ends_cell(after)) {
      line_ += count_line_ends({at, static_cast<std::size_t>(closing - at)});
      return {trimmed_cell(at + 1, closing, true), after};
    }
  }
  for (const char* end = at;; ++end) {
    end = find_stop(end, stop, separator_.symbol);
    if (end > stop) fail_too_long();
    if (ends_cell(end)) return {trimmed_cell(at, end, false), end};
    if (*end == '\0')
      throw TableFault{line_, "found a NUL byte: the file is binary or UTF-16, expected UTF-8 text"};
  }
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

std::string_view group_name(const Cell& first, RecordScanner::Counts counts) {
  const std::string_view text = first.text();
  const bool is_group = counts.used == 1 && text.size() > 1 &&
                        text.find_first_not_of("0123456789") == text.size() - 1 && text.back() == ':';
  return is_group ? text.substr(0, text.size() - 1) : std::string_view();
}

}  // namespace hotloop::io::detail
