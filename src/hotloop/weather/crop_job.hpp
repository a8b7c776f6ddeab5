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
  std::optional<MonthDay> start_date = {};  // in place of the model's `start`, which counts days
  std::optional<MonthDay> end_date = {};
  // Small enough that a block is still in the last-level cache when it is computed.
  Index block_bytes = Index{4} << 20;
  // Whether the system has the file in its cache. If not, blocks follow its order, which suits a disk best.
  bool is_cached = true;
  Ranks ranks = {};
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
  virtual void take_season(Index /*season*/, const Box& /*cells*/, const Array& /*final*/,
                           const Array& /*first_day*/) {}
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
  // The threshold, if all cells have the same.
  [[nodiscard]] std::optional<double> threshold() const;
  // The shape of the results that come once a season: the cells, after an axis of seasons if there are dates.
  [[nodiscard]] Shape season_shape() const;
  [[nodiscard]] Box season_box(Index season, const Box& cells) const;

  Weather weather;
  crop::Options model;
  CropJobOptions options;
  std::vector<Season> seasons;  // weather without dates is one season
  Shape block;
};

}  // namespace hotloop::io
