#include "hotloop/table/csv_writer.hpp"

#include <algorithm>

#include "hotloop/core/box.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io {
namespace {

constexpr Index cells_per_task = Index{1} << 14;

// `first` is the place of values[0] among all cells, which tells where rows end.
template <class T>
std::string format_cells(std::span<const T> values, Index first, Index width, char separator) {
  std::string text;
  Index column = first % width;
  for (const T value : values) {
    append_number(text, value);
    if (++column == width) column = 0;
    text += column == 0 ? '\n' : separator;
  }
  return text;
}

}  // namespace

std::string_view non_text_extension(std::string_view path) {
  for (const std::string_view extension : {".npy", ".npz", ".nc", ".nc4", ".h5", ".xlsx", ".xls", ".parquet",
                                           ".gz", ".zip", ".svg", ".png", ".pdf"}) {
    if (has_extension(path, extension)) return extension;
  }
  return {};
}

CsvWriter::CsvWriter(OutputFile& file)
    : file_(file), separator_(has_extension(file.name(), ".tsv") ? '\t' : ',') {
  const std::string_view promised = non_text_extension(file.name());
  require(promised.empty(), "cannot write this result as ", promised, "; name the output .csv instead of ",
          file.name());
}

CsvWriter& CsvWriter::raw_cell(std::string_view text) {
  if (row_started_) file_.write({&separator_, 1});
  row_started_ = true;
  file_.write(text);
  return *this;
}

CsvWriter& CsvWriter::cell(double value) { return raw_cell(number_text(value)); }
CsvWriter& CsvWriter::cell(float value) { return raw_cell(number_text(value)); }

CsvWriter& CsvWriter::cell(std::string_view text) {
  const std::string_view bare = trimmed(text);
  const bool formula = bare.size() > 1 && bare.find_first_of("=+-@") == 0 && !detail::is_number(bare);
  const bool needs_quotes = text.find_first_of("\",;|\t\r\n") != std::string_view::npos ||
                            bare.size() != text.size() || text.find_first_of("#%`") == 0;
  if (!formula && !needs_quotes) return raw_cell(text);
  std::string quoted = formula ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return raw_cell(quoted + '"');
}

void CsvWriter::end_row() {
  file_.write("\n");
  row_started_ = false;
}

void CsvWriter::header(const std::vector<std::string>& names) {
  for (const std::string& name : names) cell(name);
  end_row();
}

void CsvWriter::rows(const Array& array) {
  if (array.size() == 0) return;
  const Index width = array.rank() == 0 ? 1 : array.size() / array.extent(0);
  Index written = 0;
  for (const Box& box : cut_into_boxes(Box::whole(array.shape()), 64 * cells_per_task, Order::c)) {
    const Array block = box.of(array).contiguous().to(Memory::host);
    std::vector<std::string> texts(static_cast<std::size_t>(divide_up(block.size(), cells_per_task)));
    parallel_tasks("hotloop::io::format_csv", std::ssize(texts), [&](Index task) {
      const Index first = task * cells_per_task;
      texts[task] = visit_dtype(block.dtype(), [&]<class T>(T) {
        const auto values =
            block.span<const T>().subspan(first, std::min(cells_per_task, block.size() - first));
        return format_cells(values, written + first, width, separator_);
      });
    });
    for (const std::string& text : texts) file_.write(text);
    written += block.size();
  }
}

}  // namespace hotloop::io
