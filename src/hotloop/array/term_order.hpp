#pragma once

// Rounding makes a float sum depend, if very seldom, on the order of its terms. That order follows from the
// array's shape and strides. A part of the array keeps the bits of the whole if it is reduced with the
// whole's TermOrder among its options, has the whole's memory order, and is cut at multiples of the grain.
#include "hotloop/core/annotations.hpp"
#include "hotloop/core/shape.hpp"

namespace hotloop {
namespace detail {

// A reduction runs in one of two ways. *Along*: each row of the table is one result, and its lanes are merged
// at the end. *Across*: each column is one result, and so each lane. Either way the terms of a result are cut
// into chunks, never by the thread count, and a second kernel merges the chunks.
struct Chunking {
  bool on_gpu, across;
  int fold;     // across: this many short rows of a dense array are read as one
  int threads;  // along: those that share a row
  // In terms. Chunks begin anew in each segment, which makes each of them a box of the array.
  Index length, segment;

  [[nodiscard]] HOTLOOP_INLINE Index per_segment() const { return divide_up(segment, length); }
  // The number of chunks that begin before `term`.
  [[nodiscard]] Index before(Index term) const {
    return term / segment * per_segment() + divide_up(term % segment, length);
  }
  [[nodiscard]] bool begins_at(Index term) const { return term % segment % length == 0; }
};

}  // namespace detail

struct TermOrder {
  // That of the array, but where reduced axes are neighbours in memory one has all their elements.
  Shape shape;
  Shape grain;  // for each axis of `shape`

  Shape term_strides;  // count through the terms of one result; 0 for the axes that are kept
  detail::Chunking chunking;
};

}  // namespace hotloop
