#pragma once

// A call with arrays on a GPU. The function itself runs on the host and knows each array by an address there.
// Elements move between the two memories when one side needs what the other has written.
#include "hotloop/core/array.hpp"
#include "hotloop/formula/jit/run.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::formula::jit {

/// What the library hands to the code of a loop on the GPU (gpu_thread.hpp).
struct GpuLaunch {
  const Executor& executor;
  Word items;
  Word threads;
  double nanoseconds;  // of each thread, on a CPU
  const Word* given;
  Word* status;    // in the GPU's memory: whether a pass has failed, then the flags of the float errors
  Word* partials;  // there too: the words that each thread gives
};

using GpuEntry = void(Word loop, const GpuLaunch&);
inline constexpr const char* gpu_entry_symbol = "hotloop_jit_gpu_entry";

/// Rough figures that decide where a loop runs.
struct GpuCosts {
  double launch = 0;    // nanoseconds, with the wait for it
  double byte = 0;      // nanoseconds to move one between the memories
  double slowdown = 0;  // of one of the GPU's threads beside a core with its lanes
};

/// In a variant without a GPU, the host's threads and a second copy in its memory take that part.
class Gpu {
 public:
  explicit Gpu(const GpuCosts& figures) : costs(figures) {}

  /// A mirror for each of the caller's arrays, which all lie in `home`. Those that overlap share one.
  std::vector<std::shared_ptr<Mirror>> borrow(const Arrays& arrays, Mirror::Home home);
  /// Leaves in the caller's arrays all that has been written, and waits for that.
  void give_back();

  void to_host(Mirror& mirror) const;
  void to_host(Block& array, bool is_written) const;
  Mirror& to_gpu(Block& array) const;

  /// Whether to do something on the GPU that is `gain` nanoseconds faster there, if the host would need
  /// `spared` more bytes moved. What is lost for want of a move adds up, until it would have paid for one.
  bool takes(double gain, double spared);

  const GpuCosts costs;
  const Executor executor = Executor::fastest();
  GpuEntry* entry = nullptr;
  Word launches = 0;  // that ran to their end

 private:
  std::vector<std::shared_ptr<Mirror>> borrowed_;
  double forgone_ = 0;
};

}  // namespace hotloop::formula::jit
