#include "hotloop/core/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

#include "hotloop/core/input_file.hpp"
#include "support/executors.hpp"
#include "support/temporary_folder.hpp"

namespace hotloop::io {
namespace {

namespace fs = std::filesystem;
using hotloop::testing::fails_with;
using hotloop::testing::TemporaryFolder;
using ::testing::ElementsAre;

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

TEST(OutputFile, LeavesTheEarlierFileUntilCommit) {
  const TemporaryFolder folder;
  const std::string path = folder.write("out", "old");
  const std::string large(1'000'000, 'x');
  {
    OutputFile abandoned(path);
    abandoned.write(large);
  }
  OutputFile file(path);
  file.write("a");
  file.write(large);
  file.write("z");
  EXPECT_EQ(folder.read("out"), "old");
  file.commit();
  EXPECT_EQ(folder.read("out"), "a" + large + "z");
  EXPECT_THAT(folder.files(), ElementsAre("out"));
}

TEST(OutputFile, KeepsPermissionsAndLinks) {
  const TemporaryFolder folder;
  const auto secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("real", "old"), secret);
  fs::create_symlink("real", folder.path("link"));
  fs::create_symlink("later", folder.path("dangling"));
  write_file(folder.path("link"), "new");
  write_file(folder.path("dangling"), "made");
  EXPECT_TRUE(fs::is_symlink(folder.path("link")));
  EXPECT_EQ(folder.read("real"), "new");
  EXPECT_EQ(folder.read("later"), "made");
  EXPECT_EQ(fs::status(folder.path("real")).permissions(), secret);
}

TEST(OutputFile, LendsAPathToALibrary) {
  const TemporaryFolder folder;
  OutputFile(folder.path("abandoned")).temporary_path();
  OutputFile file(folder.path("out"));
  fs::remove(file.temporary_path());  // As netcdf-c does.
  std::ofstream(file.temporary_path()) << "grid";
  file.commit();
  EXPECT_EQ(folder.read("out"), "grid");
  EXPECT_THAT(folder.files(), ElementsAre("out"));
}

TEST(OutputFile, ClearsAwayTheDraftOfAKilledProcessOnly) {
  const TemporaryFolder folder;
  OutputFile living(folder.path("a"));
  std::string name = fs::path(living.temporary_path()).filename();
  const std::string id = std::to_string(::getpid());
  const std::string dead = folder.write(name.replace(name.rfind("-" + id) + 1, id.size(), "2000000000"), "");
  OutputFile(folder.path("b")).temporary_path();
  EXPECT_FALSE(fs::exists(dead));
  EXPECT_TRUE(fs::exists(living.temporary_path()));
}

TEST(OutputFile, WritesThroughAPipeInOrder) {
  const TemporaryFolder folder;
  const std::string path = folder.path("pipe");
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  auto received =
      std::async(std::launch::async, [&] { return std::string(InputFile(path).contents().text()); });
  {
    OutputFile file(path);
    file.write("ab");
    file.write_at(4, bytes_of("ef"));
    file.write_at(2, bytes_of("cd"));
    file.commit();
  }
  EXPECT_EQ(received.get(), "abcdef");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST(OutputFile, AppendsToAnInheritedDescriptor) {
  const TemporaryFolder folder;
  const int log = ::open(folder.write("log", "first ").c_str(), O_WRONLY | O_APPEND);
  write_file("/dev/fd/" + std::to_string(log), "second");
  ::close(log);
  EXPECT_EQ(folder.read("log"), "first second");
}

TEST(Files, FailAtOnceWithTheCause) {
  const TemporaryFolder folder;
  fs::create_symlink("loop", folder.path("loop"));
  EXPECT_THAT([&] { OutputFile(folder.path("no/out")); }, fails_with("no/out: No such file"));
  EXPECT_THAT([&] { OutputFile(folder.path()); }, fails_with("Is a directory"));
  EXPECT_THAT([&] { OutputFile(folder.path("loop")); }, fails_with("symbolic links"));
  EXPECT_THAT([&] { OutputFile(folder.path(std::string(300, 'x'))); }, fails_with("too long"));
  EXPECT_THAT([&] { write_file("/dev/full", "x"); }, fails_with("No space left"));
  EXPECT_THAT([&] { InputFile(folder.path("none")); }, fails_with("none: No such file"));
  EXPECT_THAT([&] { InputFile(folder.path()); }, fails_with("Is a directory"));
  EXPECT_THAT([&] { InputFile("/dev/zero").contents(1 << 20); }, fails_with("larger than the limit"));
}

}  // namespace
}  // namespace hotloop::io
