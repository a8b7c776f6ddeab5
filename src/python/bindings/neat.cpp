#include "hotloop/neat/neat.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "hotloop/formula/compiler.hpp"
#include "hotloop/io/networks.hpp"
#include "hotloop/neat/control.hpp"
#include "hotloop/neat/detail/program.hpp"

namespace hotloop::python {
namespace {

using neat::Network;
using neat::Population;
using Keys = std::vector<std::int64_t>;

// Networks as plain Python values: for built networks, which Python takes apart, and for pickles.
using NodeTuple = std::tuple<std::int64_t, double, double, std::uint16_t, std::uint8_t>;
using LinkTuple = std::tuple<std::int64_t, std::int64_t, double, bool>;
using NetworkTuple =
    std::tuple<std::string, bool, std::uint8_t, Keys, Keys, std::vector<NodeTuple>, std::vector<LinkTuple>>;

Population population_from_tuples(const std::vector<NetworkTuple>& tuples) {
  std::vector<Network> networks;
  for (const auto& [name, recurrent, pruning, inputs, outputs, nodes, links] : tuples) {
    Network& network =
        networks.emplace_back(Network{name, recurrent, neat::Pruning{pruning}, inputs, outputs});
    for (const auto& [key, bias, response, activation, aggregation] : nodes) {
      network.nodes.push_back(
          {key, bias, response, neat::Activation{activation}, neat::Aggregation{aggregation}});
    }
    for (const auto& [from, to, weight, enabled] : links)
      network.connections.push_back({from, to, weight, enabled});
  }
  return Population(std::move(networks));
}

NetworkTuple network_as_tuple(const Population& population, std::size_t position) {
  const Network& network = population.networks().at(position);
  std::vector<NodeTuple> nodes;
  nodes.reserve(network.nodes.size());
  for (const neat::Node& node : network.nodes) {
    nodes.emplace_back(node.key, node.bias, node.response, static_cast<std::uint16_t>(node.activation),
                       static_cast<std::uint8_t>(node.aggregation));
  }
  std::vector<LinkTuple> links;
  links.reserve(network.connections.size());
  for (const neat::Connection& link : network.connections)
    links.emplace_back(link.from, link.to, link.weight, link.enabled);
  return {network.name,
          network.recurrent,
          static_cast<std::uint8_t>(network.pruning),
          network.input_keys,
          network.output_keys,
          nodes,
          links};
}

// Reads neat-python's gene objects directly: a loop in Python would take longer than the evaluation.
class GenomeReader {
 public:
  // Each table maps a gene's function name to its number, or to the reason why it is refused.
  GenomeReader(nb::object activations, nb::object aggregations)
      : activations_(std::move(activations)), aggregations_(std::move(aggregations)) {}

  void read(nb::handle genome, std::size_t position, Network& network) const {
    const char* field = "nodes";
    nb::handle key = nb::none();
    const auto refuse = [&](ErrorKind kind, const char* problem) {
      fail(kind, neat::network_label(position, network.name), ": ", field, "[", nb::repr(key).c_str(),
           "]: ", problem);
    };
    const auto number_of = [&](const nb::object& table, const nb::object& name) {
      const nb::object found = table[name];
      if (nb::isinstance<nb::str>(found)) refuse(ErrorKind::invalid_argument, nb::str(found).c_str());
      return nb::cast<int>(found);
    };
    try {
      const auto nodes = nb::cast<nb::dict>(genome.attr("nodes"));
      for (const auto [node_key, gene] : nodes) {
        key = node_key;
        network.nodes.push_back(
            {nb::cast<std::int64_t>(key), nb::cast<double>(nb::getattr(gene, bias_)),
             nb::cast<double>(nb::getattr(gene, response_)),
             static_cast<neat::Activation>(number_of(activations_, nb::getattr(gene, activation_))),
             static_cast<neat::Aggregation>(number_of(aggregations_, nb::getattr(gene, aggregation_)))});
      }
      field = "connections";
      const auto connections = nb::cast<nb::dict>(genome.attr("connections"));
      network.connections.reserve(connections.size());
      for (const auto [link_key, gene] : connections) {
        key = link_key;
        const auto [from, to] = nb::cast<std::pair<std::int64_t, std::int64_t>>(key);
        network.connections.push_back({from, to, nb::cast<double>(nb::getattr(gene, weight_)),
                                       static_cast<bool>(nb::bool_(nb::getattr(gene, enabled_)))});
      }
    } catch (const nb::cast_error&) {
      refuse(ErrorKind::wrong_type, "expected integer keys, and numbers for bias, response and weight");
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_AttributeError)) throw;
      refuse(ErrorKind::wrong_type, nb::str(error.value()).c_str());
    }
  }

 private:
  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

  nb::object activations_;
  nb::object aggregations_;
  nb::object bias_ = interned("bias");
  nb::object response_ = interned("response");
  nb::object activation_ = interned("activation");
  nb::object aggregation_ = interned("aggregation");
  nb::object weight_ = interned("weight");
  nb::object enabled_ = interned("enabled");
};

Population population_from_genomes(const nb::list& genomes, const std::vector<std::string>& names,
                                   bool recurrent, std::uint8_t pruning, const Keys& inputs,
                                   const Keys& outputs, const nb::object& activations,
                                   const nb::object& aggregations) {
  const GenomeReader reader(activations, aggregations);
  std::vector<Network> networks;
  for (std::size_t i = 0; i < names.size(); ++i) {
    reader.read(genomes[i], i,
                networks.emplace_back(Network{names[i], recurrent, neat::Pruning{pruning}, inputs, outputs}));
  }
  return Population(std::move(networks));
}

// The source comes from hotloop/neat/_custom.py.
neat::CustomKernel compile_neat_kernel(const std::string& source) {
  neat::CustomKernel kernel;
  reinterpret_cast<void (*)(neat::CustomKernel*)>(formula::compile_symbol(source, "hotloop_neat_kernel"))(
      &kernel);
  return kernel;
}

// The symbol plays the episodes of a job. Its source comes from hotloop/neat/_custom.py too.
neat::Environment compile_environment(const std::string& source, bool on_gpu, Index state_size,
                                      Index observations, Index actions, int custom_activations) {
  void* const launch = formula::compile_symbol(source, "hotloop_neat_episodes",
                                               on_gpu ? formula::Uses::kokkos : formula::Uses::host_only);
  return {state_size, observations, actions, custom_activations,
          reinterpret_cast<void (*)(const Executor&, const neat::detail::EpisodeJob&)>(launch)};
}

// A list or tuple of Python's own numbers.
bool read_row(nb::handle source, std::vector<double>& row) {
  if (!PyList_CheckExact(source.ptr()) && !PyTuple_CheckExact(source.ptr())) return false;
  row.resize(PySequence_Fast_GET_SIZE(source.ptr()));
  for (std::size_t i = 0; i < row.size(); ++i) {
    PyObject* const number = PySequence_Fast_GET_ITEM(source.ptr(), i);
    if (!(PyFloat_Check(number) || PyLong_Check(number)) || !nb::try_cast(nb::handle(number), row[i]))
      return false;
  }
  return true;
}

// A step on the CPU without `Call`, which would take longer than a small network does. It gives None unless
// the observations are plain and nothing is left to prepare. With `is_one_row`, they must not be a table.
nb::object step_if_plain(const Population& population, nb::handle source, bool is_one_row, nb::handle state) {
  std::vector<double> row;
  Array observations;
  if (read_row(source, row)) {
    observations = row;
  } else if (!borrow_plain(source, observations) || (is_one_row && population.inputs() == 1)) {
    return nb::none();
  }
  if (population.program().custom_activations > 0 ||
      (is_one_row && observations.shape() != Shape{population.inputs()}))
    return nb::none();
  const DType precision = observations.dtype() == DType::float32 ? DType::float32 : DType::float64;
  const Index rows = observations.rank() == 3 ? observations.extent(1) : 1;
  neat::Options options;
  if (population.recurrent() && !(borrow_output(state, options.state) && options.state.dtype() == precision &&
                                  options.state.extent(1) == rows))
    return nb::none();
  const Array actions = Array::empty(precision, neat::action_shape(population, observations));
  on_host(static_cast<double>(rows) * cost_of(population.program()) < 20'000, [&](const Executor& executor) {
    neat::step(executor, population, observations, actions, options);
  });
  return to_python(actions);
}

std::vector<Index> node_counts(const Population& population) {
  std::vector<Index> counts(population.size());
  for (const neat::detail::Routine& routine : population.program().routines)
    counts[routine.network] = routine.nodes;
  return counts;
}

template <std::size_t N>
std::vector<std::string_view> as_list(const std::array<std::string_view, N>& names) {
  return {names.begin(), names.end()};
}

void bind_population(nb::module_& module) {
  nb::class_<Population>(module, "Population")
      .def_prop_ro("size", &Population::size)
      .def_prop_ro("inputs", &Population::inputs)
      .def_prop_ro("outputs", &Population::outputs)
      .def_prop_ro("recurrent", &Population::recurrent)
      .def_prop_ro("nodes", &Population::nodes)
      .def_prop_ro("links", &Population::links)
      .def("name",
           [](const Population& population, std::size_t i) { return population.networks().at(i).name; })
      .def("as_tuple", network_as_tuple)
      .def("node_counts", node_counts)
      .def("output_shape", neat::output_shape)
      .def("action_shape", neat::action_shape)
      .def("step_if_plain", step_if_plain, "observations"_a.none(), "is_one_row"_a, "state"_a.none());
  module.def("from_tuples", population_from_tuples);
  module.def("from_genomes", population_from_genomes);
  module.def("read", [](const nb::bytes& path, const std::vector<std::string>& custom) {
    return Population(io::read_networks({path.c_str(), path.size()}, custom));
  });
  module.def("parse", [](std::string_view text, const std::vector<std::string>& custom) {
    return Population(io::parse_networks(text, "the export", custom));
  });
}

const Bindings neat_bindings("neat", [](nb::module_& module) {
  module.attr("activation_names") = as_list(neat::activation_names);
  module.attr("aggregation_names") = as_list(neat::aggregation_names);
  module.attr("loss_names") = as_list(neat::loss_names);
  bind_population(module);

  nb::class_<neat::CustomKernel>(module, "CustomKernel").def(nb::init<>());
  nb::class_<neat::Options>(module, "Options")
      .def("__init__", [](neat::Options* self, std::uint8_t loss, const Array& weights, const Array& state,
                          const neat::CustomKernel& custom) {
        new (self) neat::Options{neat::Loss{loss}, weights, state, custom};
      });
  nb::class_<neat::Dataset>(module, "Dataset")
      .def(nb::init<const Executor&, const Population&, const Array&, const Array&, const neat::Options&>(),
           Work());
  module.def("compile_kernel", compile_neat_kernel, Work());
  const nb::class_<neat::Environment> environment(module, "Environment");
  module.def("compile_environment", compile_environment, Work());
  module.def("step", neat::step, Work());
  module.def(
      "play",
      [](const Executor& executor, const Population& population, const neat::Environment& rules,
         const Array& starts, const Array& rewards,
         Index steps) { neat::play(executor, population, rules, starts, rewards, {steps}); },
      Work());
  module.def("activate", neat::activate, Work());
  module.def("loss",
             nb::overload_cast<const Executor&, const Population&, const Array&, const Array&, const Array&,
                               const neat::Options&>(neat::loss),
             Work());
  module.def("dataset_loss",
             nb::overload_cast<const Executor&, const Population&, const neat::Dataset&, const Array&,
                               const neat::Options&>(neat::loss),
             Work());
});

}  // namespace
}  // namespace hotloop::python
