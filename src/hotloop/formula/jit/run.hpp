#pragma once

// What a compiled function calls while it runs: memory, containers, strings, threads and the way to Python.
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "hotloop/core/random.hpp"
#include "hotloop/formula/jit/mirror.hpp"

namespace hotloop::formula::jit {

class Session;

/// The memory of an array, or a container. Generated code reads the first four members itself.
struct Block {
  enum class Content : std::uint8_t { written, zeros, nothing };

  Word* data = nullptr;
  Word size = 0;    // bytes of an array, items of a list, or entries of a table with the removed ones
  Word living = 0;  // entries of a table; or one more than a deque's maxlen
  Word filled = 0;  // slots of a set that have had an entry
  Word capacity = 0;
  Word front = 0;   // the items for which a list has room before its first
  Word finger = 0;  // the slot from which a set is popped next
  int site = -1;    // none for an array
  int width = 0;    // words in an item or entry
  bool is_set = false;
  bool is_reached = false;
  bool overlaps_itself = false;
  Content content = Content::written;  // of an array without a mirror; kept up only in a call with a GPU
  const Layout* key = nullptr;         // of a table
  void* original = nullptr;            // the caller's object, if this came from outside
  std::shared_ptr<void> owner{};       // of an array's data, unless this block frees it; or of `original`
  std::vector<std::int32_t> index{};   // a dict's open addressing: positions of entries, or -1
  std::shared_ptr<Mirror>
      mirror{};  // of an array that a GPU has used, or that is the caller's in such a call

  [[nodiscard]] Word* item(Word position) const { return data + position * width; }
  [[nodiscard]] Word* allocation() const { return item(-front); }
};

inline constexpr Word data_offset = 0;
inline constexpr Word size_offset = 8;
inline constexpr Word living_offset = 16;
inline constexpr Word filled_offset = 24;

// NOLINTBEGIN(performance-no-int-to-ptr): addresses are words in generated code
inline Block& block_at(Word address) { return *reinterpret_cast<Block*>(address); }
template <class T>
HOTLOOP_FUNCTION T* memory_at(Word address) {
  return reinterpret_cast<T*>(address);
}
// NOLINTEND(performance-no-int-to-ptr)
inline Word word_of(const void* address) { return reinterpret_cast<Word>(address); }

/// Which of the errors of a Site an operation has met, or -1.
HOTLOOP_FUNCTION int float_error_in(double result, double a, double b) {
  if (std::isnan(result) && !std::isnan(a) && !std::isnan(b)) return 2;
  return std::isinf(result) && std::isfinite(a) && std::isfinite(b) ? (a == 0 ? 1 : 0) : -1;
}

/// The most words that a call may take or give.
inline constexpr int most_words = 1024;
/// The number of a fault that only passes on the one that is noted already.
inline constexpr int passed_on = 0;

/// The state of one call, or of one chunk of a loop that threads share. It owns the blocks that it makes.
class Run {
 public:
  using Chunk = bool(const void* body, Run& run, Word begin, Word end);

  Run(Session& session, std::uint64_t seed, std::uint64_t stream);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  Word words[most_words];  // arguments and results on their way
  int fault = passed_on;
  std::shared_ptr<void> exception;  // Python's, if that is the fault

  // heap.cpp
  Word new_array(Word items, Word item_size, Word zeroed);
  Word new_container(Word site);
  Block& new_block();
  void note_bytes(Word bytes) { fresh_bytes_ += bytes; }
  /// A loop frees the blocks that it made, once enough have gathered, but for those that it still holds.
  [[nodiscard]] Word blocks_so_far() const { return static_cast<Word>(blocks_.size()); }
  template <class... Words>
  void collect(Word first, Words... held) {
    if (fresh_bytes_ > bytes_before_collecting_) [[unlikely]]
      free_unreachable(first, {held...});
  }
  /// The same for a loop whose passes hold none of each other's, which reuses them at once.
  void release_since(Word first) {
    if (blocks_so_far() > first) release_all(first);
  }
  static bool overlap(Word a, Word b) {
    if (a == 0 || b == 0) return false;
    const Word a_start = word_of(block_at(a).data);
    const Word b_start = word_of(block_at(b).data);
    return a_start < b_start + block_at(b).size && b_start < a_start + block_at(a).size;
  }
  static bool overlaps_itself(Word block) { return block != 0 && block_at(block).overlaps_itself; }

  // tables.cpp
  void reserve(Block& container, Word items);
  template <class... Words>
  void append(Word address, Words... item) {
    Block& list = block_at(address);
    if (list.size == list.capacity) [[unlikely]]
      reserve(list, list.size + 1);
    [[maybe_unused]] Word* next = list.data + list.size++ * Word{sizeof...(item)};
    ((*next++ = item), ...);
  }
  /// Replaces `removed` items at a position by `added` ones that have no value yet.
  void splice(Word list, Word position, Word removed, Word added);
  static void limit(Word deque, Word maxlen) { block_at(deque).living = maxlen + 1; }
  /// The position of the entry whose key equals these words of `layout`, or -1.
  template <class... Words>
  Word find(Word table, Word layout, Words... key) {
    const Word all[] = {key..., 0};
    return find_key(block_at(table), layout, all);
  }
  /// The same for a key in the table's own layout, which gets an entry if it has none.
  template <class... Words>
  Word insert(Word table, Words... key) {
    const Word all[] = {key..., 0};
    return insert_key(block_at(table), all);
  }
  Word insert_key(Block& table, const Word* key);
  static void remove(Word table, Word position);
  void clear(Word table);

  // sets.cpp
  /// To the fewest slots that are more than these.
  void resize_set(Word set, Word slots);
  /// Puts each key into the slot that it has in another set of the same keys.
  void arrange_like(Word set, Word model);
  static Word slot_to_pop(Word set);
  /// For a set whose slots have been filled with keys as those of one of Python's.
  void finish_set(Block& set);

  // run.cpp
  bool fail(int number) {
    if (number != passed_on) fault = number;
    return false;
  }
  [[nodiscard]] bool is_stopped() const { return *stopped_ != 0; }
  /// For a loop that may never end in a pass that Python would not have reached.
  [[nodiscard]] bool is_needless() const {
    return is_stopped() ||
           (first_failed_ != nullptr && first_failed_->load(std::memory_order_relaxed) < chunk_);
  }
  [[nodiscard]] bool has_room() const;
  template <class Routine>
  bool descend(const Routine& routine) {
    ++depth_;
    const bool succeeded = routine(routine, *this);
    --depth_;
    return succeeded;
  }
  [[nodiscard]] Word take(Word position) const { return words[position]; }
  void give(Word position, Word word) { words[position] = word; }
  template <class... Words>
  bool call_host(Word call, Words... arguments) {
    const Word all[] = {arguments..., 0};
    return call_host_with(call, all);
  }
  Word read_text(Word address, Word bytes, Word block);
  void write_text(Word address, Word bytes, Word text, Word block);
  Word text_length(Word text);
  Word compare_texts(Word a, Word b);
  /// Notes an infinity or NaN that an operation has made of other numbers, as Action::signal has it.
  void signal(Word site, double result, double a, double b) const;
  double uniform() { return random_.uniform(); }
  Word random_bits() { return static_cast<Word>(random_.bits()); }
  void reseed(Word seed) { random_ = Random(seed); }

  // sharing.cpp
  struct Loop {
    Word passes;
    double nanoseconds;  // for each
    int partials;        // the words that each chunk gives
    bool may_fail;
    bool may_start_over;                  // its lanes need can_start_over()
    Word counted_bytes;                   // of the arrays of which each chunk has its own counts
    Word pack;                            // the passes that run side by side on lanes
    std::initializer_list<Word> written;  // blocks
  };
  /// Runs body(run, begin, end) over the passes, in chunks that do not depend on the number of threads.
  /// If one fails, the caller's arrays are left as by a loop that stopped there.
  template <class Body>
  bool share(const Loop& loop, const Body& body) {
    return share(loop, &body, [](const void* erased, Run& run, Word begin, Word end) {
      const Body copy = *static_cast<const Body*>(erased);  // so that no store can seem to change it
      return copy(run, begin, end);
    });
  }
  [[nodiscard]] Word chunks() const { return chunks_; }
  [[nodiscard]] Word partial(Word position) const { return partials_[position]; }
  /// In a chunk: whether all that the loop has written is undone if the chunk fails, and done again in order.
  [[nodiscard]] bool can_start_over() const { return can_start_over_; }
  /// In a chunk: a list whose items go to the end of this one after those of the chunks before.
  Word appendix_to(Word list);
  /// In a chunk: how far from an array is the copy to use in its place. Each pass fills a scratch array anew.
  Word scratch_shift(Word array);
  /// The same for an array of a DType to which passes only add. A float's sum and loss are at twice its
  /// address, past this.
  Word counts_shift(Word array, Word dtype);
  static Word bytes_of_array(Word array) { return array == 0 ? 0 : block_at(array).size; }

  // gpu.cpp, and only in a call with a GPU
  void will_read(Word array, Word address, Word bytes) const {
    Mirror* const mirror = array == 0 ? nullptr : block_at(array).mirror.get();
    if (mirror != nullptr && !mirror->is_on_host) [[unlikely]]
      fetch(*mirror, address, bytes);
  }
  void has_written(Word array, Word address, Word bytes) const {
    Block& block = block_at(array);
    block.content = Block::Content::written;
    if (block.mirror && block.mirror->is_on_gpu) [[unlikely]]
      send(block, address, bytes);
  }
  void to_host(Word array, bool is_written) const;
  void all_to_host() const;

  // launching.cpp
  /// Whether a loop with passes this long does better to leave the GPU to the loops inside it.
  [[nodiscard]] bool prefers_inner_launches(double nanoseconds, Word items) const;
  /// Returns false, with nothing changed, if the host would be faster or a pass has failed. Else each of the
  /// GPU's threads counts as a chunk. The blocks of the loop's arrays are given first.
  template <class... Words>
  bool launch(Word loop, Word items, double nanoseconds, Words... given) {
    Word all[] = {given..., 0};
    return launch_with(loop, items, nanoseconds, all);
  }

  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] const std::vector<Block*>& blocks() const { return blocks_; }

 private:
  struct Outcome;
  static constexpr Word fewest_bytes_to_collect = 1 << 17;  // so few temporaries stay in the cache

  void free_unreachable(Word first, std::initializer_list<Word> held);
  void release(Block* block);
  void release_all(Word first);
  Word find_key(const Block& table, Word layout, const Word* key) const;
  Word insert_into_set(Block& set, const Word* key);
  void make_room_in_front(Block& list, Word items);
  bool call_host_with(Word call, const Word* arguments);
  bool share(const Loop& loop, const void* body, Chunk* chunk);
  bool adopt(Outcome& outcome);
  void fetch(Mirror& mirror, Word address, Word bytes) const;
  void send(Block& array, Word address, Word bytes) const;
  bool launch_with(Word number, Word items, double work, Word* given);

  Session& session_;
  const volatile std::sig_atomic_t* stopped_;
  const std::atomic<Word>* first_failed_ = nullptr;
  Word chunk_ = 0;
  Word depth_ = 0;
  const char* stack_start_;
  Random random_;
  std::vector<Block*> blocks_;
  std::vector<Block*> spares_;
  Word fresh_bytes_ = 0;
  Word bytes_before_collecting_ = fewest_bytes_to_collect;
  std::vector<std::pair<Word, Word>> appendices_;
  struct Counts {
    Word array;
    Word dtype;
    std::vector<Word> added;

    void add() const;
  };
  std::vector<Counts> counts_;
  bool is_last_chunk_ = false;
  bool can_start_over_ = false;
  Word chunks_ = 0;
  std::vector<Word> partials_;
};

using Entry = bool(Run&);
inline constexpr const char* entry_symbol = "hotloop_jit_entry";

}  // namespace hotloop::formula::jit
