#pragma once

// Floats of 16 bits, which C++20 has no type for, from their bits. Every value is exact in a float.
#include "hotloop/simd/lanes.hpp"

namespace hotloop {

// bfloat16 is the upper half of a float.
template <int N>
HOTLOOP_INLINE Lanes<float, N> from_bfloat16(const Lanes<std::int16_t, N>& bits) {
  return reinterpret_as<float>(reinterpret_as<std::uint32_t>(cast<std::int32_t>(bits)) << 16);
}

// IEEE 754's binary16: a sign, 5 bits of exponent and 10 of fraction.
template <int N>
HOTLOOP_INLINE Lanes<float, N> from_float16(const Lanes<std::int16_t, N>& bits) {
#ifdef __CUDA_ARCH__
  return Lanes<float, N>::generate([&](int lane) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits[lane]));
    return value;
  });
#else
  constexpr std::int32_t change_of_bias = (127 - 15) << 23;
  const auto wide = cast<std::int32_t>(bits);
  const auto magnitude = wide & 0x7fff;
  // The highest exponent, which marks infinities and NaNs, must stay the highest.
  const auto normal = (magnitude << 13) + select(magnitude >= 0x7c00, 2 * change_of_bias, change_of_bias);
  const auto subnormal = reinterpret_as<std::int32_t>(cast<float>(magnitude) * 0x1p-24F);
  return reinterpret_as<float>(select(magnitude < 0x400, subnormal, normal) | (wide & INT32_MIN));
#endif
}

}  // namespace hotloop
