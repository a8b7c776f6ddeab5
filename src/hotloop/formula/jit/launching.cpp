// Runs the passes of a loop on the GPU, or else leaves everything as it was.
#include <algorithm>

#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {
namespace {

constexpr double threads_to_fill_a_gpu = 1 << 15;
constexpr double launches_in_a_long_pass = 8;
constexpr double threads_to_outrun_a_core = 32;  // in units of GpuCosts::slowdown
constexpr double gain_within_the_gpu = 100;      // of a copy there, beside one between the memories
// The host puts the results of the threads together, so each must have some work.
constexpr double nanoseconds_for_a_partial = 256;
constexpr double fewest_partials = 1 << 10;
constexpr double most_partials = 1 << 17;

Mirror* mirror_of(Word array) { return array == 0 ? nullptr : block_at(array).mirror.get(); }

/// How many more bytes must move for the host to use an array than for the GPU.
Word spared_by_gpu(const Block& array) {
  const Mirror* const mirror = array.mirror.get();
  if (mirror == nullptr) return array.content == Block::Content::written ? -array.size : 0;
  return !mirror->is_on_host ? mirror->bytes : mirror->is_on_gpu ? 0 : -mirror->bytes;
}

/// Whether a launch that fails would destroy the only copy of elements that can still be seen.
bool needs_backup(const Manifest& manifest, const GpuLoop& loop, std::span<const Word> arrays,
                  std::size_t i) {
  const Mirror* const mirror = mirror_of(arrays[i]);
  if (!loop.may_fail || !loop.arrays[i].is_written || mirror == nullptr || mirror->is_on_host) return false;
  for (std::size_t other = 0; other < arrays.size(); ++other) {
    if (loop.arrays[other].is_read && mirror_of(arrays[other]) == mirror) return true;
  }
  return block_at(arrays[i]).owner || manifest.outlives_faults;
}

/// What it takes to undo the writes to one array.
struct Undo {
  Mirror* mirror;
  bool was_on_host;
  Array elements{};
  Array backup{};

  void apply() const {
    if (backup) elements.assign(backup);
    mirror->is_on_host = was_on_host;
    mirror->is_on_gpu = !was_on_host;
  }
};

}  // namespace

bool Run::prefers_inner_launches(double nanoseconds, Word items) const {
  const GpuCosts& costs = session_.gpu->costs;
  return nanoseconds > launches_in_a_long_pass * costs.launch &&
         static_cast<double>(items) <= threads_to_outrun_a_core * costs.slowdown;
}

bool Run::launch_with(Word number, Word items, double work, Word* given) {
  Gpu& gpu = *session_.gpu;
  const GpuLoop& loop = session_.manifest.gpu_loops[number];
  const std::span arrays(given, loop.arrays.size());
  const Memory memory = gpu.executor.memory();
  const double most = std::clamp(work / nanoseconds_for_a_partial, fewest_partials, most_partials);
  const Word threads =
      loop.partials > 0 && most < static_cast<double>(items) ? static_cast<Word>(most) : items;

  double gain = work - gpu.costs.launch -
                work * gpu.costs.slowdown / std::min(static_cast<double>(threads), threads_to_fill_a_gpu);
  Word spared = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] != 0) spared += spared_by_gpu(block_at(arrays[i]));
    if (needs_backup(session_.manifest, loop, arrays, i))
      gain -= static_cast<double>(block_at(arrays[i]).size) * gpu.costs.byte / gain_within_the_gpu;
  }
  if (is_stopped() || !gpu.takes(gain, static_cast<double>(spared))) return false;

  std::vector<Undo> undos;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] == 0) continue;
    Block& array = block_at(arrays[i]);
    Mirror& mirror = gpu.to_gpu(array);
    if (!loop.arrays[i].is_written) continue;
    Undo& undo = undos.emplace_back(Undo{&mirror, mirror.is_on_host});
    if (!needs_backup(session_.manifest, loop, arrays, i)) continue;
    undo.elements = {
        memory_at<void>(word_of(array.data) + mirror.shift()), DType::uint8, {array.size}, {1}, memory};
    undo.backup = undo.elements.copy();
  }
  for (Word& array : arrays) array = array == 0 ? 0 : mirror_of(array)->shift();

  const Word flags = std::ssize(session_.status);
  partials_.resize(flags + threads * loop.partials);
  const Word bytes = std::ssize(partials_) * Word{sizeof(Word)};
  const std::shared_ptr<void> results = allocate(bytes, memory);
  auto* const status = static_cast<Word*>(results.get());
  zero_bytes(status, memory, flags * Word{sizeof(Word)});
  for (const Undo& undo : undos) undo.mirror->is_on_host = false;
  gpu.entry(number, {gpu.executor, items, threads, work / static_cast<double>(threads), given, status,
                     status + flags});
  copy_bytes(partials_.data(), Memory::host, status, memory, bytes);
  if (partials_[0] != 0) {
    std::ranges::for_each(undos, &Undo::apply);
    return false;
  }
  for (Word flag = 1; flag < flags; ++flag) session_.status[flag] |= partials_[flag];
  partials_.erase(partials_.begin(), partials_.begin() + flags);
  chunks_ = threads;
  ++gpu.launches;
  return true;
}

}  // namespace hotloop::formula::jit
