#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "hotloop/core/dtype.hpp"
#include "hotloop/core/error.hpp"

namespace hotloop::fuzz {

// Each target defines this. It may throw Error; any other exception is a finding.
void try_input(const std::string& bytes);

inline void expect(bool holds) {
  if (!holds) std::abort();
}

// Whether `step` accepted the input. A refusal must be one line.
template <class Step>
bool accepts(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    expect(std::string_view(error.what()).find('\n') == std::string_view::npos);
    return false;
  }
}

}  // namespace hotloop::fuzz
