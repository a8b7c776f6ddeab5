#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "hotloop/core/error.hpp"
#include "hotloop/core/memory.hpp"
#include "hotloop/core/shape.hpp"

namespace hotloop {

template <class View>
concept KokkosView = requires(const View& view) {
  typename View::memory_space;
  typename View::non_const_value_type;
  view.data();
  view.stride(0);
};

// A View whose element type, rank and memory are known only at run time. Compiled functions take it, so
// that callers pass any View and files, Python and the command need no Kokkos header.
//
// Like a View it is a cheap handle: copies share the elements, and `const Array&` serves for outputs too.
// Strides count elements and may be zero or negative. Elements are aligned and in native byte order.
class Array {
 public:
  // No array at all, as for an output that is not wanted.
  Array() = default;

  // Memory of the caller's, which `owner`, if any, keeps alive. A pointer to const gives a read-only array.
  Array(void* data, DType dtype, const Shape& shape, const Shape& strides, Memory memory = Memory::host,
        std::shared_ptr<void> owner = nullptr);
  template <class T>
  requires std::is_arithmetic_v<T> Array(T* data, const Shape& shape)
      : Array(const_cast<std::remove_const_t<T>*>(data), dtype_of<T>, shape, contiguous_strides(shape)) {
    writable_ = !std::is_const_v<T>;
  }

  // NOLINTBEGIN(google-explicit-constructor): these conversions are the interface.
  template <class T, std::size_t Extent>
  Array(std::span<T, Extent> values) : Array(values.data(), {std::ssize(values)}) {}
  template <class T>
  Array(std::vector<T>& values) : Array(std::span(values)) {}
  template <class T>
  Array(const std::vector<T>& values) : Array(std::span(values)) {}
  template <class T>
  Array(std::vector<T>&& values) {
    auto owned = std::make_shared<std::vector<T>>(std::move(values));
    *this = Array(*owned);
    owner_ = std::move(owned);
  }
  // Borrows the View's elements: the View must outlive the array.
  template <KokkosView View>
  Array(const View& view)
      : data_(const_cast<typename View::non_const_value_type*>(view.data())),
        dtype_(dtype_of<typename View::non_const_value_type>),
        memory_(std::string_view(View::memory_space::name()) == "Host" ? Memory::host : Memory::device),
        writable_(!std::is_const_v<typename View::value_type>),
        has_value_(true) {
    for (int axis = 0; axis < static_cast<int>(View::traits::rank); ++axis) {
      shape_.push_back(static_cast<Index>(view.extent(axis)));
      strides_.push_back(static_cast<Index>(view.stride(axis)));
    }
  }
  // NOLINTEND(google-explicit-constructor)

  static Array empty(DType dtype, const Shape& shape, Memory memory = Memory::host);
  // Of the shape of `model`, without gaps, and with its axes in the same order in memory unless it is
  // broadcast. Work between two such arrays needs no transposing.
  static Array empty_like(const Array& model, DType dtype, Memory memory);
  static Array zeros(DType dtype, const Shape& shape, Memory memory = Memory::host);
  // An array of rank 0 on the host.
  template <class T>
  static Array scalar(T value) {
    Array result = empty(dtype_of<T>, {});
    *result.data<T>() = value;
    return result;
  }

  explicit operator bool() const { return has_value_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Memory memory() const { return memory_; }
  [[nodiscard]] int rank() const { return shape_.size(); }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Shape& strides() const { return strides_; }
  [[nodiscard]] Index extent(int axis) const { return shape_[axis]; }
  [[nodiscard]] Index stride(int axis) const { return strides_[axis]; }
  [[nodiscard]] Index size() const { return has_value_ ? shape_.product() : 0; }
  [[nodiscard]] Index bytes() const { return size() * size_of(dtype_); }
  [[nodiscard]] bool writable() const { return writable_; }
  [[nodiscard]] const std::shared_ptr<void>& owner() const { return owner_; }
  // Whether the elements lie in C order without gaps.
  [[nodiscard]] bool is_contiguous() const;
  // The lowest offset of an element from the first one, and one past the highest.
  [[nodiscard]] std::pair<Index, Index> offset_range() const;
  [[nodiscard]] bool may_overlap(const Array& other) const;

  [[nodiscard]] void* raw() const { return data_; }
  // The first element. Throws unless T is the element type, and const if the array is read-only.
  template <class T>
  [[nodiscard]] T* data() const {
    check_access(dtype_of<T>, !std::is_const_v<T>);
    return static_cast<T*>(data_);
  }
  // All elements of a contiguous array on the host.
  template <class T>
  [[nodiscard]] std::span<T> span() const {
    require(memory_ == Memory::host && is_contiguous(), "expected a contiguous array in host memory");
    return {data<T>(), static_cast<std::size_t>(size())};
  }
  // A converted copy of the elements in C order, from any memory.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> values(size());
    Array(values.data(), shape_).assign(*this);
    return values;
  }

  // Other handles to the same elements.
  [[nodiscard]] Array read_only() const;
  [[nodiscard]] Array slice(int axis, Index begin, Index end) const;
  [[nodiscard]] Array at(int axis, Index position) const;  // drops the axis
  [[nodiscard]] Array with_new_axis(int axis) const;
  [[nodiscard]] Array move_axis(int from, int to) const;
  [[nodiscard]] Array transposed() const;
  [[nodiscard]] Array broadcast_to(const Shape& shape) const;
  [[nodiscard]] Array reshape(const Shape& shape) const;  // of a contiguous array

  // These return the array itself when it is as asked, and otherwise a contiguous copy.
  [[nodiscard]] Array to(Memory memory) const;
  [[nodiscard]] Array as(DType dtype) const;
  [[nodiscard]] Array contiguous() const;

  [[nodiscard]] Array copy() const;
  // Writes `source`, broadcast and converted as by static_cast, into these elements, between any memories.
  // Floats that do not fit an integer type saturate, and NaN gives 0.
  void assign(const Array& source) const;

 private:
  void check_access(DType dtype, bool writing) const;
  [[nodiscard]] Array copy_as(DType dtype, Memory memory) const;

  void* data_ = nullptr;
  Shape shape_;
  Shape strides_;
  std::shared_ptr<void> owner_;
  DType dtype_ = DType::float64;
  Memory memory_ = Memory::host;
  bool writable_ = true;
  bool has_value_ = false;
};

using Arrays = std::vector<Array>;

}  // namespace hotloop
