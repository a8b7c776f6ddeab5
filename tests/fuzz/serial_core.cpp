// The entry point, and plain stand-ins for the parts of core that need Kokkos.
#include <cstring>
#include <exception>

#include "fuzz.hpp"
#include "hotloop/core/array.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  hotloop::fuzz::accepts([&] { hotloop::fuzz::try_input({data, size}); });
  return 0;
}

namespace hotloop {

// Backwards, because nothing may rely on the order of tasks. As in the real one, all run and the first one's
// failure is thrown.
void parallel_tasks(const char* /*label*/, Index count, const std::function<void(Index)>& body) {
  std::exception_ptr failure;
  while (count-- > 0) {
    try {
      body(count);
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

std::shared_ptr<void> allocate(Index bytes, Memory /*memory*/) { return {std::malloc(bytes), std::free}; }

void zero_bytes(void* to, Memory /*memory*/, Index bytes) { std::memset(to, 0, bytes); }

void copy_bytes(void* to, Memory /*to_memory*/, const void* from, Memory /*from_memory*/, Index bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void Array::assign(const Array& source) const {
  if (size() == 0) return;
  const Array from = source.broadcast_to(shape());
  for (Index i = 0; rank() > 0 && i < extent(0); ++i) at(0, i).assign(from.at(0, i));
  if (rank() > 0) return;
  const double value =
      visit_dtype(from.dtype(), [&]<class T>(T) { return static_cast<double>(*from.data<const T>()); });
  visit_dtype(dtype(), [&]<class T>(T) { *data<T>() = static_cast<T>(value); });
}

}  // namespace hotloop
