#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace hotloop::testing {

// The outside data that some tests read. Tests run in the top folder of the repository.
inline std::filesystem::path reference_path(const std::filesystem::path& relative) {
  const char* folder = std::getenv("HOTLOOP_REFERENCE_DIR");
  return std::filesystem::absolute(folder != nullptr ? folder : "../shared/reference") / relative;
}

}  // namespace hotloop::testing

// In CI, missing data is a failure.
#define SKIP_WITHOUT_REFERENCE(relative)                                                                  \
  if (!std::filesystem::exists(hotloop::testing::reference_path(relative))) {                             \
    ASSERT_EQ(std::getenv("HOTLOOP_CI"), nullptr) << "no " << hotloop::testing::reference_path(relative); \
    GTEST_SKIP() << "no reference data at " << hotloop::testing::reference_path(relative);                \
  }
