#pragma once

#include "hotloop/table/detail/table_layout.hpp"

namespace hotloop::io::detail {

// Takes a last row labelled "Total" out of the body if its numbers are the sums of their columns. It stays if
// none is. Anything between the two throws TableFault.
void leave_out_totals(const FileContents& contents, TableLayout& layout);

}  // namespace hotloop::io::detail
