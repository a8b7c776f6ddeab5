#pragma once

#include "hotloop/array/accumulate.hpp"
#include "hotloop/array/map.hpp"
#include "hotloop/array/reduce.hpp"
#include "hotloop/array/running_reduction.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/crop/crop.hpp"
#include "hotloop/factorize/factorize.hpp"
#include "hotloop/formula/formula.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/neat/neat.hpp"
#include "hotloop/slope/slope.hpp"
