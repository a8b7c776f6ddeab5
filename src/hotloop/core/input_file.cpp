#include "hotloop/core/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "hotloop/core/system_error.hpp"

namespace hotloop::io {
namespace {

std::size_t page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace

FileContents::FileContents(std::string text) {
  const std::size_t size = text.size();
  text.append(padding, '\0');
  const auto owner = std::make_shared<const std::string>(std::move(text));
  text_ = {owner->data(), size};
  owner_ = owner;
}

FileContents::FileContents(std::shared_ptr<const void> mapping, std::string_view text, const InputFile& file)
    : owner_(std::move(mapping)), text_(text), mapped_(std::make_shared<InputFile>(file)) {}

void FileContents::copy(std::string_view part, char* into) const {
  if (!mapped_) return void(part.copy(into, part.size()));
  mapped_->read_at(part.data() - static_cast<const char*>(owner_.get()),
                   std::as_writable_bytes(std::span(into, part.size())));
}

void FileContents::release(std::string_view part) const {
  if (!mapped_) return;
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(part.data()) % page_bytes();
  ::madvise(const_cast<char*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

bool is_cached(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  char byte = 0;
  const iovec probe{&byte, 1};
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool found = ::preadv2(descriptor, &probe, 1, status.st_size / 2, RWF_NOWAIT) == 1;
  ::close(descriptor);
  return found;
}

InputFile::InputFile(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  const int opened =
      path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0) detail::fail_system("cannot open", name_);
  descriptor_ = {new int(opened), [](const int* descriptor) {
                   ::close(*descriptor);
                   delete descriptor;
                 }};
  struct stat status {};
  if (::fstat(opened, &status) != 0) detail::fail_system("cannot open", name_);
  if (S_ISDIR(status.st_mode)) detail::fail_system("cannot open", name_, EISDIR);
  // Files in /proc claim to be empty, and a redirected standard input may be partly consumed.
  if (S_ISREG(status.st_mode) && status.st_size > 0 && ::lseek(opened, 0, SEEK_CUR) == 0)
    size_ = status.st_size;
}

InputFile InputFile::from_bytes(std::string bytes, std::string name) {
  InputFile file;
  file.name_ = std::move(name);
  file.peeked_ = std::move(bytes);
  return file;
}

std::size_t InputFile::read_unbuffered(std::span<std::byte> buffer) {
  std::size_t filled = 0;
  while (descriptor_ && filled < buffer.size()) {
    const ssize_t count = ::read(*descriptor_, buffer.data() + filled, buffer.size() - filled);
    if (count == 0) break;
    if (count > 0) {
      filled += static_cast<std::size_t>(count);
    } else if (errno != EINTR) {
      detail::fail_system("cannot read", name_);
    }
  }
  return filled;
}

std::string_view InputFile::peek(std::size_t count) {
  if (const std::size_t held = peeked_.size(); held < count) {
    peeked_.resize(count);
    peeked_.resize(held + read_unbuffered(std::as_writable_bytes(std::span(peeked_).subspan(held))));
  }
  return std::string_view(peeked_).substr(0, count);
}

std::size_t InputFile::read(std::span<std::byte> buffer) {
  if (buffer.empty()) return 0;
  const std::size_t held = std::min(peeked_.size(), buffer.size());
  std::memcpy(buffer.data(), peeked_.data(), held);
  peeked_.erase(0, held);
  const std::size_t count = held + read_unbuffered(buffer.subspan(held));
  consumed_ += static_cast<std::int64_t>(count);
  return count;
}

void InputFile::read_at(std::int64_t offset, std::span<std::byte> buffer) const {
  if (!size_) detail::fail_system("cannot read", name_, ESPIPE);
  while (!buffer.empty()) {
    const ssize_t count = ::pread(*descriptor_, buffer.data(), buffer.size(), offset);
    if (count == 0) fail(ErrorKind::io, name_, " became shorter while it was read");
    if (count > 0) {
      buffer = buffer.subspan(static_cast<std::size_t>(count));
      offset += count;
    } else if (errno != EINTR) {
      detail::fail_system("cannot read", name_);
    }
  }
}

FileContents InputFile::map() {
  // The file lies over the start of a larger zeroed mapping, which supplies the padding.
  const auto size = static_cast<std::size_t>(size_.value_or(0));
  const std::size_t reserved = size + page_bytes();
  void* start = ::mmap(nullptr, reserved, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) detail::fail_system("cannot map the " + std::to_string(size) + " bytes of", name_);
  std::shared_ptr<void> mapping(start, [reserved](void* address) { ::munmap(address, reserved); });
  if (::mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, *descriptor_, 0) == MAP_FAILED) {
    detail::fail_system("cannot map", name_);
  }
  const std::string_view whole(static_cast<const char*>(start), size);
  return {std::move(mapping), whole.substr(static_cast<std::size_t>(consumed_)), *this};
}

FileContents InputFile::contents(std::int64_t max_bytes, std::int64_t max_line_bytes) {
  constexpr std::size_t piece = std::size_t{1} << 16;
  const auto check_size = [&](std::int64_t bytes) {
    if (bytes > max_bytes)
      fail(ErrorKind::invalid_argument, name_, " is larger than the limit of ", max_bytes, " bytes");
  };
  check_size(size_.value_or(0) - consumed_);
  if (size_ && std::cmp_greater(*size_, 16 * piece)) return map();

  std::string text;
  std::int64_t open_line = 0;
  for (std::size_t count = piece; count == piece;) {
    const std::size_t held = text.size();
    text.resize(held + piece);
    count = read(std::as_writable_bytes(std::span(text).subspan(held)));
    text.resize(held + count);
    check_size(std::ssize(text));
    const bool has_line_end = text.find_first_of("\r\n", held) != std::string::npos;
    open_line = has_line_end ? 0 : open_line + static_cast<std::int64_t>(count);
    if (open_line > max_line_bytes) {
      fail(ErrorKind::invalid_argument, name_, " has a line longer than the limit of ", max_line_bytes,
           " bytes");
    }
  }
  return FileContents(std::move(text));
}

}  // namespace hotloop::io
