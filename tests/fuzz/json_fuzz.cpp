#include "hotloop/io/json.hpp"

#include "fuzz.hpp"
#include "hotloop/core/text.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  const io::Json parsed = io::parse_json(bytes, "fuzz");
  expect(parsed == io::Json::parse(io::without_byte_order_mark(bytes), nullptr, /*allow_exceptions=*/false,
                                   /*ignore_comments=*/true));
}
