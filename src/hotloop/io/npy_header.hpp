#pragma once

#include <string>

#include "hotloop/core/box.hpp"
#include "hotloop/core/input_file.hpp"

namespace hotloop::io {

inline constexpr Index max_npy_header_bytes = Index{1} << 16;

struct NpyHeader {
  // As delivered: float16 becomes float32, and long double float64.
  DType dtype = DType::float64;
  Shape shape;
  Order order = Order::c;
  // Complex numbers come as their parts, along one more axis: the one that runs fastest in the file.
  bool is_complex = false;
  // As stored.
  Index element_bytes = 8;
  bool big_endian = false;
  Index data_offset = 0;

  [[nodiscard]] Index data_bytes() const { return shape.product() * element_bytes; }
};

// Whether the file starts as a .npy file does. Consumes nothing.
bool is_npy(InputFile& file);

// Consumes the header of a .npy file of version 1, 2 or 3.
NpyHeader read_npy_header(InputFile& file);

// The bytes that precede the elements, as numpy.save writes them. `dtype` is that of the parts, if complex.
std::string npy_header_text(DType dtype, const Shape& shape, Order order, bool is_complex = false);

}  // namespace hotloop::io
