#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <random>

#include "fast_paths.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io::testing {
namespace {

TEST(TableFastPaths, SplitRowsAsTheScannerDoes) {
  const std::array<std::string, 5> separators = {",", "\t", " ", "::", "\n"};
  const std::array<std::string, 3> line_ends = {"\n", "\r\n", "\r"};
  const std::vector<std::string> usual = {"1", "-12.5", "abcdefghijk", "\"a, b\"", "\" c \"", " 7", "8:9"};
  const std::vector<std::string> odd = {"\"", "\"\"", " ", "\t", "\n", "\r", ",", ":", "#", "# ", "", {'\0'}};
  std::mt19937 random(1);
  const auto any_of = [&](const auto& choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 20'000; ++trial) {
    const std::string separator = any_of(separators);
    const std::string line_end = any_of(line_ends);
    const std::size_t width = 1 + random() % 5;
    const std::size_t kinds = trial % 3 == 0      ? 3
                              : separator == "\n" ? 3
                                                  : usual.size() - (trial % 3 == 1 ? 2 : 0);
    std::string text;
    for (std::size_t cell = 1; cell <= 12 * width; ++cell)
      text += usual[random() % kinds] + (cell % width == 0 ? line_end : separator);
    if (trial % 10 == 0 && separator != "\n" && line_end != "\r") {
      ASSERT_GE(splits_as_the_scanner(FileContents(text).text()), 12) << text;
    }
    for (int change = 0; change < 2; ++change) {
      text.replace(random() % text.size(), random() % 2, any_of(odd));
      ASSERT_GE(splits_as_the_scanner(FileContents(text).text()), 0) << text;
    }
  }
}

template <class MakeNumber>
double share_converted(const MakeNumber& make_number) {
  constexpr int batches = 200;
  constexpr int numbers = detail::decimals_at_once - 3;
  Index converted = 0;
  for (int batch = 0; batch < batches; ++batch) {
    std::string text;
    for (int i = 0; i < numbers; ++i) text += make_number() + "\n";
    const Index count = converts_as_from_chars(FileContents(text).text(), '.');
    EXPECT_GE(count, 0) << text;
    converted += count;
  }
  return static_cast<double>(converted) / (batches * numbers);
}

TEST(TableFastPaths, ConvertTheUsualNumbersAndRoundThemCorrectly) {
  std::mt19937_64 random(2);
  const auto printed = [](const char* format, long double value) {
    std::array<char, 128> text{};
    std::snprintf(text.data(), text.size(), format, value);
    return std::string(text.data());
  };
  const auto normal = [&] { return std::normal_distribution<double>(0, 30)(random); };
  const auto any_size = [&] { return normal() * std::pow(10.0, static_cast<int>(random() % 180) - 90); };
  EXPECT_GT(share_converted([&] { return number_text(normal()); }), 0.999);
  for (const char* format : {"%.0Lf", "%.2Lf", "%.9Lf"})
    EXPECT_GT(share_converted([&] { return printed(format, normal()); }), 0.999) << format;
  for (const char* format : {"%.6LE", "%.18Le"})
    EXPECT_GT(share_converted([&] { return printed(format, any_size()); }), 0.99) << format;
  // Halfway between two doubles, to as many digits as fit.
  EXPECT_GT(share_converted([&] {
              const double below = any_size();
              const long double middle = (0.0L + below + std::nextafter(below, 0.0)) / 2;
              return printed(random() % 2 == 0 ? "%.22Le" : "%.19Le", middle);
            }),
            0.3);
  EXPECT_EQ(
      share_converted([&] { return std::to_string((std::int64_t{1} << 53) + random() % 9999 * 2 + 1); }), 0);
  for (const std::size_t longest : {8, 16, 30}) {
    EXPECT_GT(share_converted([&] {
                std::string text(random() % (longest + 1), ' ');
                for (char& c : text) c = "0000123456789012345678.-+e/:"[random() % 28];
                return text;
              }),
              0.05);
  }
}

}  // namespace
}  // namespace hotloop::io::testing
