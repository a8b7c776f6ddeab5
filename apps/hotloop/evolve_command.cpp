#include <algorithm>
#include <cmath>
#include <filesystem>

#include "command.hpp"
#include "hotloop/io/checkpoint.hpp"
#include "hotloop/io/neat_config.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/plot/evolution_picture.hpp"
#include "neat_data.hpp"

namespace hotloop::app {
namespace {

struct EvolveArguments {
  std::string config;
  NeatFiles files;
  std::string loss;
  Index generations = 100;
  std::optional<std::uint64_t> seed;
  std::string plot;
  io::CheckpointOptions checkpoint;
};

/// Every rank breeds the same genomes, and scores its share of them.
neat::Fitness shared_among_ranks(neat::Fitness fitness) {
  if (mpi::size() == 1) return fitness;
  return [fitness = std::move(fitness)](std::span<const neat::Genome> genomes) {
    double checksum = 0;
    for (const neat::Genome& genome : genomes) {
      for (const neat::Node& node : genome.nodes) checksum += node.bias;
      for (const neat::Connection& link : genome.connections) checksum += link.weight;
    }
    const std::vector<double> checksums = mpi::all_gather<double>({&checksum, 1});
    require(
        std::ranges::count(checksums, checksum) == mpi::size(),
        "the ranks have different genomes; all must see the checkpoint, and have the same kind of processor");
    const mpi::Range own = mpi::share_of(std::ssize(genomes));
    return mpi::all_gather<double>(own.size() > 0 ? fitness(genomes.subspan(own.begin, own.size()))
                                                  : std::vector<double>());
  };
}

neat::Fitness fitness_on(NeatData& data, const neat::Config& config, const std::string& loss,
                         const Context& context) {
  require(data.shape().product() > 0, "evolution needs at least one row");
  const Executor executor =
      context.executor(faster_for_networks(config.pop_size, data.shape().product(), !config.feed_forward));
  neat::Fitness fitness;
  const io::Box whole = io::Box::whole(data.shape());
  data.for_each({&whole, 1}, [&](const io::Box& /*box*/, const NeatBlock& all) {
    fitness = neat::loss_fitness(executor, config, all.inputs, all.targets,
                                 {.loss = loss_named(loss), .weights = all.weights});
  });
  return shared_among_ranks(fitness);
}

void check_outputs(const EvolveArguments& arguments, const Context& context) {
  require(!io::has_extension(context.output, ".csv") && !io::has_extension(context.output, ".tsv"), "-o is ",
          context.output, ", but the winner is written as JSON");
  require(arguments.plot.empty() || io::has_extension(arguments.plot, ".svg"), "--plot is ", arguments.plot,
          "; expected a name that ends in .svg");
  const std::string& checkpoint = arguments.checkpoint.path;
  for (const std::string& other : {context.output, arguments.plot}) {
    require(other.empty() || checkpoint.empty() ||
                std::filesystem::weakly_canonical(std::filesystem::absolute(other)) !=
                    std::filesystem::weakly_canonical(std::filesystem::absolute(checkpoint)),
            other, " would replace the checkpoint; choose another name");
  }
}

void report_evolution(const Context& context, const neat::Config& config, const neat::Run& run,
                      neat::Ending ending, const std::string& loss, io::OutputFile& file) {
  const neat::Network winner = neat::pruned(neat::network_of(config, run.best));
  const std::string exported = io::network_text(winner);
  if (!context.json || !file.is_stream()) file.write(exported);
  file.commit();

  const double best = loss == "accuracy" ? run.best.fitness : -run.best.fitness;
  const std::array reasons{"", " (the fitness_threshold is reached)", " (all species are stagnant)"};
  const std::string text =
      concat(loss, ": ", best, ", nodes: ", winner.nodes.size(), ", links: ", winner.connections.size(),
             ", generations: ", run.history.size(), reasons.at(static_cast<std::size_t>(ending)));
  if (!context.json && file.is_stream()) return context.note(text);
  context.summarize(io::json_text({{"generations", run.history.size()},
                                   {"ending", neat::ending_names.at(static_cast<std::size_t>(ending))},
                                   {"seed", run.seed},
                                   {"loss", loss},
                                   {"best", best},
                                   {"species", run.last.species.size()},
                                   {"winner", io::OrderedJson::parse(exported)}}),
                    text + "\n");
}

void run_evolve(const EvolveArguments& arguments, const Context& context) {
  require(arguments.files.has_targets(), "evolution needs --target COLUMN or --targets FILE");
  check_outputs(arguments, context);
  const std::string loss = arguments.loss.empty() ? "mse" : arguments.loss;
  const neat::Config config = io::read_neat_config(arguments.config);
  neat::Run run = io::open_run(config, arguments.seed, arguments.checkpoint);
  std::optional<io::OutputFile> file, picture;
  if (mpi::is_root()) file.emplace(context.output);
  if (mpi::is_root() && !arguments.plot.empty()) picture.emplace(arguments.plot);

  NeatData data(arguments.files, neat::population_like(config));
  data.note_missing_inputs(context);
  if (!config.no_fitness_termination && config.fitness_threshold > (loss == "accuracy" ? 1 : 0)) {
    context.note(concat("the fitness_threshold of ", config.fitness_threshold,
                        " is out of reach: the fitness is ", loss == "accuracy" ? "the " : "minus the ",
                        loss));
  }
  const neat::Ending ending =
      io::evolve_and_save(context.executor(), config, fitness_on(data, config, loss, context), run,
                          mpi::is_root() ? arguments.checkpoint : io::CheckpointOptions{},
                          {.generations = arguments.generations});
  if (file) report_evolution(context, config, run, ending, loss, *file);
  if (!picture) return;
  picture->write(io::evolution_svg(config, run, data.input_names(), arguments.files.target_columns));
  picture->commit();
}

Action define_evolve(Command& command) {
  const auto arguments = std::make_shared<EvolveArguments>();
  command.argument("CONFIG", arguments->config, "neat-python's config file");
  define_neat_files(command, arguments->files, arguments->loss);
  command.option("--generations", arguments->generations, "The most in all, with those of a checkpoint");
  command.option("--seed", arguments->seed, "Of the random numbers (default: the config's, or 0)");
  command.option("--plot", arguments->plot, "Draw the fitness, the species and the winner")
      .value_name("FILE.svg");
  command.option("--checkpoint", arguments->checkpoint.path, "Save the run here as it goes")
      .value_name("PATH");
  command.option("--checkpoint-seconds", arguments->checkpoint.seconds, "The least time between two saves");
  command.flag("--resume", arguments->checkpoint.resume, "Go on from the checkpoint, if it exists");
  command.output("Write the winner to this file, as neat-python's JSON export", {".json"});
  command.example("hotloop evolve config.ini table.csv --target y -o winner.json --plot run.svg");
  command.example("hotloop evolve config.ini table.csv --target y --checkpoint run.jsonl --resume");
  return [arguments](const Context& context) { run_evolve(*arguments, context); };
}

const Registration evolve_registration("evolve", "Evolve a NEAT network that fits a table", define_evolve);

}  // namespace
}  // namespace hotloop::app
