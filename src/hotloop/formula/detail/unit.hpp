#pragma once

#include "hotloop/formula/detail/emit.hpp"
#include "hotloop/formula/detail/signature.hpp"

namespace hotloop::formula::detail {

inline constexpr const char* entry_symbol = "hotloop_formula_entry";

/// The dtypes in which a scan keeps its state.
std::vector<DType> state_dtypes(const Code& code, const Signature& signature);

/// A translation unit that defines `entry_symbol` as an Entry (launch.hpp).
std::string translation_unit(const Code& code, const Emitted& emitted, const Signature& signature);

}  // namespace hotloop::formula::detail
