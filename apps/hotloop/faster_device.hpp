// Which device is the faster for a job, by its kind and size. The limits are where an H200 overtook 16 cores,
// estimated from the runs in docs/performance.md. Jobs without a function here stay on the CPU, as reading
// and copying their data takes longer than computing.
//
// The sizes are those of the whole job. So the choice, and with it the last bits of the result, does not
// depend on the number of threads or ranks.
#pragma once

#include <cstdint>

#include "hotloop/core/index.hpp"

namespace hotloop::app {

enum class Faster : std::uint8_t { cpu, gpu };

constexpr Faster gpu_if(bool is_faster) { return is_faster ? Faster::gpu : Faster::cpu; }

// The steps of a recurrent network wait for each other, which leaves most of a GPU idle. A row's copy to the
// GPU costs as much as some 20 networks on the CPU.
constexpr Faster faster_for_networks(Index networks, Index rows, bool are_recurrent) {
  return gpu_if(!are_recurrent && networks >= 20 && rows >= 10'000'000 / networks);
}

constexpr Faster faster_for_fit(Index ratings) { return gpu_if(ratings >= 5'000'000); }

constexpr Faster faster_for_lists(Index users, Index items) { return gpu_if(users * items >= 100'000'000); }

// One search is a chain of small generations, so only many side by side fill a GPU.
constexpr Faster faster_for_slope_study(Index trials) { return gpu_if(trials >= 200); }

}  // namespace hotloop::app
