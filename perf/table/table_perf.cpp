#include <random>

#include "hotloop/core/text.hpp"
#include "hotloop/table/table.hpp"
#include "support/measure.hpp"

namespace hotloop::io {
namespace {

constexpr Index table_rows = 1'000'000;

// `append_row` adds a line to the text and returns the number in it.
template <class AppendRow>
std::pair<FileContents, double> make_table(const AppendRow& append_row) {
  std::mt19937_64 random(1);
  std::string text;
  double last = 0;
  for (Index row = 0; row < table_rows; ++row) last = append_row(text, random);
  return {FileContents(std::move(text)), last};
}

void table_ratings(benchmark::State& state, const std::string& id_prefix, const std::string& separator) {
  const auto [contents, last] = make_table([&](std::string& text, std::mt19937_64& random) {
    const double rating = static_cast<double>(1 + random() % 10) / 2;
    text += id_prefix + number_text(random() % 20'000) + separator;
    text += id_prefix + number_text(random() % 3'000) + separator + number_text(rating) + "\n";
    return rating;
  });
  Labels users;
  Labels items;
  Column<float> ratings;
  perf::measure(state, {.items = table_rows}, [&, &contents = contents] {
    Table(contents, "ratings").read({{0, &users}, {1, &items}, {2, &ratings}});
  });
  perf::check(state, users.names.size() == 20'000 && ratings.back() == last, "the ratings were misread");
}
BENCHMARK_CAPTURE(table_ratings, integer_ids, "", " ")->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(table_ratings, text_ids, "A2SUAM1J", ",")->UseRealTime()->Unit(benchmark::kMillisecond);

void table_numbers(benchmark::State& state, const std::string& separator, char decimal) {
  const auto [contents, last] = make_table([&](std::string& text, std::mt19937_64& random) {
    const double value = std::normal_distribution<double>()(random);
    std::string number = number_text(value);
    std::replace(number.begin(), number.end(), '.', decimal);
    text += "2024-01-31" + separator + number + "\n";
    return value;
  });
  Column<Date> dates;
  Column<double> values;
  perf::measure(state, {.items = table_rows}, [&, &contents = contents] {
    Table(contents, "numbers").read({{0, &dates}, {1, &values}});
  });
  perf::check(state, values.back() == last && dates.back() == Date{2024, 1, 31}, "the table was misread");
}
BENCHMARK_CAPTURE(table_numbers, decimal_point, ",", '.')->UseRealTime()->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(table_numbers, decimal_comma, ";", ',')->UseRealTime()->Unit(benchmark::kMillisecond);

// Where finding the separator and the header could outweigh the rows.
void small_table(benchmark::State& state) {
  constexpr Index rows = 1000;
  std::string text = "date,tmin,tmax\n";
  for (Index row = 0; row < rows; ++row) text += concat("2024-01-31,", row % 17, ".5,", row, ".25\n");
  const FileContents contents(std::move(text));
  Column<Date> dates;
  Column<double> low;
  Column<double> high;
  perf::measure(state, {.items = rows}, [&] {
    Table(contents, "small").read({{0, &dates}, {1, &low}, {2, &high}});
  });
  perf::check(state, high.back() == rows - 0.75, "the table was misread");
}
BENCHMARK(small_table)->UseRealTime()->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace hotloop::io
