#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "hotloop/core/output_file.hpp"
#include "hotloop/io/checkpoint.hpp"
#include "hotloop/io/neat_config.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/plot/evolution_picture.hpp"

namespace hotloop::python {
namespace {

struct LossFitness {
  neat::Fitness function;
};

std::string text_of_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Nodes and connections as tuples, in the order in which hotloop/neat/_genomes.py takes them.
nb::tuple genes_of(const neat::Genome& genome, const neat::Config& config) {
  nb::list nodes, links;
  for (const neat::NodeGene& node : genome.nodes) {
    nodes.append(nb::make_tuple(node.key, node.bias, node.response, config.name_of(node.activation),
                                neat::aggregation_names.at(static_cast<std::size_t>(node.aggregation)),
                                node.time_constant));
  }
  for (const neat::ConnectionGene& link : genome.connections)
    links.append(nb::make_tuple(link.ends(), link.innovation, link.weight, link.enabled));
  return nb::make_tuple(nodes, links);
}

// `function(genomes)` returns an array of fitnesses. Python gets copies, which it may keep.
neat::Fitness fitness_in_python(nb::handle function) {
  return [function](std::span<const neat::Genome> genomes) {
    const HoldingGil gil;
    const nb::object fitnesses = function(std::vector(genomes.begin(), genomes.end()));
    return nb::cast<Array>(fitnesses).to_vector<double>();
  };
}

neat::Reporter reporter_in_python(nb::handle reporter) {
  if (reporter.is_none()) return {};
  const auto tell = [reporter](const char* event, auto... news) {
    const HoldingGil gil;
    reporter.attr(event)(std::move(news)...);
  };
  return {
      [tell](Index number, const neat::Generation& next) { tell("before_scoring", number, next); },
      [tell](const neat::Run& run) { tell("after_scoring", run.last); },
      [tell](const neat::Generation& next, bool is_extinct) { tell("after_breeding", next, is_extinct); }};
}

std::string_view evolve_from_python(const neat::Config& config, nb::handle fitness, neat::Run& run,
                                    const io::CheckpointOptions& checkpoint, std::optional<Index> generations,
                                    nb::handle reporter) {
  const neat::Fitness score = nb::isinstance<LossFitness>(fitness) ? nb::cast<LossFitness&>(fitness).function
                                                                   : fitness_in_python(fitness);
  const neat::EvolveOptions options{generations.value_or(neat::EvolveOptions::unlimited),
                                    reporter_in_python(reporter)};
  const WorkScope work;
  const neat::Ending ending = io::evolve_and_save(host_executor(), config, score, run, checkpoint, options);
  return neat::ending_names.at(static_cast<std::size_t>(ending));
}

void bind_config(nb::module_& module) {
  using neat::Config;
  using Settings = std::vector<std::tuple<std::string, std::string, std::string>>;
  nb::class_<Config>(module, "Config")
      .def("__init__",
           [](Config* self, const Settings& given, const std::vector<std::string>& custom,
              std::uint8_t pruning) {
             std::vector<neat::Setting> settings;
             for (const auto& [section, name, value] : given) settings.push_back({section, name, value});
             new (self) Config(neat::config_of(settings, custom));
             self->pruning = neat::Pruning{pruning};
           })
      .def("like", neat::population_like)
      .def("population_of", [](const Config& config, const std::vector<neat::Genome>& genomes) {
        return neat::population_of(config, genomes);
      });
  module.def("tidied_config", [](const nb::bytes& path) {
    return io::neat_config_text(io::read_neat_config(text_of_bytes(path)));
  });
}

void bind_generations(nb::module_& module) {
  using neat::Generation, neat::Genome, neat::Run, neat::Species, neat::Summary;
  nb::class_<Genome>(module, "Genome")
      .def_ro("key", &Genome::key)
      .def_ro("fitness", &Genome::fitness)
      .def_prop_ro("parents",
                   [](const Genome& genome) { return std::pair(genome.parents[0], genome.parents[1]); })
      .def("genes", genes_of)
      .def("exported", [](const Genome& genome, const neat::Config& config) {
        return io::network_text(neat::network_of(config, genome), config.custom_activations);
      });
  nb::class_<Species>(module, "Species")
      .def_ro("key", &Species::key)
      .def_ro("created", &Species::created)
      .def_ro("last_improved", &Species::last_improved)
      .def_ro("members", &Species::members)
      .def_ro("fitness_history", &Species::fitness_history)
      .def_ro("adjusted_fitness", &Species::adjusted_fitness);
  nb::class_<Generation>(module, "Generation")
      .def_ro("genomes", &Generation::genomes)
      .def_ro("species", &Generation::species)
      .def_prop_ro("next", [](const Generation& generation) {
        return std::tuple(generation.next.species, generation.next.node, generation.next.innovation);
      });
  nb::class_<Run>(module, "Run")
      .def_ro("seed", &Run::seed)
      .def_ro("last", &Run::last)
      .def_ro("best", &Run::best)
      .def_prop_ro("generations", [](const Run& run) { return run.history.size(); })
      .def("history", [](const Run& run) {
        nb::list rows;
        for (const Summary& s : run.history)
          rows.append(nb::make_tuple(s.best, s.median, s.mean, s.stdev, s.nodes, s.links, s.species.size()));
        return rows;
      });
}

const Bindings evolution_bindings("evolution", [](nb::module_& module) {
  bind_config(module);
  bind_generations(module);
  nb::class_<io::CheckpointOptions>(module, "CheckpointOptions")
      .def("__init__", [](io::CheckpointOptions* self, const nb::bytes& path, bool resume, double seconds) {
        new (self) io::CheckpointOptions{text_of_bytes(path), resume, seconds};
      });
  const nb::class_<LossFitness> loss_fitness(module, "LossFitness");
  module.def(
      "loss_fitness",
      [](const Executor& executor, const neat::Config& config, const Array& inputs, const Array& targets,
         const neat::Options& options) {
        return LossFitness{neat::loss_fitness(executor, config, inputs, targets, options)};
      },
      Work());
  module.def("rank_failures_last",
             [](const Array& values) { neat::rank_failures_last(values.span<double>()); });
  module.def("open_run", io::open_run, "config"_a, "seed"_a.none(), "checkpoint"_a, Work());
  module.def("evolve", evolve_from_python, "config"_a, "fitness"_a, "run"_a, "checkpoint"_a,
             "generations"_a.none(), "reporter"_a.none());
  module.def("checkpoint_text", io::checkpoint_text);
  module.def("parse_checkpoint", io::parse_checkpoint);
  module.def("svg", [](const neat::Config& config, const neat::Run& run,
                       const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
    return io::evolution_svg(config, run, inputs, outputs);
  });
  module.def("write_file",
             [](const nb::bytes& path, std::string_view text) { io::write_file(text_of_bytes(path), text); });
});

}  // namespace
}  // namespace hotloop::python
