#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "hotloop/core/index.hpp"

namespace hotloop::detail {

// Keeps returned blocks for the next request of about their size. It is for memory that takes longer to get
// and give back than to use, as page-locked memory does. It must outlive the blocks that it lends.
class BlockCache {
 public:
  struct Source {
    std::function<void*(Index bytes)> obtain;  // null if there is no room
    std::function<void(void* block, Index bytes)> release;
  };

  BlockCache(Source source, Index most_idle_bytes);
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { release_idle(); }

  // Null if there is no room even with the idle blocks released.
  std::shared_ptr<void> borrow(Index bytes);
  void release_idle() { trim_to(0); }

 private:
  struct Block {
    void* data;
    Index bytes;
  };

  void* take_idle(Index bytes);
  void give_back(Block block);
  void trim_to(Index bytes);

  Source source_;
  Index most_idle_bytes_;
  std::mutex mutex_;
  std::vector<Block> idle_;  // the longest idle first
  Index idle_bytes_ = 0;
};

}  // namespace hotloop::detail
