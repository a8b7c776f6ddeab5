#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hotloop/array/reductions.hpp"
#include "hotloop/core/memory.hpp"

namespace hotloop::formula::detail {

enum class Pattern : std::uint8_t { map, accumulate, reduce, scan };

/// All that a compiled function is specialised for, but for its guards (knowns.hpp).
struct Signature {
  struct Input {
    DType dtype = DType::float64;
    bool varying = true;
    bool is_weak = false;      // one of Python's own numbers, which has no dtype
    bool is_per_cell = false;  // the same at each step of a running sum or a scan
    bool operator==(const Input&) const = default;
  };

  Pattern pattern = Pattern::map;
  Memory memory = Memory::host;
  hotloop::Reduction reduction = hotloop::Reduction::sum;
  std::vector<Input> inputs{};
  std::vector<DType> loans{};
  std::size_t carried = 0;   // how many of the inputs are a scan's state
  bool has_missing = false;  // whether a last input, past the parameters, marks the elements to leave out
  int most_lanes = 64;       // fewer for a scan of so few cells that most lanes would idle

  DType stored_floats = DType::float64;
  std::optional<DType> precision{};  // as in Options
  std::vector<DType> result_dtypes{};

  bool operator==(const Signature&) const = default;
};

}  // namespace hotloop::formula::detail
