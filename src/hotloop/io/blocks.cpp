#include "hotloop/io/blocks.hpp"

#include <algorithm>
#include <array>
#include <future>

#include "hotloop/core/progress.hpp"
#include "hotloop/io/csv_writer.hpp"
#include "hotloop/io/text.hpp"

namespace hotloop::io {

void read_ahead(Index count, const std::function<bool(Index)>& is_cached,
                const std::function<void(const Turn&)>& load, const std::function<void(const Turn&)>& use) {
  Task task("blocks", count);
  for (Turn turn{0, 0, Threads::all}; turn.index < count;) {
    if (turn.threads == Threads::all) {
      const ProgressScope part_of_the_turn(nullptr);
      load(turn);
    }
    // A GPU leaves the cores idle, so there even a copy from the cache is best made while it computes.
    const bool ahead = turn.index + 1 < count && (has_device() || !is_cached(turn.index + 1));
    const Turn next{turn.index + 1, ahead ? 1 - turn.buffer : turn.buffer,
                    ahead ? Threads::one : Threads::all};
    std::future<void> loading;  // Its destructor waits, should `use` throw.
    if (ahead) loading = std::async(std::launch::async, load, next);
    use(turn);
    if (ahead) loading.get();
    task.advance();
    turn = next;
  }
}

void for_each_block(std::span<ArrayFile> files, std::span<const Box> boxes,
                    const std::function<Box(const ArrayFile&, const Box&)>& part_of,
                    const std::function<void(const Box&, std::span<const Array>)>& use) {
  std::array<std::vector<Array>, 2> storage;
  storage.fill(std::vector<Array>(files.size()));
  std::array<std::vector<Array>, 2> blocks = storage;
  const auto is_cached = [&](Index index) {
    return std::ranges::all_of(
        files, [&](const ArrayFile& file) { return file.is_cached(part_of(file, boxes[index])); });
  };
  const auto load = [&](const Turn& turn) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      blocks[turn.buffer][i] =
          files[i].read(part_of(files[i], boxes[turn.index]), storage[turn.buffer][i], turn.threads);
    }
  };
  read_ahead(std::ssize(boxes), is_cached, load,
             [&](const Turn& turn) { use(boxes[turn.index], blocks[turn.buffer]); });
}

void for_each_block(ArrayFile& file, std::span<const Box> boxes,
                    const std::function<void(const Box&, const Array&)>& use) {
  for_each_block(
      std::span(&file, 1), boxes, [](const ArrayFile& /*file*/, const Box& box) { return box; },
      [&](const Box& box, std::span<const Array> blocks) { use(box, blocks[0]); });
}

struct BlockWriter::State {
  void finish_writing() {
    if (writing.valid()) writing.get();
  }

  void write_header() {
    if (header.empty()) return;
    file->reserve(data_offset + shape.product() * size_of(dtype));
    file->write(std::exchange(header, {}));
  }

  void write_binary(const Box& box, const Array& block) {
    const auto write_runs = [this, box, block] {
      const auto* next = static_cast<const std::byte*>(block.raw());
      for_each_run(shape, order, box, [&](Index first, Index count) {
        const auto bytes = static_cast<std::size_t>(count * size_of(dtype));
        file->write_at(data_offset + first * size_of(dtype), {next, bytes});
        next += bytes;
      });
    };
    if (!in_background) return write_runs();
    finish_writing();
    writing = std::async(std::launch::async, write_runs);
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
  bool in_background = false;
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
  state.in_background = options.in_background;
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
  make_room(storage, state_->dtype, box.size());
  return arrange(storage, box.extents, state_->order);
}

void BlockWriter::write(const Box& box, const Array& block) {
  State& state = *state_;
  const Array own = buffer(box);
  if (own.raw() != block.raw() || own.strides() != block.strides()) own.assign(block);
  state.write_header();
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
  state.write_header();
  if (state.waiting) CsvWriter(*state.file).rows(state.waiting.slice(0, state.rows_written, state.shape[0]));
  state.file->commit();
}

}  // namespace hotloop::io
