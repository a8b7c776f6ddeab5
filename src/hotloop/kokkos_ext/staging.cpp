#include "hotloop/kokkos_ext/staging.hpp"

#include "hotloop/kokkos_ext/device.hpp"

namespace hotloop::detail {
namespace {

constexpr Index slab_bytes = Index{8} << 20;

// A dense array in `block`, or no array if there is no block.
Array array_in(std::shared_ptr<void> block, DType dtype, const Shape& shape, Memory memory) {
  void* const data = block.get();
  if (data == nullptr) return {};
  return {data, dtype, shape, contiguous_strides(shape), memory, std::move(block)};
}

Array pinned_array(DType dtype, const Shape& shape) {
  return array_in(borrow_pinned(shape.product() * size_of(dtype)), dtype, shape, Memory::host);
}

// Each slab travels while the host's threads gather the next.
void upload(const Array& to, const Array& pinned, const Array& from) {
  if (from.rank() == 0) return upload(to.with_new_axis(0), pinned.with_new_axis(0), from.with_new_axis(0));
  const Index rows = from.extent(0);
  const Index slab_rows = std::max<Index>(slab_bytes / (to.bytes() / rows), 1);
  for (Index begin = 0; begin < rows; begin += slab_rows) {
    const auto slab_of = [&](const Array& array) {
      return array.slice(0, begin, std::min(begin + slab_rows, rows));
    };
    const Array slab = slab_of(pinned);
    slab.assign(slab_of(from));
    start_copy(slab_of(to).raw(), Memory::device, slab.raw(), slab.bytes());
  }
}

bool crosses_to_device(const Array& array, Memory memory) {
  return array.memory() == Memory::host && memory == Memory::device && array.size() > 0;
}

}  // namespace

Index& piece_bytes(Memory memory) {
  // On a CPU the copies stay in cache. A GPU wants launches that fill it.
  static Index on_host = Index{8} << 20;
  static Index on_device = Index{64} << 20;
  return memory == Memory::host ? on_host : on_device;
}

struct Staging::Copies {
  struct Output {
    Array destination, stand_in, pinned;
  };

  std::vector<Array> inputs;
  std::vector<Output> outputs;
  bool uploading = false;
  bool downloading = false;

  // After an error or a cancellation, copies may still be using the arrays.
  ~Copies() {
    try {
      if (uploading) await_copies(Memory::device);
      if (downloading) await_copies(Memory::host);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU's error comes again at the next call
    }
  }
};

Staging::Staging() = default;
Staging::Staging(Staging&&) noexcept = default;
Staging& Staging::operator=(Staging&&) noexcept = default;
Staging::~Staging() = default;

Staging::Copies& Staging::copies() {
  if (!copies_) copies_ = std::make_unique<Copies>();
  return *copies_;
}

Array Staging::keep(const Array& array) { return copies().inputs.emplace_back(array); }

Array Staging::input(const Array& array, DType dtype, Memory memory) {
  if (!array || (array.dtype() == dtype && array.memory() == memory)) return array;
  const Array pinned = crosses_to_device(array, memory) ? pinned_array(dtype, array.shape()) : Array();
  Array stand_in =
      keep(pinned ? array_in(allocate_on_device(pinned.bytes(), true), dtype, array.shape(), memory)
                  : Array::empty(dtype, array.shape(), memory));
  if (pinned) {
    copies_->uploading = true;
    upload(stand_in, keep(pinned), array);
  } else {
    stand_in.assign(array);
  }
  return stand_in;
}

Array Staging::output(const Array& array, DType dtype, Memory memory) {
  if (!array || (array.dtype() == dtype && array.memory() == memory)) return array;
  return dense_output(array, dtype, memory);
}

Array Staging::dense_output(const Array& array, DType dtype, Memory memory) {
  copies().outputs.push_back({array, Array::empty(dtype, array.shape(), memory), {}});
  return copies_->outputs.back().stand_in;
}

void Staging::await_inputs() {
  if (!copies_ || !copies_->uploading) return;
  await_copies(Memory::device);
  copies_->uploading = false;
}

void Staging::release_inputs() {
  if (copies_) copies_->inputs.clear();
}

void Staging::send_outputs() {
  if (!copies_) return;
  // The later ones first, as they may write into the stand-ins of the earlier.
  for (auto output = copies_->outputs.rbegin(); output != copies_->outputs.rend(); ++output) {
    auto& [destination, stand_in, pinned] = *output;
    if (crosses_to_device(destination, stand_in.memory()))
      pinned = pinned_array(stand_in.dtype(), stand_in.shape());
    if (pinned) {
      copies_->downloading = true;
      start_copy(pinned.raw(), Memory::host, stand_in.raw(), stand_in.bytes());
    } else {
      destination.assign(stand_in);
    }
  }
}

void Staging::await_outputs() {
  if (!copies_ || !copies_->downloading) return;
  await_copies(Memory::host);
  copies_->downloading = false;
  for (const auto& output : copies_->outputs) {
    if (output.pinned) output.destination.assign(output.pinned);
  }
}

}  // namespace hotloop::detail
