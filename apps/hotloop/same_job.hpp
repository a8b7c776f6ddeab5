// MPI ranks each read a part of the input. If their inputs differed, the result would be that of none.
#pragma once

#include <string>
#include <vector>

namespace hotloop::app {

// All ranks call this. It throws unless they have the same `arguments`, and see the same bytes at `paths`.
// A path that a rank lacks is left to fail when it is opened.
void check_same_job(const std::vector<std::string>& arguments, const std::vector<std::string>& paths);

}  // namespace hotloop::app
