#include <sys/wait.h>
#include <unistd.h>

#include "hotloop/core/progress.hpp"
#include "hotloop/core/toolchain.hpp"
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
  static int constant(int value, const std::string& head = "") {
    return *static_cast<int*>(
        compile_symbol(concat(head, "extern \"C\" { int value = ", value, "; }"), "value", Uses::host_only));
  }

  static std::string real_compiler() {
    return toolchain().compiler.find("nvcc") == std::string::npos ? toolchain().compiler : "g++";
  }

  // A compiler that notes each compilation, and runs a line of shell afterwards.
  std::string noting_compiler(const std::string& afterwards = "") const {
    const std::string path = folder.write(
        "compiler", concat("#!/bin/sh\ncase $1 in -print-*) exec ", real_compiler(), " $1;; esac\necho >> '",
                           folder.path("runs"), "'\n", real_compiler(), " \"$@\" || exit\n", afterwards));
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }
  std::size_t runs() const { return folder.read("runs").size(); }

  static std::vector<fs::path> libraries(const std::string& extension = ".so") {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(cache_folder() / "functions")) {
      if (entry.path().extension() == extension) found.push_back(entry.path());
    }
    return found;
  }

  static void zero(const fs::path& path, std::uintmax_t from, std::uintmax_t count) {
    std::fstream(path).seekp(static_cast<std::streamoff>(from)) << std::string(count, '\0');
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

TEST_F(Cache, AKillOnlyCostsACompilation) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler("[ -z \"$KILL\" ] || kill -9 $PPID"));
  {
    const ScopedVariable kill("KILL", "yes");
    EXPECT_EQ(finish_process(start_process(5)), -1);
  }
  EXPECT_TRUE(libraries().empty());
  EXPECT_EQ(finish_process(start_process(5)), 5);
  EXPECT_EQ(runs(), 2);
}

TEST_F(Cache, ADamagedEntryIsCompiledAgain) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler());
  EXPECT_EQ(finish_process(start_process(5)), 5);
  const fs::path entry = libraries().at(0);
  const std::uintmax_t size = fs::file_size(entry);
  EXPECT_EQ(finish_process(start_process(6)), 6);
  const fs::path other = libraries().at(libraries().at(0) == entry ? 1 : 0);

  const std::vector<std::function<void()>> damages{
      [&] { fs::resize_file(entry, 0); },
      [&] { fs::resize_file(entry, size / 2); },
      [&] { fs::resize_file(entry, size - 1); },
      [&] { zero(entry, 0, size); },
      [&] { zero(entry, 1024, size - 2048); },
      [&] { fs::copy_file(other, entry, fs::copy_options::overwrite_existing); }};
  for (const auto& damage : damages) {
    const std::size_t before = runs();
    damage();
    EXPECT_EQ(finish_process(start_process(5)), 5);
    EXPECT_EQ(finish_process(start_process(5)), 5);
    EXPECT_EQ(runs(), before + 1);
  }
}

TEST_F(Cache, PrecompilesTheHeaderOnceAndAgainIfDamaged) {
  // The unit itself includes no pattern, so it compiles only with the precompiled header.
  const std::string head = "#include \"hotloop/formula/detail/on_host.hpp\"\nusing hotloop::scan;\n";
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler());
  EXPECT_EQ(constant(1, head), 1);
  EXPECT_EQ(constant(2, head), 2);
  EXPECT_EQ(runs(), 3);

  const fs::path header = libraries(".gch").at(0);
  zero(header, fs::file_size(header) / 4, fs::file_size(header) / 2);
  EXPECT_EQ(constant(3, head), 3);
  EXPECT_EQ(runs(), 5);

  const ScopedVariable limit("HOTLOOP_CACHE_MB", "1");
  constant(4);
  EXPECT_TRUE(libraries(".gch").empty());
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

TEST_F(Cache, SaysInOneLineThatTheCompilerIsTooOld) {
  const std::string old =
      folder.write("old", concat("#!/bin/sh\ncase \"$*\" in *c++20*) exit 1; esac\n", real_compiler(),
                                 " -U__clang__ -U__GNUC__ -D__GNUC__=8 \"$@\"\n"));
  fs::permissions(old, fs::perms::owner_all);
  const ScopedVariable compiler("HOTLOOP_CXX", old);
  EXPECT_THAT([] { constant(1); }, fails_with("too old to compile a function; install GCC 11"));
}

TEST_F(Cache, CompilingCanBeCancelled) {
  const ScopedVariable compiler("HOTLOOP_CXX", noting_compiler("exec sleep 100"));
  const ProgressScope scope([](const Progress&) { fail(ErrorKind::cancelled, "enough"); });
  EXPECT_THAT([] { constant(1); }, fails_with("enough"));
  EXPECT_TRUE(libraries().empty());
}

}  // namespace
}  // namespace hotloop::formula
