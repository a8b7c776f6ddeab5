// Lists and dicts. A dict has its entries in the order of their insertion, under an open index.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "hotloop/core/error.hpp"
#include "hotloop/core/huge_pages.hpp"
#include "hotloop/formula/jit/key.hpp"

namespace hotloop::formula::jit {
namespace {

// Fibonacci hashing, whose top bits spread a run of ints without a collision.
Word living_hash(const Key& key) { return static_cast<Word>(key.hash(false) * 0x9e3779b97f4a7c15U | 1U); }
std::size_t first_place(Word hash, std::size_t mask) {
  return static_cast<std::size_t>(hash) >> std::countl_zero(mask);
}

/// The place in the index that has the key, or else the empty one where it would go.
std::size_t place_of(Session& session, const Block& table, const Key& key, Word hash) {
  const std::size_t mask = table.index.size() - 1;
  std::size_t place = first_place(hash, mask);
  for (; table.index[place] >= 0; place = (place + 1) & mask) {
    const Word* const entry = table.item(table.index[place]);
    if (*entry == hash && Key(session, *table.key, entry + 1) == key) break;
  }
  return place;
}

/// Drops the removed entries, and leaves room for as many more as there are.
void rebuild(Block& table) {
  if (table.living >= INT32_MAX / 4) fail(ErrorKind::out_of_memory, "a dict has too many entries");
  table.index.assign(std::bit_ceil<std::size_t>(4 * table.living + 8), -1);
  const std::size_t mask = table.index.size() - 1;
  std::int32_t kept = 0;
  for (Word position = 0; position < table.size; ++position) {
    const Word hash = *table.item(position);
    if (hash == 0) continue;
    std::memmove(table.item(kept), table.item(position), table.width * sizeof(Word));
    std::size_t place = first_place(hash, mask);
    while (table.index[place] >= 0) place = (place + 1) & mask;
    table.index[place] = kept++;
  }
  table.size = kept;
}

}  // namespace

void Run::reserve(Block& container, Word items) {
  if (items <= container.capacity) return;
  if (container.front > 0) {
    std::memmove(container.allocation(), container.data, container.size * container.width * sizeof(Word));
    container.data = container.allocation();
    container.capacity += std::exchange(container.front, 0);
    if (2 * items <= container.capacity) return;
  }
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

void Run::make_room_in_front(Block& list, Word items) {
  const Word room = items + list.size / 2;
  reserve(list, list.size + room);
  std::memmove(list.item(room), list.data, list.size * list.width * sizeof(Word));
  list.data = list.item(room);
  list.front += room;
  list.capacity -= room;
}

void Run::splice(Word list, Word position, Word removed, Word added) {
  Block& items = block_at(list);
  // The start moves in place of the other items, so that a queue takes constant time at both ends.
  if (position == 0 && removed < items.size) {
    const Word shift = removed - added;
    if (items.front + shift < 0) make_room_in_front(items, -shift);
    items.data = items.item(shift);
    items.front += shift;
    items.capacity -= shift;
    items.size -= shift;
    return;
  }
  reserve(items, items.size + added - removed);
  const Word moved = items.size - position - removed;
  if (moved > 0)
    std::memmove(items.item(position + added), items.item(position + removed),
                 moved * items.width * sizeof(Word));
  items.size += added - removed;
}

Word Run::find_key(const Block& table, Word layout, const Word* key) const {
  if (table.living == 0) return -1;
  const Key wanted(session_, session_.manifest.keys[layout], key);
  if (table.is_set) return find_in_set(session_, table, wanted);
  return table.index[place_of(session_, table, wanted, living_hash(wanted))];
}

Word Run::insert_key(Block& table, const Word* key) {
  if (table.is_set) return insert_into_set(table, key);
  const Key wanted(session_, *table.key, key);
  const Word hash = living_hash(wanted);
  std::size_t place = table.index.empty() ? 0 : place_of(session_, table, wanted, hash);
  if (!table.index.empty() && table.index[place] >= 0) return table.index[place];
  wanted.require_no_nan();
  if (2 * table.size >= std::ssize(table.index)) {
    rebuild(table);
    place = place_of(session_, table, wanted, hash);
  }
  reserve(table, table.size + 1);
  Word* const entry = table.item(table.size);
  *entry = hash;
  std::fill(std::copy_n(key, table.key->words(), entry + 1), entry + table.width, 0);
  table.index[place] = static_cast<std::int32_t>(table.size);
  ++table.living;
  return table.size++;
}

void Run::remove(Word table, Word position) {
  Block& entries = block_at(table);
  *entries.item(position) = 0;
  if (entries.is_set) entries.item(position)[entries.width - 1] = -1;
  --entries.living;
}

void Run::clear(Word table) {
  Block& entries = block_at(table);
  entries.size = entries.living = 0;
  entries.index.clear();
  if (entries.is_set) resize_set(table, 0);
}

}  // namespace hotloop::formula::jit
