#pragma once

// Checks the columns that a caller passes, and reads them whatever their types and strides.
#include <algorithm>
#include <array>
#include <functional>
#include <string_view>

#include "hotloop/factorize/detail/processes.hpp"
#include "hotloop/factorize/ratings.hpp"

namespace hotloop::factorize::detail {

/// Reads a one-dimensional host array as T, a short stretch at a time, which saves converting all of it.
template <class T>
class Reader {
 public:
  static constexpr Index stretch = 2048;

  explicit Reader(const Array& array) : array_(array) {}

  /// At most one stretch from `begin` on. It is valid until the next call.
  std::span<const T> read(Index begin, Index end) {
    const auto count = static_cast<std::size_t>(std::min(end - begin, stretch));
    const Index stride = array_.stride(0);
    if (array_.dtype() == dtype_of<T> && stride == 1) return {array_.data<const T>() + begin, count};
    visit_dtype(array_.dtype(), [&]<class From>(From) {
      const From* from = array_.data<const From>() + begin * stride;
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 holds numbers here
      for (Index i = 0; i < static_cast<Index>(count); ++i) buffer_[i] = static_cast<T>(from[i * stride]);
    });
    return {buffer_.data(), count};
  }

  /// Calls body(index of the first, values) for each stretch.
  template <class Body>
  void each(Index begin, Index end, const Body& body) {
    for (Index at = begin; at < end; at += stretch) body(at, read(at, end));
  }

 private:
  const Array& array_;
  std::array<T, stretch> buffer_;
};

/// Runs body(part, begin, end) on the host's threads for `parts` even parts of `count` things.
void for_each_part(const char* label, Index count, Index parts,
                   const std::function<void(Index, Index, Index)>& body);

/// As many parts as are worth a task each, for light work on `count` ratings.
inline Index parts_for(Index count) { return count / 32768 + 1; }

/// Ids replaced by numbers below `count`, which can index tables. Not every key need occur.
struct Keys {
  Array values;
  Index count = 0;
  /// Unset if each key is its own id.
  std::optional<Ids> ids;

  [[nodiscard]] Ids ids_of(std::span<const std::int32_t> keys) const;
};

/// `role` is "user" or "item".
Keys keys_of(const IdColumn& column, std::string_view role);

/// Replaces each value v by `table[v]`. `result` may be `values`.
void translate(const Array& values, std::span<const std::int32_t> table, const Array& result);

/// How often each key occurs.
std::vector<std::int64_t> count_keys(const Keys& keys);

/// The position in `known` of each id of the column, or Ids::absent, as int32 on the host.
Array positions_in(const Ids& known, const IdColumn& column, std::string_view role);

/// The lowest and the highest of ratings on the host. Fails at one that is not finite.
std::array<double, 2> checked_range(const Array& values);

struct Moments {
  double mean, deviation, lowest, highest;
};

/// Over the ratings of all processes, of which at least one must have some.
Moments moments_of(const Array& values, const Processes& processes);

/// With `is_part` these are one process's share of the ratings, which may be empty. Pairs pass.
void check_lengths(const Ratings& ratings, bool is_part = false);

}  // namespace hotloop::factorize::detail
