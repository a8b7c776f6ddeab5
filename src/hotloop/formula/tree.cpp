#include "hotloop/formula/tree.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "hotloop/core/error.hpp"

namespace hotloop::formula {

Syntax syntax_named(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"none",          "boolean",   "integer",  "real",      "string",      "table",    "loan",
       "captured",      "tuple",     "set",      "list",      "dict",        "name",     "parameter",
       "builtin",       "reference", "unary",    "binary",    "logical",     "compare",  "conditional",
       "call",          "starred",   "keyword",  "attribute", "subscript",   "slice",    "named",
       "comprehension", "clause",    "function", "formal",    "unsupported", "block",    "assign",
       "update",        "branch",    "while",    "for",       "break",       "continue", "return",
       "raise",         "try",       "finally",  "errstate",  "closure",     "source",   "class",
       "instance",      "record",    "module"});
  static_assert(names.size() == static_cast<std::size_t>(Syntax::module_) + 1);
  const auto* found = std::find(names.begin(), names.end(), name);
  require(found != names.end(), "'", name, "' is not a kind of node");
  return static_cast<Syntax>(found - names.begin());
}

std::string describe(const Place& place) {
  return place.source == nullptr ? "" : concat(place.source->text, ", line ", place.line);
}

std::string describe(const Place& place, std::string_view message) {
  if (place.source == nullptr) return std::string(message);
  std::istringstream lines((*place.source)[0].text);
  std::string line;
  for (int number = place.source->line; number <= place.line; ++number) std::getline(lines, line);

  const auto column = std::min(static_cast<std::size_t>(place.column), line.size());
  const std::size_t indent = std::min(line.find_first_not_of(" \t"), column);
  const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; };
  const std::string_view before = std::string_view(line).substr(indent, column - indent);
  const auto offset = static_cast<std::size_t>(std::count_if(before.begin(), before.end(), starts_character));

  return concat(describe(place), ", column ", indent + offset + 1, ": ", message, "\n    ",
                line.substr(indent), "\n    ", std::string(offset, ' '), '^');
}

}  // namespace hotloop::formula
