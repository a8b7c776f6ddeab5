#pragma once

#include <span>

#include "hotloop/formula/detail/code.hpp"

namespace hotloop::formula::detail {

/// The code as C++ statements on masked lanes. No text of the user's is in it. It expects in scope:
///
///   Real, N        the type of floats and the number of lanes
///   a0, a1...      the arguments: lanes, or plain numbers where they do not vary
///   r0, r1...      lanes that take the results
///   tables         the words of `packed_tables`
///   loan0, loan1   an op::Loan for each table that comes with the call
///   watch          with fail(lanes, fault), stopped() and, if the code asks, gives_up(lanes, rounds)
std::string emit(const Code& code);

/// All tables but the loans, one after another.
std::vector<std::int64_t> packed_tables(const Code& code);

}  // namespace hotloop::formula::detail
