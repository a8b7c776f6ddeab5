#include "hotloop/io/networks.hpp"

#include <algorithm>

#include "hotloop/core/comma_separated.hpp"
#include "hotloop/core/error.hpp"
#include "hotloop/core/input_file.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/detail/json_field.hpp"
#include "hotloop/io/detail/lines.hpp"

namespace hotloop::io {
namespace {

using detail::JsonField;

std::vector<std::int64_t> read_keys(const JsonField& topology, const char* field, const char* count) {
  std::vector<std::int64_t> keys;
  topology[field].each([&](const JsonField& key) { keys.push_back(key.integer()); });
  if (topology.has(count) && topology[count].integer() != std::ssize(keys)) {
    topology[count].refuse("is ", topology[count].integer(), ", but ", field, " has ", keys.size());
  }
  return keys;
}

template <class Function, std::size_t N>
Function read_built_in(const JsonField& function, const std::array<std::string_view, N>& names) {
  const std::string& name = function["name"].text();
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    function.refuse("unknown name ", quoted_text(name), "; expected one of ", comma_separated(names));
  return static_cast<Function>(found - names.begin());
}

// A user's function may have the name of a built-in one, so only the flag `custom` tells them apart.
neat::Activation read_activation(const JsonField& function, std::span<const std::string> custom) {
  if (!function["custom"].flag()) return read_built_in<neat::Activation>(function, neat::activation_names);
  const std::string& name = function["name"].text();
  const auto found = std::ranges::find(custom, name);
  if (found == custom.end()) {
    function.refuse(quoted_text(name),
                    " is a custom activation, whose code is not in the file; from Python, pass it in "
                    "load(..., activations={name: function})");
  }
  return neat::custom_activation(static_cast<int>(found - custom.begin()));
}

neat::Aggregation read_aggregation(const JsonField& function) {
  if (function["custom"].flag()) {
    function.refuse(quoted_text(function["name"].text()),
                    " is a custom aggregation; only the built-in ones are supported");
  }
  return read_built_in<neat::Aggregation>(function, neat::aggregation_names);
}

bool read_is_recurrent(const JsonField& root) {
  if (root.has("format_version") && !root["format_version"].text().starts_with("1.")) {
    root["format_version"].refuse("found ", quoted_text(root["format_version"].text()), ", expected 1.x");
  }
  const std::string& type = root["network_type"].text();
  if (type != "feedforward" && type != "recurrent") {
    const char* known = type == "ctrnn" ? " (CTRNN)" : type == "iznn" ? " (Izhikevich)" : "";
    root["network_type"].refuse(quoted_text(type), known,
                                " is not supported; expected feedforward or recurrent");
  }
  return type == "recurrent";
}

std::string name_in(const Json& document) {
  const auto metadata = document.find("metadata");
  if (metadata == document.end()) return {};
  for (const char* key : {"name", "genome_id"}) {
    const auto name = metadata->find(key);
    if (name != metadata->end() && name->is_string()) return name->get<std::string>();
    if (name != metadata->end() && name->is_number()) return name->dump();
  }
  return {};
}

neat::Network read_network(const Json& document, std::string_view source, std::size_t position,
                           std::span<const std::string> custom) try {
  neat::Network network{.name = name_in(document), .pruning = neat::Pruning::built};
  const JsonField root(document);
  network.recurrent = read_is_recurrent(root);
  network.input_keys = read_keys(root["topology"], "input_keys", "num_inputs");
  network.output_keys = read_keys(root["topology"], "output_keys", "num_outputs");
  root["nodes"].each([&](const JsonField& node) {
    if (node.has("type") && node["type"].text() == "input") return;
    network.nodes.push_back({node["id"].integer(), node["bias"].number(), node["response"].number(),
                             read_activation(node["activation"], custom),
                             read_aggregation(node["aggregation"])});
  });
  root["connections"].each([&](const JsonField& link) {
    network.connections.push_back({link["from"].integer(), link["to"].integer(), link["weight"].number(),
                                   !link.value().contains("enabled") || link["enabled"].flag()});
  });
  return network;
} catch (const Error& error) {
  fail(error.kind(), source, ": ", neat::network_label(position, name_in(document)), ": ", error.what());
}

bool has_a_document_a_line(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  const std::string_view first = text.substr(0, text.find_first_of("\r\n"));
  return first.size() < text.size() && first.starts_with('{') && Json::accept(first);
}

}  // namespace

std::vector<neat::Network> parse_networks(std::string_view text, std::string_view source,
                                          std::span<const std::string> custom_activations) {
  std::vector<neat::Network> networks;
  const auto add = [&](const Json& document) {
    networks.push_back(read_network(document, source, networks.size(), custom_activations));
  };
  text = without_byte_order_mark(text);
  if (has_a_document_a_line(text)) {
    detail::for_each_line(text, [&](std::string_view line, std::int64_t number) {
      if (!trimmed(line).empty())
        add(parse_json(line, concat(source, ": network ", networks.size()), number));
    });
  } else if (const Json all = parse_json(text, source); all.is_array()) {
    std::ranges::for_each(all, add);
  } else {
    add(all);
  }
  require(!networks.empty(), source, " holds no network");
  return networks;
}

std::vector<neat::Network> read_networks(const std::string& path,
                                         std::span<const std::string> custom_activations) {
  constexpr std::int64_t max_bytes = std::int64_t{4} << 30;
  InputFile file(path);
  return parse_networks(file.contents(max_bytes, max_json_bytes).text(), file.name(), custom_activations);
}

std::string network_text(const neat::Network& network, std::span<const std::string> custom_activations) {
  const neat::Network built = neat::pruned(network);
  const auto node_json = [&](const neat::Node& node, const char* type,
                             std::string_view aggregation) -> OrderedJson {
    const auto number = static_cast<std::size_t>(node.activation);
    const std::size_t known = neat::activation_names.size();
    require(number < known + custom_activations.size(), "custom activation ", number - known, " has no name");
    const std::string_view name =
        number < known ? neat::activation_names[number] : custom_activations[number - known];
    return {{"id", node.key},
            {"type", type},
            {"activation", {{"name", name}, {"custom", number >= known}}},
            {"aggregation", {{"name", aggregation}, {"custom", false}}},
            {"bias", node.bias},
            {"response", node.response}};
  };
  OrderedJson::array_t nodes, links;
  for (const neat::Node& node : built.nodes) {
    nodes.push_back(node_json(node, std::ranges::count(built.output_keys, node.key) > 0 ? "output" : "hidden",
                              neat::aggregation_names.at(static_cast<std::size_t>(node.aggregation))));
  }
  for (const std::int64_t key : built.input_keys)
    nodes.push_back(node_json({.key = key, .activation = neat::Activation::identity}, "input", "none"));
  for (const neat::Connection& link : built.connections)
    links.push_back({{"from", link.from}, {"to", link.to}, {"weight", link.weight}, {"enabled", true}});
  return json_text({{"format_version", "1.0"},
                    {"network_type", built.recurrent ? "recurrent" : "feedforward"},
                    {"metadata", {{"name", built.name}}},
                    {"topology",
                     {{"num_inputs", built.input_keys.size()},
                      {"num_outputs", built.output_keys.size()},
                      {"input_keys", built.input_keys},
                      {"output_keys", built.output_keys}}},
                    {"nodes", nodes},
                    {"connections", links}}) +
         "\n";
}

}  // namespace hotloop::io
