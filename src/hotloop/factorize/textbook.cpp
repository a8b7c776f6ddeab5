// The textbook loop visits the ratings row by row. An update depends only on those above it and to its left,
// so any order that keeps these first gives the same numbers. Here the matrix is cut into square blocks,
// which go in wavefronts along its anti-diagonals, so that threads can share them. The ratings within a block
// go the same way, so that one core can overlap neighbouring updates.
#include "hotloop/factorize/detail/descent.hpp"

namespace hotloop::factorize {
namespace detail {
namespace {

template <class T>
struct Wavefronts {
  std::vector<Entry<T>> entries;
  std::vector<Index> block_begin{0};
  /// The first block of each anti-diagonal.
  std::vector<Index> front_begin{0};
};

template <class T>
void list_block(const Array& ratings, Index top, Index left, Index side, std::vector<Entry<T>>& entries) {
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
      entries.push_back({static_cast<std::int32_t>(row), static_cast<std::int32_t>(column), value});
    }
  }
}

template <class T>
Wavefronts<T> list_entries(const Array& ratings) {
  const Index side = std::max<Index>(128, std::min(ratings.extent(0), ratings.extent(1)) / 16);
  const Index down = divide_up(ratings.extent(0), side);
  const Index across = divide_up(ratings.extent(1), side);
  Wavefronts<T> result;
  for (Index front = 0; front < down + across - 1; ++front) {
    for (Index i = std::max<Index>(front - across + 1, 0); i < std::min(down, front + 1); ++i) {
      list_block(ratings, i * side, (front - i) * side, side, result.entries);
      result.block_begin.push_back(std::ssize(result.entries));
    }
    result.front_begin.push_back(std::ssize(result.block_begin) - 1);
  }
  return result;
}

template <class T>
struct Textbook {
  using Lane = Pack<HostExec, T, 1>;

  ViewOf<HostExec, T, 2> p, q;
  std::span<const Entry<T>> entries;
  std::span<const Index> block_begin;  ///< From the first block of the current wavefront on.
  T alpha, beta;

  void operator()(Index block) const {
    const Textbook local = *this;  // No store can change a copy.
    const Index width = p.extent_int(1);
    const StepSize<Lane> size{2 * alpha, alpha * beta};
    for (const Entry<T> entry : entries.first(block_begin[block + 1]).subspan(block_begin[block])) {
      T* const p_i = &local.p(entry.user, 0);
      T* const q_j = &local.q(entry.item, 0);
      const T error = entry.value - partial_dot<HostExec>(p_i, q_j, width);
      for (Index k = 0; k < width; k += Lane::size) {
        Lane p_k = Lane::load(p_i + k);
        Lane q_k = Lane::load(q_j + k);
        sgd_step(p_k, q_k, error, size, size);
        p_k.store(p_i + k);
        q_k.store(q_j + k);
      }
    }
  }

  /// No term is negative, so the sum can stop once it has reached `enough`. After most steps that takes only
  /// a few terms, which is why this is no parallel reduction.
  [[nodiscard]] double loss(double enough) const {
    const auto dot = [&](const T* a, const T* b) { return partial_dot<HostExec>(a, b, p.extent_int(1)); };
    double sum = 0;
    for (const Entry<T>& entry : entries) {
      const T* p_i = &p(entry.user, 0);
      const T* q_j = &q(entry.item, 0);
      const double error = entry.value - dot(p_i, q_j);
      sum += error * error + beta / 2 * (dot(p_i, p_i) + dot(q_j, q_j));
      if (!(sum < enough)) break;
    }
    return sum;
  }
};

template <class T>
Array padded_copy(const Array& factors, const char* name) {
  Array copy =
      Array::zeros(dtype_of<T>, {factors.extent(0), round_up(factors.extent(1), span_of<HostExec, T>)});
  copy.slice(1, 0, factors.extent(1)).assign(factors);
  require(std::ranges::all_of(copy.span<const T>(), [](T value) { return std::isfinite(value); }), name,
          " holds a value that is not finite");
  return copy;
}

template <class T>
double run_textbook(const Array& ratings, const Array& p, const Array& q, const TextbookOptions& options) {
  const auto exec = current_executor(Memory::host).instance<HostExec>();
  const Wavefronts<T> order = list_entries<T>(ratings.to(Memory::host).as(dtype_of<T>));
  const Array p_rows = padded_copy<T>(p, "P");
  const Array q_rows = padded_copy<T>(q.transposed(), "Q");
  Textbook<T> step{view_of<T, 2>(exec, p_rows),   view_of<T, 2>(exec, q_rows), order.entries, {},
                   static_cast<T>(options.alpha), static_cast<T>(options.beta)};
  const auto loss_up_to = [&](double enough) {
    const double loss = step.loss(enough);
    require(std::isfinite(loss), "the factorization diverged: alpha ", options.alpha,
            " is too high for these ratings");
    return loss;
  };
  const Index per_block = std::ssize(order.entries) * (2 + p.extent(1) / 8) / std::ssize(order.block_begin);

  Task task("factorize", options.max_steps);
  for (Index done = 0; done < options.max_steps; ++done) {
    for (std::size_t front = 0; front + 1 < order.front_begin.size(); ++front) {
      const ProgressScope unobserved(nullptr);
      step.block_begin = std::span(order.block_begin).subspan(order.front_begin[front]);
      for_each(exec, "hotloop::factorize::textbook", order.front_begin[front + 1] - order.front_begin[front],
               step, {.nanoseconds = static_cast<double>(per_block)});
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
  const CallScope call(executor, "hotloop::factorize::factorize_dense");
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
  return visit_precision(p.dtype(),
                         [&]<class T>(T) { return detail::run_textbook<T>(ratings, p, q, options); });
}

}  // namespace hotloop::factorize
