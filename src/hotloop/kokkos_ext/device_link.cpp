#include "hotloop/kokkos_ext/device_link.hpp"

#include "hotloop/kokkos_ext/launch.hpp"

namespace hotloop::detail {

#ifdef KOKKOS_ENABLE_CUDA

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) fail(ErrorKind::runtime, "work on the GPU failed: ", cudaGetErrorString(status));
}

// A stream that blocks would take turns with the default stream, on which Kokkos 3.4 launches.
cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// Never destroyed: the driver takes streams back at exit.
cudaStream_t stream_towards(Memory memory) {
  enter();
  static cudaStream_t up = make_stream();
  static cudaStream_t down = make_stream();
  return memory == Memory::device ? up : down;
}

}  // namespace

void start_copy(void* to, Memory to_memory, const void* from, Index bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_towards(to_memory)));
}

void await_copies(Memory to_memory) { check(cudaStreamSynchronize(stream_towards(to_memory))); }

void await_device() {
  enter();
  check(cudaDeviceSynchronize());
}

void zero_on_device(void* to, Index bytes) {
  await_device();
  check(cudaMemset(to, 0, bytes));
  await_device();
}

#else

void start_copy(void* /*to*/, Memory /*to_memory*/, const void* /*from*/, Index /*bytes*/) {}
void await_copies(Memory /*to_memory*/) {}
void await_device() {}
void zero_on_device(void* /*to*/, Index /*bytes*/) {}

#endif

}  // namespace hotloop::detail
