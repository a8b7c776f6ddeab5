#pragma once

#include "hotloop/slope/study.hpp"

namespace hotloop::mpi {

/// slope::analyze_trials with a share of the trials on each rank. Every rank passes all of them; the root
/// gets the study, with the bits of one process, and the others an empty one.
slope::Study analyze_trials(const Executor& executor, const slope::Section& section,
                            const slope::Trials& trials, const slope::Options& options = {});

}  // namespace hotloop::mpi
