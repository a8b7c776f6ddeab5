#pragma once

// Arrays in another memory or of another type than a kernel's go through copies. Large ones do so a piece at
// a time, so that a GPU can work on host data that it could not hold, and copy while it computes.
#include <optional>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::detail {

// What the copies of one piece should take in the kernel's memory. Tests lower it.
Index& piece_bytes(Memory memory);

// The copies of one piece of work.
class Staging {
 public:
  Staging();
  Staging(Staging&&) noexcept;
  Staging& operator=(Staging&&) noexcept;
  ~Staging();

  // These give the array itself if it is as asked, and otherwise a dense stand-in.
  // That of an input holds its values after await_inputs().
  Array input(const Array& array, DType dtype, Memory memory);
  Array output(const Array& array, DType dtype, Memory memory);
  // Always a stand-in. `array` may be part of an earlier one.
  Array dense_output(const Array& array, DType dtype, Memory memory);
  // Holds on to an array that the kernel reads.
  Array keep(const Array& array);
  [[nodiscard]] bool empty() const { return copies_ == nullptr; }

  void await_inputs();
  // These follow the launch, which need not be done. Outputs hold their values after await_outputs().
  void send_outputs();
  void release_inputs();
  void await_outputs();
  void deliver() {
    send_outputs();
    await_outputs();
  }

 private:
  struct Copies;
  Copies& copies();

  std::unique_ptr<Copies> copies_;
};

// Runs pieces of work as a pipeline: while the kernel of one runs, the next arrives and the last leaves.
// prepare() gives the next piece, a struct with a member `staging`, or an empty optional. launch(piece) may
// return before its kernel is done, and collect(piece) is called in order once its outputs have arrived.
template <class Exec, class Prepare, class Launch, class Collect>
void run_pipeline(const Exec& exec, Prepare prepare, const Launch& launch, const Collect& collect) {
  const Executor& executor = exec;
  const CallScope call(executor);
  auto running = prepare();
  decltype(running) leaving;
  while (running) {
    running->staging.await_inputs();
    launch(*running);
    auto arriving = prepare();
    if (leaving) {
      leaving->staging.await_outputs();
      collect(*leaving);
    }
    running->staging.send_outputs();
    // Or the host would run ahead, and fill the GPU with pieces.
    if (arriving && !running->staging.empty()) executor.fence();
    running->staging.release_inputs();
    leaving = std::exchange(running, std::move(arriving));
  }
  if (!leaving) return;
  leaving->staging.await_outputs();
  collect(*leaving);
}

}  // namespace hotloop::detail
