#include "hotloop/kokkos_ext/block_cache.hpp"

#include <algorithm>
#include <bit>

namespace hotloop::detail {
namespace {

constexpr Index smallest_block_bytes = 512;
constexpr std::size_t most_idle_blocks = 256;

// Eight sizes to each doubling waste at most an eighth.
Index size_class(Index bytes) {
  const auto step = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 8);
  return round_up(std::max<Index>(bytes, 1), std::max(step, smallest_block_bytes));
}

}  // namespace

BlockCache::BlockCache(Source source, Index most_idle_bytes)
    : source_(std::move(source)), most_idle_bytes_(most_idle_bytes) {}

std::shared_ptr<void> BlockCache::borrow(Index bytes) {
  const Index size = bytes > most_idle_bytes_ ? bytes : size_class(bytes);
  void* data = take_idle(size);
  if (data == nullptr) data = source_.obtain(size);
  if (data == nullptr) {
    release_idle();
    data = source_.obtain(size);
  }
  if (data == nullptr) return nullptr;
  return {data, [this, size](void* used) { give_back({used, size}); }};
}

void* BlockCache::take_idle(Index bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(idle_, bytes, &Block::bytes);
  if (found == idle_.end()) return nullptr;
  void* const data = found->data;
  idle_.erase(found);
  idle_bytes_ -= bytes;
  return data;
}

void BlockCache::give_back(Block block) {
  if (block.bytes > most_idle_bytes_) return source_.release(block.data, block.bytes);
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(block);
    idle_bytes_ += block.bytes;
  }
  trim_to(most_idle_bytes_);
}

void BlockCache::trim_to(Index bytes) {
  const std::lock_guard lock(mutex_);
  while (idle_bytes_ > bytes || idle_.size() > most_idle_blocks) {
    source_.release(idle_.front().data, idle_.front().bytes);
    idle_bytes_ -= idle_.front().bytes;
    idle_.erase(idle_.begin());
  }
}

}  // namespace hotloop::detail
