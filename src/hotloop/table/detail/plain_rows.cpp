#include "hotloop/table/detail/plain_rows.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "hotloop/simd/byte_block.hpp"

namespace hotloop::io::detail {
namespace {

static_assert(FileContents::padding > ByteBlock::size);

constexpr std::size_t block_size = ByteBlock::size;

// A mask has a bit for each of the 64 bytes of a block. Given the masks of one block after another, this
// gives the masks of the bytes that follow the marked ones.
struct Followers {
  std::uint64_t carry = 0;

  std::uint64_t operator()(std::uint64_t marks) { return marks << 1 | std::exchange(carry, marks >> 63); }
};

// From the masks of the quotes, gives those of the quoted text with its opening quote (a prefix XOR).
struct QuotedStretches {
  std::uint64_t open = 0;

  std::uint64_t operator()(std::uint64_t quotes) {
    if (quotes == 0) return open;
    for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
    quotes ^= open;
    open = 0 - (quotes >> 63);
    return quotes;
  }
};

// Appends the position of each set bit. It writes four at a time, and so up to three too many, because a loop
// of varying length is mispredicted.
std::uint32_t* append_places(std::uint64_t marks, std::uint32_t first, std::uint32_t* places) {
  std::uint32_t* const end = places + std::popcount(marks);
  do {
    for (int i = 0; i < 4; ++i, marks &= marks - 1) *places++ = first + std::countr_zero(marks);
  } while (marks != 0);
  return end;
}

void trim_spaces(std::span<CellText> cells) {
  for (CellText& cell : cells) {
    for (; cell.size > 0 && *cell.data == ' '; --cell.size) ++cell.data;
    while (cell.size > 0 && cell.data[cell.size - 1] == ' ') --cell.size;
  }
}

void strip_quotes(std::span<CellText> cells) {
  for (CellText& cell : cells) {
    const std::uint32_t quotes = *cell.data == '"' ? 1 : 0;
    cell = {cell.data + quotes, cell.size - 2 * quotes, quotes != 0};
  }
}

}  // namespace

struct PlainRowSplitter::Scan {
  std::size_t lines = 0;
  std::size_t cells = 0;
  bool has_quotes = false;
  bool has_outer_spaces = false;
};

PlainRowSplitter::PlainRowSplitter(Separator separator, std::size_t width, std::size_t wanted_rows)
    : separator_(separator),
      width_(width),
      wanted_rows_(wanted_rows),
      ends_(wanted_rows * width + block_size + 4) {}

std::size_t PlainRowSplitter::capacity() const { return wanted_rows_ + block_size / width_; }

PlainRowSplitter::Scan PlainRowSplitter::find_cell_ends(std::string_view text) {
  const std::size_t size = std::min<std::size_t>(text.size(), max_table_line_bytes);
  const auto [symbol, doubled] = separator_;
  const std::uint32_t* const enough = ends_.data() + wanted_rows_ * width_;
  std::uint32_t* next = ends_.data();
  std::size_t lines = 0;
  std::uint64_t all_quotes = 0;
  std::uint64_t outer_spaces = 0;
  const bool single = !doubled && symbol != Separator::blanks;
  bool simple = single;  // Whether nothing special reaches into the next block.
  QuotedStretches quoted_by;
  Followers after_return, after_first_colon, after_closing, after_space;
  Followers after_gap{1}, after_edge{1};
  for (std::size_t at = 0; at < size && next < enough; at += block_size) {
    const ByteBlock block(text.data() + at);
    const std::uint64_t valid = size - at < block_size ? (std::uint64_t{1} << (size - at)) - 1 : UINT64_MAX;
    const std::uint64_t feeds = block.equal_to('\n');
    const std::uint64_t symbols = block.equal_to(symbol);
    // Most blocks have no quote, space or carriage return.
    const std::uint64_t special = block.within(0, '"') & ~(feeds | symbols);
    if (special == 0 && simple) {
      after_gap.carry = after_edge.carry = (feeds | symbols) >> 63;
      lines += std::popcount(feeds & valid);
      next = append_places((feeds | symbols) & valid, static_cast<std::uint32_t>(at), next);
      continue;
    }
    const std::uint64_t returns = block.equal_to('\r');
    const std::uint64_t line_ends = (returns | (feeds & ~after_return(returns))) & valid;
    const std::uint64_t quotes = block.equal_to('"');
    const std::uint64_t quoted = quoted_by(quotes);
    std::uint64_t separators = symbols & ~quoted & ~feeds;
    std::uint64_t gaps = separators | returns | feeds;
    std::uint64_t irregular = (block.within(0, '\r') & ~gaps) | (line_ends & quoted);
    if (doubled) {
      separators &= ByteBlock(text.data() + at + 1).equal_to(symbol);
      const std::uint64_t second_halves = after_first_colon(separators);
      irregular |= separators & second_halves;
      gaps = separators | second_halves | returns | feeds;
    }
    const std::uint64_t cell_starts = after_gap(gaps);
    if (symbol == Separator::blanks) separators &= ~cell_starts;
    const std::uint64_t cell_ends = (separators | line_ends) & valid;
    irregular |= (quotes & quoted & ~cell_starts) | (after_closing(quotes & ~quoted) & ~cell_ends);
    if ((irregular & valid) != 0) return {};

    const std::uint64_t spaces = block.equal_to(' ') & ~separators;
    const std::uint64_t edges = gaps | quotes;
    outer_spaces |= (spaces & after_edge(edges)) | (edges & after_space(spaces));
    all_quotes |= quotes;
    simple = single && (special | quoted) >> 63 == 0;
    lines += std::popcount(line_ends);
    next = append_places(cell_ends, static_cast<std::uint32_t>(at), next);
  }
  return {lines, static_cast<std::size_t>(next - ends_.data()), all_quotes != 0, outer_spaces != 0};
}

// Sets the first cell of each row, and returns the end of the last; or nothing if a row is irregular.
const char* PlainRowSplitter::start_rows(const char* text, std::size_t rows, CellText* cells) const {
  const std::size_t width = width_;
  const std::uint32_t* const ends = ends_.data();
  const char* start = text;
  for (std::size_t first = 0; first < rows * width; first += width) {
    cells[first] = {start, static_cast<std::uint32_t>(text + ends[first] - start), false};
    const char* const end = text + ends[first + width - 1];
    if (may_open_comment(*start) || (*end != '\n' && *end != '\r')) return nullptr;
    start = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
  }
  return start;
}

PlainRowSplitter::Rows PlainRowSplitter::split(std::string_view text, std::span<CellText> cells) {
  const Scan scan = find_cell_ends(text);
  if (scan.lines == 0 || scan.lines * width_ > scan.cells) return {};
  cells = cells.first(scan.lines * width_);
  const std::uint32_t gap = separator_.doubled ? 2 : 1;
  const std::uint32_t* const ends = ends_.data();
  for (std::size_t i = width_ > 1 ? 1 : cells.size(); i < cells.size(); ++i) {
    const std::uint32_t start = ends[i - 1] + gap;
    cells[i] = {text.data() + start, ends[i] - start, false};
  }
  // There are as many line ends as rows, so if each row has one, no row holds two.
  const char* const end = start_rows(&text.front(), scan.lines, cells.data());
  if (end == nullptr) return {};
  if (scan.has_outer_spaces) trim_spaces(cells);
  if (scan.has_quotes) strip_quotes(cells);
  if (scan.has_quotes && scan.has_outer_spaces) trim_spaces(cells);

  const bool blanks = separator_.symbol == Separator::blanks;
  const auto is_empty = [](const CellText& cell) { return cell.size == 0; };
  for (std::size_t last = width_ - 1; last < cells.size(); last += width_) {
    if (is_empty(cells[last]) &&
        (blanks || std::ranges::all_of(cells.first(last).last(width_ - 1), is_empty)))
      return {};
  }
  return {scan.lines, end};
}

}  // namespace hotloop::io::detail
