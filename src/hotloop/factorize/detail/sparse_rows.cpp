#include "hotloop/factorize/detail/sparse_rows.hpp"

#include <limits>

#include "hotloop/factorize/detail/columns.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {
namespace {

/// A stable counting sort by row. for_each_entry(begin, end, take) calls take(row, column, value) for those
/// entries, and `rows` lists their rows alone.
template <class ForEachEntry>
SparseRows sort_by_row(const Array& rows, Index row_count, Index column_count,
                       const ForEachEntry& for_each_entry) {
  const Index size = rows.size();
  // Each thread has a cursor for every row, so it must have many more entries than there are rows.
  const Index parts = std::clamp<Index>(size / (4 * row_count + 32768), 1, Executor().concurrency());
  std::vector<std::vector<Index>> cursors(parts);
  for_each_part("hotloop::factorize::size_rows", size, parts, [&](Index part, Index begin, Index end) {
    cursors[part].resize(row_count);
    Reader<std::int32_t>(rows).each(begin, end, [counts = cursors[part].data()](Index, auto stretch) {
      for (const std::int32_t row : stretch) ++counts[row];
    });
  });

  std::vector<Index> offsets{0};
  for (Index row = 0; row < row_count; ++row) {
    Index next = offsets.back();
    for (std::vector<Index>& cursor : cursors) next += std::exchange(cursor[row], next);
    offsets.push_back(next);
  }

  SparseRows result{std::move(offsets), Array::empty(DType::int32, {size}),
                    Array::empty(DType::float32, {size}), column_count};
  for_each_part("hotloop::factorize::fill_rows", size, parts, [&](Index part, Index begin, Index end) {
    for_each_entry(begin, end,
                   [cursor = cursors[part].data(), columns = result.columns.data<std::int32_t>(),
                    values = result.values.data<float>()](Index row, std::int32_t column, float value) {
                     const Index at = cursor[row]++;
                     columns[at] = column;
                     values[at] = value;
                   });
  });
  return result;
}

}  // namespace

SparseRows compress(const Array& rows, const Array& columns, const Array& values, Index row_count,
                    Index column_count) {
  const auto swapped_entries = [&](Index begin, Index end, const auto& take) {
    Reader<std::int32_t> column_reader(columns);
    Reader<float> value_reader(values);
    Reader<std::int32_t>(rows).each(begin, end, [&](Index at, auto row) {
      const auto column = column_reader.read(at, end);
      const auto value = value_reader.read(at, end);
      for (std::size_t i = 0; i < row.size(); ++i) take(column[i], row[i], value[i]);
    });
  };
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the transpose comes first, which sorts the columns
  return merge_repeats(transposed(sort_by_row(columns, column_count, row_count, swapped_entries)));
}

SparseRows transposed(const SparseRows& matrix) {
  const auto offsets = matrix.offsets.span<const Index>();
  const auto columns = matrix.columns.span<const std::int32_t>();
  const auto values = matrix.values.span<const float>();
  const auto swapped_entries = [=](Index begin, Index end, const auto& take) {
    auto row = static_cast<std::int32_t>(std::ranges::upper_bound(offsets, begin) - offsets.begin() - 1);
    for (Index at = begin; at < end; ++row) {
      for (const Index stop = std::min(offsets[row + 1], end); at < stop; ++at)
        take(columns[at], row, values[at]);
    }
  };
  return sort_by_row(matrix.columns, matrix.column_count, matrix.rows(), swapped_entries);
}

SparseRows merge_repeats(const SparseRows& matrix) {
  const auto offsets = matrix.offsets.span<Index>();
  const auto columns = matrix.columns.span<std::int32_t>();
  const auto values = matrix.values.span<float>();
  Index kept = 0;
  Index at = 0;
  for (Index& end : offsets.subspan(1)) {
    while (at < end) {
      const std::int32_t column = columns[at];
      double sum = 0;
      for (; at < end && columns[at] == column; ++at) sum += values[at];
      columns[kept] = column;
      values[kept++] = static_cast<float>(std::min<double>(sum, std::numeric_limits<float>::max()));
    }
    end = kept;
  }
  return {matrix.offsets, matrix.columns.slice(0, 0, kept), matrix.values.slice(0, 0, kept),
          matrix.column_count};
}

}  // namespace hotloop::factorize::detail
