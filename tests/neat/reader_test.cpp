#include "hotloop/io/networks.hpp"
#include "support.hpp"

namespace hotloop::neat {
namespace {

/// The export of a network that computes relu(1 + 2 * 3x), with one piece of its text replaced.
std::string exported(const std::string& from = "", const std::string& to = "") {
  std::string text =
      R"({"format_version":"1.0","network_type":"feedforward","metadata":{"name":"small"},)"
      R"("topology":{"num_inputs":1,"num_outputs":1,"input_keys":[-1],"output_keys":[0]},"nodes":[)"
      R"({"id":0,"type":"output","activation":{"name":"relu","custom":false},)"
      R"("aggregation":{"name":"sum","custom":false},"bias":1,"response":2.0},{"id":-1,"type":"input"}],)"
      R"("connections":[{"from":-1,"to":0,"weight":3,"enabled":true}]})";
  return text.replace(text.find(from), from.size(), to);
}

std::vector<double> run_export(const std::string& text) {
  return outputs_of(Population(io::parse_networks(text, "file")), std::vector{10.0});
}

TEST(NeatReader, OneDocumentAListOrOneALine) {
  const std::string off = exported("true}]", "false}]");
  EXPECT_EQ(run_export(exported("{", "{\n")), std::vector{61.0});
  EXPECT_EQ(run_export("[" + exported() + ",\n" + off + "]"), (std::vector{61.0, 1.0}));
  EXPECT_EQ(run_export("\xEF\xBB\xBF\r\n" + exported() + "\r\n\r\n" + off), (std::vector{61.0, 1.0}));
}

TEST(NeatReader, ACustomFunctionIsNeverTakenForABuiltIn) {
  const std::string text = exported(R"("relu","custom":false)", R"("relu","custom":true)");
  EXPECT_THAT([&] { run_export(text); }, fails_with("'relu' is a custom activation"));
  const std::vector<std::string> mine{"other", "relu"};
  EXPECT_EQ(io::parse_networks(text, "file", mine)[0].nodes[0].activation, custom_activation(1));
}

TEST(NeatReader, ErrorsNameTheNetworkAndTheField) {
  const std::vector<std::array<std::string, 3>> cases{
      {"relu", "swish",
       "file: network 1 (small): nodes[0].activation: unknown name 'swish'; expected one of sigmoid"},
      {R"("sum","custom":false)", R"("sum","custom":true)",
       "nodes[0].aggregation: 'sum' is a custom aggregation"},
      {"feedforward", "ctrnn", "network_type: 'ctrnn' (CTRNN) is not supported"},
      {"feedforward", "iznn", "(Izhikevich) is not supported"},
      {"1.0", "2.0", "format_version: found '2.0'"},
      {R"("weight":3)", R"("weight":"3")", "connections[0].weight is the text '3'; expected a number"},
      {R"("bias":1,)", "", "nodes[0].bias is missing"},
      {R"("id":0)", R"("id":0.5)", "nodes[0].id is '0.5'; expected a 64-bit integer"},
      {R"("num_inputs":1)", R"("num_inputs":2)", "topology.num_inputs: is 2, but input_keys has 1"},
      {R"("from":-1)", R"("from":4)", "network 1 (small): connections: 4 -> 0: 'from' is not in nodes"},
      {R"("to":0)", R"("to":4)", "'to' is not in nodes"},
      {"}]}", "}]", "file: network 1, line 2"}};
  for (const auto& [from, to, message] : cases) {
    const std::string text = exported() + "\n" + exported(from, to);
    EXPECT_THAT([&] { run_export(text); }, fails_with(message));
  }
  EXPECT_THAT([] { run_export("[]"); }, fails_with("holds no network"));
  EXPECT_THAT([] { run_export("[3]"); }, fails_with("network 0: the whole is '3'; expected an object"));
}

}  // namespace
}  // namespace hotloop::neat
