#include <nlohmann/json.hpp>

#include "support/run_command.hpp"

namespace hotloop::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class SlopeCommand : public ::testing::Test, public CommandFolder {
 protected:
  SlopeCommand() {
    write("a.json", R"({"ground": [[0, 0], [20, 0], [35, 10], [60, 10]], "base_elevation": -5,
                        "layers": [{"unit_weight": 19, "cohesion": 10, "friction_angle_deg": 25}]})");
  }

  [[nodiscard]] nlohmann::json json_of(const std::string& options) const {
    return nlohmann::json::parse(output_of("slope a.json --json " + options));
  }
};

TEST_F(SlopeCommand, WritesTextJsonCsvAndAPicture) {
  EXPECT_THAT(output_of("slope a.json --plot a.svg"), StartsWith("factor of safety        1.364"));
  EXPECT_THAT(read("a.svg"), HasSubstr("Factor of safety 1.364"));
  output_of("slope a.json -o out.json");
  const nlohmann::json result = nlohmann::json::parse(read("out.json"));
  EXPECT_EQ(result, json_of(""));
  EXPECT_EQ(output_of("slope a.json -o out.csv"), "");
  EXPECT_THAT(read("out.csv"),
              HasSubstr("polyline_factor,method\n" + result["factor_of_safety"].dump() + ","));
}

TEST_F(SlopeCommand, PassesItsOptionsOn) {
  EXPECT_EQ(json_of("--circle 22,20,21 -m spencer")["circle"]["radius"], 21);
  const nlohmann::json limited = json_of("--min-depth 7 --entry 45:50 --exit=-5:15");
  EXPECT_GE(limited["depth"], 7 - 1e-9);
  EXPECT_GE(limited["entry"][0], 45);
  EXPECT_LE(limited["exit"][0], 15);
}

TEST_F(SlopeCommand, SweepsAGrid) {
  const std::string grid = "--sweep cohesion=0:20:10 --sweep ru=0,0.3 ";
  const nlohmann::json factors = json_of(grid + "--plot map.svg")["factor_of_safety"];
  EXPECT_EQ(factors[1][0], json_of("")["factor_of_safety"]);
  EXPECT_THAT(output_of("slope a.json " + grid), HasSubstr("\n20,0.3," + factors[2][1].dump()));
  EXPECT_THAT(read("map.svg"), HasSubstr("factor of 1"));
}

TEST_F(SlopeCommand, RefusesBadInputAndKeepsEarlierOutput) {
  write("out.csv", "earlier");
  const auto refusal = [&](const std::string& options) { return run("slope a.json -o out.csv " + options); };
  EXPECT_THAT(refusal("--sweep cohesion=0:20"), is_refused_with("START:STOP:STEP"));
  EXPECT_THAT(refusal("--sweep ru=0:0.5:6"), is_refused_with("is longer than its range"));
  EXPECT_THAT(refusal("--sweep cohesion=-1,2"), is_refused_with("layers[0].cohesion is -1"));
  EXPECT_THAT(refusal("--random cohesion=gamma:1:2"), is_refused_with("normal, lognormal or uniform"));
  EXPECT_THAT(refusal("--plot ./a.json"), is_refused_with("ends in .svg"));
  EXPECT_THAT(refusal("--samples 10"), is_refused_with("need --random"));
  EXPECT_THAT(refusal("--circle 0,90,1"), is_refused_with("does not cut the ground"));
  EXPECT_THAT(refusal("--circle 0,90,1 --random ru=uniform:0:1"), is_refused_with("misses_ground"));
  EXPECT_THAT(refusal("--sweep ru=0 --sweep cohesion=1 --sweep seismic_kh=0 --plot a.svg"),
              is_refused_with("one or two"));
  EXPECT_EQ(read("out.csv"), "earlier");
  EXPECT_THAT(files(), ::testing::ElementsAre("a.json", "out.csv"));
}

#ifdef HOTLOOP_MPIEXEC
TEST_F(SlopeCommand, RanksGiveTheBitsOfOneProcess) {
  const auto on_ranks = [&](int ranks, const std::string& options) {
    return shell("OMP_NUM_THREADS=1 " HOTLOOP_MPIEXEC " -n " + std::to_string(ranks) +
                 " hotloop slope a.json " + options);
  };
  const std::string uneven = "--random cohesion=normal:5:3 --samples 7 --json -o samples.csv";
  const std::string summary = output_of("slope a.json " + uneven);
  const std::string samples = read("samples.csv");
  write("samples.csv", "");
  EXPECT_EQ(on_ranks(2, uneven).out, summary);
  EXPECT_EQ(read("samples.csv"), samples);
  EXPECT_EQ(on_ranks(3, "--sweep ru=0,0.2").out, output_of("slope a.json --sweep ru=0,0.2"));

  const Outcome refused = on_ranks(2, "--sweep ru=0,2");
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, HasSubstr("ru is 2"));
  EXPECT_EQ(refused.err.find("ru is 2"), refused.err.rfind("ru is 2"));
}
#endif

}  // namespace
}  // namespace hotloop::testing
