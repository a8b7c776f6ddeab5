#pragma once

#include <vector>

#include "hotloop/factorize/model.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {

/// The ratings of some users, or of some items, in compressed rows.
struct Residuals {
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> columns;
  /// Rating minus prediction, and 0 for a rating that the row has already been fitted to.
  std::vector<double> values;
  /// How many of each row's ratings are of that second kind.
  std::vector<Index> fitted;
};

/// Takes the rows of `side` from the ridge regression of their earlier ratings on the factors of the other
/// side to that of all their ratings. As in recursive least squares, the earlier values are not needed.
void refit_rows(const Executor& executor, const Residuals& residuals, const Array& other_factors,
                const Penalties& penalties, Side& side);

}  // namespace hotloop::factorize::detail
