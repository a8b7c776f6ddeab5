#include <malloc.h>

#include <algorithm>
#include <map>

#include "command.hpp"
#include "hotloop/io/npy.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/weather/crop_outputs.hpp"
#include "hotloop/weather/season_days.hpp"

namespace hotloop::app {
namespace {

struct CropArguments {
  std::vector<std::string> files;
  std::string model = "logistic";
  std::string cultivar = "Koshihikari";
  std::map<std::string_view, std::string> parameters;
  std::vector<std::string> stages;
  io::WeatherOptions weather;
  std::string units;
  std::string calendar = "standard";
  std::string precision;
  std::vector<std::string> save;
  std::string plot;
};

std::string crop_option_name(std::string_view parameter) {
  std::string name = concat("--", parameter);
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

bool is_season_day(std::string_view parameter) { return parameter == "start" || parameter == "end"; }

crop::PerCell per_cell(const std::string& option, const std::string& text) {
  if (io::has_extension(text, ".npy")) return io::read_npy(text);
  return parse_real(option, text);
}

io::CropJob crop_job_of(const CropArguments& arguments) {
  crop::Options model{.model = crop::parse_model(arguments.model),
                      .cultivar = crop::find_cultivar(arguments.cultivar)};
  io::CropJobOptions options{
      .is_cached = io::is_cached(arguments.files.front()),
      .ranks = {mpi::rank(), mpi::size(), [](auto mine) { return mpi::gather(mine); }}};
  for (const auto& [name, member, meaning] : crop::parameters()) {
    const std::string& text = arguments.parameters.at(name);
    if (!text.empty() && !is_season_day(name)) model.*member = per_cell(crop_option_name(name), text);
  }
  for (const std::string& stage : arguments.stages) {
    const std::size_t equals = stage.find('=');
    options.stage_names.push_back(stage.substr(0, equals));
    model.stages.push_back(per_cell("--stages", stage.substr(equals + 1)));
  }

  io::WeatherOptions weather = arguments.weather;
  weather.needs_latitude = model.model == crop::Model::staged && !model.latitude;
  weather.needs_extremes = needs_extremes(model.model);
  // Numbers mark missing days in files of every format.
  std::erase_if(weather.table.missing, [&](const std::string& marker) {
    const std::optional<double> number = parse_argument<double>(marker);
    if (number) weather.missing.push_back(*number);
    return number.has_value();
  });
  weather.calendar = io::parse_calendar(arguments.calendar);
  if (!arguments.units.empty()) weather.unit = io::parse_stated_unit(arguments.units);
  if (!arguments.precision.empty())
    weather.precision = arguments.precision == "float32" ? DType::float32 : DType::float64;
  io::Weather days = io::open_weather({arguments.files.begin(), arguments.files.end()}, weather);
  const io::TableOptions table{.date_order = weather.table.date_order, .note = weather.table.note};
  options.seasons = {io::read_season_day("start", arguments.parameters.at("start"), days, table),
                     io::read_season_day("end", arguments.parameters.at("end"), days, table)};
  return {std::move(days), model, options};
}

io::CropFields crop_fields_of(const std::vector<std::string>& names, const std::string& output) {
  if (names.empty())
    return io::has_extension(output, ".npy") ? io::CropFields{.index = true}
                                             : io::CropFields{false, true, true};
  const auto has = [&](const char* name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  return {has("index"), has("final"), has("first_day"), has("not_yet")};
}

std::unique_ptr<io::CropSink> crop_sink_of(const io::CropJob& job, const std::string& path,
                                           io::CropFields fields) {
  if (io::has_extension(path, ".nc") || io::has_extension(path, ".nc4"))
    return io::crop_netcdf(job, path, fields);
  if (io::has_extension(path, ".npy")) return io::crop_npy(job, path, fields);
  if (io::has_extension(path, ".svg")) return io::crop_svg(job, path);
  const std::string extension = io::ascii_lower(std::filesystem::path(path).extension().string());
  require(extension.empty() || extension == ".csv" || extension == ".tsv" || extension == ".txt", "-o is ",
          path, "; expected a name that ends in .nc, .npy, .csv, .json or .svg");
  return io::crop_csv(job, path, fields);
}

// HDF5 takes and frees a buffer for each chunk that it unpacks. If malloc hands those back to the system,
// page faults add a fifth to the time.
void keep_freed_buffers() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

void run_crop(const CropArguments& arguments, const Context& context) {
  const std::string& output = context.output;
  const bool summary_only = output.empty() || io::has_extension(output, ".json");
  require(arguments.save.empty() || !(summary_only || io::has_extension(output, ".svg")),
          "--save chooses what goes into a .nc, .npy or .csv file; name one with -o");
  require(arguments.plot.empty() || io::has_extension(arguments.plot, ".svg"), "--plot is ", arguments.plot,
          "; expected a name that ends in .svg");
  keep_freed_buffers();
  const io::CropJob job = crop_job_of(arguments);
  for (const std::string& warning : job.weather.warnings) context.note(warning);

  std::vector<std::unique_ptr<io::CropSink>> files;
  std::optional<io::CropSummary> summary;
  std::vector<io::CropSink*> sinks;
  if (mpi::is_root()) {
    if (!summary_only) files.push_back(crop_sink_of(job, output, crop_fields_of(arguments.save, output)));
    if (!arguments.plot.empty()) files.push_back(io::crop_svg(job, arguments.plot));
    for (const auto& file : files) sinks.push_back(file.get());
    sinks.push_back(&summary.emplace(job));
  }
  bool with_index =
      std::any_of(sinks.begin(), sinks.end(), [](const auto* sink) { return sink->wants_index(); });
  mpi::broadcast(std::as_writable_bytes(std::span(&with_index, 1)));
  job.run(context.executor(), sinks, with_index);

  if (!summary) return;
  if (summary_only) return context.deliver(summary->json(), summary->text());
  context.summarize(summary->json(), summary->text());
}

Action define_crop(Command& command) {
  auto arguments = std::make_shared<CropArguments>();
  io::WeatherOptions& weather = arguments->weather;
  command.argument(
      "FILE", arguments->files,
      "Daily or hourly temperatures: a station table, NetCDF or .npy; also a file for each year or "
      "station, or the minimum and the maximum apart");
  command.option("--model", arguments->model, "logistic, staged, degree_days, maize or single_sine");
  command.option("--cultivar", arguments->cultivar, "Koshihikari, Nipponbare, Sasanishiki or IR36");
  for (const auto& [name, member, meaning] : crop::parameters()) {
    command.option(crop_option_name(name), arguments->parameters[name], std::string(meaning))
        .value_name(is_season_day(name) ? "MM-DD|DATE,...|DAY|FILE" : "NUMBER|FILE.npy");
  }
  command.option("--stages", arguments->stages, "In place of --threshold, one for each stage of the crop")
      .split_at(',')
      .value_name("NAME=NUMBER|FILE.npy,...");
  command.option("--fill-gaps", weather.fill_gaps, "Interpolate runs of up to so many missing days");
  command.option("--variable,--column", weather.variables, "The daily mean; or the minimum and the maximum")
      .split_at(',')
      .value_name("NAME[,NAME]");
  command.option("--units", arguments->units,
                 "Celsius, kelvin, Fahrenheit or '0.1 C', in place of what the file says");
  command.flag("--wide", weather.is_wide, "A table has a column of daily means for each station");
  command.option("--station-column", weather.station_column,
                 "The column of a table that tells stations apart");
  command.option("--date-column", weather.date_column, "The column of a table that holds the dates");
  command.table_options(weather.table, true);
  command.option("--axis", weather.axis, "The axis of time in a .npy file (0)");
  command.option("--first-date", weather.first_date, "The date of the first day in a .npy file")
      .value_name("YYYY-MM-DD");
  command.option("--calendar", arguments->calendar,
                 "The calendar of --first-date, such as noleap or 360_day");
  command.option("--precision", arguments->precision, "In place of that of the file")
      .choices({"float32", "float64"});
  command.option("--save", arguments->save, "What -o holds (index for .npy, else final,first_day)")
      .split_at(',')
      .choices({"index", "final", "first_day", "not_yet"});
  command.option("--plot", arguments->plot, "Draw a map of dates, or each station's curves")
      .value_name("FILE.svg");
  command.output("Write the results to a .nc, .npy, .csv, .json or .svg file",
                 {".nc", ".nc4", ".npy", ".csv", ".tsv", ".svg"});
  command.example("hotloop crop apps/examples/weather.csv --start 05-01 --plot curves.svg");
  command.example("hotloop crop tas_*.nc --start 05-01 -o heading.nc");
  command.example("hotloop crop tmin.nc tmax.nc --model staged --start 05-01 -o heading.nc");
  return [arguments](const Context& context) { run_crop(*arguments, context); };
}

const Registration crop_registration("crop", "Crop development and heading dates from daily temperatures",
                                     define_crop);

}  // namespace
}  // namespace hotloop::app
