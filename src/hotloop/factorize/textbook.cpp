// The textbook loop visits the cells row by row. A cell needs only the cells above it and to its left to be
// done first, so any order that respects this gives the same numbers. Going by anti-diagonals, of tiles and
// of the cells in each, lets threads share the tiles and lets one core overlap neighbouring updates.
#include <cmath>

#include "hotloop/factorize/detail/schedule.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/kokkos_ext/thread_limit.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

template <class T>
struct Wavefronts {
  std::vector<Entry<T>> cells;
  std::vector<Index> tile_begin{0};
  /// The first tile of each anti-diagonal.
  std::vector<Index> front_begin{0};
};

template <class T>
void list_tile(const Array& ratings, Index top, Index left, Index side, std::vector<Entry<T>>& cells) {
  const T* values = ratings.data<const T>();
  const Index rows = std::min(side, ratings.extent(0) - top);
  const Index columns = std::min(side, ratings.extent(1) - left);
  for (Index diagonal = 0; diagonal < rows + columns - 1; ++diagonal) {
    for (Index i = std::max<Index>(diagonal - columns + 1, 0); i < std::min(rows, diagonal + 1); ++i) {
      const Index row = top + i;
      const Index column = left + diagonal - i;
      const T value = values[row * ratings.stride(0) + column * ratings.stride(1)];
      if (value == 0 || std::isnan(value)) continue;
      require(std::isfinite(value), "the rating in row ", row, ", column ", column, " is ", value);
      cells.push_back({static_cast<std::int32_t>(row), static_cast<std::int32_t>(column), value});
    }
  }
}

template <class T>
Wavefronts<T> list_cells(const Array& ratings) {
  const Index side = std::max<Index>(128, std::min(ratings.extent(0), ratings.extent(1)) / 16);
  const Index down = divide_up(ratings.extent(0), side);
  const Index across = divide_up(ratings.extent(1), side);
  Wavefronts<T> result;
  for (Index front = 0; front < down + across - 1; ++front) {
    for (Index i = std::max<Index>(front - across + 1, 0); i < std::min(down, front + 1); ++i) {
      list_tile(ratings, i * side, (front - i) * side, side, result.cells);
      result.tile_begin.push_back(std::ssize(result.cells));
    }
    result.front_begin.push_back(std::ssize(result.tile_begin) - 1);
  }
  return result;
}

template <class T>
struct TextbookStep {
  using Lane = Pack<HostExec, T, 1>;

  ViewOf<HostExec, T, 2> p, q;
  const Entry<T>* cells;
  const Index* tile_begin;
  T alpha, beta;

  HOTLOOP_INLINE static T dot(const T* a, const T* b, Index width) {
    Lane sum = Lane::load(a) * Lane::load(b);
    for (Index k = Lane::size; k < width; k += Lane::size)
      sum = fma(Lane::load(a + k), Lane::load(b + k), sum);
    return horizontal_sum(sum);
  }

  void operator()(Index tile) const {
    const auto width = static_cast<Index>(p.extent(1));
    T* const all_p = p.data();
    T* const all_q = q.data();
    const T rate = 2 * alpha;
    const Lane shrink = -alpha * beta;
    for (const Entry<T> cell : std::span(cells + tile_begin[tile], cells + tile_begin[tile + 1])) {
      T* const p_i = all_p + cell.user * width;
      T* const q_j = all_q + cell.item * width;
      const Lane pull = rate * (cell.value - dot(p_i, q_j, width));
      for (Index k = 0; k < width; k += Lane::size) {
        const Lane p_k = Lane::load(p_i + k);
        const Lane q_k = Lane::load(q_j + k);
        fma(pull, q_k, fma(shrink, p_k, p_k)).store(p_i + k);
        fma(pull, p_k, fma(shrink, q_k, q_k)).store(q_j + k);
      }
    }
  }

  /// No term is negative, so the sum may stop once it has reached `enough`.
  [[nodiscard]] double loss(std::span<const Entry<T>> all, double enough) const {
    const auto width = static_cast<Index>(p.extent(1));
    double sum = 0;
    for (const Entry<T>& cell : all) {
      const T* p_i = p.data() + cell.user * width;
      const T* q_j = q.data() + cell.item * width;
      const double error = cell.value - dot(p_i, q_j, width);
      sum += error * error + beta / 2 * (dot(p_i, p_i, width) + dot(q_j, q_j, width));
      if (!(sum < enough)) break;
    }
    return sum;
  }
};

template <class T>
Array padded_copy(const Array& factors, const char* name) {
  Array copy = Array::zeros(dtype_of<T>,
                            {factors.extent(0), round_up(factors.extent(1), TextbookStep<T>::Lane::size)});
  copy.slice(1, 0, factors.extent(1)).assign(factors);
  require(std::ranges::all_of(copy.span<const T>(), [](T value) { return std::isfinite(value); }), name,
          " holds a value that is not finite");
  return copy;
}

template <class T>
double run_textbook(const Array& ratings, const Array& p, const Array& q, const TextbookOptions& options) {
  const HostExec exec;
  const Wavefronts<T> order = list_cells<T>(ratings.to(Memory::host).as(dtype_of<T>));
  const Array p_rows = padded_copy<T>(p, "P");
  const Array q_rows = padded_copy<T>(q.transposed(), "Q");
  TextbookStep<T> step{
      view_of<T, 2>(exec, p_rows),   view_of<T, 2>(exec, q_rows), order.cells.data(), nullptr,
      static_cast<T>(options.alpha), static_cast<T>(options.beta)};
  const auto loss_up_to = [&](double enough) {
    const double loss = step.loss(order.cells, enough);
    require(std::isfinite(loss), "the factorization diverged: alpha ", options.alpha,
            " is too high for these ratings");
    return loss;
  };
  const Index per_tile = std::ssize(order.cells) * (2 + p.extent(1) / 8) / std::ssize(order.tile_begin);

  Task task("factorize", options.max_steps);
  for (Index done = 0; done < options.max_steps; ++done) {
    for (std::size_t front = 0; front + 1 < order.front_begin.size(); ++front) {
      const ProgressScope unobserved(nullptr);
      step.tile_begin = order.tile_begin.data() + order.front_begin[front];
      for_each(exec, "hotloop::factorize::textbook", order.front_begin[front + 1] - order.front_begin[front],
               step, {.nanoseconds = static_cast<double>(per_tile)});
    }
    if (loss_up_to(options.threshold) < options.threshold) break;
    task.advance();
  }
  const double loss = loss_up_to(HUGE_VAL);
  p.assign(p_rows.slice(1, 0, p.extent(1)));
  q.transposed().assign(q_rows.slice(1, 0, p.extent(1)));
  return loss;
}

}  // namespace
}  // namespace detail

double factorize_dense(const Executor& executor, const Array& ratings, const Array& p, const Array& q,
                       const TextbookOptions& options) {
  require(ratings.rank() == 2 && std::max(ratings.extent(0), ratings.extent(1)) <= Ids::max_size,
          "R has the shape ", ratings.shape(), "; expected N x M");
  require(p.rank() == 2 && p.extent(0) == ratings.extent(0) && p.extent(1) > 0, "P has the shape ", p.shape(),
          "; expected ", ratings.extent(0), " x K, with K at least 1");
  require(q.shape() == Shape{p.extent(1), ratings.extent(1)}, "Q has the shape ", q.shape(), "; expected ",
          p.extent(1), " x ", ratings.extent(1));
  require(is_floating(p.dtype()) && q.dtype() == p.dtype(), "P is ", p.dtype(), " and Q is ", q.dtype(),
          "; expected both float32 or both float64");
  require(options.max_steps >= 0, "maxsteps is ", options.max_steps, "; expected 0 or more");
  require(options.alpha >= 0 && std::isfinite(options.alpha), "alpha is ", options.alpha,
          "; expected 0 or more");
  require(options.beta >= 0 && std::isfinite(options.beta), "beta is ", options.beta, "; expected 0 or more");
  require(!std::isnan(options.threshold), "threshold is NaN");
  const hotloop::detail::ThreadLimitScope limit(executor.thread_limit());
  executor.fence();
  return visit_precision(p.dtype(),
                         [&]<class T>(T) { return detail::run_textbook<T>(ratings, p, q, options); });
}

}  // namespace hotloop::factorize
