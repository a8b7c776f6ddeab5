#include "neat_data.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/core/text.hpp"
#include "values.hpp"

namespace hotloop::app {
namespace {

Index columns_in(const io::ArrayFile& file) { return file.rank() < 2 ? 1 : file.shape()[file.rank() - 1]; }

Array pick(const Array& block, const std::vector<Index>& columns) {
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

// Copies `rows` into `all` from row `first` on. The call for row 0 makes `all`, with room for `count` rows.
void put_rows(const Array& rows, Index first, Index count, Array& all) {
  if (!rows) return;
  Shape shape = rows.shape();
  shape[0] = count;
  if (first == 0) all = Array::empty(rows.dtype(), shape);
  all.slice(0, first, first + rows.extent(0)).assign(rows);
}

// The part of the work that falls to the busiest rank, which is the first.
double largest_share(Index count, Index grain) {
  return static_cast<double>(mpi::share_of(count, grain, 0).size()) /
         static_cast<double>(std::max<Index>(count, 1));
}

}  // namespace

void define_neat_files(Command& command, NeatFiles& files, std::string& loss) {
  command.argument("DATA", files.data,
                   "A table or .npy file of rows; for recurrent networks, one sequence or a .npy batch");
  command
      .option("--inputs", files.input_columns,
              "The input columns, by name or number from 1 (default: all others)")
      .split_at(',')
      .value_name("COLUMNS");
  const Option target =
      command.option("--target", files.target_columns, "Score against these columns of DATA")
          .split_at(',')
          .value_name("COLUMNS");
  command.option("--targets", files.targets, "Score against this file").value_name("FILE").excludes(target);
  const Option weight = command.option("--weight", files.weight_columns, "Weigh rows by this column of DATA")
                            .value_name("COLUMN");
  command.option("--weights", files.weights, "Weigh rows by this file").value_name("FILE").excludes(weight);
  command.option("--loss", loss, "The score (default: mse)")
      .choices({neat::loss_names.begin(), neat::loss_names.end()});
  command.option("--precision", files.precision, "Compute in this (default: that of DATA)")
      .choices({"float32", "float64"});
  command.table_options(files.table);
}

neat::Loss loss_named(const std::string& name) {
  return static_cast<neat::Loss>(std::ranges::find(neat::loss_names, name) - neat::loss_names.begin());
}

NeatData::NeatData(NeatFiles files, const neat::Population& population) {
  files.table.is_paired = !files.targets.empty() || !files.weights.empty();
  open_data(files, population.inputs());
  const io::ArrayFile& data = files_.front();
  require(data.rank() >= 1 && data.rank() <= (population.recurrent() ? 3 : 2), data.name(), " has the shape ",
          data.shape(), "; expected rows of inputs");
  shape_ = data.shape();
  if (data.rank() > 1) shape_.erase(data.rank() - 1);
  if (files.precision.empty() ? data.dtype() == DType::float32 : files.precision == "float32")
    dtype_ = DType::float32;
  const Index columns = inputs_.empty() ? columns_in(data) : std::ssize(inputs_);
  require(columns == population.inputs(), data.name(), " gives ", columns, " columns of inputs, but ",
          neat::network_label(0, population.networks().front().name), " has ", population.inputs(),
          " input_keys; choose columns with --inputs and --target");
  target_file_ = open_beside(files.targets, files.table);
  weight_file_ = open_beside(files.weights, files.table);
  for (io::ArrayFile& file : files_) file.expect_one_pass();
}

std::vector<std::string> NeatData::input_names() const {
  const std::vector<std::string>& all = files_.front().column_names();
  if (inputs_.empty() || all.empty()) return all;
  std::vector<std::string> names(inputs_.size());
  std::ranges::transform(inputs_, names.begin(), [&](Index column) { return all.at(column); });
  return names;
}

void NeatData::note_missing_inputs(const Context& context) {
  if (!files_.front().is_loaded()) return;
  const Array all = files_.front().read();
  if (const Index missing = count_missing(inputs_.empty() ? all : pick(all, inputs_)); missing > 0) {
    context.note(concat(
        files_.front().name(), ": ", missing,
        " inputs are missing and count as NaN, which tanh and sigmoid turn into 1, as in neat-python"));
  }
}

std::vector<io::Box> NeatData::cut(const io::Box& region, Index results, Index sequences, Index steps) const {
  if (region.size() == 0) return {};
  const Index rows = io::block_bytes / size_of(dtype_) / (columns_in(files_.front()) + results);
  const auto multiple_within = [](Index room, Index grain) {
    return std::max<Index>(room / grain, 1) * grain;
  };
  if (!is_batch()) return io::cut_into_boxes(region, multiple_within(rows, steps), io::Order::c);
  std::vector<io::Box> boxes;
  const Index length = region.extents[1];
  for (const io::Box& group :
       io::cut_into_boxes(region, multiple_within(rows / length, sequences) * length, io::Order::c, {1})) {
    // To read some steps of several sequences, a pipe would have to be held whole.
    const bool whole = group.extents[0] > 1 && std::ranges::any_of(files_, &io::ArrayFile::is_pipe);
    const Index size = group.extents[0] * (whole ? length : multiple_within(rows / group.extents[0], steps));
    std::ranges::copy(io::cut_into_boxes(group, size, io::Order::c, {0}), std::back_inserter(boxes));
  }
  return boxes;
}

void NeatData::for_each(std::span<const io::Box> boxes,
                        const std::function<void(const io::Box&, const NeatBlock&)>& use) {
  const auto with_columns = [](const io::ArrayFile& file, io::Box box) {
    for (int axis = box.extents.size(); axis < file.rank(); ++axis) {
      box.start.push_back(0);
      box.extents.push_back(file.shape()[axis]);
    }
    return box;
  };
  // A box is read in pieces where the file has so many other columns that it would take too much memory.
  const Index most_rows = 5 * io::block_bytes / size_of(dtype_) / std::max<Index>(columns_in(files_[0]), 1);
  std::vector<io::Box> pieces;
  for (const io::Box& box : boxes) {
    std::ranges::copy(io::cut_into_boxes(box, most_rows, io::Order::c, is_batch() ? Shape{1} : Shape()),
                      std::back_inserter(pieces));
  }
  auto box = boxes.begin();
  NeatBlock gathered;
  io::for_each_block(files_, pieces, with_columns, [&](const io::Box& piece, std::span<const Array> blocks) {
    const NeatBlock block = block_of(blocks);
    if (piece.size() == box->size()) return use(*box++, block);
    const Index first = piece.start[0] - box->start[0];
    for (const auto role : {&NeatBlock::inputs, &NeatBlock::targets, &NeatBlock::weights})
      put_rows(block.*role, first, box->extents[0], gathered.*role);
    if (first + piece.extents[0] == box->extents[0]) use(*box++, std::exchange(gathered, {}));
  });
}

NeatBlock NeatData::block_of(std::span<const Array> blocks) const {
  return {.inputs = (inputs_.empty() ? blocks[0] : pick(blocks[0], inputs_)).as(dtype_),
          .targets = target_file_ > 0 ? blocks[target_file_] : pick(blocks[0], targets_),
          .weights = weight_file_ > 0 ? blocks[weight_file_] : pick(blocks[0], weights_)};
}

Index NeatData::column_named(const std::string& name) const {
  const io::ArrayFile& data = files_.front();
  const auto& names = data.column_names();
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, io::name_key(name), io::name_key);
  if (found != names.end()) return found - names.begin();
  Index number = 0;
  const bool numeric =
      std::from_chars(name.data(), name.data() + name.size(), number).ptr == name.data() + name.size();
  require(numeric && number >= 1 && number <= columns_in(data), data.name(), " has no column ",
          io::quoted_text(name), "; it has ",
          names.empty() ? concat("the columns 1 to ", columns_in(data)) : comma_separated(names));
  return number - 1;
}

void NeatData::open_data(const NeatFiles& files, Index inputs) {
  const std::array roles{std::pair(&files.input_columns, &inputs_),
                         std::pair(&files.target_columns, &targets_),
                         std::pair(&files.weight_columns, &weights_)};
  // With its inputs named, a table is read for the named columns alone, and so may hold text in others.
  const bool named_only = !files.input_columns.empty();
  io::ArrayOptions options{.whole_npy = true, .table = files.table};
  options.table.least_columns = inputs + files.target_columns.size() + files.weight_columns.size();
  for (const auto& [names, positions] : roles) {
    for (const std::string& name : named_only ? *names : std::vector<std::string>()) {
      positions->push_back(std::ssize(options.columns));
      options.columns.push_back(name);
    }
  }
  if (files_.emplace_back(files.data, options).is_loaded() && named_only) return;
  for (const auto& [names, positions] : roles) {
    positions->clear();
    for (const std::string& name : *names) positions->push_back(column_named(name));
  }
  if (!inputs_.empty() || targets_.size() + weights_.size() == 0) return;
  for (Index column = 0; column < columns_in(files_.front()); ++column) {
    if (std::ranges::count(targets_, column) + std::ranges::count(weights_, column) == 0)
      inputs_.push_back(column);
  }
  require(!inputs_.empty(), files_.front().name(), " has no column left for the inputs");
}

std::size_t NeatData::open_beside(const std::string& path, const io::TableOptions& table) {
  if (path.empty()) return 0;
  const io::ArrayFile& file = files_.emplace_back(path, io::ArrayOptions{.table = table});
  require(file.rank() >= shape_.size() && std::equal(shape_.begin(), shape_.end(), file.shape().begin()),
          file.name(), " has the shape ", file.shape(), ", but ", files_.front().name(), " has ", shape_[0],
          is_batch() ? concat(" sequences of ", shape_[1], " steps") : " rows");
  return files_.size() - 1;
}

NeatShare::NeatShare(const neat::Population& all, const io::Box& whole, Index grain)
    : by_networks(all.recurrent() && (whole.extents.size() == 1 ||
                                      largest_share(all.size(), 1) < largest_share(whole.extents[0], grain))),
      networks(by_networks ? mpi::share_of(all.size()) : mpi::Range{0, all.size()}),
      region(whole) {
  if (networks.size() == all.size()) {
    population = all;
  } else if (networks.size() > 0) {
    const auto first = all.networks().begin();
    population.emplace(std::vector(first + networks.begin, first + networks.end));
  }
  const mpi::Range own =
      by_networks ? mpi::Range{0, population ? whole.extents[0] : 0} : mpi::share_of(whole.extents[0], grain);
  region = whole.with_range(0, whole.start[0] + own.begin, whole.start[0] + own.end);
}

}  // namespace hotloop::app
