#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace hotloop::io {

// An output that takes its name only when `commit` succeeds. Until then an earlier file of that name stays
// whole, whatever happens to the process or the disk.
//
// A symbolic link is followed and kept, and a replaced file keeps its permissions. Standard output ("-" or
// ""), pipes and devices cannot be replaced, and are written as the data comes.
class OutputFile {
 public:
  // Fails at once if the place cannot be written, so open outputs before long work.
  explicit OutputFile(const std::string& path);
  // Opens the `temporary_path` of another process's output, to fill parts of it. That process commits it.
  struct Shared {
    std::string temporary_path;
  };
  OutputFile(const std::string& path, const Shared& shared);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // What messages call it.
  [[nodiscard]] const std::string& name() const { return name_; }
  // Whether it is standard output, a pipe or a device.
  [[nodiscard]] bool is_stream() const { return stream_ >= 0; }

  // Takes the room for a file of this size at once, where the file system can: a disk that is too small then
  // fails before the work, and writing is quicker.
  void reserve(std::int64_t bytes);
  // Appends, through a buffer.
  void write(std::string_view text);
  void write(std::span<const std::byte> bytes);
  // Writes at an offset. What is out of order for a stream waits in a temporary file until `commit`.
  // Threads may call it at once on a regular file to which nothing is appended.
  void write_at(std::int64_t offset, std::span<const std::byte> bytes);

  // An empty file that a library or other processes can open by name and fill, in place of `write`.
  // They close it before `commit`.
  const std::string& temporary_path();

  void commit();

 private:
  void open_draft();
  void open_named_draft();
  void name_draft();
  void put(std::int64_t offset, std::span<const std::byte> bytes);
  void flush();
  void send_draft();
  void publish_draft();
  void forget_draft();

  std::string name_;
  std::string target_;
  std::string draft_path_;
  std::string buffer_;
  int stream_ = -1;
  int draft_ = -1;
  int registry_slot_ = -1;
  std::int64_t appended_ = 0;
  std::int64_t sent_ = 0;
  bool replaces_ = false;
  std::atomic<std::int64_t> unsynced_ = 0;
};

// Writes and commits a whole file.
void write_file(const std::string& path, std::string_view contents);

// Deletes the temporary files of all open outputs. A signal handler may call it.
void remove_unfinished_outputs() noexcept;

}  // namespace hotloop::io
