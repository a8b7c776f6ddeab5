#pragma once

#include "hotloop/formula/jit/nest.hpp"

namespace hotloop::formula::detail {

/// How the passes of a counting loop can run, and under what guard.
class Plan {
 public:
  /// What the guard computes goes to the editor's present body.
  Plan(Editor& of_code, Nest of_loop, jit::Promise promise, bool may_use_threads);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Whether a second form of the loop repays the time that it takes to compile.
  [[nodiscard]] bool is_worth_it() const;
  /// With fewer, that form is skipped.
  [[nodiscard]] std::int64_t fewest_passes() const;
  [[nodiscard]] bool has_check(const Nest::Entry& entry) const;
  [[nodiscard]] bool may_fail() const;

  Editor& editor;
  const Nest nest;
  Guard guard;
  Independence found;
  Scalar passes;
  Scalar nanoseconds = real(0);  // for a pass, if it is on threads
  bool on_threads = false;
  bool on_lanes = false;
  bool may_start_over = false;  // a pack that fails cannot be done again alone, so the whole loop is
  std::string reason;           // for what it is not

  // Writing the faster form sets these, in a call with a GPU.
  bool on_gpu = false;
  std::string gpu_obstacle;
  Scalar* has_launches_inside = nullptr;  // a constant in that form

 private:
  [[nodiscard]] bool is_short() const;
  [[nodiscard]] int spread_of(const Statement& access) const;
  [[nodiscard]] double gain_on_lanes(const Nest::Entry& entry) const;
  [[nodiscard]] bool is_better_for_lanes(const Nest::Entry& inner_loop) const;
  [[nodiscard]] bool has_lanes_inside(const Nest::Entry& inner_loop) const;
  [[nodiscard]] bool may_repeat_writes() const;
  [[nodiscard]] bool may_fail_after_writing() const;
  [[nodiscard]] std::string obstacle_to_lanes() const;
  Scalar nanoseconds_of(Body::const_iterator begin, Body::const_iterator end);
  void weigh_passes();
};

// faster.cpp
Scalar induction_at(Editor& editor, const Nest::Induction& induction, const Scalar& pass);
/// A path that raises only stops a pack or a launch. Its passes are then done again, one by one.
void stop_at_failures(Editor& editor, Body& passes);
/// Appends the faster form of a loop, which advances the loop's variables. `improve` gets the copy of a pass
/// that threads run, for the loops inside it.
void write_faster_form(Plan& plan, const std::function<void(Body&)>& improve);

}  // namespace hotloop::formula::detail
