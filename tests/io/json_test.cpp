#include <cmath>

#include "hotloop/io/json.hpp"
#include "support/executors.hpp"

namespace hotloop::io {
namespace {

using hotloop::testing::fails_with;

TEST(Json, ParsesWhatEditorsSave) {
  const Json parsed = parse_json(
      "\xEF\xBB\xBF{\"a\": [1, -2, 2.5, null, true], // note\r\n \"b\": {\"c\": \"\\u00e9\"}}\r\n", "j");
  EXPECT_EQ(parsed.dump(), R"({"a":[1,-2,2.5,null,true],"b":{"c":"é"}})");
}

TEST(Json, ErrorsGiveLineAndColumn) {
  const auto refuses = [](const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { parse_json(text, "j", 10); }, fails_with(cause));
  };
  refuses("{\n \"a\": 1,\n}", "j, line 12, column 1: not valid JSON: unexpected '}'");
  refuses("[1, NaN]", "line 10, column 5: not valid JSON: invalid literal");
  refuses("[1e999]", "number overflow");
  refuses("{\"a\": 1, \"a\": 2}", "column 12: the key 'a' occurs twice");
  refuses(std::string(1'000'000, '['), "column 65: nested deeper than the limit of 64");
  refuses(std::string("[1]\0[2]", 7), "NUL");
  refuses(std::string("[1]\0", 4), "NUL");
  refuses("[1", "unexpected end of input");
  refuses(" ", "is empty");
}

TEST(Json, WritesValidTextInOrder) {
  const Array values = Array(std::vector<float>{0.1F, NAN, 3, -INFINITY}).reshape({2, 2}).transposed();
  const OrderedJson object{{"z", "a\",\n\xE9"},
                           {"a", INT64_MAX},
                           {"ok", true},
                           {"shape", json_of(values.shape())},
                           {"v", json_of(values)}};
  EXPECT_EQ(
      json_text(object),
      "{\"z\": \"a\\\",\\n\uFFFD\", \"a\": 9223372036854775807, \"ok\": true, \"shape\": [2, 2], \"v\": "
      "[[0.1, 3.0], [null, null]]}");
}

}  // namespace
}  // namespace hotloop::io
