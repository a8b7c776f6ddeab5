#include "hotloop/weather/temperature_names.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"

namespace hotloop::io {
namespace {

// Runs of letters and digits, in lower case. A last capital after a small letter, as in tempF, is a word.
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  for (const unsigned char c : name) {
    if (c < 128 && std::isalnum(c) != 0) {
      words.back() += static_cast<char>(std::tolower(c));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) {
    words.pop_back();
  } else if (words.back().size() > 1 && name.back() >= 'A' && name.back() <= 'Z' && name.end()[-2] >= 'a') {
    words.emplace_back(1, words.back().back());
    words.end()[-2].pop_back();
  }
  return words;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

struct Stepped {
  std::string rest;
  double step = 1;
};

// Finds a scale such as "tenths of" or "0.1" in a name, and removes it. In "T_0.1" and "(0.1 m)" it is a
// height.
Stepped without_step(std::string_view text) {
  constexpr auto spellings = std::to_array<std::string_view>({"tenths of a",
                                                              "tenths of",
                                                              "tenths",
                                                              "0.1",
                                                              "0,1",
                                                              "1/10",
                                                              "x 10",
                                                              "x10",
                                                              "* 10",
                                                              "*10",
                                                              "×10",
                                                              "× 10",
                                                              "hundredths of a",
                                                              "hundredths of",
                                                              "hundredths",
                                                              "0.01",
                                                              "0,01",
                                                              "1/100",
                                                              "x 100",
                                                              "x100",
                                                              "* 100",
                                                              "*100"});
  const auto* const first_hundredth = std::ranges::find(spellings, "hundredths of a");
  const std::string lower = concat(" ", ascii_lower(text), " ");
  const auto is_alphanumeric = [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; };
  for (const std::string_view& spelling : spellings) {
    const std::size_t at = lower.find(spelling);
    if (at == std::string::npos) continue;
    const std::string_view after = std::string_view(lower).substr(at + spelling.size());
    const bool joined = is_alphanumeric(spelling.front()) &&
                        (is_alphanumeric(lower[at - 1]) || (lower[at - 1] == '_' && spelling.front() == '0'));
    const std::vector<std::string> next = words_of(after);
    if (joined || (after[0] >= '0' && after[0] <= '9') ||
        (!next.empty() && is_one_of(next[0], {"m", "cm", "ft"})))
      continue;
    return {concat(text.substr(0, at - 1), " ", text.substr(at - 1 + spelling.size())),
            &spelling < first_hundredth ? 0.1 : 0.01};
  }
  return {std::string(text)};
}

std::optional<crop::Unit> plain_unit_named(std::string_view name) {
  if (name.find("℉") != std::string_view::npos) return crop::Unit::fahrenheit;
  const auto words = words_of(name);
  if (const auto open = name.find_first_of("(["); open != std::string_view::npos) {
    if (const auto unit = crop::find_unit(name.substr(open, name.find_first_of(")]", open) - open)))
      return unit;
  }
  if (name == "TA_F") return {};  // In FLUXNET's files F is for "filled", and the unit is Celsius.
  return words.size() < 2 ? std::nullopt : crop::find_unit(words.back());
}

}  // namespace

std::optional<StatedUnit> find_stated_unit(std::string_view text) {
  const auto [rest, step] = without_step(text);
  const std::optional<crop::Unit> unit = crop::find_unit(trimmed(rest));
  return unit ? std::optional(StatedUnit{*unit, step}) : std::nullopt;
}

StatedUnit parse_stated_unit(std::string_view text) {
  const std::optional<StatedUnit> stated = find_stated_unit(text);
  return stated ? *stated : StatedUnit{crop::parse_unit(text)};
}

std::optional<StatedUnit> unit_named(std::string_view name) {
  const auto [rest, step] = without_step(name);
  const std::optional<crop::Unit> unit = plain_unit_named(rest);
  if (!unit && step == 1) return std::nullopt;
  return StatedUnit{unit.value_or(crop::Unit::unstated), step};
}

// Every word must be known, so that "soil temperature" and "tmax_flag" are not taken for air temperatures.
Statistic statistic_named(std::string_view name) {
  auto words = words_of(without_step(name).rest);
  if (words.size() > 1 && crop::find_unit(words.back())) words.pop_back();
  // The temperature of the surface itself is another thing.
  if (std::find(words.begin(), words.end(), "air") != words.end()) {
    std::erase(words, "near");
    std::erase(words, "surface");
  }
  std::string rest;
  for (const auto& word : words) {
    if (!is_one_of(word, {"daily", "air", "2m", "deg", "degree", "degrees", "in"})) rest += word;
  }
  if (is_one_of(rest, {"tn", "tmn", "tmmn", "mn2t", "tnk"})) return Statistic::minimum;
  if (is_one_of(rest, {"tx", "tmx", "tmmx", "mx2t", "txk"})) return Statistic::maximum;
  if (is_one_of(rest, {"tg", "tm", "tmk", "tas", "t2m"})) return Statistic::mean;
  if (is_one_of(rest, {"tttu", "tt10"})) return Statistic::bare;
  for (const std::string_view stem : {"temperature", "airtemp", "temp", "tair", "tas", "t2m", "tmp", "t"}) {
    std::string_view word = rest;
    if (word.starts_with(stem)) {
      word.remove_prefix(stem.size());
    } else if (word.ends_with(stem)) {
      word.remove_suffix(stem.size());
    } else {
      continue;
    }
    if (word.empty()) return Statistic::bare;
    if (is_one_of(word, {"mean", "avg", "ave", "average"})) return Statistic::mean;
    if (is_one_of(word, {"min", "minimum", "low"})) return Statistic::minimum;
    if (is_one_of(word, {"max", "maximum", "high"})) return Statistic::maximum;
  }
  return Statistic::none;
}

bool describes_another_temperature(std::string_view text) {
  return std::ranges::any_of(words_of(text), [](const std::string& word) {
    return is_one_of(word, {"soil", "anomaly", "anomalies", "anom", "bulb", "potential", "dew", "dewpoint",
                            "skin", "sst"});
  });
}

Statistic extreme_mentioned(std::string_view text) {
  const auto words = words_of(text);
  const auto has = [&](std::initializer_list<std::string_view> spellings) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, spellings); });
  };
  const bool minimum = has({"min", "minimum"}), maximum = has({"max", "maximum"});
  // "30 min" is a period.
  if (minimum == maximum || (minimum && !has({"minimum"}))) return Statistic::none;
  return minimum ? Statistic::minimum : Statistic::maximum;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    text += (i == 0 ? "" : i + 1 == names.size() ? " and " : ", ") + names[i];
  }
  return names.size() > most ? text + " and more" : text;
}

std::vector<std::size_t> choose_temperatures(const std::vector<Candidate>& candidates, bool extremes_first,
                                             const std::string& source, std::string_view advice) {
  const auto all_of = [&](Statistic statistic) {
    std::vector<std::size_t> positions;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (candidates[i].statistic == statistic) positions.push_back(i);
    }
    return positions;
  };
  auto means = all_of(Statistic::mean);
  const auto minima = all_of(Statistic::minimum);
  const auto maxima = all_of(Statistic::maximum);
  if ((means.empty() || extremes_first) && minima.size() == 1 && maxima.size() == 1)
    return {minima[0], maxima[0]};
  if (means.empty() && (minima.empty() || maxima.empty())) means = all_of(Statistic::bare);
  if (means.size() == 1) return means;

  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const auto& candidate : candidates) names.push_back(candidate.name);
  const char* problem = "no daily temperature was found";
  if (!minima.empty()) problem = "there is a daily minimum but no maximum";
  if (!maxima.empty()) problem = "there is a daily maximum but no minimum";
  if (std::max({means.size(), minima.size(), maxima.size()}) > 1) problem = "several temperatures would do";
  fail(ErrorKind::invalid_argument, source, ": ", problem, names.empty() ? "" : " among ", listed(names),
       "; ", advice);
}

std::vector<Candidate> candidates_named(const std::vector<std::string>& names) {
  std::vector<Candidate> candidates;
  candidates.reserve(names.size());
  for (const auto& name : names) candidates.push_back({quoted_text(name), statistic_named(name)});
  return candidates;
}

std::size_t first_of(const std::vector<Candidate>& candidates, Statistic statistic) {
  return std::ranges::find(candidates, statistic, &Candidate::statistic) - candidates.begin();
}

std::vector<Temperatures> choose_by_station(std::vector<Candidate> candidates, const CountsOf& counts_of,
                                            bool needs_extremes, const std::string& source,
                                            std::string_view advice) {
  const auto choose = [&](bool extremes_first) {
    const auto chosen = choose_temperatures(candidates, extremes_first, source, advice);
    return std::vector<std::optional<std::size_t>>(chosen.begin(), chosen.end());
  };
  const std::size_t minimum = first_of(candidates, Statistic::minimum);
  const bool has_extremes = std::max(minimum, first_of(candidates, Statistic::maximum)) < candidates.size();
  std::vector<bool> lacks_mean;
  for (std::size_t i = 0; has_extremes && !needs_extremes && i < candidates.size(); ++i) {
    if (candidates[i].statistic != Statistic::mean) continue;
    const std::vector<Index> means = counts_of(i), minima = counts_of(minimum);
    std::vector<bool> lacks(means.size());
    bool is_taken = false;
    for (std::size_t station = 0; station < lacks.size(); ++station) {
      lacks[station] = 2 * means[station] < minima[station];
      is_taken = is_taken || (means[station] > 0 && !lacks[station]);
    }
    if (is_taken) lacks_mean = lacks;
    if (!is_taken) candidates[i].statistic = Statistic::none;
  }
  if (std::ranges::count(lacks_mean, true) == 0) return {{choose(needs_extremes)}};
  std::vector<Temperatures> both{{choose(false), lacks_mean}, {choose(true), lacks_mean}};
  both[0].stations.flip();
  return both;
}

}  // namespace hotloop::io
