#include "profilers/typed_command.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"

namespace metric_bisect {
namespace {

struct Grammar {
  Strings flags;    // every other option takes a value
  Strings handled;  // valued options that metric-bisect reads or replaces, and so must know when abbreviated
  std::map<char, std::string> short_names;
};

const Grammar& grammar_of(const std::string& profiler) {
  static const Grammar ncu{
      split("help version forward-signals call-stack nvtx support-32bit null-stdin list-sets list-sections "
            "section-folder-restore "
            "list-rules list-metrics query-metrics list-chips disable-profiler-start-stop quiet verbose "
            "disable-extra-suffixes "
            "force-overwrite open-in-ui csv print-metric-attribution print-fp print-rule-details details-all",
            " "),
      split("metrics section set export log-file clock-control page launch-count launch-skip replay-mode",
            " "),
      {{'h', "help"},
       {'v', "version"},
       {'f', "force-overwrite"},
       {'p', "port"},
       {'k', "kernel-name"},
       {'c', "launch-count"},
       {'s', "launch-skip"},
       {'o', "export"},
       {'i', "import"}}};
  static const Grammar nvprof{
      split(
          "help version analysis-metrics dependency-analysis profile-all-processes profile-child-processes "
          "query-events "
          "query-metrics csv quiet force-overwrite print-api-summary print-api-trace "
          "print-dependency-analysis-trace "
          "print-gpu-summary print-gpu-trace print-openacc-constructs print-openacc-summary "
          "print-openacc-trace "
          "print-openmp-summary print-summary print-summary-per-gpu print-nvlink-topology print-pci-topology",
          " "),
      split("metrics events source-level-analysis export-profile output-profile log-file replay-mode kernels",
            " "),
      {{'h', "help"},
       {'V', "version"},
       {'f', "force-overwrite"},
       {'s', "print-summary"},
       {'e', "events"},
       {'m', "metrics"},
       {'a', "source-level-analysis"},
       {'t', "timeout"},
       {'u', "normalized-time-unit"},
       {'o', "export-profile"},
       {'i', "import-profile"}}};
  return profiler == "ncu" ? ncu : nvprof;
}

std::string spelled_out(const Grammar& grammar, const std::string& name) {
  Strings known = grammar.flags;
  append(known, grammar.handled);
  if (contains(known, name)) return name;
  std::erase_if(known, [&](const std::string& candidate) { return !candidate.starts_with(name); });
  return known.size() == 1 ? known.front() : name;
}

// ncu's file of arguments: one or more on each line, with # comments.
Strings read_arguments(const std::string& path) {
  Strings words;
  for (const auto& line : split(read_text(path, "argument file", limits::kListBytes), "\r\n")) {
    if (line.starts_with('@'))
      throw UserError(
          fmt::format("the argument file {} names another. Put its arguments in this one.", path));
    if (!line.starts_with('#')) append(words, line.starts_with('-') ? split(line, " \t") : Strings{line});
  }
  return words;
}

std::string profiler_named(const std::string& word) {
  const std::string name = std::filesystem::path(word).filename();
  if (name == "ncu" || name == "nv-nsight-cu-cli") return "ncu";
  return name == "nvprof" ? name : "";
}

}  // namespace

TypedCommand::TypedCommand(const std::string& profiler, const Strings& words) {
  const Grammar& grammar = grammar_of(profiler);
  Strings rest(words.rbegin(), words.rend() - 1);
  const auto next = [&] {
    std::string word = std::move(rest.back());
    rest.pop_back();
    return word;
  };
  while (!rest.empty() &&
         (rest.back().starts_with('-') || (profiler == "ncu" && rest.back().starts_with('@')))) {
    const std::string word = next();
    if (word == "--") break;
    if (word.starts_with('@')) {
      const Strings more = read_arguments(word.substr(1));
      rest.insert(rest.end(), more.rbegin(), more.rend());
      continue;
    }
    TypedOption option;
    if (word.starts_with("--")) {
      const std::size_t equals = word.find('=');
      option = {.name = spelled_out(grammar, word.substr(0, equals).substr(2)),
                .has_value = equals != std::string::npos};
      if (option.has_value) option.value = word.substr(equals + 1);
    } else if (word.size() > 1 && grammar.short_names.contains(word[1])) {
      option = {.name = grammar.short_names.at(word[1])};
      const bool is_flag = contains(grammar.flags, option.name);
      if (is_flag && word.size() > 2) rest.push_back("-" + word.substr(2));
      if (!is_flag && word.size() > 2) option = {option.name, word.substr(2), true};
    } else {
      throw UserError(fmt::format("{} has no option '{}'. Check the command against {} --help.", profiler,
                                  printable(word), profiler));
    }
    if (!option.has_value && !contains(grammar.flags, option.name) && !rest.empty() &&
        !rest.back().starts_with("--")) {
      option = {option.name, next(), true};
    }
    options_.push_back(std::move(option));
  }
  program_.assign(rest.rbegin(), rest.rend());
}

bool TypedCommand::has(const std::string& name) const { return !values_of(name).empty(); }

Strings TypedCommand::values_of(const std::string& name) const {
  Strings values;
  for (const TypedOption& option : options_) {
    if (option.name == name) values.push_back(option.value);
  }
  return values;
}

Strings TypedCommand::options_without(const Strings& dropped) const {
  Strings words;
  for (const TypedOption& option : options_) {
    const auto drops = [&](const std::string& name) {
      return name.ends_with('-') ? option.name.starts_with(name) : option.name == name;
    };
    if (std::any_of(dropped.begin(), dropped.end(), drops)) continue;
    words.push_back("--" + option.name);
    if (option.has_value) words.push_back(option.value);
  }
  return words;
}

void take_program(const Strings& words, const Strings& invocation, Target& target) {
  if (words.empty()) return;
  if (std::filesystem::path(words[0]).filename() == "sudo") {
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
  target.program = words;
  const std::string profiler = profiler_named(words[0]);
  if (profiler.empty()) return;
  target.profiler = profiler;
  target.typed_command = words;
  target.program = TypedCommand(profiler, words).program();
  if (target.program.empty())
    throw UserError(
        fmt::format("the {0} command has no program. Give it whole: -- {0} OPTIONS ./app", profiler));
  if (std::filesystem::path(target.program[0]).filename() == "sudo") {
    throw UserError(
        "metric-bisect never runs sudo. Take it out of the command, and run `sudo metric-bisect` instead.");
  }
}

}  // namespace metric_bisect
