#pragma once

// Slope stability by limit equilibrium.

#include "hotloop/slope/analysis.hpp"     // IWYU pragma: export
#include "hotloop/slope/section.hpp"      // IWYU pragma: export
#include "hotloop/slope/slice_table.hpp"  // IWYU pragma: export
#include "hotloop/slope/study.hpp"        // IWYU pragma: export
