#include "command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <filesystem>
#include <map>
#include <set>

#include "console.hpp"
#include "hotloop/core/comma_separated.hpp"
#include "hotloop/mpi/world.hpp"
#include "hotloop/table/csv_writer.hpp"
#include "same_job.hpp"

namespace hotloop::app {
namespace {

struct Definition {
  std::string summary;
  Action (*define)(Command&);
};

std::map<std::string, Definition>& definitions() {
  static std::map<std::string, Definition> by_name;
  return by_name;
}

std::string command_names() {
  return comma_separated(definitions(), [](const auto& entry) { return entry.first; });
}

void refuse_to_overwrite_input(const std::string& output, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code no_such_file;
    const bool same = std::filesystem::is_regular_file(output, no_such_file) &&
                      std::filesystem::equivalent(output, path == "-" ? "/dev/stdin" : path, no_such_file);
    require(!same, "-o ", output, " would replace ", path == "-" ? "standard input" : "the input " + path,
            "; choose another name");
  }
}

}  // namespace

Option Option::required(bool is_required) const { return Option(option_->required(is_required)); }
Option Option::split_at(char separator) const { return Option(option_->delimiter(separator)); }
Option Option::value_name(const std::string& name) const { return Option(option_->type_name(name)); }
Option Option::excludes(Option other) const { return Option(option_->excludes(other.option_)); }

Option Option::choices(const std::vector<std::string>& allowed) const {
  option_->check([allowed](const std::string& text) {
    if (std::find(allowed.begin(), allowed.end(), text) != allowed.end()) return std::string();
    return "got " + io::quoted_text(text) + ", expected one of " + CLI::detail::join(allowed, ", ");
  });
  return value_name("{" + CLI::detail::join(allowed, ",") + "}");
}

Command::Command(CLI::App& app, Context& context) : app_(app), context_(context) {
  app_.option_defaults()->group("Common options");
  option("-o,--output", context.output, "Write the result to this file, not to standard output")
      .value_name("FILE");
  flag("--json", context.json, "Print the result as JSON");
  option("--threads", context.threads, "CPU threads; 0 means OMP_NUM_THREADS, or else the free cores");
  option("--device", context.device, "Where to compute; gpu means cuda")
      .choices({"auto", "cpu", "cuda", "gpu"});
  flag("-q,--quiet", context.quiet, "Show no progress or notes");
  app_.add_flag("--alone")->disable_flag_override()->description(
      "Under mpirun or srun, work alone and not as one rank of a job");
  app_.option_defaults()->group("Options");
}

Option Command::add(const std::string& names, const std::string& help,
                    const std::function<void(const std::vector<std::string>&)>& take, const Form& form) {
  const auto callback = [take](const CLI::results_t& texts) {
    take(texts);
    return true;
  };
  CLI::Option* option = app_.add_option(names, CLI::callback_t(callback), help);
  option->type_name(form.kind)->default_str(form.default_text);
  if (form.list) option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (form.list && option->get_positional()) option->expected(1, -1)->allow_extra_args();
  return Option(option);
}

Option Command::flag(const std::string& names, bool& value, const std::string& help) {
  return Option(app_.add_flag_function(
      names, [&value](std::int64_t count) { value = count > 0; }, help));
}

Option Command::flag(const std::string& names, std::optional<bool>& value, const std::string& help) {
  return Option(app_.add_flag_function(
      names, [&value](std::int64_t count) { value = count > 0; }, help));
}

void Command::table_options(io::TableOptions& options, bool with_dates) {
  using Texts = std::vector<std::string>;
  app_.option_defaults()->group("Tables (needed only where a file is ambiguous)");
  const auto take_separator = [&options](const Texts& texts) {
    options.separator = texts[0] == "tab" || texts[0] == "\\t" ? "\t" : texts[0] == "space" ? " " : texts[0];
  };
  add("--separator", "One character, '::', tab or space", take_separator, {false, "TEXT", ""});
  const auto take_decimal = [&options](const Texts& texts) { options.decimal = texts[0][0]; };
  add("--decimal", "The decimal mark: . or ,", take_decimal, {}).choices({".", ","}).value_name("MARK");
  flag("--header,!--no-header", options.header, "Whether the first row names the columns");
  option("--encoding", options.encoding, "Of the text, such as latin1; by default UTF-8 or marked UTF-16");
  option("--skip-lines", options.skip_lines, "Lines to pass over at the top");
  option("--missing", options.missing, "What stands for a missing value, such as M or -9999; may repeat");
  flag("--keep-empty-rows,!--skip-empty-rows", options.keep_empty_rows,
       "Whether an empty row holds missing values");
  // A job may have thousands of files alike.
  options.note = [&context = context_,
                  said = std::make_shared<std::set<std::string>>()](const std::string& text) {
    constexpr std::size_t most_notes = 5;
    if (said->size() > most_notes || !said->insert(text).second) return;
    context.note(said->size() > most_notes ? "more tables have lines that are not rows" : text);
  };
  const auto take_dates = [&options](const Texts& texts) {
    options.date_order = texts[0] == "day-first" ? io::DateOrder::day_first : io::DateOrder::month_first;
  };
  if (with_dates)
    add("--dates", "How to read 01/02/2024", take_dates, {}).choices({"day-first", "month-first"});
  app_.option_defaults()->group("Options");
}

void Command::example(const std::string& command_line) {
  examples_ += "\n  " + command_line;
  app_.footer("Examples:" + examples_);
}

void Command::output(const std::string& help, std::vector<std::string> formats) {
  app_.get_option("--output")->description(help);
  formats_ = std::move(formats);
}

void Command::settle_format(Context& context) const {
  const auto is_named = [&](std::string_view format) { return io::has_extension(context.output, format); };
  if (std::ranges::any_of(formats_, is_named)) return;
  const std::string_view promised = io::non_text_extension(context.output);
  require(promised.empty(), "cannot write this result as ", promised, "; hotloop ", app_.get_name(),
          " --help says what -o takes");
  require(!context.json || !(is_named(".csv") || is_named(".tsv")), "--json does not write ", context.output,
          "; leave one of them out");
  context.json = context.json || is_named(".json");
}

std::vector<std::string> Command::possible_inputs() const {
  std::set<std::string> paths;
  for (const CLI::Option* option : app_.get_options()) {
    const std::string kind = option->get_type_name();
    const bool takes_file = kind.find("FILE") != std::string::npos || kind == "NAME=VALUES";
    const bool is_output = option->check_lname("output") || option->check_lname("plot");
    if (!option->get_positional() && (!takes_file || is_output)) continue;
    for (const std::string& text : option->results()) {
      const std::string value = text.substr(text.find('=') + 1);
      paths.insert({text, value, value.substr(0, value.rfind(':'))});
    }
  }
  return {paths.begin(), paths.end()};
}

std::vector<std::string> Command::job_arguments() const {
  std::vector<std::string> arguments{"hotloop " HOTLOOP_VERSION, app_.get_name()};
  for (const CLI::Option* option : app_.get_options()) {
    if (option->check_lname("threads") || option->check_lname("quiet")) continue;
    for (const std::string& text : option->results())
      arguments.push_back(option->get_positional() ? text : option->get_name() + "=" + text);
  }
  return arguments;
}

Registration::Registration(const char* name, const char* summary, Action (*define)(Command&)) noexcept {
  definitions()[name] = {summary, define};
}

namespace {

// The work that the arguments ask for. If that is only the help or the version, this prints it and gives
// none.
std::function<void()> parse_command_line(int argc, const char* const* argv) {
  CLI::App app("Numerical loops at the speed of the hardware.", "hotloop");
  app.footer("Examples:\n  hotloop info\n  hotloop sum weather.csv --column rain\n  hotloop COMMAND --help");
  app.set_version_flag("--version", "hotloop " HOTLOOP_VERSION "\n", "Print the version and exit");
  app.require_subcommand(1);
  app.get_formatter()->column_width(34);

  // Only the chosen command declares its options.
  const std::string chosen = argc > 1 ? argv[1] : "--help";
  require(chosen.starts_with('-') || definitions().contains(chosen), "unknown command ",
          io::quoted_text(chosen), ", expected one of ", command_names());
  const auto context = std::make_shared<Context>();
  std::optional<Command> command;
  Action action;
  for (const auto& [name, definition] : definitions()) {
    CLI::App& subcommand = *app.add_subcommand(name, definition.summary);
    if (name == chosen) action = definition.define(command.emplace(subcommand, *context));
  }
  const auto print = [](const std::string& text) {
    io::write_file("-", text);
    return nullptr;
  };
  try {
    if (argc == 1) return print(app.help());
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return print(version.what());
  } catch (const CLI::CallForHelp&) {
    return print(app.help());
  } catch (const CLI::ParseError& error) {
    if (command) fail(ErrorKind::invalid_argument, error.what(), "; see hotloop ", chosen, " --help");
  }
  if (!command) fail(ErrorKind::invalid_argument, "expected a command first, one of ", command_names());
  require(context->threads >= 0, "--threads is ", context->threads, ", expected 0 or more");
  if (context->device == "gpu") context->device = "cuda";
  command->settle_format(*context);
  refuse_to_overwrite_input(context->output, command->possible_inputs());
  return
      [context, action, chosen, arguments = command->job_arguments(), inputs = command->possible_inputs()] {
        check_same_job(arguments, inputs);
        Settings settings = mpi::node_share();
        if (context->threads > 0) settings.threads = context->threads;
        settings.shares_kokkos = false;
        initialize(settings);
        const ProgressDisplay progress(chosen, context->quiet);
        action(*context);
      };
}

}  // namespace

void run_command_line(int argc, const char* const* argv) {
  std::function<void()> work;
  try {
    work = parse_command_line(argc, argv);
  } catch (const Error& error) {
    work = [error] {
      throw Error(error);
    };  // Thrown within the job, it is printed once and not by every rank.
  }
  if (!work) return;
  const bool alone = std::count(argv, argv + argc, std::string_view("--alone")) > 0;
  alone ? work() : mpi::run(work);
}

}  // namespace hotloop::app
