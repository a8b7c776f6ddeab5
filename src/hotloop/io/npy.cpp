#include "hotloop/io/npy.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::io {
namespace {

constexpr Index npy_task_bytes = Index{256} << 10;
constexpr Index npy_piece_bytes = Index{4} << 20;

template <class T>
T load_element(const std::byte* bytes, Index index) {
  T value;
  std::memcpy(&value, bytes + index * Index{sizeof(T)}, sizeof(T));
  return value;
}

template <class Stored, class Convert>
void convert_elements(const std::byte* from, Index count, std::byte* into, Convert convert) {
  for (Index i = 0; i < count; ++i) {
    const auto value = convert(load_element<Stored>(from, i));
    std::memcpy(into + i * Index{sizeof value}, &value, sizeof value);
  }
}

void swap_byte_order(std::byte* bytes, Index count, Index size) {
  if (size == 2)
    convert_elements<std::uint16_t>(bytes, count, bytes, [](auto x) { return __builtin_bswap16(x); });
  if (size == 4)
    convert_elements<std::uint32_t>(bytes, count, bytes, [](auto x) { return __builtin_bswap32(x); });
  if (size == 8)
    convert_elements<std::uint64_t>(bytes, count, bytes, [](auto x) { return __builtin_bswap64(x); });
  for (Index i = 0; size > 8 && i < count; ++i) std::reverse(bytes + i * size, bytes + (i + 1) * size);
}

float half_to_float(std::uint16_t half) {
  // Shifted into a float's fields, a half is too small by the difference of the two exponent biases.
  const std::uint32_t shifted = (half & 0x7FFFU) << 13;
  const bool finite = (half & 0x7C00U) != 0x7C00U;
  const auto magnitude =
      finite ? std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F) : shifted | 0x7F800000U;
  return std::bit_cast<float>(magnitude | (half & 0x8000U) << 16);
}

template <class T>
void spread_nan_over_parts(T* parts, Index count) {
  for (Index i = 0; i + 1 < count; i += 2) {
    if (std::isunordered(parts[i], parts[i + 1])) parts[i] = parts[i + 1] = parts[i] + parts[i + 1];
  }
}

void write_npy_elements(OutputFile& file, const Array& array) {
  for (const Box& box : cut_into_boxes(Box::whole(array.shape()), npy_piece_bytes, Order::c)) {
    const Array block = box.of(array).contiguous().to(Memory::host);
    file.write(
        std::span(static_cast<const std::byte*>(block.raw()), static_cast<std::size_t>(block.bytes())));
  }
}

}  // namespace

NpyFile::NpyFile(InputFile file, ComplexNumbers complex_numbers)
    : file_(std::move(file)), header_(read_npy_header(file_)), complex_numbers_(complex_numbers) {
  require(
      !header_.is_complex || complex_numbers != ComplexNumbers::refused, file_.name(),
      " holds complex numbers, of which hotloop takes only sums and means over whole axes; save their real "
      "parts or their magnitudes");
  if (const std::optional<Index> size = file_.size()) check_size(*size - header_.data_offset);
  require(file_.size() || header_.data_bytes() <= max_piped_npy_bytes, file_.name(), " promises ",
          header_.data_bytes(), " bytes of data, and the limit for a pipe is ", max_piped_npy_bytes);
}

// A longer file is refused too: it holds several arrays, or rows that were appended without a new header.
void NpyFile::check_size(Index data_bytes) const {
  require(data_bytes == header_.data_bytes(), file_.name(),
          data_bytes < header_.data_bytes() ? " is cut short" : " holds more than one array",
          ": its header promises ", header_.data_bytes(), " bytes of data for shape ", header_.shape,
          ", and it holds ", data_bytes);
}

void NpyFile::hold_rest_of_pipe() {
  if (file_.size() || held_) return;
  held_ = file_.contents(header_.data_bytes() - passed_ + npy_piece_bytes);
  check_size(passed_ + std::ssize(held_->text()));
}

void NpyFile::read_bytes(Index offset, std::span<std::byte> into) {
  if (file_.size()) return file_.read_at(header_.data_offset + offset, into);
  if (one_pass_ && !held_ && offset == passed_) {
    passed_ += static_cast<Index>(file_.read(into));
    if (passed_ < offset + std::ssize(into) || passed_ == header_.data_bytes()) hold_rest_of_pipe();
    return;
  }
  require(offset >= passed_, file_.name(), " is a pipe, and cannot be read a second time");
  hold_rest_of_pipe();
  if (held_) std::memcpy(into.data(), held_->text().data() + (offset - passed_), into.size());
}

void NpyFile::read_elements(Index first, Index count, std::byte* into) {
  const Index stored = header_.element_bytes;
  const bool resized = stored != size_of(header_.dtype);
  std::vector<std::byte> staging(resized ? static_cast<std::size_t>(std::min(count * stored, npy_piece_bytes))
                                         : 0);
  while (count > 0) {
    const Index piece = std::min(count, npy_piece_bytes / stored);
    std::byte* const raw = resized ? staging.data() : into;
    read_bytes(first * stored, {raw, static_cast<std::size_t>(piece * stored)});
    if (header_.big_endian) swap_byte_order(raw, piece, stored);
    if (header_.dtype == DType::boolean) {
      convert_elements<std::uint8_t>(raw, piece, into, [](std::uint8_t byte) { return byte != 0; });
    } else if (resized && stored == 2) {
      convert_elements<std::uint16_t>(raw, piece, into, half_to_float);
    } else if (resized) {
      convert_elements<long double>(raw, piece, into, [&](long double value) {
        const auto rounded = static_cast<double>(value);
        require(!std::isinf(rounded) || std::isinf(value), file_.name(), " holds ", value,
                ", which is beyond the range of float64");
        return rounded;
      });
    }
    if (header_.is_complex && complex_numbers_ == ComplexNumbers::missing_together) {
      require(first % 2 == 0 && piece % 2 == 0, "a box must hold both parts of a complex number");
      visit_precision(header_.dtype,
                      [&]<class T>(T) { spread_nan_over_parts(reinterpret_cast<T*>(into), piece); });
    }
    first += piece;
    count -= piece;
    into += piece * size_of(header_.dtype);
  }
}

void NpyFile::read_box(const Box& box, std::byte* into) {
  for_each_run(header_.shape, header_.order, box, [&](Index first, Index count) {
    read_elements(first, count, into);
    into += count * size_of(header_.dtype);
  });
}

Array NpyFile::read(const Box& box, const Array& storage, Threads threads) {
  require(storage.dtype() == header_.dtype && storage.memory() == Memory::host, "expected a host buffer of ",
          header_.dtype);
  Array block = arrange(storage, box.extents, header_.order);
  if (threads == Threads::one || is_pipe()) {
    read_box(box, static_cast<std::byte*>(block.raw()));
    return block;
  }
  const Index element = size_of(header_.dtype);
  const std::vector<Box> parts = cut_into_boxes(box, npy_task_bytes / element, header_.order);
  std::vector<std::byte*> places{static_cast<std::byte*>(block.raw())};
  for (const Box& part : parts) places.push_back(places.back() + part.size() * element);
  parallel_tasks("hotloop::io::read_npy", std::ssize(parts), [&](Index i) { read_box(parts[i], places[i]); });
  return block;
}

Array NpyFile::read() {
  hold_rest_of_pipe();
  return read(Box::whole(header_.shape), Array::empty(header_.dtype, {header_.shape.product()}),
              Threads::all);
}

Array read_npy(const std::string& path) { return NpyFile(InputFile(path)).read(); }

void write_npy(OutputFile& file, const Array& array) {
  const bool fortran = !array.is_contiguous() && array.transposed().is_contiguous();
  file.write(npy_header_text(array.dtype(), array.shape(), fortran ? Order::fortran : Order::c));
  write_npy_elements(file, fortran ? array.transposed() : array);
}

void write_npy(const std::string& path, const Array& array) {
  OutputFile file(path);
  write_npy(file, array);
  file.commit();
}

void write_complex_npy(const std::string& path, const Array& parts) {
  OutputFile file(path);
  file.write(npy_header_text(parts.dtype(), parts.at(parts.rank() - 1, 0).shape(), Order::c, true));
  write_npy_elements(file, parts);
  file.commit();
}

}  // namespace hotloop::io
