#include <algorithm>
#include <charconv>
#include <cmath>

#include "command.hpp"
#include "hotloop/io/blocks.hpp"
#include "hotloop/io/csv_writer.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/neat/neat.hpp"

namespace hotloop::app {
namespace {

struct NeatArguments {
  std::string networks;
  std::string data;
  std::vector<std::string> input_columns;
  std::vector<std::string> target_columns;
  std::vector<std::string> weight_columns;
  std::string targets;
  std::string weights;
  std::string loss;
  std::string precision;
  io::TableOptions table;
};

struct NeatBlock {
  Array inputs{};
  Array targets{};
  Array weights{};
};

/// The inputs, targets and weights, from columns of one file or from files of their own, a block at a time.
class NeatData {
 public:
  NeatData(const NeatArguments& arguments, const neat::Population& population)
      : precision_(arguments.precision) {
    open_data(arguments, population.inputs());
    const io::ArrayFile& data = files_.front();
    require(data.rank() >= 1 && data.rank() <= 3, data.name(), " has the shape ", data.shape(),
            "; expected rows of inputs");
    axis_ = data.rank() == 3 ? 1 : 0;
    const Index columns = inputs_.empty() ? width(data) : std::ssize(inputs_);
    require(columns == population.inputs(), data.name(), " gives ", columns, " columns of inputs, but ",
            neat::network_label(0, population.networks().front().name), " has ", population.inputs(),
            " input_keys; choose columns with --inputs and --target");
    target_file_ = open_beside(arguments.targets, arguments.table);
    weight_file_ = open_beside(arguments.weights, arguments.table);
  }

  [[nodiscard]] int axis() const { return axis_; }
  [[nodiscard]] Index rows() const { return files_.front().shape()[axis_]; }
  [[nodiscard]] Index sequences() const { return axis_ == 1 ? files_.front().shape()[0] : 1; }
  [[nodiscard]] DType dtype() const {
    const bool single =
        precision_.empty() ? files_.front().dtype() == DType::float32 : precision_ == "float32";
    return single ? DType::float32 : DType::float64;
  }

  /// How many inputs of a table are NaN, as its empty cells are.
  [[nodiscard]] Index missing_inputs() {
    if (!files_.front().is_loaded()) return 0;
    const Array all = files_.front().read();
    const Array inputs = (inputs_.empty() ? all : pick(all, inputs_)).as(DType::float64).contiguous();
    return std::ranges::count_if(inputs.span<const double>(), [](double value) { return std::isnan(value); });
  }

  /// Rows that take about one block of memory, with `results` more numbers for each.
  [[nodiscard]] Index block_rows(Index results) const {
    const Index numbers = std::max<Index>(sequences(), 1) * (width(files_.front()) + results);
    return std::max<Index>(io::block_bytes / size_of(dtype()) / numbers, 1);
  }

  /// Calls `use` on each range of rows while the next is being read.
  void for_each(const std::vector<mpi::Range>& ranges,
                const std::function<void(mpi::Range, const NeatBlock&)>& use) {
    std::array<std::array<Array, 3>, 2> storage;
    std::array<std::array<Array, 3>, 2> blocks;
    const auto box = [&](std::size_t f, Index i) {
      return io::Box::whole(files_[f].shape()).with_range(axis_, ranges[i].begin, ranges[i].end);
    };
    const auto load = [&](Index i) {
      for (std::size_t f = 0; f < files_.size(); ++f)
        blocks[i % 2][f] = files_[f].prepare(box(f, i), storage[i % 2][f]);
    };
    io::read_ahead(std::ssize(ranges), load, [&](Index i) {
      auto& block = blocks[i % 2];
      for (std::size_t f = 0; f < files_.size(); ++f) block[f] = files_[f].finish(box(f, i), block[f]);
      use(ranges[i], {.inputs = (inputs_.empty() ? block[0] : pick(block[0], inputs_)).as(dtype()),
                      .targets = target_file_ > 0 ? block[target_file_] : pick(block[0], targets_),
                      .weights = weight_file_ > 0 ? block[weight_file_] : pick(block[0], weights_)});
    });
  }

 private:
  static Index width(const io::ArrayFile& file) {
    return file.rank() < 2 ? 1 : file.shape()[file.rank() - 1];
  }

  static Array pick(const Array& block, const std::vector<Index>& columns) {
    if (columns.empty()) return {};
    if (block.rank() == 1) return pick(block.with_new_axis(1), columns);
    const int last = block.rank() - 1;
    if (std::ranges::adjacent_find(columns, [](Index a, Index b) { return b != a + 1; }) == columns.end()) {
      return block.slice(last, columns.front(), columns.back() + 1);
    }
    Shape shape = block.shape();
    shape[last] = std::ssize(columns);
    const Array picked = Array::empty(block.dtype(), shape);
    for (Index i = 0; i < shape[last]; ++i) picked.at(last, i).assign(block.at(last, columns[i]));
    return picked;
  }

  [[nodiscard]] Index column_named(const std::string& name) const {
    const io::ArrayFile& data = files_.front();
    const auto& names = data.column_names();
    auto found = std::ranges::find(names, name);
    if (found == names.end()) found = std::ranges::find(names, io::name_key(name), io::name_key);
    if (found != names.end()) return found - names.begin();
    Index number = 0;
    const bool numeric =
        std::from_chars(name.data(), name.data() + name.size(), number).ptr == name.data() + name.size();
    require(numeric && number >= 1 && number <= width(data), data.name(), " has no column ",
            io::quoted_text(name), "; it has ",
            names.empty() ? concat("the columns 1 to ", width(data))
                          : neat::listed(std::vector<std::string_view>(names.begin(), names.end())));
    return number - 1;
  }

  void open_data(const NeatArguments& arguments, Index inputs) {
    const std::array roles{std::pair(&arguments.input_columns, &inputs_),
                           std::pair(&arguments.target_columns, &targets_),
                           std::pair(&arguments.weight_columns, &weights_)};
    // With its inputs named, a table is read for the named columns alone, and so may hold text in others.
    const bool named_only = !arguments.input_columns.empty() && !io::has_extension(arguments.data, ".npy");
    io::ArrayOptions options{.table = arguments.table};
    options.table.least_columns = inputs + arguments.target_columns.size() + arguments.weight_columns.size();
    for (const auto& [names, positions] : roles) {
      for (const std::string& name : named_only ? *names : std::vector<std::string>()) {
        positions->push_back(std::ssize(options.columns));
        options.columns.push_back(name);
      }
    }
    files_.emplace_back(arguments.data, options);
    if (named_only) return;
    for (const auto& [names, positions] : roles) {
      for (const std::string& name : *names) positions->push_back(column_named(name));
    }
    if (!inputs_.empty() || targets_.size() + weights_.size() == 0) return;
    for (Index column = 0; column < width(files_.front()); ++column) {
      if (std::ranges::count(targets_, column) + std::ranges::count(weights_, column) == 0)
        inputs_.push_back(column);
    }
    require(!inputs_.empty(), files_.front().name(), " has no column left for the inputs");
  }

  std::size_t open_beside(const std::string& path, const io::TableOptions& table) {
    if (path.empty()) return 0;
    const io::ArrayFile& file = files_.emplace_back(path, io::ArrayOptions{.table = table});
    require(file.rank() > axis_ && file.shape()[axis_] == rows(), file.name(), " has the shape ",
            file.shape(), ", but ", files_.front().name(), " has ", rows(), " rows");
    return files_.size() - 1;
  }

  std::vector<io::ArrayFile> files_;
  std::vector<Index> inputs_;
  std::vector<Index> targets_;
  std::vector<Index> weights_;
  std::size_t target_file_ = 0;
  std::size_t weight_file_ = 0;
  std::string precision_;
  int axis_ = 0;
};

std::vector<mpi::Range> neat_blocks(mpi::Range rows, Index length) {
  std::vector<mpi::Range> blocks;
  for (Index begin = rows.begin; begin < rows.end; begin += length)
    blocks.push_back({begin, std::min(begin + length, rows.end)});
  return blocks;
}

/// Each step of a recurrent network needs the one before, so its rows all fall to the first rank.
mpi::Range neat_share(const neat::Population& population, Index rows, Index grain) {
  return population.recurrent() ? mpi::Range{0, mpi::is_root() ? rows : 0} : mpi::share_of(rows, grain);
}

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
  if (context.json) {
    file.write(
        io::JsonValue::object({{"loss", loss}, {"best", best}, {"names", names}, {"losses", losses}}).text() +
        "\n");
  } else if (io::has_extension(context.output, ".npy")) {
    io::write_npy(file, losses);
  } else {
    io::CsvWriter csv(file);
    csv.row("network", "name", loss);
    for (std::size_t i = 0; i < losses.size(); ++i) csv.row(i, names[i], losses[i]);
  }
  file.commit();
  if (best && !context.json)
    context.note(concat("best: ", neat::network_label(*best, names[*best]), ", ", loss, " ", losses[*best]));
}

void score_networks(const Context& context, const neat::Population& population, NeatData& data,
                    const std::string& loss) {
  std::optional<io::OutputFile> file;
  if (mpi::is_root()) file.emplace(context.output);
  using neat::LossSum;
  const auto kind =
      static_cast<neat::Loss>(std::ranges::find(neat::loss_names, loss) - neat::loss_names.begin());
  const mpi::Range share = neat_share(population, data.rows(), LossSum::share_rows);
  LossSum sum(context.executor(), population, {.loss = kind}, share.size() > 0 ? share.begin : 0);
  const Index parts = std::max<Index>(data.block_rows(population.outputs()) / LossSum::part_rows, 1);
  data.for_each(neat_blocks(share, parts * LossSum::part_rows),
                [&](mpi::Range /*rows*/, const NeatBlock& block) {
                  sum.add(block.inputs, block.targets, block.weights);
                });
  const std::vector<double> sums = mpi::gather(sum.partial_sums());
  if (file) report_losses(context, population, loss, LossSum::means(sums, population.size()), *file);
}

/// Writes the networks' outputs in the form that the options choose.
class NeatOutputs {
 public:
  NeatOutputs(const Context& context, const neat::Population& population, NeatData& data)
      : context_(context),
        population_(population),
        data_(data),
        shape_{population.size(), data.rows(), population.outputs()},
        length_(data.block_rows(population.size() * population.outputs())) {
    if (data.axis() == 1) shape_.insert(1, data.sequences());
    if (population.recurrent())
      options_.state = Array::zeros(data.dtype(), {population.nodes(), data.sequences()});
  }

  /// All ranks write their own rows into one file.
  void write_npy() {
    std::unique_ptr<io::BlockWriter> writer;
    const auto open = [&](const io::BlockWriterOptions& options) {
      writer = std::make_unique<io::BlockWriter>(context_.output, data_.dtype(), shape_, options);
    };
    if (mpi::is_root()) open({});
    const std::string shared = writer && mpi::size() > 1 ? writer->share() : "";
    const std::vector<char> path = mpi::all_gather(std::span<const char>(shared));
    if (!writer) open({.shared_path = {path.begin(), path.end()}});
    data_.for_each(neat_blocks(neat_share(population_, data_.rows(), 1), length_),
                   [&](mpi::Range rows, const NeatBlock& block) {
                     const auto box =
                         io::Box::whole(shape_).with_range(1 + data_.axis(), rows.begin, rows.end);
                     const Array outputs = writer->buffer(box);
                     neat::activate(context_.executor(), population_, block.inputs, outputs, options_);
                     writer->write(box, outputs);
                   });
    if (!mpi::is_root()) writer->commit();
    mpi::barrier();
    if (mpi::is_root()) writer->commit();
  }

  void write_csv() {
    require(data_.axis() == 0, "the outputs for a batch of sequences need -o FILE.npy or --json");
    std::optional<io::OutputFile> file;
    if (mpi::is_root()) file.emplace(context_.output);
    std::vector<std::string> names(shape_[0] * shape_[2]);
    for (Index i = 0; i < std::ssize(names); ++i) names[i] = concat("n", i / shape_[2], "_o", i % shape_[2]);
    if (file) io::CsvWriter(*file).header(names);
    in_order([&](mpi::Range /*rows*/, const Array& outputs) { io::CsvWriter(*file).rows(outputs); });
    if (file) file->commit();
  }

  void write_json() {
    const Array all = mpi::is_root() ? Array::empty(data_.dtype(), shape_) : Array();
    in_order([&](mpi::Range rows, const Array& outputs) {
      all.move_axis(1 + data_.axis(), 0).slice(0, rows.begin, rows.end).assign(outputs);
    });
    if (mpi::is_root()) context_.deliver(io::JsonValue::object({{"shape", shape_}, {"outputs", all}}), "");
  }

 private:
  /// Ranks take blocks in turn, and the first gets each round's outputs, with the rows as the first axis.
  void in_order(const std::function<void(mpi::Range, const Array&)>& use) {
    const Index workers = population_.recurrent() ? 1 : mpi::size();
    const auto rounds = neat_blocks({0, data_.rows()}, workers * length_);
    std::vector<mpi::Range> mine;
    for (const mpi::Range round : rounds) {
      const Index begin = std::min(round.begin + mpi::rank() * length_, round.end);
      mine.push_back({begin, std::min(begin + length_, round.end)});
    }
    const auto rows_first = [&](Index rows) {
      Shape shape = shape_;
      shape.erase(1 + data_.axis());
      shape.insert(0, rows);
      return shape;
    };
    auto round = rounds.begin();
    data_.for_each(mine, [&](mpi::Range rows, const NeatBlock& block) {
      const Array outputs = Array::empty(data_.dtype(), rows_first(rows.size()));
      neat::activate(context_.executor(), population_, block.inputs, outputs.move_axis(0, 1 + data_.axis()),
                     options_);
      mpi::Bytes all = mpi::gather(std::span(static_cast<const std::byte*>(outputs.raw()), outputs.bytes()));
      const Shape shape = rows_first(round->size());
      if (mpi::is_root()) use(*round, Array(all.data(), data_.dtype(), shape, contiguous_strides(shape)));
      ++round;
    });
  }

  const Context& context_;
  const neat::Population& population_;
  NeatData& data_;
  Shape shape_;
  Index length_;
  neat::Options options_;
};

void run_neat(const NeatArguments& arguments, const Context& context) {
  const bool has_targets = !arguments.targets.empty() || !arguments.target_columns.empty();
  require(has_targets ||
              (arguments.loss.empty() && arguments.weights.empty() && arguments.weight_columns.empty()),
          "a loss needs --targets FILE or --target COLUMN");
  const bool to_npy = io::has_extension(context.output, ".npy");
  require(!to_npy || !context.json, "--json does not write ", context.output, "; leave one of them out");
  const neat::Population population = load_population(arguments.networks);
  NeatData data(arguments, population);
  if (const Index missing = data.missing_inputs(); missing > 0) {
    context.note(concat(
        arguments.data, ": ", missing,
        " inputs are missing and count as NaN, which tanh and sigmoid turn into 1, as in neat-python"));
  }
  if (has_targets)
    return score_networks(context, population, data, arguments.loss.empty() ? "mse" : arguments.loss);
  NeatOutputs outputs(context, population, data);
  if (context.json) return outputs.write_json();
  to_npy ? outputs.write_npy() : outputs.write_csv();
}

Action define_neat(Command& command) {
  const auto arguments = std::make_shared<NeatArguments>();
  command.argument("NETWORKS", arguments->networks,
                   "neat-python's JSON export: one network, a list, or one a line");
  command.argument("DATA", arguments->data,
                   "A table or .npy file of rows; for recurrent networks, one sequence or a .npy batch");
  command
      .option("--inputs", arguments->input_columns,
              "The input columns, by name or number from 1 (default: all others)")
      .split_at(',')
      .value_name("COLUMNS");
  const Option target =
      command.option("--target", arguments->target_columns, "Score against these columns of DATA")
          .split_at(',')
          .value_name("COLUMNS");
  command.option("--targets", arguments->targets, "Score against this file")
      .value_name("FILE")
      .excludes(target);
  const Option weight =
      command.option("--weight", arguments->weight_columns, "Weigh rows by this column of DATA")
          .value_name("COLUMN");
  command.option("--weights", arguments->weights, "Weigh rows by this file")
      .value_name("FILE")
      .excludes(weight);
  command.option("--loss", arguments->loss, "The score (default: mse)")
      .choices({neat::loss_names.begin(), neat::loss_names.end()});
  command.option("--precision", arguments->precision, "Compute in this (default: that of DATA)")
      .choices({"float32", "float64"});
  command.table_options(arguments->table);
  command.output_help("A loss for each network, or without targets their outputs: CSV, or .npy by the name");
  command.example("hotloop neat networks.jsonl inputs.csv --targets targets.csv");
  command.example("hotloop neat winner.json table.csv --inputs length,depth -o outputs.csv");
  return [arguments](const Context& context) { run_neat(*arguments, context); };
}

const Registration neat_registration("neat", "Run or score networks evolved with neat-python", define_neat);

}  // namespace
}  // namespace hotloop::app
