#include <array>
#include <atomic>
#include <cmath>
#include <memory_resource>
#include <utility>

#include "hotloop/core/per_thread.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/detail/column_readers.hpp"
#include "hotloop/table/detail/numbers.hpp"

namespace hotloop::io::detail {
namespace {

constexpr std::array<std::uint64_t, 9> first_bytes_mask = {
    0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF, UINT64_MAX};

// Eight characters of a cell, with zeros past its end.
std::uint64_t word_at(const CellText& cell, std::size_t at) {
  return load_word(cell.data + at) & first_bytes_mask[std::min<std::size_t>(cell.size - at, 8)];
}

bool same_label(const CellText& a, const CellText& b) {
  if (a.size != b.size || a.quoted != b.quoted) return false;
  std::uint64_t differences = 0;
  for (std::size_t at = 0; at < a.size; at += 8) differences |= word_at(a, at) ^ word_at(b, at);
  return differences == 0;
}

// One thread's open-addressed table of the labels that it has met.
class LabelDictionary {
 public:
  struct Entry {
    std::uint64_t first_word = 0;
    const char* data = nullptr;
    std::uint32_t size : 31 = 0;
    std::uint32_t quoted : 1 = 0;
    std::int32_t id = 0;

    [[nodiscard]] CellText cell() const { return {data, size, quoted != 0}; }
  };

  static std::uint64_t hash_of(const CellText& cell) {
    std::uint64_t hash = cell.size;
    for (std::size_t at = 0; at < cell.size; at += 8) {
      hash = (hash ^ word_at(cell, at)) * 0x9E3779B97F4A7C15U;
      hash ^= hash >> 32;
    }
    return (hash * 0xD6E8FEB86659FD93U) >> 24;
  }

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&entries_[hash & (entries_.size() - 1)]); }

  std::int32_t id_of(const CellText& cell, std::uint64_t hash, std::atomic<std::int64_t>& next_id) {
    Entry& entry = place_of(cell, hash);
    if (entry.data != nullptr) return entry.id;
    const auto id = static_cast<std::int32_t>(next_id++);
    // With room to load a word at its end.
    char* const text = static_cast<char*>(texts_.allocate(cell.size + 7, 1));
    std::fill_n(std::copy_n(cell.data, cell.size, text), 7, '\0');
    entry = {word_at(cell, 0), text, cell.size, cell.quoted ? 1U : 0U, id};
    if (2 * ++count_ > entries_.size()) grow();
    return id;
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  Entry& place_of(const CellText& cell, std::uint64_t hash) {
    const std::uint64_t first_word = word_at(cell, 0);
    for (;; ++hash) {
      Entry& entry = entries_[hash & (entries_.size() - 1)];
      if (entry.data == nullptr) return entry;
      if (entry.first_word == first_word && entry.size == cell.size && (entry.quoted != 0) == cell.quoted &&
          (cell.size <= 8 || same_label(entry.cell(), cell))) {
        return entry;
      }
    }
  }

  void grow() {
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(2 * entries_.size()))) {
      if (entry.data != nullptr) place_of(entry.cell(), hash_of(entry.cell())) = entry;
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(64);
  std::size_t count_ = 0;
  std::pmr::monotonic_buffer_resource texts_;
};

// The integer that a label spells in the one plain way. Ids that went through floats count too: pandas writes
// "12.0", numpy.savetxt "1.200000000000000000e+01", and R "1e+05".
std::optional<std::int64_t> label_as_integer(std::string_view name) {
  if (name.find("e+") != std::string_view::npos) {
    const double value = parse_number(name, '.').value_or(NAN);
    if (std::abs(value) < 0x1p53 && value == std::floor(value)) return static_cast<std::int64_t>(value);
  }
  const std::size_t mark = name.find_last_not_of('0');
  if (name.ends_with(",0") || (name.ends_with('0') && mark < name.size() && name[mark] == '.'))
    name = name.substr(0, mark);
  const std::optional<std::int64_t> value = parse_integer(name);
  return value && std::to_string(*value) == name ? value : std::nullopt;
}

// While parsing, a small integer is its own code and needs no lookup. Any other label gets the complement
// of an id from its thread's dictionary. `finish` sorts the labels and rewrites the codes.
class LabelReader final : public StoringReader<std::int32_t> {
 public:
  LabelReader(std::size_t column, Labels& into, bool takes_empty)
      : StoringReader(into.codes, 1), column_(column), labels_(into), takes_empty_(takes_empty) {}

  void start(std::size_t slots) override {
    StoringReader::start(slots);
    dictionaries_.take_all();
    next_id_ = 0;
    seen_ = std::vector<std::atomic<bool>>(std::clamp<std::size_t>(slots / 2, 1024, std::size_t{1} << 24));
  }

  void convert(const RowBatch& batch) override {
    std::int32_t* codes = slot(batch.slot);
    struct Lookup {
      std::size_t row;
      std::uint64_t hash;
    };
    Column<Lookup> to_look_up(batch.rows());
    std::size_t lookups = 0;
    bool has_repeats = false;
    const std::span<std::atomic<bool>> seen = seen_;
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      const CellText& cell = batch.at(row, column_);
      if (cell.size == 0 && !takes_empty_)
        throw TableFault{batch.lines[row], "found an empty cell, expected an id or name", column_};
      const bool plain = cell.size - 1 < 8 && (*cell.data != '0' || cell.size == 1);
      const std::uint64_t value = plain ? digits_value(load_word(cell.data), cell.size) : not_digits;
      if (value < seen.size()) {
        if (!seen[value].load(std::memory_order_relaxed)) seen[value].store(true, std::memory_order_relaxed);
        codes[row] = static_cast<std::int32_t>(value);
      } else if (row > 0 && same_label(cell, batch.at(row - 1, column_))) {
        codes[row] = as_above;
        has_repeats = true;
      } else {
        to_look_up[lookups++] = {row, LabelDictionary::hash_of(cell)};
      }
    }
    if (lookups == 0) return;
    constexpr std::size_t lookahead = 8;
    LabelDictionary& dictionary = dictionaries_.own();
    for (std::size_t i = 0; i < lookups; ++i) {
      if (i + lookahead < lookups) dictionary.prefetch(to_look_up[i + lookahead].hash);
      const auto [row, hash] = to_look_up[i];
      codes[row] = ~dictionary.id_of(batch.at(row, column_), hash, next_id_);
    }
    for (std::size_t row = 1; has_repeats && row < batch.rows(); ++row) {
      if (codes[row] == as_above) codes[row] = codes[row - 1];
    }
    if (next_id_ > INT32_MAX / 2)
      throw TableFault{batch.lines[0], "there are too many distinct ids", column_};
  }

  void finish(std::size_t rows) override {
    StoringReader::finish(rows);
    std::vector<Distinct> distinct = collect();
    const bool integers = std::all_of(distinct.begin(), distinct.end(), [](Distinct& label) {
      const std::optional<std::int64_t> value = label.code >= 0 ? label.code : label_as_integer(label.name);
      label.key = value.value_or(0);
      return value.has_value();
    });
    for (Distinct& label : distinct) {
      if (integers) label.name.clear();
      if (!integers) label.key = sort_key(label.name);
    }
    if (!std::is_sorted(distinct.begin(), distinct.end())) std::sort(distinct.begin(), distinct.end());

    const std::int64_t ids = next_id_;
    Column<std::int32_t> final_codes(static_cast<std::size_t>(ids) + seen_.size());
    std::int32_t* const final_code = final_codes.data() + ids;
    labels_.names.clear();
    labels_.integers.clear();
    for (std::size_t i = 0; i < distinct.size(); ++i) {
      if (i == 0 || distinct[i - 1] < distinct[i]) {
        labels_.names.push_back(integers ? std::to_string(distinct[i].key) : distinct[i].name);
        if (integers) labels_.integers.push_back(distinct[i].key);
      }
      final_code[distinct[i].code] = static_cast<std::int32_t>(labels_.names.size() - 1);
    }
    constexpr std::size_t piece = std::size_t{1} << 18;
    parallel_tasks("hotloop::io::number_labels", static_cast<std::int64_t>(divide_up(rows, piece)),
                   [&](std::int64_t index) {
                     const std::size_t first = static_cast<std::size_t>(index) * piece;
                     for (auto& code : std::span(slot(first), std::min(piece, rows - first)))
                       code = final_code[code];
                   });
  }

 private:
  static constexpr std::int32_t as_above = INT32_MAX;

  struct Distinct {
    std::int64_t key;
    std::string name;
    std::int32_t code;

    bool operator<(const Distinct& other) const {
      return key != other.key ? key < other.key : name < other.name;
    }
  };

  // The first seven bytes, which settle most comparisons.
  static std::int64_t sort_key(std::string_view name) {
    std::int64_t key = 0;
    for (std::size_t i = 0; i < 7; ++i)
      key = key * 256 + (i < name.size() ? static_cast<unsigned char>(name[i]) : 0);
    return key;
  }

  std::vector<Distinct> collect() {
    std::vector<Distinct> distinct;
    for (std::size_t value = 0; value < seen_.size(); ++value) {
      if (!seen_[value].load(std::memory_order_relaxed)) continue;
      distinct.push_back({0, std::to_string(value), static_cast<std::int32_t>(value)});
    }
    for (const auto& [thread, dictionary] : dictionaries_.take_all()) {
      for (const LabelDictionary::Entry& entry : dictionary.entries()) {
        if (entry.data != nullptr) distinct.push_back({0, entry.cell().unescaped(), ~entry.id});
      }
    }
    return distinct;
  }

  std::size_t column_;
  Labels& labels_;
  bool takes_empty_;
  std::vector<std::atomic<bool>> seen_;
  std::atomic<std::int64_t> next_id_ = 0;
  PerThread<LabelDictionary> dictionaries_;
};

}  // namespace

std::unique_ptr<ColumnReader> label_reader(std::size_t column, Labels& into, bool takes_empty) {
  return std::make_unique<LabelReader>(column, into, takes_empty);
}

}  // namespace hotloop::io::detail
