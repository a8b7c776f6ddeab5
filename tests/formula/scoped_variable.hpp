#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace hotloop::testing {

// NOLINTBEGIN(concurrency-mt-unsafe): tests set variables before they start work

// An environment variable with this value while the object lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* const old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace hotloop::testing
