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
  constexpr std::array names{"season", "start_day", "last_day", "index", "final", "first_day", "first_date"};
  return std::ranges::find(names, name) != names.end();
}

class NetcdfSink : public CropSink {
 public:
  NetcdfSink(const CropJob& job, const std::string& path, CropFields fields)
      : job_(job), weather_(job.weather), output_(path), file_(output_.temporary_path(), path) {
    for (int axis = 0; axis < weather_.cells().size(); ++axis) {
      cell_dimensions_.push_back({weather_.cell_axes[axis].name, weather_.cells()[axis]});
    }
    file_.set({}, "Conventions", "CF-1.8");
    file_.set({}, "title", "Crop development");
    file_.set({}, "source", "hotloop crop: " + job.describe());
    const bool has_its_time = weather_.netcdf && weather_.file_starts.empty();
    if (weather_.netcdf) {
      copy_coordinates(*weather_.netcdf, fields.index && has_its_time);
    } else {
      name_cells();
    }
    if (fields.index && !has_its_time) define_time();
    if (fields.index) define_index();
    if (fields.final || fields.first_day) define_seasonal(fields);
  }

  [[nodiscard]] bool wants_index() const override { return index_.has_value(); }
  void take_index(const Box& box, const Array& index) override {
    if (index_) file_.write(*index_, box, index.raw());
  }

  void take_season(Index season, const Box& cells, const Array& final, const Array& first_day) override {
    const Box box = job_.season_box(season, cells);
    if (final_) file_.write(*final_, box, final.raw());
    if (first_day_) file_.write(*first_day_, box, first_day.raw());
    if (first_date_) file_.write(*first_date_, box, first_dates(job_.seasons[season], first_day).data());
  }

  void finish() override { file_.close(); }
  void commit() override { output_.commit(); }

 private:
  // Copies the variables that place the cells, and their bounds.
  void copy_coordinates(const NetcdfFile& from, bool with_time) {
    const auto copy = [&](const std::string& name) {
      const NetcdfVariable* variable = from.find(name);
      if (variable == nullptr || variable->type > NC_STRING || is_result_name(name)) return false;
      const bool on_time =
          std::any_of(variable->dimensions.begin(), variable->dimensions.end(),
                      [&](const auto& dimension) { return dimension.name == weather_.time_name; });
      if (on_time && !with_time) return false;
      if (file_.find(name) == nullptr) file_.copy(from, *variable);
      const NetcdfVariable* bounds = from.find(from.text(*variable, "bounds"));
      if (bounds != nullptr && file_.find(bounds->name) == nullptr) file_.copy(from, *bounds);
      return !on_time;
    };
    const NetcdfVariable& temperature = *from.find(weather_.fields[0].name);
    for (const auto& dimension : temperature.dimensions) copy(dimension.name);

    std::vector<std::string> auxiliary;
    std::istringstream listed(from.text(temperature, "coordinates"));
    for (std::string name; listed >> name;) auxiliary.push_back(name);
    for (const auto& variable : from.variables()) {
      const bool names_cells = (variable.type == NC_CHAR || variable.type == NC_STRING) &&
                               !variable.dimensions.empty() && is_cell_dimension(variable.dimensions[0].name);
      const bool is_time = variable.dimensions.size() == 1 && is_time_units(from.text(variable, "units"));
      const bool is_place = variable.name == "lat" || variable.name == "lon" || variable.name == "latitude" ||
                            variable.name == "longitude";
      if (names_cells || is_time || is_place) auxiliary.push_back(variable.name);
    }
    for (const auto& name : auxiliary) {
      if (file_.find(name) == nullptr && copy(name)) coordinates_ += (coordinates_.empty() ? "" : " ") + name;
    }
    if (const std::string name = from.text(temperature, "grid_mapping"); copy(name)) grid_mapping_ = name;
  }

  [[nodiscard]] bool is_cell_dimension(const std::string& name) const {
    return std::any_of(cell_dimensions_.begin(), cell_dimensions_.end(),
                       [&](const auto& d) { return d.name == name; });
  }

  void name_cells() {
    for (std::size_t axis = 0; axis < cell_dimensions_.size(); ++axis) {
      const CellAxis& along = weather_.cell_axes[axis];
      if (along.names.empty()) continue;
      std::vector<std::string> names = along.names;
      for (auto& name : names) name = valid_utf8(name);
      file_.write_strings(file_.define(along.name, NC_STRING, {cell_dimensions_[axis]}), names);
    }
  }

  void define_time() {
    if (!weather_.time) return;
    const NetcdfVariable time =
        file_.define(weather_.time_name, NC_INT, {{weather_.time_name, weather_.steps()}});
    file_.set(time, "standard_name", "time");
    file_.set(time, "units", "days since 1970-01-01");
    file_.set(time, "calendar", std::string(calendar_name(weather_.time->calendar)));
    const Index epoch = day_number(weather_.time->calendar, {1970, 1, 1});
    std::vector<std::int32_t> days;
    for (const Index day : weather_.time->days) days.push_back(static_cast<std::int32_t>(day - epoch));
    file_.write(time, days.data());
  }

  // Each chunk is one block, so that it is written once and whole. Whole maps are stored without chunks.
  NetcdfVariable define_result(const char* name, nc_type type, const std::vector<NetcdfDimension>& dimensions,
                               const Shape& chunk, const char* meaning) {
    NetcdfVariable variable =
        file_.define(name, type, dimensions, weather_.is_map_by_map() ? Shape() : chunk);
    file_.set(variable, "long_name", meaning);
    if (!coordinates_.empty()) file_.set(variable, "coordinates", coordinates_);
    if (!grid_mapping_.empty()) file_.set(variable, "grid_mapping", grid_mapping_);
    if (type != NC_INT) {
      file_.set(variable, "units", job_.model.model == crop::Model::degree_days ? "K d" : "1");
      file_.set(variable, "_FillValue", type, {std::numeric_limits<double>::quiet_NaN()});
    }
    return variable;
  }

  [[nodiscard]] nc_type real_type() const {
    return weather_.precision == DType::float32 ? NC_FLOAT : NC_DOUBLE;
  }

  void define_index() {
    auto dimensions = cell_dimensions_;
    dimensions.insert(dimensions.begin() + weather_.time_axis, {weather_.time_name, weather_.steps()});
    index_ = define_result("index", real_type(), dimensions, job_.block, "development index");
  }

  void define_seasonal(CropFields fields) {
    auto dimensions = cell_dimensions_;
    Shape chunk = without_axis(job_.block, weather_.time_axis);
    if (weather_.time) {
      dimensions.insert(dimensions.begin(), {"season", std::ssize(job_.seasons)});
      chunk.insert(0, 1);
      const auto by_season = [&](const char* name, const char* meaning, auto member) {
        std::vector<std::int32_t> values;
        values.reserve(job_.seasons.size());
        for (const Season& season : job_.seasons) values.push_back(static_cast<std::int32_t>(season.*member));
        const NetcdfVariable variable = file_.define(name, NC_INT, {dimensions[0]});
        file_.set(variable, "long_name", meaning);
        file_.write(variable, values.data());
      };
      by_season("season", "year in which the season starts", &Season::year);
      by_season("start_day", "first day of the season, from 0 on 1 January", &Season::start);
      by_season("last_day", "last day of the season that the weather covers, from 0 on 1 January",
                &Season::last);
    }
    if (fields.final)
      final_ = define_result("final", real_type(), dimensions, chunk, "development index on the last day");
    if (!fields.first_day) return;
    first_day_ = define_result("first_day", NC_INT, dimensions, chunk,
                               "first day with the index at or above the threshold");
    file_.set(*first_day_, "comment",
              concat("from 0 on ", weather_.time ? "1 January" : "the first day",
                     "; -1: never; -2: a missing day came first"));
    if (!weather_.time) return;

    const bool plain = has_plain_dates(*weather_.time);
    first_date_ = define_result("first_date", NC_INT, dimensions, chunk,
                                "first date with the index at or above the threshold");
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
  std::vector<NetcdfDimension> cell_dimensions_;
  std::string coordinates_, grid_mapping_;
  std::optional<NetcdfVariable> index_, final_, first_day_, first_date_;
};

}  // namespace

std::unique_ptr<CropSink> crop_netcdf(const CropJob& job, const std::string& path, CropFields fields) {
  return std::make_unique<NetcdfSink>(job, path, fields);
}

}  // namespace hotloop::io
