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
    std::to_array<std::string_view>({"method", "slices", "min_depth", "entry", "exit", "circles_only"});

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

template <class Item>
std::vector<Item> list_from(const JsonField& field, Item (*item_from)(const JsonField&)) {
  std::vector<Item> items;
  field.each([&](const JsonField& item) { items.push_back(item_from(item)); });
  return items;
}

double number_from(const JsonField& field) { return field.number(); }

double number_or_zero(const JsonField& field, std::string_view key) {
  return field.has(key) ? field[key].number() : 0;
}

slope::Point point_from(const JsonField& field) {
  field.expect(field.value().is_array() && field.value().size() == 2, "a point [x, y]");
  const std::vector<double> xy = list_from(field, number_from);
  return {xy[0], xy[1]};
}

slope::Polyline line_from(const JsonField& field) { return list_from(field, point_from); }

slope::Layer layer_from(const JsonField& field) {
  expect_object(field, {"unit_weight", "cohesion", "friction_angle_deg", "top", "name"});
  return {field["unit_weight"].number(), field["cohesion"].number(), field["friction_angle_deg"].number(),
          field.has("top") ? line_from(field["top"]) : slope::Polyline{}, text_or_none(field, "name")};
}

slope::StripLoad strip_load_from(const JsonField& field) {
  expect_object(field, {"x_from", "x_to", "pressure", "pressure_to"});
  slope::StripLoad load{field["x_from"].number(), field["x_to"].number(), field["pressure"].number()};
  if (field.has("pressure_to")) load.pressure_to = field["pressure_to"].number();
  return load;
}

slope::LineLoad line_load_from(const JsonField& field) {
  expect_object(field, {"x", "vertical", "horizontal"});
  if (!field.has("vertical") && !field.has("horizontal"))
    field.refuse("expected vertical, horizontal or both");
  return {field["x"].number(), number_or_zero(field, "vertical"), number_or_zero(field, "horizontal")};
}

slope::Reinforcement reinforcement_from(const JsonField& field) {
  expect_object(field, {"from", "to", "capacity", "active"});
  return {point_from(field["from"]), point_from(field["to"]), field["capacity"].number(),
          field.has("active") && field["active"].flag()};
}

slope::TensionCrack crack_from(const JsonField& field) {
  expect_object(field, {"depth", "water_depth"});
  return {field["depth"].number(), number_or_zero(field, "water_depth")};
}

void read_task(const JsonField& root, slope::Section& section) {
  const std::string task = text_or_none(root, "task");
  if (task == "given_circle") {
    const JsonField circle = root["circle"];
    expect_object(circle, {"xc", "yc", "radius"});
    section.circle = slope::Circle{circle["xc"].number(), circle["yc"].number(), circle["radius"].number()};
  } else if (task == "given_surface") {
    section.surface = line_from(root["surface"]);
    require(!section.surface.empty(), "surface has 0 points; expected 2 or more");
  } else if (task == "critical_circle_search") {
    section.search_for = slope::SearchFor::circles;
  } else if (task == "critical_surface_search") {
    section.search_for = slope::SearchFor::any_surface;
  } else {
    require(task.empty(), "task is ", quoted_text(task),
            "; expected given_circle, given_surface, critical_circle_search or critical_surface_search");
  }
}

slope::Section section_from(const Json& json, std::string_view name) try {
  const JsonField root(json);
  expect_object(root, {"ground", "base_elevation", "layers", "ru", "piezometric_line", "water_unit_weight",
                       "seismic_kh", "strip_loads", "line_loads", "reinforcement", "tension_crack", "task",
                       "circle", "surface", "title"});
  slope::Section section{.ground = line_from(root["ground"])};
  if (root.has("base_elevation")) section.base_elevation = root["base_elevation"].number();
  section.layers = list_from(root["layers"], layer_from);
  section.ru = number_or_zero(root, "ru");
  if (root.has("piezometric_line")) section.piezometric_line = line_from(root["piezometric_line"]);
  section.water_unit_weight = number_or_zero(root, "water_unit_weight");
  section.seismic_kh = number_or_zero(root, "seismic_kh");
  if (root.has("strip_loads")) section.strip_loads = list_from(root["strip_loads"], strip_load_from);
  if (root.has("line_loads")) section.line_loads = list_from(root["line_loads"], line_load_from);
  if (root.has("reinforcement")) section.reinforcement = list_from(root["reinforcement"], reinforcement_from);
  if (root.has("tension_crack")) section.tension_crack = crack_from(root["tension_crack"]);
  read_task(root, section);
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
