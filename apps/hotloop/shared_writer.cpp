#include "shared_writer.hpp"

#include "hotloop/core/text.hpp"

namespace hotloop::app {

std::vector<io::Box> share_of(const std::vector<io::Box>& boxes) {
  const mpi::Range share = mpi::share_of(std::ssize(boxes));
  return {boxes.begin() + share.begin, boxes.begin() + share.end};
}

void GatheredBlocks::add(const io::Box& box, const Array& block) {
  const std::size_t start = elements_.size();
  elements_.resize(start + static_cast<std::size_t>(box.size() * size_of(dtype_)));
  Array(elements_.data() + start, dtype_, box.extents, contiguous_strides(box.extents)).assign(block);
  boxes_.push_back(box);
}

void GatheredBlocks::gather(const std::function<void(const io::Box&, const Array&)>& use) const {
  mpi::Bytes elements = mpi::gather<std::byte>(elements_);
  std::byte* next = elements.data();
  for (const io::Box& box : mpi::gather<io::Box>(boxes_)) {
    use(box, Array(next, dtype_, box.extents, contiguous_strides(box.extents)));
    next += box.size() * size_of(dtype_);
  }
}

Array GatheredBlocks::joined(const io::Box& region) const {
  Array whole = mpi::is_root() ? Array::empty(dtype_, region.extents) : Array();
  gather([&](io::Box box, const Array& block) {
    for (int axis = 0; axis < box.start.size(); ++axis) box.start[axis] -= region.start[axis];
    box.of(whole).assign(block);
  });
  return whole;
}

SharedWriter::SharedWriter(const std::string& path, DType dtype, const Shape& shape,
                           io::BlockWriterOptions options)
    : held_(dtype) {
  if (mpi::is_root()) writer_.emplace(path, dtype, shape, options);
  if (mpi::size() == 1 || !io::has_extension(path, ".npy")) return;
  const std::string own_path = writer_ ? writer_->share() : "";
  const std::vector<char> shared_path = mpi::all_gather(std::span(own_path));
  options.shared_path.assign(shared_path.begin(), shared_path.end());
  if (!writer_) writer_.emplace(path, dtype, shape, options);
}

Array SharedWriter::buffer(const io::Box& box) {
  return writer_ ? writer_->buffer(box) : Array::empty(held_.dtype(), box.extents);
}

void SharedWriter::write(const io::Box& box, const Array& block) {
  writer_ ? writer_->write(box, block) : held_.add(box, block);
}

void SharedWriter::commit() {
  if (writer_ && !mpi::is_root()) writer_->commit();
  // This is also where the root learns that every rank has succeeded.
  held_.gather([&](const io::Box& box, const Array& block) { write(box, block); });
  if (writer_ && mpi::is_root()) writer_->commit();
}

}  // namespace hotloop::app
