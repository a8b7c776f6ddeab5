#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace hotloop::io {

class InputFile;

// All the bytes of a file. Copies share them.
class FileContents {
 public:
  // Zero bytes that follow the text, so that a parser may load whole words at its end.
  static constexpr std::size_t padding = 80;

  explicit FileContents(std::string text = {});

  [[nodiscard]] std::string_view text() const { return text_; }

  // Copies a part of `text`. For a mapped file this reads it, which costs a third of faulting its pages in
  // and out.
  void copy(std::string_view part, char* into) const;
  // Lets a part of a mapped file leave resident memory. It stays readable.
  void release(std::string_view part) const;

 private:
  friend class InputFile;
  FileContents(std::shared_ptr<const void> mapping, std::string_view text, const InputFile& file);

  std::shared_ptr<const void> owner_;
  std::string_view text_;
  std::shared_ptr<const InputFile> mapped_;
};

// Whether a regular file is in the system's cache, to judge by its middle.
bool is_cached(const std::string& path);

// A file, a pipe or standard input ("-"), open for reading.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  // Bytes in memory that stand in for a pipe.
  static InputFile from_bytes(std::string bytes, std::string name);

  // What messages call it.
  [[nodiscard]] const std::string& name() const { return name_; }
  // Known for regular files, which alone can be read at any offset.
  [[nodiscard]] std::optional<std::int64_t> size() const { return size_; }

  // The next `count` bytes, or fewer at the end, without consuming them.
  std::string_view peek(std::size_t count);
  // Fills `buffer` with the next bytes and returns their number, which falls short only at the end.
  std::size_t read(std::span<std::byte> buffer);
  // Fills `buffer` from a regular file. Threads may call it at once.
  void read_at(std::int64_t offset, std::span<std::byte> buffer) const;

  // Everything not yet consumed; an error beyond `max_bytes`. A pipe is also given up as soon as it has
  // sent `max_line_bytes` with no line end.
  FileContents contents(std::int64_t max_bytes = INT64_MAX, std::int64_t max_line_bytes = INT64_MAX);

 private:
  InputFile() = default;
  std::size_t read_unbuffered(std::span<std::byte> buffer);
  FileContents map();

  std::string name_;
  std::shared_ptr<const int> descriptor_;
  std::optional<std::int64_t> size_;
  std::int64_t consumed_ = 0;
  std::string peeked_;
};

}  // namespace hotloop::io
