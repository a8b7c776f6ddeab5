#pragma once

#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/target.hpp"

namespace hotloop {

namespace detail {
template <class T, int Rank>
struct DataType {
  using type = typename DataType<T, Rank - 1>::type*;
};
template <class T>
struct DataType<T, 0> {
  using type = T;
};
}  // namespace detail

// An unmanaged View in the memory of Exec. Whoever launches keeps its Array alive until the work is done.
template <class Exec, class T, int Rank = 1, class Layout = Kokkos::LayoutRight>
using ViewOf = Kokkos::View<typename detail::DataType<T, Rank>::type, Layout, typename Exec::memory_space,
                            Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

// The elements of an array as a View. With LayoutRight the array must be contiguous, and rank 1 then
// flattens any shape; LayoutStride takes any strides that are not negative. No array gives an empty View.
template <class T, int Rank = 1, class Layout = Kokkos::LayoutRight, class Exec>
ViewOf<Exec, T, Rank, Layout> view_of(const Exec& /*exec*/, const Array& array) {
  constexpr bool strided = std::is_same_v<Layout, Kokkos::LayoutStride>;
  static_assert(strided || std::is_same_v<Layout, Kokkos::LayoutRight>);
  if (!array) return {};
  require(array.memory() == memory_of<Exec>, "an array is in the wrong memory for ", Exec::name());
  require(strided || array.is_contiguous(), "expected a contiguous array");
  if constexpr (Rank == 1 && !strided) {
    return ViewOf<Exec, T>(array.data<T>(), array.size());
  } else {
    require(array.rank() == Rank, "an array has the shape ", array.shape(), "; expected ", Rank,
            " dimensions");
    Layout layout;
    for (int axis = 0; axis < Rank; ++axis) {
      layout.dimension[axis] = array.extent(axis);
      if constexpr (strided) {
        require(array.stride(axis) >= 0, "a View cannot have a negative stride");
        layout.stride[axis] = array.stride(axis);
      }
    }
    return ViewOf<Exec, T, Rank, Layout>(array.data<T>(), layout);
  }
}

}  // namespace hotloop
