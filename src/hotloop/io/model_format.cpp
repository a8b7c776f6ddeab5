#include "hotloop/io/model_format.hpp"

#include <cmath>
#include <limits>

#include "hotloop/core/error.hpp"
#include "hotloop/core/random.hpp"

namespace hotloop::io {
namespace {

constexpr std::size_t model_start_bytes = model_magic.size() + sizeof(ModelHeader);

// Hands out the sections in order.
class SectionCutter {
 public:
  SectionCutter(std::string_view body, std::string_view name) : rest_(body), name_(name) {}

  void expect(bool condition, const char* problem) const {
    require(condition, name_, " is damaged: ", problem);
  }

  std::string_view next(std::int64_t count, std::int64_t bytes_each) {
    expect(count >= 0 && count <= std::ssize(rest_) / bytes_each, "its header promises more than it holds");
    const std::string_view section = rest_.substr(0, count * bytes_each);
    rest_.remove_prefix(padded_to_words(section.size()));
    return section;
  }

  [[nodiscard]] bool finished() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  std::string_view name_;
};

template <class T>
bool all_between(std::string_view section, T lowest, T highest) {
  std::size_t inside = 0;
  for (std::size_t i = 0; i < section.size() / sizeof(T); ++i) {
    const T value = element_of<T>(section, i);
    inside += static_cast<std::size_t>(value >= lowest) & static_cast<std::size_t>(value <= highest);
  }
  return inside == section.size() / sizeof(T);
}

bool rises_to(std::string_view offsets, std::int64_t end) {
  std::int64_t last = 0;
  for (std::size_t i = 0; i < offsets.size() / sizeof(last); ++i) {
    const auto offset = element_of<std::int64_t>(offsets, i);
    if (offset < last) return false;
    last = offset;
  }
  return last == end;
}

std::string_view cut_numbers(SectionCutter& cutter, const ModelHeader& header, std::int64_t rows,
                             std::int64_t columns) {
  const std::string_view numbers = cutter.next(rows, columns * header.scalar_bytes);
  cutter.expect(
      header.scalar_bytes == 4 ? all_between(numbers, -1e37F, 1e37F) : all_between(numbers, -1e37, 1e37),
      "a factor or bias is not finite");
  return numbers;
}

ModelSections::Side cut_side(SectionCutter& cutter, const ModelHeader& header,
                             const ModelHeader::Side& sizes) {
  cutter.expect(sizes.count > 0 && sizes.count <= INT32_MAX, "it has no users or no items");
  ModelSections::Side side;
  side.ids = cutter.next(sizes.count, 8);
  if (sizes.text_bytes != -1) {
    side.text = cutter.next(sizes.text_bytes, 1);
    cutter.expect(rises_to(side.ids, sizes.text_bytes), "its ids do not fit their text");
  }
  side.biases = cut_numbers(cutter, header, sizes.count, 1);
  side.factors = cut_numbers(cutter, header, sizes.count, header.rank);
  return side;
}

void cut_ranking(SectionCutter& cutter, ModelSections& model) {
  const ModelHeader& header = model.header;
  const RankingHeader& ranking = model.ranking =
      element_of<RankingHeader>(cutter.next(1, sizeof(RankingHeader)), 0);
  cutter.expect(ranking.rank >= 0 && ranking.rank <= INT16_MAX, "the rank of its ranking is out of range");
  constexpr double largest = std::numeric_limits<float>::max();
  for (const double setting : {ranking.confidence, ranking.regularization, ranking.popularity})
    cutter.expect(setting >= 0 && setting <= largest, "a setting of its ranking is not valid");
  if (ranking.rank > 0) {
    model.ranked[0].factors = cut_numbers(cutter, header, header.sides[0].count, ranking.rank);
    model.ranked[1].biases = cut_numbers(cutter, header, header.sides[1].count, 1);
    model.ranked[1].factors = cut_numbers(cutter, header, header.sides[1].count, ranking.rank);
  }
  model.rated_weights = cutter.next(ranking.weights, 4);
  cutter.expect((ranking.weights == 0 || ranking.weights == header.rated) && ranking.typical_weight > 0 &&
                    ranking.typical_weight <= largest && all_between<float>(model.rated_weights, 0, largest),
                "its weights are not valid");
}

}  // namespace

std::uint64_t model_checksum(std::string_view part, std::uint64_t first_word) {
  const auto term = [&](std::uint64_t word, std::size_t index) {
    return Random::mix(word + (first_word + index + 1) * 0x9e3779b97f4a7c15);
  };
  const std::size_t words = part.size() / 8;
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < words; ++i) sum += term(element_of<std::uint64_t>(part, i), i);
  if (part.size() % 8 == 0) return sum;
  std::uint64_t last = 0;
  std::memcpy(&last, part.data() + 8 * words, part.size() % 8);
  return sum + term(last, words);
}

ModelHeader parse_model_header(std::string_view start, std::string_view name) {
  require(start.starts_with(model_magic), name, " is not a hotloop factorization model");
  require(start.size() >= model_start_bytes, name, " is cut short: it ends within its header");
  const auto header = element_of<ModelHeader>(start.substr(model_magic.size()), 0);
  require(header.version >= 1 && header.version <= model_version, name, " is a model of format version ",
          header.version, "; this hotloop reads versions 1 to ", model_version,
          header.version > model_version ? ", so upgrade it" : "");
  return header;
}

ModelSections parse_model(std::string_view bytes, std::string_view name, bool verify_checksum) {
  ModelSections model;
  const ModelHeader& header = model.header = parse_model_header(bytes, name);
  require(std::ssize(bytes) >= header.file_bytes, name, " is cut short: it has ", bytes.size(), " of ",
          header.file_bytes, " bytes");
  require(std::ssize(bytes) == header.file_bytes && bytes.size() % 8 == 0 && bytes.size() > model_start_bytes,
          name, " is damaged: it has ", bytes.size(), " bytes, but its header says ", header.file_bytes);
  const std::string_view summed = bytes.substr(0, bytes.size() - 8);
  SectionCutter cutter(summed.substr(model_start_bytes), name);
  cutter.expect(
      !verify_checksum || model_checksum(summed) == element_of<std::uint64_t>(bytes, summed.size() / 8),
      "its checksum does not match");

  cutter.expect(header.scalar_bytes == 4 || header.scalar_bytes == 8,
                "its numbers are neither float32 nor float64");
  cutter.expect(header.rank > 0 && header.rank <= INT16_MAX, "its rank is out of range");
  cutter.expect(std::isfinite(header.mean) && header.lowest <= header.highest,
                "its rating scale is not valid");
  model.weights = cutter.next(header.rank, 8);
  cutter.expect(header.bias_penalty > 0 && header.factor_penalty >= 0 && header.penalty_per_rating >= 0 &&
                    std::isfinite(header.factor_penalty + header.penalty_per_rating) &&
                    all_between(model.weights, 0.0, 1e37),
                "a penalty is not valid");
  for (std::size_t side = 0; side < 2; ++side)
    model.sides[side] = cut_side(cutter, header, header.sides[side]);
  model.rated_offsets = cutter.next(header.sides[0].count + 1, 8);
  model.rated_items = cutter.next(header.rated, 4);
  cutter.expect(element_of<std::int64_t>(model.rated_offsets, 0) == 0 &&
                    rises_to(model.rated_offsets, header.rated) &&
                    all_between(model.rated_items, 0, static_cast<std::int32_t>(header.sides[1].count - 1)),
                "its lists of rated items are not valid");
  if (header.version > 1) cut_ranking(cutter, model);
  cutter.expect(cutter.finished(), "it holds more than its header promises");
  return model;
}

}  // namespace hotloop::io
