#pragma once

#include <string>

#include "hotloop/core/error.hpp"

namespace hotloop::formula {

/// An operation that made an infinity or NaN of ordinary numbers, where CPython raises and NumPy warns.
struct FloatError {
  std::string kind;       // as numpy.errstate names it: "divide", "over" or "invalid"
  std::string operation;  // such as "log"
  std::string place;      // "file, line N", if it is in the user's text
  std::string mode;       // what a `with numpy.errstate` inside the function asks for, if there is one

  /// In NumPy's words, such as "divide by zero encountered in log".
  [[nodiscard]] std::string message() const {
    const char* const what = kind == "divide" ? "divide by zero"
                             : kind == "over" ? "overflow"
                                              : "invalid value";
    return concat(what, " encountered in ", operation, place.empty() ? "" : " (" + place + ")");
  }
  bool operator==(const FloatError&) const = default;
};

}  // namespace hotloop::formula
