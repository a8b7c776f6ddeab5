#pragma once

// All that a generated unit for the CPU may include. Parsing it is two thirds of a short function's
// compilation, so the cache keeps it precompiled.
#include "hotloop/formula/detail/on_host.hpp"
// Only after that:
#include "hotloop/array/accumulate.hpp"
#include "hotloop/array/map.hpp"
#include "hotloop/array/reduce.hpp"
#include "hotloop/array/scan.hpp"
#include "hotloop/formula/jit/operations.hpp"
