#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "command.hpp"
#include "console.hpp"
#include "hotloop/core/output_file.hpp"
#include "hotloop/mpi/world.hpp"

namespace hotloop::app {
namespace {

bool names_standard_output(const std::string& path) {
  struct stat named {};
  struct stat standard {};
  return path == "-" || (::stat(path.c_str(), &named) == 0 && ::fstat(STDOUT_FILENO, &standard) == 0 &&
                         named.st_dev == standard.st_dev && named.st_ino == standard.st_ino);
}

}  // namespace

double parse_real(std::string_view option, std::string_view text) {
  const std::optional<double> value = parse_argument<double>(text);
  if (!value) fail(ErrorKind::invalid_argument, option, " is ", io::quoted_text(text), ", expected a number");
  return *value;
}

Index parse_integer(std::string_view option, std::string_view text, Index least, Index most) {
  std::optional<Index> value = parse_argument<Index>(text);
  const double real = parse_argument<double>(text).value_or(0.5);
  if (!value && std::abs(real) < 0x1p53 && real == std::trunc(real)) value = static_cast<Index>(real);
  if (!value)
    fail(ErrorKind::invalid_argument, option, " is ", io::quoted_text(text), ", expected an integer");
  require(*value >= least && *value <= most, option, " is ", *value, ", expected ", least, " to ", most);
  return *value;
}

Executor Context::executor(Faster faster) const {
  if (device == "cuda") return Executor::device();
  return device == "auto" && faster == Faster::gpu ? Executor::fastest() : Executor::host();
}

void Context::deliver(std::string_view as_json, std::string_view as_text) const {
  if (!mpi::is_root()) return;
  erase_progress();
  io::write_file(output, json ? std::string(as_json) + "\n" : std::string(as_text));
}

void Context::summarize(std::string_view as_json, std::string_view as_text) const {
  if (!json && names_standard_output(output)) return note(io::trimmed(as_text));
  if (!mpi::is_root()) return;
  erase_progress();
  io::write_file("-", json ? std::string(as_json) + "\n" : std::string(as_text));
}

void Context::describe_output(io::OrderedJson description) const {
  description["output"] = output;
  if (json) summarize(io::json_text(description), {});
}

void Context::note(std::string_view message) const {
  if (!quiet) print_message(message);
}

}  // namespace hotloop::app
