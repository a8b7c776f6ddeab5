#pragma once

// Rows of numbers that can be read in two ways. These decide where the file shows which is meant, and throw
// TableFault where it does not.
#include "hotloop/table/detail/table_sample.hpp"

namespace hotloop::io::detail {

// Whether `row`, the first of the sample's table, names the columns although it holds numbers or dates.
bool numbers_are_names(const TableSample& sample, const SampleRow& row);

// Whether the separator has split what is one number on each line, as in "1,5" or "12 345".
// The table has no header, but a single name may stand above `first_data_row`.
bool numbers_are_split(const TableSample& sample, std::size_t first_data_row, const TableOptions& options);

}  // namespace hotloop::io::detail
