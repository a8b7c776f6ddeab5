#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "hotloop/simd/registers.hpp"

namespace hotloop {

// 64 bytes in vector registers, for scanning text on the host. Bit i of an answer is about byte i.
class ByteBlock {
 public:
  static constexpr int size = 64;

  explicit ByteBlock(const char* bytes) {
    for (int i = 0; i < size / part_size; ++i) std::memcpy(&parts_[i], bytes + i * part_size, part_size);
  }

  [[nodiscard]] std::uint64_t equal_to(char value) const { return within(value, value); }

  [[nodiscard]] std::uint64_t within(unsigned char least, unsigned char most) const {
    std::uint64_t bits = 0;
    const auto span = static_cast<unsigned char>(most - least);
    for (int i = 0; i < size / part_size; ++i) bits |= at_most(parts_[i] - least, span) << (i * part_size);
    return bits;
  }

 private:
  static constexpr int part_size = HOTLOOP_X86_BYTES == 0 ? 16 : HOTLOOP_X86_BYTES;
  using Part [[gnu::vector_size(part_size)]] = unsigned char;

  static std::uint64_t at_most(Part bytes, unsigned char most) {
#if HOTLOOP_X86_BYTES == 64
    return _mm512_cmple_epu8_mask(__m512i(bytes), _mm512_set1_epi8(static_cast<char>(most)));
#elif HOTLOOP_X86_BYTES == 32
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(__m256i(bytes <= most)));
#elif HOTLOOP_X86_BYTES == 16
    return static_cast<std::uint32_t>(_mm_movemask_epi8(__m128i(bytes <= most)));
#else
    // The product gathers the top bits of a word's bytes in its top byte.
    const auto gathered = [](std::uint64_t word) {
      return (word & 0x8080808080808080) * 0x2040810204081 >> 56;
    };
    const auto words = __builtin_bit_cast(std::array<std::uint64_t, 2>, bytes <= most);
    return gathered(words[0]) | gathered(words[1]) << 8;
#endif
  }

  Part parts_[size / part_size];  // NOLINT(modernize-avoid-c-arrays): std::array would drop the attribute
};

}  // namespace hotloop
