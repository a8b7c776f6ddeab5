#pragma once

#include <functional>

#include "hotloop/formula/detail/code.hpp"

namespace hotloop::formula::detail {

/// Removes each computation and check that an earlier one has made already.
void remove_repeats(Code& code);

/// Removes the statements that lead neither to a result nor to a fault.
void remove_unused(Code& code);

/// Finds the variables that can differ between lanes, and the blocks that lanes can leave at different
/// times. All else stays scalar.
void mark_varying(Code& code, const Body& body);

/// Whether a lane that starts this statement may not go on to the next one.
bool can_escape(const Statement& statement);

/// At any depth.
void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visit);

/// Whether the body has this action at any depth.
bool has_action(const Body& body, Action action);

/// A rough count of the instructions, with each loop's body counted `rounds` times.
double weight_of(const Body& body, double rounds);

}  // namespace hotloop::formula::detail
