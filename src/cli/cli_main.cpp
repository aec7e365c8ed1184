#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include "base/error.h"
#include "base/files.h"
#include "base/installation.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "model/secrets.h"
#include "process/interrupt.h"
#include "process/runner.h"
#include "scripts/shim.h"

namespace metric_bisect {
namespace {

struct Subcommand {
  const char* name;
  const char* purpose;
  int (*run)(const Arguments&);
};

constexpr auto kCommands = std::to_array<Subcommand>({
    {"diagnose", "why does profiling fail, and how do I get my data?", run_diagnose},
    {"check", "test a list of metrics or a plan, on one GPU or several", run_check},
    {"group", "split metrics into safe groups", run_group},
    {"list", "list a GPU's metrics, or the chips", run_list},
    {"port", "move a list of metrics to another chip", run_port},
    {"collect", "collect metrics from your program into one table", run_collect},
    {"merge", "join the results of separate ncu or nvprof runs", run_merge},
    {"explain", "name the cause in profiler logs", run_explain},
    {"doctor", "can this machine profile?", run_doctor},
    {"report", "show a saved report as text, Markdown, HTML or groups", run_report},
    {"rules", "show and test the rule base", run_rules},
});

std::string usage() {
  std::string text =
      "Finds why an NVIDIA profiler fails, and how to get the data anyway.\n\nUsage: metric-bisect COMMAND "
      "[OPTIONS]\n\n";
  for (const Subcommand& command : kCommands)
    text += fmt::format("  {:10}{}\n", command.name, command.purpose);
  return text +
         "\nExamples:\n  metric-bisect diagnose -- ncu --set full ./app\n  metric-bisect diagnose --chip "
         "GH100\n  metric-bisect diagnose --help\n";
}

void print_help(const Subcommand& command, HelpForm form) {
  command.run({.command = command.name, .options = {"--help"}, .help_form = form});
}

void print_manual() {
  write_stdout(manual_opening());
  for (const Subcommand& command : kCommands) print_help(command, HelpForm::manual);
  write_stdout(manual_closing());
}

// The options of the command that is named, or else the commands.
void print_completion_table(const std::string& name) {
  for (const Subcommand& command : kCommands) {
    if (name.empty()) write_stdout(fmt::format("{};{}\n", command.name, command.purpose));
    if (name == command.name) print_help(command, HelpForm::completion);
  }
}

int status_of(const Subcommand& command, const Arguments& arguments) {
  const int status = command.run(arguments);
  // Whichever run it was, some of the program's work was not done.
  const bool has_cut_work_short = !arguments.program.empty() && has_ended_workers();
  return status == exit_code::kAnswered && has_cut_work_short ? exit_code::kFailed : status;
}

int dispatch(const Strings& words) {
  if (words.size() < 2) throw UserError("give a command.\n\n" + usage());
  Arguments arguments{.invocation = words, .command = words[1]};
  if (arguments.command == "--version") {
    write_stdout(fmt::format("metric-bisect {}\n", product_version()));
    return exit_code::kAnswered;
  }
  if (arguments.command == "--manual") {
    print_manual();
    return exit_code::kAnswered;
  }
  if (arguments.command == "--complete") {
    print_completion_table(words.size() > 2 ? words[2] : "");
    return exit_code::kAnswered;
  }
  if (arguments.command == "help" && words.size() > 2) return dispatch({words[0], words[2], "--help"});
  if (contains(Strings{"--help", "-h", "help"}, arguments.command)) {
    write_stdout(usage());
    return exit_code::kAnswered;
  }
  // A table or a timeline does not hold the command, and may quote an error that repeats a word of it.
  remember_secrets(words);
  const auto dashes = std::find(words.begin() + 2, words.end(), "--");
  arguments.options.assign(words.begin() + 2, dashes);
  if (dashes != words.end()) arguments.program.assign(dashes + 1, words.end());
  if (dashes != words.end() && arguments.program.empty())
    throw UserError("there is no program after --. Give one, or leave -- out.");
  Strings names;
  for (const Subcommand& command : kCommands) {
    if (arguments.command == command.name) return status_of(command, arguments);
    names.emplace_back(command.name);
  }
  throw UserError(fmt::format("there is no command '{}'. Did you mean {}? --help lists them.",
                              arguments.command, nearest(arguments.command, names)));
}

void prepare_process() {
  // A closed pipe or a full quota is an error to report, and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // Otherwise the next file opened would take a closed stream's number, and get its output.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace
}  // namespace metric_bisect

int main(int count, char** words) {
  using namespace metric_bisect;
  const auto end_with = [](const std::exception& error, int code) {
    tell(std::string("metric-bisect: ") + error.what());
    return code;
  };
  try {
    const Strings all(words, words + count);
    act_as_shim_if_linked(all);
    prepare_process();
    return dispatch(all);
  } catch (const Interrupted& error) {
    return end_with(error, exit_code::kInconclusive);
  } catch (const LauncherFailed& error) {
    return end_with(error, exit_code::kInconclusive);
  } catch (const UserError& error) {
    return end_with(error, exit_code::kBadInput);
  } catch (const std::system_error& error) {
    // The system refused a file or a process, which the user can put right.
    return end_with(error, exit_code::kBadInput);
  } catch (const std::bad_alloc&) {
    tell(
        "metric-bisect: there is not enough memory for this input. Raise `ulimit -v`, use a larger machine, "
        "or give less input.");
    return exit_code::kBadInput;
  } catch (const std::exception& error) {
    tell(std::string("metric-bisect: internal error: ") + error.what() +
         ". This is a bug in metric-bisect. Please report it, with your command.");
    return exit_code::kInternalError;
  }
}
