#include "profilers/wrapper.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/installation.h"
#include "command_line/typed_command.h"
#include "environment/variables.h"
#include "profilers/backend.h"
#include "profilers/containers.h"

namespace metric_bisect {
namespace {

std::string file_name(const std::string& word) { return std::filesystem::path(word).filename(); }

bool any_word_is(const Strings& words, const RE2& names) {
  return std::any_of(words.begin(), words.end(),
                     [&](const std::string& word) { return RE2::FullMatch(file_name(word), names); });
}

// These run their command once, here.
bool is_plain_wrapper(const std::string& word) {
  static const RE2 names("env|timeout|nice|ionice|numactl|taskset|time|stdbuf|nohup|setarch|chrt");
  return RE2::FullMatch(file_name(word), names);
}

// A program may have a profiler's name among its own arguments, as in `bench.py --tool ncu`. A profiler is
// followed by a program to run.
bool starts_a_command(const Backend& backend, const Strings& words, std::size_t place) {
  if (place == 0) return true;
  const Strings program = parse_command(command_line_of(backend).grammar, words, place).program;
  const Strings wrapper(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(place));
  const bool is_known = is_plain_wrapper(words[0]) || is_launcher(wrapper) || enters_a_container(wrapper);
  const bool is_an_argument = wrapper.back().starts_with("--") && !contains(wrapper.back(), "=") && !is_known;
  return !program.empty() && (!find_program(program[0]).empty() || (is_known && !is_an_argument) ||
                              (!is_an_argument && words[place + 1].starts_with('-')));
}

[[noreturn]] void refuse_leading_sudo(const Strings& words, const Strings& invocation) {
  // sudo's own options go in front with it.
  auto command = words.begin() + 1;
  while (command != words.end() && command->starts_with('-')) {
    command += contains(Strings{"-u", "-g"}, *command) && command + 1 != words.end() ? 2 : 1;
  }
  Strings line{"sudo"};
  line.insert(line.end(), words.begin() + 1, command);
  line.insert(line.end(), invocation.begin(), invocation.end() - static_cast<std::ptrdiff_t>(words.size()));
  line.insert(line.end(), command, words.end());
  throw UserError("metric-bisect never runs sudo. To profile as root, run:\n  " +
                  printable(shell_join(line)));
}

// The program's own leading `env` comes later, and so has the last word.
Strings variables_in_force(const Target& target) {
  Strings change = target.program_variables;
  append(change, leading_change(target.program));
  return change;
}

}  // namespace

const Backend* backend_run_by(const std::string& word) {
  for (const Backend* backend : all_backends()) {
    if (backend->command_line && contains(backend->command_line->program_names, file_name(word)))
      return backend;
  }
  return nullptr;
}

void refuse_sudo(const std::string& shell_text, std::string_view where) {
  for (const std::string_view word : split_views(shell_text, " \t\n;&|()`'\"{}")) {
    if (word.substr(word.rfind('/') + 1) != "sudo") continue;
    throw UserError(fmt::format(
        "metric-bisect never runs sudo. Take it out of {}, and run `sudo metric-bisect` instead.", where));
  }
}

void take_program(Strings words, const Strings& invocation, Target& target) {
  if (words.empty()) return;
  if (file_name(words[0]) == "sudo") refuse_leading_sudo(words, invocation);
  for (const auto& word : words) refuse_sudo(word, "the command");
  // Only a shell understands NAME=value in front of a program.
  if (RE2::PartialMatch(words[0], R"(^[A-Za-z_]\w*=)")) words.insert(words.begin(), "env");
  target.program = words;
  for (std::size_t place = 0; place < words.size(); ++place) {
    const Backend* backend = backend_run_by(words[place]);
    if (backend == nullptr || !starts_a_command(*backend, words, place)) continue;
    target.profiler = backend->kind;
    target.typed_command = words;
    target.wrapper.assign(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(place));
    // Where the program starts is known only once the profiler has listed its options.
    target.program = {words.back()};
    return;
  }
}

Strings unprofiled_command(const Target& target) {
  Strings words = target.wrapper;
  append(words, in_environment(target.program_variables.empty() ? Strings{} : variables_in_force(target),
                               target.program));
  return words;
}

Strings words_before_python(const Strings& command) {
  static const RE2 python(R"((?:python|pypy)[\d.]*)");
  return {command.begin(), std::find_if(command.begin(), command.end(), [](const std::string& word) {
            return RE2::FullMatch(file_name(word), python) || !python_named_by(word).empty();
          })};
}

std::string python_named_by(const std::string& script) {
  constexpr std::size_t kLongestFirstLine = 512;
  std::string start(kLongestFirstLine, '\0');
  std::ifstream(find_program(script)).read(start.data(), kLongestFirstLine);
  std::string python;
  RE2::PartialMatch(start, RE2(R"(\A#! *(?:\S*/env +)?(\S*python[\d.]*))", RE2::Latin1), &python);
  return python;
}

std::string first_program_in(const Strings& command) {
  const auto found = std::find_if(command.begin(), command.end(), [](const std::string& word) {
    return !is_plain_wrapper(word) && !is_launcher({word}) && !find_program(word).empty();
  });
  return found == command.end() ? "" : find_program(*found);
}

bool is_launcher(const Strings& wrapper) {
  static const RE2 names(R"(mpi(run|exec)([._].*)?|orterun|srun|salloc|jsrun|aprun|torchrun|deepspeed)");
  return any_word_is(wrapper, names);
}

bool may_start_ranks(const Strings& wrapper) {
  const auto is_a_script = [](const std::string& word) {
    return !is_plain_wrapper(word) && !find_program(word).empty();
  };
  return is_launcher(wrapper) || std::any_of(wrapper.begin(), wrapper.end(), is_a_script);
}

bool runs_elsewhere(const Target& target) {
  static const RE2 schedulers("srun|salloc|jsrun|aprun");
  static const RE2 host_options("--?(f|H|hosts?|hostfile|machinefile|nnodes)(=.*)?");
  const Strings words = unprofiled_command(target);
  const Strings job_variables{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"};
  const bool is_in_a_job = std::any_of(job_variables.begin(), job_variables.end(), [](const auto& name) {
    return !environment_variable(name.c_str()).empty();
  });
  return !target.launcher.empty() || any_word_is(words, schedulers) ||
         (is_launcher(words) && (is_in_a_job || any_word_is(words, host_options)));
}

void pass_to_every_rank(const Strings& names, Command& command) {
  static const RE2 open_mpi(R"(mpi(run|exec)([._].*)?|orterun)");
  constexpr const char* kList = "OMPI_MCA_mca_base_env_list";
  const auto launcher = std::find_if(command.words.begin(), command.words.end(), [](const std::string& word) {
    return RE2::FullMatch(file_name(word), open_mpi);
  });
  if (launcher == command.words.end()) return;
  // Open MPI refuses its two ways together. Other launchers pass everything on, and refuse -x.
  bool has_x = false;
  bool is_launchers = true;
  for (auto word = launcher + 1; word != command.words.end(); ++word) {
    has_x = has_x || (is_launchers && *word == "-x");
    // The launcher's options end at the program, and begin again after a colon.
    is_launchers =
        *word == ":" ||
        (is_launchers && (word->starts_with('-') || word[-1] == "-x" || find_program(*word).empty()));
  }
  if (!has_x) {
    Strings list = split(environment_variable(kList), ";");
    append(list, names);
    command.environment[kList] = join(list, ";");
    return;
  }
  Strings words(command.words.begin(), launcher);
  for (auto word = launcher; word != command.words.end(); ++word) {
    // Each program of the launch has its own options.
    words.push_back(*word);
    if (word != launcher && *word != ":") continue;
    for (const auto& name : names) append(words, {"-x", name});
  }
  command.words = std::move(words);
}

}  // namespace metric_bisect
