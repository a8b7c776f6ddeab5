#include "hotloop/table/table.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "hotloop/core/text.hpp"
#include "hotloop/weather/calendar.hpp"
#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::io {
namespace {

using hotloop::testing::fails_with;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsNan;
using ::testing::Pair;

Table table_of(std::string text, const TableOptions& options = {}) {
  return {FileContents(std::move(text)), "t.csv", options};
}

Column<double> last_column(std::string text, const TableOptions& options = {}) {
  Table table = table_of(std::move(text), options);
  return table.numbers(table.columns() - 1);
}

auto reading(std::string text) {
  return [text = std::move(text)] { last_column(text); };
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long files take two lines
TEST(Table, ReadsTheSameFromEveryWayOfSaving) {
  const std::vector<std::string> files = {
      "place,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "place,date,temp_max\r\nOslo,2024-01-30,1.5\r\nBern,2024-01-31,-1234.25",
      "place,date,temp_max\rOslo,2024-01-30,1.5\rBern,2024-01-31,-1234.25\r",
      "\xEF\xBB\xBFplace,date,temp_max\nOslo,2024-01-30,1.5\r\n\n   \n,,\nBern,2024-01-31,-1234.25\n,,\n\n",
      "PLACE ;Date ;Temp Max\nOslo;30.01.2024;1,5\nBern;31.01.2024;-1.234,25\n",
      "sep=;\nplace;date;temp_max\nOslo;30/01/2024;1,5\nBern;31/01/2024;-1\u00A0234,25\n",
      "place\tdate\ttemp_max\nOslo\t1/30/2024\t1.5\nBern\t1/31/2024\t-1,234.25\n",
      "place|date|temp_max\nOslo|30 Jan 2024|+1.5\nBern|31-JAN-2024|\u22121234.25\n",
      "  place   date      temp_max\n  Oslo  20240130\t 15e-1 \n  Bern  20240131  -1.23425E+03\n",
      "place::date::temp_max\nOslo::2024-01-30 12:00::1.5\nBern::2024-01-31T00:00:00Z::-1234.25\n",
      "\"place\",\"date\",\"temp_max\"\n\"Oslo\",\"January 30, 2024\",\"1,5\"\n\"Bern\",\"Jan 31 "
      "2024\",\"-1234,25\"\n",
      "place, date, temp_max\n Oslo , 2024/01/30, 1.5\n \"Bern\" , 2024/1/31, -1234.25\n",
      "place,date,temp_max,\nOslo,2024-01-30,1.5,\nBern,2024-01-31,-1234.25,\n",
      "place,date,temp_max\nOslo,2024-01-30,1.5,\nBern,2024-01-31,-1234.25,\n",
      "temp_max,note,date,place\n1.5,\"a,\n\"\"b\"\"\",2024-01-30,Oslo\n-1234.25,5\" of "
      "snow,2024-01-31,Bern\n",
      "Yearly report,,\n,,\nplace,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "Report, 2024\nplace;date;temp_max\nOslo;2024-01-30;1.5\nBern;2024-01-31;-1234.25\n",
      "Height,12\nplace,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "Details,,Values\nplace,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "# It's \"raw\n# Source: a, "
      "b\nplace,date,temp_max\nOslo,2024-01-30,1.5\n#gap\nBern,2024-01-31,-1234.25\n",
      "# place date temp_max\nOslo 2024-01-30 1.5\nBern 2024-01-31 -1234.25\n",
      "```csv\nplace,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n```\n",
      "place,date,temp_max\n-,-,-\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "place,date,temp_max\n,,°C\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      "place,date,temp_max\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\nTotal,,-1232.75\n\n",
      "\"place\" \"date\" \"temp_max\"\n\"1\" \"Oslo\" 2024-01-30 1.5\n\"2\" \"Bern\" 2024-01-31 -1234.25\n",
      "Note: moved, take care\n\n# place,date,temp_max\n\nOslo,2024-01-30,1.5\nBern,2024-01-31,-1234.25\n",
      ",place,date,temp_max\n0,Oslo,2024-01-30,1.5\n1,Bern,2024-01-31,-1234.25\n",
  };
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_NO_THROW({
      Table table = table_of(file);
      EXPECT_THAT(table.numbers(table.column("temp_max")), ElementsAre(1.5, -1234.25));
      EXPECT_THAT(table.dates(table.column("date")), ElementsAre(Date{2024, 1, 30}, Date{2024, 1, 31}));
      const Labels places = table.labels(table.column("place"));
      EXPECT_THAT(places.names, ElementsAre("Bern", "Oslo"));
      EXPECT_THAT(places.codes, ElementsAre(1, 0));
    });
  }
}

// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(Table, LosesNoRowOfAFileWithoutAHeader) {
  for (const char* file : {"1\n2\n", "a,1\nb,2\n", "7 8 1\n9 9 2", "#a,5,1\n#b,6,2\n", "NA,1\n3,2\n",
                           "Title\n5,6,1\n7,8,2\n", "0345X;5;1\n0346;6;2\n", ",1\n5,2\n"}) {
    EXPECT_THAT(last_column(file), ElementsAre(1, 2)) << file;
  }
  EXPECT_THAT(last_column("a,NA\nb,2\n"), ElementsAre(IsNan(), 2));
  EXPECT_THAT(reading("1,oops\n3,4\n5,6\n"),
              fails_with("t.csv, line 1, column 2: found 'oops', expected a number"));
  EXPECT_THAT(reading("a,\nb,2\n"),
              fails_with("line 1: this may be a remark or a row; pass --skip-lines 1 or --no-header"));
  EXPECT_THAT(reading("% a,1\nb,2\n"), fails_with("line 1: this may be a remark or a row"));
  EXPECT_THAT(last_column("a,\n% b,1\nc,2\n", {.header = false}), ElementsAre(IsNan(), 1, 2));
}

// The last column of a table, and the note about what it left out.
auto with_note(std::string text, TableOptions options = {}) {
  std::string note;
  options.note = [&](const std::string& said) { note += said; };
  const Column<double> values = last_column(std::move(text), options);
  return std::pair(values, note);
}

TEST(Table, LosesNoRowBelowItsHeader) {
  for (const char* file : {"tmin,tmax\nM,M\n3,4\n5,6\n", "a,b\n-,-\n3,4\n5,6\n", "name,x\na,oops\nb,4\nc,6\n",
                           "Rain, Oslo\nday,x\n3,4\n5,6\n"})
    EXPECT_THAT(reading(file), fails_with("so this line and the one above may both be the header")) << file;
  EXPECT_THAT(last_column("tmin,tmax\nM,M\n3,4\n", {.missing = {"M"}}), ElementsAre(IsNan(), 4));
  EXPECT_THAT(last_column("sun,wind\nkJ/m2/day,m/sec\n1,2\n3,4\n\x1A"), ElementsAre(2, 4));
  EXPECT_THAT(with_note("x\n-\n3\n4\n"), Pair(ElementsAre(3, 4), "t.csv: line 2 holds units"));
  EXPECT_THAT(last_column("x\n-\n3\n4\n", {.missing = {"-"}}), ElementsAre(IsNan(), 3, 4));
  EXPECT_THAT(reading("x\n-\n3\n-\n4\n5\n"), fails_with("--missing"));
  EXPECT_THAT(last_column("Rain, Oslo\nday,x\n3,4\n", {.skip_lines = 1}), ElementsAre(4));
  EXPECT_THAT([] { last_column("name,x\na,oops\nb,4\nc,5\n", {.header = true}); },
              fails_with("line 2, column 'x': found 'oops'"));
  EXPECT_THAT(with_note("name,x\n# 2 gauge,1\n# a, b\n% wet,2\n## 3,\"\nc,3\n"),
              Pair(ElementsAre(1, 2, 3), "t.csv: left out 2 comments or empty rows, from line 3"));
  EXPECT_THAT(with_note("Report\n\nday,x\ndate,m\n2024-01-01,1\n\n2024-01-02,2\n,\n"),
              Pair(ElementsAre(1, 2), "t.csv: left out what stands above line 3; line 4 holds units"));
}

TEST(Table, TakesALastRowForTotalsOnlyIfItHoldsThem) {
  EXPECT_THAT(with_note("name,x\na,1\nb,2\nTotal,3\n"),
              Pair(ElementsAre(1, 2), "t.csv: left out the totals on line 4"));
  EXPECT_THAT(last_column("name;x\na;0,33\nb;NA\nc;0,33\n;\nSum:;0,67\n"), ElementsAre(0.33, IsNan(), 0.33));
  EXPECT_THAT(with_note("company,note,x\nA,x,10\nB,,20\nTotal,,17\n"),
              Pair(ElementsAre(10, 20, 17), "t.csv: 'Total' on line 4 is data, since it holds no totals"));
  for (const char* file : {"name,x,y\na,10,10\nb,20,20\nTotal,30,15\n", "name,x\na,10\nb,20\nTotal,31\n"})
    EXPECT_THAT(reading(file), fails_with("line 4: 'Total' may be data or a row of totals")) << file;
}

TEST(Table, KeepsItsRowsInStepWithAnotherFile) {
  for (const char* file : {"x\n1\n\n3\n", "x,y\r\n1,1\r\n,\r\n3,3\r\n"}) {
    EXPECT_THAT(with_note(file),
                Pair(ElementsAre(1, 3), "t.csv: left out 1 comment or empty row, on line 3"));
    EXPECT_THAT([&] { last_column(file, {.is_paired = true}); }, fails_with("line 3: this empty row"));
    EXPECT_THAT(last_column(file, {.keep_empty_rows = true, .is_paired = true}), ElementsAre(1, IsNan(), 3));
    EXPECT_THAT(last_column(file, {.keep_empty_rows = false, .is_paired = true}), ElementsAre(1, 3));
  }
  EXPECT_THAT(last_column("x,y\n1,1\n\n3,3\n,\n\n", {.is_paired = true}), ElementsAre(1, 3));
}

TEST(Table, TakesTheUsersSpellingsOfMissing) {
  EXPECT_THAT(last_column("a;b\n1;-\n2;-99\n3;-99,0\n4;-9\n5;-99,5\n", {.missing = {"-", "-99"}}),
              ElementsAre(IsNan(), IsNan(), IsNan(), -9, -99.5));
  EXPECT_THAT(table_of("id,x\nM,M\nF,1\n", {.missing = {"M"}}).labels(0).names, ElementsAre("F", "M"));
}

// Whatever stands around and between them, the rows that went in come out.
TEST(Table, KeepsEveryRowAmongRandomClutter) {
  const std::array names{"a", "# 2 gauge", "% wet", "Total", "##", "M", "\"x, y\""};
  const std::array clutter{"", "# note", "% a, b, c, d", "#gap", "```"};
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    const char* const end = trial % 2 == 0 ? "\n" : "\r\n";
    std::string text =
        concat(random() % 2 == 0 ? "Rain report" : "# source", end, "name,rain", end, "first,1000.5", end);
    std::vector<double> expected{1000.5};
    for (auto rows = random() % 12; rows > 0; --rows) {
      if (random() % 3 == 0) text += concat(clutter[random() % 4 + (trial % 3 == 0 ? 1 : 0)], end);
      text += concat(names[random() % names.size()], ",", expected.emplace_back(random() % 99), end);
    }
    if (trial % 5 == 0) text += concat("Total,", std::accumulate(expected.begin(), expected.end(), 0.0), end);
    EXPECT_THAT(last_column(text), ::testing::ElementsAreArray(expected)) << text;
  }
}

TEST(Table, ReadsOneColumn) {
  EXPECT_THAT(last_column("mean temp\n1.5\n\n2\n"), ElementsAre(1.5, 2));
  EXPECT_THAT(last_column("Report\n\nx\n1\n\"\"\n2\n"), ElementsAre(1, IsNan(), 2));
  EXPECT_THAT(last_column("x\n1,5\n2\n", {.decimal = ','}), ElementsAre(1.5, 2));
  EXPECT_THAT(table_of("day\n30 Jan 2024\n31 Jan 2024\n").dates(0),
              ElementsAre(Date{2024, 1, 30}, Date{2024, 1, 31}));
  EXPECT_THAT(last_column("x,y\n"), IsEmpty());
}

TEST(Table, SaysWhatIsAmbiguous) {
  EXPECT_THAT(reading("a;b\n1;1.234\n2;5.678\n"),
              fails_with("line 2, column 'b': '1.234' may have a decimal mark"));
  EXPECT_THAT(reading("a,b\n1,\"1,234\"\n"), fails_with("--decimal"));
  EXPECT_THAT(reading("x\n1,5\n2,25\n"), fails_with("line 2: the comma may be a decimal mark"));
  EXPECT_THAT(reading("x\n1 234\n12 345\n"), fails_with("one number in groups of thousands"));
  EXPECT_THAT(reading("0,1\n0.5,1.5\n2.5,3.5\n"), fails_with("--header"));
  EXPECT_THAT(reading("place,1990,2020\nOslo,4,5\n"), fails_with("--header"));
  EXPECT_THAT(reading("a;b\n1;1,5\n2;2.5\n"),
              fails_with("line 3, column 'b': found '2.5', expected a number with a decimal comma"));

  EXPECT_THAT(last_column("a;b\n1;1.234\n", {.decimal = ','}), ElementsAre(1234));
  EXPECT_THAT(last_column("a;b\n1;1.234\n2;0.678\n"), ElementsAre(1.234, 0.678));
  EXPECT_THAT(last_column("a;b\n1,5;1.234\n"), ElementsAre(1234));
  EXPECT_THAT(last_column("a,b\n1,1.234\n"), ElementsAre(1.234));
  EXPECT_THAT(last_column("0,1\n0.5,1.5\n", {.header = true}), ElementsAre(1.5));
  EXPECT_THAT(last_column("0,1\n0.5,1.5\n", {.header = false}), ElementsAre(1, 1.5));
}

TEST(Table, TellsADecimalCommaFromTwoColumns) {
  EXPECT_THAT(last_column("1,5\n2,05\n"), ElementsAre(1.5, 2.05));
  EXPECT_THAT(last_column("-0,5\n2,5\n"), ElementsAre(-0.5, 2.5));
  EXPECT_THAT(last_column("rain\n3\n1,5\n2\n1.002,25\n0,5\n"), ElementsAre(3, 1.5, 2, 1002.25, 0.5));
  EXPECT_THAT(last_column("1,5\n2,10\n"), ElementsAre(5, 10));
  EXPECT_THAT(last_column("1,5\n2,-1\n"), ElementsAre(5, -1));
  EXPECT_THAT(last_column("1,5\n2,1.5\n"), ElementsAre(5, 1.5));
  EXPECT_THAT(last_column("1,5\n2,\n3,\n"), ElementsAre(5, IsNan(), IsNan()));
  EXPECT_THAT(last_column("0,1\n1,0\n0,0\n"), ElementsAre(1, 0, 0));
  EXPECT_THAT(last_column("1, 5\n2, 1\n"), ElementsAre(5, 1));
  EXPECT_THAT(last_column("1,5\n2,1\n", {.least_columns = 2}), ElementsAre(5, 1));
  EXPECT_THAT(last_column("1,5\n2,1\n", {.decimal = ','}), ElementsAre(1.5, 2.1));
  std::string counted;
  std::string ids;
  for (int row = 0; row < 80; ++row) {
    counted += concat(row, ",", row % 3, "\n");
    ids += concat(row * 37 % 100, ",", 1001 + 7 * row, "\n");
  }
  EXPECT_EQ(table_of(counted).columns(), 2);
  EXPECT_EQ(table_of(ids).columns(), 2);
  for (const char* file :
       {"1,5\n2,25\n3,75\n", "12,50\n3,05\n", "1,5\n2,5\n3,5\n4,5\n5,5\n6", "1,5E-03\n2,5E+01\n"}) {
    EXPECT_THAT(reading(file), fails_with("line 1: the comma may be a decimal mark")) << file;
  }
  EXPECT_THAT(reading("1 034\n12 345\n"), fails_with("groups of thousands"));
  EXPECT_THAT(last_column("1 234\n12 345\n"), ElementsAre(234, 345));
}

TEST(Table, TellsNumbersAsNamesFromData) {
  for (const char* file :
       {"2019,2020\n4,5\n", ",0\n0,5\n1,7\n", ",0\na,5\nb,7\n",
        "Details,Values,,\nplace,2019,2020,2021\na,7,4,5\n", "Source,Bank\n\nplace,2019,2020,2021\na,7,4,5\n",
        "1990;2000;2010\n4;7;5\n", "2021,2020,2019\n4,7,5\n", ",0,1\n0,4,5\n",
        "name,code,1960,1961\nAruba,ABW,,5\nChad,TCD,7,8\n", "depth,5,10,15\n1,4,9,5\n", "\"3\",\"1\"\n4,5\n",
        "id,2024-01-01,2024-01-02\n1,4,5\n",
        "400 410 420 430 440\n.1 .4 .2 .5 5\n.3 .1 .2 .5 .6\n.9 .4 .2 .5 .7\n"}) {
    EXPECT_EQ(last_column(file).front(), 5) << file;
  }
  for (const char* file :
       {"0,1,2\n3,4,5\n", "0\n5\n10\n", "0\n1\n1\n0\n", "0\n.5\n0\n", "0.0\n7.5\n2.5\n", "a,0\nb,7\nc,2\n",
        "0,1,2\n0,7,5\n1,3,4\n", "1,2,3\n4,9,5\n", "2019;2020\n2021;2022\n", "2019,4,7\n2020,5,1\n",
        "\"1,5\",\"2,5\"\n3,4\n", "1,2,3,4,5\n2,4,6,8,10\n", "2024-01-01,4\n2024-01-02,5\n",
        "0.0,1.0,2.0\n0.1,1.7,2.2\n"}) {
    EXPECT_FALSE(table_of(file).has_header()) << file;
  }
  for (const char* file :
       {"0,1,2\n7,3,9\n2,8,5\n", "0\n1.5\n2.5\n", "0\n7\n3\n", "0;1\n7;3\n2;8\n", "2020\n1.5\n2.5\n",
        "5,10,20\n.5,.1,.7\n", "1,2,3,4,5,6\n9,4,7,7,1,3\n", "2019,2020,2021\n1900,2100,1950\n"}) {
    EXPECT_THAT(reading(file), fails_with("line 1: these numbers may be column names or data")) << file;
  }
}

TEST(Table, SettlesTheOrderOfDatesFromTheWholeColumn) {
  const auto dates = [](const char* text, DateOrder order = DateOrder::detect) {
    return table_of(text, {.date_order = order}).dates(0);
  };
  EXPECT_THAT(dates("d\n01/02/2024\n13/02/2024\n"), ElementsAre(Date{2024, 2, 1}, Date{2024, 2, 13}));
  EXPECT_THAT(dates("d\n01/02/2024\n02/13/2024\n"), ElementsAre(Date{2024, 1, 2}, Date{2024, 2, 13}));
  EXPECT_THAT(dates("d\n01/02/2024\n", DateOrder::month_first), ElementsAre(Date{2024, 1, 2}));
  EXPECT_THAT(dates("d\n01/02/2024\n2024-03-04\n", DateOrder::day_first),
              ElementsAre(Date{2024, 2, 1}, Date{2024, 3, 4}));
  EXPECT_THAT([&] { dates("d\n01/01/2024\n01/02/2024\n"); },
              fails_with("line 3, column 'd': '01/02/2024' may have the day"));
  EXPECT_THAT([&] { dates("d\n13/02/2024\n02/13/2024\n"); },
              fails_with("'13/02/2024' on line 2 has the day first"));
  EXPECT_THAT([&] { dates("d\n2023-02-28\n2023-02-29\n"); },
              fails_with("line 3, column 'd': found '2023-02-29'"));
  EXPECT_THAT([&] { dates("d\n2023-02-28\n1/31/24\n"); }, fails_with("four-digit year"));
  EXPECT_THAT([&] { dates("d\n45292\n"); }, fails_with("serial number"));
}

TEST(Date, CountsDays) {
  EXPECT_EQ((Date{2000, 3, 1}.days_since_1970()), 11017);
  EXPECT_EQ((Date{1969, 12, 31}.days_since_1970()), -1);
}

TEST(Table, TakesEveryRealIsoDateAndNoOther) {
  for (const int year : {1900, 2023, 2024}) {
    for (int month = 0; month <= 13; ++month) {
      for (const int day : {0, 1, 28, 29, 30, 31, 32}) {
        const auto read = [&] {
          return table_of(concat("d\n", year, "-", month / 10, month % 10, "-", day / 10, day % 10),
                          {.header = true})
              .dates(0);
        };
        if (date_exists(Calendar::standard, year, month, day)) {
          EXPECT_EQ(read().at(0).days_since_1970(), day_number(Calendar::standard, {year, month, day}));
        } else {
          EXPECT_THAT(read, fails_with("expected a real date"));
        }
      }
    }
  }
}

TEST(Table, TellsMissingValuesFromBadOnes) {
  for (const std::string missing : {"", "NA", "n/a", "NaN", "null", "#N/A", "\"\""}) {
    EXPECT_THAT(last_column("a,b\n1,2\n1," + missing + "\n"), ElementsAre(2, IsNan())) << missing;
  }
  EXPECT_THAT(last_column("a,b\n1,inf\n1,-Infinity\n"), ElementsAre(INFINITY, -INFINITY));
  for (const std::string bad :
       {"#DIV/0!", "about 3", "3 mm", "(3)", "3-", "-", ".", "1.2.3", "0x10", "1e", "+-1", "1e999", "１"}) {
    EXPECT_THAT(reading("a,b\n1,2.5\n1,3\n1," + bad + "\n"),
                fails_with("line 4, column 'b': found '" + bad + "'"));
  }
}

TEST(Table, KeepsIntegersExact) {
  EXPECT_THAT(table_of("n\n9223372036854775807\n-9007199254740993\n12.0\n1e3\n").integers(0),
              ElementsAre(INT64_MAX, -9007199254740993, 12, 1000));
  for (const std::string bad : {"1.5", "9223372036854775808", "NA"}) {
    EXPECT_THAT([&] { table_of("n\n1\n" + bad + "\n").integers(0); }, fails_with("expected an integer"));
  }
}

TEST(Table, KeepsIdsAsWritten) {
  const Labels text = table_of("id,x\n007,1\n7,1\n\"7\",1\nNA,1\n\"a\"\"b\",1\n10,1\n").labels(0);
  EXPECT_THAT(text.names, ElementsAre("007", "10", "7", "NA", "a\"b"));
  EXPECT_THAT(text.codes, ElementsAre(0, 2, 2, 3, 4, 1));
  EXPECT_THAT(text.integers, IsEmpty());
  const Labels numbers = table_of("id\n10\n9007199254740993\n-3\n9\n10.0\n").labels(0);
  EXPECT_THAT(numbers.integers, ElementsAre(-3, 9, 10, 9007199254740993));
  EXPECT_THAT(numbers.codes, ElementsAre(2, 3, 0, 1, 2));
  EXPECT_THAT(table_of("id\n1.200000000000000000e+01\n1e+05\n0.000000\n").labels(0).integers,
              ElementsAre(0, 12, 100000));
  EXPECT_THAT(table_of("id\n7\n1e5\n").labels(0).names, ElementsAre("1e5", "7"));
  EXPECT_THAT([] { table_of("id,x\na,1\n,2\n").labels(0); },
              fails_with("line 3, column 'id': found an empty cell"));
}

TEST(Table, NamesColumnsInErrors) {
  const Table table = table_of("a,T max,t_max,a\n1,2,3,4\n");
  EXPECT_EQ(table.column("t_max"), 2);
  EXPECT_EQ(table.column("4"), 3);
  EXPECT_THAT([&] { (void)table.column("tmax"); }, fails_with("columns 2 and 3 both match 'tmax'"));
  EXPECT_THAT([&] { (void)table.column("a"); }, fails_with("columns 1 and 4"));
  EXPECT_THAT([&] { (void)table.column("b"); },
              fails_with("has no column 'b'; its columns are 'a', 'T max'"));
}

TEST(Table, RefusesWhatIsNoTable) {
  EXPECT_THAT(reading(" \n"), fails_with("t.csv: the file is empty"));
  EXPECT_THAT(reading("a,b,c\n1,2,3\n4,5,6\n7,8"), fails_with("line 4: found 2 cells, expected 3"));
  EXPECT_THAT(reading("a,b\n1,2\n3,4,5\n6,7\n"), fails_with("line 3: found 3 cells, expected 2"));
  EXPECT_THAT(reading("a,b\n1,2,5\n3,4,5\n"), fails_with("line 2: found 3 cells, expected 2"));
  EXPECT_THAT(reading("a,b\n1,2\n3,\"4\n5,6\n"),
              fails_with("line 3: a quote opens here and is never closed"));
  EXPECT_THAT(reading(std::string("\xFF\xFEx\0\n\0", 6)), fails_with("UTF-16"));
  EXPECT_THAT(reading("PK\3\4 and so on"), fails_with("spreadsheet"));
  EXPECT_THAT(reading("x\n1\n" + std::string(max_table_line_bytes + 9, '1')),
              fails_with("line 3: the line is longer"));
  EXPECT_THAT(reading(std::string(max_table_columns, ',') + "1"), fails_with("1000001 columns"));
}

TEST(Table, RoundsEveryNumberAsStrtodDoes) {
  std::mt19937_64 random(1);
  std::string text = "x\n";
  std::vector<double> expected;
  for (int i = 0; i < 50'000; ++i) {
    std::string number = std::to_string(random()).substr(0, 1 + random() % 18);
    if (random() % 4 != 0) number.insert(random() % (number.size() + 1), ".");
    if (random() % 8 == 0) number += "e" + std::to_string(static_cast<int>(random() % 500) - 250);
    if (random() % 2 == 0) number.insert(0, "-");
    text += number + "\n";
    expected.push_back(std::strtod(number.c_str(), nullptr));
  }
  const Column<double> values = last_column(text);
  EXPECT_TRUE(std::ranges::equal(values, expected));
}

TEST(Table, KeepsRowsAndLinesAcrossChunks) {
  constexpr std::int64_t rows = 60'000;
  std::mt19937 random(2);
  std::string text = "id;note;x\n";
  std::vector<std::int64_t> lines;
  std::int64_t line = 2;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (; random() % 50 == 0; ++line) text += random() % 2 == 0 ? "\r\n" : "# a \"comment\n";
    lines.push_back(line++);
    // Most line ends are inside quotes, and what follows them looks like rows.
    const bool multiline = random() % 2 == 0;
    line += multiline ? 3 : 0;
    text += concat("customer-", row % 5000, multiline ? ";\"a\n1;b;2\r\n3;\"\"c\"\";4\n\";" : ";plain;", row,
                   row == rows - 1 ? ",5\n" : "\n");
  }
  const hotloop::testing::TemporaryFolder folder;
  Table table(folder.write("big.csv", text));
  Labels ids;
  Column<float> values;
  table.read({{0, &ids}, {2, &values}});
  ASSERT_EQ(table.rows(), rows);
  EXPECT_EQ(ids.names.size(), 5000);
  EXPECT_EQ(values.back(), rows - 0.5);
  for (std::int64_t row = 0; row + 1 < rows; ++row) {
    ASSERT_EQ(values[row], row);
    ASSERT_EQ(ids.of_row(row), "customer-" + std::to_string(row % 5000));
    ASSERT_EQ(table.line_of(row), lines[row]);
  }
  const std::string bad = concat("a;b;bad\n");
  EXPECT_THAT(reading(text + bad + text.substr(10) + bad), fails_with(concat("line ", line, ", column 'x'")));
}

}  // namespace
}  // namespace hotloop::io
