#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "hotloop/factorize/ids.hpp"

namespace hotloop::factorize::detail {

/// Numbers distinct integers in the order in which they come. This is a hash table with open addressing: it
/// is asked once for every rating, and std::unordered_map would take longer than the training.
class IntegerIndex {
 public:
  [[nodiscard]] std::int32_t find(std::int64_t id) const { return slots_[slot_of(id)].position; }

  /// The position of `id`, which is the next free one if it is new.
  std::int32_t insert(std::int64_t id) {
    Slot& slot = slots_[slot_of(id)];
    if (slot.position != Ids::absent) return slot.position;
    slot = {id, size_++};
    if (3 * static_cast<std::size_t>(size_) > slots_.size()) grow();
    return size_ - 1;
  }

 private:
  struct Slot {
    std::int64_t id = 0;
    std::int32_t position = Ids::absent;
  };

  [[nodiscard]] std::size_t slot_of(std::int64_t id) const {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const auto bits = static_cast<std::uint64_t>(id);
    std::size_t at = ((bits ^ (bits >> 32)) * golden_ratio) >> shift_;
    while (slots_[at].position != Ids::absent && slots_[at].id != id) at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    --shift_;
    for (const Slot& slot : old) {
      if (slot.position != Ids::absent) slots_[slot_of(slot.id)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 64 - 4;
  std::int32_t size_ = 0;
};

}  // namespace hotloop::factorize::detail
