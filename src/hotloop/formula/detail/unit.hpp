#pragma once

#include "hotloop/core/memory.hpp"
#include "hotloop/formula/detail/lower.hpp"

namespace hotloop::formula::detail {

enum class Pattern : std::uint8_t { map, accumulate, sum, scan };

/// All that a compiled function is specialised for.
struct Signature {
  struct Input {
    DType dtype = DType::float64;
    bool varying = true;
    auto operator<=>(const Input&) const = default;
  };

  struct Loan {
    DType dtype = DType::float64;
    Index length = 0;
    auto operator<=>(const Loan&) const = default;
  };

  Pattern pattern = Pattern::map;
  Memory memory = Memory::host;
  DType precision = DType::float64;
  std::size_t carried = 0;  // how many of the inputs are a scan's state
  int most_lanes = 64;      // fewer for a scan of so few cells that most lanes would idle
  std::vector<Input> inputs;
  std::vector<Loan> loans;

  bool operator==(const Signature&) const = default;
};

Code lower(const Program& program, const Signature& signature);
std::vector<DType> output_dtypes(const Code& code, const Signature& signature);

inline constexpr const char* entry_symbol = "hotloop_formula_entry";

/// A translation unit that defines `entry_symbol` as an Entry (launch.hpp).
std::string translation_unit(const Code& code, const Signature& signature);

}  // namespace hotloop::formula::detail
