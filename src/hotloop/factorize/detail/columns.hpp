#pragma once

// Checks the columns that a caller passes, and reads them whatever their types and strides.
#include <algorithm>
#include <array>
#include <functional>
#include <string_view>

#include "hotloop/factorize/detail/processes.hpp"
#include "hotloop/factorize/ratings.hpp"

namespace hotloop::factorize::detail {

/// Reads a one-dimensional host array as T, a stretch at a time, so that no converted copy is ever whole.
template <class T>
class Reader {
 public:
  static constexpr Index stretch = 2048;

  explicit Reader(const Array& array) : array_(array) {}

  /// Valid until the next call.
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

/// A number of parts that depends on `count` alone, so that sums over them do not depend on the threads.
inline Index fixed_parts(Index count) { return count / 32768 + 1; }

/// Ids as small numbers, fit to index tables. Not every key need occur.
struct Keys {
  Array values;
  Index count = 0;
  /// Unset if each key is its own id.
  std::optional<Ids> ids;

  [[nodiscard]] Ids ids_of(std::span<const std::int32_t> keys) const;
};

/// `role` is "user" or "item".
Keys keys_of(const IdColumn& column, std::string_view role);

/// How often each key occurs.
std::vector<std::int64_t> count_keys(const Keys& keys);

/// The position in `known` of each id of the column, or Ids::absent, as int32 on the host.
Array positions_in(const Ids& known, const IdColumn& column, std::string_view role);

struct Moments {
  double mean = 0;
  double deviation = 0;
  double lowest = 0;
  double highest = 0;
};

/// Over the values of all processes, which are on the host and not all empty. Fails at one that is not
/// finite.
Moments moments_of(const Array& values, const Processes& processes = Processes());

/// `is_part` allows there to be none.
void check_lengths(const Ratings& ratings, bool is_part = false);

}  // namespace hotloop::factorize::detail
