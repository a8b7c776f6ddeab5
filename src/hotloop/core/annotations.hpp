#pragma once

// KOKKOS_INLINE_FUNCTION and KOKKOS_FORCEINLINE_FUNCTION, for headers that must work without Kokkos.
#ifdef __CUDACC__
#define HOTLOOP_FUNCTION __host__ __device__ inline
#else
#define HOTLOOP_FUNCTION inline
#endif
#define HOTLOOP_INLINE __attribute__((always_inline)) HOTLOOP_FUNCTION
// After the parameters of a lambda that works on many registers, which GCC would pass through memory.
#define HOTLOOP_INLINE_LAMBDA __attribute__((always_inline))

// Inlined on a GPU only. The library compiles such a function for the CPU, so that a user's code need not.
#if defined(__CUDA_ARCH__)
#define HOTLOOP_INLINE_ON_GPU HOTLOOP_INLINE
#elif defined(__CUDACC__)
#define HOTLOOP_INLINE_ON_GPU __host__ __device__
#else
#define HOTLOOP_INLINE_ON_GPU
#endif

// Keeps a function out of line on a CPU, which has too few registers to share them with its caller.
#ifdef __CUDA_ARCH__
#define HOTLOOP_APART_ON_CPU HOTLOOP_INLINE
#else
#define HOTLOOP_APART_ON_CPU __attribute__((noinline)) HOTLOOP_FUNCTION
#endif

// Unrolls the next loop in full, so that the small arrays that it indexes live in registers.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define HOTLOOP_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define HOTLOOP_UNROLL  // nvcc's front end drops GCC's pragma; -O3 unrolls these loops by itself
#else
#define HOTLOOP_UNROLL _Pragma("GCC unroll 64")
#endif

// Unrolls the next loop eight times for GCC; the others decide for themselves.
#if defined(__CUDACC__) || defined(__clang__)
#define HOTLOOP_UNROLL_8
#else
#define HOTLOOP_UNROLL_8 _Pragma("GCC unroll 8")
#endif

// Keeps the next loop rolled on a GPU, where unrolling a rare path costs registers on the common one.
#ifdef __CUDA_ARCH__
#define HOTLOOP_ROLLED _Pragma("unroll 1")
#else
#define HOTLOOP_ROLLED
#endif
