#pragma once

#include "hotloop/core/annotations.hpp"
#include "hotloop/kokkos_ext/kokkos_compat.hpp"

namespace hotloop {

// A Kokkos reducer for any trivially copyable struct that has `+=`, and whose default value is the identity.
// The result is a variable on the host, or an unmanaged View of rank 0 in `Space`.
template <class Value, class Space = Kokkos::HostSpace>
class Combine {
 public:
  using reducer = Combine;
  using value_type = Value;
  using result_view_type = Kokkos::View<Value, Space, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

  HOTLOOP_FUNCTION explicit Combine(Value& result) : result_(&result), is_variable_(true) {}
  HOTLOOP_FUNCTION explicit Combine(const result_view_type& result) : result_(result), is_variable_(false) {}

  HOTLOOP_FUNCTION void init(Value& value) const { value = Value{}; }
  HOTLOOP_FUNCTION void join(Value& total, const Value& part) const { total += part; }
#if KOKKOS_VERSION < 30700
  // These releases pass shared memory as volatile, though barriers already order its use.
  HOTLOOP_FUNCTION void join(volatile Value& total, const volatile Value& part) const {
    join(const_cast<Value&>(total), const_cast<const Value&>(part));
  }
#endif
  [[nodiscard]] HOTLOOP_FUNCTION Value& reference() const { return *result_.data(); }
  [[nodiscard]] HOTLOOP_FUNCTION result_view_type view() const { return result_; }
  [[nodiscard]] HOTLOOP_FUNCTION bool references_scalar() const { return is_variable_; }

 private:
  result_view_type result_;
  bool is_variable_;
};

}  // namespace hotloop
