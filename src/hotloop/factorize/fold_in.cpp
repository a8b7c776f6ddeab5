// A new user's factors and bias are a ridge regression of their ratings on the factors of the items.

// This comes first because it silences GCC 12's false warnings about the intrinsics' header.
#include "hotloop/simd/registers.hpp"

#include <KokkosBatched_LU_Decl.hpp>
#include <KokkosBatched_LU_Serial_Impl.hpp>
#include <KokkosBatched_SolveLU_Decl.hpp>
#include <cmath>
#include <numeric>

#include "hotloop/factorize/detail/scoring.hpp"
#include "hotloop/kokkos_ext/workspace.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

/// Ratings of known items, grouped by user.
struct ByUser {
  std::vector<Index> offsets;
  std::vector<std::int32_t> items;
  std::vector<double> values;
};

ByUser group_by_user(const IndexedRatings& ratings, Index users) {
  const auto user = ratings.users.span<const std::int32_t>();
  const auto item = ratings.items.span<const std::int32_t>();
  ByUser result{std::vector<Index>(users + 1), {}, {}};
  for (std::size_t i = 0; i < user.size(); ++i) result.offsets[user[i] + 1] += item[i] == Ids::absent ? 0 : 1;
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  result.items.resize(result.offsets.back());
  result.values.resize(result.offsets.back());
  std::vector<Index> next = result.offsets;
  Reader<double>(ratings.values).each(0, std::ssize(user), [&](Index at, auto values) {
    for (const double value : values) {
      if (item[at] != Ids::absent) {
        result.items[next[user[at]]] = item[at];
        result.values[next[user[at]]++] = value;
      }
      ++at;
    }
  });
  return result;
}

/// Builds and solves one user's normal equations, in double. The unknowns are the factors, then the bias.
template <class Exec, class T>
struct SolveUsers {
  using Lane = Pack<Exec, double, 1>;
  /// This many ratings are added to the matrix in one pass over it.
  static constexpr int together = 4;

  SideViews<Exec, T> known;  ///< The items.
  ViewOf<Exec, const Index> offsets;
  ViewOf<Exec, const std::int32_t> items;
  ViewOf<Exec, const double> values, weights;
  ViewOf<Exec, T, 2> p;
  ViewOf<Exec, T> user_biases;
  double mean, bias_penalty, factor_penalty, penalty_per_rating;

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
      for (Index k = group.rank(); k < rank; k += group.size()) samples[k] = present * known.factors(item, k);
      if (group.rank() != 0) continue;
      samples[rank] = std::isinf(bias_penalty) ? 0 : present;
      samples[rank + 1] = rating < end ? values(rating) - mean - known.biases(item) : 0;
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

  HOTLOOP_FUNCTION void solve(Index user, double* system, double* solution) const {
    const auto rank = Index{p.extent_int(1)};
    const Index length = row_length(rank);
    const auto count = static_cast<double>(offsets(user + 1) - offsets(user));
    const double penalty = factor_penalty * std::sqrt(count * std::sqrt(count)) + penalty_per_rating * count;
    for (Index row = 0; row <= rank; ++row) {
      for (Index k = 0; k < row; ++k) system[row * length + k] = system[k * length + row];
      double& diagonal = system[row * length + row];
      const double ridge =
          row < rank ? weights(row) * penalty : (std::isinf(bias_penalty) ? 1 : bias_penalty);
      // The matrix must be positive definite even with no penalty, as the solver does not pivot.
      diagonal = diagonal * (1 + 1e-8) + ridge + 1e-100;
      solution[row] = system[row * length + rank + 1];
    }
    using namespace KokkosBatched;  // NOLINT(google-build-using-namespace)
    using Matrix = ViewOf<Exec, double, 2, Kokkos::LayoutStride>;
    const Matrix matrix(system, Kokkos::LayoutStride(rank + 1, length, rank + 1, 1));
    SerialLU<Algo::LU::Unblocked>::invoke(matrix);
    SerialSolveLU<Trans::NoTranspose, Algo::SolveLU::Unblocked>::invoke(
        matrix, Matrix(solution, Kokkos::LayoutStride(rank + 1, 1, 1, 1)));
    for (Index k = 0; k < rank; ++k) p(user, k) = static_cast<T>(solution[k]);
    user_biases(user) = static_cast<T>(solution[rank]);
  }
};

template <class T, class Exec>
Side solve_users(const Exec& exec, const Model& original, const Ids& users, const ByUser& ratings) {
  using Solve = SolveUsers<Exec, T>;
  const Index rank = original.rank();
  const Penalties& penalties = original.penalties;
  require(std::ssize(penalties.weights) == rank, "the model has no penalties for new users");
  const Side items{{}, original.items.factors.to(memory_of<Exec>), original.items.biases.to(memory_of<Exec>)};
  Side side{users, Array::empty(dtype_of<T>, Shape{users.size(), rank}, memory_of<Exec>),
            Array::empty(dtype_of<T>, Shape{users.size()}, memory_of<Exec>)};
  Workspace<Exec> memory(exec);
  const Solve solve{{exec, items},
                    memory.send(ratings.offsets),
                    memory.send(ratings.items),
                    memory.send(ratings.values),
                    memory.send(penalties.weights),
                    view_of<T, 2>(exec, side.factors),
                    view_of<T>(exec, side.biases),
                    original.mean,
                    penalties.bias,
                    penalties.factor,
                    penalties.factor_per_rating};
  const Index work = rank * rank * (rank + std::ssize(ratings.items) / users.size()) / 8;
  // A launch has room for few of the systems that outgrow shared memory, so each of those gets more threads.
  const bool is_large = Solve::scratch_bytes(rank) > Target<Exec>::fast_scratch_bytes;
  for_each_group(exec, "hotloop::factorize::fold_in", users.size(), solve,
                 {.nanoseconds = static_cast<double>(work),
                  .scratch_bytes = Solve::scratch_bytes(rank),
                  .gpu_threads = is_large ? 256 : Target<Exec>::coalescing});
  return side;
}

Array stacked(const Array& top, const Array& bottom) {
  Shape shape = top.shape();
  shape[0] += bottom.extent(0);
  Array both = Array::empty(top.dtype(), shape);
  both.slice(0, 0, top.extent(0)).assign(top);
  both.slice(0, top.extent(0), shape[0]).assign(bottom);
  return both;
}

/// The distinct users, none of whom the model may have.
Ids new_users(const Model& model, const IdColumn& column) {
  const Keys keys = keys_of(column, "user");
  Ids ids = keys.ids_of(deal_into_groups(count_keys(keys), 1).key_of_position);
  std::vector<std::int32_t> each(ids.size());
  std::iota(each.begin(), each.end(), 0);
  const Array known = positions_in(model.users.ids, {each, ids}, "user");
  for (const std::int32_t position : known.span<const std::int32_t>()) {
    if (position == Ids::absent) continue;
    fail(ErrorKind::invalid_argument, "the model already has the user ", model.users.ids.spell(position),
         "; only new users fold in");
  }
  return ids;
}

}  // namespace
}  // namespace detail

Model fold_in(const Executor& executor, const Model& model, const Ratings& ratings) {
  using detail::stacked;
  const CallScope call(executor, "hotloop::factorize::fold_in");
  Model result = detail::resident(model, Memory::host);
  Model newcomers = result;
  newcomers.users.ids = detail::new_users(model, ratings.users);
  const Ids& ids = newcomers.users.ids;
  detail::ByUser grouped = detail::group_by_user(detail::look_up(newcomers, ratings), ids.size());
  const Side added = detail::visit_typed(
      executor, result.items.factors.dtype(),
      [&]<class T>(const auto& exec, T) { return detail::solve_users<T>(exec, result, ids, grouped); });

  result.users = {model.users.ids.followed_by(ids), stacked(model.users.factors, added.factors),
                  stacked(model.users.biases, added.biases)};
  for (Index& offset : grouped.offsets) offset += model.rated_items.size();
  result.rated_offsets = stacked(model.rated_offsets, std::span(grouped.offsets).subspan(1));
  result.rated_items = stacked(model.rated_items, grouped.items);
  return result;
}

}  // namespace hotloop::factorize
