// What the command shows on standard error. Under MPI only the root shows anything.
#pragma once

#include <string>
#include <string_view>

#include "hotloop/core/progress.hpp"

namespace hotloop::app {

// Prints a line, in place of the progress bar if one shows.
void print_message(std::string_view text);
// Prints "hotloop: cause" on one line, whatever the cause holds.
void print_error(std::string_view cause);
void erase_progress();

// Shows the progress of long work: a bar on a terminal, and elsewhere a line every few seconds.
class ProgressDisplay {
 public:
  ProgressDisplay(std::string name, bool quiet);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { erase_progress(); }

 private:
  void show(const Progress& progress);

  std::string name_;
  bool terminal_;
  double next_show_;
  ProgressScope scope_;
};

// Makes Ctrl-C and other fatal signals remove unfinished outputs first, and a file size limit an ordinary
// error.
void install_signal_handlers();

}  // namespace hotloop::app
