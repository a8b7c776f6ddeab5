// The digits of a number, read from the left, are a whole part w of eight digits and a fraction f, and its
// value is (w + f) 10^q. With 10^q = head + tail and a head of 26 bits, w head is exact, and the rest is
// positive and off by less than 2^-49 of itself. If both ends of that interval round to one double, that is
// the correctly rounded value (the test of Ziv, 1991).
#include "hotloop/table/detail/decimals.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "hotloop/simd/registers.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io::detail {
namespace {

static_assert(FileContents::padding > 25);

// Each lane holds a word of one cell.
constexpr std::size_t vector_bytes = std::max(register_bytes, 16);
constexpr std::size_t cells_a_vector = vector_bytes / 8;
using Words [[gnu::vector_size(vector_bytes)]] = std::uint64_t;
using Bytes [[gnu::vector_size(vector_bytes)]] = signed char;
using Doubles [[gnu::vector_size(vector_bytes)]] = double;

// Enough for an exponent of two digits.
constexpr int furthest_power = 128;

struct PowersOfTen {
  std::array<double, 2 * furthest_power> head{}, tail{};

  constexpr PowersOfTen() {
    __extension__ using Wide = unsigned __int128;
    constexpr Wide one = Wide{1} << 120;
    for (const int step : {1, -1}) {
      Wide bits = one;
      double unit = 0x1p-120;
      for (int place = furthest_power; place >= 0 && place < 2 * furthest_power; place += step) {
        // One less keeps the tail far above the error of `bits`.
        const Wide high = ((bits >> 95) - 1) << 95;
        head[place] = static_cast<double>(high) * unit;
        tail[place] = static_cast<double>(bits - high) * unit;
        for (bits = step > 0 ? bits * 10 : bits * 16 / 10, unit /= step > 0 ? 1 : 16; bits >= 2 * one;
             bits /= 2)
          unit *= 2;
      }
    }
  }
};
constexpr PowersOfTen powers_of_ten;

// Neither of these two needs an instruction that SSE2 lacks.
inline Words where_zero(Words words) { return ((words | -words) >> 63) - 1; }
inline Doubles small_to_double(Words words) {
  return Doubles(words | std::bit_cast<std::uint64_t>(0x1p52)) - 0x1p52;
}

inline Words sum_of_bytes(Words words) {
  words += words >> 32;
  words += words >> 16;
  return (words + (words >> 8)) & 0xFF;
}

// A value for each cell, read and written by cell or by vector.
class alignas(vector_bytes) PerCell {
 public:
  std::uint64_t& operator[](std::size_t cell) { return words_[cell]; }
  [[nodiscard]] Words from(std::size_t cell) const {
    Words words;
    std::memcpy(&words, &words_[cell], sizeof words);
    return words;
  }
  void set_from(std::size_t cell, Words words) { std::memcpy(&words_[cell], &words, sizeof words); }

 private:
  // One more cache line keeps the same place of several arrays in different sets of the cache.
  std::array<std::uint64_t, decimals_at_once + 8> words_;
};

// For cells of up to `Length` words, apart from sign and exponent. Each step is a loop of its own, as one
// long chain of dependent instructions would leave most of a core idle.
template <int Length>
class Conversion {
 public:
  bool run(std::span<const CellText> cells, char mark, double* values) {
    std::size_t count = 0;
    for (; count < cells.size(); ++count) load(count, cells[count]);
    for (; count % cells_a_vector != 0; ++count) load(count, cells[0]);
    for (std::size_t i = 0; Length > 1 && i < count; i += cells_a_vector) take_exponents(i);
    for (std::size_t i = 0; i < count; i += cells_a_vector) take_digits(i, mark);
    for (std::size_t i = 0; i < count; ++i) {
      heads_[i] = std::bit_cast<std::uint64_t>(powers_of_ten.head[powers_[i]]);
      tails_[i] = std::bit_cast<std::uint64_t>(powers_of_ten.tail[powers_[i]]);
    }
    Words failures{};
    for (std::size_t i = 0; i < count; i += cells_a_vector) failures |= round(i);
    std::memcpy(values, &heads_[0], cells.size() * sizeof(double));
    std::uint64_t any_failure = 0;
    for (std::size_t lane = 0; lane < cells_a_vector; ++lane) any_failure |= failures[lane];
    return any_failure == 0;
  }

 private:
  static constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;

  void load(std::size_t i, CellText cell) {
    const std::uint64_t negative = *cell.data == '-' ? 1 : 0;
    for (int k = 0; k < Length; ++k) digits_[k][i] = load_word(cell.data + negative + 8 * k);
    if constexpr (Length > 1) powers_[i] = load_word(cell.data + std::max(cell.size, 4U) - 4);
    sizes_[i] = (cell.size ^ negative << 63) - negative;
  }

  // From the last four characters, as in "e-07", which is how C, Python, R and Fortran write one.
  void take_exponents(std::size_t i) {
    const Words digits = (powers_.from(i) >> 16 & 0xFFFF) ^ 0x3030;
    const Words start = (powers_.from(i) & 0xFFFF) | ' ';
    const Words negative = where_zero(start ^ ('e' + 256 * '-'));
    const Words found = (negative | where_zero(start ^ ('e' + 256 * '+'))) & where_zero(non_digits(digits)) &
                        ~where_zero(sizes_.from(i) << 1 >> 3);
    const Words magnitude = (digits & 0xFF) * 10 + (digits >> 8);
    powers_.set_from(i, ((magnitude ^ negative) - negative) & found);
    sizes_.set_from(i, sizes_.from(i) - (found & 4));
  }

  // Closes the digits up over the mark, and adds its place to the power.
  void take_digits(std::size_t i, char mark) {
    const Words sizes = sizes_.from(i) & ~sign_bit;
    Words size_bytes = sizes & 0x7F;
    for (const int shift : {8, 16, 32}) size_bytes |= size_bytes << shift;
    std::array<Words, Length> inside;
    std::array<Words, Length + 1> digits{};
    HOTLOOP_UNROLL
    for (int k = 0; k < Length; ++k) {
      inside[k] = Words(Bytes(Words{} + 0x0706050403020100 + each_byte(8 * k)) < Bytes(size_bytes));
      digits[k] = (digits_[k].from(i) ^ each_byte('0')) & inside[k];
    }
    const auto wanted = static_cast<signed char>(mark ^ '0');
    const std::uint64_t any_mark = mark == 0 ? 0 : UINT64_MAX;
    Words unmarked = ~Words{};
    Words whole_digits{};
    Words faults = (8 * Length - sizes) >> 63;
    HOTLOOP_UNROLL
    for (int k = 0; k < Length; ++k) {
      const Words marks = Words(Bytes(digits[k]) == wanted) & any_mark;
      const Words before = (marks - 1) & ~marks & unmarked;
      const Words closed = (digits[k] & before) | ((digits[k] >> 8 | digits[k + 1] << 56) & ~before);
      unmarked = -(before >> 63);
      whole_digits += before & inside[k] & each_byte(1);
      faults |= non_digits(closed);
      digits_[k].set_from(i, closed);
    }
    faults_.set_from(i, faults | (sizes - 2 - unmarked) >> 63);  // The second means no digit at all.
    const Words exponents = Length > 1 ? powers_.from(i) : Words{};
    powers_.set_from(i,
                     (sum_of_bytes(whole_digits) + exponents + (furthest_power - 8)) % (2 * furthest_power));
  }

  // Leaves the doubles in `heads_`. Returns all ones for a cell that fails, which as a double is NaN.
  Words round(std::size_t i) {
    const auto head = Doubles(heads_.from(i));
    const auto tail = Doubles(tails_.from(i));
    const auto part = [&](int k) { return small_to_double(eight_digits(digits_[k].from(i))); };
    const Doubles leading = part(0);
    Doubles rest = leading * tail;
    if constexpr (Length == 2) rest += part(1) * 1e-8 * (head + tail);
    if constexpr (Length == 3) rest += (part(1) * 1e-8 + part(2) * 1e-16) * (head + tail);
    const auto low = Words(leading * head + rest * (1 - 0x1p-49));
    const auto high = Words(leading * head + rest * (1 + 0x1p-49));
    const Words failed = ~where_zero(faults_.from(i) | (low ^ high));
    heads_.set_from(i, low | (sizes_.from(i) & sign_bit) | failed);
    return failed;
  }

  std::array<PerCell, Length> digits_;
  PerCell sizes_;  // Without the sign, which is the top bit.
  PerCell powers_, heads_, tails_, faults_;
};

template <int Length>
bool convert_cells(std::span<const CellText> cells, char mark, double* values) {
  Conversion<Length> conversion;
  return conversion.run(cells, mark, values);
}

}  // namespace

bool convert_decimals(std::span<const CellText> cells, char mark, double* values) {
  std::uint32_t longest = 0;
  for (const CellText& cell : cells) longest = std::max(longest, cell.size);
  if (longest <= 8) return convert_cells<1>(cells, mark, values);
  return longest <= 16 ? convert_cells<2>(cells, mark, values) : convert_cells<3>(cells, mark, values);
}

}  // namespace hotloop::io::detail
