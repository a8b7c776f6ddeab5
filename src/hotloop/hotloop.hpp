#pragma once

#include "hotloop/array/accumulate.hpp"
#include "hotloop/array/map.hpp"
#include "hotloop/core/launch.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/neat/neat.hpp"
