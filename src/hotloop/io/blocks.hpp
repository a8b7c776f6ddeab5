// Working through files that are larger than memory:
//
//     ArrayFile input(path);
//     BlockWriter output(result_path, input.dtype(), input.shape(), {.order = input.order()});
//     const auto boxes = cut_into_boxes(Box::whole(input.shape()), block_bytes / 8, input.order());
//     for_each_block(input, boxes, [&](const Box& box, const Array& block) {
//       const Array result = output.buffer(box);
//       compute(block, result);
//       output.write(box, result);
//     });
//     output.commit();
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hotloop/io/array_file.hpp"
#include "hotloop/kokkos_ext/runtime.hpp"

namespace hotloop::io {

// A good size for a block: the last-level cache holds it, and its launches cost little beside it.
inline constexpr Index block_bytes = Index{8} << 20;
// The same for a block that one thread reads, computes and writes.
inline constexpr Index thread_block_bytes = Index{1} << 20;

struct PipelineStep {
  Index index;
  int buffer;       // 0 or 1: the one that the step before is not using
  Threads threads;  // one, if it is loaded while the step before is used
};

// Calls `load` and then `use` for `count` steps in order, and reports progress. Another thread loads each
// step while the one before is used. Loads that `are_copies` of cached data are quicker on all threads just
// before their use, since the data then stays in the cores' caches; so those overlap only once the disk is
// reached.
void read_ahead(Index count, bool are_copies, const std::function<void(const PipelineStep&)>& load,
                const std::function<void(const PipelineStep&)>& use);

// Reads ahead through `boxes`. A block keeps the file's memory order, and is valid until `use` returns.
void for_each_block(ArrayFile& file, std::span<const Box> boxes,
                    const std::function<void(const Box&, const Array&)>& use);
// The same for several files at once. `part_of` gives the part of each file that a box needs.
using PartOfFile = std::function<Box(const ArrayFile&, const Box&)>;
using UseBlocks = std::function<void(const Box&, std::span<const Array>)>;
void for_each_block(std::span<ArrayFile> files, std::span<const Box> boxes, const PartOfFile& part_of,
                    const UseBlocks& use);
// The same with each of the host's threads reading and using blocks of its own, so that some compute while
// others wait for a file. No file may be a pipe. The error that is thrown is that of the first box to fail.
void for_each_block_by_threads(std::span<ArrayFile> files, std::span<const Box> boxes,
                               const PartOfFile& part_of, const UseBlocks& use);

struct BlockWriterOptions {
  // The memory order of a .npy file. With the same order as the input, long runs are written at once.
  Order order = Order::c;
  // The header of a CSV file.
  std::vector<std::string> column_names{};
  // Whether another thread writes a block of a .npy file while the caller computes the next. That pays only
  // if the caller leaves a core free.
  bool in_background = has_device();
  // What `share` gave another process, if this one only adds boxes to that one's file.
  std::string shared_path{};
};

// Writes an array box by box, as write_array does at once. For .npy, the boxes may come in any order. For
// CSV, what comes out of order waits in memory.
class BlockWriter {
 public:
  BlockWriter(const std::string& path, DType dtype, const Shape& shape,
              const BlockWriterOptions& options = {});
  BlockWriter(BlockWriter&&) noexcept;
  ~BlockWriter();

  // Whether several threads may call `buffer` and `write` at once.
  [[nodiscard]] bool takes_threads() const;
  // Host memory for this thread's next box. Filling it spares `write` a copy.
  Array buffer(const Box& box);
  // Takes a block of any type, strides and memory, which the caller may reuse on return.
  void write(const Box& box, const Array& block);

  // Lets other processes write boxes of a .npy file. Call it before writing; they commit before this one
  // does.
  const std::string& share();
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hotloop::io
