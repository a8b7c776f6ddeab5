// A user's factors and bias are a ridge regression of their ratings on the factors of the items. A new item
// is fitted in the same way, with the two sides swapped.

// This comes first because it silences GCC 12's false warnings about the intrinsics' header.
#include "hotloop/simd/registers.hpp"

#include <KokkosBatched_LU_Decl.hpp>
#include <KokkosBatched_LU_Serial_Impl.hpp>
#include <KokkosBatched_SolveLU_Decl.hpp>
#include <cmath>

#include "hotloop/factorize/detail/ridge.hpp"
#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"

namespace hotloop::factorize::detail {
namespace {

/// Builds and solves one user's normal equations, in double. The unknowns are the changes of the factors,
/// then that of the bias.
template <class Exec, class T>
struct SolveUsers {
  using Lane = Pack<Exec, double, 1>;
  /// This many ratings are added to the matrix in one pass over it.
  static constexpr int together = 4;

  ViewOf<Exec, const T, 2> q;
  ViewOf<Exec, const Index> offsets, fitted;
  ViewOf<Exec, const std::int32_t> items;
  ViewOf<Exec, const double> residuals, weights;
  ViewOf<Exec, T, 2> p;
  ViewOf<Exec, T> user_biases;
  double bias_penalty, factor_penalty, penalty_per_rating;

  /// A row holds the unknowns' coefficients and then the right-hand side.
  HOTLOOP_FUNCTION static Index row_length(Index rank) { return round_up(rank + 2, Lane::size); }
  static Index scratch_bytes(Index rank) {
    return (rank + 1 + together) * row_length(rank) * Index{sizeof(double)};
  }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index user) const {
    const auto rank = Index{p.extent_int(1)};
    const Index length = row_length(rank);
    double* const system = group.template scratch<double>();
    double* const samples = system + (rank + 1) * length;
    for (Index i = group.rank(); i < (rank + 1) * length; i += group.size()) system[i] = 0;
    for (Index first = offsets(user); first < offsets(user + 1); first += together) {
      load_samples(group, first, offsets(user + 1), samples);
      group.barrier();
      add_samples(group, samples, system);
      group.barrier();
    }
    group.barrier();
    if (group.rank() == 0) solve(user, system, samples);
  }

  template <class Group>
  HOTLOOP_INLINE void load_samples(const Group& group, Index first, Index end, double* samples) const {
    const auto rank = Index{p.extent_int(1)};
    const Index length = row_length(rank);
    for (Index rating = first; rating < first + together; ++rating, samples += length) {
      const Index item = rating < end ? items(rating) : 0;
      const double present = rating < end ? 1 : 0;
      for (Index k = group.rank(); k < rank; k += group.size()) samples[k] = present * q(item, k);
      if (group.rank() != 0) continue;
      samples[rank] = std::isinf(bias_penalty) ? 0 : present;
      samples[rank + 1] = rating < end ? residuals(rating) : 0;
      for (Index k = rank + 2; k < length; ++k) samples[k] = 0;
    }
  }

  template <class Group>
  HOTLOOP_INLINE void add_samples(const Group& group, const double* samples, double* system) const {
    const auto rank = Index{p.extent_int(1)};
    const Index length = row_length(rank);
    for (Index k = group.rank() * Lane::size; k < length; k += group.size() * Lane::size) {
      Lane columns[together];
      HOTLOOP_UNROLL for (int i = 0; i < together; ++i) columns[i] = Lane::load(samples + i * length + k);
      // The matrix is symmetric, so only its upper half is summed, and `solve` mirrors that.
      for (Index row = 0; row <= rank && row < k + Lane::size; ++row) {
        Lane sum = Lane::load(system + row * length + k);
        HOTLOOP_UNROLL for (int i = 0; i < together; ++i) sum =
            fma(columns[i], samples[i * length + row], sum);
        sum.store(system + row * length + k);
      }
    }
  }

  [[nodiscard]] HOTLOOP_INLINE double penalty_for(double count) const {
    return factor_penalty * std::sqrt(count * std::sqrt(count)) + penalty_per_rating * count;
  }

  HOTLOOP_FUNCTION void solve(Index user, double* system, double* solution) const {
    const auto rank = Index{p.extent_int(1)};
    const Index length = row_length(rank);
    const double penalty = penalty_for(static_cast<double>(offsets(user + 1) - offsets(user)));
    const double added_penalty = penalty - penalty_for(static_cast<double>(fitted(user)));
    for (Index row = 0; row <= rank; ++row) {
      for (Index k = 0; k < row; ++k) system[row * length + k] = system[k * length + row];
      double& diagonal = system[row * length + row];
      const double ridge =
          row < rank ? weights(row) * penalty : (std::isinf(bias_penalty) ? 1 : bias_penalty);
      // The matrix must be positive definite even with no penalty, as the solver does not pivot.
      diagonal = diagonal * (1 + 1e-8) + ridge + 1e-100;
      solution[row] =
          system[row * length + rank + 1] - (row < rank ? weights(row) * added_penalty * p(user, row) : 0);
    }
    using namespace KokkosBatched;  // NOLINT(google-build-using-namespace)
    using Matrix = ViewOf<Exec, double, 2, Kokkos::LayoutStride>;
    const Matrix matrix(system, Kokkos::LayoutStride(rank + 1, length, rank + 1, 1));
    SerialLU<Algo::LU::Unblocked>::invoke(matrix);
    SerialSolveLU<Trans::NoTranspose, Algo::SolveLU::Unblocked>::invoke(
        matrix, Matrix(solution, Kokkos::LayoutStride(rank + 1, 1, 1, 1)));
    for (Index k = 0; k < rank; ++k) p(user, k) += static_cast<T>(solution[k]);
    user_biases(user) += static_cast<T>(solution[rank]);
  }
};

}  // namespace

void refit_rows(const Executor& executor, const Residuals& residuals, const Array& other_factors,
                const Penalties& penalties, Side& side) {
  const Index rank = other_factors.extent(1);
  const Index rows = std::ssize(residuals.fitted);
  require(std::ssize(penalties.weights) == rank, "the model has no penalties for new ratings");
  const Array others = other_factors.to(executor.memory());
  side.factors = side.factors.to(executor.memory());
  side.biases = side.biases.to(executor.memory());
  visit_typed(executor, others.dtype(), [&]<class Exec, class T>(const Exec& exec, T) {
    using Solve = SolveUsers<Exec, T>;
    Workspace<Exec> memory(exec);
    const Solve solve{view_of<const T, 2>(exec, others),
                      memory.send(residuals.offsets),
                      memory.send(residuals.fitted),
                      memory.send(residuals.columns),
                      memory.send(residuals.values),
                      memory.send(penalties.weights),
                      view_of<T, 2>(exec, side.factors),
                      view_of<T>(exec, side.biases),
                      penalties.bias,
                      penalties.factor,
                      penalties.factor_per_rating};
    const Index work = rank * rank * (rank + std::ssize(residuals.columns) / rows) / 8;
    // A launch has room for few of the systems that outgrow shared memory, so each of those gets more
    // threads.
    const bool is_large = Solve::scratch_bytes(rank) > Target<Exec>::fast_scratch_bytes;
    for_each_group(exec, "hotloop::factorize::ridge", rows, solve,
                   {.nanoseconds = static_cast<double>(work),
                    .scratch_bytes = Solve::scratch_bytes(rank),
                    .gpu_threads = is_large ? 256 : Target<Exec>::coalescing});
  });
}

}  // namespace hotloop::factorize::detail
