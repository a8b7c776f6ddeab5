#include "hotloop/core/progress.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace hotloop {
namespace {
thread_local ProgressScope* current_scope = nullptr;
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ProgressScope::ProgressScope(Observer observer)
    : observer_(std::move(observer)), outer_(std::exchange(current_scope, this)) {}

ProgressScope::~ProgressScope() { current_scope = outer_; }

bool is_observed() { return current_scope != nullptr && current_scope->observer_; }

Task::Task(std::string_view name, Index steps)
    : name_(name), steps_(std::max<Index>(steps, 1)), scope_(is_observed() ? current_scope : nullptr) {
  if (scope_ != nullptr) outer_ = std::exchange(scope_->task_, this);
}

Task::~Task() {
  if (scope_ != nullptr) scope_->task_ = outer_;
}

void Task::advance(Index steps) {
  done_ = std::min(done_ + steps, steps_);
  if (scope_ == nullptr) return;
  const double now = seconds_now();
  // The first interval starts at the first step, so that short calls never disturb the observer.
  if (scope_->last_report_ == 0) scope_->last_report_ = now;
  if (now - scope_->last_report_ >= report_interval_seconds) report({});
}

void Task::note(std::string_view text) {
  if (scope_ != nullptr) report(text);
}

void Task::report(std::string_view note) {
  Progress progress{.task = {}, .fraction = 0, .note = note};
  for (const Task* task = this; task != nullptr; task = task->outer_) {
    const double steps_done = static_cast<double>(task->done_) + progress.fraction;
    progress.fraction = std::min(steps_done / static_cast<double>(task->steps_), 1.0);
    progress.task = task->name_;
  }
  scope_->last_report_ = seconds_now();
  const ProgressScope observer_may_start_work(nullptr);
  scope_->observer_(progress);
}

}  // namespace hotloop
