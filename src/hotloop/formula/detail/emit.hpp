#pragma once

#include "hotloop/formula/detail/code.hpp"

namespace hotloop::formula::detail {

struct Emitted {
  /// C++ statements on masked lanes. No text of the user's is in them. They expect in scope:
  ///
  ///   Real, N        the type of float64 values and the number of lanes
  ///   a0, a1...      the arguments: lanes, or plain numbers where they do not vary
  ///   r0, r1...      lanes that take the results, and then a scan's next state
  ///   kept           if the code keeps anything: k0, k1... and is_ready, which is false at first
  ///   numbers        which starts with the words of `knowns`
  ///   tables         the words of `words`
  ///   loan0, loan1   a pointer to the elements of each array that comes with the call
  ///   watch          with fail, signal, stopped and, if the code asks, gives_up (runtime.hpp)
  std::string text;
  std::vector<int> knowns;  // those that travel by value
  Table words;              // all tables but the loans, one after another, and the other knowns
};

Emitted emit(const Code& code);

/// Whether any value that differs between lanes has this type.
bool has_lanes_of(const Code& code, Type type);

}  // namespace hotloop::formula::detail
