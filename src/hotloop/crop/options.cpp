#include <algorithm>
#include <cctype>
#include <cmath>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/crop/crop.hpp"

namespace hotloop::crop {
namespace {

constexpr std::array<std::string_view, 5> model_names{"logistic", "staged", "degree_days", "maize",
                                                      "single_sine"};

constexpr std::array<Parameter, 12> all_parameters{{
    {"g", &Options::g, "The fewest days to heading"},
    {"a", &Options::a, "The steepness of the response to temperature, per degree"},
    {"th", &Options::th, "The temperature of half the greatest rate, in Celsius"},
    {"b", &Options::b, "staged: the response to day length, per hour"},
    {"lc", &Options::lc, "staged: the day length from which development stops, in hours"},
    {"dvi_star", &Options::dvi_star, "staged: the index from which day length matters"},
    {"latitude", &Options::latitude, "staged: degrees north, if the weather does not say"},
    {"base", &Options::base, "Degree days: the temperature above which degrees count, in Celsius (10)"},
    {"cutoff", &Options::cutoff,
     "Degree days: the temperature above which more heat adds nothing (maize: 30)"},
    {"start", &Options::start, "The first day whose rate is added; days count from 0"},
    {"end", &Options::end, "The last such day, in the next year if before the start (12-31)"},
    {"threshold", &Options::threshold, "The index whose first day is wanted (1)"},
}};

bool same_name(std::string_view a, std::string_view b) {
  const auto plain = [](unsigned char c) { return c == '-' ? '_' : std::tolower(c); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return plain(x) == plain(y); });
}

bool has_use(Model model, std::string_view name) {
  if (name == "start" || name == "end" || name == "threshold") return true;
  if (name == "base" || name == "cutoff") return counts_degree_days(model);
  return model == Model::staged || (model == Model::logistic && (name == "g" || name == "a" || name == "th"));
}

bool broadcasts_over(const Shape& shape, const Shape& cells) {
  const int added = cells.size() - shape.size();
  for (int axis = 0; added >= 0 && axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && shape[axis] != cells[axis + added]) return false;
  }
  return added >= 0;
}

// Growers who measure in Fahrenheit give their base in it too, as 32, 41 or 50, and their cutoff as 86. One
// cell is enough to show that.
void check_is_celsius(std::string_view name, const PerCell& parameter, Unit unit_of_weather) {
  if (parameter.values().size() == 0 || parameter.values().memory() != Memory::host) return;
  const double first = parameter.first();
  const double least = name == "cutoff" ? 60 : unit_of_weather == Unit::fahrenheit ? 32 : 40;
  require(!(first >= least) || std::isinf(first), name, " is ", first,
          "; parameters and degree days are in Celsius, whatever the unit of the temperatures");
}

}  // namespace

void check_shape(std::string_view name, const Shape& shape, const Shape& cells) {
  require(broadcasts_over(shape, cells), name, " has shape ", shape,
          "; expected one number, or one for each of the cells, which have shape ", cells);
}

double PerCell::first() const {
  return visit_dtype(values_.dtype(),
                     [&]<class T>(T) { return static_cast<double>(*values_.data<const T>()); });
}

Model parse_model(std::string_view name) {
  for (std::size_t i = 0; i < model_names.size(); ++i) {
    if (same_name(name, model_names.at(i))) return static_cast<Model>(i);
  }
  fail(ErrorKind::invalid_argument, "unknown model '", name,
       "'; expected logistic, staged, degree_days, maize or single_sine");
}

std::string_view model_name(Model model) { return model_names.at(static_cast<std::size_t>(model)); }

const Cultivar& find_cultivar(std::string_view name) {
  for (const Cultivar& cultivar : cultivars) {
    if (same_name(name, cultivar.name)) return cultivar;
  }
  fail(ErrorKind::invalid_argument, "unknown cultivar '", name, "'; expected one of ",
       comma_separated(cultivars, &Cultivar::name));
}

std::span<const Parameter> parameters() { return all_parameters; }

void check_options(const Options& options, const Shape& cells) {
  require(options.model != Model::staged || static_cast<bool>(options.latitude),
          "the staged model needs a latitude, for the length of the day");
  for (const auto& [name, member, meaning] : parameters()) {
    const Array& values = (options.*member).values();
    if (!values) continue;
    require(has_use(options.model, name), "the ", model_name(options.model), " model has no parameter ",
            name);
    check_shape(name, values.shape(), cells);
    if (member == &Options::th || member == &Options::base || member == &Options::cutoff)
      check_is_celsius(name, options.*member, options.unit);
  }
  require(options.stages.empty() || !options.threshold, "give either a threshold or stages, not both");
  for (const PerCell& stage : options.stages) {
    require(static_cast<bool>(stage), "a stage has no threshold");
    check_shape("a stage", stage.values().shape(), cells);
  }
}

}  // namespace hotloop::crop
