#include "support/measure.hpp"

#include "hotloop/core/progress.hpp"

namespace hotloop::perf {
namespace {
bool host_only = false;
bool checks_passed = true;
}  // namespace

Executor executor() { return host_only ? Executor::host() : Executor::fastest(); }
void use_host() { host_only = true; }

void measure(benchmark::State& state, const Work& work, const std::function<void()>& call) {
  const Executor where = executor();
  const auto fenced_call = [&] {
    call();
    where.fence();
  };
  const auto limited = static_cast<double>(work.multiply_adds > 0 ? work.multiply_adds : work.bytes);
  const double best_seconds = limited > 0 ? limited / rate_of(work.limit) : 0;
  fenced_call();
  const double start = seconds_now();
  for ([[maybe_unused]] const auto iteration : state) fenced_call();
  const double seconds = (seconds_now() - start) / static_cast<double>(state.iterations());

  if (work.items > 0) state.SetItemsProcessed(work.items * state.iterations());
  if (work.bytes > 0) state.SetBytesProcessed(work.bytes * state.iterations());
  if (limited > 0) {
    constexpr std::array names{"of_copy", "of_read", "of_fma", "of_fma"};
    state.counters[std::string("percent_") + names[static_cast<int>(work.limit)]] =
        100 * best_seconds / seconds;
  }
}

void check(benchmark::State& state, bool passed, const char* complaint) {
  if (passed) return;
  checks_passed = false;
  state.SkipWithError(complaint);
}

bool all_checks_passed() { return checks_passed; }

}  // namespace hotloop::perf
