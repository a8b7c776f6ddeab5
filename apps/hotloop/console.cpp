#include "console.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/output_file.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::app {
namespace {

constexpr double seconds_before_bar = 0.3;
constexpr double seconds_before_log = 2;
constexpr double seconds_between_logs = 10;
constexpr std::string_view erase_line = "\r\x1b[K";

std::atomic<bool> bar_shows = false;

// Safe in a signal handler. There is nowhere to report a failure.
void write_to_stderr(std::string_view text) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
}

// Dying of the signal, and not by exit, lets a shell loop around the command stop too.
void clean_up_and_die(int signal_number) {
  io::remove_unfinished_outputs();
  erase_progress();
  if (signal_number == SIGINT) write_to_stderr("hotloop: interrupted\n");
  if (signal_number == SIGBUS) write_to_stderr("hotloop: a file was cut short or lost while it was read\n");
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

}  // namespace

void erase_progress() {
  if (bar_shows.exchange(false)) write_to_stderr(erase_line);
}

void print_message(std::string_view text) {
  if (!mpi::is_root()) return;
  erase_progress();
  write_to_stderr(std::string(text) + "\n");
}

void print_error(std::string_view cause) {
  std::string line = "hotloop: " + std::string(cause);
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' '; }, ' ');
  print_message(line);
}

ProgressDisplay::ProgressDisplay(std::string name, bool quiet)
    : name_(std::move(name)),
      terminal_(::isatty(STDERR_FILENO) != 0),
      next_show_(seconds_now() + (terminal_ ? seconds_before_bar : seconds_before_log)),
      scope_(quiet || !mpi::is_root() ? Observer() : [this](const Progress& progress) { show(progress); }) {}

void ProgressDisplay::show(const Progress& progress) {
  if (!progress.note.empty()) print_message(progress.note);
  if (seconds_now() < next_show_) return;
  const int percent = static_cast<int>(100 * std::clamp(progress.fraction, 0.0, 1.0));
  if (terminal_) {
    const auto filled = static_cast<std::size_t>(percent / 4);
    write_to_stderr(concat(erase_line, name_, " [", std::string(filled, '#'), std::string(25 - filled, ' '),
                           "] ", percent, "%"));
    bar_shows = true;
  } else {
    if (progress.note.empty()) print_message(concat(name_, ": ", percent, "%"));
    next_show_ = seconds_now() + seconds_between_logs;
  }
}

void install_signal_handlers() {
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGBUS}) {
    // What the caller ignores, as nohup does, stays ignored.
    if (std::signal(signal_number, clean_up_and_die) == SIG_IGN) std::signal(signal_number, SIG_IGN);
  }
}

}  // namespace hotloop::app
