#pragma once

#include <cstdint>
#include <span>

#include "hotloop/core/array.hpp"

namespace hotloop::factorize::detail {

/// A matrix in compressed rows. Row r has the entries from `offsets[r]` to before `offsets[r + 1]`.
struct SparseRows {
  Array offsets;  ///< int64
  Array columns;  ///< int32
  Array values;   ///< float32
  Index column_count = 0;

  [[nodiscard]] Index rows() const { return offsets.size() - 1; }
  [[nodiscard]] Index size() const { return columns.size(); }
  [[nodiscard]] SparseRows to(Memory memory) const {
    return {offsets.to(memory), columns.to(memory), values.to(memory), column_count};
  }
};

/// The part of `all`, a host array with an element for each entry, that belongs to one row.
template <class T>
std::span<const T> row_of(const Array& offsets, const Array& all, Index row) {
  const Index* const begin = offsets.data<const Index>() + row;
  return {all.data<const T>() + begin[0], static_cast<std::size_t>(begin[1] - begin[0])};
}

// These work on the host, and their results do not depend on the number of threads.

/// The matrix of the entries (rows[i], columns[i], values[i]), with each row in the order of its columns and
/// repeated entries added up. The arrays may have any types and strides.
SparseRows compress(const Array& rows, const Array& columns, const Array& values, Index row_count,
                    Index column_count);

/// Each row of the result is in the order of its columns.
SparseRows transposed(const SparseRows& matrix);

/// Adds up neighbouring entries of a row that have the same column. It reuses the matrix's memory.
SparseRows merge_repeats(const SparseRows& matrix);

}  // namespace hotloop::factorize::detail
