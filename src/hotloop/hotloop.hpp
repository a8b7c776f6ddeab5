#pragma once

#include "hotloop/core/launch.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/neat/neat.hpp"
