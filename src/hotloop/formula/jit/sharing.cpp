// Shares the passes of a loop among threads.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <exception>
#include <optional>

#include "hotloop/formula/jit/session.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"

namespace hotloop::formula::jit {
namespace {

constexpr double nanoseconds_in_a_chunk = 8000;
constexpr double most_chunks = 512;
constexpr double most_counted_bytes = 1 << 27;  // over all chunks
constexpr Word whole_packs = 64;
constexpr Word fewest_packs = 8;
constexpr double nanoseconds_to_save_a_byte = 0.15;

Word bytes_in(const Block& block) {
  return block.size * (block.site < 0 ? 1 : block.width * Word{sizeof(Word)});
}

/// Copies of the arrays that a loop writes, so that it can be run again in order if it fails.
class Backup {
 public:
  explicit Backup(std::initializer_list<Word> arrays) {
    for (const Word address : arrays) {
      if (address == 0) continue;
      const Block& array = block_at(address);
      // NOLINTNEXTLINE(modernize-make-unique): that would zero it first
      copies_.emplace_back(&array, std::unique_ptr<char[]>(new char[bytes_in(array)]));
      std::memcpy(copies_.back().second.get(), array.data, bytes_in(array));
    }
  }
  void restore() const {
    for (const auto& [array, copy] : copies_) std::memcpy(array->data, copy.get(), bytes_in(*array));
  }

 private:
  std::vector<std::pair<const Block*, std::unique_ptr<char[]>>> copies_;
};

}  // namespace

struct Run::Outcome {
  bool succeeded = false;
  int fault = passed_on;
  std::shared_ptr<void> exception;
  std::exception_ptr thrown;
  struct Appendix {
    Word list;
    Word items;
    std::vector<Word> words;
  };
  std::vector<Appendix> appendices;
  std::vector<Counts> counts;
};

Word Run::appendix_to(Word list) {
  return list == 0 ? 0 : appendices_.emplace_back(list, new_container(block_at(list).site)).second;
}

// The last chunk leaves in the array what the last pass would.
Word Run::scratch_shift(Word array) {
  if (first_failed_ == nullptr || is_last_chunk_) return 0;
  return word_of(block_at(new_array(block_at(array).size, 1, 0)).data) - word_of(block_at(array).data);
}

Word Run::counts_shift(Word array, Word dtype) {
  const Word scale = is_floating(static_cast<DType>(dtype)) ? 2 : 1;
  if (array == 0 || (first_failed_ == nullptr && scale == 1)) return 0;
  counts_.push_back({array, dtype, std::vector<Word>(scale * (block_at(array).size / sizeof(Word) + 1))});
  return word_of(counts_.back().added.data()) - scale * word_of(block_at(array).data);
}

void Run::Counts::add() const {
  visit_dtype(static_cast<DType>(dtype), [&]<class T>(T) {
    auto* const totals = memory_at<T>(word_of(block_at(array).data));
    const auto* const terms = memory_at<T>(word_of(added.data()));
    for (Word i = 0; i < block_at(array).size / Word{sizeof(T)}; ++i) {
      // What lies between the elements of a strided array is not to be touched.
      if constexpr (std::is_floating_point_v<T>) {
        const T term = std::isfinite(terms[2 * i]) ? terms[2 * i] + terms[2 * i + 1] : terms[2 * i];
        if (term != 0) totals[i] += term;
      } else if (terms[i] != 0) {
        totals[i] = static_cast<T>(static_cast<std::uint64_t>(totals[i]) + terms[i]);
      }
    }
  });
}

bool Run::adopt(Outcome& outcome) {
  for (const Counts& counts : outcome.counts) counts.add();
  for (const auto& [list, items, added] : outcome.appendices) {
    const Word end = block_at(list).size;
    splice(list, end, 0, items);
    std::ranges::copy(added, block_at(list).item(end));
  }
  if (outcome.thrown) std::rethrow_exception(outcome.thrown);
  if (outcome.succeeded) return true;
  fault = outcome.fault;
  exception = std::move(outcome.exception);
  return false;
}

bool Run::share(const Loop& loop, const void* body, Chunk* chunk) {
  const double work = static_cast<double>(loop.passes) * loop.nanoseconds;
  const auto counted_bytes = static_cast<double>(loop.counted_bytes);
  const auto wanted = static_cast<Word>(
      std::max(1.0, std::min({work / (nanoseconds_in_a_chunk + nanoseconds_per_counted_byte * counted_bytes),
                              most_counted_bytes / (counted_bytes + 1), most_chunks})));
  Word length = (loop.passes - 1) / wanted + 1;
  // Passes that fill no pack get no lanes. Few passes do better on many threads.
  const Word unit = length > 4 * whole_packs ? whole_packs : loop.pack;
  if (length > unit || loop.passes >= fewest_packs * unit) length += (unit - length % unit) % unit;
  chunks_ = (loop.passes - 1) / length + 1;
  partials_.resize(chunks_ * loop.partials);
  const std::uint64_t seed = session_.manifest.draws_numbers ? random_.bits() : 0;
  std::optional<Backup> backup;

  const auto run_chunk = [&](Word number, const std::atomic<Word>* first_failed) {
    Outcome outcome;
    Run run(session_, seed, number);
    if (first_failed != nullptr) run.first_failed_ = first_failed;
    run.chunk_ = number;
    run.can_start_over_ = backup.has_value();
    run.is_last_chunk_ = number + 1 == chunks_;
    try {
      outcome.succeeded = chunk(body, run, number * length, std::min(loop.passes, (number + 1) * length));
    } catch (...) {
      outcome.thrown = std::current_exception();
    }
    outcome.counts = std::move(run.counts_);
    std::copy_n(run.words, loop.partials, partials_.begin() + number * loop.partials);
    outcome.fault = run.fault;
    outcome.exception = std::move(run.exception);
    for (const auto& [list, appendix] : run.appendices_) {
      const Block& items = block_at(appendix);
      outcome.appendices.push_back({list, items.size, {items.data, items.item(items.size)}});
    }
    return outcome;
  };
  const auto run_in_order = [&] {
    for (Word number = 0; number < chunks_; ++number) {
      Outcome outcome = run_chunk(number, nullptr);
      if (!adopt(outcome)) return false;
    }
    return true;
  };

  // Passes after one that fails must leave no trace in what the caller can see.
  bool needs_backup = false;
  double written_bytes = 0;
  for (const Word array : loop.written) {
    if (array == 0) continue;
    needs_backup =
        needs_backup || (loop.may_fail && (block_at(array).owner || session_.manifest.outlives_faults));
    written_bytes += static_cast<double>(bytes_in(block_at(array)));
  }
  const bool is_cheap_to_save = written_bytes * nanoseconds_to_save_a_byte <= work / 3;
  // Lanes round differently, so whether they run must not depend on the threads.
  const bool saves_for_lanes = loop.may_start_over && is_cheap_to_save;
  if (!saves_for_lanes &&
      (chunks_ == 1 || session_.executor.concurrency() == 1 || (needs_backup && !is_cheap_to_save)))
    return run_in_order();
  if (needs_backup || saves_for_lanes) backup.emplace(loop.written);

  std::vector<Outcome> outcomes(chunks_);
  std::atomic<Word> first_failed = chunks_;
  for_each_group(HostThreads{session_.executor}, "hotloop::formula::jit", chunks_,
                 [&](const HostGroup&, Index number) {
                   if (number > first_failed) return;
                   outcomes[number] = run_chunk(number, &first_failed);
                   Word seen = first_failed;
                   while (!outcomes[number].succeeded && number < seen &&
                          !first_failed.compare_exchange_weak(seen, number)) {
                   }
                 },
                 {.nanoseconds = work / static_cast<double>(chunks_)});
  if (first_failed < chunks_ && backup && !is_stopped()) {
    backup->restore();
    backup.reset();
    return run_in_order();
  }
  return std::ranges::all_of(outcomes, [&](Outcome& outcome) { return adopt(outcome); });
}

}  // namespace hotloop::formula::jit
