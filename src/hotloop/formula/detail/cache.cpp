#include "hotloop/formula/detail/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iomanip>
#include <thread>
#include <vector>

#include "hotloop/core/error.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/formula/compiler.hpp"

namespace hotloop::formula {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t default_megabytes = 512;
constexpr std::size_t digest_size = 32;
constexpr auto age_of_abandoned_work = std::chrono::hours(1);

/// A file descriptor that closes itself.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int get() const { return number_; }

 private:
  int number_;
};

std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

/// What is in the folder gets run, so nobody else may be able to write there.
fs::path private_folder() {
  const fs::path folder = cache_folder() / "functions";
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  struct stat status {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0) {
    fail(ErrorKind::io, "cannot create ", folder.string(),
         " for compiled functions: ", std::generic_category().message(errno),
         "; set HOTLOOP_CACHE_DIR to a folder that you can write to");
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(ErrorKind::io, folder.string(), " holds compiled code, so it must be a folder that only you can ",
         "write to; remove it, or set HOTLOOP_CACHE_DIR to another");
  }
  return folder;
}

std::string hexadecimal(XXH128_hash_t hash) {
  return concat(std::hex, std::setfill('0'), std::setw(16), hash.high64, std::setw(16), hash.low64);
}

/// Of the next `size` bytes, and of the name under which they belong.
std::string digest(std::istream& file, std::uintmax_t size, const std::string& name) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  XXH3_128bits_update(&state, name.data(), name.size());
  std::vector<char> block(std::size_t{1} << 16);
  for (std::uintmax_t done = 0; done < size && file; done += block.size()) {
    file.read(block.data(),
              static_cast<std::streamsize>(std::min<std::uintmax_t>(block.size(), size - done)));
    XXH3_128bits_update(&state, block.data(), file.gcount());
  }
  return hexadecimal(XXH3_128bits_digest(&state));
}

/// An entry ends with its digest. The loader and the compilers never read that far.
bool seal(const fs::path& path, const std::string& name) {
  std::ifstream file(path, std::ios::binary);
  return file && std::ofstream(path, std::ios::app) << digest(file, fs::file_size(path), name) << std::flush;
}

/// A crash or a full disk can leave a file cut or zeroed, and running that would end the process.
bool is_intact(const fs::path& entry) {
  std::ifstream file(entry, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg() - std::streampos(digest_size);
  if (size < 0) return false;
  const std::string expected = digest(file.seekg(0), size, entry.filename());
  std::string found;
  return file >> std::setw(digest_size) >> found && found == expected;
}

/// Removes the entries that were used longest ago, and what killed processes left behind.
void trim(const fs::path& folder, std::uintmax_t limit) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code gone;  // other processes trim too
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::path& path = entry.path();
    const std::string stem = path.stem();
    if (stem.size() != digest_size || stem.find_first_not_of("0123456789abcdef") != std::string::npos)
      continue;
    const fs::file_time_type used = entry.last_write_time(gone);
    if (gone) continue;
    if (path.extension() == ".so" || path.extension() == ".gch") {
      entries.emplace_back(used, path);
    } else if (used + age_of_abandoned_work < fs::file_time_type::clock::now()) {
      fs::remove_all(path, gone);
    }
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [used, path] : entries) {
    const std::uintmax_t size = fs::file_size(path, gone);
    total += gone ? 0 : size;
    if (total > limit) fs::remove(path, gone);
  }
}

/// The system releases the lock of a process that dies. Where a file system has no locks, each compiles.
void wait_for_lock(const Descriptor& file) {
  Task waiting("compile", 1);
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    waiting.advance(0);
  }
}

/// A folder of this process's own, removed with all in it.
class WorkFolder {
 public:
  explicit WorkFolder(std::string pattern) {
    if (mkdtemp(pattern.data()) == nullptr) {
      fail(ErrorKind::io, "cannot create ", pattern, ": ", std::generic_category().message(errno),
           "; set HOTLOOP_CACHE_DIR to a folder that you can write to");
    }
    path_ = pattern;
  }
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

fs::path cache_folder() {
  if (const std::string chosen = environment_variable("HOTLOOP_CACHE_DIR"); !chosen.empty())
    return fs::absolute(chosen);
  if (const fs::path base = environment_variable("XDG_CACHE_HOME"); base.is_absolute())
    return base / "hotloop";
  const fs::path home = environment_variable("HOME");
  if (!home.is_absolute())
    fail(ErrorKind::io, "HOME is not set; set HOTLOOP_CACHE_DIR to a folder for compiled functions");
  return home / ".cache/hotloop";
}

std::uintmax_t detail::cache_size_limit() {
  const std::string text = environment_variable("HOTLOOP_CACHE_MB");
  std::uintmax_t megabytes = default_megabytes;
  const char* const end = text.data() + text.size();
  require(text.empty() || std::from_chars(text.data(), end, megabytes).ptr == end, "HOTLOOP_CACHE_MB is '",
          text, "'; expected a whole number of megabytes");
  return megabytes << 20U;
}

bool detail::use_cached(const std::string& key, const std::string& extension,
                        const std::function<bool(const fs::path&)>& build,
                        const std::function<bool(const fs::path&)>& use) {
  const fs::path folder = private_folder();
  const std::string stem = folder / hexadecimal(XXH3_128bits(key.data(), key.size()));
  const fs::path entry = stem + extension;
  const auto use_entry = [&] {
    if (!is_intact(entry) || !use(entry)) return false;
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    return true;
  };
  if (use_entry()) return true;

  const std::uintmax_t limit = cache_size_limit();
  const std::string lock_path = stem + ".lock";
  const Descriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  wait_for_lock(lock);
  if (use_entry()) return true;

  const WorkFolder work(stem + ".XXXXXX");
  const fs::path built = work.path() / entry.filename();
  if (!build(built)) return false;
  // It is used before it gets its name, as from then on another process may trim it away.
  const bool sealed = seal(built, entry.filename());
  if (!use(built)) return false;
  if (sealed) std::rename(built.c_str(), entry.c_str());
  unlink(lock_path.c_str());
  trim(folder, limit);
  return true;
}

}  // namespace hotloop::formula
