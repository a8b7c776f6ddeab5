#include "hotloop/core/error.hpp"

namespace hotloop {

// Defined here so that libhotloop owns the type information by which other libraries catch an Error.
Error::~Error() = default;

}  // namespace hotloop
