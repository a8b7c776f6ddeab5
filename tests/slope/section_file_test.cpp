#include "hotloop/io/section_file.hpp"

#include "sections.hpp"

namespace hotloop::slope::testing {
namespace {

constexpr const char* plain_ground = R"("ground": [[0, 0], [10, 0], [20, 5], [40, 5]])";
constexpr const char* plain_soil = R"("unit_weight": 20, "cohesion": 5, "friction_angle_deg": 30)";

auto parsing(const std::string& fields) {
  return [fields] { return io::parse_section(concat("{", fields, "}"), "a.json"); };
}
auto parsing_with(const std::string& more) {
  return parsing(concat(plain_ground, R"(, "layers": [{)", plain_soil, "}], ", more));
}
auto parsing_soil(const std::string& soil) {
  return parsing(concat(plain_ground, R"(, "layers": [{)", soil, "}]"));
}
auto parsing_tops(const char* upper, const char* lower) {
  return parsing_soil(concat(plain_soil, "}, {", plain_soil, R"(, "top": )", upper, "}, {", plain_soil,
                             R"(, "top": )", lower));
}

TEST(SectionFile, ReadsEveryField) {
  const Section levee = io::read_section("apps/examples/levee.json");
  EXPECT_EQ(levee.ground[2].y, 16);
  EXPECT_EQ(levee.base_elevation, -1);
  EXPECT_EQ(levee.layers[1].name, "Soft clay");
  EXPECT_EQ(levee.layers[2].top.size(), 5);
  EXPECT_EQ(levee.strip_loads[0].x_to, 37);
  EXPECT_EQ(levee.water_unit_weight, 9.81);
  EXPECT_EQ(parsing_with(R"("ru": 0.25, "seismic_kh": 0.1)")().ru, 0.25);
}

TEST(SectionFile, HasACircleOnlyIfItsTaskSaysSo) {
  const std::string circle = R"("circle": {"xc": 12, "yc": 12, "radius": 13})";
  EXPECT_EQ(parsing_with(circle + R"(, "task": "given_circle")")().circle.value_or(Circle{}).radius, 13);
  EXPECT_FALSE(parsing_with(circle)().circle);
  EXPECT_THAT(parsing_with(R"("task": "given_circle")"), fails_with("circle is missing"));
  EXPECT_THAT(parsing_with(R"("task": "given circle")"), fails_with("task is 'given circle'"));
}

TEST(SectionFile, IgnoresDescriptionsButNotMisspellings) {
  EXPECT_NO_THROW(
      parsing_with(R"("client": "County", "published": {"a": 1.2}, "_borehole": 7, "Job No": 12)")());
  EXPECT_THAT(parsing_with(R"("seismic_k": 0.1)"),
              fails_with("a.json: unknown field 'seismic_k'; did you mean 'seismic_kh'?"));
  EXPECT_THAT(parsing_with(R"("Ru": 0.1)"), fails_with("did you mean 'ru'?"));
  EXPECT_THAT(parsing_with(R"("taks": "given_circle")"), fails_with("did you mean 'task'?"));
  EXPECT_THAT(parsing_with(R"("water_table": [[0, 0], [40, 3]])"), fails_with("unknown field 'water_table'"));
  EXPECT_THAT(parsing_with(R"("kh": "0.1")"), fails_with("unknown field 'kh'"));
  EXPECT_THAT(parsing_with(R"("kh": "0.15g")"), fails_with("unknown field 'kh'"));
  EXPECT_THAT(parsing_with(R"("surcharge": "20 kPa")"), fails_with("unknown field 'surcharge'"));
  EXPECT_NO_THROW(parsing_with(R"("site": "12 Mill Lane", "borehole": "BH12")")());
  EXPECT_THAT(parsing_with(R"("method": "spencer")"), fails_with("as an option"));
  EXPECT_THAT(parsing_soil(concat(plain_soil, R"(, "ru": 0.2)")), fails_with("unknown field 'layers[0].ru'"));
}

TEST(SectionFile, WordsThatCouldChangeTheAnswerAreNotIgnored) {
  for (const char* field : {"drainage", "water", "type", "model_name", "material_type", "load_case"}) {
    const std::string entry = concat('"', field, R"(": "undrained")");
    EXPECT_THAT(parsing_with(entry), fails_with(concat("unknown field '", field)));
    EXPECT_THAT(parsing_soil(concat(plain_soil, ", ", entry)), fails_with(concat("layers[0].", field)));
  }
  EXPECT_THAT(parsing_with(R"("soil": {"cohesion": 0})"), fails_with("unknown field 'soil'"));
  EXPECT_NO_THROW(parsing_with(R"("checked_by": "QA", "read_from": "a.dxf", "tags": ["a", "b"])")());
  EXPECT_NO_THROW(parsing_soil(concat(plain_soil, R"(, "soil_type": "clay", "Remarks": "soft")"))());
}

TEST(SectionFile, ErrorsNameTheField) {
  EXPECT_THAT(parsing(R"("layers": [])"), fails_with("ground is missing"));
  EXPECT_THAT(parsing(R"("ground": [[0, 0], [5, 0], [4, 3]], "layers": [])"),
              fails_with("ground[2] has x = 4 after x = 5"));
  EXPECT_THAT(parsing(R"("ground": [[0, 0], [5, 0], [5, 3], [5, 1], [9, 1]], "layers": [])"),
              fails_with("ground[3] turns back"));
  EXPECT_THAT(parsing(R"("ground": [[0, 0], [5]], "layers": [])"),
              fails_with("ground[1] is '[5]'; expected a point"));
  EXPECT_THAT(parsing_soil(R"("unit_weight": 20, "cohesion": -1, "friction_angle_deg": 30)"),
              fails_with("layers[0].cohesion is -1"));
  EXPECT_THAT(parsing_soil(R"("unit_weight": 20, "cohesion": 1, "friction_angle_deg": 90)"),
              fails_with("layers[0].friction_angle_deg is 90"));
  EXPECT_THAT(parsing_soil(R"("unit_weight": "20", "cohesion": 1, "friction_angle_deg": 9)"),
              fails_with("unit_weight is the text '20'"));
  EXPECT_THAT(parsing_soil(concat(plain_soil, "}, {", plain_soil)), fails_with("layers[1].top is missing"));
  EXPECT_THAT(parsing_with(R"("base_elevation": 1)"), fails_with("base_elevation is 1"));
  EXPECT_THAT(parsing_with(R"("piezometric_line": [[0, 0], [40, 3]])"),
              fails_with("needs water_unit_weight"));
  EXPECT_THAT(parsing_with(R"("piezometric_line": [[5, 0], [40, 3]])"),
              fails_with("it must span the ground"));
  EXPECT_THAT(parsing_with(R"("strip_loads": [{"x_from": 5, "x_to": 2, "pressure": 1}])"),
              fails_with("strip_loads[0].x_to is 2"));
}

TEST(SectionFile, ReadsCracksLoadsReinforcementAndSurfaces) {
  const Section section =
      parsing_with(R"("water_unit_weight": 10, "tension_crack": {"depth": 2, "water_depth": 1},
      "strip_loads": [{"x_from": 21, "x_to": 25, "pressure": 0, "pressure_to": 9}],
      "line_loads": [{"x": 22, "vertical": 7}], "task": "given_surface", "surface": [[10, 0], [30, 5]],
      "reinforcement": [{"from": [12, 1], "to": [30, 0], "capacity": 4, "active": true}])")();
  EXPECT_EQ(section.tension_crack.water_depth, 1);
  EXPECT_EQ(section.strip_loads[0].pressure_to, 9);
  EXPECT_EQ(section.line_loads[0].vertical, 7);
  EXPECT_TRUE(section.reinforcement[0].active);
  EXPECT_EQ(section.surface[1].x, 30);
  EXPECT_EQ(parsing_with(R"("task": "critical_circle_search")")().search_for, SearchFor::circles);

  for (const auto& [fields, message] : std::vector<std::pair<const char*, const char*>>{
           {R"("tension_crack": {"depth": 1, "water_depth": 2})", "tension_crack.water_depth is 2"},
           {R"("tension_crack": {"depth": 2, "water_depth": 1})", "needs water_unit_weight"},
           {R"("tension_crack": {"dept": 2})", "did you mean 'depth'"},
           {R"("line_loads": [{"x": 50, "vertical": 1}])", "line_loads[0].x lies off the ground"},
           {R"("line_loads": [{"x": 5}])", "line_loads[0]: expected vertical"},
           {R"("reinforcement": [{"from": [5, 0], "to": [5, -4], "capacity": 1}])",
            "reinforcement[0] has both ends"},
           {R"("reinforcement": [{"from": [5, 9], "to": [25, 9], "capacity": 1}])",
            "reinforcement[0] lies outside"},
           {R"("task": "given_surface")", "surface is missing"},
           {R"("task": "given_surface", "surface": [[10, 0], [20, 1], [15, 2]])", "surface[2] has x = 15"}}) {
    EXPECT_THAT(parsing_with(fields), fails_with(message));
  }
}

TEST(SectionFile, LayerTopsMayMeetButNotCrossUnderground) {
  EXPECT_THAT(parsing_tops("[[0, -1], [40, -3]]", "[[0, -3], [40, -1]]"),
              fails_with("layers[2].top crosses above layers[1].top"));
  EXPECT_NO_THROW(parsing_tops("[[0, -1], [40, -3]]", "[[0, -3], [20, -2], [40, -3]]")());
  EXPECT_NO_THROW(parsing_tops("[[0, 1], [40, 3]]", "[[0, 2], [10, 0], [40, -3]]")());
}

}  // namespace
}  // namespace hotloop::slope::testing
