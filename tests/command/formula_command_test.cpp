// Each formula takes a compilation, so tests/python/test_formula_command.py has the rest.
#include <numeric>

#include "hotloop/io/npy.hpp"
#include "support/run_command.hpp"

namespace hotloop::testing {
namespace {

TEST(FormulaCommands, RefuseBadInputInOneLine) {
  const CommandFolder folder;
  folder.write("a.csv", "x,y\n1,2\n");
  EXPECT_THAT(folder.run("map 'x +* 2' a.csv"), is_refused_with("column 4: expected a number"));
  EXPECT_THAT(folder.run("map 'x + z' a.csv"), is_refused_with("'z'"));
  EXPECT_THAT(folder.run("map 'x + z' x=1"), is_refused_with("the formula needs z"));
  EXPECT_THAT(folder.run("map 'x' x=1 x=2"), is_refused_with("x is given twice"));
  EXPECT_THAT(folder.run("map 'x' x=b.csv"), is_refused_with("b.csv"));
  EXPECT_THAT(folder.run("sweep 'x + z' x=1 w=2"), is_refused_with("no parameter 'w'; it has x, z"));
  EXPECT_THAT(folder.run("sweep x x=1:2"), is_refused_with("START:STOP:STEP"));
  EXPECT_THAT(folder.run("sweep x x=1:2:0"), is_refused_with("from its start to its stop"));
  EXPECT_THAT(folder.run("sweep x x=a.csv"), is_refused_with("FILE:COLUMN"));
}

#ifdef HOTLOOP_MPIEXEC
TEST(FormulaCommands, RanksGiveTheResultOfOneProcess) {
  const CommandFolder folder;
  const auto on_ranks = [&](int ranks, const std::string& arguments) {
    return folder.shell(concat("HOTLOOP_CACHE_DIR=cache OMP_NUM_THREADS=1 ",
                               ranks > 0 ? concat(HOTLOOP_MPIEXEC " -n ", ranks) : "", " hotloop ", arguments,
                               " -q"));
  };
  EXPECT_EQ(on_ranks(3, "sweep 'a // b' a=7,-7 b=2:2:1").out, "a,b,result\n7,2,3\n-7,2,-4\n");
  EXPECT_EQ(on_ranks(0, "sweep 'a // b' a=-50:50:1 b=1:37:1 -o one.npy").status, 0);
  EXPECT_EQ(on_ranks(2, "sweep 'a // b' a=-50:50:1 b=1:37:1 -o ranks.npy").status, 0);
  EXPECT_TRUE(folder.read("ranks.npy") == folder.read("one.npy"));

  std::vector<std::int64_t> divisors(1001);
  std::iota(divisors.begin(), divisors.end(), -1000);
  io::write_npy(folder.path("b.npy"), divisors);
  const Outcome failed = on_ranks(3, "map 'a // b' a=b.npy b=b.npy -o ranks.npy");
  EXPECT_EQ(failed.status, 2);
  EXPECT_THAT(failed.err,
              ::testing::HasSubstr("element [1000]: formula, line 1, column 3: integer division"));
  EXPECT_TRUE(folder.read("ranks.npy") == folder.read("one.npy"));
}
#endif

}  // namespace
}  // namespace hotloop::testing
