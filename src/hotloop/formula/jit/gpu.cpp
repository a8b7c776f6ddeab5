// Moves arrays between the two memories.
#include "hotloop/formula/jit/gpu.hpp"

#include <algorithm>
#include <numeric>

#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {
namespace {

using Home = Mirror::Home;

std::pair<Word, Word> addresses_of(const Array& array) {
  const auto [first, last] = array.offset_range();
  return {word_of(array.raw()) + first * size_of(array.dtype()),
          word_of(array.raw()) + last * size_of(array.dtype())};
}

/// Returns an address that is aligned as `model` is.
Word make_room(Mirror& mirror, Memory memory, Word model) {
  const Word skipped = model % Word{sizeof(Word)};
  mirror.room = allocate(skipped + mirror.bytes, memory);
  return word_of(mirror.room.get()) + skipped;
}

/// Bools go as bytes, which no copy changes.
Array shifted(const Array& array, Word shift, Memory memory) {
  return {memory_at<void>(word_of(array.raw()) + shift),
          array.dtype() == DType::boolean ? DType::uint8 : array.dtype(), array.shape(), array.strides(),
          memory};
}

void copy_across(const Mirror& mirror, Home towards, Memory of_gpu) {
  const bool is_upload = towards == Home::gpu;
  const Memory to = is_upload ? of_gpu : Memory::host;
  const Memory from = is_upload ? Memory::host : of_gpu;
  const Word target = is_upload ? mirror.gpu : mirror.host;
  const Word source = is_upload ? mirror.host : mirror.gpu;
  if (towards != mirror.home)
    return copy_bytes(memory_at<void>(target), to, memory_at<void>(source), from, mirror.bytes);
  for (const Array& array : mirror.writable)
    shifted(array, 0, to).assign(shifted(array, source - target, from));
}

}  // namespace

std::vector<std::shared_ptr<Mirror>> Gpu::borrow(const Arrays& arrays, Home home) {
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return addresses_of(arrays[i]); });
  std::vector<std::shared_ptr<Mirror>> mirrors(arrays.size());
  const bool is_on_gpu = home == Home::gpu;
  for (auto next = order.begin(); next != order.end();) {
    const auto mirror = borrowed_.emplace_back(
        std::make_shared<Mirror>(Mirror{.is_on_host = !is_on_gpu, .is_on_gpu = is_on_gpu, .home = home}));
    auto [low, high] = addresses_of(arrays[*next]);
    do {
      high = std::max(high, addresses_of(arrays[*next]).second);
      if (arrays[*next].writable()) mirror->writable.push_back(arrays[*next]);
      mirrors[*next++] = mirror;
    } while (next != order.end() && addresses_of(arrays[*next]).first < high);
    mirror->bytes = high - low;
    mirror->gpu = is_on_gpu ? low : 0;
    // The host's pages cost nothing until they are used.
    mirror->host = is_on_gpu ? make_room(*mirror, Memory::host, low) : low;
  }
  return mirrors;
}

void Gpu::give_back() {
  for (const auto& mirror : borrowed_) {
    bool& is_home = mirror->home == Home::gpu ? mirror->is_on_gpu : mirror->is_on_host;
    if (!is_home) copy_across(*mirror, mirror->home, executor.memory());
    is_home = true;
  }
  executor.fence();
}

void Gpu::to_host(Mirror& mirror) const {
  if (!mirror.is_on_host) copy_across(mirror, Home::host, executor.memory());
  mirror.is_on_host = true;
}

void Gpu::to_host(Block& array, bool is_written) const {
  if (is_written) array.content = Block::Content::written;
  if (!array.mirror) return;
  to_host(*array.mirror);
  if (is_written) array.mirror->is_on_gpu = false;
}

Mirror& Gpu::to_gpu(Block& array) const {
  const auto content = array.mirror ? Block::Content::written : array.content;
  if (!array.mirror)
    array.mirror = std::make_shared<Mirror>(Mirror{.host = word_of(array.data), .bytes = array.size});
  Mirror& mirror = *array.mirror;
  if (mirror.is_on_gpu) return mirror;
  if (mirror.home != Home::gpu && !mirror.room)
    mirror.gpu = make_room(mirror, executor.memory(), mirror.host);
  if (content == Block::Content::zeros)
    zero_bytes(memory_at<void>(mirror.gpu), executor.memory(), mirror.bytes);
  if (content == Block::Content::written) copy_across(mirror, Home::gpu, executor.memory());
  mirror.is_on_gpu = true;
  return mirror;
}

bool Gpu::takes(double gain, double spared) {
  const double saving = spared * costs.byte;
  const bool is_taken = gain + forgone_ + saving > 0;
  if (is_taken != (gain > 0)) {
    forgone_ += gain;
  } else if (is_taken) {
    forgone_ = 0;
  } else if (saving > 0) {
    forgone_ = std::min(0.0, forgone_ + saving);
  }
  return is_taken;
}

void Run::to_host(Word array, bool is_written) const {
  if (array != 0) session_.gpu->to_host(block_at(array), is_written);
}

void Run::all_to_host() const {
  for (const Block* block : blocks_) {
    if (block->mirror) session_.gpu->to_host(*block->mirror);
  }
}

void Run::fetch(Mirror& mirror, Word address, Word bytes) const {
  Gpu& gpu = *session_.gpu;
  if (!gpu.takes(-gpu.costs.launch / 2, static_cast<double>(mirror.bytes))) return gpu.to_host(mirror);
  copy_bytes(memory_at<void>(address), Memory::host, memory_at<void>(address + mirror.shift()),
             gpu.executor.memory(), bytes);
}

void Run::send(Block& array, Word address, Word bytes) const {
  Gpu& gpu = *session_.gpu;
  copy_bytes(memory_at<void>(address + array.mirror->shift()), gpu.executor.memory(),
             memory_at<void>(address), Memory::host, bytes);
  if (!gpu.takes(-gpu.costs.launch / 2, static_cast<double>(array.mirror->bytes))) gpu.to_host(array, true);
}

}  // namespace hotloop::formula::jit
