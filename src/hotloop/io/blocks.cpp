#include "hotloop/io/blocks.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <future>
#include <thread>

#include "hotloop/core/per_thread.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/csv_writer.hpp"

namespace hotloop::io {

namespace {

// Tells afterwards whether a load reached the disk. Asking beforehand would start a read and disturb
// readahead.
long sectors_fetched() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_inblock;
}

// The blocks of several files for one box.
class BlockSet {
 public:
  void read(std::span<ArrayFile> files, const Box& box, const PartOfFile& part_of, Threads threads) {
    storage_.resize(files.size());
    blocks_.resize(files.size());
    for (std::size_t i = 0; i < files.size(); ++i)
      blocks_[i] = files[i].read(part_of(files[i], box), storage_[i], threads);
  }
  [[nodiscard]] std::span<const Array> blocks() const { return blocks_; }

 private:
  std::vector<Array> storage_;
  std::vector<Array> blocks_;
};

// Does one job at a time. A new thread for each block would be too short-lived for some schedulers to give it
// a core of its own.
class BackgroundThread {
 public:
  BackgroundThread() = default;
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  // Waits for the job that has begun.
  ~BackgroundThread() {
    if (!thread_.joinable()) return;
    hand_over({});
    thread_.join();
  }

  // The job before must have ended.
  std::future<void> start(std::function<void()> body) {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
    Job job(std::move(body));
    std::future<void> done = job.get_future();
    hand_over(std::move(job));
    return done;
  }

 private:
  using Job = std::packaged_task<void()>;  // An empty one ends the thread.

  void hand_over(Job job) {
    const std::lock_guard lock(mutex_);
    next_ = std::move(job);
    has_next_.notify_one();
  }

  Job take() {
    std::unique_lock lock(mutex_);
    has_next_.wait(lock, [this] { return next_.has_value(); });
    return std::exchange(next_, std::nullopt).value_or(Job());
  }

  void serve() {
    for (Job job = take(); job.valid(); job = take()) job();
  }

  std::mutex mutex_;
  std::condition_variable has_next_;
  std::optional<Job> next_;
  std::thread thread_;
};

}  // namespace

void read_ahead(Index count, bool are_copies, const std::function<void(const PipelineStep&)>& load,
                const std::function<void(const PipelineStep&)>& use) {
  Task task("blocks", count);
  BackgroundThread reader;
  long fetched = sectors_fetched();
  for (PipelineStep step{0, 0, Threads::all}; step.index < count;) {
    if (step.threads == Threads::all) {
      const ProgressScope no_progress(nullptr);
      load(step);
    }
    const long before = std::exchange(fetched, sectors_fetched());
    // A GPU leaves the cores idle, so there even a copy from the cache is best made while it computes.
    const bool ahead = step.index + 1 < count && (!are_copies || fetched > before || has_device());
    const PipelineStep next{step.index + 1, ahead ? 1 - step.buffer : step.buffer,
                            ahead ? Threads::one : Threads::all};
    std::future<void> loading;
    if (ahead) loading = reader.start([&load, next] { load(next); });
    use(step);
    if (ahead) loading.get();
    task.advance();
    step = next;
  }
}

void for_each_block(std::span<ArrayFile> files, std::span<const Box> boxes, const PartOfFile& part_of,
                    const UseBlocks& use) {
  std::array<BlockSet, 2> sets;
  read_ahead(
      std::ssize(boxes), std::ranges::none_of(files, &ArrayFile::is_pipe),
      [&](const PipelineStep& step) {
        sets[step.buffer].read(files, boxes[step.index], part_of, step.threads);
      },
      [&](const PipelineStep& step) { use(boxes[step.index], sets[step.buffer].blocks()); });
}

void for_each_block_by_threads(std::span<ArrayFile> files, std::span<const Box> boxes,
                               const PartOfFile& part_of, const UseBlocks& use) {
  detail::PerThread<BlockSet> sets;
  std::mutex mutex;
  std::map<std::size_t, std::exception_ptr> failures;
  // Boxes are taken in the order of the file, which suits a disk, and none after a failure.
  std::atomic<std::size_t> next = 0;
  const auto take_next = [&](Index /*task*/) {
    const std::size_t index = next++;
    if (index >= boxes.size()) return;
    try {
      BlockSet& set = sets.own();
      set.read(files, boxes[index], part_of, Threads::one);
      use(boxes[index], set.blocks());
    } catch (...) {
      next = boxes.size();
      const std::lock_guard lock(mutex);
      failures[index] = std::current_exception();
    }
  };
  take_next(0);  // Alone, in case it has something to compile.
  parallel_tasks("hotloop::io::blocks", std::ssize(boxes) - 1, take_next);
  if (!failures.empty()) std::rethrow_exception(failures.begin()->second);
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
    const std::lock_guard lock(header_mutex);
    if (header.empty()) return;
    file->reserve(data_offset + shape.product() * size_of(dtype));
    file->write_at(0, std::as_bytes(std::span(header)));
    header.clear();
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
    side = 1 - side;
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
  std::mutex header_mutex;
  Index data_offset = 0;
  std::atomic<Index> elements_written = 0;
  Index rows_written = 0;
  Array waiting;
  detail::PerThread<std::array<Array, 2>> storage;
  int side = 0;               // which of the two buffers the caller may fill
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

bool BlockWriter::takes_threads() const {
  return state_->binary && !state_->in_background && !state_->file->is_stream();
}

Array BlockWriter::buffer(const Box& box) {
  Array& storage = state_->storage.own()[state_->side];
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
          state.elements_written.load(), " elements, expected those of shape ", state.shape);
  state.write_header();
  if (state.waiting) CsvWriter(*state.file).rows(state.waiting.slice(0, state.rows_written, state.shape[0]));
  state.file->commit();
}

}  // namespace hotloop::io
