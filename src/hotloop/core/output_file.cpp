#include "hotloop/core/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <utility>

#include "hotloop/core/input_file.hpp"
#include "hotloop/core/system_error.hpp"

namespace hotloop::io {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t output_buffer_bytes = std::size_t{1} << 18;
constexpr std::int64_t write_back_bytes = std::int64_t{32} << 20;
constexpr mode_t new_file_mode = 0666;

// A draft is the unfinished file, before it takes its name. These are the drafts that have a temporary one.
// A fixed table of atomics, because a signal handler reads it.
std::array<std::atomic<const char*>, 64> named_drafts{};

int register_draft(const char* path) {
  for (std::size_t slot = 0; slot < named_drafts.size(); ++slot) {
    const char* vacant = nullptr;
    if (named_drafts[slot].compare_exchange_strong(vacant, path)) return static_cast<int>(slot);
  }
  return -1;
}

std::string draft_prefix() {
  std::array<char, 65> host{};
  ::gethostname(host.data(), host.size() - 1);
  return std::string(".hotloop-") + host.data() + "-";
}

// SIGKILL leaves a named draft behind. Its name holds the process id, so the next writer can tell.
void remove_abandoned_drafts(const fs::path& folder) {
  const std::string prefix = draft_prefix();
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(".partial")) continue;
    pid_t owner = 0;
    const char* end = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), owner).ptr;
    if (owner > 0 && *end == '.' && ::kill(owner, 0) != 0 && errno == ESRCH)
      fs::remove(entry.path(), ignored);
  }
}

struct Destination {
  fs::path path;
  int descriptor = -1;  // One of the process's own, named as /dev/stdout or /dev/fd/N.
};

// Links are followed one at a time, because the last may dangle and those in /proc must not be followed.
Destination find_destination(const std::string& name) {
  if (name.empty() || name == "-") return {{}, STDOUT_FILENO};
  constexpr int max_links = 40;
  const fs::path own_descriptors = "/proc/" + std::to_string(::getpid()) + "/fd";
  fs::path path = name;
  for (int links = 0; links < max_links; ++links) {
    std::error_code error;
    const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
    if (error) detail::fail_system("cannot write", name, error.value());
    path = folder / path.filename();
    const fs::path linked = fs::read_symlink(path, error);
    if (error) return {path};
    if (folder == own_descriptors) return {{}, std::stoi(path.filename())};
    path = folder / linked;
  }
  detail::fail_system("cannot write", name, ELOOP);
}

std::string descriptor_path(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

mode_t permissions_for(const std::string& target) {
  struct stat earlier {};
  return ::stat(target.c_str(), &earlier) == 0 ? earlier.st_mode & ACCESSPERMS : new_file_mode;
}

}  // namespace

OutputFile::OutputFile(const std::string& path)
    : name_(path.empty() || path == "-" ? "standard output" : path) {
  const Destination destination = find_destination(path);
  struct stat status {};
  const bool exists = ::stat(destination.path.c_str(), &status) == 0;
  if (destination.descriptor >= 0 || (exists && !S_ISREG(status.st_mode))) {
    stream_ = exists ? ::open(destination.path.c_str(), O_WRONLY | O_CLOEXEC)
                     : ::fcntl(destination.descriptor, F_DUPFD_CLOEXEC, 0);
    if (stream_ < 0) detail::fail_system("cannot write", name_);
    return;
  }
  // Renaming would get round a file's write protection.
  if (exists ? ::access(destination.path.c_str(), W_OK) != 0 : errno != ENOENT) {
    detail::fail_system("cannot write", name_);
  }
  target_ = destination.path;
  replaces_ = exists;
  open_draft();
}

OutputFile::OutputFile(const std::string& path, const Shared& shared)
    : name_(path), draft_(::open(shared.temporary_path.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (draft_ < 0) detail::fail_system("every process must reach the folder of", name_);
}

OutputFile::~OutputFile() {
  if (!draft_path_.empty()) ::unlink(draft_path_.c_str());
  forget_draft();
  if (stream_ >= 0) ::close(stream_);
}

void OutputFile::forget_draft() {
  if (registry_slot_ >= 0)
    named_drafts[static_cast<std::size_t>(std::exchange(registry_slot_, -1))] = nullptr;
  if (draft_ >= 0) ::close(std::exchange(draft_, -1));
  draft_path_.clear();
}

// A file without a name vanishes with the process, even on SIGKILL. NFS and some others have no such files.
void OutputFile::open_draft() {
  const fs::path folder = is_stream() ? fs::temp_directory_path() : fs::path(target_).parent_path();
  draft_ = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, permissions_for(target_));
  if (draft_ < 0) open_named_draft();
}

void OutputFile::name_draft() {
  static std::atomic<unsigned> serial = 0;
  const fs::path folder = is_stream() ? fs::temp_directory_path() : fs::path(target_).parent_path();
  draft_path_ =
      folder / (draft_prefix() + std::to_string(::getpid()) + "." + std::to_string(serial++) + ".partial");
  ::unlink(draft_path_.c_str());  // Left by a killed process that had the same id.
  registry_slot_ = register_draft(draft_path_.c_str());
}

void OutputFile::open_named_draft() {
  forget_draft();
  name_draft();
  remove_abandoned_drafts(fs::path(draft_path_).parent_path());
  const mode_t mode = is_stream() ? S_IRUSR | S_IWUSR : permissions_for(target_);
  draft_ = ::open(draft_path_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  if (draft_ < 0) {
    const int cause = errno;
    forget_draft();
    detail::fail_system("cannot write", name_, cause);
  }
}

const std::string& OutputFile::temporary_path() {
  if (draft_path_.empty()) open_named_draft();
  return draft_path_;
}

void OutputFile::reserve(std::int64_t bytes) {
  if (draft_ < 0 || ::fallocate(draft_, 0, 0, bytes) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) detail::fail_system("cannot write", name_);
}

void OutputFile::put(std::int64_t offset, std::span<const std::byte> bytes) {
  if (is_stream() && draft_ < 0 && offset != sent_ && !bytes.empty()) open_draft();
  const bool direct = is_stream() && draft_ < 0;
  while (!bytes.empty()) {
    const ssize_t count = direct ? ::write(stream_, bytes.data(), bytes.size())
                                 : ::pwrite(draft_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) detail::fail_system("cannot write", name_);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += count;
    if (direct) sent_ = offset;
    unsynced_ += count;
  }
  // Replacing a file ends with a wait for the disk, so have it start writing now.
  if (replaces_ && unsynced_ >= write_back_bytes) {
    unsynced_ = 0;
    ::sync_file_range(draft_, 0, 0, SYNC_FILE_RANGE_WRITE);
  }
}

void OutputFile::flush() {
  if (buffer_.empty()) return;
  put(appended_, std::as_bytes(std::span(buffer_)));
  appended_ += std::ssize(buffer_);
  buffer_.clear();
}

void OutputFile::write(std::string_view text) {
  if (buffer_.size() + text.size() > output_buffer_bytes) flush();
  if (text.size() <= output_buffer_bytes) {
    buffer_ += text;
    return;
  }
  put(appended_, std::as_bytes(std::span(text)));
  appended_ += std::ssize(text);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void OutputFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  flush();
  put(offset, bytes);
}

void OutputFile::send_draft() {
  if (draft_ < 0) return;
  InputFile draft(descriptor_path(draft_));
  if (!draft_path_.empty()) ::unlink(draft_path_.c_str());
  forget_draft();
  for (const std::int64_t size = draft.size().value_or(0); sent_ < size;) {
    buffer_.resize(std::min(output_buffer_bytes, static_cast<std::size_t>(size - sent_)));
    draft.read_at(sent_, std::as_writable_bytes(std::span(buffer_)));
    put(sent_, std::as_bytes(std::span(buffer_)));
  }
  buffer_.clear();
}

void OutputFile::publish_draft() {
  const auto check = [&](int result) {
    if (result != 0) detail::fail_system("cannot write", name_);
  };
  if (struct stat earlier{}; ::stat(target_.c_str(), &earlier) == 0) {
    // Only root may give a file away, and some file systems have no modes.
    [[maybe_unused]] const int ignored = ::fchown(draft_, earlier.st_uid, earlier.st_gid);
    ::fchmod(draft_, earlier.st_mode & ACCESSPERMS);
    // Waiting for the disk is worth its time when a power cut could cost an earlier result.
    check(::fdatasync(draft_));
  }
  if (draft_path_.empty()) {
    name_draft();
    check(::linkat(AT_FDCWD, descriptor_path(draft_).c_str(), AT_FDCWD, draft_path_.c_str(),
                   AT_SYMLINK_FOLLOW));
  }
  check(::close(std::exchange(draft_, -1)));  // NFS reports a full disk here.
  check(::rename(draft_path_.c_str(), target_.c_str()));
  forget_draft();
}

void OutputFile::commit() {
  flush();
  if (!draft_path_.empty()) {
    // Reopened, because a library that was lent the name may have replaced the file.
    ::close(draft_);
    draft_ = ::open(draft_path_.c_str(), O_RDWR | O_CLOEXEC);
    if (draft_ < 0) detail::fail_system("cannot write", name_);
  }
  if (is_stream()) {
    send_draft();
  } else if (!target_.empty()) {
    publish_draft();
  } else if (::close(std::exchange(draft_, -1)) != 0) {
    detail::fail_system("cannot write", name_);
  }
}

void write_file(const std::string& path, std::string_view contents) {
  OutputFile file(path);
  file.write(contents);
  file.commit();
}

void remove_unfinished_outputs() noexcept {
  for (const auto& draft : named_drafts) {
    if (const char* path = draft.load()) ::unlink(path);
  }
}

}  // namespace hotloop::io
