#include "hotloop/io/checkpoint.hpp"

#include <filesystem>

#include "hotloop/core/input_file.hpp"
#include "hotloop/core/output_file.hpp"
#include "hotloop/core/progress.hpp"

namespace hotloop::io {

neat::Run open_run(const neat::Config& config, std::optional<std::uint64_t> seed,
                   const CheckpointOptions& checkpoint) {
  require(!checkpoint.resume || !checkpoint.path.empty(), "to resume, name a checkpoint");
  if (checkpoint.path.empty() || !std::filesystem::exists(checkpoint.path))
    return {.seed = seed.value_or(config.seed.value_or(0))};
  require(checkpoint.resume, checkpoint.path, " exists; resume from it, or remove it to start anew");
  InputFile file(checkpoint.path);
  neat::Run run = parse_checkpoint(file.contents().text(), file.name(), config);
  require(seed.value_or(run.seed) == run.seed, file.name(), " is of the seed ", run.seed, ", not ",
          seed.value_or(0));
  return run;
}

neat::Ending evolve_and_save(const Executor& executor, const neat::Config& config,
                             const neat::Fitness& fitness, neat::Run& run,
                             const CheckpointOptions& checkpoint, const neat::EvolveOptions& options) {
  if (checkpoint.path.empty()) return neat::evolve(executor, config, fitness, run, options);
  std::size_t saved = run.history.size();
  double due = 0;
  const auto save = [&] {
    if (std::exchange(saved, run.history.size()) == run.history.size()) return;
    write_file(checkpoint.path, checkpoint_text(config, run));
    due = seconds_now() + checkpoint.seconds;
  };
  neat::EvolveOptions saving = options;
  saving.reporter.after_scoring = [&](const neat::Run& /*the same*/) {
    if (seconds_now() >= due) save();
    if (options.reporter.after_scoring) options.reporter.after_scoring(run);
  };
  try {
    const neat::Ending ending = neat::evolve(executor, config, fitness, run, saving);
    save();
    return ending;
  } catch (...) {
    save();
    throw;
  }
}

}  // namespace hotloop::io
