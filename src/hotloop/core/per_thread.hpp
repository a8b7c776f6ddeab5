#pragma once

#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace hotloop::io::detail {

// A value for each thread that asks. Unlike a thread_local, they all end with their owner.
template <class T>
class PerThread {
 public:
  T& own() {
    const std::lock_guard lock(mutex_);
    return values_[std::this_thread::get_id()];
  }
  // Once the threads are done.
  std::map<std::thread::id, T> take_all() { return std::exchange(values_, {}); }

 private:
  std::mutex mutex_;
  std::map<std::thread::id, T> values_;
};

}  // namespace hotloop::io::detail
