#include "hotloop/weather/crop_outputs.hpp"

#include "hotloop/io/blocks.hpp"
#include "hotloop/table/csv_writer.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_collected_values = Index{1} << 24;

double element_of(const Array& array, Index position) {
  return visit_precision(array.dtype(),
                         [&]<class T>(T) -> double { return array.data<const T>()[position]; });
}

class NpySink : public CropSink {
 public:
  NpySink(const CropJob& job, const std::string& path, CropFields fields)
      : job_(job),
        fields_(fields),
        writer_(path,
                fields.first_day ? DType::int32
                : fields.not_yet ? DType::boolean
                                 : job.weather.precision,
                fields.index ? job.weather.shape : job.season_shape(!fields.final),
                {.order = fields.index ? job.weather.order : Order::c}) {}

  [[nodiscard]] bool wants_index() const override { return fields_.index; }
  Array room_for_index(const Box& box) override { return fields_.index ? writer_.buffer(box) : Array(); }
  void take_index(const Box& box, const Array& index) override { writer_.write(box, index); }
  void take_season(const SeasonResults& results) override {
    if (fields_.index || (fields_.final && results.stage > 0)) return;
    writer_.write(job_.season_box(results, !fields_.final), fields_.final       ? results.final
                                                            : fields_.first_day ? results.first_day
                                                                                : results.not_yet);
  }
  void commit() override { writer_.commit(); }

 private:
  const CropJob& job_;
  CropFields fields_;
  BlockWriter writer_;
};

class CsvSink : public CropCollector {
 public:
  CsvSink(const CropJob& job, const std::string& path, CropFields fields)
      : CropCollector(job, fields.index, "a CSV file"), fields_(fields), file_(path), csv_(file_) {}

  void finish() override {
    const Weather& weather = job_.weather;
    for (const CellAxis& axis : weather.cell_axes) csv_.cell(axis.name);
    if (weather.time) csv_.cell("season");
    if (fields_.index) csv_.cell(weather.time ? "date" : "day").cell("index");
    if (is_by_stage()) csv_.cell("stage");
    if (fields_.final) csv_.cell("final");
    if (fields_.first_day) csv_.cell("first_day");
    if (fields_.first_day && weather.time) csv_.cell("first_date");
    if (fields_.not_yet) csv_.cell("not_yet");
    csv_.end_row();
    for (Index cell = 0; cell < cells(); ++cell) {
      for (Index season = 0; season < std::ssize(job_.seasons); ++season) write_season(cell, season);
    }
  }
  void commit() override { file_.commit(); }

 private:
  [[nodiscard]] bool is_by_stage() const {
    return job_.has_stages() && (fields_.first_day || fields_.not_yet);
  }

  void write_place(Index cell, Index season) {
    const Weather& weather = job_.weather;
    const Shape shape = weather.cells();
    const Shape strides = contiguous_strides(shape);
    for (int axis = 0; axis < shape.size(); ++axis) {
      const CellAxis& along = weather.cell_axes[axis];
      const Index position = cell / strides[axis] % shape[axis];
      if (along.names.empty() && !along.coordinate.empty()) {
        csv_.cell(along.coordinate[position]);
      } else {
        csv_.cell(weather.label(axis, position));
      }
    }
    if (weather.time) csv_.cell(job_.seasons[season].year);
  }

  void write_index(double value) {
    visit_precision(job_.weather.precision, [&]<class T>(T) { csv_.cell(static_cast<T>(value)); });
  }

  void write_season(Index cell, Index season) {
    if (fields_.index) {
      const Season own = season_of(cell, season);
      for (Index step = own.begin_step; step < own.end_step; ++step) {
        write_place(cell, season);
        csv_.cell(job_.day_text(season, job_.day_of(season, step)));
        write_index(index(cell, step));
        csv_.end_row();
      }
      return;
    }
    for (Index stage = 0; stage < (is_by_stage() ? job_.stages() : 1); ++stage) {
      const int day = first_day(cell, season, stage);
      write_place(cell, season);
      if (is_by_stage()) csv_.cell(job_.options.stage_names[stage]);
      if (fields_.final) write_index(final(cell, season));
      if (fields_.first_day) csv_.cell(day);
      if (fields_.first_day && job_.weather.time) csv_.cell(day < 0 ? "" : job_.day_text(season, day));
      if (fields_.not_yet) csv_.cell(not_yet(cell, season, stage) ? 1 : 0);
      csv_.end_row();
    }
  }

  CropFields fields_;
  OutputFile file_;
  CsvWriter csv_;
};

}  // namespace

CropCollector::CropCollector(const CropJob& job, bool with_index, std::string_view purpose)
    : job_(job), cells_(job.weather.cells().product()) {
  const Weather& weather = job.weather;
  const Index values = cells_ * (with_index ? weather.steps() : std::ssize(job.seasons) * job.stages());
  require(values <= most_collected_values, values, " results are too many for ", purpose, ", which takes ",
          most_collected_values, "; write NetCDF or .npy instead");
  if (with_index) index_ = Array::empty(weather.precision, with_axis(weather.cells(), 0, weather.steps()));
  final_ = Array::empty(weather.precision, job.season_shape(false));
  start_ = Array::empty(DType::float32, final_.shape());
  end_ = Array::empty(DType::float32, final_.shape());
  first_day_ = Array::empty(DType::int32, job.season_shape(true));
  not_yet_ = Array::empty(DType::boolean, first_day_.shape());
}

void CropCollector::take_index(const Box& box, const Array& index) {
  box.of(index_.move_axis(0, job_.weather.time_axis)).assign(index);
}

void CropCollector::take_season(const SeasonResults& results) {
  job_.season_box(results, true).of(first_day_).assign(results.first_day);
  job_.season_box(results, true).of(not_yet_).assign(results.not_yet);
  if (results.stage > 0) return;
  const Box box = job_.season_box(results, false);
  const auto [start, end] = job_.days_of(results.season, results.cells);
  box.of(final_).assign(results.final);
  box.of(start_).assign(start);
  box.of(end_).assign(end);
}

double CropCollector::index(Index cell, Index step) const { return element_of(index_, step * cells_ + cell); }
double CropCollector::final(Index cell, Index season) const {
  return element_of(final_, season * cells_ + cell);
}
int CropCollector::first_day(Index cell, Index season, Index stage) const {
  return first_day_.data<const std::int32_t>()[(season * job_.stages() + stage) * cells_ + cell];
}
bool CropCollector::not_yet(Index cell, Index season, Index stage) const {
  return not_yet_.data<const bool>()[(season * job_.stages() + stage) * cells_ + cell];
}

Season CropCollector::season_of(Index cell, Index season) const {
  Season own = job_.seasons[season];
  const double start = element_of(start_, season * cells_ + cell),
               end = element_of(end_, season * cells_ + cell);
  if (!(start <= end)) return {own.year, own.new_year, own.start, own.last};
  own.start = static_cast<Index>(std::min<double>(start, crop::most_days));
  own.last = static_cast<Index>(std::min(end, static_cast<double>(own.last)));
  // Without dates there is one season, and the days before the start are part of it.
  if (job_.weather.time) own.begin_step = job_.weather.step_from(own.new_year + own.start);
  if (job_.weather.time) own.end_step = job_.weather.step_from(own.new_year + own.last + 1);
  return own;
}

std::unique_ptr<CropSink> crop_npy(const CropJob& job, const std::string& path, CropFields fields) {
  require(fields.index + fields.final + fields.first_day + fields.not_yet == 1, path,
          " can hold one of index, final, first_day and not_yet; NetCDF can hold them all");
  return std::make_unique<NpySink>(job, path, fields);
}

std::unique_ptr<CropSink> crop_csv(const CropJob& job, const std::string& path, CropFields fields) {
  require(
      !fields.index || !(fields.final || fields.first_day || fields.not_yet),
      "a CSV file has rows either for days (index) or for seasons (final, first_day); NetCDF can hold both");
  fields.not_yet = fields.not_yet || (fields.first_day && job.weather.time);
  return std::make_unique<CsvSink>(job, path, fields);
}

#ifndef HOTLOOP_HAS_NETCDF
std::unique_ptr<CropSink> crop_netcdf(const CropJob& /*job*/, const std::string& path,
                                      CropFields /*fields*/) {
  fail(ErrorKind::unsupported, "cannot write ", path, ": this build was made without netcdf-c");
}
#endif

}  // namespace hotloop::io
