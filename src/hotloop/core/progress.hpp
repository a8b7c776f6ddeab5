#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "hotloop/core/dtype.hpp"

namespace hotloop {

struct Progress {
  std::string_view task;  // such as "factorize"
  double fraction = 0;    // of the task, from 0 to 1
  std::string_view note;  // such as "epoch 3: RMSE 0.81"; set once for each Task::note
};

// Called on the thread that started the work, about every 50 ms and for each note.
// It cancels the work by throwing; the exception reaches the caller unchanged.
using Observer = std::function<void(const Progress&)>;

// Shows `observer` the work that this thread starts while the scope lives. An empty one hides the work.
class ProgressScope {
 public:
  explicit ProgressScope(Observer observer);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

 private:
  friend class Task;
  friend bool is_observed();

  Observer observer_;
  ProgressScope* outer_;
  class Task* task_ = nullptr;
  double last_report_ = 0;
};

bool is_observed();

// Long work of `steps` equal steps. Tasks nest, and every launch is one: an inner task fills the current
// step of the outer one, and the observer hears the name and the fraction of the outermost.
class Task {
 public:
  // `name` must outlive the task.
  Task(std::string_view name, Index steps);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  // These may call the observer, and so may throw. advance(0) is a plain chance to cancel.
  void advance(Index steps = 1);
  void note(std::string_view text);

 private:
  void report(std::string_view note);

  std::string_view name_;
  Index steps_;
  Index done_ = 0;
  ProgressScope* scope_;
  Task* outer_ = nullptr;
};

inline constexpr double report_interval_seconds = 0.05;

// A monotonic clock.
double seconds_now();

}  // namespace hotloop
