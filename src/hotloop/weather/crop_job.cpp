#include "hotloop/weather/crop_job.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "hotloop/core/text.hpp"
#include "hotloop/io/blocks.hpp"

namespace hotloop::io {
namespace {

constexpr Index most_buffer_bytes = Index{320} << 20;
// Rank 0 holds a block of every rank at once.
constexpr Index most_gathered_bytes = Index{64} << 20;

// Gives a rule the model's own start or end, or the reverse for weather that has no dates.
void settle_season_day(const Weather& weather, std::string_view name, crop::PerCell& number, SeasonDay& day) {
  if (number && !day) day.values = number.values().with_new_axis(0);
  if (!day) return;
  crop::check_shape(name, without_axis(day.values.shape(), 0), weather.cells());
  require(weather.time || (day.form == SeasonDay::Form::day_of_year && day.values.extent(0) == 1),
          weather.source, " has no dates; give the ", name,
          " as a number of days, or the date of the first day with --first-date");
  number = weather.time ? crop::PerCell() : day.values.at(0, 0);
}

// The part of an array that broadcasts over all the cells, from its `first_axis` on.
Array part_of(const Array& values, const Box& cells, int first_axis = 0) {
  Array part = values;
  for (int axis = values.rank() - 1, own = cells.extents.size() - 1; axis >= first_axis; --axis, --own) {
    if (values.extent(axis) > 1)
      part = part.slice(axis, cells.start[own], cells.start[own] + cells.extents[own]);
  }
  return part;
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
        regions_(cut_into_grid(Box::whole(weather_.cells()), without_axis(job.block, axis_), Order::c)) {
    for (const auto& field : weather_.fields) {
      for (auto& buffers : buffers_) buffers.push_back(Array::empty(field.dtype, {job.block.product()}));
      unpacked_.push_back(Array::empty(weather_.precision, {job.block.product()}));
    }
    if (with_index) index_ = Array::empty(weather_.precision, {job.block.product()});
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
    const bool leaves_a_core = !are_copies && rounds * std::ssize(spans_) > 1;
    const CallScope call(Executor::host(leaves_a_core ? std::max(Executor::host().concurrency() - 1, 1) : 0));
    read_ahead(
        rounds * std::ssize(spans_), are_copies, [this](const PipelineStep& block) { read(block); },
        [this](const PipelineStep& block) { work(block.index, stored_[block.buffer]); });
  }

 private:
  struct Span {
    Index begin, end;
  };
  // A season of this rank's cells that has begun. Those of two years overlap where cells differ in their
  // starts.
  struct Growth {
    crop::Options model;
    Array final, first_day;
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

  [[nodiscard]] Shape first_days_of(const Box& cells) const {
    return job_.has_stages() ? with_axis(cells.extents, 0, job_.stages()) : cells.extents;
  }

  Growth& growth_of(Index season) {
    const auto [found, is_new] = growing_.try_emplace(season);
    if (!is_new) return found->second;
    crop::Options model = job_.model;
    const auto place = [&](crop::PerCell& value) {
      if (value && value.values().rank() > 0)
        value = part_of(value.values(), cells_).as(weather_.precision).to(executor_.memory());
    };
    for (const auto& parameter : crop::parameters()) place(model.*parameter.member);
    std::ranges::for_each(model.stages, place);
    if (weather_.time) {
      const auto [start, end] = job_.days_of(season, cells_);
      model.start = start.as(weather_.precision);
      model.end = end.as(weather_.precision);
    }
    return found->second = {model, Array::empty(weather_.precision, cells_.extents, executor_.memory()),
                            Array::empty(DType::int32, first_days_of(cells_), executor_.memory())};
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
      if (ranks_.size > 1) break;
      if (Array room = sink->room_for_index(box); room && room.is_contiguous()) return room;
    }
    return front_of(index_, box.extents);
  }

  [[nodiscard]] Array days_of(const Array& block, Span steps) const {
    return block ? block.slice(axis_, steps.begin - steps_.begin, steps.end - steps_.begin) : block;
  }

  void work(Index block, std::vector<Array> fields) {
    first_region_ = first_region_of(block);
    steps_ = span_of(block);
    const bool has_region = first_region_ + ranks_.rank < std::ssize(regions_);
    if (has_region) cells_ = regions_[first_region_ + ranks_.rank];
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const Encoding& encoding = weather_.fields[i].encoding;
      if (fields[i].dtype() != weather_.precision || !encoding.is_plain(job_.model.unit))
        fields[i] = unpacked(fields[i], encoding, job_.model.unit, unpacked_[i]);
    }
    const Array index = index_ && has_region ? room_for_index(box_of(cells_, steps_)) : Array();
    Index written = steps_.begin;
    const auto clear_up_to = [&](Index end) {
      if (index && written < end) days_of(index, {written, end}).assign(Array::scalar(0.0));
      written = std::max(written, end);
    };

    for (Index number = 0; number < std::ssize(job_.seasons); ++number) {
      const Season& season = job_.seasons[number];
      const Span own{std::max(season.begin_step, steps_.begin), std::min(season.end_step, steps_.end)};
      if (own.begin >= own.end) continue;
      if (index && own.begin < written) {
        // A cell's index is 0 outside its own season, so that of seasons that overlap is their sum.
        clear_up_to(steps_.end);
        const Array part = Array::zeros(index.dtype(), index.shape());
        develop_steps(number, own, fields, part);
        visit_precision(index.dtype(), [&]<class T>(T) {
          std::ranges::transform(index.span<T>(), part.span<T>(), index.data<T>(), std::plus());
        });
      } else if (has_region) {
        clear_up_to(own.begin);
        develop_steps(number, own, fields, index);
        written = own.end;
      }
      if (own.end == season.end_step) deliver_season(number);
    }
    clear_up_to(steps_.end);
    if (index_) deliver_index(index);
  }

  // Days that the weather skips are developed as NaN, which marks the cells that needed them.
  void develop_steps(Index number, Span steps, const std::vector<Array>& fields, const Array& index) {
    const Season& season = job_.seasons[number];
    for (Span run{steps.begin, steps.begin}; run.end < steps.end;) {
      run = {run.end, weather_.end_of_run(run.end, steps.end)};
      develop_days(number, job_.day_of(number, run.begin), days_of(fields.front(), run),
                   days_of(fields.back(), run), days_of(index, run));
      const Index after = job_.day_of(number, run.end - 1) + 1;
      const Index next = run.end < season.end_step ? job_.day_of(number, run.end) : season.last + 1;
      if (next == after) continue;
      const Array missing = Array::scalar(std::nan(""))
                                .as(weather_.precision)
                                .broadcast_to(with_axis(cells_.extents, axis_, next - after));
      develop_days(number, after, missing, missing, {});
    }
  }

  void develop_days(Index season, Index first, const Array& low, const Array& high, const Array& index) try {
    auto& [model, final, first_day] = growth_of(season);
    model.day = first;
    if (weather_.fields.size() == 1) {
      crop::develop(executor_, low, {index, final, first_day}, model);
    } else {
      crop::develop_from_extremes(executor_, low, high, {index, final, first_day}, model);
    }
    model.resume = true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_argument) throw;
    fail(error.kind(), weather_.source, weather_.time ? concat(", season ", job_.seasons[season].year) : "",
         ": ", error.what());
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

  void deliver_season(Index season) {
    const auto mine = growing_.extract(season);
    Array finals = gathered(mine ? mine.mapped().final : Array(), weather_.precision);
    Array first_days = gathered(mine ? mine.mapped().first_day : Array(), DType::int32);
    const auto last_day = static_cast<double>(job_.day_of(season, weather_.steps() - 1));
    for (Index region = first_region_; ranks_.rank == 0 && finals.size() > 0; ++region) {
      const Box cells = regions_[region];
      const auto ends = job_.days_of(season, cells).end.broadcast_to(cells.extents).to_vector<double>();
      SeasonResults results{season, 0,
                            cells,  take_front(finals, cells.extents),
                            {},     Array::empty(DType::boolean, cells.extents)};
      for (; results.stage < job_.stages(); ++results.stage) {
        results.first_day = take_front(first_days, cells.extents);
        std::ranges::transform(
            results.first_day.span<const std::int32_t>(), ends, results.not_yet.data<bool>(),
            [&](int day, double end) { return day == crop::never_reached && end > last_day; });
        for (CropSink* sink : sinks_) sink->take_season(results);
      }
    }
  }

  void deliver_index(const Array& mine) const {
    Array indices = gathered(mine, weather_.precision);
    for (Index region = first_region_; ranks_.rank == 0 && indices.size() > 0; ++region) {
      const Box box = box_of(regions_[region], steps_);
      const Array index = take_front(indices, box.extents);
      for (CropSink* sink : sinks_) {
        if (sink->wants_index()) sink->take_index(box, index);
      }
    }
  }

  const CropJob& job_;
  const Weather& weather_;
  const Ranks& ranks_;
  const Executor& executor_;
  std::span<CropSink* const> sinks_;
  int axis_;
  std::vector<Box> regions_;  // of the cells
  std::vector<Span> spans_;
  std::array<std::vector<Array>, 2> buffers_, stored_;  // of each field, for this block and the next
  std::vector<Array> unpacked_;
  Array index_;

  Index first_region_ = 0;  // that of rank 0
  Box cells_;               // this rank's region
  Span steps_{};            // of this block
  std::map<Index, Growth> growing_;
};

}  // namespace

CropJob::CropJob(Weather weather_files, crop::Options crop_model, CropJobOptions job_options)
    : weather(std::move(weather_files)), model(std::move(crop_model)), options(std::move(job_options)) {
  model.axis = weather.time_axis;
  model.unit = weather.unit();
  if (model.model == crop::Model::staged && !model.latitude) model.latitude = weather.latitude;
  crop::check_options(model, weather.cells());
  if (weather.fields.size() == 1) model.fill_value = weather.fields[0].encoding.take_fill_value();
  for (Index stage = std::ssize(options.stage_names); stage < std::ssize(model.stages); ++stage)
    options.stage_names.push_back(std::to_string(stage));
  for (const std::string& name : options.stage_names)
    require(std::ranges::count(options.stage_names, name) == 1, "two stages are called ", quoted_text(name));

  settle_season_day(weather, "start", model.start, options.seasons.start);
  settle_season_day(weather, "end", model.end, options.seasons.end);
  if (weather.time) {
    seasons = split_seasons(*weather.time, options.seasons);
  } else {
    auto start = static_cast<double>(weather.steps());
    for (const double day : days_of(0, Box::whole(weather.cells())).start.to_vector<double>())
      start = std::fmin(start, std::max(day, 0.0));
    seasons.push_back({0, 0, static_cast<Index>(start), weather.steps() - 1, 0, weather.steps()});
  }

  const int ranks = options.ranks.size;
  // A .npy block is twice as large: all threads copy it, and long runs are written faster.
  const Index bytes = options.block_bytes * (weather.fields[0].npy ? 2 : 1);
  const Index values =
      std::min(bytes, most_gathered_bytes / ranks) / size_of(weather.precision) / weather.readings_a_step;
  // A value may be in two buffers of each field, the temperatures, the index and two buffers of its writer.
  Index bytes_a_value = 4 * size_of(weather.precision);
  for (const auto& field : weather.fields) bytes_a_value += 2 * size_of(field.dtype);
  const Index most_values = most_buffer_bytes / bytes_a_value / ranks / weather.readings_a_step;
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
  return weather.day_at(step) - seasons[season].new_year;
}

std::string CropJob::day_text(Index season, Index day) const {
  return weather.time ? weather.time->date_text(seasons[season].new_year + day) : std::to_string(day);
}

CellDays CropJob::days_of(Index season, const Box& cells) const {
  SeasonRule rule = options.seasons;
  for (SeasonDay* day : {&rule.start, &rule.end}) day->values = part_of(day->values, cells, 1);
  if (weather.time) return cell_days(*weather.time, rule, seasons[season].year);
  return {rule.start ? rule.start.values.at(0, 0) : Array::scalar(0.0),
          rule.end ? rule.end.values.at(0, 0) : Array::scalar(static_cast<double>(weather.steps() - 1))};
}

std::optional<double> CropJob::threshold(Index stage) const {
  const crop::PerCell& level = has_stages() ? model.stages[stage] : model.threshold;
  if (!level) return 1;
  if (level.values().size() != 1) return {};
  return level.values().to_vector<double>()[0];
}

std::string CropJob::describe() const {
  std::string text = concat(model_name(model.model), " model");
  if (!counts_degree_days(model.model)) text += concat(", ", model.cultivar.name);
  for (const auto& [name, member, meaning] : crop::parameters()) {
    const Array& values = (model.*member).values();
    if (!values || name == "latitude" || name == "start" || name == "end" || name == "threshold") continue;
    text += values.size() == 1 ? concat(", ", name, " ", values.to_vector<double>()[0])
                               : concat(", ", name, " by cell");
  }
  for (Index stage = 0; stage < stages(); ++stage) {
    const auto level = threshold(stage);
    text += concat(stage > 0      ? ", "
                   : has_stages() ? ", thresholds "
                                  : ", threshold ",
                   level ? concat(*level) : "by cell");
  }
  return text;
}

Shape CropJob::season_shape(bool by_stage) const {
  Shape shape = weather.cells();
  if (by_stage && has_stages()) shape.insert(0, stages());
  if (weather.time) shape.insert(0, std::ssize(seasons));
  return shape;
}

Box CropJob::season_box(const SeasonResults& results, bool by_stage) const {
  Box box = results.cells;
  const auto add_axis = [&](Index position) {
    box = {with_axis(box.start, 0, position), with_axis(box.extents, 0, 1)};
  };
  if (by_stage && has_stages()) add_axis(results.stage);
  if (weather.time) add_axis(results.season);
  return box;
}

}  // namespace hotloop::io
