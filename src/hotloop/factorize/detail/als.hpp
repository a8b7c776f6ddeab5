#pragma once

// Alternating least squares for implicit feedback (Hu, Koren and Volinsky, ICDM 2008). The factors p and q of
// users and items minimise
//
//     sum over all pairs of c (x - <p, q>)^2  +  regularization (sum |p|^2 + sum (n + 1)^(1/4) |q|^2),
//
// where x is 1 for an interaction and 0 otherwise, c is 1 + confidence * strength, and an item has n users.
#include "hotloop/factorize/detail/processes.hpp"
#include "hotloop/factorize/detail/sparse_rows.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {

/// The strengths of the interactions, both ways round.
struct Interactions {
  SparseRows by_user, by_item;
};

struct AlsSettings {
  Index rank;
  double confidence, regularization;
};

/// Float32 factors in the executor's memory, with each row padded with zeros as the kernels need it.
Array padded_factors(const Executor& executor, const Array& factors);

/// The side that stays fixed while the other is solved for.
struct Basis {
  Basis() = default;
  Basis(const Executor& executor, Array padded);

  Array factors;
  /// transpose(factors) factors, which stands for all the pairs without an interaction.
  Array gram;
};

/// Solves for the padded `factors` of each row, starting from their present values.
void solve_rows(const Executor& executor, const SparseRows& rows, bool are_items, const Basis& basis,
                const AlsSettings& settings, const Array& factors);

struct AlsResult {
  /// In the executor's memory, and without padding.
  Array users, items;
  int sweeps = 0;
};

/// Alternates from a random start, until a sweep gains little or `most_sweeps` are done. Every process passes
/// all the interactions, solves a share of the rows, and gets the whole result.
AlsResult alternate(const Executor& executor, const Interactions& interactions, const AlsSettings& settings,
                    int most_sweeps, std::uint64_t seed, const Processes& processes);

}  // namespace hotloop::factorize::detail
