#include "same_job.hpp"

#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "hotloop/core/error.hpp"
#include "hotloop/core/input_file.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::app {
namespace {

// Ranks that have no value do not count.
bool ranks_agree(std::optional<std::uint64_t> own) {
  const std::uint64_t value = own.value_or(0);
  const auto all = mpi::all_gather(std::span(&value, own ? 1 : 0));
  return std::ranges::adjacent_find(all, std::not_equal_to()) == all.end();
}

// The same on every node that shares the file, which the number of its device is not.
std::uint64_t identity_of(const std::string& path, const struct stat& status) {
  const std::string facts = concat(std::filesystem::weakly_canonical(path), status.st_ino, ' ',
                                   status.st_ctim.tv_sec, ' ', status.st_ctim.tv_nsec);
  return XXH3_64bits(facts.data(), facts.size());
}

std::uint64_t digest_of(const std::string& path) {
  io::InputFile file(path);
  std::vector<std::byte> buffer(std::size_t{1} << 18);
  std::uint64_t digest = 0;
  while (const std::size_t count = file.read(buffer))
    digest = XXH3_64bits_withSeed(buffer.data(), count, digest);
  return digest;
}

void check_same_arguments(const std::vector<std::string>& arguments) {
  std::string joined;
  for (const std::string& argument : arguments) joined += argument + '\0';
  const std::vector<char> of_root = mpi::all_gather<char>(mpi::is_root() ? joined : "");
  const auto [ours, theirs] = std::ranges::mismatch(joined, of_root);
  if (ours == joined.end() && theirs == of_root.end()) return;
  const auto start = std::find(std::reverse_iterator(ours), joined.rend(), '\0').base() - joined.begin();
  const auto shown = [&](std::span<const char> text) {
    return start < std::ssize(text) ? io::quoted_text(&text[start]) : "nothing";
  };
  fail(ErrorKind::invalid_argument, "rank ", mpi::rank(), " was given ", shown(joined), " where rank 0 has ",
       shown(of_root), "; all ranks must have the same arguments", mpi::alone_advice);
}

void check_same_file(const std::string& path) {
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
  require(path != "-" && (!exists || S_ISREG(status.st_mode)), "MPI ranks cannot share ",
          path == "-" ? "standard input" : "the pipe " + path, "; save it as a file", mpi::alone_advice);
  const auto agree_on = [&](const auto& fact) {
    return ranks_agree(exists ? std::optional(fact()) : std::nullopt);
  };
  // Only copies, as on each node's own disk, have to be read.
  require(
      agree_on([&] { return static_cast<std::uint64_t>(status.st_size); }) &&
          (agree_on([&] { return identity_of(path, status); }) || agree_on([&] { return digest_of(path); })),
      path, " differs from rank to rank; all ranks must see the same files", mpi::alone_advice);
}

}  // namespace

void check_same_job(const std::vector<std::string>& arguments, const std::vector<std::string>& paths) {
  if (mpi::size() == 1) return;
  check_same_arguments(arguments);
  std::ranges::for_each(paths, check_same_file);
}

}  // namespace hotloop::app
