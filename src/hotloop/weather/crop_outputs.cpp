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
        writer_(path, fields.first_day ? DType::int32 : job.weather.precision,
                fields.index ? job.weather.shape : job.season_shape(),
                {.order = fields.index ? job.weather.order : Order::c}) {}

  [[nodiscard]] bool wants_index() const override { return fields_.index; }
  Array room_for_index(const Box& box) override { return fields_.index ? writer_.buffer(box) : Array(); }
  void take_index(const Box& box, const Array& index) override { writer_.write(box, index); }
  void take_season(Index season, const Box& cells, const Array& final, const Array& first_day) override {
    if (!fields_.index) writer_.write(job_.season_box(season, cells), fields_.final ? final : first_day);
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
    if (fields_.final) csv_.cell("final");
    if (fields_.first_day) csv_.cell("first_day");
    if (fields_.first_day && weather.time) csv_.cell("first_date");
    csv_.end_row();
    for (Index cell = 0; cell < cells(); ++cell) {
      for (Index season = 0; season < std::ssize(job_.seasons); ++season) write_season(cell, season);
    }
  }
  void commit() override { file_.commit(); }

 private:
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
      for (Index step = job_.seasons[season].begin_step; step < job_.seasons[season].end_step; ++step) {
        write_place(cell, season);
        csv_.cell(job_.day_text(season, job_.day_of(season, step)));
        write_index(index(cell, step));
        csv_.end_row();
      }
      return;
    }
    const int day = first_day(cell, season);
    write_place(cell, season);
    if (fields_.final) write_index(final(cell, season));
    if (fields_.first_day) csv_.cell(day);
    if (fields_.first_day && job_.weather.time) csv_.cell(day < 0 ? "" : job_.day_text(season, day));
    csv_.end_row();
  }

  CropFields fields_;
  OutputFile file_;
  CsvWriter csv_;
};

}  // namespace

CropCollector::CropCollector(const CropJob& job, bool with_index, std::string_view purpose)
    : job_(job), cells_(job.weather.cells().product()) {
  const Weather& weather = job.weather;
  const Index values = cells_ * (with_index ? weather.steps() : std::ssize(job.seasons));
  require(values <= most_collected_values, values, " results are too many for ", purpose, ", which takes ",
          most_collected_values, "; write NetCDF or .npy instead");
  if (with_index) index_ = Array::empty(weather.precision, with_axis(weather.cells(), 0, weather.steps()));
  final_ = Array::empty(weather.precision, job.season_shape());
  first_day_ = Array::empty(DType::int32, job.season_shape());
}

void CropCollector::take_index(const Box& box, const Array& index) {
  box.of(index_.move_axis(0, job_.weather.time_axis)).assign(index);
}

void CropCollector::take_season(Index season, const Box& cells, const Array& final, const Array& first_day) {
  job_.season_box(season, cells).of(final_).assign(final);
  job_.season_box(season, cells).of(first_day_).assign(first_day);
}

double CropCollector::index(Index cell, Index step) const { return element_of(index_, step * cells_ + cell); }
double CropCollector::final(Index cell, Index season) const {
  return element_of(final_, season * cells_ + cell);
}
int CropCollector::first_day(Index cell, Index season) const {
  return first_day_.data<const std::int32_t>()[season * cells_ + cell];
}

std::unique_ptr<CropSink> crop_npy(const CropJob& job, const std::string& path, CropFields fields) {
  require(fields.index + fields.final + fields.first_day == 1, path,
          " can hold one of index, final and first_day; NetCDF can hold them all");
  return std::make_unique<NpySink>(job, path, fields);
}

std::unique_ptr<CropSink> crop_csv(const CropJob& job, const std::string& path, CropFields fields) {
  require(
      !fields.index || !(fields.final || fields.first_day),
      "a CSV file has rows either for days (index) or for seasons (final, first_day); NetCDF can hold both");
  return std::make_unique<CsvSink>(job, path, fields);
}

#ifndef HOTLOOP_HAS_NETCDF
std::unique_ptr<CropSink> crop_netcdf(const CropJob& /*job*/, const std::string& path,
                                      CropFields /*fields*/) {
  fail(ErrorKind::unsupported, "cannot write ", path, ": this build was made without netcdf-c");
}
#endif

}  // namespace hotloop::io
