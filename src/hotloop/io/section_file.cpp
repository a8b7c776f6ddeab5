#include "hotloop/io/section_file.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/core/error.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/detail/json_field.hpp"

namespace hotloop::io {
namespace {

using detail::JsonField;

// Fields that may hold anything without bearing on the answer.
constexpr auto record_fields =
    std::to_array<std::string_view>({"published", "recomputed", "expected", "metadata", "source", "reference",
                                     "references", "project", "notes", "comments", "color", "colour"});

// What the names of labels are made of, such as "checked_by" or "Job No". Words such as "type", "model" and
// "case" are left out, since "undrained" is a likely value for them.
constexpr auto label_words = std::to_array<std::string_view>(
    {"about",    "address",  "approved",  "at",       "author",      "borehole", "by",       "chainage",
     "checked",  "citation", "client",    "color",    "colour",      "comment",  "company",  "copyright",
     "created",  "date",     "datum",     "desc",     "description", "doi",      "drawing",  "drawn",
     "engineer", "file",     "format",    "from",     "geology",     "id",       "info",     "job",
     "label",    "layer",    "licence",   "license",  "location",    "material", "modified", "name",
     "no",       "note",     "number",    "on",       "origin",      "owner",    "prepared", "project",
     "read",     "ref",      "reference", "remark",   "report",      "reviewed", "revision", "schema",
     "section",  "site",     "soil",      "soiltype", "source",      "station",  "summary",  "tag",
     "title",    "unit",     "updated",   "url",      "version",     "year"});

// Text that would choose an analysis, were it read from the file.
constexpr auto option_fields =
    std::to_array<std::string_view>({"method", "slices", "min_depth", "entry", "exit"});

std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

bool is_label(std::string_view spelling) {
  return std::ranges::any_of(label_words, [&](std::string_view word) {
    if (!spelling.starts_with(word)) return false;
    const std::string_view rest = spelling.substr(word.size());
    return rest.empty() || rest == "s" || is_label(rest);
  });
}

bool is_text(const Json& value) {
  return value.is_structured() ? std::all_of(value.begin(), value.end(), is_text) : value.is_string();
}

// An unknown field is passed over only if it cannot be meant to change the answer.
void expect_object(const JsonField& field, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : field.expect(field.value().is_object(), "an object").items()) {
    const auto is_in = [&key = key](const auto& names) {
      return std::ranges::find(names, key) != names.end();
    };
    if (is_in(known) || is_in(record_fields) || key.starts_with('_') || value.is_null()) continue;
    const std::string unknown = "unknown field " + quoted_text(field.path_of(key));
    require(!is_in(option_fields), unknown, "; give it as an option of the analysis");
    const std::string spelling = name_key(key.substr(0, 40));
    if (is_label(spelling) && (value.is_primitive() || is_text(value))) continue;
    const auto distance = [&](std::string_view name) { return edits_between(spelling, name_key(name)); };
    const std::string_view nearest = *std::ranges::min_element(known, {}, distance);
    const bool is_typo = distance(nearest) <= (nearest.size() > 3 ? 2U : 0U);
    require(!is_typo, unknown, "; did you mean '", nearest, "'?");
    fail(ErrorKind::invalid_argument, unknown, "; expected ", comma_separated(known),
         " (start a remark's name with _ to have it ignored)");
  }
}

std::string text_or_none(const JsonField& field, std::string_view key) {
  if (!field.has(key)) return {};
  return field[key].value().is_string() ? field[key].text() : field[key].value().dump();
}

slope::Polyline line_from(const JsonField& field) {
  slope::Polyline line;
  field.each([&](const JsonField& point) {
    point.expect(point.value().is_array() && point.value().size() == 2, "a point [x, y]");
    std::vector<double> xy;
    point.each([&](const JsonField& number) { xy.push_back(number.number()); });
    line.push_back({xy[0], xy[1]});
  });
  return line;
}

slope::Layer layer_from(const JsonField& field) {
  expect_object(field, {"unit_weight", "cohesion", "friction_angle_deg", "top", "name"});
  return {field["unit_weight"].number(), field["cohesion"].number(), field["friction_angle_deg"].number(),
          field.has("top") ? line_from(field["top"]) : slope::Polyline{}, text_or_none(field, "name")};
}

slope::StripLoad strip_load_from(const JsonField& field) {
  expect_object(field, {"x_from", "x_to", "pressure"});
  return {field["x_from"].number(), field["x_to"].number(), field["pressure"].number()};
}

std::optional<slope::Circle> given_circle_from(const JsonField& root) {
  const std::string task = text_or_none(root, "task");
  if (task.empty() || task == "critical_circle_search") return {};
  require(task == "given_circle", "task is ", quoted_text(task),
          "; expected given_circle or critical_circle_search");
  const JsonField circle = root["circle"];
  expect_object(circle, {"xc", "yc", "radius"});
  return slope::Circle{circle["xc"].number(), circle["yc"].number(), circle["radius"].number()};
}

slope::Section section_from(const Json& json, std::string_view name) try {
  const JsonField root(json);
  expect_object(root, {"ground", "base_elevation", "layers", "ru", "piezometric_line", "water_unit_weight",
                       "seismic_kh", "strip_loads", "task", "circle", "title"});
  const auto number_or_zero = [&](const char* key) { return root.has(key) ? root[key].number() : 0; };
  slope::Section section{.ground = line_from(root["ground"])};
  if (root.has("base_elevation")) section.base_elevation = root["base_elevation"].number();
  root["layers"].each([&](const JsonField& layer) { section.layers.push_back(layer_from(layer)); });
  section.ru = number_or_zero("ru");
  if (root.has("piezometric_line")) section.piezometric_line = line_from(root["piezometric_line"]);
  section.water_unit_weight = number_or_zero("water_unit_weight");
  section.seismic_kh = number_or_zero("seismic_kh");
  if (root.has("strip_loads"))
    root["strip_loads"].each(
        [&](const JsonField& load) { section.strip_loads.push_back(strip_load_from(load)); });
  section.circle = given_circle_from(root);
  section.title = text_or_none(root, "title");
  slope::validate(section);
  return section;
} catch (const Error& error) {
  fail(error.kind(), name, ": ", error.what());
}

}  // namespace

slope::Section parse_section(std::string_view text, std::string_view name) {
  return section_from(parse_json(text, name), name);
}

slope::Section read_section(const std::string& path) { return section_from(read_json(path), path); }

}  // namespace hotloop::io
