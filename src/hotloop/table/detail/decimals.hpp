#pragma once

#include <span>

#include "hotloop/table/detail/records.hpp"

namespace hotloop::io::detail {

inline constexpr std::size_t decimals_at_once = 128;

// Converts cells of the usual form, such as "-12.5" or "1.25e-07" with up to 24 characters before the
// exponent, in vector registers and correctly rounded. Any other cell gives NaN, as does the rare number that
// lies too near the middle of two doubles. A `mark` of 0 admits no fraction. Returns whether it converted
// all.
bool convert_decimals(std::span<const CellText> cells, char mark, double* values);

}  // namespace hotloop::io::detail
