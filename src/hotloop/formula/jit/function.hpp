#pragma once

#include <list>
#include <mutex>

#include "hotloop/formula/jit/lowering.hpp"

namespace hotloop::formula::jit {

/// A whole function for arguments of one layout. Its C++ is compiled when it first runs.
class Kernel {
 public:
  Kernel(const Program& program, Sites sites, const Layout& arguments, bool has_gpu);

  [[nodiscard]] bool serves(const Sites& sites, const Layout& arguments, bool has_gpu) const {
    return has_gpu == manifest_.has_gpu && arguments == manifest_.arguments && sites == given_sites_;
  }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::string& gpu_source() const { return gpu_source_; }
  /// How often a loop has run on the GPU, in all calls.
  [[nodiscard]] Word launches() const { return launches_; }
  [[nodiscard]] const std::vector<LoopReport>& loops() const { return loops_; }

  /// Takes the arguments from run.words and leaves the result there, or else returns false. Ctrl-C does that
  /// too.
  bool operator()(Run& run);
  /// After a call: each kind of error once.
  void report_float_errors(const Session& session, const std::function<void(const FloatError&)>& hear) const;

 private:
  bool run_with_gpu(Run& run);

  Sites given_sites_;
  Manifest manifest_;
  std::string source_;
  std::string gpu_source_;
  std::vector<LoopReport> loops_;
  std::atomic<Entry*> entry_ = nullptr;
  std::atomic<GpuEntry*> gpu_entry_ = nullptr;
  std::atomic<Word> launches_ = 0;
};

/// A program whose last definition is the library, with its kernels so far. It is safe to share between
/// threads.
class Function {
 public:
  explicit Function(Program program) : program_(std::move(program)) {}

  /// Throws if the program cannot be compiled for these arguments.
  Kernel& kernel_for(const Sites& sites, const Layout& arguments, bool has_gpu);

 private:
  Program program_;
  std::mutex mutex_;
  std::list<Kernel> kernels_;
};

}  // namespace hotloop::formula::jit
