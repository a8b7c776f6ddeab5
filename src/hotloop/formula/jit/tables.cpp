// Lists, and the table behind dicts and sets: entries in the order of their insertion, under an open index.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "hotloop/core/error.hpp"
#include "hotloop/core/huge_pages.hpp"
#include "hotloop/formula/jit/session.hpp"

namespace hotloop::formula::jit {
namespace {

using Form = Layout::Form;

/// A key, which compares as in Python: 1, 1.0 and True are one.
class Key {
 public:
  Key(const Sites& sites, const Layout& layout, const Word* words)
      : sites_(sites), layout_(&layout), words_(words) {
    if (layout.form == Form::choice) layout_ = &layout.parts[*words_++];
  }

  [[nodiscard]] std::uint64_t hash() const {
    if (layout_->form == Form::number) return Random::mix(number().second);
    if (!is_tuple()) return Random::mix(layout_->words() == 0 ? 0 : *words_);
    std::uint64_t hash = 1;
    Parts parts(*this);
    for (Word i = 0; i < length(); ++i) hash = Random::mix(hash) + parts.next().hash();
    return hash;
  }

  bool operator==(const Key& other) const {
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

 private:
  class Parts {
   public:
    explicit Parts(const Key& tuple)
        : tuple_(tuple),
          is_stored_(tuple.layout_->form == Form::stored),
          words_(is_stored_ ? block_at(*tuple.words_).data : tuple.words_) {}
    Key next() {
      const Layout& part =
          is_stored_ ? tuple_.sites_[tuple_.layout_->site].item : tuple_.layout_->parts[position_++];
      return {tuple_.sites_, part, std::exchange(words_, words_ + part.words())};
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

  /// Whether an int64 holds it, and that or else the bits of a double.
  [[nodiscard]] std::pair<int, Word> number() const {
    if (!is_floating(layout_->dtype))
      return {layout_->dtype == DType::uint64 && *words_ < 0 ? 2 : 1, *words_};
    const auto x = std::bit_cast<double>(*words_);
    if (x == std::trunc(x) && x >= -0x1p63 && x < 0x1p63) return {1, static_cast<Word>(x)};
    return {0, *words_};
  }

  const Sites& sites_;
  const Layout* layout_;
  const Word* words_;
};

Word living_hash(const Key& key) { return static_cast<Word>(key.hash() | std::uint64_t{1} << 63); }

/// The place in the index that has the key, or else the empty one where it would go.
std::size_t place_of(const Sites& sites, const Block& table, const Key& key, Word hash) {
  const std::size_t mask = table.index.size() - 1;
  std::size_t place = hash & mask;
  for (; table.index[place] >= 0; place = (place + 1) & mask) {
    const Word* const entry = table.item(table.index[place]);
    if (*entry == hash && Key(sites, sites[table.site].key, entry + 1) == key) break;
  }
  return place;
}

/// Drops the removed entries, and leaves room for as many more as there are.
void rebuild(Block& table) {
  if (table.living >= INT32_MAX / 4) fail(ErrorKind::out_of_memory, "a dict or set has too many entries");
  table.index.assign(std::bit_ceil<std::size_t>(3 * table.living + 8), -1);
  const std::size_t mask = table.index.size() - 1;
  std::int32_t kept = 0;
  for (Word position = 0; position < table.size; ++position) {
    const Word hash = *table.item(position);
    if (hash == 0) continue;
    std::memmove(table.item(kept), table.item(position), table.width * sizeof(Word));
    std::size_t place = hash & mask;
    while (table.index[place] >= 0) place = (place + 1) & mask;
    table.index[place] = kept++;
  }
  table.size = kept;
}

}  // namespace

void Run::reserve(Block& container, Word items) {
  if (items <= container.capacity) return;
  const Word capacity = std::max({items, 2 * container.capacity, Word{4}});
  Word bytes = 0;
  const bool is_too_long =
      __builtin_mul_overflow(capacity, std::max(container.width, 1) * Word{sizeof(Word)}, &bytes);
  void* const data = is_too_long ? nullptr : std::realloc(container.data, bytes);  // NOLINT(*-no-malloc)
  if (data == nullptr) hotloop::fail(ErrorKind::out_of_memory, "cannot allocate a list of ", items, " items");
  advise_huge_pages(data, bytes);
  container.data = static_cast<Word*>(data);
  container.capacity = capacity;
  fresh_bytes_ += bytes / 2;
}

void Run::splice(Word list, Word position, Word removed, Word added) {
  Block& items = block_at(list);
  reserve(items, items.size + added - removed);
  const Word moved = items.size - position - removed;
  if (moved > 0)
    std::memmove(items.item(position + added), items.item(position + removed),
                 moved * items.width * sizeof(Word));
  items.size += added - removed;
}

Word Run::find_key(const Block& table, Word layout, const Word* key) const {
  if (table.living == 0) return -1;
  const Sites& sites = session_.manifest.sites;
  const Key wanted(sites, session_.manifest.keys[layout], key);
  return table.index[place_of(sites, table, wanted, living_hash(wanted))];
}

Word Run::insert_key(Block& table, const Word* key) {
  const Sites& sites = session_.manifest.sites;
  const Layout& layout = sites[table.site].key;
  const Key wanted(sites, layout, key);
  const Word hash = living_hash(wanted);
  std::size_t place = table.index.empty() ? 0 : place_of(sites, table, wanted, hash);
  if (!table.index.empty() && table.index[place] >= 0) return table.index[place];
  if (3 * table.size >= 2 * std::ssize(table.index)) {
    rebuild(table);
    place = place_of(sites, table, wanted, hash);
  }
  reserve(table, table.size + 1);
  Word* const entry = table.item(table.size);
  *entry = hash;
  std::fill(std::copy_n(key, layout.words(), entry + 1), entry + table.width, 0);
  table.index[place] = static_cast<std::int32_t>(table.size);
  ++table.living;
  return table.size++;
}

void Run::remove(Word table, Word position) {
  *block_at(table).item(position) = 0;
  --block_at(table).living;
}

void Run::clear(Word table) {
  Block& entries = block_at(table);
  entries.size = entries.living = 0;
  entries.index.clear();
}

}  // namespace hotloop::formula::jit
