// The numbers, lists, ranges and files that stand after NAME= on a command line.
#pragma once

#include "hotloop/io/array_file.hpp"

namespace hotloop::app {

// An int64 if the text is plain digits, a float64 if it is another number, and else no array.
Array number_in(std::string_view text);

// FILE or FILE:COLUMN.
io::ArrayFile open_values(const std::string& text, const io::TableOptions& table);

// How many of the values are NaN, as the empty cells of a table are.
Index count_missing(const Array& values);

// A type that holds them all.
DType common_dtype(const std::vector<DType>& dtypes);

// A number, or a vector from A,B,C, from START:STOP:STEP with its stop, or from FILE[:COLUMN].
Array swept_values(const std::string& name, const std::string& text, const io::TableOptions& table = {});

}  // namespace hotloop::app
