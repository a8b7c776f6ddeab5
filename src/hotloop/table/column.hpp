#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "hotloop/core/array.hpp"
#include "hotloop/core/huge_pages.hpp"

namespace hotloop::io {
namespace detail {

// Leaves new elements uninitialised, so that the threads which fill them also take the page faults.
template <class T>
struct UntouchedAllocator {
  using value_type = T;

  UntouchedAllocator() = default;
  template <class U>
  explicit UntouchedAllocator(const UntouchedAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    T* start = std::allocator<T>().allocate(count);
    advise_huge_pages(start, count * sizeof(T));
    return start;
  }
  void deallocate(T* start, std::size_t count) { std::allocator<T>().deallocate(start, count); }
  void construct(T* place) { ::new (place) T; }
  bool operator==(const UntouchedAllocator&) const = default;
};

}  // namespace detail

// The values of one column of a table, by row.
template <class T>
using Column = std::vector<T, detail::UntouchedAllocator<T>>;

// An array that owns the values. To lend them instead, pass std::span(values).
template <class T>
Array to_array(Column<T>&& values, const Shape& shape) {
  auto owner = std::make_shared<Column<T>>(std::move(values));
  return {owner->data(), dtype_of<T>, shape, contiguous_strides(shape), Memory::host, owner};
}

// A column of ids or names, each distinct one stored once.
struct Labels {
  // By row, an index into `names`.
  Column<std::int32_t> codes;
  // Sorted, so the order of rows does not matter: by value if all are integers, else by bytes.
  std::vector<std::string> names;
  // The names as numbers if every one is a plain integer, else empty. "007" is not a plain integer.
  std::vector<std::int64_t> integers;

  [[nodiscard]] const std::string& of_row(std::int64_t row) const {
    return names[static_cast<std::size_t>(codes[static_cast<std::size_t>(row)])];
  }
};

}  // namespace hotloop::io
