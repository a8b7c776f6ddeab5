// A subcommand is one file, <name>_command.cpp, that declares its arguments and registers itself:
//
//     Action define_greet(Command& command) {
//       auto name = std::make_shared<std::string>();
//       command.argument("NAME", *name, "Whom to greet");
//       command.example("hotloop greet Ada");
//       return [name](const Context& context) { context.deliver(io::json_text(*name), *name); };
//     }
//     const Registration greet_registration("greet", "Say hello", define_greet);
//
// Whatever the action throws becomes one line on standard error and exit status 2.
#pragma once

#include <charconv>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "faster_device.hpp"
#include "hotloop/core/text.hpp"
#include "hotloop/io/json.hpp"
#include "hotloop/kokkos_ext/executor.hpp"
#include "hotloop/table/table.hpp"

// Only command.cpp includes CLI11, which takes longer to compile than any command.
namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace hotloop::app {

// The options that every subcommand has. Under MPI the action runs on all ranks, and only the root prints.
struct Context {
  bool json = false;
  bool quiet = false;
  std::string output;  // Empty for standard output, as all of io understands it.
  int threads = 0;
  std::string device = "auto";

  // The device that --device names. `auto` takes the faster one, if the build has it: see faster_device.hpp.
  [[nodiscard]] Executor executor(Faster faster = Faster::cpu) const;
  // The result, in the form that --json chooses: to -o, or else to standard output.
  void deliver(std::string_view as_json, std::string_view as_text = {}) const;
  // The same to standard output, for a summary beside the file that -o names. Unless --json is given, it
  // goes to standard error if -o is standard output too.
  void summarize(std::string_view as_json, std::string_view as_text) const;
  // With --json, describes an array that went to the .npy file that -o names.
  void describe_output(io::OrderedJson description) const;
  // A line on standard error, unless --quiet.
  void note(std::string_view message) const;
};

using Action = std::function<void(const Context&)>;

// Nothing unless all of the text is such a number.
template <class T>
std::optional<T> parse_argument(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

// These take "1e6" for an integer too. Errors name the option.
double parse_real(std::string_view option, std::string_view text);
Index parse_integer(std::string_view option, std::string_view text, Index least = INT64_MIN,
                    Index most = INT64_MAX);

// An option that has been declared.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required(bool is_required = true) const;
  Option choices(const std::vector<std::string>& allowed) const;
  // Lets one use give several values of a vector: --rank 8,16.
  Option split_at(char separator) const;
  // What --help shows for the value, such as "FILE".
  Option value_name(const std::string& name) const;
  Option excludes(Option other) const;

 private:
  CLI::Option* option_;
};

// Values are std::string, a number, or a std::optional or std::vector of one. They must outlive the action.
class Command {
 public:
  Command(CLI::App& app, Context& context);

  // A required positional argument. A vector takes all that remain.
  template <class T>
  Option argument(const std::string& name, T& value, const std::string& help) {
    return option(name, value, help).required().value_name("");
  }
  // `names` is like "-r,--rank". --help shows the present value as the default. A vector's option may repeat.
  template <class T>
  Option option(const std::string& names, T& value, const std::string& help) {
    const auto take = [&value,
                       name = names.substr(names.rfind(',') + 1)](const std::vector<std::string>& texts) {
      if constexpr (is_list<T>) {
        value.clear();
        for (const std::string& text : texts) assign(name, text, value.emplace_back());
      } else {
        assign(name, texts.back(), value);
      }
    };
    return add(names, help, take, {is_list<T>, kind_of(value), default_of(value)});
  }
  Option flag(const std::string& names, bool& value, const std::string& help);
  // For "--clip,!--no-clip", where giving neither means something too.
  Option flag(const std::string& names, std::optional<bool>& value, const std::string& help);
  // --separator, --header and the other options for tables; --dates only if asked for.
  void table_options(io::TableOptions& options, bool with_dates = false);

  void example(const std::string& command_line);
  // Sets the help for -o. If -o names one of these `formats`, --json prints a summary; else the JSON goes to
  // -o.
  void output(const std::string& help, std::vector<std::string> formats = {});
  // For main: makes --json agree with the name after -o, or refuses that name.
  void settle_format(Context& context) const;

  // For main: every part of an argument that could name an input file, such as FILE in NAME=FILE:COLUMN.
  [[nodiscard]] std::vector<std::string> possible_inputs() const;
  // For main: the version, the command and those of its arguments that bear on the result, in a fixed order.
  [[nodiscard]] std::vector<std::string> job_arguments() const;

 private:
  struct Form {
    bool list;
    std::string kind;
    std::string default_text;
  };

  template <class T>
  static constexpr bool is_list = requires(T& value) {
    value.emplace_back();
  };
  template <class T>
  static constexpr bool is_wrapper = is_list<T> || requires(T& value) {
    value.has_value();
  };

  template <class T>
  static void assign(const std::string& name, const std::string& text, T& value) {
    if constexpr (is_wrapper<T>) {
      assign(name, text, value.emplace());
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(parse_real(name, text));
    } else if constexpr (std::is_integral_v<T>) {
      constexpr auto most = std::min<std::uint64_t>(std::numeric_limits<T>::max(), INT64_MAX);
      value =
          static_cast<T>(parse_integer(name, text, std::numeric_limits<T>::min(), static_cast<Index>(most)));
    } else {
      value = text;
    }
  }
  template <class T>
  static std::string kind_of(const T& /*value*/) {
    if constexpr (is_wrapper<T>) return kind_of(typename T::value_type{});
    return std::is_floating_point_v<T> ? "NUMBER" : std::is_integral_v<T> ? "N" : "TEXT";
  }
  template <class T>
  static std::string default_of(const T& value) {
    if constexpr (is_wrapper<T>) {
      return {};
    } else {
      return concat(value);
    }
  }

  Option add(const std::string& names, const std::string& help,
             const std::function<void(const std::vector<std::string>&)>& take, const Form& form);

  CLI::App& app_;
  const Context& context_;
  std::string examples_;
  std::vector<std::string> formats_;
};

struct Registration {
  Registration(const char* name, const char* summary, Action (*define)(Command&)) noexcept;
};

// Does what the arguments say, on all ranks if a launcher started several. Help and version need no MPI.
void run_command_line(int argc, const char* const* argv);

}  // namespace hotloop::app
