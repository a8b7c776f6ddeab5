#include "hotloop/factorize/detail/columns.hpp"

#include <cmath>

#include "hotloop/array/reductions.hpp"
#include "hotloop/factorize/detail/integer_index.hpp"
#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::factorize::detail {
namespace {

/// The minimum or the maximum of values on the host, of which there must be some.
template <class T>
T extreme(Reduction which, const Array& values) {
  return reduce(current_executor(Memory::host), which, values).to_vector<T>()[0];
}

/// The values of a column, on the host.
Array checked_ids(const IdColumn& column, std::string_view role) {
  require(column.values.rank() == 1, "the ", role, " ids have the shape ", column.values.shape(),
          "; expected one dimension");
  const DType dtype = column.values.dtype();
  if (is_floating(dtype) || dtype == DType::boolean) {
    fail(ErrorKind::wrong_type, "the ", role, " ids are ", dtype, "; expected integers or text");
  }
  Array values = column.values.to(Memory::host);
  if (dtype == DType::uint64 && values.size() > 0) {
    const auto highest = extreme<std::uint64_t>(Reduction::max, values);
    require(highest <= INT64_MAX, "the ", role, " id ", highest, " is past 2^63 - 1; give such ids as text");
  }
  if (column.labels && values.size() > 0) {
    const auto lowest = extreme<Index>(Reduction::min, values);
    const auto highest = extreme<Index>(Reduction::max, values);
    require(lowest >= 0 && highest < column.labels->size(), "the ", role, " codes run from ", lowest, " to ",
            highest, ", but there are ", column.labels->size(), " labels");
  }
  return values;
}

/// Reader::each over all the values, on the host's threads.
template <class T, class Body>
void read_in_parallel(const char* label, const Array& values, const Body& body) {
  for_each_part(label, values.size(), parts_for(values.size()),
                [&](Index, Index begin, Index end) { Reader<T>(values).each(begin, end, body); });
}

/// Numbers the distinct ids in ascending order, so that the model is the same as for small consecutive ids.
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

/// Exact sums of integers and of their squares.
struct PowerSums {
  __extension__ using Wide = unsigned __int128;
  Wide count = 0, first = 0, second = 0;

  HOTLOOP_FUNCTION void operator+=(const PowerSums& other) {
    *this = {count + other.count, first + other.first, second + other.second};
  }
};

}  // namespace

void for_each_part(const char* label, Index count, Index parts,
                   const std::function<void(Index, Index, Index)>& body) {
  const auto start = [&](Index part) { return count / parts * part + std::min(part, count % parts); };
  parallel_tasks(label, parts, [&](Index part) { body(part, start(part), start(part + 1)); });
}

void translate(const Array& values, std::span<const std::int32_t> table, const Array& result) {
  const auto out = result.span<std::int32_t>();
  read_in_parallel<std::int32_t>("hotloop::factorize::translate", values, [&](Index at, auto codes) {
    for (const std::int32_t code : codes) out[at++] = table[code];
  });
}

Ids Keys::ids_of(std::span<const std::int32_t> keys) const {
  if (!ids) return Ids(std::vector<std::int64_t>(keys.begin(), keys.end()));
  return std::ssize(keys) == ids->size() ? *ids : ids->select(keys);
}

Keys keys_of(const IdColumn& column, std::string_view role) {
  const Array values = checked_ids(column, role);
  if (column.labels) return {values, column.labels->size(), column.labels};
  // Ids serve as their own keys if tables that reach up to the highest are small beside the ratings.
  const auto highest = extreme<Index>(Reduction::max, values);
  const bool compact = highest < std::min(values.size() / 4 + 4096, Ids::max_size) &&
                       extreme<Index>(Reduction::min, values) >= 0;
  return compact ? Keys{values, highest + 1, std::nullopt} : keys_by_hashing(values);
}

std::vector<std::int64_t> count_keys(const Keys& keys) {
  const Index size = keys.values.size();
  // Each thread counts in a table of its own, so it must have many more ratings than there are keys.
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
  const Array values = checked_ids(column, role);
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
  read_in_parallel<std::int64_t>("hotloop::factorize::find", values, [&](Index at, auto ids) {
    known.find(ids, positions.span<std::int32_t>().subspan(at));
  });
  return positions;
}

std::array<double, 2> checked_range(const Array& values) {
  if (values.size() == 0) return {HUGE_VAL, -HUGE_VAL};
  const std::array range{extreme<double>(Reduction::min, values), extreme<double>(Reduction::max, values)};
  if (range[0] > -1e30 && range[1] < 1e30) return range;
  Reader<double>(values).each(0, values.size(), [&](Index at, auto stretch) {
    for (const double value : stretch) {
      require(std::abs(value) < 1e30, "the rating at index ", at++, " is ", value,
              "; expected a finite number below 1e30 in size");
    }
  });
  return range;
}

// The values are rounded to 44-bit integers, whose sums do not depend on how threads and processes divide
// the work. Their squares leave room for 2^40 ratings.
Moments moments_of(const Array& values, const Processes& processes) {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  for (const auto& range : processes.joined(std::vector(1, checked_range(values)))) {
    lowest = std::min(lowest, range[0] + 0.0);  // Adding 0 turns -0 into 0, so their order does not matter.
    highest = std::max(highest, range[1] + 0.0);
  }
  const int exponent = std::max(std::ilogb(highest - lowest), -900) + 1 - 44;
  const auto add_stretch = [&, per_unit = std::ldexp(1.0, -exponent)](Index stretch, PowerSums& sums) {
    Reader<double> reader(values);
    const auto part = reader.read(stretch * Reader<double>::stretch, values.size());
    std::uint64_t first = 0;
    PowerSums::Wide second = 0;
    for (const double value : part) {
      const auto units = static_cast<std::uint64_t>(static_cast<std::int64_t>((value - lowest) * per_unit));
      first += units;
      second += PowerSums::Wide{units} * units;
    }
    sums += {part.size(), first, second};
  };
  PowerSums own, total;
  parallel_reduce(current_executor(Memory::host).instance<HostExec>(), "hotloop::factorize::moments",
                  divide_up(values.size(), Reader<double>::stretch), add_stretch, Combine<PowerSums>(own),
                  {.nanoseconds = 2000});
  for (const PowerSums& part : processes.joined(std::vector{own})) total += part;
  const auto count = static_cast<long double>(total.count);
  const long double mean = static_cast<long double>(total.first) / count;
  const long double variance = static_cast<long double>(total.second) / count - mean * mean;
  return {static_cast<double>(lowest + std::ldexp(mean, exponent)),
          static_cast<double>(std::ldexp(std::sqrt(std::max(variance, 0.0L)), exponent)), lowest, highest};
}

void check_lengths(const Ratings& ratings, bool is_part) {
  require(!ratings.values || ratings.values.rank() == 1, "the ratings have the shape ",
          ratings.values.shape(), "; expected one dimension");
  const Index size = (ratings.values ? ratings.values : ratings.users.values).size();
  require(ratings.users.values.size() == size && ratings.items.values.size() == size, "there are ",
          ratings.users.values.size(), " user ids, ", ratings.items.values.size(), " item ids and ", size,
          " ratings; expected as many of each");
  require(size > 0 || is_part, "there are no ratings");
}

}  // namespace hotloop::factorize::detail
