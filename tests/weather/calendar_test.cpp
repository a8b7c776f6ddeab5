#include <chrono>

#include "hotloop/weather/seasons.hpp"
#include "hotloop/weather/temperature_names.hpp"
#include "hotloop/weather/timeline.hpp"
#include "support/executors.hpp"

namespace hotloop::io {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

TimeAxis days_between(Calendar calendar, Date first, Date last) {
  TimeAxis time{calendar, {}};
  for (Index day = day_number(calendar, first); day <= day_number(calendar, last); ++day)
    time.days.push_back(day);
  return time;
}

TEST(Calendar, GregorianDatesAreThoseOfTheStandardLibrary) {
  for (int day = -800'000; day < 400'000; day += 97) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(day))};
    const Date expected{int{date.year()}, static_cast<int>(unsigned{date.month()}),
                        static_cast<int>(unsigned{date.day()})};
    ASSERT_EQ(iso_date(date_of(Calendar::proleptic_gregorian, day)), iso_date(expected));
  }
}

TEST(Calendar, EachCalendarHasItsOwnDays) {
  for (const auto& [name, days] : {std::pair{"standard", 36524},
                                   {"julian", 36525},
                                   {"365_day", 36500},
                                   {"all_leap", 36600},
                                   {"360_day", 36000}}) {
    const Calendar calendar = parse_calendar(name);
    EXPECT_EQ(day_number(calendar, {1950, 3, 1}) - day_number(calendar, {1850, 3, 1}), days) << name;
    for (Index day = -150'000; day < 30'000; day += 61)
      ASSERT_EQ(day_number(calendar, date_of(calendar, day)), day) << name;
  }
  for (const char* name : {"NO_LEAP", " 365 days", "365"}) EXPECT_EQ(parse_calendar(name), Calendar::no_leap);
  EXPECT_TRUE(date_exists(Calendar::day_360, 2001, 2, 30));
  EXPECT_FALSE(date_exists(Calendar::no_leap, 2000, 2, 29));
  EXPECT_EQ(day_number(Calendar::standard, {1582, 10, 15}) - day_number(Calendar::standard, {1582, 10, 4}),
            1);
}

TEST(Calendar, DecodesTimes) {
  const auto first = [](double value, double step, const char* units) {
    const TimeAxis time = timeline_of(
        Calendar::standard, decode_times(std::array{value, value + step}, units, Calendar::standard));
    return time.date_text(time.days[0]);
  };
  EXPECT_EQ(first(36524, 1, "days since 1900-01-01"), "2000-01-01");
  EXPECT_EQ(first(17067072, 24, "hours since 1-1-1 00:00:0.0"), "1948-01-01");
  EXPECT_EQ(first(0.5, 1, "Days since 2000-02-28T12:00:00Z"), "2000-02-29");
  EXPECT_EQ(first(-1, 86400, "seconds since 1970-01-01 00:00:00 UTC"), "1969-12-31");
  EXPECT_EQ(first(0, 1, "days since 2000-01-01 23:59:59.999999999"), "2000-01-01");
  EXPECT_EQ(first(0.999999, 1, "days since 2000-01-01"), "2000-01-02");
  EXPECT_EQ(first(-60, 86400, "seconds since 1970-01-01"), "1969-12-31");
  EXPECT_EQ(first(0.9999, 1, "day after 2000/1/1"), "2000-01-02");
  EXPECT_EQ(first(1614556800 - 64, 86400 + 64, "secs_since_1970-01-01_00:00:00"), "2021-03-01");
  EXPECT_EQ(first(0, 24, "HRS SINCE 20210301T00 +01:00"), "2021-03-01");
  EXPECT_EQ(first(20210301.5, 1, "day as %Y%m%d.%f"), "2021-03-01");
  EXPECT_THAT([&] { first(0, 1, "days since 01-02-2000"); }, fails_with("expected a date"));
  EXPECT_THAT([&] { first(0, 12, "hours since 2000-01-01"); }, fails_with("2000-01-01 comes more than once"));
  EXPECT_THAT([&] { first(0, 6, "hours since 2000-01-01"); }, fails_with("has all its 4 readings"));
  EXPECT_THAT([&] { first(0, 31, "days since 2000-01-01"); }, fails_with("one value a day"));
  EXPECT_THAT([&] { first(5, -1, "days since 2000-01-01"); }, fails_with("backwards"));
  EXPECT_THAT([&] { first(0, 1, "months since 2000-01-01"); }, fails_with("expected days, hours"));
  EXPECT_THAT([&] { first(1e300, 1, "days since 2000-01-01"); }, fails_with("is no date"));
}

auto is_season(int year, Index start, Index last, Index begin_step, Index end_step) {
  return ::testing::FieldsAre(year, ::testing::_, start, last, begin_step, end_step);
}

TEST(Seasons, FollowTheRule) {
  const TimeAxis time = days_between(Calendar::standard, {2003, 4, 1}, {2005, 2, 1});
  EXPECT_THAT(split_seasons(time, {}),
              ElementsAre(is_season(2003, 90, 364, 0, 275), is_season(2004, 0, 365, 275, 641),
                          is_season(2005, 0, 31, 641, 673)));
  EXPECT_THAT(split_seasons(time, {parse_season_day("05-01")}),
              ElementsAre(is_season(2003, 120, 364, 30, 275), is_season(2004, 121, 365, 396, 641)));
  EXPECT_THAT(split_seasons(time, {parse_season_day("11-01"), parse_season_day("03-31")}),
              ElementsAre(is_season(2003, 304, 455, 214, 366), is_season(2004, 305, 397, 580, 673)));
  EXPECT_THAT(split_seasons(days_between(Calendar::day_360, {2001, 1, 1}, {2001, 12, 30}),
                            {parse_season_day("05-01")}),
              ElementsAre(is_season(2001, 120, 359, 120, 360)));
  EXPECT_THAT(split_seasons(time, {parse_season_day("2003-06-01"), parse_season_day("2004-12-01")}),
              ElementsAre(is_season(2003, 151, 700, 61, 611)));
  EXPECT_THAT([] { parse_season_day("31-05"); }, fails_with("as 05-01"));
}

TEST(TemperatureNames, TellMeansFromExtremesAndFromOtherThings) {
  for (const char* name : {"tas", "TAVG", "Mean Temp (°C)", "t2m", "TMK", "temperature_2m_mean"})
    EXPECT_EQ(statistic_named(name), Statistic::mean) << name;
  for (const char* name :
       {"tasmin", "temp_min", "T2M_MIN", "tmin (deg c)", "Daily Minimum Temperature", "TN"})
    EXPECT_EQ(statistic_named(name), Statistic::minimum) << name;
  for (const char* name : {"tmax_f", "MaxT", "tmmx", "High Temp"})
    EXPECT_EQ(statistic_named(name), Statistic::maximum) << name;
  for (const char* name :
       {"soil_temperature", "Max Temp Flag", "tdps", "surface_temperature", "time", "", "wind_max"})
    EXPECT_EQ(statistic_named(name), Statistic::none) << name;
  EXPECT_EQ(unit_named("tmax_f"), (StatedUnit{crop::Unit::fahrenheit}));
  for (const char* name :
       {"TG (0.1 C)", "Tmean [1/10 °C]", "temp (°C x 10)", "TAVG (tenths of degrees C)", "tg_tenths_c"}) {
    EXPECT_EQ(unit_named(name), (StatedUnit{crop::Unit::celsius, 0.1})) << name;
    EXPECT_THAT(statistic_named(name), ::testing::AnyOf(Statistic::mean, Statistic::bare)) << name;
  }
  for (const char* name : {"T_0.1_C", "Temp 0.1 m (C)", "tmax10_c", "T 10.1 C"})
    EXPECT_EQ(unit_named(name), (StatedUnit{crop::Unit::celsius})) << name;
}

}  // namespace
}  // namespace hotloop::io
