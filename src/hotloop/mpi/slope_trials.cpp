#include "hotloop/mpi/slope_trials.hpp"

#include "hotloop/mpi/world.hpp"

namespace hotloop::mpi {
namespace {

std::vector<slope::Polyline> gather_polylines(const std::vector<slope::Polyline>& mine) {
  std::vector<Index> sizes;
  slope::Polyline points;
  for (const slope::Polyline& polyline : mine) {
    sizes.push_back(std::ssize(polyline));
    points.insert(points.end(), polyline.begin(), polyline.end());
  }
  points = gather<slope::Point>(points);
  std::vector<slope::Polyline> all;
  auto next = points.begin();
  for (const Index size : gather<Index>(sizes)) {
    all.emplace_back(next, next + size);
    next += size;
  }
  return all;
}

}  // namespace

slope::Study analyze_trials(const Executor& executor, const slope::Section& section,
                            const slope::Trials& trials, const slope::Options& options) {
  if (size() == 1) return slope::analyze_trials(executor, section, trials, options);
  slope::validate(section, trials, options);  // All of them, so that no rank works while another has failed.
  const Range share = share_of(static_cast<Index>(trials.size()));
  const slope::Study mine =
      slope::analyze_trials(executor, section, trials.rows(share.begin, share.size()), options);
  slope::Study whole{gather<slope::Slip>(mine.slips)};
  for (const slope::Counts& counts : gather<slope::Counts>({&mine.circles, 1})) whole.circles += counts;
  for (const slope::Counts& counts : gather<slope::Counts>({&mine.polylines, 1})) whole.polylines += counts;
  whole.critical_polylines = gather_polylines(mine.critical_polylines);
  whole.warnings = slope::warnings_for(section, options, whole);
  return whole;
}

}  // namespace hotloop::mpi
