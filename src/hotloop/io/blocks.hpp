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

namespace hotloop::io {

// A good size for a block. Each file that is read or written holds up to two.
inline constexpr Index block_bytes = Index{16} << 20;

// Calls use(0) to use(count - 1) in order, each after its `load`. Another thread runs load(i + 1) during
// use(i), so two buffers, chosen by i % 2, are enough. Reports progress.
void read_ahead(Index count, const std::function<void(Index)>& load, const std::function<void(Index)>& use);

// Reads ahead through `boxes`. A block keeps the file's memory order, and is valid until `use` returns.
void for_each_block(ArrayFile& file, std::span<const Box> boxes,
                    const std::function<void(const Box&, const Array&)>& use);
// For files that broadcast together: the boxes are of the common shape, and each block broadcasts to its box.
void for_each_block(std::span<ArrayFile> files, std::span<const Box> boxes,
                    const std::function<void(const Box&, std::span<const Array>)>& use);

struct BlockWriterOptions {
  // Of a .npy file. That of the input makes the runs long.
  Order order = Order::c;
  // The header of a CSV file.
  std::vector<std::string> column_names{};
  // From `share` in another process, which then owns the file.
  std::string shared_path{};
};

// Writes an array box by box, as write_array does at once. For .npy, the boxes may come in any order, and
// another thread writes one while the caller computes the next. For CSV, what comes out of order waits in
// memory.
class BlockWriter {
 public:
  BlockWriter(const std::string& path, DType dtype, const Shape& shape,
              const BlockWriterOptions& options = {});
  BlockWriter(BlockWriter&&) noexcept;
  ~BlockWriter();

  // Host memory for the next box. Filling it spares `write` a copy.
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
