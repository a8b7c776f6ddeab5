#include "hotloop/factorize/detail/columns.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "hotloop/factorize/detail/integer_index.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::factorize::detail {
namespace {

struct IdRange {
  std::int64_t lowest = INT64_MAX;
  std::int64_t highest = INT64_MIN;
};

template <class T>
IdRange range_as(const Array& values) {
  std::vector<IdRange> ranges(fixed_parts(values.size()));
  for_each_part("hotloop::factorize::id_range", values.size(), std::ssize(ranges),
                [&](Index part, Index begin, Index end) {
                  T lowest = std::numeric_limits<T>::max();
                  T highest = std::numeric_limits<T>::min();
                  Reader<T>(values).each(begin, end, [&](Index, std::span<const T> ids) {
                    for (const T id : ids) {
                      lowest = std::min(lowest, id);
                      highest = std::max(highest, id);
                    }
                  });
                  ranges[part] = {lowest, highest};
                });
  return {std::ranges::min(ranges, {}, &IdRange::lowest).lowest,
          std::ranges::max(ranges, {}, &IdRange::highest).highest};
}

/// The values on the host, and their range.
std::pair<Array, IdRange> checked_ids(const IdColumn& column, std::string_view role) {
  require(column.values.rank() == 1, "the ", role, " ids have the shape ", column.values.shape(),
          "; expected one dimension");
  const DType dtype = column.values.dtype();
  if (is_floating(dtype) || dtype == DType::boolean) {
    fail(ErrorKind::wrong_type, "the ", role, " ids are ", dtype, "; expected integers or text");
  }
  const Array values = column.values.to(Memory::host);
  const IdRange range =
      dtype == DType::int32 ? range_as<std::int32_t>(values) : range_as<std::int64_t>(values);
  require(dtype != DType::uint64 || range.lowest >= 0, "the ", role, " id ",
          static_cast<std::uint64_t>(range.lowest), " is past 2^63 - 1; give such ids as text");
  if (column.labels && values.size() > 0) {
    require(range.lowest >= 0 && range.highest < column.labels->size(), "the ", role, " codes run from ",
            range.lowest, " to ", range.highest, ", but there are ", column.labels->size(), " labels");
  }
  return {values, range};
}

/// Replaces each value v by `table[v]`. `result` may be `values`.
void translate(const Array& values, std::span<const std::int32_t> table, const Array& result) {
  const auto out = result.span<std::int32_t>();
  for_each_part("hotloop::factorize::translate", values.size(), fixed_parts(values.size()),
                [&](Index, Index begin, Index end) {
                  Reader<std::int32_t>(values).each(begin, end, [&](Index at, auto codes) {
                    for (const std::int32_t code : codes) out[at++] = table[code];
                  });
                });
}

/// Keys in the order of the ids, so that the model does not depend on whether the ids are compact.
Keys keys_by_hashing(const Array& values) {
  const Array keys = Array::empty(DType::int32, {values.size()});
  const auto out = keys.span<std::int32_t>();
  IntegerIndex index;
  std::vector<std::int64_t> distinct;
  Reader<std::int64_t>(values).each(0, values.size(), [&](Index at, auto ids) {
    require(std::ssize(distinct) <= Ids::max_size, "there are more than ", Ids::max_size, " distinct ids");
    for (const std::int64_t id : ids) {
      out[at] = index.insert(id);
      if (out[at++] == std::ssize(distinct)) distinct.push_back(id);
    }
  });
  std::ranges::sort(distinct);
  std::vector<std::int32_t> sorted_position(distinct.size());
  for (std::int32_t i = 0; i < std::ssize(distinct); ++i) sorted_position[index.find(distinct[i])] = i;
  translate(keys, sorted_position, keys);
  return {keys, std::ssize(sorted_position), Ids(std::move(distinct))};
}

void check_id_type(const Ids& known, const IdColumn& column, std::string_view role) {
  const bool text = column.labels && column.labels->are_text();
  if (text == known.are_text() || column.values.size() == 0 || known.size() == 0) return;
  const std::int64_t first = column.values.slice(0, 0, 1).to_vector<std::int64_t>()[0];
  const auto describe = [](bool is_text, const std::string& id) {
    return is_text ? "text, such as '" + id + "'" : "integers, such as " + id;
  };
  fail(ErrorKind::wrong_type, "the ", role, " ids are ",
       describe(text, column.labels ? column.labels->spell(first) : std::to_string(first)),
       ", but those of the model are ", describe(known.are_text(), known.spell(0)));
}

struct Bounds {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
};

/// Integers that are in the order of the doubles whose bits they are, with NaN at both ends, and the way
/// back. The compiler vectorises a minimum of those.
std::int64_t in_order(std::int64_t bits) { return bits ^ ((bits >> 63) & INT64_MAX); }

Bounds bounds_of(const Array& values, const Processes& processes) {
  std::vector<Bounds> parts(fixed_parts(values.size()));
  for_each_part("hotloop::factorize::bounds", values.size(), std::ssize(parts),
                [&](Index part, Index begin, Index end) {
                  if (begin == end) return;
                  IdRange range;
                  Reader<double> reader(values);
                  reader.each(begin, end, [&](Index, auto stretch) {
                    IdRange local = range;
                    for (const double value : stretch) {
                      const std::int64_t place = in_order(std::bit_cast<std::int64_t>(value));
                      local = {std::min(local.lowest, place), std::max(local.highest, place)};
                    }
                    range = local;
                  });
                  parts[part] = {std::bit_cast<double>(in_order(range.lowest)),
                                 std::bit_cast<double>(in_order(range.highest))};
                  if (parts[part].lowest > -1e30 && parts[part].highest < 1e30) return;
                  reader.each(begin, end, [&](Index at, auto stretch) {
                    for (const double value : stretch) {
                      require(std::abs(value) < 1e30, "the rating at index ", at++, " is ", value,
                              "; expected a finite number below 1e30 in size");
                    }
                  });
                });
  Bounds all;
  for (const Bounds& part : processes.joined(std::move(parts)))
    all = {std::min(all.lowest, part.lowest), std::max(all.highest, part.highest)};
  return {all.lowest + 0.0, all.highest + 0.0};  // Which of 0 and -0 came first must not show.
}

}  // namespace

void for_each_part(const char* label, Index count, Index parts,
                   const std::function<void(Index, Index, Index)>& body) {
  const auto start = [&](Index part) { return count / parts * part + std::min(part, count % parts); };
  parallel_tasks(label, parts, [&](Index part) { body(part, start(part), start(part + 1)); });
}

Ids Keys::ids_of(std::span<const std::int32_t> keys) const {
  if (!ids) return Ids(std::vector<std::int64_t>(keys.begin(), keys.end()));
  return std::ssize(keys) == ids->size() ? *ids : ids->select(keys);
}

Keys keys_of(const IdColumn& column, std::string_view role) {
  const auto [values, range] = checked_ids(column, role);
  if (column.labels) return {values, column.labels->size(), column.labels};
  const bool compact = range.lowest >= 0 && range.highest < std::min(values.size() / 4 + 4096, Ids::max_size);
  return compact ? Keys{values, std::max<Index>(range.highest + 1, 0), std::nullopt}
                 : keys_by_hashing(values);
}

std::vector<std::int64_t> count_keys(const Keys& keys) {
  const Index size = keys.values.size();
  // Each part has a table of its own, which must stay small beside its ratings.
  const Index parts = std::clamp<Index>(size / (4 * keys.count + 32768), 1, Executor().concurrency());
  std::vector<std::vector<std::int64_t>> counts(parts);
  for_each_part("hotloop::factorize::count", size, parts, [&](Index part, Index begin, Index end) {
    counts[part].resize(keys.count);
    std::int64_t* table = counts[part].data();
    Reader<std::int32_t>(keys.values).each(begin, end, [&](Index, auto values) {
      for (const std::int32_t key : values) ++table[key];
    });
  });
  for (Index part = 1; part < parts; ++part) {
    std::ranges::transform(counts[0], counts[part], counts[0].begin(), std::plus{});
  }
  return std::move(counts[0]);
}

Array positions_in(const Ids& known, const IdColumn& column, std::string_view role) {
  const Array values = checked_ids(column, role).first;
  check_id_type(known, column, role);
  Array positions = Array::empty(DType::int32, {values.size()});
  if (column.labels) {
    std::vector<std::int32_t> table(column.labels->size());
    known.find(column.labels->integers(), table);
    std::ranges::transform(column.labels->texts(), table.begin(),
                           [&](const auto& id) { return known.find(id); });
    translate(values, table, positions);
    return positions;
  }
  for_each_part("hotloop::factorize::find", values.size(), fixed_parts(values.size()),
                [&](Index, Index begin, Index end) {
                  Reader<std::int64_t>(values).each(begin, end, [&](Index at, auto ids) {
                    known.find(ids, positions.span<std::int32_t>().subspan(at));
                  });
                });
  return positions;
}

// The sums are of integers, so they do not depend on how threads and processes divide the values.
Moments moments_of(const Array& values, const Processes& processes) {
  __extension__ using Wide = unsigned __int128;
  struct Sums {
    Wide first = 0, second = 0, count = 0;
  };
  constexpr int bits = 44;  // Their squares leave room for 2^40 ratings.
  const auto [lowest, highest] = bounds_of(values, processes);
  const int exponent = std::max(std::ilogb(highest - lowest), -900) + 1 - bits;
  std::vector<Sums> parts(fixed_parts(values.size()));
  for_each_part(
      "hotloop::factorize::moments", values.size(), std::ssize(parts),
      [&, origin = lowest, per_unit = std::ldexp(1.0, -exponent)](Index part, Index begin, Index end) {
        std::uint64_t first = 0;
        Wide second = 0;
        Reader<double>(values).each(begin, end, [&](Index, auto stretch) {
          for (const double value : stretch) {
            const auto units =
                static_cast<std::uint64_t>(static_cast<std::int64_t>((value - origin) * per_unit));
            first += units;
            second += Wide{units} * units;
          }
        });
        parts[part] = {first, second, static_cast<Wide>(end - begin)};
      });
  Sums total;
  for (const Sums& part : processes.joined(std::move(parts)))
    total = {total.first + part.first, total.second + part.second, total.count + part.count};
  const auto mean_of = [&](Wide sum) {
    return static_cast<long double>(sum) / static_cast<long double>(total.count);
  };
  const long double mean = mean_of(total.first);
  const long double deviation = std::sqrt(std::max(mean_of(total.second) - mean * mean, 0.0L));
  return {static_cast<double>(lowest + std::ldexp(mean, exponent)),
          static_cast<double>(std::ldexp(deviation, exponent)), lowest, highest};
}

void check_lengths(const Ratings& ratings, bool is_part) {
  require(ratings.values.rank() == 1, "the ratings have the shape ", ratings.values.shape(),
          "; expected one dimension");
  const Index size = ratings.values.size();
  require(ratings.users.values.size() == size && ratings.items.values.size() == size, "there are ",
          ratings.users.values.size(), " user ids, ", ratings.items.values.size(), " item ids and ", size,
          " ratings; expected as many of each");
  require(size > 0 || is_part, "there are no ratings");
}

}  // namespace hotloop::factorize::detail
