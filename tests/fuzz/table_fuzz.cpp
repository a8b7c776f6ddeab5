#include <algorithm>
#include <chrono>

#include "../table/fast_paths.hpp"
#include "fuzz.hpp"
#include "hotloop/io/ratings_file.hpp"

void hotloop::fuzz::try_input(const std::string& bytes) {
  const io::FileContents contents(bytes);
  expect(io::testing::splits_as_the_scanner(contents.text()) >= 0);
  expect(io::testing::converts_as_from_chars(contents.text(), bytes.size() % 2 == 0 ? '.' : ',') >= 0);
  accepts([&] {
    const io::RatingsFile file =
        io::read_ratings(io::InputFile::from_bytes(bytes, "fuzz"), {.allow_pairs = true});
    expect(std::ssize(file.items.codes) == file.size() &&
           std::ssize(file.ratings) == (file.are_pairs ? 0 : file.size()));
    for (Index i = 0; i < file.size(); ++i)
      expect(!file.users.of_row(i).empty() && !file.items.of_row(i).empty());
  });
  io::Table table(contents, "fuzz");
  const auto line_ends =
      std::count_if(bytes.begin(), bytes.end(), [](char c) { return c == '\n' || c == '\r'; });
  for (Index row = 0, previous = 0; row < table.rows(); previous = table.line_of(row++)) {
    expect(table.line_of(row) > previous && table.line_of(row) <= line_ends + 1);
  }
  const std::size_t column = bytes.size() % table.columns();
  accepts([&] { expect(std::ssize(table.numbers(column)) == table.rows()); });
  accepts([&] { expect(std::ssize(table.integers(column)) == table.rows()); });
  accepts([&] {
    for (const io::Date date : table.dates(column))
      expect((std::chrono::year(date.year) / int{date.month} / int{date.day}).ok());
  });
}
