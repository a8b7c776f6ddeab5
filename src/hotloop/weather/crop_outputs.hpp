#pragma once

// Where the results of a CropJob go. Each sink refers to its job, and opens its file at once.
#include "hotloop/weather/crop_job.hpp"

namespace hotloop::io {

struct CropFields {
  bool index = false;
  bool final = false;
  bool first_day = false;
  bool not_yet = false;  // comes with first_day, where the format has room for both
};

// CF NetCDF with the coordinates of the weather.
std::unique_ptr<CropSink> crop_netcdf(const CropJob& job, const std::string& path, CropFields fields);
// One of the fields.
std::unique_ptr<CropSink> crop_npy(const CropJob& job, const std::string& path, CropFields fields);
// A row for each cell and season, or for each cell and day if the index is asked for.
std::unique_ptr<CropSink> crop_csv(const CropJob& job, const std::string& path, CropFields fields);
// The index of each station through its seasons, or else maps of the first day.
std::unique_ptr<CropSink> crop_svg(const CropJob& job, const std::string& path);
bool draws_curves(const Weather& weather);

// Keeps results in memory, for outputs that need them in another order than they come.
class CropCollector : public CropSink {
 public:
  // `purpose` names the output in the error for results that are too large.
  CropCollector(const CropJob& job, bool with_index, std::string_view purpose);

  [[nodiscard]] bool wants_index() const override { return static_cast<bool>(index_); }
  void take_index(const Box& box, const Array& index) override;
  void take_season(const SeasonResults& results) override;

  // Cells are numbered in C order.
  [[nodiscard]] Index cells() const { return cells_; }
  [[nodiscard]] double index(Index cell, Index step) const;
  [[nodiscard]] double final(Index cell, Index season) const;
  [[nodiscard]] int first_day(Index cell, Index season, Index stage = 0) const;
  [[nodiscard]] bool not_yet(Index cell, Index season, Index stage = 0) const;
  // The part of a season that is the cell's own. It has no steps if the cell has no such season.
  [[nodiscard]] Season season_of(Index cell, Index season) const;

 protected:
  const CropJob& job_;

 private:
  Index cells_;
  Array index_, final_, first_day_, not_yet_, start_, end_;
};

// What the command prints: each station's results, or for a grid how the first days are spread.
class CropSummary : public CropSink {
 public:
  explicit CropSummary(const CropJob& job);

  void take_season(const SeasonResults& results) override;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

 private:
  struct SeasonCounts {
    Index never = 0, not_yet = 0, missing = 0, reached = 0;
    std::vector<Index> reached_on;  // by day
    double least_final = std::numeric_limits<double>::quiet_NaN();
    double greatest_final = least_final;

    // A quantile of the first days, over the cells that reach the threshold: 0.5 is the median.
    [[nodiscard]] Index day_at(double fraction) const;
  };
  using Rows = std::vector<std::vector<std::string>>;

  [[nodiscard]] Rows station_rows(const CropCollector& stations) const;
  [[nodiscard]] Rows season_rows() const;

  const CropJob& job_;
  std::vector<SeasonCounts> counts_;  // by season and stage
  std::optional<CropCollector> stations_;
};

}  // namespace hotloop::io
