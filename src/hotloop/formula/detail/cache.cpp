#include "hotloop/formula/detail/cache.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iomanip>
#include <thread>
#include <vector>

#include "hotloop/core/error.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/formula/compiler.hpp"

namespace hotloop::formula {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t default_megabytes = 256;
constexpr auto age_of_abandoned_work = std::chrono::hours(1);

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

std::string digest(const std::string& key) {
  const std::hash<std::string> hash;
  return concat(std::hex, std::setfill('0'), std::setw(16), hash(key), std::setw(16),
                hash({key.rbegin(), key.rend()}));
}

std::uintmax_t size_limit() {
  const std::string text = environment_variable("HOTLOOP_CACHE_MB");
  std::uintmax_t megabytes = default_megabytes;
  const char* const end = text.data() + text.size();
  require(text.empty() || std::from_chars(text.data(), end, megabytes).ptr == end, "HOTLOOP_CACHE_MB is '",
          text, "'; expected a whole number of megabytes");
  return megabytes << 20U;
}

/// Removes the libraries that were used longest ago, and what killed processes left behind.
void trim(const fs::path& folder, std::uintmax_t limit) {
  std::vector<std::pair<fs::file_time_type, fs::path>> libraries;
  std::error_code gone;  // other processes trim too
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::path& path = entry.path();
    const std::string stem = path.stem();
    if (stem.size() != 32 || stem.find_first_not_of("0123456789abcdef") != std::string::npos) continue;
    const fs::file_time_type used = entry.last_write_time(gone);
    if (gone) continue;
    if (path.extension() == ".so") {
      libraries.emplace_back(used, path);
    } else if (used + age_of_abandoned_work < fs::file_time_type::clock::now()) {
      fs::remove_all(path, gone);
    }
  }
  std::ranges::sort(libraries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [used, path] : libraries) {
    const std::uintmax_t size = fs::file_size(path, gone);
    total += gone ? 0 : size;
    if (total > limit) fs::remove(path, gone);
  }
}

/// The system releases the lock of a process that dies. Where a file system has no locks, each compiles.
void wait_for_lock(const detail::Descriptor& file) {
  Task waiting("compile", 1);
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    waiting.advance(0);
  }
}

void* load(const fs::path& library) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) utimensat(AT_FDCWD, library.c_str(), nullptr, 0);
  return handle;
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

detail::Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void* detail::load_cached(const std::string& key, const std::function<fs::path(const fs::path&)>& build) {
  const fs::path folder = private_folder();
  const std::string stem = folder / digest(key);
  const std::string library = stem + ".so";
  if (void* const handle = load(library)) return handle;

  const std::uintmax_t limit = size_limit();
  const std::string lock_path = stem + ".lock";
  const Descriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  wait_for_lock(lock);
  if (void* const handle = load(library)) return handle;

  // The library gets its name only when it is whole and on the disk.
  const WorkFolder work(stem + ".XXXXXX");
  const fs::path built = build(work.path());
  void* const handle = load(built);
  if (handle == nullptr) {
    fail(ErrorKind::runtime, "cannot load a compiled function: ", dlerror(),  // NOLINT(concurrency-mt-unsafe)
         "; if that file system forbids running code, set HOTLOOP_CACHE_DIR to a folder on another");
  }
  if (fsync(Descriptor(open(built.c_str(), O_RDONLY | O_CLOEXEC)).get()) == 0)
    std::rename(built.c_str(), library.c_str());
  unlink(lock_path.c_str());
  trim(folder, limit);
  return handle;
}

}  // namespace hotloop::formula
