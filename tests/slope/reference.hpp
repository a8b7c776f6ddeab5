#pragma once

// The methods of slices as a textbook has them, sharing nothing with the library but its input types.

#include "hotloop/slope/slope.hpp"

namespace hotloop::slope::testing {

/// The factor of the mass that slides from x = entry to x = exit on a circle; NaN if none is found.
double reference_factor(const Section& section, const Circle& circle, double entry, double exit,
                        Method method, int slices = 4000);

Section mirrored(Section section);

}  // namespace hotloop::slope::testing
