#include "hotloop/io/blocks.hpp"

#include <array>
#include <future>

#include "hotloop/core/progress.hpp"
#include "hotloop/io/csv_writer.hpp"
#include "hotloop/io/text.hpp"

namespace hotloop::io {

void read_ahead(Index count, const std::function<void(Index)>& load, const std::function<void(Index)>& use) {
  Task task("blocks", count);
  if (count > 0) load(0);
  for (Index index = 0; index < count; ++index) {
    std::future<void> next;  // Its destructor waits, should `use` throw.
    if (index + 1 < count) next = std::async(std::launch::async, load, index + 1);
    use(index);
    if (next.valid()) next.get();
    task.advance();
  }
}

void for_each_block(std::span<ArrayFile> files, std::span<const Box> boxes,
                    const std::function<void(const Box&, std::span<const Array>)>& use) {
  std::array<std::vector<Array>, 2> storage;
  storage.fill(std::vector<Array>(files.size()));
  std::array<std::vector<Array>, 2> blocks = storage;
  const auto load = [&](Index index) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      blocks[index % 2][i] =
          files[i].prepare(boxes[index].before_broadcast(files[i].shape()), storage[index % 2][i]);
    }
  };
  read_ahead(std::ssize(boxes), load, [&](Index index) {
    std::vector<Array>& own = blocks[index % 2];
    for (std::size_t i = 0; i < files.size(); ++i) {
      own[i] = files[i].finish(boxes[index].before_broadcast(files[i].shape()), own[i]);
    }
    use(boxes[index], own);
  });
}

void for_each_block(ArrayFile& file, std::span<const Box> boxes,
                    const std::function<void(const Box&, const Array&)>& use) {
  for_each_block(std::span(&file, 1), boxes,
                 [&](const Box& box, std::span<const Array> blocks) { use(box, blocks[0]); });
}

struct BlockWriter::State {
  void finish_writing() {
    if (writing.valid()) writing.get();
  }

  void write_binary(const Box& box, const Array& block) {
    finish_writing();
    writing = std::async(std::launch::async, [this, box, block] {
      const auto* next = static_cast<const std::byte*>(block.raw());
      for_each_run(shape, order, box, [&](Index first, Index count) {
        const auto bytes = static_cast<std::size_t>(count * size_of(dtype));
        file->write_at(data_offset + first * size_of(dtype), {next, bytes});
        next += bytes;
      });
    });
    turn = 1 - turn;
  }

  void write_text(const Box& box, const Array& block) {
    if (box.size() == 0) return;
    const bool next_rows = shape.empty() || (box.start[0] == rows_written &&
                                             box.size() / box.extents[0] == shape.product() / shape[0]);
    if (next_rows && !waiting) {
      CsvWriter(*file).rows(block);
      rows_written += shape.empty() ? 1 : box.extents[0];
      return;
    }
    if (!waiting) waiting = Array::empty(dtype, shape);
    box.of(waiting).assign(block);
  }

  std::unique_ptr<OutputFile> file;
  DType dtype{};
  Shape shape;
  Order order{};
  bool binary = false;
  bool shared = false;
  std::string header;  // Unwritten until it is known whether others will write too.
  Index data_offset = 0;
  Index elements_written = 0;
  Index rows_written = 0;
  Array waiting;
  std::array<Array, 2> storage;
  int turn = 0;
  std::future<void> writing;  // Last, so that it ends before what it uses.
};

BlockWriter::BlockWriter(const std::string& path, DType dtype, const Shape& shape,
                         const BlockWriterOptions& options)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.shared = !options.shared_path.empty();
  state.file = state.shared ? std::make_unique<OutputFile>(path, OutputFile::Shared{options.shared_path})
                            : std::make_unique<OutputFile>(path);
  state.dtype = dtype;
  state.shape = shape;
  state.binary = has_extension(path, ".npy");
  state.order = state.binary ? options.order : Order::c;
  if (state.binary) {
    state.header = npy_header_text(dtype, shape, options.order);
    state.data_offset = std::ssize(state.header);
    if (state.shared) state.header.clear();
  } else if (CsvWriter csv(*state.file); !options.column_names.empty()) {
    csv.header(options.column_names);
  }
}

BlockWriter::BlockWriter(BlockWriter&&) noexcept = default;
BlockWriter::~BlockWriter() = default;

Array BlockWriter::buffer(const Box& box) {
  Array& storage = state_->storage[state_->turn];
  if (!storage || storage.size() < box.size()) storage = Array::empty(state_->dtype, {box.size()});
  return arrange(storage, box.extents, state_->order);
}

void BlockWriter::write(const Box& box, const Array& block) {
  State& state = *state_;
  const Array own = buffer(box);
  if (own.raw() != block.raw() || own.strides() != block.strides()) own.assign(block);
  if (!state.header.empty()) state.file->write(std::exchange(state.header, {}));
  state.binary ? state.write_binary(box, own) : state.write_text(box, own);
  state.elements_written += box.size();
}

const std::string& BlockWriter::share() {
  require(state_->binary, "several processes can write only a .npy file, not ", state_->file->name());
  state_->shared = true;
  return state_->file->temporary_path();
}

void BlockWriter::commit() {
  State& state = *state_;
  state.finish_writing();
  require(state.shared || state.elements_written == state.shape.product(), state.file->name(), " got ",
          state.elements_written, " elements, expected those of shape ", state.shape);
  state.file->write(state.header);
  if (state.waiting) CsvWriter(*state.file).rows(state.waiting.slice(0, state.rows_written, state.shape[0]));
  state.file->commit();
}

}  // namespace hotloop::io
