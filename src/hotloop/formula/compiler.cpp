#include "hotloop/formula/compiler.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <optional>
#include <thread>
#include <vector>

#include "hotloop/core/error.hpp"
#include "hotloop/core/progress.hpp"
#include "hotloop/core/toolchain.hpp"
#include "hotloop/formula/detail/cache.hpp"

namespace hotloop::formula {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_log = 3000;
// A smaller cache would keep making and dropping the precompiled header, which has over 100 MB.
constexpr std::uintmax_t least_cache_for_header = std::uintmax_t{256} << 20U;
constexpr const char* how_to_get_a_compiler =
    "install GCC 11 or later (apt install g++, dnf install gcc-toolset-14, conda install gxx or module load "
    "gcc), or set HOTLOOP_CXX to the path of that or of Clang 16 or later";

bool built_with_nvcc() { return toolchain().compiler.find("nvcc") != std::string::npos; }

fs::path find_program(const fs::path& name) {
  const auto runs = [](const fs::path& path) {
    return access(path.c_str(), X_OK) == 0 && !fs::is_directory(path);
  };
  if (name.has_parent_path()) return runs(name) ? name : fs::path();
  const char* const search_path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  std::istringstream folders(search_path == nullptr ? "" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::path(folder).is_absolute() && runs(folder / name)) return folder / name;
  }
  return {};
}

/// The compiler that built hotloop, or, since a wheel is built elsewhere, one of the same name.
fs::path find_compiler(bool nvcc) {
  const fs::path original = toolchain().compiler;
  if (nvcc) return find_program("nvcc").empty() ? fs::path() : find_program(original);
  const char* const chosen = std::getenv("HOTLOOP_CXX");  // NOLINT(concurrency-mt-unsafe)
  if (chosen != nullptr) return find_program(chosen);
  if (built_with_nvcc()) return find_program("g++");
  for (const fs::path& name : {original, original.filename(), fs::path("g++"), fs::path("clang++")}) {
    if (fs::path found = find_program(name); !found.empty()) return found;
  }
  return {};
}

std::string identity_of(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return concat(file.string(), ' ', status.st_size, ' ', status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec,
                '\n');
}

fs::path own_headers() { return toolchain().include_folders.at(0) / "hotloop"; }

const std::string& identity_of_headers() {
  static const std::string identity = [] {
    std::vector<std::string> files;
    std::error_code missing;  // the compiler will say so
    for (const auto& entry : fs::recursive_directory_iterator(own_headers(), missing)) {
      if (entry.path().extension() == ".hpp") files.push_back(identity_of(entry.path()));
    }
    std::ranges::sort(files);
    std::string text;
    for (const std::string& file : files) text += file;
    return text + identity_of(toolchain().libraries.back());  // which stands for Kokkos's headers
  }();
  return identity;
}

/// The libstdc++ of this process.
fs::path loaded_standard_library() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&std::terminate), &found);
  return found.dli_fname;
}

/// That of the libraries that are loaded, even if their files are replaced later.
const std::string& identity_of_library() {
  static const std::string identity =
      identity_of(toolchain().libraries.front()) + identity_of(loaded_standard_library());
  return identity;
}

/// A process that is ended if its owner is cancelled.
class Child {
 public:
  Child(std::vector<std::string> command, const fs::path& log) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& argument : command) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    const int error = posix_spawn(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
      fail(ErrorKind::runtime, "cannot run ", command[0], ": ", std::generic_category().message(error));
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ == 0) return;
    kill(id_, SIGTERM);
    waitpid(id_, nullptr, 0);
  }

  /// Returns whether it succeeded.
  bool wait() {
    Task waiting("compile", 1);
    int status = 0;
    while (waitpid(id_, &status, WNOHANG) == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(4));
      waiting.advance(0);
    }
    id_ = 0;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) fail(ErrorKind::cancelled, "interrupted");
    return status == 0;
  }

 private:
  pid_t id_ = 0;
};

class Compiler {
 public:
  explicit Compiler(Uses uses)
      : nvcc_(uses == Uses::kokkos && built_with_nvcc()),
        program_(find_compiler(nvcc_)),
        options_(toolchain().flags) {
    if (uses == Uses::host_only) {
      // Those for the language, the code, the machine and macros suit both g++ and clang++.
      std::erase_if(options_, [](const std::string& flag) {
        return flag.find_first_of("sfmD") != 1 || flag[0] != '-' || flag.starts_with("-fopenmp");
      });
    }
    options_.insert(options_.end(), {"-O2", "-w"});
    if (!nvcc_) options_.insert(options_.end(), {"-pipe", "-fvisibility-inlines-hidden"});
    for (const fs::path& folder : toolchain().include_folders) options_.push_back("-I" + folder.string());
  }

  /// All that shapes an object besides its source. The flags name the instruction set and the GPU, never
  /// "native", so machines that share a home folder can share the cache.
  std::string identity() const {
    std::string text = identity_of(program_) + (nvcc_ ? identity_of(find_program("nvcc")) : "");
    for (const std::string& option : options_) text += option + '\n';
    return text + identity_of_headers();
  }

  void make_library(const std::string& source, const fs::path& library) const {
    if (program_.empty()) {
      fail(ErrorKind::runtime, "compiling a function needs ",
           nvcc_ ? "nvcc, from the CUDA toolkit, and " : "", "a C++ compiler, and none was found; ",
           how_to_get_a_compiler);
    }
    const fs::path folder = library.parent_path();
    const fs::path source_file = folder / "function.cpp";
    if (!(std::ofstream(source_file) << source << std::flush))
      fail(ErrorKind::io, "cannot write ", source_file.string());

    std::vector<std::string> arguments{"-shared", source_file, "-o", library};
    for (const fs::path& needed : toolchain().libraries) {
      arguments.push_back("-L" + needed.parent_path().string());
      arguments.push_back("-l:" + needed.filename().string());
    }
    if (!nvcc_) add_standard_library(arguments, folder);
    arguments.emplace_back("-lm");

    // Clang refuses a precompiled header once the system's headers are updated, so it gets a second try.
    const fs::path header = folder / "precompiled.hpp";
    if (source.find("formula/detail/on_host.hpp") != std::string::npos && precompile_as(header)) {
      std::vector<std::string> with_header = arguments;
      with_header.insert(with_header.begin(), {"-include", header});
      if (!errors_of(with_options(with_header), folder)) return;
    }
    if (const auto errors = errors_of(with_options(arguments), folder)) explain(*errors, folder);
  }

 private:
  std::vector<std::string> with_options(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), options_.begin(), options_.end());
    return arguments;
  }

  /// The compiler may be newer than the libstdc++ of this process, as on a cluster or under conda. So the
  /// function is linked with that one, and takes what it lacks from the compiler's static library.
  void add_standard_library(std::vector<std::string>& arguments, const fs::path& folder) const {
    arguments.push_back(loaded_standard_library());
    errors_of({"-print-file-name=libstdc++.a"}, folder);
    std::string archive;
    std::getline(std::ifstream(folder / "log"), archive);
    if (!fs::path(archive).is_absolute()) return;  // It is a package of its own on some systems.
    // From GCC 13, <iostream> asks for a library that sets up the streams. hotloop has seen to that.
    arguments.insert(arguments.end(), {archive, "-Wl,--exclude-libs,libstdc++.a",
                                       "-Wl,--defsym,_ZSt21ios_base_library_initv=0"});
  }

  /// Runs the compiler, and returns what it printed if it failed.
  std::optional<std::string> errors_of(std::vector<std::string> arguments, const fs::path& folder) const {
    arguments.insert(arguments.begin(), program_);
    if (Child(std::move(arguments), folder / "log").wait()) return std::nullopt;
    return concat(std::ifstream(folder / "log").rdbuf());
  }

  /// Both g++ and clang++ take `header`.gch in place of `header`.
  bool precompile_as(const fs::path& header) const {
    const auto build = [&](const fs::path& output) {
      const fs::path input = own_headers() / "formula/detail/precompiled.hpp";
      return !errors_of(with_options({"-x", "c++-header", input, "-o", output}), output.parent_path());
    };
    std::error_code no_link;
    const auto link = [&](const fs::path& entry) {
      fs::create_hard_link(entry, header.string() + ".gch", no_link);
      return true;
    };
    return detail::cache_size_limit() >= least_cache_for_header &&
           detail::use_cached(identity(), ".gch", build, link) && !no_link;
  }

  [[noreturn]] void explain(const std::string& errors, const fs::path& folder) const {
    const fs::path check = own_headers() / "formula/detail/compiler_check.hpp";
    const auto verdict = errors_of({"-E", "-x", "c++", check, "-o", folder / "check"}, folder);
    if (verdict && verdict->find("unsupported_compiler") != std::string::npos) {
      fail(ErrorKind::runtime, program_.string(), " or its libstdc++ is too old to compile a function; ",
           how_to_get_a_compiler);
    }
    fail(ErrorKind::runtime, program_.string(), " could not compile the function:\n",
         errors.substr(0, longest_log));
  }

  bool nvcc_;
  fs::path program_;
  std::vector<std::string> options_;
};

}  // namespace

void* compile_symbol(const std::string& source, const std::string& symbol, Uses uses) {
  const Compiler compiler(uses);
  const auto build = [&](const fs::path& output) {
    compiler.make_library(source, output);
    return true;
  };
  void* library = nullptr;
  std::string refusal;
  const auto load = [&](const fs::path& path) {
    library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) refusal = dlerror();  // NOLINT(concurrency-mt-unsafe)
    return library != nullptr;
  };
  if (!detail::use_cached(compiler.identity() + identity_of_library() + source, ".so", build, load)) {
    fail(ErrorKind::runtime, "cannot load a compiled function: ", refusal,
         "; if that file system forbids running code, set HOTLOOP_CACHE_DIR to a folder on another");
  }
  void* const address = dlsym(library, symbol.c_str());
  if (address == nullptr) fail(ErrorKind::runtime, "the compiled code does not define ", symbol);
  return address;
}

}  // namespace hotloop::formula
