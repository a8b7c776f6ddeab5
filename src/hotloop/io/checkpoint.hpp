#pragma once

// An evolution saved between two generations. docs/evolution.md describes the format.
#include "hotloop/neat/evolve.hpp"

namespace hotloop::io {

inline constexpr int checkpoint_version = 1;

/// The run must have started.
std::string checkpoint_text(const neat::Config& config, const neat::Run& run);

/// The config may differ from the one that was saved with, but not in its inputs, outputs or feed_forward.
neat::Run parse_checkpoint(std::string_view text, std::string_view source, const neat::Config& config);

struct CheckpointOptions {
  std::string path{};  ///< Empty for none.
  bool resume = false;
  double seconds = 10;  ///< The least time between two writes.
};

/// With `resume`, the run in the checkpoint if there is one. Otherwise a new run, and a checkpoint that
/// exists is refused, so that none is lost. Without a `seed` it is the checkpoint's, the config's or 0.
neat::Run open_run(const neat::Config& config, std::optional<std::uint64_t> seed,
                   const CheckpointOptions& checkpoint = {});

/// neat::evolve, which saves the run after its first generation, from time to time, and however it ends.
/// The file is replaced whole or not at all.
neat::Ending evolve_and_save(const Executor& executor, const neat::Config& config,
                             const neat::Fitness& fitness, neat::Run& run,
                             const CheckpointOptions& checkpoint, const neat::EvolveOptions& options = {});

}  // namespace hotloop::io
