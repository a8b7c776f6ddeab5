#include "hotloop/io/neat_config.hpp"

#include <algorithm>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/detail/lines.hpp"
#include "hotloop/table/table.hpp"

namespace hotloop::io {
namespace {

/// Collects the settings of an INI file, a line at a time.
class IniReader {
 public:
  explicit IniReader(std::string_view source) : source_(source) {}

  void read(std::string_view raw, std::int64_t number) {
    const std::string_view line = trimmed(raw.substr(0, raw.find_first_of("#;")));
    const auto refuse = [&](const char* expected) {
      fail(ErrorKind::invalid_argument, source_, ", line ", number, ": found ", quoted_text(line),
           "; expected ", expected);
    };
    if (line.empty()) return;
    if (line.starts_with('[') && line.ends_with(']')) return open(trimmed(line.substr(1, line.size() - 2)));
    if (headings_.empty()) refuse("a section, such as [NEAT]");
    if (section_.empty()) return;
    if (const std::size_t sign = line.find_first_of("=:"); sign != std::string_view::npos) {
      settings_.push_back({section_, ascii_lower(trimmed(line.substr(0, sign))),
                           std::string(trimmed(line.substr(sign + 1))), number});
    } else if ((raw[0] == ' ' || raw[0] == '\t') && !settings_.empty() &&
               settings_.back().section == section_) {
      std::string& value = settings_.back().value;
      value.append(value.empty() ? "" : " ").append(line);
    } else {
      refuse("name = value");
    }
  }

  [[nodiscard]] const std::vector<neat::Setting>& finish() const {
    // A section bears the name of its class, so one that is missing stands for a class of the user's own.
    for (const std::string_view section : neat::config_sections) {
      require(std::ranges::count(headings_, ascii_lower(section), ascii_lower) > 0, source_,
              " has no section [", section, "], and no other class can take its place; it has ",
              headings_.empty() ? "none" : comma_separated(headings_, quoted_text));
    }
    return settings_;
  }

 private:
  void open(std::string_view heading) {
    headings_.emplace_back(heading);
    const auto* const known = std::ranges::find(neat::config_sections, ascii_lower(heading), ascii_lower);
    // Python would copy the settings of [DEFAULT] into every section, so they must not be passed over.
    section_ = known != neat::config_sections.end() ? *known : heading == "DEFAULT" ? heading : "";
  }

  std::string_view source_;
  std::vector<std::string> headings_;
  std::string section_;  ///< Empty in a section that is passed over.
  std::vector<neat::Setting> settings_;
};

}  // namespace

neat::Config parse_neat_config(std::string_view text, std::string_view source) {
  // Text that is copied from a web page has no-break spaces, which Python takes for spaces too.
  std::string plain(without_byte_order_mark(text));
  for (std::size_t at = 0; (at = plain.find("\xC2\xA0", at)) != std::string::npos;)
    plain.replace(at, 2, "  ");
  IniReader reader(source);
  detail::for_each_line(plain,
                        [&](std::string_view line, std::int64_t number) { reader.read(line, number); });
  return neat::config_of(reader.finish(), {}, source);
}

neat::Config read_neat_config(const std::string& path) {
  InputFile file(path);
  return parse_neat_config(read_table_text(file, {}).text(), file.name());
}

std::string neat_config_text(const neat::Config& config) {
  std::string text;
  std::string section;
  for (const neat::Setting& setting : neat::settings_of(config)) {
    if (setting.name == "seed" && !config.seed) continue;
    if (setting.section != section)
      text += concat(text.empty() ? "[" : "\n[", section = setting.section, "]\n");
    text += concat(setting.name, " = ", setting.value, "\n");
  }
  return text;
}

}  // namespace hotloop::io
