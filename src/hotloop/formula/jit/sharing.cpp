// Shares the passes of a loop among threads.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <exception>
#include <mutex>

#include "hotloop/formula/jit/session.hpp"
#include "hotloop/kokkos_ext/host_threads.hpp"

namespace hotloop::formula::jit {
namespace {

constexpr double nanoseconds_in_a_chunk = 8000;
constexpr double most_chunks = 512;
constexpr double nanoseconds_per_private_byte = 4;  // many times what it costs
constexpr Word whole_packs = 64;
constexpr double nanoseconds_to_save_a_byte = 0.15;

Word bytes_in(const Block& block) {
  return block.size * (block.site < 0 ? 1 : block.width * Word{sizeof(Word)});
}

/// Copies of the arrays that a loop writes, so that it can be run again in order if it fails.
class Backup {
 public:
  void add(const Block& array) {
    // NOLINTNEXTLINE(modernize-make-unique): that would zero it first
    copies_.emplace_back(&array, std::unique_ptr<char[]>(new char[bytes_in(array)]));
    std::memcpy(copies_.back().second.get(), array.data, bytes_in(array));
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
};

Word Run::appendix_to(Word list) {
  return list == 0 ? 0 : appendices_.emplace_back(list, new_container(block_at(list).site)).second;
}

// The last chunk leaves in the array what the last pass would.
Word Run::scratch_shift(Word array) {
  if (first_failed_ == nullptr || is_last_chunk_) return 0;
  return word_of(block_at(new_array(block_at(array).size, 1, 0)).data) - word_of(block_at(array).data);
}

Word Run::counts_shift(Word array, Word item_size) {
  if (first_failed_ == nullptr || array == 0) return 0;
  counts_.push_back({array, new_array(block_at(array).size, 1, 1), item_size});
  return word_of(block_at(counts_.back().copy).data) - word_of(block_at(array).data);
}

void Run::add_counts() const {
  for (const Counts& counts : counts_) {
    const DType dtype = std::array{DType::uint8, DType::uint16, DType::uint32,
                                   DType::uint64}[std::countr_zero(static_cast<unsigned>(counts.item_size))];
    visit_dtype(dtype, [&]<class T>(T) {
      auto* const totals = memory_at<T>(word_of(block_at(counts.array).data));
      const auto* const added = memory_at<T>(word_of(block_at(counts.copy).data));
      for (Word i = 0; i < block_at(counts.array).size / counts.item_size; ++i) {
        if (added[i] != 0) totals[i] = static_cast<T>(totals[i] + added[i]);
      }
    });
  }
}

bool Run::adopt(Outcome& outcome) {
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
  const auto wanted = static_cast<Word>(std::clamp(
      work /
          (nanoseconds_in_a_chunk + nanoseconds_per_private_byte * static_cast<double>(loop.private_bytes)),
      1.0, most_chunks));
  Word length = (loop.passes - 1) / wanted + 1;
  if (length > 4 * whole_packs) length += -length & (whole_packs - 1);
  chunks_ = (loop.passes - 1) / length + 1;
  partials_.resize(chunks_ * loop.partials);
  const std::uint64_t seed = session_.manifest.draws_numbers ? random_.bits() : 0;

  std::mutex adding;
  const auto run_chunk = [&](Word number, const std::atomic<Word>* first_failed) {
    Outcome outcome;
    Run run(session_, seed, number);
    if (first_failed != nullptr) run.first_failed_ = first_failed;
    run.chunk_ = number;
    run.is_last_chunk_ = number + 1 == chunks_;
    try {
      outcome.succeeded = chunk(body, run, number * length, std::min(loop.passes, (number + 1) * length));
    } catch (...) {
      outcome.thrown = std::current_exception();
    }
    if (!run.counts_.empty()) {
      const std::lock_guard lock(adding);
      run.add_counts();
    }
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
    needs_backup = needs_backup || (loop.may_fail && (block_at(array).owner || session_.manifest.catches));
    written_bytes += static_cast<double>(bytes_in(block_at(array)));
  }
  if (chunks_ == 1 || session_.executor.concurrency() == 1 ||
      (needs_backup && written_bytes * nanoseconds_to_save_a_byte > work / 3)) {
    return run_in_order();
  }
  Backup backup;
  for (const Word array : needs_backup ? loop.written : std::initializer_list<Word>{}) {
    if (array != 0) backup.add(block_at(array));
  }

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
  if (first_failed < chunks_ && needs_backup && !is_stopped()) {
    backup.restore();
    return run_in_order();
  }
  return std::ranges::all_of(outcomes, [&](Outcome& outcome) { return adopt(outcome); });
}

}  // namespace hotloop::formula::jit
