#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "hotloop/core/memory.hpp"
#include "hotloop/kokkos_ext/runtime.hpp"

namespace hotloop {

// Where work runs: a Kokkos execution space instance whose type is known only at run time.
class Executor {
 public:
  // The default instance of the space that owns `memory`.
  explicit Executor(Memory memory = Memory::host);

  template <class Exec>
  requires std::is_same_v<Exec, typename Exec::execution_space> Executor(
      const Exec& exec)  // NOLINT(google-explicit-constructor): this conversion is the interface
      : memory_(std::string_view(Exec::memory_space::name()) == "Host" ? Memory::host : Memory::device),
        threads_(std::string_view(Exec::name()) == "Serial" ? 1 : 0),
        space_name_(Exec::name()),
        instance_(std::make_shared<Exec>(exec)) {}

  // `threads` limits the work of this executor alone; 0 means all.
  static Executor host(int threads = 0);
  // Throws in a variant without a GPU.
  static Executor device() { return Executor(Memory::device); }
  // The GPU if the variant has one, else the host.
  static Executor fastest() { return Executor(has_device() ? Memory::device : Memory::host); }

  [[nodiscard]] Memory memory() const { return memory_; }
  [[nodiscard]] bool is_device() const { return memory_ == Memory::device; }
  [[nodiscard]] int thread_limit() const { return threads_; }
  // The most threads that the work can keep busy. Results must not depend on it.
  [[nodiscard]] int concurrency() const;
  // Waits for the work given to this executor. Host work is complete when its call returns.
  void fence() const;

  // The instance that this was made from if it has the type Exec, else the default one.
  template <class Exec>
  [[nodiscard]] Exec instance() const {
    return space_name_ == Exec::name() ? *static_cast<const Exec*>(instance_.get()) : Exec();
  }

 private:
  Memory memory_;
  int threads_ = 0;
  std::string_view space_name_;
  std::shared_ptr<const void> instance_;
};

namespace detail {

struct CallState {
  const Executor* host = nullptr;
  const Executor* gpu = nullptr;
  std::pair<int, std::intptr_t> gpu_and_stream{-1, 0};
  std::uint64_t gpu_call = 0;
  int thread_limit = 0;
};

// Tells this thread's call on a GPU from every other. 0 outside one.
std::uint64_t current_gpu_call();
int current_thread_limit();

// Starts Kokkos if need be and prepares the calling thread. Cheap after a thread's first call.
void enter();

}  // namespace detail

// The first line of every public call. It opens the profiling region `name`, applies the executor's thread
// limit, and selects its GPU; at its end the caller's GPU is selected again. Meanwhile this thread's
// allocations, copies, fills and tasks go to the executor's instance, in order with its kernels. Scopes nest.
class CallScope {
 public:
  explicit CallScope(Executor executor, const char* name = nullptr);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

 private:
  Executor executor_;
  detail::CallState outer_;
  int callers_gpu_ = -1;
  bool has_region_ = false;
};

// That of the innermost CallScope for `memory`, or else the default one.
Executor current_executor(Memory memory);

// Runs body(0) to body(count - 1) on the host's threads: for coarse work in code that holds no kernels,
// such as parsing. If bodies throw, the exception of the lowest index is thrown on, once all have run.
void parallel_tasks(const char* label, Index count, const std::function<void(Index)>& body);

}  // namespace hotloop
