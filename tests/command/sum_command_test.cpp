#include <csignal>
#include <random>

#include "array/cancelling_terms.hpp"
#include "hotloop/array/reductions.hpp"
#include "hotloop/io/blocks.hpp"
#include "hotloop/io/json.hpp"
#include "support/run_command.hpp"

namespace hotloop::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Two blocks and a bit.
constexpr Index streamed_size = 4'200'000;
static_assert(streamed_size * 8 > 2 * io::block_bytes);

const Array& streamed_values() {
  static const Array values = [] {
    std::minstd_rand random(1);
    std::vector<double> numbers(streamed_size);
    for (double& number : numbers) number = static_cast<double>(random()) / 3e5 - 3579;
    return Array(std::move(numbers));
  }();
  return values;
}

// A file of zeros that takes no room on disk.
void write_sparse_npy(const CommandFolder& folder, const std::string& name, const Shape& shape) {
  const std::string header = io::npy_header_text(DType::float64, shape, io::Order::c);
  std::filesystem::resize_file(folder.write(name, header), header.size() + shape.product() * 8);
}

TEST(SumCommand, ReducesTables) {
  const CommandFolder folder;
  folder.write("a.csv", "Day;Rain;Count\nMon;1,5;9007199254740993\nTue;;2\nWed;4;-1\n");
  EXPECT_EQ(folder.output_of("sum a.csv --column count"), "9007199254740994\n");
  EXPECT_EQ(folder.output_of("sum a.csv -c rain"), "nan\n");
  EXPECT_EQ(folder.output_of("sum a.csv -c rain --op nanmean"), "2.75\n");
  EXPECT_EQ(folder.output_of("sum - -c 3 --op argmin <a.csv"), "2\n");
  EXPECT_EQ(folder.output_of("sum a.csv -c rain -c count --op nanmin --axis 0"), "Rain,Count\n1.5,-1\n");
  EXPECT_EQ(io::parse_json(folder.output_of("sum a.csv -c rain --op nansum --json"), "out")["nansum"], 5.5);
  EXPECT_EQ(folder.shell("seq 100 | hotloop sum - --json").out,
            "{\"shape\": [100], \"dtype\": \"int64\", \"sum\": 5050}\n");
  EXPECT_EQ(folder.shell("echo x | hotloop sum -").out, "0\n");
  EXPECT_EQ(folder.shell("printf '1 2\\n3 4\\n' | hotloop sum - --axis -1").out, "3\n7\n");
}

TEST(SumCommand, RefusesWithTheCause) {
  const CommandFolder folder;
  folder.write("a.csv", "name,x\na,9223372036854775807\nb,1\n");
  EXPECT_THAT(folder.run("sum a.csv"),
              is_refused_with("line 2, column 'name': found 'a', expected a number; choose"));
  EXPECT_THAT(folder.run("sum a.csv -c y"),
              is_refused_with("has no column 'y'; its columns are 'name', 'x'"));
  EXPECT_THAT(folder.run("sum a.csv -c x"), is_refused_with("int64"));
  EXPECT_THAT(folder.run("sum a.csv -c x --axis 1"), is_refused_with("axis 1"));
  EXPECT_THAT(folder.run("sum a.csv -c x --axis 0,-1"), is_refused_with("twice"));
  EXPECT_THAT(folder.run("sum a.csv -c x -o ./a.csv"), is_refused_with("would replace the input a.csv"));
  EXPECT_THAT(folder.run("sum a.csv -c x -o a.xlsx"), is_refused_with("cannot write this result as .xlsx"));
  EXPECT_THAT(folder.run("sum b.csv"), is_refused_with("cannot open b.csv: No such file"));
  EXPECT_THAT(folder.run("sum"), is_refused_with("FILE is required"));
}

TEST(SumCommand, StreamsWithTheBitsOfMemory) {
  const CommandFolder folder;
  const auto check = [&](const Array& array, const std::string& op, const std::optional<Shape>& axes) {
    std::string arguments = "sum a.npy -o out.npy --op " + op;
    for (const Index axis : axes.value_or(Shape())) arguments += concat(" --axis ", axis);
    io::write_npy(folder.path("a.npy"), array);
    folder.output_of(arguments);
    const Array expected = reduce(Executor::host(), reduction_named(op), array, {axes});
    const Array result = io::read_npy(folder.path("out.npy"));
    EXPECT_EQ(result.shape(), expected.shape()) << arguments;
    EXPECT_TRUE(result.to_vector<double>() == expected.to_vector<double>())
        << arguments << " of " << array.shape();
    std::filesystem::remove(folder.path("a.npy"));
  };
  const Array grid = streamed_values().reshape({70, 300, 200});
  check(grid.transposed(), "argmax", std::nullopt);
  check(grid.transposed(), "min", Shape{0, 1});
  check(cancelling_terms(DType::float64, grid.shape(), {0, 1, 2}), "sum", std::nullopt);
  check(cancelling_terms(DType::float64, {600, 7000}, {0}), "mean", Shape{0});
  check(cancelling_terms(DType::float64, {1500, 2800}, {0}).transposed(), "sum", Shape{1});
  check(cancelling_terms(DType::float64, {1400, 1000, 3}, {0, 1}), "nansum", Shape{0, 1});

  io::write_npy(folder.path("a.npy"), grid);
  EXPECT_EQ(folder.shell("cat a.npy | hotloop sum -").out, folder.output_of("sum a.npy"));
  EXPECT_EQ(folder.shell("cat a.npy | hotloop sum - --axis 0").out, folder.output_of("sum a.npy --axis 0"));
  EXPECT_THAT(folder.shell("head -c 20000000 a.npy | hotloop sum -"), is_refused_with("is cut short"));
}

TEST(SumCommand, StaysWithinAMemoryCap) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer cannot start under a memory cap";
#endif
  if (has_device()) GTEST_SKIP() << "CUDA cannot start under a memory cap";
  const CommandFolder folder;
  const auto capped = [&](const std::string& line) {
    return folder.shell("ulimit -d 200000; " + line + " --threads 2");
  };
  write_sparse_npy(folder, "big.npy", {50, 800'000});
  EXPECT_EQ(capped("hotloop sum big.npy").out, "0\n");
  EXPECT_EQ(capped("hotloop sum big.npy --axis 0 -o out.npy").status, 0);

  folder.write("liar.npy", io::npy_header_text(DType::float64, {Index{1} << 40}, io::Order::c));
  std::filesystem::resize_file(folder.write("hole.csv", "x\n1\n"), Index{1} << 33);
  folder.write("wide.csv", "1" + std::string(50'000, ',') + "1" + std::string(500'000, '\n'));
  EXPECT_THAT(capped("hotloop sum liar.npy"), is_refused_with("promises 8796093022208 bytes"));
  EXPECT_THAT(capped("cat liar.npy | hotloop sum -"), is_refused_with("promises 8796093022208 bytes"));
  EXPECT_THAT(capped("hotloop sum hole.csv"), is_refused_with("line 3: found a NUL byte"));
  EXPECT_THAT(capped("hotloop sum /dev/zero"), is_refused_with("line longer than the limit"));
  EXPECT_EQ(capped("hotloop sum wide.csv --op nansum").out, "2\n");
}

TEST(SumCommand, AnInterruptedRunLeavesTheEarlierOutputWhole) {
  const CommandFolder folder;
  write_sparse_npy(folder, "in.npy", {4'000'000, 2});
  folder.write("out.npy", "earlier");
  // The pipe stalls in the third of four blocks, so the signal comes when part of the result is written.
  const auto signalled = [&](const std::string& name) {
    return folder.shell(
        "{ head -c 40000000 in.npy; kill -" + name +
        " $(cat pid); rm pid; } |"
        "sh -c 'echo $$ >pid; exec env --default-signal hotloop sum - --axis 1 -o out.npy -q'");
  };
  const Outcome interrupted = signalled("INT");
  EXPECT_EQ(interrupted.status, 128 + SIGINT);
  EXPECT_THAT(interrupted.err, HasSubstr("hotloop: interrupted"));
  EXPECT_EQ(signalled("KILL").status, 128 + SIGKILL);
  // A limit on file size fails a write half way, as a full disk does.
  EXPECT_THAT(folder.shell("ulimit -f 20000; hotloop sum in.npy --axis 1 -o out.npy -q"),
              is_refused_with("cannot write out.npy: File too large"));
  EXPECT_THAT(folder.run("sum in.npy --axis 1 -o /dev/full -q"), is_refused_with("No space left on device"));
  EXPECT_EQ(folder.read("out.npy"), "earlier");
  EXPECT_THAT(folder.files(), ElementsAre("in.npy", "out.npy"));
}

#ifdef HOTLOOP_MPIEXEC
TEST(SumCommand, RanksGiveTheResultOfOneProcess) {
  const CommandFolder folder;
  const auto on_ranks = [&](int ranks, const std::string& arguments) {
    return folder.shell(concat("OMP_NUM_THREADS=1 " HOTLOOP_MPIEXEC " -n ", ranks, " hotloop ", arguments));
  };
  io::write_npy(folder.path("a.npy"), cancelling_terms(DType::float64, {streamed_size / 100, 100}, {0}));
  folder.write("small.csv", "1\n2\n");
  EXPECT_EQ(on_ranks(2, "sum a.npy -q").out, folder.output_of("sum a.npy"));
  EXPECT_EQ(on_ranks(3, "sum a.npy -q --axis 0").out, folder.output_of("sum a.npy --axis 0"));
  EXPECT_EQ(on_ranks(3, "sum a.npy -q --axis 1").out, folder.output_of("sum a.npy --axis 1"));
  EXPECT_EQ(on_ranks(3, "sum small.csv --json").out, folder.output_of("sum small.csv --json"));
  EXPECT_EQ(on_ranks(2, "sum a.npy --axis 1 -o ranks.npy").status, 0);
  folder.output_of("sum a.npy --axis 1 -o one.npy");
  EXPECT_TRUE(folder.read("ranks.npy") == folder.read("one.npy"));

  // Only the last rank meets a row with nothing but NaN.
  const Array holed = streamed_values().copy().reshape({streamed_size / 100, 100});
  holed.at(0, holed.extent(0) - 1).assign(Array::scalar(NAN));
  io::write_npy(folder.path("holed.npy"), holed);
  const Outcome failed = on_ranks(3, "sum holed.npy --op nanargmin --axis 1 -o ranks.npy");
  EXPECT_EQ(failed.status, 2);
  EXPECT_THAT(failed.err, HasSubstr("NaN"));
  EXPECT_EQ(failed.err.find("hotloop: "), failed.err.rfind("hotloop: "));
  EXPECT_TRUE(folder.read("ranks.npy") == folder.read("one.npy"));
  EXPECT_THAT(folder.files(), ElementsAre("a.npy", "holed.npy", "one.npy", "ranks.npy", "small.csv"));
}
#endif

}  // namespace
}  // namespace hotloop::testing
