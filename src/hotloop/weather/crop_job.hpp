#pragma once

// Takes a crop through weather of any size, block by block, and hands the results to sinks as they come.
#include <span>

#include "hotloop/crop/crop.hpp"
#include "hotloop/weather/seasons.hpp"
#include "hotloop/weather/weather.hpp"

namespace hotloop::io {

// The processes that share the cells. `gather` gives rank 0 the bytes of all ranks, end to end.
struct Ranks {
  int rank = 0;
  int size = 1;
  std::function<std::vector<std::byte>(std::span<const std::byte>)> gather = {};
};

struct CropJobOptions {
  SeasonRule seasons = {};  // in place of the model's `start` and `end`, which count days
  std::vector<std::string> stage_names = {};
  // Small enough that a block is still in the last-level cache when it is computed.
  Index block_bytes = Index{4} << 20;
  // Whether the system has the file in its cache. If not, blocks follow its order, which suits a disk best.
  bool is_cached = true;
  Ranks ranks = {};
};

// The results of some cells for one stage of one season. A single threshold is stage 0.
struct SeasonResults {
  Index season, stage;
  Box cells;
  Array final, first_day;
  Array not_yet;  // bool: the threshold is not reached, but the weather ends before the season does
};

// Receives the results. The arrays that it is given are contiguous, on the host and valid during the call.
class CropSink {
 public:
  virtual ~CropSink() = default;
  [[nodiscard]] virtual bool wants_index() const { return false; }
  // A buffer of the sink's own for that box, if it has one. Computing into it saves `take_index` a copy.
  virtual Array room_for_index(const Box& /*box*/) { return {}; }
  // The daily index of a box of the weather. It is 0 on days outside the seasons.
  virtual void take_index(const Box& /*box*/, const Array& /*index*/) {}
  virtual void take_season(const SeasonResults& /*results*/) {}
  // Writes what is left. All sinks finish before the first commits, so a failure replaces no file.
  virtual void finish() {}
  virtual void commit() {}
};

struct CropJob {
  CropJob(Weather weather, crop::Options model, CropJobOptions options = {});

  // Rank 0 alone has sinks; `with_index` says on every rank whether one of them wants the daily index.
  void run(const Executor& executor, std::span<CropSink* const> sinks, bool with_index) const;

  // A day of a season as a date, or as its number if the weather has no dates.
  [[nodiscard]] std::string day_text(Index season, Index day) const;
  // The day of a season on which a step of the weather falls.
  [[nodiscard]] Index day_of(Index season, Index step) const;
  // Such as "logistic model, Koshihikari, threshold 1".
  [[nodiscard]] std::string describe() const;
  // The days on which these cells start and end.
  [[nodiscard]] CellDays days_of(Index season, const Box& cells) const;
  [[nodiscard]] bool has_stages() const { return !model.stages.empty(); }
  [[nodiscard]] Index stages() const { return std::max<Index>(std::ssize(model.stages), 1); }
  // That of a stage, if all cells have the same.
  [[nodiscard]] std::optional<double> threshold(Index stage) const;
  // The shape of the results that come once a season: an axis of seasons if there are dates, one of stages
  // if there are any and the result is `by_stage`, and the cells.
  [[nodiscard]] Shape season_shape(bool by_stage) const;
  [[nodiscard]] Box season_box(const SeasonResults& results, bool by_stage) const;

  Weather weather;
  crop::Options model;
  CropJobOptions options;
  std::vector<Season> seasons;  // weather without dates is one season
  Shape block;
};

}  // namespace hotloop::io
