#include <sys/wait.h>
#include <unistd.h>

#include "hotloop/core/progress.hpp"
#include "hotloop/formula/compiler.hpp"
#include "scoped_variable.hpp"
#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::formula {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;
using testing::ScopedVariable;

class Cache : public ::testing::Test {
 protected:
  static int constant(int value) {
    return *static_cast<int*>(
        compile_symbol(concat("extern \"C\" { int value = ", value, "; }"), "value", Uses::host_only));
  }

  // A compiler that notes each run, and runs a line of shell afterwards.
  std::string noting_compiler(const std::string& afterwards = "") const {
    const std::string path = folder.write(
        "compiler", concat("#!/bin/sh\necho >> '", folder.path("runs"), "'\ng++ \"$@\"\n", afterwards));
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
  std::size_t runs() const { return folder.read("runs").size(); }

  static std::vector<fs::path> libraries() {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(cache_folder() / "functions")) {
      if (entry.path().extension() == ".so") found.push_back(entry.path());
    }
    return found;
  }

  static pid_t start_process(int value) {
    const pid_t child = fork();
    if (child == 0) _exit(constant(value));
    return child;
  }
  static int finish_process(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  testing::TemporaryFolder folder;

 private:
  ScopedVariable cache_{"HOTLOOP_CACHE_DIR", folder.path("a cache")};
};

TEST_F(Cache, ProcessesCompileOneUnitOnce) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler("sleep 0.1"));
  for (const pid_t child : {start_process(7), start_process(7), start_process(7)})
    EXPECT_EQ(finish_process(child), 7);
  EXPECT_EQ(constant(7), 7);
  EXPECT_EQ(runs(), 1);
  EXPECT_EQ(constant(8), 8);
  EXPECT_EQ(runs(), 2);

  noting_compiler("# another release");
  EXPECT_EQ(constant(8), 8);
  EXPECT_EQ(runs(), 3);
}

TEST_F(Cache, AKillOrADamagedEntryOnlyCostsACompilation) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler("[ -z \"$KILL\" ] || kill -9 $PPID"));
  {
    const ScopedVariable kill("KILL", "yes");
    EXPECT_EQ(finish_process(start_process(5)), -1);
  }
  EXPECT_TRUE(libraries().empty());
  EXPECT_EQ(finish_process(start_process(5)), 5);
  fs::resize_file(libraries().at(0), 0);
  EXPECT_EQ(constant(5), 5);
  EXPECT_EQ(runs(), 3);
}

TEST_F(Cache, StaysWithinItsLimitAndLeavesOtherFilesAlone) {
  const ScopedVariable limit("HOTLOOP_CACHE_MB", "1");
  constant(1);
  const fs::path old = cache_folder() / "functions" / (std::string(32, 'a') + ".so");
  const fs::path foreign = cache_folder() / "functions/mine.so";
  for (const fs::path& path : {old, foreign}) {
    std::ofstream(path) << std::string(std::size_t{1} << 20, 'x');
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(5));
  }
  constant(2);
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(foreign));
  EXPECT_EQ(libraries().size(), 3);
}

TEST_F(Cache, IsPrivate) {
  constant(1);
  const fs::path functions = cache_folder() / "functions";
  EXPECT_EQ(fs::status(functions).permissions(), fs::perms::owner_all);
  fs::permissions(functions, fs::perms::all);
  EXPECT_THAT([] { constant(1); }, fails_with("only you can write to"));
}

TEST_F(Cache, SaysWhatToInstallAndWhatWentWrong) {
  EXPECT_THAT([] { compile_symbol("#error broken", "value", Uses::host_only); }, fails_with("broken"));
  const ScopedVariable compiler("HOTLOOP_CXX", folder.path("absent"));
  EXPECT_THAT([] { constant(1); }, fails_with("apt install g++"));
}

TEST_F(Cache, CompilingCanBeCancelled) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler("exec sleep 100"));
  const ProgressScope scope([](const Progress&) { fail(ErrorKind::cancelled, "enough"); });
  EXPECT_THAT([] { constant(1); }, fails_with("enough"));
  EXPECT_TRUE(libraries().empty());
}

}  // namespace
}  // namespace hotloop::formula
