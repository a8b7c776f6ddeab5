#include "support/run_command.hpp"

namespace hotloop::testing {
namespace {

using ::testing::HasSubstr;

TEST(Command, EverySubcommandHasHelpWithAnExample) {
  const CommandFolder folder;
  const std::string help = folder.output_of("--help");
  EXPECT_EQ(folder.output_of(""), help);
  std::istringstream listed(
      folder.shell("hotloop --help | sed -n '/^Subcommands/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'").out);
  int count = 0;
  for (std::string name; listed >> name; ++count) {
    EXPECT_THAT(folder.output_of(name + " --help"),
                AllOf(HasSubstr("--json"), HasSubstr("hotloop " + name + " "), HasSubstr("Examples:")));
  }
  EXPECT_GE(count, 1);
}

TEST(Command, InfoDescribesTheBuild) {
  const CommandFolder folder;
  EXPECT_THAT(folder.output_of("info --json --threads 1"),
              AllOf(HasSubstr("\"backend\": \""), HasSubstr("\"threads\": 1,")));
  EXPECT_EQ(folder.output_of("info -o info.txt"), "");
  EXPECT_THAT(folder.read("info.txt"), HasSubstr("back end"));
  EXPECT_THAT(folder.output_of("--version"), ::testing::StartsWith("hotloop 0."));
}

TEST(Command, MoreThreadsThanKokkosTakesAreCutDown) {
  const CommandFolder folder;
  EXPECT_EQ(folder.shell("seq 100 | OMP_WAIT_POLICY=passive OMP_NUM_THREADS=768 hotloop sum -").out,
            "5050\n");
}

TEST(Command, HelpAndLoneWorkNeedNothingOfALauncher) {
  const CommandFolder folder;
  const Outcome outcome = folder.shell(
      "export PMI_SIZE=4; hotloop --version && hotloop sum --help && seq 4 | hotloop sum - --alone");
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("hotloop 0."), HasSubstr("--alone"), ::testing::EndsWith("\n10\n")));
}

TEST(Command, BadArgumentsGetOneLine) {
  const CommandFolder folder;
  EXPECT_THAT(folder.run("inof"), is_refused_with("unknown command 'inof', expected one of"));
  EXPECT_THAT(folder.run("--json info"), is_refused_with("expected a command first"));
  EXPECT_THAT(folder.run("info --jsno"), is_refused_with("--jsno; see hotloop info --help"));
  EXPECT_THAT(folder.run("info --threads two"), is_refused_with("--threads is 'two', expected an integer"));
  EXPECT_THAT(folder.run("info --threads -1"), is_refused_with("--threads is -1"));
  EXPECT_THAT(folder.run("info --device tpu"), is_refused_with("expected one of auto, cpu, cuda"));
  EXPECT_THAT(folder.run("info -o 'no\nfolder/x'"),
              is_refused_with("cannot write no folder/x: No such file"));
  EXPECT_THAT(folder.run("info >/dev/full"), is_refused_with("cannot write standard output: No space left"));
}

}  // namespace
}  // namespace hotloop::testing
