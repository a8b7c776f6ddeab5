#pragma once

#include <csignal>

namespace hotloop::formula::detail {

/// Lets Ctrl-C reach a loop that may never end.
///
/// An observer only hears of work between items, and the thread that it runs on may be waiting for the
/// one that is stuck. So while any watch lives, SIGINT raises a flag on its way to the program's own
/// handler, and generated loops look at that flag. A program without a handler just dies, as usual.
class InterruptWatch {
 public:
  InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// It stays raised until the last watch has ended.
  static const volatile std::sig_atomic_t* flag();
};

}  // namespace hotloop::formula::detail
