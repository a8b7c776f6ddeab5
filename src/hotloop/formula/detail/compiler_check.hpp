#pragma once

// CMake tries this before it builds anything, and the library when a user's function has failed to compile.
// It must mean the same to any old compiler.
#include <cstddef>

#if (defined(__clang__) && __clang_major__ < 16) || (!defined(__clang__) && __GNUC__ < 11) || \
    _GLIBCXX_RELEASE < 11
#error unsupported_compiler
#endif
