#include "hotloop/formula/parse.hpp"

#include <random>

#include "hotloop/formula/formula.hpp"
#include "support/executors.hpp"

namespace hotloop::formula {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

std::string bracketed(const Node& node) {
  if (node.children.empty()) return node.text;
  std::string text = "(" + node.text;
  for (const Node& child : node.children) text += (text.size() > 1 ? " " : "") + bracketed(child);
  return text + ")";
}

std::string result_of(const std::string& text) {
  return bracketed(parse(text).definitions[0][0][2].children.back()[0]);
}

TEST(Parse, OperatorsBindAsInPython) {
  EXPECT_EQ(result_of("a - b - c * d % e"), "(- (- a b) (% (* c d) e))");
  EXPECT_EQ(result_of("-a ** -b ** c"), "(- (** a (- (** b c))))");
  EXPECT_EQ(result_of("not a < b <= c or d and e"), "(or (not (a (< b) (<= c))) (and d e))");
  EXPECT_EQ(result_of("a if b else c if d else .5e-3"), "(b a (d c .5e-3))");
  EXPECT_EQ(result_of("np.maximum(a, 1), a // 2"), "((numpy.maximum a 1) (// a 2))");
}

TEST(Parse, ParametersComeInOrderOfAppearance) {
  EXPECT_THAT(parse("max(0, 1/z/(1+exp(-x*(t-y))))").parameters, ElementsAre("z", "x", "t", "y"));
  EXPECT_THAT(parse("r = φ * pi;\n r * e + math.e + φ").parameters, ElementsAre("φ", "e"));
}

TEST(Parse, ErrorsPointAtTheSpot) {
  EXPECT_THAT([] { parse("φ + (2 * )"); },
              fails_with("formula, line 1, column 10: expected a number, a name or '(', but found ')'\n"
                         "    φ + (2 * )\n"
                         "             ^"));
  EXPECT_THAT([] { parse("x^2"); }, fails_with("**"));
  EXPECT_THAT([] { parse("2 x"); }, fails_with("expected an operator"));
  EXPECT_THAT([] { parse(""); }, fails_with("the end of the formula"));
  EXPECT_THAT([] { parse("1.2.3"); }, fails_with("not a number"));
  EXPECT_THAT([] { parse(std::string(500, '(')); }, fails_with("nested too deeply"));
  EXPECT_THAT([] { results_of(Function("1 + system(x)"), {Array::scalar(1.0)}); },
              fails_with("column 5: 'system' is not a function"));
}

TEST(Parse, AnySoupOfTokensIsTypedOrRefused) {
  const std::vector<std::string> operands{
      "x",         "2",           "0",        "1e308",  "True",         "(x < 1)", "9223372036854775808",
      "max(x, 0)", "round(x, 1)", "range(3)", "len(x)", "sum(range(4))"};
  const std::vector<std::string> links{"+",           "**", "//", "%", "<", " and ",
                                       " if x else ", ",",  "*-", "(", ")"};
  std::mt19937 random(4);  // NOLINT(*-random-generator-seed,cert-*)
  int typed = 0;
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = "x";
    for (auto length = random() % 5; length > 0; --length) {
      text += links[random() % links.size()];
      text += operands[random() % operands.size()];
    }
    try {
      typed += results_of(Function(text), {std::vector<int>{1}}).dtypes.empty() ? 0 : 1;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_EQ(typed + refused, 500);
  EXPECT_GT(std::min(typed, refused), 100);
}

}  // namespace
}  // namespace hotloop::formula
