#include "hotloop/array/detail/pieces.hpp"

namespace hotloop::detail {
namespace {

Index copied_bytes(Memory memory, std::initializer_list<Arguments> lists) {
  Index bytes = 0;
  for (const auto& [arrays, dtypes] : lists) {
    for (std::size_t i = 0; i < std::min(arrays.size(), dtypes.size()); ++i) {
      if (arrays[i].memory() != memory || arrays[i].dtype() != dtypes[i])
        bytes += arrays[i].size() * size_of(dtypes[i]);
    }
  }
  return bytes;
}

// Whether writing one piece could change what a later one reads.
bool crosses_pieces(const Array& output, std::initializer_list<Arguments> inputs) {
  for (const Arguments& list : inputs) {
    for (const Array& input : list.arrays) {
      if (input.may_overlap(output) && !coincide(input, output)) return true;
    }
  }
  return false;
}

}  // namespace

Piece::Piece(Memory memory, const Shape& shape, Index begin, std::initializer_list<Arguments> inputs,
             std::initializer_list<Arguments> outputs, int step_axis, const Shape& grain)
    : whole_(shape), step_axis_(step_axis), begin_(begin) {
  const Index pieces =
      divide_up(copied_bytes(memory, inputs) + copied_bytes(memory, outputs), piece_bytes(memory));
  if (pieces <= 1 || shape.product() == 0) return;
  for (const Arguments& list : outputs) {
    for (const Array& output : list.arrays) {
      if (crosses_pieces(output, inputs)) return;
    }
  }
  // The first axis that is long enough, or else the longest.
  Index longest = 1;
  for (int axis = 0; axis < shape.size() && longest < pieces; ++axis) {
    const Index unit = grain.empty() ? 1 : grain[axis];
    if (axis == step_axis || divide_up(shape[axis], unit) <= longest) continue;
    axis_ = axis;
    longest = divide_up(shape[axis], unit);
    end_ = std::min(begin + std::max<Index>(longest / pieces, 1) * unit, shape[axis]);
  }
}

Arrays Piece::of(std::span<const Array> arrays, bool stepped) const {
  Arrays parts(arrays.begin(), arrays.end());
  if (is_whole()) return parts;
  const int later_axes = whole_.size() - 1 - axis_ - (!stepped && step_axis_ > axis_ ? 1 : 0);
  for (Array& part : parts) {
    const int axis = part.rank() - 1 - later_axes;
    if (axis >= 0 && part.extent(axis) > 1) part = part.slice(axis, begin_, end_);
  }
  return parts;
}

Shape Piece::shape() const {
  Shape shape = whole_;
  if (!is_whole()) shape[axis_] = end_ - begin_;
  return shape;
}

Shape Piece::origin() const {
  Shape origin = whole_;
  for (int axis = 0; axis < origin.size(); ++axis) origin[axis] = axis == axis_ ? begin_ : 0;
  return origin;
}

void Piece::place(Plan& plan, const AxisOrder& order) const {
  const Shape strides = contiguous_strides(whole_);
  plan.order = make_operand(plan.table, order, strides);
  plan.table.first_index = is_whole() ? 0 : begin_ * strides[axis_];
  plan.next_piece = next();
}

}  // namespace hotloop::detail
