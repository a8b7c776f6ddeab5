#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotloop::factorize {

/// The distinct ids of users or of items, all integers or all text, each at a fixed position. Copies share
/// their contents.
class Ids {
 public:
  static constexpr std::int32_t absent = -1;
  /// Positions are 32-bit, and training needs some more rows than there are ids.
  static constexpr std::int64_t max_size = 2'000'000'000;

  Ids();
  /// An id that occurs twice is an error.
  explicit Ids(std::vector<std::int64_t> integers);
  explicit Ids(std::vector<std::string> texts);

  [[nodiscard]] bool are_text() const;
  [[nodiscard]] std::int64_t size() const;
  /// The ids are in one of these two, and the other is empty.
  [[nodiscard]] const std::vector<std::int64_t>& integers() const;
  [[nodiscard]] const std::vector<std::string>& texts() const;
  /// An id of either type as text.
  [[nodiscard]] std::string spell(std::int64_t position) const;

  /// The position of an id, or `absent`.
  [[nodiscard]] std::int32_t find(std::string_view id) const;
  void find(std::span<const std::int64_t> ids, std::span<std::int32_t> positions) const;

  /// Those at the given positions, in that order.
  [[nodiscard]] Ids select(std::span<const std::int32_t> positions) const;
  /// These, then `more` of the same type.
  [[nodiscard]] Ids followed_by(const Ids& more) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace hotloop::factorize
