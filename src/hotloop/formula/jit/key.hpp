#pragma once

#include <bit>
#include <cmath>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {

/// A key of a dict or a set, which compares as in Python: 1, 1.0 and True are one.
class Key {
 public:
  Key(Session& session, const Layout& layout, const Word* words)
      : session_(session), layout_(&layout), words_(words) {
    if (layout.form == Form::choice) layout_ = &layout.parts[*words_++];
  }

  /// CPython's, as the order of a set follows from it. A dict spares itself that of strings.
  [[nodiscard]] Word hash(bool of_texts) const {
    return is_int() && *words_ >= 0 && *words_ < prime ? *words_ : general_hash(of_texts);
  }
  bool operator==(const Key& other) const {
    return is_int() && other.is_int() ? *words_ == *other.words_ : equals(other);
  }

  /// Python tells one NaN from another by its address, which is lost here.
  void require_no_nan() const {
    if (!is_int() && !equals(*this))
      fail(ErrorKind::unsupported, "NaN cannot be a key of a dict or be in a set; test for it first");
  }

 private:
  using Form = Layout::Form;
  static constexpr Word prime = (Word{1} << 61) - 1;

  [[nodiscard]] bool is_int() const {
    return layout_->form == Form::number && layout_->dtype < DType::uint64;
  }

  [[nodiscard]] Word general_hash(bool of_texts) const {
    if (layout_->form == Form::number) return hash_of_number();
    if (layout_->form == Form::none) return session_.hash_of_none;
    if (layout_->form == Form::text && of_texts) return session_.hash_of_text(*words_);
    if (!is_tuple()) return layout_->words() == 0 ? 0 : static_cast<Word>(Random::mix(*words_) >> 1U);
    // A round of xxHash for each part.
    constexpr std::uint64_t start = 2870177450012600261U;
    std::uint64_t hash = start;
    Parts parts(*this);
    for (Word i = 0; i < length(); ++i)
      hash =
          std::rotl(hash + parts.next().hash(of_texts) * 14029467366897019727U, 31) * 11400714785074694791U;
    hash += length() ^ start ^ 3527539U;
    return static_cast<Word>(hash) == -1 ? 1546275796 : static_cast<Word>(hash);
  }

  [[nodiscard]] bool equals(const Key& other) const {
    if (is_tuple() && other.is_tuple()) {
      if (length() != other.length()) return false;
      Parts ours(*this);
      Parts theirs(other);
      for (Word i = 0; i < length(); ++i) {
        if (ours.next() != theirs.next()) return false;
      }
      return true;
    }
    if (layout_->form != other.layout_->form) return false;
    if (layout_->form == Form::number) return number() == other.number();
    return layout_->words() == 0 ? layout_->name == other.layout_->name : *words_ == *other.words_;
  }

  class Parts {
   public:
    explicit Parts(const Key& tuple)
        : tuple_(tuple),
          is_stored_(tuple.layout_->form == Form::stored),
          words_(is_stored_ ? block_at(*tuple.words_).data : tuple.words_) {}
    Key next() {
      const Layout& part = is_stored_ ? tuple_.session_.manifest.sites[tuple_.layout_->site].item
                                      : tuple_.layout_->parts[position_++];
      return {tuple_.session_, part, std::exchange(words_, words_ + part.words())};
    }

   private:
    const Key& tuple_;
    bool is_stored_;
    const Word* words_;
    std::size_t position_ = 0;
  };

  [[nodiscard]] bool is_tuple() const {
    return layout_->form == Form::tuple || (layout_->form == Form::stored && layout_->name == "tuple");
  }
  [[nodiscard]] Word length() const {
    return layout_->form == Form::tuple ? std::ssize(layout_->parts) : block_at(*words_).size;
  }

  /// As an int64 if that holds it, or else as a double, with the low bits of a uint64.
  [[nodiscard]] std::pair<Word, double> number() const {
    if (!is_floating(layout_->dtype)) {
      if (layout_->dtype != DType::uint64 || *words_ >= 0) return {*words_, 0};
      return {*words_ & 2047, static_cast<double>(static_cast<std::uint64_t>(*words_ & ~Word{2047}))};
    }
    const auto x = std::bit_cast<double>(*words_);
    if (x == std::trunc(x) && x >= -0x1p63 && x < 0x1p63) return {static_cast<Word>(x), 0};
    return {0, x};
  }

  /// The number modulo the prime 2^61 - 1, where a power of two is a rotation of the bits.
  [[nodiscard]] Word hash_of_number() const {
    auto [hash, x] = number();
    if (!std::isfinite(x)) return x > 0 ? 314159 : -314159;
    if (x != 0) {
      int exponent = 0;
      const auto digits = static_cast<std::uint64_t>(std::frexp(std::abs(x), &exponent) * 0x1p53);
      const int turn = ((exponent - 53) % 61 + 61) % 61;
      hash += (x < 0 ? -1 : 1) * static_cast<Word>((digits << turn & prime) | digits >> (61 - turn));
    }
    if (hash >= prime || hash <= -prime) hash %= prime;
    return hash == -1 ? -2 : hash;
  }

  Session& session_;
  const Layout* layout_;
  const Word* words_;
};

/// The slot of a set that has the key, or -1.
Word find_in_set(Session& session, const Block& set, const Key& key);

}  // namespace hotloop::formula::jit
