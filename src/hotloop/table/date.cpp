#include "hotloop/table/date.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

struct DatePart {
  int value = 0;
  int digits = 0;  // 0 for the name of a month.
};

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }

int month_named(std::string_view word) {
  static constexpr std::array<std::string_view, 12> months = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const std::string lower = ascii_lower(word);
  const auto* found =
      std::find_if(months.begin(), months.end(), [&](auto month) { return month.starts_with(lower); });
  return word.size() < 3 || found == months.end() ? 0 : static_cast<int>(found - months.begin()) + 1;
}

std::optional<DatePart> take_date_part(std::string_view& text) {
  DatePart part;
  std::size_t length = 0;
  for (; length < std::min<std::size_t>(text.size(), 9) && is_decimal_digit(text[length]); ++length) {
    part = {part.value * 10 + (text[length] - '0'), part.digits + 1};
  }
  if (length == 0) {
    while (length < text.size() && is_letter(text[length])) ++length;
    part.value = month_named(text.substr(0, length));
    if (part.value == 0) return std::nullopt;
  }
  text.remove_prefix(length);
  return part;
}

bool is_time_or_nothing(std::string_view rest) {
  if (rest.empty()) return true;
  if (rest.starts_with(',')) rest.remove_prefix(1);
  if (!rest.starts_with('T') && !rest.starts_with(' ')) return false;
  rest = trimmed(rest.substr(1));
  const std::size_t colon = rest.find(':');
  return (colon == 1 || colon == 2) && is_decimal_digit(rest[0]);
}

std::optional<Date> real_date(int year, int month, int day) {
  if (month > 12 || day > 31) return std::nullopt;
  if (!(std::chrono::year(year) / month / day).ok()) return std::nullopt;
  return Date{year, month, day};
}

DateReadings one_reading(int year, int month, int day) {
  const std::optional<Date> date = real_date(year, month, day);
  return {date, date};
}

}  // namespace

std::int64_t Date::days_since_1970() const {
  return std::chrono::sys_days(std::chrono::year(year) / int{month} / int{day}).time_since_epoch().count();
}

DateReadings parse_date(std::string_view text) {
  std::array<DatePart, 3> parts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto between = [](char c) { return c == '-' || c == '/' || c == '.' || c == ' ' || c == ','; };
    for (int skipped = 0; i > 0 && skipped < 2 && !text.empty() && between(text[0]); ++skipped) {
      text.remove_prefix(1);
    }
    const std::optional<DatePart> part = take_date_part(text);
    if (!part) return {};
    if (i == 0 && part->digits == 8 && is_time_or_nothing(text)) {
      return one_reading(part->value / 10000, part->value / 100 % 100, part->value % 100);
    }
    parts[i] = *part;
  }
  const auto [first, second, third] = parts;
  if (!is_time_or_nothing(text) || second.digits > 2) return {};
  if (first.digits == 4 && (third.digits == 1 || third.digits == 2)) {
    return one_reading(first.value, second.value, third.value);
  }
  if (third.digits != 4 || first.digits > 2 || first.digits + second.digits == 0) return {};
  if (second.digits == 0) return one_reading(third.value, second.value, first.value);
  if (first.digits == 0) return one_reading(third.value, first.value, second.value);
  return {real_date(third.value, second.value, first.value),
          real_date(third.value, first.value, second.value), true};
}

}  // namespace hotloop::io
