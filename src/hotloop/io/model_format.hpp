#pragma once

// The bytes of a factorization model's file; docs/factorization.md has the layout.
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace hotloop::io {

static_assert(std::endian::native == std::endian::little,
              "model files are copied to and from memory as they are");

inline constexpr std::string_view model_magic{"\x89HLMF\r\n\x1a"};
// Version 2 adds the ranking. A model without one is written as version 1, which more releases read.
inline constexpr std::int64_t model_version = 2;

// What follows the magic bytes.
struct ModelHeader {
  struct Side {
    std::int64_t count;
    // -1 for integer ids.
    std::int64_t text_bytes;
  };

  std::int64_t version;
  std::int64_t file_bytes;
  std::int64_t scalar_bytes;
  std::int64_t rank;
  std::array<Side, 2> sides;  // users, items
  std::int64_t rated;
  double mean, lowest, highest;
  double bias_penalty, factor_penalty, penalty_per_rating;
};

// What follows the lists of rated items in version 2.
struct RankingHeader {
  // 0 for implicit feedback, where the factors before it are the ranking's.
  std::int64_t rank;
  // 0, or one for each rated item.
  std::int64_t weights;
  double confidence, regularization, popularity, typical_weight;
};

// Parts of the parsed bytes, which need not be aligned.
struct ModelSections {
  struct Side {
    // The integer ids, or where each text ends.
    std::string_view ids;
    std::string_view text;
    std::string_view biases;
    std::string_view factors;
  };

  ModelHeader header{};
  std::string_view weights;
  std::array<Side, 2> sides;
  std::string_view rated_offsets;
  std::string_view rated_items;
  RankingHeader ranking{};
  // These have no ids, and the users no biases.
  std::array<Side, 2> ranked;
  std::string_view rated_weights;
};

template <class T>
T element_of(std::string_view section, std::size_t index) {
  T value;
  std::memcpy(&value, section.data() + index * sizeof(T), sizeof(T));
  return value;
}

// Sections are padded with zeros to whole words.
constexpr std::size_t padded_to_words(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

// The checksum of a file is the sum of those of its parts. `first_word` is the part's place in the file.
std::uint64_t model_checksum(std::string_view part, std::uint64_t first_word = 0);

// Checks the magic bytes and the version, which is all that the start of a file can tell.
ModelHeader parse_model_header(std::string_view start, std::string_view name);

// Checks everything except that the ids are distinct, and allocates nothing. A fuzzer, which could never
// guess a checksum, turns `verify_checksum` off.
ModelSections parse_model(std::string_view bytes, std::string_view name, bool verify_checksum = true);

}  // namespace hotloop::io
