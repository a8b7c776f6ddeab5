// The call in progress on each thread.
#include <atomic>
#include <utility>

#include "hotloop/kokkos_ext/device.hpp"
#include "hotloop/kokkos_ext/host_launch.hpp"
#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop {
namespace {

thread_local detail::CallState call_state;
std::atomic<std::uint64_t> gpu_calls_made = 0;

}  // namespace

CallScope::CallScope(Executor executor, const char* name)
    : executor_(std::move(executor)), outer_(call_state) {
  detail::enter();
  if (const int limit = executor_.thread_limit(); limit > 0)
    call_state.thread_limit = outer_.thread_limit > 0 ? std::min(limit, outer_.thread_limit) : limit;
  if (executor_.is_device()) {
    call_state.gpu = &executor_;
    const int gpu = device_ordinal();
    call_state.gpu_and_stream = {gpu, device_stream()};
    // A nested scope on the same stream is part of the same call.
    if (call_state.gpu_and_stream != outer_.gpu_and_stream) call_state.gpu_call = ++gpu_calls_made;
    if (const int callers = detail::selected_gpu(); callers != gpu) {
      callers_gpu_ = callers;
      detail::select_gpu(gpu);
    }
  } else {
    call_state.host = &executor_;
  }
  has_region_ = name != nullptr && detail::is_profiled();
  if (has_region_) Kokkos::Profiling::pushRegion(name);
}

CallScope::~CallScope() {
  if (has_region_) Kokkos::Profiling::popRegion();
  if (callers_gpu_ >= 0) detail::select_gpu(callers_gpu_);
  call_state = outer_;
}

Executor current_executor(Memory memory) {
  const Executor* const current = memory == Memory::host ? call_state.host : call_state.gpu;
  return current != nullptr ? *current : Executor(memory);
}

std::uint64_t detail::current_gpu_call() { return call_state.gpu_call; }
int detail::current_thread_limit() { return call_state.thread_limit; }

}  // namespace hotloop
