#include "hotloop/mpi/slope_trials.hpp"

#include "hotloop/mpi/world.hpp"

namespace hotloop::mpi {

slope::Study analyze_trials(const Executor& executor, const slope::Section& section,
                            const slope::Trials& trials, const slope::Options& options) {
  if (size() == 1) return slope::analyze_trials(executor, section, trials, options);
  slope::validate(section, trials, options);  // All of them, so that no rank works while another has failed.
  const Range share = share_of(static_cast<Index>(trials.size()));
  const slope::Study mine =
      slope::analyze_trials(executor, section, trials.rows(share.begin, share.size()), options);
  slope::Study whole{gather<slope::Slip>(mine.slips)};
  for (const slope::Counts& counts : gather<slope::Counts>({&mine.circles, 1})) whole.circles += counts;
  whole.warnings = slope::warnings_for(section, options, whole.slips);
  return whole;
}

}  // namespace hotloop::mpi
