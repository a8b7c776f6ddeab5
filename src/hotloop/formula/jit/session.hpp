#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "hotloop/formula/detail/code.hpp"
#include "hotloop/formula/jit/gpu.hpp"
#include "hotloop/formula/jit/layout.hpp"
#include "hotloop/formula/jit/run.hpp"
#include "hotloop/kokkos_ext/executor.hpp"

namespace hotloop::formula::jit {

/// The least work in a chunk for each byte of its own counts, which it must clear and then add up.
inline constexpr double nanoseconds_per_counted_byte = 12;

/// Work that compiled code leaves to Python, such as formatting, or to NumPy's own compiled routines.
struct HostCall {
  std::string function;
  Layout arguments;  // a tuple
  Layout result;
  bool operator==(const HostCall&) const = default;
};

/// An exception that compiled code may raise.
struct Failure {
  std::string type;  // a built-in class of Python's
  std::string message;
  bool operator==(const Failure&) const = default;
};

/// A loop that has code for the threads of a GPU.
struct GpuLoop {
  struct Use {
    bool is_read = false;
    bool is_written = false;
  };
  Word given = 0;  // words, of which the first stand for its arrays
  Word partials = 0;
  bool may_fail = false;
  std::vector<Use> arrays{};
};

/// All that a compiled function refers to by number.
struct Manifest {
  Sites sites;
  Layout arguments;  // a tuple
  Layout result;
  std::vector<Layout> keys;  // by which tables are searched
  std::vector<HostCall> calls;
  std::vector<std::string> texts;  // in UTF-8; they are the first strings of each call
  std::vector<Failure> failures;
  std::vector<detail::Site> float_errors;
  std::vector<GpuLoop> gpu_loops;
  bool has_gpu = false;  // whether any argument lies on one
  bool draws_numbers = false;
  bool outlives_faults = false;  // whether an array that the function makes can be seen after a fault
};

/// The surroundings of one call, which all its chunks share.
class Session {
 public:
  Session(const Manifest& of_function, Executor on);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// Puts the result into run.words, or else returns false with the exception in `run`. Any thread may call.
  virtual bool call_host(Run& run, const HostCall& call, const Word* arguments) = 0;

  /// Python's own, which differs between processes.
  virtual Word hash_of(std::u32string_view text) = 0;

  /// Equal strings have the same number.
  Word number_of(std::u32string_view text);
  [[nodiscard]] std::u32string_view text(Word number) const { return texts_[number].characters; }
  Word hash_of_text(Word number);

  const Manifest& manifest;
  Executor executor;
  std::unique_ptr<Gpu> gpu;  // if the manifest has one
  Word deepest_recursion = 1000;
  Word hash_of_none = 0;
  std::vector<std::int64_t> status;  // has the flags of the float errors (detail/launch.hpp)

 private:
  struct Text {
    std::u32string characters;
    std::optional<Word> hash;
  };

  std::deque<Text> texts_;
  std::unordered_map<std::u32string_view, Word> numbers_;
};

/// Makes the data of an array outlive its block.
const std::shared_ptr<void>& shared_data(Block& array);

}  // namespace hotloop::formula::jit
