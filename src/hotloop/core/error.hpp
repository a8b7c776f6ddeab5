#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace hotloop {

// Each kind maps to one Python exception type.
enum class ErrorKind : std::uint8_t {
  invalid_argument,
  wrong_type,
  out_of_range,
  overflow,
  zero_division,
  io,
  out_of_memory,
  unsupported,
  cancelled,
  runtime,
};

// The one exception that hotloop throws. Its message names the cause: what came and what was expected.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ~Error() override;
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::invalid_argument, parts...);
}

}  // namespace hotloop
