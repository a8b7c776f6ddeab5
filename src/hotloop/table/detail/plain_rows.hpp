#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "hotloop/table/detail/records.hpp"

namespace hotloop::io::detail {

// Splits runs of regular rows 64 bytes at a time, into the cells that RecordScanner would give. It leaves
// anything else to that: comments, empty rows, rows of another width, quotes or line ends within a cell.
class PlainRowSplitter {
 public:
  PlainRowSplitter(Separator separator, std::size_t width, std::size_t wanted_rows);

  // The most rows that `split` gives.
  [[nodiscard]] std::size_t capacity() const;

  struct Rows {
    std::size_t count = 0;
    const char* end = nullptr;
  };

  // About the wanted number of whole lines from the front of `text`, which lies in a padded file; or none.
  Rows split(std::string_view text, std::span<CellText> cells);

 private:
  struct Scan;

  Scan find_cell_ends(std::string_view text);
  [[nodiscard]] const char* start_rows(const char* text, std::size_t rows, CellText* cells) const;

  Separator separator_;
  std::size_t width_;
  std::size_t wanted_rows_;
  Column<std::uint32_t> ends_;  // Of each cell, from the front of the text.
};

}  // namespace hotloop::io::detail
