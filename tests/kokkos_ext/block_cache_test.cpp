#include "hotloop/kokkos_ext/block_cache.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "hotloop/core/random.hpp"

namespace hotloop::detail {
namespace {

// A memory of a fixed size that keeps books.
struct BookedMemory {
  Index capacity;
  Index used = 0;
  int obtained = 0;
  std::map<void*, std::vector<char>> blocks{};

  BlockCache::Source source() {
    const auto obtain = [this](Index bytes) -> void* {
      if (used + bytes > capacity) return nullptr;
      std::vector<char> block(bytes);
      used += bytes;
      ++obtained;
      void* const data = block.data();
      blocks.emplace(data, std::move(block));
      return data;
    };
    const auto release = [this](void* data, Index bytes) {
      EXPECT_EQ(std::ssize(blocks.at(data)), bytes);
      blocks.erase(data);
      used -= bytes;
    };
    return {obtain, release};
  }
};

TEST(BlockCache, LendsABlockAgain) {
  BookedMemory memory{1 << 20};
  BlockCache cache(memory.source(), 1 << 18);
  const void* const first = cache.borrow(100'000).get();
  const auto again = cache.borrow(99'000);
  EXPECT_EQ(again.get(), first);
  EXPECT_NE(cache.borrow(99'000).get(), first);
  EXPECT_EQ(memory.obtained, 2);
}

TEST(BlockCache, GivesUpIdleBlocksForOneThatNeedsTheirRoom) {
  BookedMemory memory{1'000'000};
  BlockCache cache(memory.source(), 1 << 18);
  cache.borrow(200'000);
  EXPECT_NE(cache.borrow(1'000'000), nullptr);
  EXPECT_EQ(memory.used, 0);
  EXPECT_EQ(cache.borrow(1'000'001), nullptr);
}

TEST(BlockCache, LendsEachBlockOnceAndStaysWithinItsLimit) {
  constexpr Index most_idle = 50'000;
  BookedMemory memory{Index{1} << 30};
  {
    BlockCache cache(memory.source(), most_idle);
    std::vector<std::shared_ptr<void>> held(20);
    Random random(1);
    for (int turn = 0; turn < 2000; ++turn) {
      const auto bytes = static_cast<Index>(std::exp2(random.uniform(0, 17))) - 1;
      const auto& block = held[static_cast<int>(random.uniform(0, 20))] = cache.borrow(bytes);
      const Index size = std::ssize(memory.blocks.at(block.get()));
      ASSERT_TRUE(size >= bytes && size <= bytes + std::max<Index>(bytes / 8, 512)) << bytes;
      std::set<void*> lent;
      Index idle = memory.used;
      for (const auto& other : held) {
        if (!other) continue;
        ASSERT_TRUE(lent.insert(other.get()).second);
        idle -= std::ssize(memory.blocks.at(other.get()));
      }
      ASSERT_LE(idle, most_idle);
    }
    EXPECT_LT(memory.obtained, 1500);
  }
  EXPECT_EQ(memory.used, 0);
}

}  // namespace
}  // namespace hotloop::detail
