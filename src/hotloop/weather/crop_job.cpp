#include "hotloop/weather/crop_job.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "hotloop/io/blocks.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_buffer_bytes = Index{320} << 20;
// Rank 0 holds a block of every rank at once.
constexpr Index most_gathered_bytes = Index{64} << 20;

Index earliest_start(const crop::PerCell& start) {
  double earliest = std::numeric_limits<std::int32_t>::max();
  for (const double day : start.values().to_vector<double>()) earliest = std::fmin(earliest, day);
  require(earliest >= 0, "start is ", earliest, "; expected a day from 0");
  return static_cast<Index>(earliest);
}

Shape reversed(Shape shape) {
  std::reverse(shape.begin(), shape.end());
  return shape;
}

Array front_of(const Array& storage, const Shape& shape) { return arrange(storage, shape, Order::c); }

// The cells are cut into regions, and the days into spans; a block is one span of one region. In each round
// every rank takes one region, and all ranks go through the spans together.
class CropRun {
 public:
  CropRun(const CropJob& job, const Executor& executor, std::span<CropSink* const> sinks, bool with_index)
      : job_(job),
        weather_(job.weather),
        ranks_(job.options.ranks),
        executor_(executor),
        sinks_(sinks),
        axis_(weather_.time_axis),
        regions_(cut_into_grid(Box::whole(weather_.cells()), without_axis(job.block, axis_), Order::c)),
        means_(Array::empty(weather_.precision, {job.block.product()})),
        final_(Array::empty(weather_.precision, {regions_[0].size()}, executor.memory())),
        first_day_(Array::empty(DType::int32, {regions_[0].size()}, executor.memory())) {
    for (auto& buffers : buffers_) {
      for (const auto& field : weather_.fields)
        buffers.push_back(Array::empty(field.dtype, {job.block.product()}));
    }
    if (with_index) index_ = Array::empty(weather_.precision, {job.block.product()}, executor.memory());
    for (Span steps{0, 0}; steps.end < weather_.steps();) {
      steps = {steps.end, std::min(steps.end + job.block[axis_], weather_.end_of_file(steps.end))};
      if (with_index || in_season(steps)) spans_.push_back(steps);
    }
  }

  void run() {
    const Index rounds = divide_up(std::ssize(regions_), ranks_.size);
    const bool are_copies = std::ranges::all_of(
        weather_.fields, [](const auto& field) { return field.npy && !field.npy->is_pipe(); });
    // Unpacking takes the reading thread a whole core. A worker that shared it would hold up the others.
    if (!are_copies && !executor_.is_device() && rounds * std::ssize(spans_) > 1) {
      executor_ = Executor::host(std::max(executor_.concurrency() - 1, 1));
    }
    read_ahead(
        rounds * std::ssize(spans_), are_copies, [this](const PipelineStep& block) { read(block); },
        [this](const PipelineStep& block) { work(block.index, stored_[block.buffer]); });
  }

 private:
  struct Span {
    Index begin, end;
  };

  [[nodiscard]] bool in_season(Span steps) const {
    return std::any_of(job_.seasons.begin(), job_.seasons.end(), [&](const Season& season) {
      return season.begin_step < steps.end && steps.begin < season.end_step;
    });
  }

  [[nodiscard]] Box box_of(const Box& cells, Span steps) const {
    return {with_axis(cells.start, axis_, steps.begin),
            with_axis(cells.extents, axis_, steps.end - steps.begin)};
  }

  void begin_region(const Box& cells) {
    cells_ = cells;
    model_ = job_.model;
    for (const auto& parameter : crop::parameters()) {
      crop::PerCell& value = model_.*parameter.member;
      if (!value || value.values().rank() == 0) continue;
      value = cells.of(value.values().broadcast_to(weather_.cells()))
                  .as(weather_.precision)
                  .to(executor_.memory());
    }
  }

  [[nodiscard]] Index first_region_of(Index block) const { return block / std::ssize(spans_) * ranks_.size; }
  [[nodiscard]] Span span_of(Index block) const { return spans_[block % std::ssize(spans_)]; }

  void read(const PipelineStep& block) {
    const Index region = first_region_of(block.index) + ranks_.rank;
    std::vector<Array>& stored = stored_[block.buffer];
    stored.clear();
    if (region >= std::ssize(regions_) || !in_season(span_of(block.index))) return;
    const Box box = box_of(regions_[region], span_of(block.index));
    for (const auto& field : weather_.fields) {
      const Array& buffer = buffers_[block.buffer][stored.size()];
      stored.push_back(field.npy ? field.npy->read(box, buffer, block.threads) : field.read(box, buffer));
    }
  }

  [[nodiscard]] Array room_for_index(const Box& box) const {
    for (CropSink* sink : sinks_) {
      if (ranks_.size > 1 || executor_.is_device()) break;
      if (Array room = sink->room_for_index(box); room && room.is_contiguous()) return room;
    }
    return front_of(index_, box.extents);
  }

  void work(Index block, const std::vector<Array>& stored) {
    first_region_ = first_region_of(block);
    const Span steps = span_of(block);
    const bool has_region = first_region_ + ranks_.rank < std::ssize(regions_);
    if (has_region && block % std::ssize(spans_) == 0) begin_region(regions_[first_region_ + ranks_.rank]);
    const Array temperature =
        stored.empty()
            ? Array()
            : daily_means(weather_, stored, means_, executor_.concurrency()).to(executor_.memory());
    const Array index = index_ && has_region ? room_for_index(box_of(cells_, steps)) : Array();
    const auto days_of = [&](const Array& array, Index begin, Index end) {
      return array ? array.slice(axis_, begin - steps.begin, end - steps.begin) : array;
    };
    const auto clear = [&](Index begin, Index end) {
      if (index && begin < end) days_of(index, begin, end).assign(Array::scalar(0.0));
    };

    Index step = steps.begin;
    for (Index number = 0; number < std::ssize(job_.seasons); ++number) {
      const Season& season = job_.seasons[number];
      if (season.end_step <= steps.begin || steps.end <= season.begin_step) continue;
      clear(step, season.begin_step);
      step = std::max(step, season.begin_step);
      while (step < std::min(season.end_step, steps.end)) {
        Index end = step + 1;
        while (end < std::min(season.end_step, steps.end) &&
               job_.day_of(number, end) == job_.day_of(number, end - 1) + 1)
          ++end;
        if (has_region)
          develop_days(number, {step, end}, days_of(temperature, step, end), days_of(index, step, end));
        step = end;
      }
      if (step == season.end_step) deliver_season(number, has_region);
    }
    clear(step, steps.end);
    if (index_) deliver_index(steps, index);
  }

  // Develops consecutive days. If the weather skips days after them, one day of NaN marks the cells as
  // missing.
  void develop_days(Index number, Span steps, const Array& temperature, const Array& index) {
    const Season& season = job_.seasons[number];
    if (!job_.model.start) model_.start = static_cast<double>(season.start);
    const auto develop = [&](const Array& days, const Array& daily, Index first, bool resume) {
      model_.day = first;
      model_.resume = resume;
      try {
        crop::develop(executor_, days,
                      {daily, front_of(final_, cells_.extents), front_of(first_day_, cells_.extents)},
                      model_);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::invalid_argument) throw;
        fail(error.kind(), weather_.source, weather_.time ? concat(", season ", season.year) : "", ": ",
             error.what());
      }
    };
    develop(temperature, index, job_.day_of(number, steps.begin), steps.begin != season.begin_step);

    const Index next_day = steps.end < season.end_step ? job_.day_of(number, steps.end) : season.last + 1;
    if (next_day > job_.day_of(number, steps.end - 1) + 1) {
      const Array missing = Array::scalar(std::nan("")).as(weather_.precision).to(executor_.memory());
      develop(missing.broadcast_to(with_axis(cells_.extents, axis_, 1)), {}, next_day - 1, true);
    }
  }

  // On rank 0, the arrays of all ranks that have a region, as one flat array.
  [[nodiscard]] Array gathered(const Array& mine, DType dtype) const {
    Array flat = mine ? mine.to(Memory::host).reshape({mine.size()}) : Array::empty(dtype, {0});
    if (ranks_.size == 1) return flat;
    auto bytes = std::make_shared<std::vector<std::byte>>(
        ranks_.gather({static_cast<const std::byte*>(flat.raw()), static_cast<std::size_t>(flat.bytes())}));
    return {bytes->data(), dtype, {std::ssize(*bytes) / size_of(dtype)}, {1}, Memory::host, bytes};
  }

  static Array take_front(Array& flat, const Shape& shape) {
    Array front = front_of(flat, shape);
    flat = flat.slice(0, front.size(), flat.size());
    return front;
  }

  void deliver_season(Index season, bool has_region) const {
    Array finals = gathered(has_region ? front_of(final_, cells_.extents) : Array(), weather_.precision);
    Array first_days = gathered(has_region ? front_of(first_day_, cells_.extents) : Array(), DType::int32);
    for (Index region = first_region_; ranks_.rank == 0 && finals.size() > 0; ++region) {
      const Box cells = regions_[region];
      const Array final = take_front(finals, cells.extents);
      const Array first_day = take_front(first_days, cells.extents);
      for (CropSink* sink : sinks_) sink->take_season(season, cells, final, first_day);
    }
  }

  void deliver_index(Span steps, const Array& mine) const {
    Array indices = gathered(mine, weather_.precision);
    for (Index region = first_region_; ranks_.rank == 0 && indices.size() > 0; ++region) {
      const Box box = box_of(regions_[region], steps);
      const Array index = take_front(indices, box.extents);
      for (CropSink* sink : sinks_) {
        if (sink->wants_index()) sink->take_index(box, index);
      }
    }
  }

  const CropJob& job_;
  const Weather& weather_;
  const Ranks& ranks_;
  Executor executor_;
  std::span<CropSink* const> sinks_;
  int axis_;
  std::vector<Box> regions_;  // of the cells
  std::vector<Span> spans_;
  std::array<std::vector<Array>, 2> buffers_, stored_;  // of each field, for this block and the next
  Array means_, final_, first_day_, index_;

  Index first_region_ = 0;  // that of rank 0
  Box cells_;               // this rank's region
  crop::Options model_;     // with the parameters of those cells
};

}  // namespace

CropJob::CropJob(Weather weather_files, crop::Options crop_model, CropJobOptions job_options)
    : weather(std::move(weather_files)), model(std::move(crop_model)), options(std::move(job_options)) {
  model.axis = weather.time_axis;
  model.unit = weather.unit();
  if (model.model == crop::Model::staged && !model.latitude) model.latitude = weather.latitude;
  crop::check_options(model, weather.cells());
  // The model can test for a fill value as it goes, which saves a pass over the data.
  Encoding& encoding = weather.fields[0].encoding;
  if (weather.fields.size() == 1 && !encoding.is_packed() && encoding.missing.size() == 1 &&
      is_implausible(encoding.missing[0], model.unit)) {
    model.fill_value = encoding.missing[0];
    encoding.missing.clear();
  }

  const auto start_day = model.start ? std::optional(earliest_start(model.start)) : std::nullopt;
  if (weather.time) {
    seasons = split_seasons(*weather.time,
                            {options.start_date, start_day, options.end_date.value_or(MonthDay{12, 31})});
  } else {
    require(
        !options.start_date && !options.end_date, weather.source,
        " has no dates; give the start as a number of days, or the date of the first day with --first-date");
    seasons.push_back({0, 0, start_day.value_or(0), weather.steps() - 1, 0, weather.steps()});
  }

  const int ranks = options.ranks.size;
  // A .npy block is twice as large: all threads copy it, and long runs are written faster.
  const Index bytes = options.block_bytes * (weather.fields[0].npy ? 2 : 1);
  const Index values = std::min(bytes, most_gathered_bytes / ranks) / size_of(weather.precision);
  // A value may be in two buffers of each field, the means, the index and two buffers of its writer.
  Index bytes_a_value = 4 * size_of(weather.precision);
  for (const auto& field : weather.fields) bytes_a_value += 2 * size_of(field.dtype);
  const Index most_values = most_buffer_bytes / bytes_a_value / ranks;
  block = weather.order == Order::fortran
              ? reversed(plan_block(reversed(weather.shape), {}, weather.shape.size() - 1 - weather.time_axis,
                                    values, most_values, ranks))
              : plan_block(weather.shape, weather.chunk, weather.time_axis, values, most_values, ranks);
  if (!options.is_cached && ranks == 1 && weather.is_map_by_map())
    block = block_of_whole_maps(weather.shape, values, most_values).value_or(block);
}

void CropJob::run(const Executor& executor, std::span<CropSink* const> sinks, bool with_index) const {
  CropRun(*this, executor, sinks, with_index).run();
  for (CropSink* sink : sinks) sink->finish();
  for (CropSink* sink : sinks) sink->commit();
}

Index CropJob::day_of(Index season, Index step) const {
  return weather.time ? weather.time->days[step] - seasons[season].new_year : step;
}

std::string CropJob::day_text(Index season, Index day) const {
  return weather.time ? weather.time->date_text(seasons[season].new_year + day) : std::to_string(day);
}

std::optional<double> CropJob::threshold() const {
  if (!model.threshold) return 1;
  if (model.threshold.values().size() != 1) return {};
  return model.threshold.values().to_vector<double>()[0];
}

std::string CropJob::describe() const {
  std::string text = concat(model_name(model.model), " model");
  if (model.model != crop::Model::degree_days) text += concat(", ", model.cultivar.name);
  for (const auto& [name, member, meaning] : crop::parameters()) {
    const Array& values = (model.*member).values();
    if (!values || name == "latitude" || name == "start" || name == "threshold") continue;
    text += values.size() == 1 ? concat(", ", name, " ", values.to_vector<double>()[0])
                               : concat(", ", name, " by cell");
  }
  const auto level = threshold();
  return text + (level ? concat(", threshold ", *level) : ", threshold by cell");
}

Shape CropJob::season_shape() const {
  return weather.time ? with_axis(weather.cells(), 0, std::ssize(seasons)) : weather.cells();
}

Box CropJob::season_box(Index season, const Box& cells) const {
  return weather.time ? Box{with_axis(cells.start, 0, season), with_axis(cells.extents, 0, 1)} : cells;
}

}  // namespace hotloop::io
