#include <algorithm>
#include <array>
#include <sstream>

#include "hotloop/core/output_file.hpp"
#include "hotloop/io/utf8.hpp"
#include "hotloop/weather/crop_outputs.hpp"
#include "hotloop/weather/formats.hpp"
#include "hotloop/weather/netcdf.hpp"

namespace hotloop::io {
namespace {

// Dates that xarray can hold as datetime64, the only kind in which it keeps a missing value missing.
bool has_plain_dates(const TimeAxis& time) {
  const bool gregorian_labels = time.calendar == Calendar::standard || time.calendar == Calendar::no_leap ||
                                time.calendar == Calendar::proleptic_gregorian;
  return gregorian_labels && date_of(time.calendar, time.days.front()).year > 1677 &&
         date_of(time.calendar, time.days.back()).year < 2262;
}

// An input coordinate with one of these names, such as xarray's `season`, is not copied.
bool is_result_name(std::string_view name) {
  constexpr std::array names{"season", "stage",     "start_day",  "last_day", "index",
                             "final",  "first_day", "first_date", "not_yet"};
  return std::ranges::find(names, name) != names.end();
}

class NetcdfSink : public CropSink {
 public:
  NetcdfSink(const CropJob& job, const std::string& path, CropFields fields)
      : job_(job), weather_(job.weather), output_(path), file_(output_.temporary_path(), path) {
    for (const CellAxis& axis : weather_.cell_axes) cell_dimensions_.push_back(axis.name);
    file_.set({}, "Conventions", "CF-1.8");
    file_.set({}, "title", "Crop development");
    file_.set({}, "source", "hotloop crop: " + job.describe());
    const bool has_its_time = weather_.has_times_of_netcdf;
    if (weather_.netcdf) {
      copy_coordinates(*weather_.netcdf, fields.index && has_its_time);
    } else {
      for (const CellAxis& axis : weather_.cell_axes) {
        if (!axis.names.empty()) define_names(axis.name, axis.names);
      }
    }
    if (fields.index && !has_its_time) define_time();
    if (fields.index) define_index();
    if (fields.final || fields.first_day || fields.not_yet) define_seasonal(fields);
  }

  [[nodiscard]] bool wants_index() const override { return index_.has_value(); }
  void take_index(const Box& box, const Array& index) override {
    if (index_) file_.write(*index_, box, index.raw());
  }

  void take_season(const SeasonResults& results) override {
    const Box box = job_.season_box(results, true);
    if (final_ && results.stage == 0)
      file_.write(*final_, job_.season_box(results, false), results.final.raw());
    if (first_day_) file_.write(*first_day_, box, results.first_day.raw());
    if (not_yet_) file_.write(*not_yet_, box, results.not_yet.raw());
    if (first_date_)
      file_.write(*first_date_, box, first_dates(job_.seasons[results.season], results.first_day).data());
  }

  void finish() override { file_.close(); }
  void commit() override { output_.commit(); }

 private:
  // Copies the variables that place the cells, and their bounds.
  void copy_coordinates(const NetcdfFile& from, bool with_time) {
    const CfVariables all = from.variables();
    const CfVariable& temperature = *from.find(weather_.fields[0].name);
    const std::string& time = temperature.dimensions[weather_.time_axis];
    // Whether it is new, and has no time.
    const auto copy = [&](const CfVariable& variable) {
      const std::string name = base_name(variable.name);
      const bool on_time = variable.axis_of(time) >= 0;
      if (from.type_of(variable) > NC_STRING || is_result_name(name) || file_.find(name) != nullptr ||
          (on_time && !with_time))
        return false;
      file_.copy(from, variable);
      for (const CfVariable* bounds : referred_to(all, variable, "bounds")) {
        if (file_.find(base_name(bounds->name)) == nullptr) file_.copy(from, *bounds);
      }
      return !on_time;
    };
    const auto is_its_own = [&](const std::string& dimension) { return temperature.axis_of(dimension) >= 0; };
    std::vector<const CfVariable*> auxiliary = referred_to(all, temperature, "coordinates");
    for (const CfVariable& variable : all) {
      const bool is_along = !variable.dimensions.empty() && is_its_own(variable.dimensions[0]);
      if (is_along && variable.is_coordinate()) copy(variable);
      const bool names_cells = is_along && !variable.dtype && variable.dimensions[0] != time;
      const bool is_time =
          is_along && variable.dimensions.size() == 1 && is_time_units(variable.text("units"));
      const std::string name = base_name(variable.name);
      const bool is_place = (name == "lat" || name == "lon" || name == "latitude" || name == "longitude") &&
                            std::ranges::all_of(variable.dimensions, is_its_own);
      if (names_cells || is_time || is_place) auxiliary.push_back(&variable);
    }
    for (const CfVariable* variable : auxiliary) {
      if (copy(*variable)) coordinates_ += (coordinates_.empty() ? "" : " ") + base_name(variable->name);
    }
    const auto mappings = referred_to(all, temperature, "grid_mapping");
    for (const CfVariable* variable : mappings) copy(*variable);
    std::istringstream words(mappings.empty() ? "" : temperature.text("grid_mapping"));
    for (std::string word; words >> word;)
      grid_mapping_ += (grid_mapping_.empty() ? "" : " ") + base_name(word);
  }

  void define_names(const std::string& dimension, std::vector<std::string> names) {
    for (auto& name : names) name = valid_utf8(name);
    file_.write_strings(file_.define(dimension, NC_STRING, {dimension}, {std::ssize(names)}), names);
  }

  void define_time() {
    if (!weather_.time) return;
    const CfVariable time =
        file_.define(weather_.time_name, NC_INT, {weather_.time_name}, {weather_.steps()});
    file_.set(time, "standard_name", "time");
    file_.set(time, "units", "days since 1970-01-01");
    file_.set(time, "calendar", std::string(calendar_name(weather_.time->calendar)));
    const Index epoch = day_number(weather_.time->calendar, {1970, 1, 1});
    std::vector<std::int32_t> days;
    for (const Index day : weather_.time->days) days.push_back(static_cast<std::int32_t>(day - epoch));
    file_.write(time, days.data());
  }

  // Each chunk is one block, so that it is written once and whole. Whole maps are stored without chunks.
  CfVariable define_result(const char* name, nc_type type, const std::vector<std::string>& dimensions,
                           const Shape& shape, const Shape& chunk, const char* meaning) {
    CfVariable variable =
        file_.define(name, type, dimensions, shape, weather_.is_map_by_map() ? Shape() : chunk);
    file_.set(variable, "long_name", meaning);
    if (!coordinates_.empty()) file_.set(variable, "coordinates", coordinates_);
    if (!grid_mapping_.empty()) file_.set(variable, "grid_mapping", grid_mapping_);
    if (type == real_type()) {
      file_.set(variable, "units", counts_degree_days(job_.model.model) ? "K d" : "1");
      file_.set(variable, "_FillValue", type, {std::numeric_limits<double>::quiet_NaN()});
    }
    return variable;
  }

  [[nodiscard]] nc_type real_type() const {
    return weather_.precision == DType::float32 ? NC_FLOAT : NC_DOUBLE;
  }

  void define_index() {
    auto dimensions = cell_dimensions_;
    dimensions.insert(dimensions.begin() + weather_.time_axis, weather_.time_name);
    index_ = define_result("index", real_type(), dimensions, weather_.shape, job_.block, "development index");
  }

  CfVariable define_by_season(const char* name, nc_type type, bool by_stage, const char* meaning) {
    auto dimensions = cell_dimensions_;
    Shape chunk = without_axis(job_.block, weather_.time_axis);
    if (by_stage && job_.has_stages()) dimensions.insert(dimensions.begin(), "stage");
    if (weather_.time) dimensions.insert(dimensions.begin(), "season");
    while (chunk.size() < std::ssize(dimensions)) chunk.insert(0, 1);
    return define_result(name, type, dimensions, job_.season_shape(by_stage), chunk, meaning);
  }

  void define_seasons() {
    const auto by_season = [&](const char* name, const char* meaning, auto member) {
      std::vector<std::int32_t> values;
      values.reserve(job_.seasons.size());
      for (const Season& season : job_.seasons) values.push_back(static_cast<std::int32_t>(season.*member));
      const CfVariable variable = file_.define(name, NC_INT, {"season"}, {std::ssize(values)});
      file_.set(variable, "long_name", meaning);
      file_.write(variable, values.data());
    };
    by_season("season", "year in which the season starts", &Season::year);
    by_season("start_day", "first day of the season, from 0 on 1 January", &Season::start);
    by_season("last_day", "last day of the season that the weather covers, from 0 on 1 January",
              &Season::last);
  }

  void define_seasonal(CropFields fields) {
    if (weather_.time) define_seasons();
    if (job_.has_stages()) define_names("stage", job_.options.stage_names);
    if (fields.final)
      final_ = define_by_season("final", real_type(), false, "development index on the last day");
    if (fields.not_yet || (fields.first_day && weather_.time)) {
      not_yet_ = define_by_season("not_yet", NC_BYTE, true,
                                  "threshold not reached, and the weather ends before the season");
      file_.set(*not_yet_, "dtype", "bool");  // as xarray marks its own
    }
    if (!fields.first_day) return;
    first_day_ =
        define_by_season("first_day", NC_INT, true, "first day with the index at or above the threshold");
    file_.set(*first_day_, "comment",
              concat("from 0 on ", weather_.time ? "1 January" : "the first day",
                     "; -1: not reached; -2: a missing day came first"));
    if (!weather_.time) return;

    const bool plain = has_plain_dates(*weather_.time);
    first_date_ =
        define_by_season("first_date", NC_INT, true, "first date with the index at or above the threshold");
    file_.set(*first_date_, "_FillValue", NC_INT, {NC_FILL_INT});
    if (plain) {
      file_.set(*first_date_, "units", "days since 1970-01-01");
      file_.set(*first_date_, "calendar", "proleptic_gregorian");
    } else {
      file_.set(*first_date_, "comment",
                concat("as yyyymmdd, in the ", calendar_name(weather_.time->calendar), " calendar"));
    }
  }

  [[nodiscard]] std::vector<std::int32_t> first_dates(const Season& season, const Array& first_day) const {
    const TimeAxis& time = time_axis_of(weather_);
    const bool plain = has_plain_dates(time);
    std::vector<std::int32_t> dates(season.last + 1,
                                    NC_FILL_INT);  // by day, each worked out at its first use
    std::vector<std::int32_t> values = first_day.to_vector<std::int32_t>();
    for (std::int32_t& day : values) {
      if (day >= 0 && dates[day] == NC_FILL_INT) {
        const Date date = date_of(time.calendar, season.new_year + day);
        dates[day] = static_cast<std::int32_t>(plain ? date.days_since_1970()
                                                     : (date.year * 100 + date.month) * 100 + date.day);
      }
      day = day < 0 ? NC_FILL_INT : dates[day];
    }
    return values;
  }

  const CropJob& job_;
  const Weather& weather_;
  OutputFile output_;
  NetcdfFile file_;
  std::vector<std::string> cell_dimensions_;
  std::string coordinates_, grid_mapping_;
  std::optional<CfVariable> index_, final_, first_day_, first_date_, not_yet_;
};

}  // namespace

std::unique_ptr<CropSink> crop_netcdf(const CropJob& job, const std::string& path, CropFields fields) {
  return std::make_unique<NetcdfSink>(job, path, fields);
}

}  // namespace hotloop::io
