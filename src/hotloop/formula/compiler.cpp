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
  for (const fs::path& name : {original, original.filename(), fs::path("g++")}) {
    if (fs::path found = find_program(name); !found.empty()) return found;
  }
  return {};
}

std::vector<std::string> compile_options(bool nvcc) {
  std::vector<std::string> options = toolchain().flags;
  if (built_with_nvcc() && !nvcc) {
    // Those for the language, the code, the machine and macros are g++'s.
    std::erase_if(options,
                  [](const std::string& flag) { return flag.find_first_of("sfmD") != 1 || flag[0] != '-'; });
  }
  options.insert(options.end(), {"-O2", "-shared", "-w"});
  if (!nvcc) options.insert(options.end(), {"-pipe", "-fvisibility-inlines-hidden"});
  for (const fs::path& folder : toolchain().include_folders) options.push_back("-I" + folder.string());
  return options;
}

std::string identity_of(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return concat(file.string(), ' ', status.st_size, ' ', status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec,
                '\n');
}

/// All that shapes a library besides its source and the compiler. The flags name the instruction set and
/// the GPU, never "native", so machines that share a home folder can share the cache.
const std::string& build_identity() {
  static const std::string identity = [] {
    std::vector<std::string> files;
    for (const fs::path& library : toolchain().libraries) files.push_back(identity_of(library));
    std::error_code missing;  // the compiler will say so
    for (const auto& entry :
         fs::recursive_directory_iterator(toolchain().include_folders.at(0) / "hotloop", missing)) {
      if (entry.path().extension() == ".hpp") files.push_back(identity_of(entry.path()));
    }
    std::ranges::sort(files);
    std::string text;
    for (const std::string& option : compile_options(built_with_nvcc())) text += option + '\n';
    for (const std::string& file : files) text += file;
    return text;
  }();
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
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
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

fs::path compile(const fs::path& compiler, bool nvcc, const std::string& source, const fs::path& folder) {
  if (compiler.empty()) {
    fail(ErrorKind::runtime, "compiling a function needs ",
         nvcc ? "nvcc, from the CUDA toolkit, and g++ 12 or newer" : "g++ 12 or newer",
         ", and none was found; install it (apt install g++, dnf install gcc-c++, conda install gxx or ",
         "module load gcc), or set HOTLOOP_CXX to its path");
  }
  const fs::path source_file = folder / "function.cpp";
  fs::path library = folder / "function.so";
  if (!(std::ofstream(source_file) << source << std::flush))
    fail(ErrorKind::io, "cannot write ", source_file.string());

  std::vector<std::string> command = compile_options(nvcc);
  command.insert(command.begin(), compiler);
  command.insert(command.end(), {source_file, "-o", library});
  for (const fs::path& needed : toolchain().libraries) {
    command.insert(command.end(), {"-L" + needed.parent_path().string(), "-l:" + needed.filename().string()});
  }
  command.emplace_back("-lm");
  if (!Child(std::move(command), folder / "log").wait()) {
    std::ostringstream log;
    log << std::ifstream(folder / "log").rdbuf();
    fail(ErrorKind::runtime, compiler.string(),
         " could not compile the function (it must be g++ 12 or newer):\n", log.str().substr(0, longest_log));
  }
  return library;
}

}  // namespace

void* compile_symbol(const std::string& source, const std::string& symbol, Uses uses) {
  const bool nvcc = uses == Uses::kokkos && built_with_nvcc();
  const fs::path compiler = find_compiler(nvcc);
  void* const library = detail::load_cached(
      build_identity() + identity_of(compiler) + (nvcc ? identity_of(find_program("nvcc")) : "") + source,
      [&](const fs::path& folder) { return compile(compiler, nvcc, source, folder); });
  void* const address = dlsym(library, symbol.c_str());
  if (address == nullptr) fail(ErrorKind::runtime, "the compiled code does not define ", symbol);
  return address;
}

}  // namespace hotloop::formula
