#pragma once

#include <optional>

#include "hotloop/formula/captures.hpp"
#include "hotloop/formula/detail/code.hpp"

// A *known* is a number that is fixed for one call but may differ in the next: a captured number, an extent
// or element of a lent array, or a result of other knowns. The host works them out before the launch, so
// they cost no more than constants, and changing one compiles nothing. Where the compiler needs a true
// constant, as for the length of a list, it takes the known's present value and leaves a *guard*: the code
// then serves only the calls in which that known has that value.
namespace hotloop::formula::detail {

/// The value of a known, given those before it. There is none if it is out of range or undefined.
std::optional<long double> value_of(const Known& known, const Captures& captures,
                                    const std::vector<long double>& earlier);

/// The values of all, or none if one has no value or a guard fails.
std::optional<std::vector<long double>> values_of(const std::vector<Known>& knowns, const Captures& captures);

/// Switches off the knowns that neither the code nor a guard needs.
void drop_unused_knowns(Code& code);

}  // namespace hotloop::formula::detail
