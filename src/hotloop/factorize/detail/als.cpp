// Each row's least-squares problem is solved by conjugate gradients, which never form its matrix (Takacs,
// Pilaszy and Tikk, RecSys 2011). A group of threads takes a row, and each thread has its own factors in it.

// This comes first because it silences GCC 12's false warnings about the intrinsics' header.
#include "hotloop/simd/registers.hpp"

#include <KokkosSparse_CrsMatrix.hpp>
#include <cmath>

#include "hotloop/array/reductions.hpp"
#include "hotloop/core/random.hpp"
#include "hotloop/factorize/detail/als.hpp"
#include "hotloop/kokkos_ext/launch.hpp"
#include "hotloop/simd/lane_math.hpp"
#include "hotloop/simd/lane_shuffles.hpp"

namespace hotloop::factorize::detail {
namespace {

/// Several rows of factors, which are worked on at once so that their loads and sums overlap.
template <class Exec>
struct RowBlock {
  using Lane = Pack<Exec, float, 1>;
  static constexpr int size = Lane::size > 8 ? Lane::size : 8;
  /// The factors that a group covers at once, and what their number is padded to a multiple of.
  static constexpr int span = Lane::size * Target<Exec>::coalescing;
  static constexpr int padding = span > size ? span : size;
  using EachRow = Lanes<float, size>;

  const float* rows[size];

  /// <row, x> for each row.
  template <class Group>
  HOTLOOP_INLINE EachRow dots(const Group& group, const float* x, Index width) const {
    Lane sums[size];
    HOTLOOP_UNROLL for (Lane& sum : sums) sum = 0;
    for (Index k = group.rank() * Lane::size; k < width; k += span) {
      const Lane part = Lane::load_once(x + k);
      HOTLOOP_UNROLL for (int j = 0; j < size; ++j) sums[j] = fma(Lane::load(rows[j] + k), part, sums[j]);
    }
    if constexpr (Lane::size == size) {
      transpose(sums);
      HOTLOOP_UNROLL for (int j = size - 1; j > 0; --j) sums[(j - 1) / 2] += sums[j];
      return sums[0];
    } else {
      float totals[size];
      HOTLOOP_UNROLL for (int j = 0; j < size; ++j) totals[j] = group.sum(horizontal_sum(sums[j]));
      return EachRow::load(totals);
    }
  }

  /// y += the sum of scales[j] rows[j].
  template <class Group>
  HOTLOOP_INLINE void add_to(const Group& group, float* y, const float* scales, Index width) const {
    Lane scale[size];
    HOTLOOP_UNROLL for (int j = 0; j < size; ++j) scale[j] = scales[j];
    for (Index k = group.rank() * Lane::size; k < width; k += span) {
      Lane sums[2] = {Lane::load(y + k), 0};
      HOTLOOP_UNROLL for (int j = 0; j < size; ++j) sums[j % 2] =
          fma(Lane::load(rows[j] + k), scale[j], sums[j % 2]);
      (sums[0] + sums[1]).store(y + k);
    }
  }
};

/// A group of threads sums a few rows of the Gram matrix over one chunk of the factors.
template <class Exec>
struct SumGram {
  using Block = RowBlock<Exec>;

  ViewOf<Exec, const float, 2> factors;
  ViewOf<Exec, float, 3> by_chunk;  ///< Zeros at first.

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Index count = factors.extent_int(0);
    const Index width = factors.extent_int(1);
    const Index chunk = task / (width / Block::size);
    const Index top = task % (width / Block::size) * Block::size;
    const Index end = count * (chunk + 1) / by_chunk.extent_int(0);
    for (Index first = count * chunk / by_chunk.extent_int(0); first < end; first += Block::size) {
      Block block;
      HOTLOOP_UNROLL for (int j = 0; j < Block::size; ++j) block.rows[j] =
          &factors(first + j < end ? first + j : first, 0);
      for (Index k = top; k < top + Block::size; ++k) {
        float scales[Block::size];
        HOTLOOP_UNROLL for (int j = 0; j < Block::size; ++j) scales[j] =
            first + j < end ? block.rows[j][k] : 0;
        block.add_to(group, &by_chunk(chunk, k, 0), scales, width);
      }
    }
  }
};

struct Effort {
  int steps;  ///< Of conjugate gradients.
  /// The row moves this many times as far as those steps take it. Between 1 and 2 the loss still falls, and
  /// the alternation needs fewer sweeps.
  float over_relaxation = 1;
};

/// Moves one row x towards the solution of A x = b, where the sums run over its interactions:
///
///     A = gram + penalty I + sum (c - 1) q transpose(q)        b = sum c q
template <class Exec>
struct ConjugateGradients {
  using Matrix = KokkosSparse::CrsMatrix<float, std::int32_t, typename Exec::device_type,
                                         Kokkos::MemoryTraits<Kokkos::Unmanaged>, Index>;
  using Block = RowBlock<Exec>;
  using Lane = typename Block::Lane;

  Matrix strengths;
  ViewOf<Exec, const float, 2> basis, gram;
  ViewOf<Exec, float, 2> factors;
  ViewOf<Exec, float> gains;  ///< How far each row has lowered the loss.
  Index first_row;
  float confidence, regularization;
  bool are_items;
  Effort effort;

  static Index scratch_bytes(Index width) { return 4 * width * Index{sizeof(float)}; }

  template <class Group>
  HOTLOOP_FUNCTION void operator()(const Group& group, Index task) const {
    const Index row = first_row + task;
    const Index width = factors.extent_int(1);
    const Index mine = group.rank() * Lane::size;
    float* const x = &factors(row, 0);
    float* const gradient = group.template scratch<float>();
    float* const direction = gradient + width;
    float* const product = direction + width;
    float* const start = product + width;
    const auto add = [&](float* to, const float* a, float scale, const float* b) {
      for (Index k = mine; k < width; k += Block::span)
        fma(Lane::load(b + k), scale, Lane::load(a + k)).store(to + k);
    };
    const auto dot = [&](const float* a, const float* b) {
      Lane sum = 0;
      for (Index k = mine; k < width; k += Block::span) sum = fma(Lane::load(a + k), Lane::load(b + k), sum);
      return group.sum(horizontal_sum(sum));
    };

    multiply(group, row, x, 1, gradient);
    for (Index k = mine; k < width; k += Block::span) {
      Lane::load(gradient + k).store(direction + k);
      Lane::load(x + k).store(start + k);
    }
    float squared = dot(gradient, gradient);
    const float small_enough = squared * 1e-10F + 1e-20F;
    float gain = 0;
    for (int step = 0; step < effort.steps && squared > small_enough; ++step) {
      multiply(group, row, direction, 0, product);
      const float curvature = dot(direction, product);
      if (!(curvature > 0)) break;
      const float length = squared / curvature;
      add(x, x, -length, direction);
      add(gradient, gradient, -length, product);
      gain += length * squared;
      const float before = squared;
      squared = dot(gradient, gradient);
      add(direction, gradient, squared / before, direction);
    }
    for (Index k = mine; k < width; k += Block::span) {
      const Lane before = Lane::load(start + k);
      const Lane moved = fma(Lane::load(x + k) - before, effort.over_relaxation, before);
      // Factors that the data do not support shrink in every sweep, and subnormal numbers are slow.
      select(abs(moved) < 1e-9F, Lane(0), moved).store(x + k);
    }
    if (group.rank() == 0) gains(row) = gain;
  }

  /// y = A x - share_of_b b
  template <class Group>
  HOTLOOP_FUNCTION void multiply(const Group& group, Index row, const float* x, float share_of_b,
                                 float* y) const {
    const auto entries = strengths.rowConst(static_cast<std::int32_t>(row));
    const std::int32_t count = entries.length;
    const Index width = factors.extent_int(1);
    const float* const others = basis.data();
    const float penalty = regularization * (are_items ? std::sqrt(std::sqrt(count + 1.0F)) : 1);
    // After the first product, the factors that a short row meets are in the cache.
    const int prefetched = share_of_b != 0 || count * width > 32768 ? count : 0;
    Block block;

    group.barrier();
    for (Index k = group.rank() * Lane::size; k < width; k += Block::span)
      (Lane::load(x + k) * penalty).store(y + k);
    for (Index k = 0; k < width; k += Block::size) {
      HOTLOOP_UNROLL for (int j = 0; j < Block::size; ++j) block.rows[j] = gram.data() + (k + j) * width;
      block.add_to(group, y, x + k, width);
    }
    for (std::int32_t first = 0; first < count; first += Block::size) {
      const std::int32_t* const columns = &entries.colidx(first);
      const int left = count - first;
      for (int j = 2 * Block::size; j < 3 * Block::size && j < prefetched - first; ++j) {
        for (Index k = 0; k < width; k += 64 / sizeof(float)) prefetch(others + columns[j] * width + k);
      }
      HOTLOOP_UNROLL for (int j = 0; j < Block::size; ++j) block.rows[j] =
          others + columns[j < left ? j : 0] * width;
      const auto strength = Block::EachRow::load(&entries.value(first), left);
      const auto extra = strength * confidence;
      float scales[Block::size];
      select(strength > 0, fma(extra, block.dots(group, x, width), (extra + 1) * -share_of_b), 0)
          .store(scales);
      block.add_to(group, y, scales, width);
    }
    group.barrier();
  }
};

struct RowRange {
  Index first, end;
};

/// All arrays are in the executor's memory.
void improve_rows(const Executor& executor, const SparseRows& rows, RowRange range, bool are_items,
                  const Basis& basis, const AlsSettings& settings, Effort effort, const Array& factors,
                  const Array& gains) {
  visit(executor, [&]<class Exec>(const Exec& exec) {
    using Solver = ConjugateGradients<Exec>;
    using Matrix = typename Solver::Matrix;
    const Matrix strengths(
        "strengths", static_cast<std::int32_t>(rows.rows()), static_cast<std::int32_t>(rows.column_count),
        rows.size(), typename Matrix::values_type(rows.values.data<float>(), rows.size()),
        typename Matrix::row_map_type(rows.offsets.data<const Index>(), rows.offsets.size()),
        typename Matrix::index_type(rows.columns.data<std::int32_t>(), rows.size()));
    const Solver solver{strengths,
                        view_of<const float, 2>(exec, basis.factors),
                        view_of<const float, 2>(exec, basis.gram),
                        view_of<float, 2>(exec, factors),
                        view_of<float>(exec, gains),
                        range.first,
                        static_cast<float>(settings.confidence),
                        static_cast<float>(settings.regularization),
                        are_items,
                        effort};
    const Index width = factors.extent(1);
    const Index work = (effort.steps + 1) * width * (width + 2 * rows.size() / rows.rows()) / 32;
    for_each_group(exec, "hotloop::factorize::conjugate_gradients", range.end - range.first, solver,
                   {.nanoseconds = static_cast<double>(work),
                    .scratch_bytes = Solver::scratch_bytes(width),
                    .gpu_threads = Target<Exec>::coalescing});
  });
}

Array zero_factors(const Executor& executor, Index count, Index rank) {
  const Index padding =
      visit(executor, []<class Exec>(const Exec& /*exec*/) { return Index{RowBlock<Exec>::padding}; });
  return Array::zeros(DType::float32, {count, round_up(rank, padding)}, executor.memory());
}

template <class Exec>
void draw_factors(const Exec& exec, const ViewOf<Exec, float, 2>& factors, Index rank, double reach,
                  std::uint64_t seed) {
  const auto draw_row = KOKKOS_LAMBDA(Index row) {
    Random random(seed, row);
    for (Index k = 0; k < rank; ++k) factors(row, k) = static_cast<float>(random.uniform(-reach, reach));
  };
  for_each(exec, "hotloop::factorize::draw_factors", factors.extent_int(0), draw_row,
           {.nanoseconds = static_cast<double>(rank)});
}

/// One side of the alternation, of whose rows each process solves an equal share by work.
class HalfSweep {
 public:
  HalfSweep(const Executor& executor, const SparseRows& rows, bool are_items, Index rank,
            const Processes& processes)
      : executor_(executor),
        rows_(rows.to(executor.memory())),
        are_items_(are_items),
        processes_(processes),
        factors_(zero_factors(executor, rows.rows(), rank)),
        gains_(Array::empty(DType::float32, {rows.rows()}, executor.memory())) {
    const auto work_before = [&, offsets = rows.offsets.span<const Index>()](Index row) {
      return 2 * offsets[row] + row * rank;
    };
    for (Index process = 0, row = 0; process <= processes.size(); ++process) {
      while (work_before(row) * processes.size() < work_before(rows.rows()) * process) ++row;
      shares_.push_back(row);
    }
  }

  [[nodiscard]] const Array& factors() const { return factors_; }

  /// Returns how far the loss has fallen.
  [[nodiscard]] double run(const HalfSweep& other, const AlsSettings& settings, float over_relaxation) const {
    const Basis basis(executor_, other.factors_);
    improve_rows(executor_, rows_, {shares_[processes_.rank()], shares_[processes_.rank() + 1]}, are_items_,
                 basis, settings, {3, over_relaxation}, factors_, gains_);
    const ProgressScope too_short_to_show(nullptr);
    if (processes_.size() > 1) {
      share(factors_);
      share(gains_);
    }
    return sum(executor_, gains_).to_vector<double>()[0];
  }

 private:
  void share(const Array& by_row) const {
    const Array whole = by_row.to(Memory::host);
    std::vector<Index> offsets = shares_;
    for (Index& offset : offsets) offset *= by_row.size() / by_row.extent(0);
    processes_.complete(whole.span<float>(), offsets);
    if (whole.raw() != by_row.raw()) by_row.assign(whole);
  }

  const Executor& executor_;
  SparseRows rows_;
  bool are_items_;
  Processes processes_;
  Array factors_, gains_;
  std::vector<Index> shares_;
};

}  // namespace

Array padded_factors(const Executor& executor, const Array& factors) {
  Array padded = zero_factors(executor, factors.extent(0), factors.extent(1));
  padded.slice(1, 0, factors.extent(1)).assign(factors);
  return padded;
}

Basis::Basis(const Executor& executor, Array padded) : factors(std::move(padded)) {
  const ProgressScope too_short_to_show(nullptr);
  const Index count = factors.extent(0);
  const Index width = factors.extent(1);
  // The chunks decide the order of the sums, so they depend on the sizes alone.
  const Index chunks = std::min(count / 512, (Index{1} << 21) / (width * width)) + 1;
  const Array by_chunk = Array::zeros(DType::float32, {chunks, width, width}, executor.memory());
  visit(executor, [&]<class Exec>(const Exec& exec) {
    constexpr Index together = RowBlock<Exec>::size;
    const Index work = count / chunks * width * together / 16;
    for_each_group(exec, "hotloop::factorize::sum_gram", chunks * width / together,
                   SumGram<Exec>{view_of<const float, 2>(exec, factors), view_of<float, 3>(exec, by_chunk)},
                   {.nanoseconds = static_cast<double>(work), .gpu_threads = Target<Exec>::coalescing});
  });
  gram = sum(executor, by_chunk, {.axes = Shape{0}});
}

void solve_rows(const Executor& executor, const SparseRows& rows, bool are_items, const Basis& basis,
                const AlsSettings& settings, const Array& factors) {
  constexpr Effort to_convergence{.steps = 40};
  improve_rows(executor, rows.to(executor.memory()), {0, rows.rows()}, are_items, basis, settings,
               to_convergence, factors, Array::empty(DType::float32, {rows.rows()}, executor.memory()));
}

AlsResult alternate(const Executor& executor, const Interactions& interactions, const AlsSettings& settings,
                    int most_sweeps, std::uint64_t seed, const Processes& processes) {
  Task task("sweeps", 2 * Index{most_sweeps} + 1);
  const HalfSweep users(executor, interactions.by_user, false, settings.rank, processes);
  const HalfSweep items(executor, interactions.by_item, true, settings.rank, processes);
  // The first Gram matrix is small beside the penalty, which makes the first sweep a power iteration.
  const double variance = 0.05 * settings.regularization / static_cast<double>(interactions.by_user.rows());
  visit(executor, [&](const auto& exec) {
    draw_factors(exec, view_of<float, 2>(exec, users.factors()), settings.rank,
                 std::sqrt(3 * variance) + 1e-4, seed);
  });
  task.advance();

  // The ranking settles long before the loss does.
  constexpr int fewest_sweeps = 4;
  constexpr double least_share_of_gain = 0.005;
  constexpr float over_relaxation = 1.4F;
  int sweeps = 0;
  double total_gain = 0;
  for (bool is_last = false; !is_last;) {
    // Under the full penalty, weak factors would take many sweeps to grow from the random start.
    AlsSettings now = settings;
    if (++sweeps <= std::min(2, most_sweeps - 2)) now.regularization *= 0.3;
    const double gain = items.run(users, now, sweeps == 1 ? 1 : over_relaxation);
    task.advance();
    is_last = sweeps == most_sweeps || (sweeps >= fewest_sweeps && gain <= least_share_of_gain * total_gain);
    total_gain += gain + users.run(items, now, sweeps == 1 || is_last ? 1 : over_relaxation);
    task.advance();
  }
  return {users.factors().slice(1, 0, settings.rank).contiguous(),
          items.factors().slice(1, 0, settings.rank).contiguous(), sweeps};
}

}  // namespace hotloop::factorize::detail
