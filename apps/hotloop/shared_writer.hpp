#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hotloop/io/blocks.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::app {

// The boxes that fall to this rank: all of them without MPI.
std::vector<io::Box> share_of(const std::vector<io::Box>& boxes);

// Blocks that the ranks have computed, on their way to the root.
class GatheredBlocks {
 public:
  explicit GatheredBlocks(DType dtype) : dtype_(dtype) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  void add(const io::Box& box, const Array& block);
  // All ranks call this. On the root, `use` gets every block in rank order.
  void gather(const std::function<void(const io::Box&, const Array&)>& use) const;
  // The same, to give the root the array that the blocks fill. The others get none.
  [[nodiscard]] Array joined(const io::Box& region) const;

 private:
  DType dtype_;
  std::vector<io::Box> boxes_;
  mpi::Bytes elements_;
};

// A BlockWriter for all ranks together, each of which makes it, writes its own boxes and commits it.
// Ranks write a .npy file in place, so they must share its folder. CSV goes through the root's memory.
class SharedWriter {
 public:
  SharedWriter(const std::string& path, DType dtype, const Shape& shape, io::BlockWriterOptions options = {});

  [[nodiscard]] bool takes_threads() const { return writer_ && writer_->takes_threads(); }
  Array buffer(const io::Box& box);
  void write(const io::Box& box, const Array& block);
  void commit();

 private:
  std::optional<io::BlockWriter> writer_;
  GatheredBlocks held_;
};

}  // namespace hotloop::app
