#pragma once

#include <optional>
#include <string>

#include "hotloop/core/output_file.hpp"
#include "hotloop/io/npy_header.hpp"

namespace hotloop::io {

// The size of a pipe cannot be checked ahead, and even planning its blocks takes memory.
inline constexpr Index max_piped_npy_bytes = Index{1} << 40;

// `missing_together` makes both parts NaN where one is, so that skipping NaN skips the whole number.
enum class ComplexNumbers : std::uint8_t { refused, as_parts, missing_together };

// Who copies a block out of a file: the calling thread alone, or all of the host's.
enum class Threads : bool { one, all };

// A .npy file, read whole or in parts. Arrays come in native byte order, and in the file's memory order.
class NpyFile {
 public:
  // Refuses a regular file whose size is not what its header promises.
  explicit NpyFile(InputFile file, ComplexNumbers complex_numbers = ComplexNumbers::refused);

  [[nodiscard]] const NpyHeader& header() const { return header_; }

  // Promises that reads go through the file once, so that a pipe need not be held in memory.
  void expect_one_pass() { one_pass_ = true; }

  Array read();
  // Returns the start of `storage`, filled and shaped as the box. With one thread, any thread may call it.
  Array read(const Box& box, const Array& storage, Threads threads = Threads::one);
  [[nodiscard]] bool is_pipe() const { return !file_.size(); }

 private:
  void read_box(const Box& box, std::byte* into);
  void read_elements(Index first, Index count, std::byte* into);
  void check_size(Index data_bytes) const;
  void hold_rest_of_pipe();
  void read_bytes(Index offset, std::span<std::byte> into);

  InputFile file_;
  NpyHeader header_;
  ComplexNumbers complex_numbers_;
  bool one_pass_ = false;
  Index passed_ = 0;
  std::optional<FileContents> held_;
};

Array read_npy(const std::string& path);

// Takes an array of any strides, in any memory.
void write_npy(OutputFile& file, const Array& array);
void write_npy(const std::string& path, const Array& array);
// The last axis of `parts` holds the real and the imaginary part.
void write_complex_npy(const std::string& path, const Array& parts);

}  // namespace hotloop::io
