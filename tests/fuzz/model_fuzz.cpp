#include "fuzz.hpp"
#include "hotloop/io/model_format.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  const io::ModelSections model = io::parse_model(bytes, "fuzz", /*verify_checksum=*/false);
  const io::ModelHeader& header = model.header;
  expect(std::ssize(model.sides[1].factors) == header.sides[1].count * header.rank * header.scalar_bytes);
  expect(std::ssize(model.ranked[1].factors) ==
         header.sides[1].count * model.ranking.rank * header.scalar_bytes);
  expect(model.rated_weights.empty() || model.rated_weights.size() == model.rated_items.size());
  for (Index i = 0; i < header.rated; ++i) {
    expect(io::element_of<std::int32_t>(model.rated_items, i) < header.sides[1].count);
  }
}
