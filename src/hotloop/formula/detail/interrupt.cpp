#include "hotloop/formula/detail/interrupt.hpp"

#include <mutex>

namespace hotloop::formula::detail {
namespace {

volatile std::sig_atomic_t was_interrupted = 0;
struct sigaction programs_action;
std::mutex watches_mutex;
int watches = 0;

void note_interrupt(int signal, siginfo_t* info, void* context) {
  was_interrupted = 1;
  if ((programs_action.sa_flags & SA_SIGINFO) != 0) {
    programs_action.sa_sigaction(signal, info, context);
  } else {
    programs_action.sa_handler(signal);
  }
}

}  // namespace

InterruptWatch::InterruptWatch() {
  const std::lock_guard lock(watches_mutex);
  if (watches++ > 0) return;
  sigaction(SIGINT, nullptr, &programs_action);
  if (programs_action.sa_handler == SIG_DFL || programs_action.sa_handler == SIG_IGN) return;
  struct sigaction ours = programs_action;
  ours.sa_flags |= SA_SIGINFO;
  ours.sa_sigaction = note_interrupt;
  sigaction(SIGINT, &ours, nullptr);
}

InterruptWatch::~InterruptWatch() {
  const std::lock_guard lock(watches_mutex);
  if (--watches > 0) return;
  struct sigaction current {};
  sigaction(SIGINT, nullptr, &current);
  if (current.sa_sigaction == note_interrupt) sigaction(SIGINT, &programs_action, nullptr);
  was_interrupted = 0;
}

const volatile std::sig_atomic_t* InterruptWatch::flag() { return &was_interrupted; }

}  // namespace hotloop::formula::detail
