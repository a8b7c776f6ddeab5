#include <algorithm>
#include <cmath>

#include "command.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/neat/neat.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "neat_data.hpp"
#include "shared_writer.hpp"

namespace hotloop::app {
namespace {

struct NeatArguments {
  std::string networks;
  std::string loss;
  NeatFiles files;
};

neat::Population load_population(const std::string& path) {
  auto networks = io::read_networks(path);
  try {
    return neat::Population(std::move(networks));
  } catch (const Error& error) {
    fail(error.kind(), path, ": ", error.what());
  }
}

void report_losses(const Context& context, const neat::Population& population, const std::string& loss,
                   const std::vector<double>& losses, io::OutputFile& file) {
  std::optional<std::size_t> best;
  std::vector<std::string> names;
  const double sign = loss == "accuracy" ? -1 : 1;
  for (std::size_t i = 0; i < losses.size(); ++i) {
    names.push_back(population.networks()[i].name);
    if (!std::isnan(losses[i]) && (!best || sign * losses[i] < sign * losses[*best])) best = i;
  }
  io::OrderedJson json{{"loss", loss}, {"best", io::json_of(best)}, {"names", names}};
  const bool to_npy = io::has_extension(context.output, ".npy");
  if (to_npy) {
    io::write_npy(file, losses);
  } else if (context.json) {
    json["losses"] = losses;
    file.write(io::json_text(json) + "\n");
  } else {
    io::CsvWriter csv(file);
    csv.row("network", "name", loss);
    for (std::size_t i = 0; i < losses.size(); ++i) csv.row(i, names[i], losses[i]);
  }
  file.commit();
  if (to_npy) context.describe_output(json);
  if (best && !context.json)
    context.note(concat("best: ", neat::network_label(*best, names[*best]), ", ", loss, " ", losses[*best]));
}

bool starts_sequences(const io::Box& box) { return box.start[box.start.size() - 1] == 0; }

Executor executor_for(const Context& context, const neat::Population& population, const NeatData& data) {
  return context.executor(
      faster_for_networks(population.size(), data.shape().product(), population.recurrent()));
}

void score_networks(const Context& context, const neat::Population& population, NeatData& data,
                    const std::string& loss) {
  std::optional<io::OutputFile> file;
  if (mpi::is_root()) file.emplace(context.output);
  using neat::LossSum;
  const neat::Loss kind = loss_named(loss);
  const NeatShare share(population, io::Box::whole(data.shape()),
                        data.is_batch() ? LossSum::share_sequences : LossSum::share_rows);
  const Executor executor = executor_for(context, population, data);
  std::vector<double> sums;
  std::optional<LossSum> sum;
  const auto keep_sums = [&] {
    if (sum) std::ranges::copy(sum->partial_sums(), std::back_inserter(sums));
  };
  const Index steps = data.is_batch() ? LossSum::part_steps(population, data.shape()[0]) : LossSum::part_rows;
  data.for_each(data.cut(share.region, population.outputs(), LossSum::share_sequences, steps),
                [&](const io::Box& box, const NeatBlock& block) {
                  if (!sum || starts_sequences(box)) {
                    keep_sums();
                    sum.emplace(executor, share.population.value_or(population), neat::Options{.loss = kind},
                                box.start[0]);
                  }
                  sum->add(block.inputs, block.targets, block.weights);
                });
  keep_sums();
  if (share.by_networks && share.population) sums = LossSum::means(sums, share.networks.size());
  sums = mpi::gather<double>(sums);
  if (file)
    report_losses(context, population, loss,
                  share.by_networks ? sums : LossSum::means(sums, population.size()), *file);
}

/// Writes the networks' outputs in the form that the options choose.
class NeatOutputs {
 public:
  NeatOutputs(const Context& context, const neat::Population& population, NeatData& data)
      : context_(context),
        population_(population),
        data_(data),
        rows_(io::Box::whole(data.shape())),
        share_(population, rows_, 1),
        whole_(outputs_of({0, population.size()}, rows_)) {}

  void write_npy() {
    SharedWriter writer(context_.output, data_.dtype(), whole_.extents);
    data_.for_each(cut(share_.region), [&](const io::Box& rows, const NeatBlock& block) {
      const io::Box box = outputs_of(share_.networks, rows);
      writer.write(box, activate(rows, block, writer.buffer(box)));
    });
    writer.commit();
    context_.describe_output({{"shape", io::json_of(whole_.extents)}});
  }

  /// The ranks share each block of rows, so that the root never holds more than one.
  void write_csv() {
    require(!data_.is_batch(), "the outputs for a batch of sequences need -o FILE.npy or --json");
    std::optional<io::OutputFile> file;
    if (mpi::is_root()) file.emplace(context_.output);
    const Index outputs = population_.outputs();
    std::vector<std::string> names(population_.size() * outputs);
    for (Index i = 0; i < std::ssize(names); ++i) names[i] = concat("n", i / outputs, "_o", i % outputs);
    if (file) io::CsvWriter(*file).header(names);
    const std::vector<io::Box> rounds = cut(rows_);
    std::vector<io::Box> own = rounds;
    for (io::Box& rows : own) {
      if (!share_.by_networks) rows = NeatShare(population_, rows, 1).region;
    }
    auto round = rounds.begin();
    data_.for_each(own, [&](const io::Box& rows, const NeatBlock& block) {
      GatheredBlocks parts(data_.dtype());
      add_outputs(rows, block, parts);
      const Array all = parts.joined(outputs_of({0, population_.size()}, *round++));
      if (file) io::CsvWriter(*file).rows(all.move_axis(1, 0));
    });
    if (file) file->commit();
  }

  void write_json() {
    GatheredBlocks parts(data_.dtype());
    data_.for_each(cut(share_.region),
                   [&](const io::Box& rows, const NeatBlock& block) { add_outputs(rows, block, parts); });
    const Array all = parts.joined(whole_);
    if (mpi::is_root())
      context_.deliver(
          io::json_text({{"shape", io::json_of(whole_.extents)}, {"outputs", io::json_of(all)}}));
  }

 private:
  [[nodiscard]] io::Box outputs_of(mpi::Range networks, io::Box box) const {
    box.start.insert(0, networks.begin);
    box.extents.insert(0, networks.size());
    box.start.push_back(0);
    box.extents.push_back(population_.outputs());
    return box;
  }

  // Few sequences in a block make long runs in the file, but there must be enough to keep every thread busy.
  [[nodiscard]] std::vector<io::Box> cut(const io::Box& region) const {
    const Index sequences = 16 * std::max<Index>(256 / population_.size(), 1);
    return data_.cut(region, population_.size() * population_.outputs(), sequences, 1);
  }

  Array activate(const io::Box& rows, const NeatBlock& block, Array outputs) {
    if (!share_.population) return outputs;
    if (population_.recurrent() && starts_sequences(rows)) {
      options_.state =
          Array::zeros(data_.dtype(), {share_.population->nodes(), data_.is_batch() ? rows.extents[0] : 1});
    }
    neat::activate(executor_for(context_, population_, data_), *share_.population, block.inputs, outputs,
                   options_);
    return outputs;
  }

  void add_outputs(const io::Box& rows, const NeatBlock& block, GatheredBlocks& parts) {
    const io::Box box = outputs_of(share_.networks, rows);
    parts.add(box, activate(rows, block, Array::empty(data_.dtype(), box.extents)));
  }

  const Context& context_;
  const neat::Population& population_;
  NeatData& data_;
  io::Box rows_;
  NeatShare share_;
  io::Box whole_;
  neat::Options options_;
};

void run_neat(const NeatArguments& arguments, const Context& context) {
  const NeatFiles& files = arguments.files;
  require(files.has_targets() ||
              (arguments.loss.empty() && files.weights.empty() && files.weight_columns.empty()),
          "a loss needs --targets FILE or --target COLUMN");
  const neat::Population population = load_population(arguments.networks);
  NeatData data(files, population);
  data.note_missing_inputs(context);
  if (files.has_targets())
    return score_networks(context, population, data, arguments.loss.empty() ? "mse" : arguments.loss);
  NeatOutputs outputs(context, population, data);
  if (io::has_extension(context.output, ".npy")) return outputs.write_npy();
  context.json ? outputs.write_json() : outputs.write_csv();
}

Action define_neat(Command& command) {
  const auto arguments = std::make_shared<NeatArguments>();
  command.argument("NETWORKS", arguments->networks,
                   "neat-python's JSON export: one network, a list, or one a line");
  define_neat_files(command, arguments->files, arguments->loss);
  command.output("Write the losses, or without targets the outputs, to this .npy, .csv or .json file",
                 {".npy"});
  command.example("hotloop neat networks.jsonl inputs.csv --targets targets.csv");
  command.example("hotloop neat winner.json table.csv --inputs length,depth -o outputs.csv");
  return [arguments](const Context& context) { run_neat(*arguments, context); };
}

const Registration neat_registration("neat", "Run or score networks evolved with neat-python", define_neat);

}  // namespace
}  // namespace hotloop::app
