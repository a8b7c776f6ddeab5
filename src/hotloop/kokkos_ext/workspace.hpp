#pragma once

#include <ranges>
#include <span>
#include <vector>

#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/kokkos_ext/views.hpp"

namespace hotloop {

// Makes the Views of one call on its instance, and owns their memory. A managed View would wait for the whole
// device when it is made and when it is freed. Within a CallScope, this may end before its kernels do.
template <class Exec>
class Workspace {
 public:
  explicit Workspace(const Exec& exec) : executor_(exec) {}

  template <class T>
  ViewOf<Exec, T> empty(Index count) {
    const CallScope call(executor_);
    return keep<T>(Array::empty(DType::uint8, {count * Index{sizeof(T)}}, memory_of<Exec>));
  }

  template <class T>
  ViewOf<Exec, T> zeros(Index count) {
    const CallScope call(executor_);
    return keep<T>(Array::zeros(DType::uint8, {count * Index{sizeof(T)}}, memory_of<Exec>));
  }

  // On the host this borrows the values.
  template <std::ranges::contiguous_range Values>
  ViewOf<Exec, const std::ranges::range_value_t<Values>> send(const Values& values) {
    const CallScope call(executor_);
    return keep<const std::ranges::range_value_t<Values>>(bytes_of(std::span(values)).to(memory_of<Exec>));
  }

  // Waits for the instance's kernels, and copies the first values.size() elements.
  template <class View, class T>
  void fetch(const View& view, std::span<T> values) const {
    static_assert(std::is_same_v<typename View::non_const_value_type, T>);
    const CallScope call(executor_);
    copy_bytes(values.data(), Memory::host, view.data(), memory_of<Exec>, bytes_of(values).size());
  }

 private:
  template <class T, std::size_t Extent>
  static Array bytes_of(std::span<T, Extent> values) {
    static_assert(std::is_trivially_copyable_v<T>);
    return std::span(reinterpret_cast<const std::uint8_t*>(values.data()), values.size_bytes());
  }

  template <class T>
  ViewOf<Exec, T> keep(const Array& bytes) {
    blocks_.push_back(bytes.owner());
    return ViewOf<Exec, T>(static_cast<T*>(bytes.raw()), bytes.size() / sizeof(T));
  }

  Executor executor_;
  std::vector<std::shared_ptr<void>> blocks_;
};

}  // namespace hotloop
