// Blocks, and freeing those that a loop has left behind.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/huge_pages.hpp"
#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {
namespace {

constexpr Word most_spares = 2048;
constexpr Word spares_to_search = 8;
constexpr Word most_spare_container_bytes = 1 << 12;

Word bytes_of(const Block& block) {
  return block.site < 0 ? block.capacity : (block.front + block.capacity) * block.width * Word{sizeof(Word)};
}

void destroy(Block* block) {
  if (block->site >= 0 || !block->owner) std::free(block->allocation());  // NOLINT(*-no-malloc)
  delete block;
}

}  // namespace

Run::~Run() {
  std::ranges::for_each(blocks_, destroy);
  std::ranges::for_each(spares_, destroy);
}

Block& Run::new_block() {
  fresh_bytes_ += Word{sizeof(Block)};
  return *blocks_.emplace_back(new Block);
}

const std::shared_ptr<void>& shared_data(Block& array) {
  if (!array.owner) array.owner = std::shared_ptr<void>(array.data, std::free);
  return array.owner;
}

// As NumPy allocates: by malloc, which keeps what was freed, or by calloc, and in huge pages if it is large.
Word Run::new_array(Word items, Word item_size, Word zeroed) {
  Word bytes = 0;
  if (__builtin_mul_overflow(items, item_size, &bytes))
    hotloop::fail(ErrorKind::invalid_argument, "an array is too big");
  fresh_bytes_ += bytes;
  const auto content = zeroed != 0 ? Block::Content::zeros : Block::Content::nothing;
  const auto searched = spares_.rbegin() + std::min<Word>(std::ssize(spares_), spares_to_search);
  const auto spare = std::find_if(spares_.rbegin(), searched, [&](const Block* block) {
    return block->site < 0 && block->capacity >= bytes && block->capacity - bytes <= bytes / 4;
  });
  if (spare != searched) {
    Block& block = *blocks_.emplace_back(*spare);
    spares_.erase(std::next(spare).base());
    fresh_bytes_ += Word{sizeof(Block)};
    block.size = bytes;
    block.content = content;
    if (zeroed != 0) std::memset(block.data, 0, bytes);
    return word_of(&block);
  }
  Block& block = new_block();
  const std::size_t asked = std::max<Word>(bytes, 1);
  block.data =
      static_cast<Word*>(zeroed != 0 ? std::calloc(asked, 1) : std::malloc(asked));  // NOLINT(*-no-malloc)
  if (block.data == nullptr)
    hotloop::fail(ErrorKind::out_of_memory, "cannot allocate an array of ", bytes, " bytes");
  advise_huge_pages(block.data, asked);
  block.size = block.capacity = bytes;
  block.content = content;
  return word_of(&block);
}

Word Run::new_container(Word site) {
  if (!spares_.empty() && spares_.back()->site == site) {
    Block& block = *blocks_.emplace_back(spares_.back());
    spares_.pop_back();
    fresh_bytes_ += Word{sizeof(Block)} + bytes_of(block);
    block.living = block.finger = 0;
    clear(word_of(&block));
    return word_of(&block);
  }
  Block& block = new_block();
  block.site = static_cast<int>(site);
  const Site& kind = session_.manifest.sites[block.site];
  block.width = kind.width();
  block.is_set = kind.is_set();
  block.key = &kind.key;
  if (block.is_set) clear(word_of(&block));
  return word_of(&block);
}

void Run::release(Block* block) {
  const bool is_reusable = !block->owner && !block->mirror && std::ssize(spares_) < most_spares &&
                           (block->site < 0 || bytes_of(*block) <= most_spare_container_bytes);
  if (is_reusable) {
    spares_.push_back(block);
  } else {
    destroy(block);
  }
}

void Run::release_all(Word first) {
  std::ranges::for_each(spares_, destroy);
  spares_.clear();
  for (; blocks_so_far() > first; blocks_.pop_back()) {
    fresh_bytes_ = std::max<Word>(0, fresh_bytes_ - Word{sizeof(Block)} - bytes_of(*blocks_.back()));
    release(blocks_.back());
  }
}

// Any word that equals the address of a block counts as a reference to it. Blocks from before the loop stay.
void Run::free_unreachable(Word first, std::initializer_list<Word> held) {
  if (first == blocks_so_far()) return;
  std::ranges::for_each(spares_, destroy);
  spares_.clear();
  const auto young = blocks_.begin() + first;
  std::sort(young, blocks_.end());
  std::vector<const Block*> pending(blocks_.begin(), young);
  const auto reach = [&](Word word) {
    const auto found = std::lower_bound(young, blocks_.end(), word,
                                        [](const Block* block, Word x) { return word_of(block) < x; });
    if (found != blocks_.end() && word_of(*found) == word && !std::exchange((*found)->is_reached, true))
      pending.push_back(*found);
  };
  std::ranges::for_each(held, reach);
  Word visited_bytes = 0;
  while (!pending.empty()) {
    const Block& block = *pending.back();
    pending.pop_back();
    visited_bytes += Word{sizeof(Block)};
    if (block.site < 0) continue;
    const Site& site = session_.manifest.sites[block.site];
    if (!site.item.has_blocks() && !site.key.has_blocks()) continue;
    std::for_each(block.data, block.item(block.size), reach);
    visited_bytes += bytes_of(block);
  }
  const auto dead = std::partition(young, blocks_.end(),
                                   [](Block* block) { return std::exchange(block->is_reached, false); });
  std::for_each(dead, blocks_.end(), [&](Block* block) { release(block); });
  blocks_.erase(dead, blocks_.end());
  fresh_bytes_ = 0;
  bytes_before_collecting_ = std::max(fewest_bytes_to_collect, 2 * visited_bytes);
}

}  // namespace hotloop::formula::jit
