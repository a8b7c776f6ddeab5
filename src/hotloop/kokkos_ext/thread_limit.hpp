#pragma once

namespace hotloop::detail {

// Limits the threads of the launches that this thread makes while it lives. 0 changes nothing.
class ThreadLimitScope {
 public:
  explicit ThreadLimitScope(int threads);
  ThreadLimitScope(const ThreadLimitScope&) = delete;
  ThreadLimitScope& operator=(const ThreadLimitScope&) = delete;
  ~ThreadLimitScope();

 private:
  int outer_;
};

}  // namespace hotloop::detail
