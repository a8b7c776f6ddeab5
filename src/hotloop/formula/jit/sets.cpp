// Sets. Programs count on the order in which CPython gives a set's items, so the slots here are probed,
// reused and resized by the same rules as there.
#include <algorithm>

#include "hotloop/formula/jit/key.hpp"

namespace hotloop::formula::jit {
namespace {

constexpr Word fewest_slots = 8;
constexpr Word neighbours_to_probe = 9;
constexpr Word largest_to_quadruple = 50000;

/// That of a slot without an entry is 0 if it never had one, and else -1.
Word& hash_in(const Block& set, Word slot) { return set.item(slot)[set.width - 1]; }
bool is_taken(const Block& set, Word slot) { return *set.item(slot) != 0; }
bool is_unused(const Block& set, Word slot) { return !is_taken(set, slot) && hash_in(set, slot) == 0; }

Key key_in(Session& session, const Block& set, Word slot) { return {session, *set.key, set.item(slot) + 1}; }

/// The first slot for a hash that is unused or wanted.
template <class Test>
Word probe(const Block& set, Word hash, const Test& is_wanted) {
  const Word mask = set.size - 1;
  auto unused_bits = static_cast<std::uint64_t>(hash);
  for (Word first = hash & mask;; first = (5 * first + 1 + static_cast<Word>(unused_bits >>= 5U)) & mask) {
    const Word last = first + neighbours_to_probe <= mask ? first + neighbours_to_probe : first;
    for (Word slot = first; slot <= last; ++slot) {
      if (is_unused(set, slot) || is_wanted(slot)) return slot;
    }
  }
}

/// Leaves it with this many unused slots, and returns the words of its entries.
std::vector<Word> take_entries(Run& run, Block& set, Word slots) {
  std::vector<Word> entries(set.data, set.item(set.size));
  run.reserve(set, slots);
  set.size = slots;
  set.filled = set.living;
  std::fill(set.data, set.item(slots), 0);
  return entries;
}

}  // namespace

Word find_in_set(Session& session, const Block& set, const Key& key) {
  const Word hash = key.hash(true);
  const Word found = probe(
      set, hash, [&](Word slot) { return hash_in(set, slot) == hash && key_in(session, set, slot) == key; });
  return is_taken(set, found) ? found : -1;
}

Word Run::insert_into_set(Block& set, const Word* key) {
  const Key wanted(session_, *set.key, key);
  const Word hash = wanted.hash(true);
  Word vacated = -1;
  Word found = probe(set, hash, [&](Word slot) {
    if (!is_taken(set, slot)) vacated = slot;
    return hash_in(set, slot) == hash && key_in(session_, set, slot) == wanted;
  });
  if (is_taken(set, found)) return found;
  wanted.require_no_nan();
  if (vacated >= 0) found = vacated;
  *set.item(found) = 1;
  std::copy_n(key, set.width - 2, set.item(found) + 1);
  hash_in(set, found) = hash;
  ++set.living;
  if (vacated < 0 && 5 * ++set.filled >= 3 * (set.size - 1))
    resize_set(word_of(&set), set.living * (set.living > largest_to_quadruple ? 2 : 4));
  return found;
}

void Run::resize_set(Word set, Word slots) {
  Block& table = block_at(set);
  const auto size = static_cast<Word>(std::bit_ceil<std::uint64_t>(std::max(slots + 1, fewest_slots)));
  const std::vector<Word> entries = take_entries(*this, table, size);
  for (auto entry = entries.begin(); entry != entries.end(); entry += table.width) {
    if (*entry != 0)
      std::copy_n(entry, table.width,
                  table.item(probe(table, entry[table.width - 1], [](Word) { return false; })));
  }
}

void Run::arrange_like(Word set, Word model) {
  Block& table = block_at(set);
  const std::vector<Word> entries = take_entries(*this, table, block_at(model).size);
  for (auto entry = entries.begin(); entry != entries.end(); entry += table.width) {
    if (*entry == 0) continue;
    const Key key(session_, *table.key, &entry[1]);
    std::copy_n(entry, table.width, table.item(find_in_set(session_, block_at(model), key)));
  }
}

Word Run::slot_to_pop(Word set) {
  Block& table = block_at(set);
  while (!is_taken(table, table.finger &= table.size - 1)) ++table.finger;
  return table.finger++;
}

void Run::finish_set(Block& set) {
  for (Word slot = 0; slot < set.size; ++slot) {
    set.filled += is_unused(set, slot) ? 0 : 1;
    if (!is_taken(set, slot)) continue;
    ++set.living;
    key_in(session_, set, slot).require_no_nan();
    hash_in(set, slot) = key_in(session_, set, slot).hash(true);
  }
  // The hash of an instance is another here.
  for (Word slot = 0; slot < set.size; ++slot) {
    if (is_taken(set, slot) && find_in_set(session_, set, key_in(session_, set, slot)) != slot)
      return resize_set(word_of(&set), set.size - 1);
  }
}

}  // namespace hotloop::formula::jit
