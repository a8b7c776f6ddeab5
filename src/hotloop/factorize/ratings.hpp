#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/factorize/ids.hpp"

namespace hotloop::factorize {

/// A sequence of user ids or of item ids.
struct IdColumn {
  /// Integers: the ids themselves or, with `labels`, positions in those.
  Array values;
  std::optional<Ids> labels;

  IdColumn() = default;
  IdColumn(Array positions, Ids ids) : values(std::move(positions)), labels(std::move(ids)) {}
  // NOLINTBEGIN(google-explicit-constructor): these conversions are the interface.
  template <std::convertible_to<Array> Integers>
  IdColumn(Integers&& ids)
      : values(std::forward<Integers>(ids)) {}  // NOLINT(bugprone-forwarding-reference-overload)
  IdColumn(const std::vector<std::string>& ids);
  // NOLINTEND(google-explicit-constructor)
};

/// Three columns of equal length. A pair that occurs twice counts as two ratings.
///
/// Without values these are implicit feedback: interactions such as clicks or purchases.
struct Ratings {
  IdColumn users;
  IdColumn items;
  Array values{};
  /// The values are no ratings, but weigh interactions, as numbers of plays do.
  bool are_weights = false;
};

/// The stored entries of a matrix in compressed rows, with users as rows and items as columns.
Ratings ratings_of_rows(const Array& row_offsets, const Array& columns, const Array& values);

/// The same for a KokkosSparse::CrsMatrix, which must outlive the result.
template <class CrsMatrix>
Ratings ratings_of(const CrsMatrix& matrix) {
  return ratings_of_rows(matrix.graph.row_map, matrix.graph.entries, matrix.values);
}

}  // namespace hotloop::factorize
