#include "hotloop/io/model_file.hpp"

#include <functional>

#include "hotloop/core/input_file.hpp"
#include "hotloop/io/model_format.hpp"

namespace hotloop::io {
namespace {

template <class T>
std::string_view bytes_of_value(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Adds the sections of the ids, and returns what the header says of them.
ModelHeader::Side add_ids(const factorize::Ids& ids, std::vector<Array>& sections) {
  if (!ids.are_text()) {
    sections.emplace_back(ids.integers());
    return {ids.size(), -1};
  }
  std::vector<std::int64_t> ends;
  std::vector<std::uint8_t> text;
  for (const std::string& id : ids.texts()) {
    text.insert(text.end(), id.begin(), id.end());
    ends.push_back(std::ssize(text));
  }
  sections.emplace_back(std::move(ends));
  return {ids.size(), sections.emplace_back(std::move(text)).size()};
}

void add_ranking(const factorize::Model& model, const factorize::Ranking& ranking,
                 std::vector<Array>& sections) {
  const RankingHeader header{model.is_implicit() ? 0 : ranking.users.factors.extent(1),
                             model.rated_weights.size(),
                             ranking.confidence,
                             ranking.regularization,
                             ranking.popularity,
                             ranking.typical_weight};
  const std::string_view bytes = bytes_of_value(header);
  sections.emplace_back(std::vector<std::uint8_t>(bytes.begin(), bytes.end()));
  for (const Array& numbers : {ranking.users.factors, ranking.items.biases, ranking.items.factors}) {
    if (header.rank > 0) sections.push_back(numbers.as(model.users.factors.dtype()));
  }
  if (header.weights > 0) sections.push_back(model.rated_weights.as(DType::float32));
}

void encode_model(const factorize::Model& model, const std::function<void(std::string_view)>& write) {
  const DType precision = model.users.factors.dtype();
  const factorize::Penalties& penalties = model.penalties;
  std::vector<Array> sections{penalties.weights};
  std::vector<ModelHeader::Side> sides;
  for (const factorize::Side* side : {&model.users, &model.items}) {
    sides.push_back(add_ids(side->ids, sections));
    sections.push_back(side->biases.as(precision));
    sections.push_back(side->factors.as(precision));
  }
  sections.push_back(model.rated_offsets.as(DType::int64));
  sections.push_back(model.rated_items.as(DType::int32));
  if (model.ranking) add_ranking(model, *model.ranking, sections);
  std::size_t file_bytes = model_magic.size() + sizeof(ModelHeader) + sizeof(std::uint64_t);
  for (const Array& section : sections) file_bytes += padded_to_words(section.bytes());

  std::uint64_t checksum = 0;
  std::uint64_t words = 0;
  const auto put = [&](std::string_view bytes) {
    const std::size_t padded = padded_to_words(bytes.size());
    checksum += model_checksum(bytes, words);
    words += padded / 8;
    write(bytes);
    write(std::string(padded - bytes.size(), '\0'));
  };
  put(model_magic);
  put(bytes_of_value(ModelHeader{model.ranking ? model_version : 1,
                                 static_cast<std::int64_t>(file_bytes),
                                 size_of(precision),
                                 model.rank(),
                                 {sides[0], sides[1]},
                                 model.rated_items.size(),
                                 model.mean,
                                 model.lowest,
                                 model.highest,
                                 penalties.bias,
                                 penalties.factor,
                                 penalties.factor_per_rating}));
  for (const Array& section : sections) {
    const Array plain = section.to(Memory::host).contiguous();
    put({static_cast<const char*>(plain.raw()), static_cast<std::size_t>(plain.bytes())});
  }
  write(bytes_of_value(checksum));
}

Array array_of_section(std::string_view section, DType dtype) {
  Array array = Array::empty(dtype, {std::ssize(section) / size_of(dtype)});
  copy_bytes(array.raw(), Memory::host, section.data(), Memory::host, array.bytes());
  return array;
}

factorize::Ids decode_ids(const ModelSections::Side& side, bool are_text) {
  std::vector<std::int64_t> numbers = array_of_section(side.ids, DType::int64).to_vector<std::int64_t>();
  if (!are_text) return factorize::Ids(std::move(numbers));
  std::vector<std::string> texts;
  std::int64_t begin = 0;
  for (const std::int64_t end : numbers) {
    texts.emplace_back(side.text.substr(begin, end - begin));
    begin = end;
  }
  return factorize::Ids(std::move(texts));
}

void decode_ranking(const ModelSections& sections, factorize::Model& model) {
  const RankingHeader& header = sections.ranking;
  factorize::Ranking& ranking = model.ranking.emplace(factorize::Ranking{
      header.confidence, header.regularization, header.popularity, header.typical_weight, {}, {}});
  if (header.weights > 0) model.rated_weights = array_of_section(sections.rated_weights, DType::float32);
  if (header.rank == 0) return;
  const DType precision = model.users.factors.dtype();
  const auto factors = [&](std::size_t side) {
    return array_of_section(sections.ranked[side].factors, precision)
        .reshape({sections.header.sides[side].count, header.rank});
  };
  ranking.users = {model.users.ids, factors(0), Array::zeros(precision, {model.users.ids.size()})};
  ranking.items = {model.items.ids, factors(1), array_of_section(sections.ranked[1].biases, precision)};
}

}  // namespace

void write_model(OutputFile& file, const factorize::Model& model) {
  encode_model(model, [&](std::string_view bytes) { file.write(bytes); });
}

void save_model(const std::string& path, const factorize::Model& model) {
  OutputFile file(path);
  write_model(file, model);
  file.commit();
}

std::string model_to_bytes(const factorize::Model& model) {
  std::string all;
  encode_model(model, [&](std::string_view bytes) { all += bytes; });
  return all;
}

factorize::Model model_from_bytes(std::string_view bytes, std::string_view name) {
  const ModelSections sections = parse_model(bytes, name);
  const ModelHeader& header = sections.header;
  const DType precision = header.scalar_bytes == 4 ? DType::float32 : DType::float64;
  const auto side = [&](std::size_t index) {
    const ModelSections::Side& parts = sections.sides[index];
    return factorize::Side{
        decode_ids(parts, header.sides[index].text_bytes >= 0),
        array_of_section(parts.factors, precision).reshape({header.sides[index].count, header.rank}),
        array_of_section(parts.biases, precision)};
  };
  factorize::Model model{side(0),
                         side(1),
                         header.mean,
                         header.lowest,
                         header.highest,
                         {header.bias_penalty, header.factor_penalty, header.penalty_per_rating,
                          array_of_section(sections.weights, DType::float64).to_vector<double>()},
                         array_of_section(sections.rated_offsets, DType::int64),
                         array_of_section(sections.rated_items, DType::int32)};
  if (header.version > 1) decode_ranking(sections, model);
  return model;
}

factorize::Model load_model(const std::string& path) {
  InputFile file(path);
  // A foreign file is refused before the rest of it is read.
  parse_model_header(file.peek(model_magic.size() + sizeof(ModelHeader)), file.name());
  return model_from_bytes(file.contents().text(), file.name());
}

}  // namespace hotloop::io
