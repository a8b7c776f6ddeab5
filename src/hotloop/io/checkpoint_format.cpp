// JSON Lines, so that no limit on one document bounds a population: a header with the counts, the best
// genome, the genomes, the species and the history.
#include <algorithm>
#include <cmath>

#include "hotloop/io/checkpoint.hpp"
#include "hotloop/io/detail/json_field.hpp"
#include "hotloop/io/detail/lines.hpp"

namespace hotloop::io {
namespace {

constexpr std::string_view checkpoint_name = "hotloop NEAT checkpoint";

OrderedJson genome_json(const neat::Config& config, const neat::Genome& genome) {
  OrderedJson::array_t nodes;
  for (const neat::NodeGene& node : genome.nodes) {
    nodes.push_back({node.key, node.bias, node.response, node.time_constant, config.name_of(node.activation),
                     neat::aggregation_names.at(static_cast<std::size_t>(node.aggregation))});
  }
  OrderedJson::array_t links;
  for (const neat::ConnectionGene& link : genome.connections)
    links.push_back({link.from, link.to, link.weight, link.enabled, link.innovation});
  return {{"key", genome.key},
          {"parents", genome.parents},
          {"fitness", genome.fitness},
          {"nodes", std::move(nodes)},
          {"connections", std::move(links)}};
}

/// Takes the lines of a checkpoint, and checks all that evolution counts on.
class CheckpointReader {
  using Field = detail::JsonField;

 public:
  explicit CheckpointReader(const neat::Config& config) : config_(config) {}

  void read(const Field& line) {
    std::vector<neat::Genome>& genomes = run_.last.genomes;
    if (lines_++ == 0) return read_header(line);
    if (lines_ == 2) {
      run_.best = genome_in(line, 1);
    } else if (std::ssize(genomes) < genomes_) {
      genomes.push_back(genome_in(line, genomes.empty() ? 1 : genomes.back().key + 1));
    } else if (std::ssize(run_.last.species) < species_) {
      read_species(line);
    } else {
      read_summary(line);
    }
  }

  neat::Run finish(std::string_view source) {
    require(lines_ > 0, source, " is empty; expected a checkpoint");
    const Index expected = 2 + genomes_ + species_ + generations_;
    require(lines_ == expected, source, " is damaged: it has ", lines_, " lines of ", expected);
    std::ranges::sort(members_);
    require(std::ssize(members_) == genomes_ && std::ranges::adjacent_find(members_) == members_.end(),
            source, " is damaged: a genome is in no species, or in two");
    return std::move(run_);
  }

 private:
  static Index integer_in(const Field& field, Index least, Index end = Index{1} << 53) {
    const Index value = field.integer();
    if (value < least || value >= end) field.refuse("is ", value, "; expected ", least, " to ", end - 1);
    return value;
  }
  static double number_in(const Field& field) {
    if (!(std::abs(field.number()) < 1e152)) field.refuse("is too large");
    return field.number();
  }

  void read_header(const Field& header) {
    require(header.has("format") && header["format"].text() == checkpoint_name, "this is no ",
            checkpoint_name);
    const Index version = integer_in(header["version"], 1);
    require(version <= checkpoint_version, "the checkpoint has format ", version,
            ", and this hotloop reads formats up to ", checkpoint_version, "; upgrade hotloop");
    const auto same = [&](const char* name, const auto& value) {
      require(header[name].value() == value, "the checkpoint has ", name, " = ",
              quoted_text(header[name].value().dump()), ", but the config has ", Json(value).dump());
    };
    same("num_inputs", config_.num_inputs);
    same("num_outputs", config_.num_outputs);
    same("feed_forward", config_.feed_forward);
    run_.seed =
        header["seed"].expect(header["seed"].value().is_number_unsigned(), "a seed").get<std::uint64_t>();
    run_.last.next = {integer_in(header["next_genome"], 1), integer_in(header["next_species"], 1),
                      integer_in(header["next_node"], config_.num_outputs),
                      integer_in(header["next_innovation"], 1)};
    genomes_ = integer_in(header["genomes"], 1);
    species_ = integer_in(header["species"], 1);
    generations_ = integer_in(header["generations"], 1);
  }

  [[nodiscard]] neat::Genome genome_in(const Field& line, Index least_key) const {
    const neat::Counters& next = run_.last.next;
    neat::Genome genome{.key = integer_in(line["key"], least_key, next.genome),
                        .parents = {line["parents"].item(0).integer(), line["parents"].item(1).integer()},
                        .fitness = number_in(line["fitness"])};
    line["nodes"].each([&](const Field& node) {
      const Index count = std::ssize(genome.nodes);
      const Index key = count < config_.num_outputs
                            ? integer_in(node.item(0), count, count + 1)
                            : integer_in(node.item(0), genome.nodes.back().key + 1, next.node);
      const auto activation = config_.activation_named(node.item(4).text());
      if (!activation) node.refuse("the config has no activation ", quoted_text(node.item(4).text()));
      const auto* const aggregation = std::ranges::find(neat::aggregation_names, node.item(5).text());
      node.item(5).expect(aggregation != neat::aggregation_names.end(), "an aggregation");
      genome.nodes.push_back({{key, number_in(node.item(1)), number_in(node.item(2)), activation.value(),
                               static_cast<neat::Aggregation>(aggregation - neat::aggregation_names.begin())},
                              number_in(node.item(3))});
    });
    if (std::ssize(genome.nodes) < config_.num_outputs) line["nodes"].refuse("an output is missing");
    line["connections"].each([&](const Field& link) {
      const neat::ConnectionGene gene{
          {integer_in(link.item(0), -config_.num_inputs), integer_in(link.item(1), 0),
           number_in(link.item(2)), link.item(3).flag()},
          integer_in(link.item(4), 1, next.innovation)};
      for (const Index key : {gene.from, gene.to}) {
        if (key >= 0 && !std::ranges::binary_search(genome.nodes, key, {}, &neat::Node::key))
          link.refuse("there is no node ", key);
      }
      if (!genome.connections.empty() && genome.connections.back().ends() >= gene.ends())
        link.refuse("is out of order");
      genome.connections.push_back(gene);
    });
    return genome;
  }

  void read_species(const Field& line) {
    std::vector<neat::Species>& all = run_.last.species;
    neat::Species species{
        integer_in(line["key"], all.empty() ? 1 : all.back().key + 1, run_.last.next.species),
        integer_in(line["created"], 0), integer_in(line["last_improved"], 0)};
    line["members"].each([&](const Field& member) {
      members_.push_back(species.members.emplace_back(integer_in(member, 0, genomes_)));
    });
    line["members"].expect(!species.members.empty(), "one genome or more");
    line["fitness_history"].each(
        [&](const Field& value) { species.fitness_history.push_back(number_in(value)); });
    species.adjusted_fitness = number_in(line["adjusted_fitness"]);
    all.push_back(std::move(species));
  }

  void read_summary(const Field& line) {
    neat::Summary summary{number_in(line["best"]),  number_in(line["median"]), number_in(line["mean"]),
                          number_in(line["stdev"]), number_in(line["nodes"]),  number_in(line["links"])};
    line["species"].each([&](const Field& entry) {
      summary.species.emplace_back(integer_in(entry.item(0), 1),
                                   integer_in(entry.item(1), 1, Index{1} << 31));
    });
    run_.history.push_back(std::move(summary));
  }

  const neat::Config& config_;
  neat::Run run_;
  std::vector<Index> members_;
  Index lines_ = 0, genomes_ = 0, species_ = 0, generations_ = 0;
};

}  // namespace

std::string checkpoint_text(const neat::Config& config, const neat::Run& run) {
  require(!run.history.empty(), "a run that has not started has no checkpoint");
  std::string text;
  const auto add = [&](const OrderedJson& line) { text.append(line.dump()).append("\n"); };
  const auto& [genomes, all_species, next] = run.last;
  add({{"format", checkpoint_name},
       {"version", checkpoint_version},
       {"num_inputs", config.num_inputs},
       {"num_outputs", config.num_outputs},
       {"feed_forward", config.feed_forward},
       {"seed", run.seed},
       {"next_genome", next.genome},
       {"next_species", next.species},
       {"next_node", next.node},
       {"next_innovation", next.innovation},
       {"genomes", genomes.size()},
       {"species", all_species.size()},
       {"generations", run.history.size()}});
  add(genome_json(config, run.best));
  for (const neat::Genome& genome : genomes) add(genome_json(config, genome));
  for (const neat::Species& species : all_species) {
    add({{"key", species.key},
         {"created", species.created},
         {"last_improved", species.last_improved},
         {"members", species.members},
         {"fitness_history", species.fitness_history},
         {"adjusted_fitness", species.adjusted_fitness}});
  }
  for (const neat::Summary& summary : run.history) {
    add({{"best", summary.best},
         {"median", summary.median},
         {"mean", summary.mean},
         {"stdev", summary.stdev},
         {"nodes", summary.nodes},
         {"links", summary.links},
         {"species", summary.species}});
  }
  return text;
}

neat::Run parse_checkpoint(std::string_view text, std::string_view source, const neat::Config& config) {
  require(!text.starts_with("\x1F\x8B"), source,
          " is compressed, as neat-python's checkpoints are; expected a ", checkpoint_name);
  CheckpointReader reader(config);
  detail::for_each_line(text, [&](std::string_view line, std::int64_t number) {
    if (trimmed(line).empty()) return;
    const Json document = parse_json(line, source, number);
    try {
      reader.read(detail::JsonField(document));
    } catch (const Error& error) {
      fail(error.kind(), source, ", line ", number, ": ", error.what());
    }
  });
  return reader.finish(source);
}

}  // namespace hotloop::io
